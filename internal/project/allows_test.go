package project

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		name, resource, verb string
		namespaced           bool
		want                 Verdict
	}{
		{"the subresource", "persistentvolumes/finalizers", "update", false, Allowed},
		{"that subresource of any resource", "*/finalizers", "*", false, Allowed},
		{"the resource alone", "persistentvolumes", "*", false, Denied},
		{"a wildcard that RBAC does not have", "persistentvolumes/*", "update", false, Denied},
		{"another verb", "*", "patch", false, Denied},
		{"a Role, for a cluster-scoped kind", "*", "*", true, Denied},
		{"a templated resource", Templated, "update", false, Unsure},
	} {
		rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{c.resource}, Verbs: []string{c.verb}}
		install := &Install{Roles: []*Role{{Namespaced: c.namespaced, Rules: []rbacv1.PolicyRule{rule}}}}
		if got := install.Allows(Permission{Resource: "persistentvolumes/finalizers", Verb: "update", ClusterScoped: true}); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
