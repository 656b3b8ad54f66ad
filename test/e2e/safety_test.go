package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// brokenGraph stores objects of several types, with finalizers, volumes and references that are broken
// in every way. The reader may not read its ServiceAccounts.
func brokenGraph(t *testing.T, c *lab.Cluster, r *rand.Rand, namespace string) (nodes []*lab.Object) {
	reference := func(owner *lab.Object) metav1.OwnerReference {
		ref := lab.Ref(owner)
		oneOf(r, lab.NotBlocking, lab.NotBlocking, lab.APIVersion("v9"), lab.APIVersion("v9"), lab.Kind(strings.ToLower(ref.Kind)+"s"),
			lab.UID("old-"+ref.UID), lab.Name("other"), ownerGone, unresolvable)(&ref)
		return ref
	}
	for i := range 4 + r.IntN(4) {
		var references refs
		for _, owner := range r.Perm(i)[:min(i, oneOf(r, 1, 1, 1, 2))] {
			references = append(references, reference(nodes[owner]))
		}
		name := fmt.Sprint("o", i)
		o := lab.New("v1", oneOf(r, "ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"), namespace, name, references...)
		if o.GetKind() == "PersistentVolumeClaim" {
			lab.With(o, claimSpec)
		} else if i > 0 && r.IntN(4) == 0 {
			template := string(lab.Must(json.Marshal(reference(nodes[r.IntN(i)])))(t))
			o = lab.With(lab.New("apps/v1", "StatefulSet", namespace, name, references...),
				strings.Replace(statefulSetSpec, "{apiVersion: v1, kind: ConfigMap, name: owner, uid: old}", template, 1))
		}
		if r.IntN(4) == 0 {
			lab.Held(o, "example.com/keep")
		}
		nodes = append(nodes, c.Create(t, o))
	}
	if r.IntN(3) == 0 && len(nodes[0].GetFinalizers()) > 0 {
		c.Delete(t, nodes[0], background)
	}
	return nodes
}

// TestSafeRemediesLoseNothing stores each graph twice, and runs every safe command on one of the two, in a
// random order. Whatever the garbage collector spares in the other, it must spare in that one.
func TestSafeRemediesLoseNothing(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.Grant(t, "reader", "", lab.Rule("core apps", "configmaps secrets persistentvolumeclaims statefulsets", "get list"))
	const graphs = 24
	var fixed, untouched [][]*lab.Object
	for seed := range uint64(graphs) {
		fixed = append(fixed, brokenGraph(t, c, rand.New(rand.NewPCG(7, seed)), c.Namespace(t, fmt.Sprint("fixed-", seed))))
		untouched = append(untouched, brokenGraph(t, c, rand.New(rand.NewPCG(7, seed)), c.Namespace(t, fmt.Sprint("untouched-", seed))))
	}
	var commands []string
	for _, f := range c.Report(t, "diagnose -A --as reader --stuck-after 0s").Findings {
		for _, r := range f.Remedies {
			if r.Risk == diagnose.Safe && r.Command != "" && strings.HasPrefix(f.Object.Namespace, "fixed-") && !slices.Contains(commands, r.Command) {
				commands = append(commands, r.Command)
			}
		}
	}
	if len(commands) < graphs {
		t.Fatalf("only %d safe commands", len(commands))
	}
	// The garbage collector must run to finish the recreation of a StatefulSet, so those come after it starts.
	rand.New(rand.NewPCG(7, 7)).Shuffle(len(commands), func(i, j int) { commands[i], commands[j] = commands[j], commands[i] })
	for _, recreates := range []bool{false, true} {
		if recreates {
			c.StartControllers(t)
		}
		for _, command := range commands {
			if strings.Contains(command, "replace --force") == recreates {
				lab.Finish(t, c.Command(t, "sh", "-c", command)) // The second remedy of an object fails its test.
			}
		}
	}
	for _, o := range slices.Concat(slices.Concat(fixed...), slices.Concat(untouched...)) {
		if life, now := c.State(t, o); life == lab.Terminating && slices.Contains(now.GetFinalizers(), "example.com/keep") {
			lab.Check(t, client.IgnoreNotFound(c.Client.Patch(t.Context(), now, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))))
		}
	}
	c.AwaitCollector(t)
	settle(t, c, func() error {
		for g := range graphs {
			for i, o := range fixed[g] {
				spared, _ := c.State(t, untouched[g][i])
				if life, _ := c.State(t, o); spared == lab.Alive && life != lab.Alive {
					return fmt.Errorf("%s in %s is %s after the safe remedies. The graph:\n%s", o.GetName(), o.GetNamespace(), life, sketch(fixed[g]))
				}
			}
		}
		return nil
	})
}
