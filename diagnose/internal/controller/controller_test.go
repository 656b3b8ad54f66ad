package controller

import (
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestReleases(t *testing.T) {
	objects := []string{st.Object("Tenant/acme", `namespace: ""`), st.Object("ConfigMap/c", st.Owners(st.Ref("Tenant/acme", "controller: true")))}
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{Name: "the newest", Objects: objects},
		{Name: "v0.2.0", Objects: objects, Options: analysis.Options{Release: "v0.2.0"}},
		{
			Name: "v0.1.12", Objects: objects, Options: analysis.Options{Release: "v0.1.12"},
			Want: "request-wrong-namespace ConfigMap/c", Says: []string{"the request is default/acme", "Upgrade controller-runtime"},
		},
	})
}
