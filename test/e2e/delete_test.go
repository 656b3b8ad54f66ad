package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const (
	background = metav1.DeletePropagationBackground
	foreground = metav1.DeletePropagationForeground
	orphan     = metav1.DeletePropagationOrphan
)

func lifeOf(o diagnose.Outcome) lab.Life {
	return map[string]lab.Life{"deleted": lab.Gone, "held": lab.Terminating, "kept": lab.Alive, "leaked": lab.Alive}[o.Outcome]
}

// compareOutcomes returns the first outcome, not marked racy, that the cluster contradicts.
func compareOutcomes(t *testing.T, c *lab.Cluster, outcomes []diagnose.Outcome) error {
	for _, o := range outcomes {
		if got, _ := c.State(t, lab.New(o.Object.APIVersion, o.Object.Kind, o.Object.Namespace, o.Object.Name)); !o.Racy && got != lifeOf(o) {
			return fmt.Errorf("%s in %q: predicted %s (%s), but it is %s", o.Object, o.Object.Namespace, o.Outcome, o.Reason, got)
		}
	}
	return nil
}

func configMaps(t *testing.T, c *lab.Cluster) map[types.UID]*lab.Object {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(lab.ConfigMap("", "").GroupVersionKind())
	lab.Check(t, c.Client.List(t.Context(), list))
	byUID := map[types.UID]*lab.Object{}
	for i := range list.Items {
		byUID[list.Items[i].GetUID()] = &list.Items[i]
	}
	return byUID
}

// randomGraph stores ConfigMaps with shared owners, finalizers, unresolvable and non-blocking references,
// and now and then a cycle. The first is the root.
func randomGraph(t *testing.T, c *lab.Cluster, r *rand.Rand, name string) []*lab.Object {
	var nodes []*lab.Object
	reference := func(owner *lab.Object) metav1.OwnerReference {
		ref := lab.Ref(owner)
		if r.IntN(4) == 0 {
			lab.NotBlocking(&ref)
		}
		if r.IntN(12) == 0 {
			ref.APIVersion = "core/v1"
		}
		return ref
	}
	for i := range 3 + r.IntN(6) {
		var references refs
		for _, owner := range r.Perm(i)[:min(i, oneOf(r, 0, 1, 1, 1, 1, 1, 2, 2))] {
			references = append(references, reference(nodes[owner]))
		}
		finalizers := oneOf(r, []string{"example.com/keep"}, []string{"example.com/keep"}, []string{"orphan"}, []string{"foregroundDeletion"})
		if r.IntN(4) > 0 {
			finalizers = nil
		}
		nodes = append(nodes, c.Create(t, lab.Held(lab.ConfigMap("default", fmt.Sprint(name, "-", i), references...), finalizers...)))
	}
	if r.IntN(6) == 0 {
		c.SetRefs(t, nodes[0], reference(oneOf(r, nodes...)))
	}
	return nodes
}

func TestOurOutcomesAreTheCollectors(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.StartControllers(t)
	type trial struct {
		nodes    []*lab.Object
		policy   metav1.DeletionPropagation
		outcomes map[types.UID]diagnose.Outcome
	}
	var trials []trial
	counts := map[string]int{}
	for seed := range uint64(150) {
		for _, policy := range []metav1.DeletionPropagation{background, foreground, orphan} {
			tr := trial{policy: policy, outcomes: map[types.UID]diagnose.Outcome{}}
			tr.nodes = randomGraph(t, c, rand.New(rand.NewPCG(5, seed)), strings.ToLower(fmt.Sprint(policy, "-", seed)))
			var objects []runtime.Object
			for _, n := range tr.nodes {
				objects = append(objects, n)
			}
			g := loadOne(t, lab.Must(ownergraph.FromObjects(objects...))(t), tr.nodes[0], ownergraph.Both)
			for _, o := range lab.Must(diagnose.SimulateDelete(t.Context(), g, policy, diagnose.Options{}))(t).Outcomes {
				tr.outcomes[o.Object.UID] = o
				if counts["all"]++; o.Racy {
					counts["racy"]++
				} else {
					counts[o.Outcome]++
				}
			}
			trials = append(trials, tr)
		}
	}
	c.AwaitCollector(t)
	for _, tr := range trials {
		c.Delete(t, tr.nodes[0], tr.policy)
	}
	settle(t, c, func() error {
		now := configMaps(t, c)
		for _, tr := range trials {
			for _, n := range tr.nodes {
				got, want := lab.Alive, lab.Alive
				if stored := now[n.GetUID()]; stored == nil {
					got = lab.Gone
				} else if stored.GetDeletionTimestamp() != nil {
					got = lab.Terminating
				}
				o, affected := tr.outcomes[n.GetUID()]
				if affected {
					want = lifeOf(o)
				}
				if !o.Racy && got != want {
					return fmt.Errorf("%s: predicted %s (%s), but it is %s. The graph:\n%s", n.GetName(), want, o.Reason, got, sketch(tr.nodes))
				}
			}
		}
		return nil
	})
	t.Log(counts)
	if len(counts) != 6 || counts["racy"] > counts["all"]/20 {
		t.Errorf("want every outcome, and few races: %v", counts)
	}
}

func sketch(nodes []*lab.Object) (lines string) {
	for _, n := range nodes {
		lines += fmt.Sprint(n.GetName(), n.GetFinalizers())
		for _, ref := range n.GetOwnerReferences() {
			lines += fmt.Sprintf(" <- %s %s blocking=%t", ref.APIVersion, ref.Name, ref.BlockOwnerDeletion != nil)
		}
		lines += "\n"
	}
	return lines
}

