package rank

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

func TestOrder(t *testing.T) {
	subject := func(name string) *evidence.Subject {
		return &evidence.Subject{Status: &status.Status{Object: &object.Object{Type: &kinds.Type{}}}, Place: analysis.Place{Object: analysis.Object{Name: name}}}
	}
	certificate, issuer, pod := subject("certificate"), subject("issuer"), subject("pod")
	certificate.Links, certificate.Dependents = []*evidence.Link{{Relation: evidence.Names, To: issuer}}, []*evidence.Subject{pod}
	on := func(s *evidence.Subject, rule analysis.Rule, depth evidence.Depth, stage evidence.Stage, severity analysis.Severity) evidence.Hypothesis {
		return evidence.Hypothesis{Finding: analysis.Finding{Rule: rule, Place: s.Place, Severity: severity}, Subject: s, Depth: depth, Stage: stage}
	}
	var (
		waits   = on(certificate, analysis.ReconcileFailing, evidence.Symptom, evidence.AtReconcile, analysis.Error)
		fails   = on(certificate, analysis.ReconcileFailing, evidence.Failure, evidence.AtReconcile, analysis.Error)
		ignored = on(certificate, analysis.NotReconciled, evidence.Symptom, evidence.AtWatch, analysis.Error)
		lacks   = on(issuer, analysis.InputMissing, evidence.Cause, evidence.AtInputs, analysis.Warning)
		crashes = on(pod, analysis.DependentUnhealthy, evidence.Failure, evidence.AtDependents, analysis.Warning)
		aside   = on(pod, analysis.WatchMissing, evidence.Aside, evidence.AtWatch, analysis.Warning)
	)
	for name, c := range map[string]struct {
		hypotheses []evidence.Hypothesis
		want       string
	}{
		"a cause replaces a wait, and takes its severity":         {[]evidence.Hypothesis{waits, lacks}, "input-missing error"},
		"an error stays, after its cause":                         {[]evidence.Hypothesis{fails, lacks}, "input-missing error; reconcile-failing error follows"},
		"a dependent does not explain a change that was not seen": {[]evidence.Hypothesis{ignored, crashes}, "not-reconciled error; dependent-unhealthy warning"},
		"an aside explains nothing":                               {[]evidence.Hypothesis{waits, aside}, "reconcile-failing error; watch-missing warning"},
	} {
		for seed := range uint64(4) { // The order of the explainers must not matter.
			all := c.hypotheses
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			var got []string
			for _, r := range Order([]*evidence.Subject{certificate, issuer, pod}, nil, all) {
				got = append(got, fmt.Sprint(r.Rule, " ", r.Severity)+map[bool]string{true: " follows"}[r.Follows != nil])
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
}
