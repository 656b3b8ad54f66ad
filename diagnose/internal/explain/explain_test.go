package explain

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

var now = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// The statuses of a Store whose generation is 2.
const (
	works = `status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"}]}`
	lags  = `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`
	waits = `status: {observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: Waiting}]}`
)

// subjectOf returns an object named main that was created three hours ago. body is YAML.
func subjectOf(t *testing.T, apiVersion, kind string, role evidence.Role, body string) *subject {
	t.Helper()
	const metadata = `metadata: {name: main, namespace: shop, uid: a, generation: 2, creationTimestamp: "2026-03-02T09:00:00Z"}`
	raw, err := yaml.YAMLToJSON([]byte("{" + metadata + ", " + body + "}"))
	decoder := object.Decoder{Depth: object.Full}
	doc, errOfDecoder := decoder.Decode(jsontext.NewDecoder(bytes.NewReader(raw)))
	if err != nil || errOfDecoder != nil {
		t.Fatal(err, errOfDecoder)
	}
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	o, err := decoder.Finish(doc, &kinds.Type{GroupKind: gvk.GroupKind(), Version: gvk.Version, Resource: strings.ToLower(kind) + "s", Namespaced: true})
	if err != nil {
		t.Fatal(err)
	}
	return &subject{Status: status.Read(o), Place: analysis.At(o), Role: role, SawAll: true}
}

func errorFact(words string, age time.Duration) *fact {
	return &fact{Kind: evidence.Error, Quote: redact.Message(words), Last: now.Add(-age), Count: 3}
}

func edit(actor, was, is string, age time.Duration) *fact {
	return &fact{Kind: evidence.Edit, Actor: actor, Field: "spec.tier", Was: was, Is: is, Last: now.Add(-age)}
}

