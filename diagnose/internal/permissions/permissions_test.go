package permissions

import (
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestAuditOfReferences(t *testing.T) {
	objects := func(rules ...string) []string {
		return append(st.Grants("role", "", rules...), st.Object("ServiceAccount/operator", ""), st.Object("Widget/w", ""),
			st.Object("Secret/key", st.Owners(st.Ref("Widget/w", "blockOwnerDeletion: true"))))
	}
	const (
		secrets    = `{apiGroups: [""], resources: [secrets], verbs: [create, list, watch]}`
		finalizers = `{apiGroups: [example.com], resources: [widgets/finalizers], verbs: [update]}`
	)
	as := analysis.Options{Subject: new(access.ServiceAccount("default", "operator"))}
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{Name: "no subject", Objects: objects(secrets)},
		{Name: "it does not write Secrets", Objects: objects(), Options: as},
		{Name: "allowed", Objects: objects(secrets, finalizers), Options: as},
		{Name: "denied", Objects: objects(secrets), Options: as, Want: "finalizers-forbidden Secret/key", Says: []string{"may not update widgets/finalizers"}},
	})
}
