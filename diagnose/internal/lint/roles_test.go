package lint

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

func TestGrants(t *testing.T) {
	volumes := &gosource.Kind{Type: *kinds.Builtin().Lookup(kinds.PV), GroupKnown: true, ScopeKnown: true}
	for _, c := range []struct {
		name, resource, verb string
		namespaced           bool
		want                 gosource.Answer
	}{
		{"the subresource", "persistentvolumes/finalizers", "update", false, gosource.Yes},
		{"that subresource of any resource", "*/finalizers", "*", false, gosource.Yes},
		{"the resource alone", "persistentvolumes", "*", false, gosource.No},
		{"a wildcard that RBAC does not have", "persistentvolumes/*", "update", false, gosource.No},
		{"another verb", "*", "patch", false, gosource.No},
		{"a Role, for a cluster-scoped kind", "*", "*", true, gosource.No},
		{"a templated resource", project.Templated, "update", false, gosource.Unknown},
	} {
		rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{c.resource}, Verbs: []string{c.verb}}
		install := &project.Install{Roles: []*project.Role{{Namespaced: c.namespaced, Rules: []rbacv1.PolicyRule{rule}}}}
		if got := grants(install, permission{volumes, "finalizers", "update"}); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
