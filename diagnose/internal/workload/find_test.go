package workload

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

// install returns a Deployment whose account has one rule everywhere.
func install(name, rule string) []string {
	return []string{
		st.Object("ClusterRole/"+name+"-role", "", "rules: ["+rule+"]"),
		st.Object("ClusterRoleBinding/"+name+"-binding", "", "roleRef: {kind: ClusterRole, name: "+name+"-role}",
			"subjects: [{kind: ServiceAccount, namespace: default, name: "+name+"}]"),
		st.Object("Deployment/"+name, "", "spec: {template: {spec: {serviceAccountName: "+name+"}}}"),
	}
}

func TestWhoReconcilesAKind(t *testing.T) {
	const (
		everything = `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`
		owner      = `{apiGroups: [example.com], resources: [stores, stores/status], verbs: ["*"]}`
		reader     = `{apiGroups: [example.com], resources: [stores], verbs: [list, watch]}`
	)
	decoys := slices.Concat(install("gitops-controller", everything), install("state-metrics", reader))
	for _, c := range []struct {
		name, manager, want string
		installs            []string
	}{
		{"wildcards and readers are no sign", "helm", "", nil},
		{"a role that names the status", "manager", "ops", install("ops", owner)},
		{"a webhook with the same rights", "", "ops", slices.Concat(install("ops", owner), install("ops-webhook", owner))},
		{"two that are alike", "", "a b", slices.Concat(install("a", owner), install("b", owner))},
		{"the field manager decides", "second-ops", "second-ops", slices.Concat(install("a", owner), install("second-ops", owner))},
		{"a wildcard and the field manager", "almighty", "almighty", install("almighty", everything)},
		{"a wildcard and a name", "", "store-operator?", install("store-operator", everything)},
	} {
		store := st.Object("Store/main", `managedFields: [{manager: "`+c.manager+`", fieldsV1: {"f:status": {}}}]`)
		g, err := graph.Load(t.Context(), st.Files(t, true, slices.Concat(decoys, c.installs, []string{store})...), graph.Query{Targets: []graph.Target{{Type: "store", Name: "main"}}})
		if err != nil {
			t.Fatal(err)
		}
		p, _ := analysis.NewPass(t.Context(), g, analysis.Options{})
		found := Of(t.Context(), p, g.Targets[0].Object, "")
		var names []string
		for _, candidate := range found.Candidates {
			names = append(names, candidate.Name+map[bool]string{true: "?"}[candidate.Guess])
		}
		if got := strings.Join(names, " "); got != c.want || found.Err != nil {
			t.Errorf("%s: got %q, want %q; %v", c.name, got, c.want, found.Err)
		}
	}
}
