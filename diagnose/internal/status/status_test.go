package status

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func read(t *testing.T, metadata, body string) *Status {
	files := st.Files(t, true, st.Object("Store/main", "generation: 2, "+metadata, body))
	catalog, _ := files.Catalog(t.Context())
	listing, err := files.List(t.Context(), source.Selection{Type: catalog.Lookup(schema.GroupKind{Group: "example.com", Kind: "Store"})})
	if err != nil {
		t.Fatal(err)
	}
	return Read(listing.Objects[0])
}

func TestComplaints(t *testing.T) {
	const ready = `{type: Ready, status: "True", lastTransitionTime: "2020-01-02T00:00:00Z"}`
	for status, want := range map[string]string{
		`conditions: [` + ready + `]`: "",
		`conditions: [` + ready + `, {type: BackupReady, status: "False", reason: Error}]`:                            "",
		`conditions: [` + ready + `, {type: Failed, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]`:     "",
		`conditions: [` + ready + `], lastError: old`:                                                                 "",
		`conditions: [{type: Ready, status: "False", reason: Failed}, ` + ready + `]`:                                 "",
		`conditions: [{type: Ready, status: "False", reason: Hibernating}]`:                                           "",
		`conditions: [{type: Degraded, status: "False"}, {type: Progressing, status: "False"}]`:                       "",
		`phase: Running, failures: 0, errors: [], message: no errors`:                                                 "",
		`conditions: [` + ready + `, {type: Synced, status: "False", reason: ReconcileError, message: a}]`:            "error a",
		`conditions: [{type: Ready, status: "False", reason: Starting}]`:                                              "wait Starting",
		`conditions: [{type: Ready, status: "False", reason: Starting}, {type: Stalled, status: "True", message: a}]`: "error a, wait Starting",
		`parents: [{conditions: [{type: Accepted, status: "False", reason: InvalidKind}]}]`:                           "error InvalidKind",
		`phase: Failed, message: a`:                          "error a",
		`phase: Failure, nodes: [{classes: [{message: a}]}]`: "error a",
		`errors: [a, b]`:                                     "error a",
		`state: Provisioning`:                                "wait Provisioning",
	} {
		var got []string
		for _, c := range read(t, "", "status: {"+status+"}").Complaints {
			got = append(got, map[bool]string{true: "wait ", false: "error "}[c.Waits]+c.Text)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}

func TestLagsAndPauses(t *testing.T) {
	for _, c := range []struct {
		metadata, body, paused string
		lags                   bool
	}{
		{"", "status: {observedGeneration: 2}", "", false},
		{"", `status: {observedGeneration: "1"}`, "", true},
		{"", "status: {conditions: [{type: A, observedGeneration: 1}]}", "", true},
		{"", "status: {observedGeneration: 1, conditions: [{type: A, observedGeneration: 2}]}", "", false},
		{st.Terminating("a/b"), "status: {observedGeneration: 1}", "", false},
		{`annotations: {example.com/pause-reconciliation: "true"}`, "", "example.com/pause-reconciliation=true", false},
		{`annotations: {example.com/paused: "false"}`, "", "", false},
		{`labels: {example.com/reconcile: disabled}`, "", "example.com/reconcile=disabled", false},
		{"", "spec: {suspend: true}", "spec.suspend=true", false},
		{"", "spec: {backup: {suspend: true}}", "", false},
	} {
		if s := read(t, c.metadata, c.body); s.Lags() != c.lags || s.Paused != c.paused {
			t.Errorf("%+v: lags %t, paused by %q", c, s.Lags(), s.Paused)
		}
	}
}
