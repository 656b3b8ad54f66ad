package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func awaitPhase(t *testing.T, c *lab.Cluster, o *lab.Object, want string) {
	t.Helper()
	lab.Eventually(t, func() error {
		_, now := c.State(t, o)
		if phase, _, _ := unstructured.NestedString(now.Object, "status", "phase"); phase != want {
			return fmt.Errorf("%s is %s, want %s", o.GetName(), phase, want)
		}
		return nil
	})
}

// boundVolume returns a PVC and its volume. kube-controller-manager deletes a hostPath under /tmp by itself, and this one does not exist.
func boundVolume(t *testing.T, c *lab.Cluster, ns, name, policy string, references refs) (pvc, volume *lab.Object) {
	class := ns + "-" + name
	volume = c.Create(t, lab.With(lab.New("v1", "PersistentVolume", "", class), fmt.Sprintf(`spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  storageClassName: %s, persistentVolumeReclaimPolicy: %s, hostPath: {path: /tmp/kubectl-owners-absent-%[1]s}}`, class, policy)))
	return c.Create(t, lab.With(lab.New("v1", "PersistentVolumeClaim", ns, name, references...),
		fmt.Sprintf(`spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: %s, volumeName: %[1]s}`, class))), volume
}

// randomApp stores owners and what they may own, with the objects that Kubernetes ties to those. It returns all of them, and the PVCs.
func randomApp(t *testing.T, c *lab.Cluster, r *rand.Rand, ns string) (all, pvcs []*lab.Object) {
	var owners []*lab.Object
	some := func() (references refs) {
		for _, i := range r.Perm(len(owners))[:min(len(owners), oneOf(r, 0, 1, 1, 1, 2))] {
			references = append(references, lab.Ref(owners[i]))
		}
		return references
	}
	held := func(o *lab.Object) *lab.Object {
		if r.IntN(8) == 0 {
			lab.Held(o, "example.com/keep")
		}
		return c.Create(t, o)
	}
	for i := range 3 {
		owners = append(owners, held(lab.ConfigMap(ns, fmt.Sprint("owner-", i), some()...)))
	}
	pvc, volume := boundVolume(t, c, ns, "data", oneOf(r, "Delete", "Retain"), some())
	token := lab.With(lab.New("v1", "Secret", ns, "token"), "type: kubernetes.io/service-account-token")
	token.SetAnnotations(map[string]string{"kubernetes.io/service-account.name": "app"})
	all = append(owners, pvc, volume, held(lab.New("v1", "ServiceAccount", ns, "app", some()...)), held(token),
		held(lab.With(lab.New("v1", "Service", ns, "db", some()...), "spec: {clusterIP: None}")), c.Create(t, lab.New("v1", "Endpoints", ns, "db")))
	if r.IntN(2) == 0 {
		all = append(all, held(podUsing(ns, "pod", "data", some()...)))
	}
	return all, []*lab.Object{pvc}
}

