package tree

import (
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestBuild(t *testing.T) {
	objects := []string{
		st.Object("Deployment/web", "", `status: {conditions: [{type: Available, status: "True"}]}`), st.Object("ConfigMap/other", ""),
		st.Object("ReplicaSet/rs", st.Owners(st.Ref("Deployment/web"))), st.Object("Pod/p", st.Owners(st.Ref("ReplicaSet/rs"), st.Ref("ConfigMap/other"), st.Ref("ConfigMap/lost"))),
	}
	for _, c := range []struct {
		opts Options
		want string
	}{
		{Options{}, "web rs p other(aside) lost(aside)(unseen)"},
		{Options{Depth: 1, ConditionTypes: []string{"Ready", "Available"}}, "web(ready) rs(cut)"},
	} {
		tree, err := Build(t.Context(), st.Files(t, true, objects...), graph.Query{Targets: []graph.Target{{Type: "deploy", Name: "web"}}}, c.opts)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, n := range tree.Nodes {
			word := n.Object.Name
			for i, set := range []bool{n.Aside, !n.Seen, n.Ready == "True", n.Cut > 0} {
				if set {
					word += [...]string{"(aside)", "(unseen)", "(ready)", "(cut)"}[i]
				}
			}
			got = append(got, word)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %s, want %s", c.opts, got, c.want)
		}
	}
}