func TestExplainers(t *testing.T) {
	missing := func(s *subject) {
		s.Links = []*evidence.Link{
			{Field: "spec.secretRef.name", Object: analysis.Object{APIVersion: "v1", Kind: "Secret", Name: "login"}, Presence: evidence.Absent},
		}
	}
	queue := func(q evidence.Queue) func(*subject) { return func(s *subject) { s.Controller.Queue = &q } }
	facts := func(all ...*fact) func(*subject) { return func(s *subject) { s.Facts = all } }
	deployment := func(image string) func(*subject) {
		return func(s *subject) {
			d := subjectOf(t, "apps/v1", "Deployment", evidence.Dependent, `spec: {template: {spec: {containers: [{image: "`+image+`"}]}}}`)
			s.Dependents, d.Owner = []*subject{d}, s
		}
	}
	coOwner := func(approval string) func(*subject) {
		return func(s *subject) {
			plan := subjectOf(t, "example.com/v1", "Plan", evidence.Dependent, "spec: {approval: "+approval+"}")
			other := subjectOf(t, "example.com/v1", "Store", evidence.Sibling, "spec: {planApproval: Manual}")
			s.Dependents, s.Siblings, other.Owned = []*subject{plan}, []*subject{other}, []analysis.Object{plan.Place.Object}
		}
	}
	upgraded := func(finalizersOfNewer ...string) func(*subject) {
		return func(s *subject) {
			newer := subjectOf(t, "example.com/v1", "Store", evidence.Sibling, works)
			newer.Created, newer.Finalizers = now.Add(-time.Hour).Unix(), finalizersOfNewer
			s.Cleanup, s.Deleted, s.Siblings = "example.com/cleanup", newer.Created, []*subject{newer}
			s.Controller.History = []*fact{{Kind: evidence.Revision, Last: now.Add(-2 * time.Hour)}}
		}
	}
	for name, c := range map[string]struct {
		explain explainer
		store   string
		arrange func(*subject)
		// want is the rule and a part of the message or the first remedy, or "" for nothing.
		want, says string
	}{
		"an input that is missing":                 {missingInputs, waits, missing, "input-missing", "Secret/login, which spec.secretRef.name names, does not exist"},
		"an optional input":                        {missingInputs, works, missing, "", ""},
		"an image that was not passed on":          {valuesNotPassedOn, `spec: {image: "db:2"}, ` + works, deployment("mirror/db:1"), "change-not-applied", "is db:2, but"},
		"an image from a mirror":                   {valuesNotPassedOn, `spec: {image: "db:2"}, ` + works, deployment("mirror/db:2"), "", ""},
		"an image that is still on its way":        {valuesNotPassedOn, `spec: {image: "db:2"}, ` + lags, deployment("db:1"), "", ""},
		"a pause":                                  {paused, "spec: {paused: true}, " + lags, facts(), "not-reconciled", "paused by spec.paused=true"},
		"a pause with nothing waiting":             {paused, "spec: {paused: true}, " + works, facts(), "", ""},
		"an error":                                 {unknownErrors, waits, facts(errorFact("no pool", time.Minute)), "reconcile-failing", "no pool"},
		"an error that is not retried":             {unknownErrors, waits, facts(errorFact("terminal error: no pool", time.Hour)), "reconcile-failing", "does not retry"},
		"a worker that hangs":                      {workerHangs, lags, queue(evidence.Queue{Active: 1, Workers: 1, Longest: time.Hour}), "reconcile-stuck", "no worker is free"},
		"a worker that is busy":                    {workerHangs, lags, queue(evidence.Queue{Active: 1, Workers: 1, Longest: 5 * time.Second}), "", ""},
		"workers that never started":               {neverStarted, lags, queue(evidence.Queue{Depth: 3, Workers: 1}), "informer-stuck", "A restart does not help"},
		"a long queue":                             {neverStarted, lags, queue(evidence.Queue{Depth: 3, Workers: 1, Reconciles: 9}), "", ""},
		"an idle controller needs no restart":      {neglected, lags, queue(evidence.Queue{Workers: 1, Reconciles: 9}), "not-reconciled", "predicates"},
		"a dependent that its other owner decides": {sharedDependent, "spec: {planApproval: Auto}, " + waits, coOwner("Manual"), "writers-conflict", "asks for Auto"},
		"a shared dependent that follows this one": {sharedDependent, "spec: {planApproval: Auto}, " + waits, coOwner("Auto"), "", ""},
		"a finalizer of an earlier release":        {finalizerOfOldRelease, works, upgraded(), "finalizer-not-removed", "no longer knows"},
		"a finalizer that is still set":            {finalizerOfOldRelease, works, upgraded("example.com/cleanup"), "", ""},
		"an edit that was put back": {putBack, works, facts(edit("kubectl-edit", "a", "b", 2*time.Minute), edit("enforcer", "b", "a", time.Minute)),
			"writers-conflict", "enforcer put it back"},
		"an edit that its author took back":  {putBack, works, facts(edit("kubectl-edit", "a", "b", 2*time.Minute), edit("helm", "b", "a", time.Minute)), "", ""},
		"an edit that was put back long ago": {putBack, works, facts(edit("kubectl-edit", "a", "b", 2*time.Hour), edit("enforcer", "b", "a", 2*time.Hour)), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := subjectOf(t, "example.com/v1", "Store", evidence.Named, c.store)
			s.Controller = &evidence.Controller{Workload: analysis.Object{Kind: "Deployment", Namespace: "ops", Name: "operator"}, Runs: true, HasLog: true}
			c.arrange(s)
			got := c.explain(&evidence.Case{Clock: analysis.Clock{Now: now, Timed: true, Patience: 5 * time.Minute}, Subjects: []*subject{s}}, s)
			switch {
			case c.want == "" && len(got) == 0:
			case len(got) != 1 || string(got[0].Rule) != c.want || !strings.Contains(fmt.Sprint(got[0].Message, got[0].Remedies[0]), c.says):
				t.Errorf("got %+v, want %q with %q", got, c.want, c.says)
			}
		})
	}
}
