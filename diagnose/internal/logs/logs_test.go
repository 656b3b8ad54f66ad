package logs

import (
	"fmt"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestOneMessageManyCauses(t *testing.T) {
	unmapped := func(kind, version string) string {
		return fmt.Sprintf("no matches for kind %q in version %q", kind, version)
	}
	objects := []string{st.Object("Namespace/shop", "")}
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{Name: "group", Objects: objects, Log: unmapped("Deployment", "v1"), Want: "owner-wrong-group Deployment"},
		{Name: "version", Objects: objects, Log: unmapped("Deployment", "apps/v1beta2"), Want: "owner-version-unserved Deployment"},
		{Name: "spelling", Objects: objects, Log: unmapped("deployments", "apps/v1"), Want: "owner-kind-misspelled deployments"},
		{Name: "no CRD", Objects: objects, Log: unmapped("Widget", "example.com/v1"), Want: "owner-kind-unknown Widget", Says: []string{"(deletes) Install the CRD"}},
		{
			Name: "no longer true", Objects: objects, Log: "unable to create new content in namespace shop because it is being terminated",
			Want: "deletion-ignored Namespace/shop info",
		},
	})
}
