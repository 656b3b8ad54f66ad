package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestBuiltinRoles(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	type entry struct {
		Kind        string                  `json:"kind"`
		Name        string                  `json:"name"`
		Labels      map[string]string       `json:"labels,omitempty"`
		Rules       []rbacv1.PolicyRule     `json:"rules,omitempty"`
		Aggregation *rbacv1.AggregationRule `json:"aggregationRule,omitempty"`
		RoleRef     rbacv1.RoleRef          `json:"roleRef,omitzero"`
		Subjects    []rbacv1.Subject        `json:"subjects,omitempty"`
	}
	var roles rbacv1.ClusterRoleList
	var bindings rbacv1.ClusterRoleBindingList
	lab.Check(t, c.Client.List(t.Context(), &roles))
	lab.Check(t, c.Client.List(t.Context(), &bindings))
	var entries []entry
	for _, r := range roles.Items {
		entries = append(entries, entry{Kind: "ClusterRole", Name: r.Name, Labels: r.Labels, Rules: r.Rules, Aggregation: r.AggregationRule})
	}
	for _, b := range bindings.Items {
		entries = append(entries, entry{Kind: "ClusterRoleBinding", Name: b.Name, RoleRef: b.RoleRef, Subjects: b.Subjects})
	}
	if strings.HasPrefix(c.Version.String(), generatedFrom) {
		generated(t, "internal/access/builtin.json", entries)
	}

	// On any release, files that bind a built-in role get the cluster's answer, aggregation included.
	c.StartControllers(t, "clusterrole-aggregation")
	c.Write(t, "edit.yaml", `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: edit, namespace: default},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: User, name: editor}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: extra, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}},
 rules: [{apiGroups: [apps], resources: [daemonsets/finalizers], verbs: [update]}]}`)
	const ask = "rbac --as editor -n default --dependent secrets --owner "
	for _, mode := range []string{" --local -f edit.yaml", " -f edit.yaml", ""} {
		if mode == "" {
			c.Sh(t, "kubectl apply -f edit.yaml")
			lab.Eventually(t, func() error {
				return c.As(t, "editor").Create(t.Context(), lab.New("v1", "Secret", "default", "s", lab.Ref(lab.New("apps/v1", "DaemonSet", "", "d"), lab.UID("d"))), client.DryRunAll)
			})
		}
		c.Report(t, ask+"daemonsets"+mode).Expect(t, 0)
		c.Report(t, ask+"deployments"+mode).Expect(t, 1, "finalizers-forbidden Secret")
	}
}

const operator = "system:serviceaccount:team:operator"

