package health

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestDependentsThatPileUp(t *testing.T) {
	ago := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(`"` + time.RFC3339 + `"`) }
	objects := func(ready string, since, every time.Duration) []string {
		const spec = "spec: {secretName: login}"
		all := []string{
			st.Object("Store/main", "creationTimestamp: "+ago(time.Hour), spec, fmt.Sprintf("status: {conditions: [{type: Ready, status: %q, reason: Issuing, lastTransitionTime: %s}]}", ready, ago(since))),
			st.Object("Store/other", "", spec),
		}
		for i := range 25 {
			all = append(all, st.Object(fmt.Sprint("Store/request-", i), "creationTimestamp: "+ago(time.Duration(i)*every)+", "+st.Owners(st.Ref("Store/main", "controller: true"))))
		}
		return all
	}
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{
			Name: "each turn resets the condition", Objects: objects("False", time.Second, 20*time.Second), Target: "store/main",
			Want: "reconcile-loop Store/main warning", Says: []string{"25 objects of kind Store", "Store/other has the same spec.secretName"},
		},
		{Name: "it is ready", Objects: objects("True", time.Second, 20*time.Second), Target: "store/main"},
		{Name: "one batch", Objects: objects("False", time.Second, 0), Target: "store/main", Want: "reconcile-failing Store/main"},
		{Name: "a long rollout", Objects: objects("False", 10*time.Minute, 20*time.Second), Target: "store/main", Want: "reconcile-failing Store/main"},
	})
}
