package references

import (
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestRatings(t *testing.T) {
	web, broken := st.Object("Deployment/web", ""), st.Object("Secret/key", st.Owners(st.Ref("Deployment/web", "apiVersion: v1")))
	const want = "owner-wrong-group Secret/key"
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{Name: "sound", Objects: []string{web, st.Object("Secret/key", st.Owners(st.Ref("Deployment/web")))}},
		{Name: "the owner exists", Objects: []string{web, broken}, Want: want, Says: []string{"(safe) Correct the reference"}},
		{Name: "the owner does not exist", Objects: []string{broken}, Want: want, Says: []string{"(safe) Remove", "(deletes) Correct"}},
		{Name: "the owner is terminating", Objects: []string{st.Object("Deployment/web", st.Terminating("a/b")), broken}, Want: want, Says: []string{"(deletes) Correct"}},
		{
			Name: "the owner's owner does not exist", Objects: []string{st.Object("Deployment/web", st.Owners(st.Ref("ConfigMap/top"))), broken},
			Want: "owner-missing Deployment/web; " + want, Says: []string{"(deletes) Correct"},
		},
	})
}

func TestCycles(t *testing.T) {
	owned := func(name, owner string) string {
		return st.Object("ConfigMap/"+name, st.Owners(st.Ref("ConfigMap/"+owner)))
	}
	analysistest.Run(t, Cycles, []analysistest.Case{
		{Name: "a chain", Objects: []string{st.Object("ConfigMap/a", ""), owned("b", "a"), owned("c", "b")}},
		{Name: "three, and a leaf", Objects: []string{owned("a", "c"), owned("b", "a"), owned("c", "b"), owned("d", "c")}, Want: "owner-cycle ConfigMap/a warning"},
	})
}
