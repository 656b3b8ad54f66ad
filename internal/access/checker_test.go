package access

import (
	"fmt"
	"strings"
	"testing"

	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestRulesInFiles(t *testing.T) {
	wanted := Permission{Verb: "update", Group: "apps", Resource: "deployments", Subresource: "finalizers", Namespace: "shop", Name: "web"}
	rule := func(resource, more string) string {
		return fmt.Sprintf(`{apiGroups: [apps], resources: [%q], verbs: [update], %s}`, resource, more)
	}
	for _, c := range []struct{ namespace, rule, nearMiss string }{
		{"", rule("deployments/finalizers", ""), ""},
		{"shop", rule("*/finalizers", "resourceNames: [web]"), ""},
		{"other", rule("deployments/finalizers", ""), "not in namespace shop"},
		{"", rule("deployments", ""), "does not extend to deployments/finalizers"},
		{"", rule("deployments/*", ""), "no wildcard for subresources"},
		{"", rule("deployment/finalizers", ""), "is spelled deployments"},
		{"", rule("deployments/finalizers", "resourceNames: [db]"), "only for the resourceNames db"},
	} {
		files := st.Files(t, true, st.Grants("role", c.namespace, c.rule)...)
		catalog, _ := files.Catalog(t.Context())
		checker, s := New(files, catalog), ServiceAccount("default", "operator")
		allowed, err := checker.Allowed(t.Context(), s, wanted)
		if err != nil || allowed != (c.nearMiss == "") {
			t.Errorf("%s in %q: allowed %t, %v", c.rule, c.namespace, allowed, err)
		}
		if misses := checker.NearMisses(t.Context(), s, wanted, nil); !allowed && !strings.Contains(fmt.Sprint(misses), c.nearMiss) {
			t.Errorf("%s in %q: near misses %q", c.rule, c.namespace, misses)
		}
	}
}

func TestSubjects(t *testing.T) {
	for user, valid := range map[string]bool{"system:serviceaccount:a:b": true, "ci": true, "": false, "system:serviceaccount:a": false, "serviceaccount/a": false} {
		if err := (Subject{User: user}).Validate(); (err == nil) != valid {
			t.Errorf("%q: %v", user, err)
		}
	}
}
