package graph

import (
	"slices"
	"strings"
	"testing"

	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestStates(t *testing.T) {
	web := st.Object("Deployment/web", "")
	for _, c := range []struct {
		ref      string
		complete bool
		state    State
		lookup   Lookup
	}{
		{st.Ref("Deployment/web"), false, Found, Solid},
		{st.Ref("Deployment/web", "kind: deployment"), false, KindMisspelled, Solid},
		{st.Ref("Deployment/web", "kind: DeploymentList"), false, Misnamed, Dangling},
		{st.Ref("Deployment/web", "apiVersion: v1"), false, WrongGroup, Unresolvable},
		{st.Ref("Deployment/web", "apiVersion: apps/v9"), false, VersionUnserved, Unresolvable},
		{st.Ref("Deployment/web", "uid: old"), false, Recreated, Dangling},
		{st.Ref("Deployment/web", "name: old"), false, Misnamed, Dangling},
		{st.Ref("Deployment/web", `uid: ""`), false, Invalid, Unseen},
		{st.Ref("Deployment/other"), false, Unknown, Unseen},
		{st.Ref("Deployment/other"), true, Missing, Dangling},
		{st.Ref("Widget/w"), false, Unknown, Unseen},
		{st.Ref("Widget/w"), true, KindUnknown, Unresolvable},
	} {
		g, err := Load(t.Context(), st.Files(t, c.complete, web, st.Object("Secret/key", st.Owners(c.ref))), Query{})
		if err != nil {
			t.Fatal(err)
		}
		if e := g.Find("key").Owners[0]; e.State != c.state || e.Lookup != c.lookup || (len(g.Gaps) > 0) != (c.state == Unknown) {
			t.Errorf("%s: %s, lookup %d, gaps %v", c.ref, e.State, e.Lookup, g.Gaps)
		}
	}
}

func TestScope(t *testing.T) {
	owned := func(name, owner string) string {
		return st.Object("ConfigMap/"+name, st.Owners(st.Ref("ConfigMap/"+owner)))
	}
	for direction, want := range map[Direction]string{Both: "leaf middle top", Up: "middle top", Down: "leaf middle"} {
		files := st.Files(t, true, st.Object("ConfigMap/top", ""), owned("middle", "top"), owned("sibling", "top"), owned("leaf", "middle"))
		g, err := Load(t.Context(), files, Query{Targets: []Target{{"cm", "middle"}}, Direction: direction})
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, n := range slices.SortedFunc(slices.Values(g.Scope), Compare) {
			names = append(names, n.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("direction %d: got %s, want %s", direction, got, want)
		}
	}
}
