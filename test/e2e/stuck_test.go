package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// blocked waits until the deletion of o has the findings, and returns the first that is about the deletion itself.
func blocked(t *testing.T, c *lab.Cluster, o *lab.Object, labels ...string) (first diagnose.Finding) {
	t.Helper()
	lab.Eventually(t, func() error {
		r := c.Report(t, "diagnose --stuck-after 0s "+arg(o))
		if got := r.Labels(); !slices.Equal(got, labels) {
			return fmt.Errorf("%s: got %q, want %q; unchecked: %v", arg(o), got, labels, r.Unchecked)
		}
		first = r.Findings[0]
		return nil
	})
	return first
}

// release checks that o stays until the finding's first command is run, and then goes.
func release(t *testing.T, c *lab.Cluster, o *lab.Object, f diagnose.Finding, risk diagnose.Risk) {
	t.Helper()
	remedy := f.Remedies[slices.IndexFunc(f.Remedies, func(r diagnose.Remedy) bool { return r.Command != "" })]
	if life, _ := c.State(t, o); life != lab.Terminating || remedy.Risk != risk {
		t.Errorf("%s is %s; the remedy: %+v", arg(o), life, remedy)
	}
	c.Sh(t, remedy.Command)
	c.Await(t, o, lab.Gone)
}