func TestRBACCommand(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{Users: []string{"reviewer", "actor", "nobody"}})
	ns := c.Namespace(t, "team")
	c.Create(t, lab.New("v1", "ServiceAccount", ns, "operator"))
	widget, tenant := c.Create(t, lab.New(shop+"/v1", "Widget", ns, "main")), c.Create(t, lab.New(shop+"/v1", "Tenant", "", "acme"))
	c.Create(t, lab.ConfigMap(ns, "owned", lab.Ref(widget)))
	c.Create(t, lab.ConfigMap(ns, "loose", lab.Ref(tenant, lab.NotBlocking)))
	c.Create(t, lab.New("v1", "Secret", ns, "not-ours", lab.Ref(tenant)))
	c.Grant(t, operator, ns, lab.Rule("core", "configmaps configmaps/finalizers", "create update list watch"), lab.Rule(shop, "tenants/finalizers", "update"))
	c.Grant(t, operator, "", lab.Rule(shop, "tenants/status", "patch"))
	const as = " -n team --serviceaccount team:operator"

	r := c.Report(t, "rbac cm/owned"+as).Expect(t, 1, "finalizers-forbidden ConfigMap/owned")
	lab.Says(t, r.Findings[0].Message+r.Findings[0].Consequences.Admission, "widgets/finalizers", "is on the dependent", "this cluster checks")
	c.Report(t, "rbac cm/loose"+as).Expect(t, 0)
	c.Report(t, "rbac cm/loose --adopt"+as).Expect(t, 1, "delete-forbidden ConfigMap/loose")
	c.Report(t, "rbac widget/main"+as).Expect(t, 1, "finalizers-forbidden Widget/main")
	r = c.Report(t, "rbac --owner tenant/acme --dependent secrets"+as).Expect(t, 1, "finalizers-forbidden Secret", "write-forbidden Secret", "watch-forbidden Secret (warning)")
	lab.Says(t, r.Findings[0].Message, "only a ClusterRole with a ClusterRoleBinding counts")
	c.Report(t, "rbac --serviceaccount team:operator").Expect(t, 1, "finalizers-forbidden ConfigMap/owned", "finalizers-forbidden Tenant (warning)", "watch-forbidden Tenant (warning)")
	c.Report(t, "rbac --owner widgets --dependent cm --serviceaccount team:operator").Expect(t, 1, "finalizers-forbidden ConfigMap")
	c.Report(t, "diagnose"+as).Expect(t, 1, "finalizers-forbidden ConfigMap/owned")
	c.Report(t, "rbac --owner widgets -n team --as x --as-group system:masters").Expect(t, 0)
	c.Report(t, "rbac --owner widgets -n team --serviceaccount team:typo").Expect(t, 1, "finalizers-forbidden Widget", "subject-missing ServiceAccount/typo (warning)")

	t.Run("manifests", func(t *testing.T) {
		c.Write(t, "same.yaml", manifests(t, lab.ConfigMap(ns, "owned", lab.Ref(widget))))
		c.Report(t, "rbac -f same.yaml"+as).Expect(t, 0)
		c.Write(t, "changed.yaml", manifests(t, lab.ConfigMap(ns, "loose", lab.Ref(tenant)), lab.ConfigMap(ns, "new", lab.Ref(widget, lab.APIVersion("v1")))))
		c.Report(t, "rbac -f changed.yaml"+as).Expect(t, 1, "delete-forbidden ConfigMap/loose", "finalizers-forbidden ConfigMap/loose", "owner-wrong-group ConfigMap/new")
	})

	t.Run("volumeClaimTemplates", func(t *testing.T) {
		spec := strings.Replace(statefulSetSpec, "uid: old", "uid: old, blockOwnerDeletion: true", 1)
		c.Write(t, "set.yaml", manifests(t, lab.With(lab.New("apps/v1", "StatefulSet", ns, "db"), spec)))
		f := c.Report(t, "rbac -f set.yaml"+as).Expect(t, 1, "finalizers-forbidden StatefulSet/db").Findings[0]
		lab.Says(t, f.Message, "kube-system:statefulset-controller may not update configmaps/finalizers")
		claim := lab.With(lab.New("v1", "PersistentVolumeClaim", ns, "c", lab.Ref(lab.ConfigMap(ns, "owner"), lab.UID("old"))),
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
		controller := c.As(t, "system:serviceaccount:kube-system:statefulset-controller")
		lab.Says(t, fmt.Sprint(controller.Create(t.Context(), claim, client.DryRunAll)), "can't set finalizers on")
		c.Sh(t, f.Remedies[0].Command)
		lab.Eventually(t, func() error { return controller.Create(t.Context(), claim, client.DryRunAll) })
	})

	t.Run("callers with fewer rights", func(t *testing.T) {
		c.Grant(t, "reviewer", ns, lab.Rule("authorization.k8s.io", "localsubjectaccessreviews", "create"))
		c.Grant(t, "actor", ns, lab.Rule("core", "serviceaccounts", "impersonate"))
		for _, tc := range []struct {
			caller, owner string
			exit          int
		}{{"reviewer", "widgets", 1}, {"reviewer", "tenants", 3}, {"actor", "widgets", 1}, {"actor", "tenants", 1}, {"nobody", "widgets", 3}} {
			r := c.Report(t, "rbac --kubeconfig "+c.Login(t, tc.caller)+" --dependent cm --owner "+tc.owner+as)
			if r.Exit != tc.exit || r.Enforcement != "on" || strings.Contains(fmt.Sprint(r.Findings), "Near miss") {
				t.Errorf("%+v: %+v", tc, r)
			}
		}
	})

	t.Run("grants", func(t *testing.T) {
		command := c.Report(t, "rbac cm/owned"+as).Findings[0].Remedies[0].Command
		other := c.Report(t, "rbac widget/main -n team --serviceaccount default:operator").Findings[0].Remedies[0].Command
		c.Sh(t, strings.Join([]string{command, command, other}, " && "))
		c.AwaitRBAC(t)
		c.Report(t, "rbac cm/owned"+as).Expect(t, 0)
		c.Report(t, "rbac --owner widget/another"+as).Expect(t, 1, "finalizers-forbidden Widget/another")

		c.Write(t, "grant.yaml", c.Run(t, "rbac -o rbac --owner tenants --dependent secrets"+as).Stdout)
		c.Sh(t, "kubectl apply -f grant.yaml")
		c.AwaitRBAC(t)
		c.Report(t, "rbac --owner tenants --dependent secrets --fail-on warning"+as).Expect(t, 0)
	})
}

func TestEnforcementOff(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Lax: true})
	c.Grant(t, "writer", "", lab.Rule("core", "secrets", "create list watch"))
	lab.Check(t, c.As(t, "writer").Create(t.Context(), lab.New("v1", "Secret", "default", "s", lab.Ref(c.Create(t, lab.ConfigMap("default", "owner"))))))
	r := c.Report(t, "rbac secret/s --as writer").Expect(t, 1, "finalizers-forbidden Secret/s")
	if lab.Says(t, r.Findings[0].Consequences.Admission, "allows the write on this cluster"); r.Enforcement != "off" {
		t.Errorf("enforcement is %q", r.Enforcement)
	}
	if !slices.ContainsFunc(r.Permissions, func(p diagnose.Permission) bool { return p.Check == "short-cut" && p.Result == "not-held" }) {
		t.Errorf("no short cut among %+v", r.Permissions)
	}
}
