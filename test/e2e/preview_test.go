package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		held(lab.With(lab.New("v1", "Service", ns, "db", some()...), "spec: {clusterIP: None}")))
	if c.AtLeast("1.22") { // 1.21 deletes the Endpoints of a Service that a finalizer still holds.
		all = append(all, c.Create(t, lab.New("v1", "Endpoints", ns, "db")))
	}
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

	t.Run("a terminating PVC goes with its last Pod", func(t *testing.T) {
		ns := c.Namespace(t, "last")
		pvc, volume := boundVolume(t, c, ns, "data", "Delete", nil)
		awaitPhase(t, c, pvc, "Bound")
		first, last := c.Create(t, podUsing(ns, "first", "data")), c.Create(t, podUsing(ns, "last", "data"))
		c.Delete(t, pvc, background)
		c.Report(t, "simulate delete pod/first -n last --fail-on-data-loss").Expect(t, 0)
		c.Delete(t, first, background)
		c.Await(t, first, lab.Gone)
		c.Report(t, "simulate delete pod/last -n last --fail-on-data-loss").Expect(t, 1)
		c.Delete(t, last, background)
		c.Await(t, volume, lab.Gone)
	})

	t.Run("webhooks that are down", func(t *testing.T) {
		type trial struct {
			operation, resource, more string
			policy                    metav1.DeletionPropagation
			says                      string
			losesData                 bool
		}
		trials := []trial{
			{"DELETE", "configmaps", "", background, "REFUSED: ConfigMap/owner", false},
			{"DELETE", "secrets", "", background, "it is deleted when that webhook is back", true},
			{"UPDATE", "configmaps", "", foreground, "HANGS: ConfigMap/owner", true},
			{"UPDATE", "secrets", "", orphan, "HANGS: ConfigMap/owner", false},
		}
		if c.AtLeast("1.28") {
			trials = append(trials, trial{"DELETE", "configmaps", `matchConditions: [{name: other, expression: "oldObject.metadata.name == 'other'"}],`, background, "may refuse", true})
		}
		var predicted []diagnose.Outcome
		var hooks, lost []*lab.Object
		for i, trial := range trials {
			ns := c.Namespace(t, fmt.Sprint("guarded-", i))
			owner := c.Create(t, lab.ConfigMap(ns, "owner"))
			dependent, probe := c.Create(t, secret(ns, "key", lab.Ref(owner))), c.Create(t, lab.ConfigMap(ns, "other"))
			if trial.resource == "secrets" {
				probe = dependent
			}
			hooks = append(hooks, c.Create(t, lab.With(lab.New("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", ns), fmt.Sprintf(`webhooks: [{name: guard.example.com,
  sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: %s, name: absent}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, %s
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [%s], resources: [%s]}]}]`, ns, trial.more, trial.operation, trial.resource))))
			lab.Eventually(t, func() error {
				if c.Client.Delete(t.Context(), probe, client.DryRunAll) == nil && c.Client.Update(t.Context(), probe, client.DryRunAll) == nil {
					return fmt.Errorf("%s is not guarded yet", ns)
				}
				return nil
			})
			args := fmt.Sprintf("simulate delete cm/owner -n %s --fail-on-data-loss --cascade %s", ns, strings.ToLower(string(trial.policy)))
			r := c.Run(t, args)
			if lab.Says(t, r.Stdout, trial.says); (r.Exit == 1) != trial.losesData {
				t.Errorf("%+v: %+v", trial, r)
			}
			if predicted = append(predicted, c.Report(t, args).Outcomes...); trial.losesData {
				lost = append(lost, dependent)
			}
			if err := c.Client.Delete(t.Context(), owner, client.PropagationPolicy(trial.policy)); (err != nil) != strings.HasPrefix(trial.says, "REFUSED") {
				t.Errorf("%+v: the deletion gives %v", trial, err)
			}
		}
		settle(t, c, func() error { return compareOutcomes(t, c, predicted) })
		lab.Says(t, c.Run(t, "simulate delete ns/guarded-0").Stdout, "HANGS: Namespace/guarded-0", "guard.example.com")
		for _, hook := range hooks {
			c.Delete(t, hook, background)
		}
		for _, o := range lost {
			c.Await(t, o, lab.Gone)
		}
	})

	t.Run("a protected Namespace", func(t *testing.T) {
		lab.Says(t, c.Run(t, "simulate delete ns/kube-public").Stdout, "1 kept", "REFUSED:")
		if c.Client.Delete(t.Context(), lab.New("v1", "Namespace", "", "kube-public")) == nil {
			t.Error("it can be deleted")
		}
	})

	t.Run("removing a reference is not safe where a Deployment adopts the object", func(t *testing.T) {
		ns := c.Namespace(t, "adopting")
		workload := func(kind, name string, replicas int, references ...metav1.OwnerReference) *lab.Object {
			o := lab.With(lab.New("apps/v1", kind, ns, name, references...), fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/%s}]}}}`, replicas, name))
			o.SetLabels(map[string]string{"app": "web"})
			return c.Create(t, o)
		}
		old := workload("ReplicaSet", "old", 2, metav1.OwnerReference{APIVersion: "gone.example.com/v1", Kind: "Rollout", Name: "web", UID: "gone", Controller: new(true)})
		workload("Deployment", "web", 1)
		remedy := c.Report(t, "diagnose rs/old -n adopting").Findings[0].Remedies[0]
		if remedy.Risk == diagnose.Safe {
			t.Errorf("%+v", remedy)
		}
		c.Sh(t, remedy.Command)
		lab.Eventually(t, func() error {
			_, now := c.State(t, old)
			if replicas, _, _ := unstructured.NestedInt64(now.Object, "spec", "replicas"); replicas == 2 {
				return fmt.Errorf("it has not been scaled down: %v", now.GetOwnerReferences())
			}
			return nil
		})
	})
}
