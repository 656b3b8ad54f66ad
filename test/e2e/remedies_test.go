package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const hostile = "x'; touch injected; '$(touch injected)`touch injected`\x1b[2J\u202e\u009b\U000e0041<&>\"\\\n"

// awkwardShapes are those where the obvious repair loses the dependent, or the command is hard to write.
func awkwardShapes() []shape {
	return []shape{
		{"wrong-group-owner-gone", "owner-wrong-group", edited(lab.APIVersion("v1"), ownerGone)},
		{"wrong-group-owner-recreated", "owner-wrong-group", edited(lab.APIVersion("v1"), lab.UID("old"))},
		{"unserved-owner-gone", "owner-version-unserved", edited(lab.APIVersion(shop+"/v1alpha1"), ownerGone)},
		{"wrong-group-owner-doomed", "owner-missing owner-wrong-group", func(s *scene) refs {
			s.SetRefs(s.t, s.owner, lab.Ref(s.owner, ownerGone))
			return refs{lab.Ref(s.owner, lab.APIVersion("v1"))}
		}},
		{"unresolvable-under-doomed-owner", "owner-kind-unknown owner-missing", func(s *scene) refs {
			s.SetRefs(s.t, s.owner, lab.Ref(s.owner, ownerGone))
			return refs{lab.Ref(s.owner), lab.Ref(s.owner, unresolvable)}
		}},
		{"three-faults", "owner-kind-misspelled owner-missing owner-recreated", func(s *scene) refs {
			other := s.Create(s.t, lab.ConfigMap(s.ns, "other"))
			return refs{lab.Ref(s.owner, ownerGone), lab.Ref(s.owner, lab.Kind("widgets"), lab.Controller), lab.Ref(other, lab.UID("old"))}
		}},
		{"hostile-reference", "owner-misnamed", edited(lab.Name(hostile))},
		{"hostile-uid-and-kind", "owner-kind-unknown", edited(lab.Kind(hostile), lab.UID(hostile))},
		{"huge-name", "owner-misnamed", edited(lab.Name(strings.Repeat("n", 100_000)))},
		{"hostile-dependent", "owner-scope", func(s *scene) refs {
			s.dependent = lab.New("rbac.authorization.k8s.io/v1", "ClusterRole", "", "-"+s.ns+hostile)
			return refs{lab.Ref(s.owner)}
		}},
	}
}

// findings returns those about the dependent, from a sweep.
func (s *scene) findings(sweep lab.Report) []diagnose.Finding {
	return slices.DeleteFunc(slices.Clone(sweep.Findings), func(f diagnose.Finding) bool { return f.Object.UID != s.dependent.GetUID() })
}

// TestRemedies runs every printed command, each on a scene of its own, and holds its stated risk
// to what the real collector then does.
func TestRemedies(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	const mostRemedies = 3
	var scenes [][]*scene
	for _, sh := range slices.Concat(shapes(), awkwardShapes()) {
		if sh.rules != "" {
			var copies []*scene
			for i := range mostRemedies {
				copies = append(copies, sh.stage(t, c, fmt.Sprint("-", i)))
			}
			scenes = append(scenes, copies)
		}
	}
	if text := c.Run(t, "diagnose -A -o wide").Stdout + c.Run(t, "diagnose -A").Stdout; strings.ContainsAny(text, "\x1b\u202e\u009b\U000e0041") {
		t.Error("the output holds raw control characters")
	}

	before := c.Report(t, "diagnose -A --context lab")
	risks, rules := map[*scene]diagnose.Risk{}, map[string]bool{}
	for _, copies := range scenes {
		for i, s := range copies {
			findings := s.findings(before)
			if len(findings) == 0 {
				t.Fatalf("%s: no finding", s.ns)
			}
			remedies := findings[0].Remedies
			if len(remedies) > mostRemedies || remedies[0].Risk != diagnose.Safe || remedies[0].Command == "" {
				t.Fatalf("%s: want a safe command first: %+v", s.ns, remedies)
			}
			if i < len(remedies) && remedies[i].Command != "" {
				lab.Says(t, remedies[i].Command, "--context lab")
				c.Sh(t, remedies[i].Command)
				risks[s] = remedies[i].Risk
				for _, f := range findings {
					rules[f.Rule] = true
				}
			}
		}
	}
	if len(rules) != 10 { // All but reference-invalid, which no server stores.
		t.Errorf("only these rules had a command run: %v", rules)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "injected")); err == nil {
		t.Error("a command ran text from an object")
	}
	after := c.Report(t, "diagnose -A")
	for s, risk := range risks {
		if left := s.findings(after); risk == diagnose.Safe && len(left) > 0 {
			t.Errorf("%s: the remedy left %+v", s.ns, left)
		}
	}

	c.StartControllers(t)
	settle(t, c, func() error {
		for s, risk := range risks {
			if life, _ := c.State(t, s.dependent); (life == lab.Alive) != (risk == diagnose.Safe) {
				return fmt.Errorf("%s: the risk was %q, and the dependent is %s", s.ns, risk, life)
			}
		}
		return nil
	})
}

func TestRemedyFailsOnAChangedObject(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	owner := c.Create(t, lab.ConfigMap("default", "owner"))
	broken := lab.Ref(owner, lab.Kind("configmaps"))
	dependent := c.Create(t, lab.ConfigMap("default", "dependent", broken))
	command := c.Report(t, "diagnose cm/dependent").Findings[0].Remedies[0].Command

	c.SetRefs(t, dependent, broken, lab.Ref(owner, ownerGone))
	if lab.Finish(t, c.Command(t, "sh", "-c", command)).Exit == 0 {
		t.Error("the patch applied to other references")
	}
	c.Delete(t, dependent, metav1.DeletePropagationBackground)
	c.Create(t, lab.ConfigMap("default", "dependent", broken))
	if lab.Finish(t, c.Command(t, "sh", "-c", command)).Exit == 0 {
		t.Error("the patch applied to another object of that name")
	}
}

const statefulSetSpec = `spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: example.com/db}]}
  volumeClaimTemplates:
  - metadata:
      name: data
      ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: old}]
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

func TestClaimTemplate(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.Create(t, lab.ConfigMap("default", "owner"))
	set := c.Create(t, lab.With(lab.New("apps/v1", "StatefulSet", "default", "db"), statefulSetSpec))
	f := c.Report(t, "diagnose").Expect(t, 1, "owner-recreated StatefulSet/db").Findings[0]
	lab.Says(t, f.Message+f.Summary, "volumeClaimTemplates[0] (data)", "will delete each new PVC")

	c.StartControllers(t, "statefulset")
	claim, pod := lab.New("v1", "PersistentVolumeClaim", "default", "data-db-0"), lab.New("v1", "Pod", "default", "db-0")
	c.Await(t, claim, lab.Terminating) // Only its protection finalizer keeps it.
	c.Await(t, pod, lab.Alive)
	_, pod = c.State(t, pod)

	c.Sh(t, f.Remedies[0].Command)
	c.Report(t, "diagnose sts/db --direction up").Expect(t, 0)
	c.AwaitCollector(t)
	c.Await(t, set, lab.Alive)
	if life, now := c.State(t, pod); life != lab.Alive || now.GetUID() != pod.GetUID() {
		t.Errorf("the Pod did not stay: it is %s", life)
	}
}
