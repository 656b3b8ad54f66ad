package deletion

import (
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestBlockers(t *testing.T) {
	top, blocking := st.Object("ConfigMap/top", st.Terminating("foregroundDeletion")), st.Owners(st.Ref("ConfigMap/top", "blockOwnerDeletion: true"))
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{Name: "nothing is terminating", Objects: []string{st.Object("ConfigMap/top", "")}},
		{Name: "nothing is left", Objects: []string{top}, Want: "deletion-blocked ConfigMap/top", Says: []string{"garbage collector has not removed"}},
		{
			Name: "a dependent's finalizer", Objects: []string{top, st.Object("Secret/key", blocking+", "+st.Terminating("example.com/keep"))},
			Want: "deletion-blocked Secret/key", Says: []string{"example.com/keep", "(skips-cleanup)"},
		},
		{Name: "a new dependent", Objects: []string{top, st.Object("Secret/key", blocking+`, creationTimestamp: "2021-01-01T00:00:00Z"`)}, Want: "deletion-ignored ConfigMap/top"},
		{
			Name: "a PVC in use", Want: "deletion-blocked PersistentVolumeClaim/data", Says: []string{"in use by Pod/user", "(deletes) Delete the Pods"},
			Objects: []string{
				st.Object("PersistentVolumeClaim/data", st.Terminating(pvcProtection)),
				st.Object("Pod/user", "", "spec: {nodeName: a, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"),
			},
		},
	})
}