const claimSpec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"

func podUsing(namespace, name, claim string, references ...metav1.OwnerReference) *lab.Object {
	return lab.With(lab.New("v1", "Pod", namespace, name, references...), `spec: {nodeName: lost, terminationGracePeriodSeconds: 0,
  containers: [{name: main, image: example.com/app}], volumes: [{name: data, persistentVolumeClaim: {claimName: `+claim+`}}]}`)
}

func TestPreviewOfContainersAndClaims(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	c.CRD(t, "held.example.com", "Gadget", namespaced)
	var previews []lab.Report
	var deletions []func()
	preview := func(o *lab.Object, policy metav1.DeletionPropagation, want string) {
		r := c.Report(t, "simulate delete --cascade "+strings.ToLower(string(policy))+" "+arg(o))
		var got []string
		for _, o := range r.Outcomes {
			got = append(got, o.Object.Name+"="+o.Outcome+map[bool]string{true: "?"}[o.Racy]+map[bool]string{true: "!"}[o.LosesData])
		}
		if slices.Sort(got); strings.Join(got, " ") != want || r.Exit != 0 {
			t.Errorf("deleting %s: exit %d with %q, want %q", arg(o), r.Exit, got, want)
		}
		previews, deletions = append(previews, r), append(deletions, func() { c.Delete(t, o, policy) })
	}

	owner := c.Create(t, lab.ConfigMap("default", "db"))
	for _, name := range []string{"free", "ours", "borrowed"} {
		c.Create(t, lab.With(lab.New("v1", "PersistentVolumeClaim", "default", name, lab.Ref(owner)), claimSpec))
	}
	c.Create(t, podUsing("default", "pod", "ours", lab.Ref(owner)))
	c.Create(t, podUsing("default", "stranger", "borrowed"))
	// These PVCs are Pending, and so hold no data.
	preview(owner, background, "borrowed=held db=deleted free=deleted ours=deleted pod=deleted stranger=kept")
	lab.Says(t, c.Run(t, "simulate delete cm/db").Stdout, "HANGS: PersistentVolumeClaim/borrowed", "Pod/stranger uses it")

	clean := c.Create(t, lab.New("v1", "Namespace", "", "clean"))
	inside := c.Create(t, lab.ConfigMap("clean", "inside"))
	c.Create(t, lab.ConfigMap("clean", "unresolvable", lab.Ref(inside, unresolvable)))
	c.Create(t, lab.New("rbac.authorization.k8s.io/v1", "ClusterRole", "", "role", lab.Ref(clean)))
	preview(clean, background, "clean=deleted inside=deleted role=deleted unresolvable=deleted")

	stuck := c.Create(t, lab.New("v1", "Namespace", "", "stuck"))
	c.Create(t, lab.Held(lab.ConfigMap("stuck", "guarded"), "example.com/keep"))
	preview(stuck, background, "guarded=held stuck=held")

	ordered := c.Create(t, lab.New("v1", "Namespace", "", "ordered"))
	c.Create(t, lab.Held(podUsing("ordered", "first", "none"), "example.com/keep"))
	c.Create(t, lab.ConfigMap("ordered", "later"))
	preview(ordered, background, "first=held later="+map[bool]string{true: "kept", false: "deleted"}[c.AtLeast("1.33")]+" ordered=held")

	c.Create(t, lab.ConfigMap("default", "part", lab.Ref(c.Create(t, lab.New(shop+"/v1", "Widget", "default", "w")))))
	crd := func(name string) *lab.Object {
		return lab.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name)
	}
	preview(crd("widgets."+shop), orphan, "part=deleted? w=deleted widgets.shop.example.com=deleted")

	c.Create(t, lab.Held(lab.New("held.example.com/v1", "Gadget", "default", "g"), "example.com/keep"))
	preview(crd("gadgets.held.example.com"), background, "g=held gadgets.held.example.com=held")

	c.StartControllers(t, "namespace", "pvc-protection")
	for _, do := range deletions {
		do()
	}
	settle(t, c, func() error {
		for _, r := range previews {
			if err := compareOutcomes(t, c, r.Outcomes); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestEphemeralVolume(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	if !c.AtLeast("1.23") {
		t.Log("ephemeral volumes are not stable before Kubernetes 1.23")
		return
	}
	c.StartControllers(t, "ephemeral-volume", "pvc-protection")
	pod := c.Create(t, lab.With(lab.New("v1", "Pod", "default", "web"), `spec: {nodeName: lost, terminationGracePeriodSeconds: 1,
  containers: [{name: main, image: example.com/app}], volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {`+claimSpec+`}}}]}`))
	pvc := lab.New("v1", "PersistentVolumeClaim", "default", "web-tmp")
	c.Await(t, pvc, lab.Alive)
	preview := c.Report(t, "simulate delete pod/web --cascade foreground")

	c.Delete(t, pod, foreground)
	c.Await(t, pvc, lab.Terminating)
	time.Sleep(2 * time.Second) // The grace period.
	f := c.Report(t, "diagnose pod/web --stuck-after 0s").Expect(t, 1, "deletion-blocked Pod/web").Findings[0]
	lab.Says(t, f.Message, "the kubelet of node lost")

	lab.Check(t, c.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0))) // As the kubelet does.
	c.Await(t, pod, lab.Gone)
	lab.Eventually(t, func() error { return compareOutcomes(t, c, preview.Outcomes) })
}