func TestOurOutcomesAreTheControllers(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.StartControllers(t, "persistentvolume-binder", "pv-protection", "pvc-protection", "serviceaccount-token", "statefulset", "deployment", "replicaset")

	t.Run("random apps", func(t *testing.T) {
		var apps [][]*lab.Object
		var pvcs []*lab.Object
		for seed := range uint64(24) {
			all, own := randomApp(t, c, rand.New(rand.NewPCG(7, seed)), c.Namespace(t, fmt.Sprint("app-", seed)))
			apps, pvcs = append(apps, all), append(pvcs, own...)
		}
		for _, pvc := range pvcs {
			awaitPhase(t, c, pvc, "Bound")
		}
		var predicted []diagnose.Outcome
		var deletions []func()
		for seed, all := range apps {
			r := rand.New(rand.NewPCG(8, uint64(seed)))
			policy, args := oneOf(r, background, background, foreground, orphan), ""
			for _, i := range r.Perm(len(all))[:1+r.IntN(3)] {
				args += " " + all[i].GetKind() + "/" + all[i].GetName()
				deletions = append(deletions, func() {
					if life, _ := c.State(t, all[i]); life != lab.Gone {
						_ = c.Client.Delete(t.Context(), all[i], client.PropagationPolicy(policy)) // The cascade of another target may be first.
					}
				})
			}
			outcomes := c.Report(t, fmt.Sprintf("simulate delete -n app-%d --cascade %s%s", seed, strings.ToLower(string(policy)), args)).Outcomes
			for _, o := range all {
				if !slices.ContainsFunc(outcomes, func(known diagnose.Outcome) bool { return known.Object.UID == o.GetUID() }) {
					outcomes = append(outcomes, diagnose.Outcome{Outcome: "kept", Object: diagnose.Object{APIVersion: "v1", Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}})
				}
			}
			for _, o := range outcomes {
				o.Reason += fmt.Sprint("; ", policy, args)
				predicted = append(predicted, o)
			}
		}
		for _, do := range deletions {
			do()
		}
		settle(t, c, func() error { return compareOutcomes(t, c, predicted) })
	})

	t.Run("what is left behind", func(t *testing.T) {
		ns := c.Namespace(t, "left")
		workload := func(kind, name, more string) *lab.Object {
			return c.Create(t, lab.With(lab.New("apps/v1", kind, ns, name), fmt.Sprintf(`spec: {selector: {matchLabels: {app: %s}}, %s
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: example.com/app}]}}}`, name, more)))
		}
		const claims = "volumeClaimTemplates: [{metadata: {name: data}, " + claimSpec + "}],"
		web, db := workload("Deployment", "web", ""), workload("StatefulSet", "db", claims)
		workload("StatefulSet", "live", claims)
		pvc, volume := boundVolume(t, c, ns, "by-hand-0", "Retain", nil)
		awaitPhase(t, c, pvc, "Bound")
		c.Await(t, lab.New("v1", "Pod", ns, "db-0"), lab.Alive)
		c.Await(t, lab.New("v1", "Pod", ns, "live-0"), lab.Alive)
		const sweep = "diagnose --orphans --stuck-after 0s -n left"
		c.Report(t, sweep).Expect(t, 0)
		lab.Says(t, c.Run(t, "simulate delete sts/db -n left").Stdout, "StatefulSet/db retains its PVCs", "No volume's data and no Secret is deleted.")
		lab.Says(t, c.Run(t, "tree pvc/by-hand-0 --links -n left").Stdout, "PersistentVolume/left-by-hand-0 link", "its volume")

		c.Delete(t, web, orphan)
		c.Delete(t, db, background)
		c.Delete(t, pvc, background)
		awaitPhase(t, c, volume, "Released")
		c.Await(t, web, lab.Gone)
		c.Await(t, lab.New("v1", "Pod", ns, "db-0"), lab.Gone)
		var found []string
		for _, f := range c.Report(t, sweep).Findings {
			if found = append(found, f.Object.Kind); f.Rule != "orphaned" || f.Remedies[0].Risk == diagnose.Safe || strings.Contains(f.Object.Kind, "Volume") && !strings.Contains(f.Message, "1Gi") {
				t.Errorf("%+v", f)
			}
		}
		if slices.Sort(found); fmt.Sprint(found) != "[PersistentVolume PersistentVolumeClaim ReplicaSet]" {
			t.Errorf("the orphans are %v", found)
		}
	})

	t.Run("refusals", func(t *testing.T) {
		ns := c.Namespace(t, "guarded")
		o := c.Create(t, lab.ConfigMap(ns, "a"))
		c.Create(t, lab.With(lab.New("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "guard"), `webhooks: [{name: guard.example.com,
  sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: guarded, name: absent}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: guarded}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]}]`))
		for _, target := range []*lab.Object{o, lab.New("v1", "Namespace", "", "kube-public")} {
			lab.Eventually(t, func() error {
				if c.Client.Delete(t.Context(), target, client.DryRunAll) == nil {
					return fmt.Errorf("%s can be deleted", target.GetName())
				}
				return nil
			})
			lab.Says(t, c.Run(t, "simulate delete "+arg(target)).Stdout, "1 kept", "REFUSED:")
		}
		lab.Says(t, c.Run(t, "simulate delete ns/guarded").Stdout, "HANGS: Namespace/guarded", "guard.example.com")
	})
}
