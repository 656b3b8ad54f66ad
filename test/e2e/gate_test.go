package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/ownerstest"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// What lint says that an operator needs, a real API server asks for.
func TestPermissionsThatLintAsksFor(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	const rbac = rbacv1.GroupName
	create := func(o *lab.Object) func(client.Client) error {
		return func(as client.Client) error { return as.Create(t.Context(), o.DeepCopy()) }
	}
	apply := func(as client.Client) error {
		return as.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(lab.ConfigMap("default", "applied")), client.FieldOwner("test"))
	}
	role := lab.With(lab.New(rbac+"/v1", "Role", "default", "made"), `rules: [{apiGroups: [""], resources: [secrets], verbs: [delete]}]`)
	binding := lab.With(lab.New(rbac+"/v1", "RoleBinding", "default", "made"), "roleRef: {kind: ClusterRole, name: 'system:auth-delegator'}")
	event := lab.With(
		lab.New("events.k8s.io/v1", "Event", "default", "made"),
		`{eventTime: "2020-01-01T00:00:00.000000Z", type: Normal, action: A, reason: A, reportingController: a, reportingInstance: a, regarding: {namespace: default}}`,
	)
	for name, need := range map[string]struct {
		has, lacks rbacv1.PolicyRule
		send       func(client.Client) error
	}{
		"apply":    {lab.Rule("core", "configmaps", "patch"), lab.Rule("core", "configmaps", "create"), apply},
		"escalate": {lab.Rule(rbac, "roles", "create"), lab.Rule(rbac, "roles", "escalate"), create(role)},
		"bind":     {lab.Rule(rbac, "rolebindings", "create"), lab.Rule(rbac, "clusterroles", "bind", "system:auth-delegator"), create(binding)},
		"events":   {lab.Rule("core", "events", "create"), lab.Rule("events.k8s.io", "events", "create"), create(event)},
	} {
		c.Grant(t, name+"-without", "", need.has)
		c.Grant(t, name+"-with", "", need.has, need.lacks)
		c.AwaitRBAC(t)
		if err := need.send(c.As(t, name+"-without")); !apierrors.IsForbidden(err) {
			t.Errorf("%s: without %v, got %v", name, need.lacks, err)
		}
		if err := need.send(c.As(t, name+"-with")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	held := c.Create(t, lab.Held(lab.ConfigMap("default", "held"), "example.com/other"))
	c.Delete(t, held, background)
	_, held = c.State(t, held)
	held.SetFinalizers(append(held.GetFinalizers(), "example.com/own"))
	if err := c.Client.Update(t.Context(), held); !apierrors.IsInvalid(err) {
		t.Errorf("a finalizer that is added during a deletion: got %v", err)
	}
}

// failureLog is a test that keeps its failures.
type failureLog struct {
	failures []string
	end      func()
}

func (*failureLog) Helper()              {}
func (r *failureLog) Cleanup(end func()) { r.end = end }
func (r *failureLog) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestOneLineForEnvtest(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	owner := c.Create(t, lab.ConfigMap("default", "owner"))
	for name, test := range map[string]struct {
		resources, verbs, apiVersion string
		want                         []string
	}{
		"sound":     {"configmaps, configmaps/finalizers", "list, create, update", "v1", nil},
		"no-verb":   {"configmaps, configmaps/finalizers", "create, update", "v1", []string{"grants list on configmaps"}},
		"no-rights": {"configmaps", "list, create, update", "v1", []string{"grants update on configmaps/finalizers"}},
		"broken":    {"configmaps", "list, create", "apps/v1", []string{"does not find its owner: wrong-group"}},
	} {
		roles, seen := t.TempDir(), &failureLog{}
		role := fmt.Sprintf(
			"{kind: ClusterRole, metadata: {name: manager-role}, rules: [{apiGroups: [''], resources: [%s], verbs: [%s]}]}",
			test.resources,
			test.verbs,
		)
		lab.Check(t, os.WriteFile(filepath.Join(roles, "role.yaml"), []byte(role), 0o600))
		operator := lab.Must(client.New(ownerstest.Config(seen, c.Config, roles), client.Options{}))(t)
		lab.Check(t, operator.List(t.Context(), &corev1.ConfigMapList{}))
		lab.Check(t, operator.Create(t.Context(), lab.ConfigMap("default", name, lab.Ref(owner, lab.APIVersion(test.apiVersion)))))
		if seen.end(); len(seen.failures) != len(test.want) {
			t.Errorf("%s: got %q, want %q", name, seen.failures, test.want)
		}
		lab.Says(t, strings.Join(seen.failures, "\n"), test.want...)
	}
}
