package apply

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

func TestPlanAfterARestore(t *testing.T) {
	restored := func(name, owner string) string {
		return st.Object("ConfigMap/"+name, st.Owners(st.Ref("ConfigMap/"+owner, "uid: old-"+owner)))
	}
	top := st.Object("ConfigMap/top", "")
	for _, c := range []struct {
		name    string
		objects []string
		want    string
	}{
		{"a chain", []string{top, restored("a", "top"), restored("b", "a")}, "a: fix its reference to ConfigMap/top; b after a: fix its reference to ConfigMap/a"},
		{
			"a sound reference between", []string{top, restored("a", "top"), st.Object("ConfigMap/b", st.Owners(st.Ref("ConfigMap/a"))), restored("c", "b")},
			"a: fix its reference to ConfigMap/top; c after a: fix its reference to ConfigMap/b",
		},
		{"the top is lost", []string{restored("a", "top"), restored("b", "a")}, "a: remove its reference to ConfigMap/top; b after a: fix its reference to ConfigMap/a"},
		{"a cycle", []string{restored("a", "b"), restored("b", "a")}, "a after b: fix its reference to ConfigMap/b; b: remove its reference to ConfigMap/a"},
		{
			"the owner is being deleted", []string{st.Object("ConfigMap/a", `deletionTimestamp: "2999-01-01T00:00:00Z", finalizers: [example.com/keep]`), restored("b", "a")},
			"a: a person must check the controller; b: remove its reference to ConfigMap/a",
		},
	} {
		ctx := t.Context()
		g, err := graph.Load(ctx, st.Files(t, true, c.objects...), graph.Query{})
		if err != nil {
			t.Fatal(err)
		}
		report, err := diagnose.Run(ctx, (*ownergraph.Graph)(g.Handle()), diagnose.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range Plan(report, nil) {
			name := s.Object.Name
			if s.after != nil {
				name += " after " + s.after.Object.Name
			}
			got = append(got, fmt.Sprint(name, ": ", s.Change, s.Detail))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