func TestStuckDeletions(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	const ns, keep = "default", "example.com/keep"

	// With the garbage collector off.
	lonely, refilled := c.Create(t, lab.ConfigMap(ns, "lonely")), c.Create(t, lab.ConfigMap(ns, "refilled"))
	a := c.Create(t, lab.ConfigMap(ns, "a"))
	b := c.Create(t, lab.ConfigMap(ns, "b", lab.Ref(a)))
	c.SetRefs(t, a, lab.Ref(b))
	for _, o := range []*lab.Object{lonely, refilled, a, b} {
		c.Delete(t, o, foreground)
	}
	lab.Says(t, blocked(t, c, lonely, "deletion-blocked ConfigMap/lonely").Message, "garbage collector")
	c.Report(t, "diagnose "+arg(lonely)).Expect(t, 0)
	time.Sleep(time.Second)
	c.Create(t, lab.ConfigMap(ns, "again", lab.Ref(refilled)))
	lab.Says(t, blocked(t, c, refilled, "deletion-ignored ConfigMap/refilled").Message, "ConfigMap/again")

	c.StartControllers(t, "namespace", "pvc-protection")
	c.Await(t, lonely, lab.Gone)

	t.Run("a cycle that is already marked", func(t *testing.T) {
		release(t, c, a, blocked(t, c, a, "deletion-blocked ConfigMap/b", "owner-cycle ConfigMap/a (warning)"), diagnose.Safe)
	})

	t.Run("a self-reference", func(t *testing.T) {
		self := c.Create(t, lab.ConfigMap(ns, "self"))
		c.SetRefs(t, self, lab.Ref(self))
		c.Delete(t, self, foreground)
		c.AwaitCollector(t)
		release(t, c, self, blocked(t, c, self, "deletion-blocked ConfigMap/self", "owner-cycle ConfigMap/self"), diagnose.Safe)
	})

	t.Run("a grandchild's finalizer, and not the decoy's", func(t *testing.T) {
		top := c.Create(t, lab.ConfigMap(ns, "top"))
		mid := c.Create(t, lab.ConfigMap(ns, "mid", lab.Ref(top)))
		leaf := lab.Held(lab.New("v1", "Secret", ns, "leaf", lab.Ref(mid)), keep)
		lab.Check(t, c.Client.Create(t.Context(), leaf, client.FieldOwner("backup-operator")))
		decoy := c.Create(t, lab.Held(lab.ConfigMap(ns, "decoy", lab.Ref(top, lab.NotBlocking)), "example.com/other"))
		c.AwaitCollector(t)
		c.Delete(t, top, foreground)
		c.Await(t, decoy, lab.Terminating)
		f := blocked(t, c, top, "deletion-blocked Secret/leaf")
		lab.Says(t, f.Message, keep, `"backup-operator"`, "ConfigMap/top → ConfigMap/mid → Secret/leaf")
		lab.Says(t, c.Run(t, "tree cm/mid").Stdout, "ConfigMap/top", "└── Secret/leaf block", "terminating", "finalizers: "+keep)
		release(t, c, top, f, diagnose.SkipsCleanup)
	})

	t.Run("an unresolvable dependent in another scope", func(t *testing.T) {
		owner := c.Create(t, lab.ConfigMap(ns, "install"))
		tenant := c.Create(t, lab.New(shop+"/v1", "Tenant", "", "unresolvable", lab.Ref(owner)))
		c.AwaitCollector(t)
		c.Delete(t, owner, foreground)
		f := blocked(t, c, owner, "deletion-blocked Tenant/unresolvable", "owner-scope Tenant/unresolvable")
		lab.Says(t, fmt.Sprint(c.Report(t, "diagnose --stuck-after 0s").Labels()), "deletion-blocked Tenant/unresolvable")
		lab.Says(t, c.Run(t, "tree cm/install").Stdout, "└─✗ Tenant/unresolvable", "wrong scope")
		release(t, c, owner, f, diagnose.Safe)
		c.Await(t, tenant, lab.Alive)
	})

	t.Run("an object left in a Namespace", func(t *testing.T) {
		namespace := c.Create(t, lab.New("v1", "Namespace", "", "left"))
		c.Create(t, lab.Held(lab.New(shop+"/v1", "Widget", "left", "main"), keep))
		c.Delete(t, namespace, background)
		f := blocked(t, c, namespace, "deletion-blocked Widget/main")
		c.Report(t, "diagnose -n left --stuck-after 0s").Expect(t, 1, "deletion-blocked Widget/main")
		lab.Eventually(t, func() error {
			c.Sh(t, "kubectl get namespace left -o yaml > left.yaml")
			if got := c.Report(t, "diagnose --logs left.yaml").Labels(); fmt.Sprint(got) != "[deletion-blocked Widget/main]" {
				return fmt.Errorf("from the Namespace's conditions: %v", got)
			}
			return nil
		})
		release(t, c, namespace, f, diagnose.SkipsCleanup)
	})

	t.Run("a finalizer in a Namespace's spec", func(t *testing.T) {
		namespace := c.Create(t, lab.With(lab.New("v1", "Namespace", "", "spec"), "spec: {finalizers: ["+keep+"]}"))
		c.Delete(t, namespace, background)
		release(t, c, namespace, blocked(t, c, namespace, "deletion-blocked Namespace/spec"), diagnose.SkipsCleanup)
	})

	t.Run("an instance under a CRD", func(t *testing.T) {
		crd := c.CRD(t, "held.example.com", "Gadget", namespaced)
		c.Create(t, lab.Held(lab.New("held.example.com/v1", "Gadget", ns, "g"), keep))
		c.Delete(t, crd, background)
		release(t, c, crd, blocked(t, c, crd, "deletion-blocked Gadget/g"), diagnose.SkipsCleanup)
	})

	t.Run("a claim in use, and a Pod within its grace period", func(t *testing.T) {
		claim := c.Create(t, lab.With(lab.New("v1", "PersistentVolumeClaim", ns, "data"), claimSpec))
		pod := c.Create(t, podUsing(ns, "user", "data"))
		c.Delete(t, claim, background)
		lab.Says(t, blocked(t, c, claim, "deletion-blocked PersistentVolumeClaim/data").Message, "in use by Pod/user")
		lab.Check(t, c.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(3600)))
		c.Report(t, "diagnose --stuck-after 0s "+arg(claim)).Expect(t, 0)
		c.Report(t, "diagnose --stuck-after 0s "+arg(pod)).Expect(t, 0)
		lab.Check(t, c.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(1)))
		lab.Says(t, blocked(t, c, claim, "deletion-blocked Pod/user").Message, "kubelet of node lost")
	})

	t.Run("a fail-closed webhook with no server", func(t *testing.T) {
		guarded := c.Create(t, lab.Held(lab.New("v1", "ServiceAccount", ns, "guarded"), keep))
		c.Delete(t, guarded, background)
		c.Create(t, lab.With(lab.New("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "checks"), `webhooks:
- {name: accounts.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: hook}},
   rules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [UPDATE]}]}
- {name: elsewhere.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: hook}},
   rules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [UPDATE]}], namespaceSelector: {matchLabels: {a: b}}}`))
		f := blocked(t, c, guarded, "api-unavailable ValidatingWebhookConfiguration/checks", "deletion-blocked ServiceAccount/guarded")
		lab.Says(t, f.Message, "accounts.example.com", "Service default/hook does not exist")
		lab.Eventually(t, func() error {
			c.Write(t, "refused.log", fmt.Sprint(c.Client.Patch(t.Context(), guarded, client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"finalizers":null}}`)), client.DryRunAll)))
			if r := c.Report(t, "diagnose --logs refused.log"); len(r.Findings) != 1 || r.Findings[0].Basis != "proved" {
				return fmt.Errorf("from the real refusal: %+v", r.Findings)
			}
			return nil
		})
	})

	t.Run("an unavailable APIService", func(t *testing.T) {
		c.Create(t, deadAPIService())
		dependent := c.Create(t, lab.ConfigMap(ns, "metered", lab.Ref(lab.New("stats.example.com/v1", "Meter", ns, "m"), lab.UID("m"))))
		lab.Says(t, blocked(t, c, dependent, "api-unavailable APIService/v1.stats.example.com").Message, "Service default/stats-server does not exist")
		namespace := c.Create(t, lab.New("v1", "Namespace", "", "emptied"))
		preview := c.Report(t, "simulate delete namespace/emptied")
		c.Delete(t, namespace, background)
		lab.Eventually(t, func() error {
			if _, now := c.State(t, namespace); now == nil || !strings.Contains(fmt.Sprint(now.Object), "DiscoveryFailed") {
				return fmt.Errorf("the Namespace is %v", now)
			}
			return compareOutcomes(t, c, preview.Outcomes)
		})
		release(t, c, namespace, blocked(t, c, namespace, "api-unavailable APIService/v1.stats.example.com"), diagnose.SkipsCleanup)
		c.Await(t, dependent, lab.Alive)
	})
}

// deadAPIService names a Service that does not exist, so the API server connects to nothing.
func deadAPIService() *lab.Object {
	return lab.With(lab.New("apiregistration.k8s.io/v1", "APIService", "", "v1.stats.example.com"),
		"spec: {group: stats.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: default, name: stats-server}}")
}
