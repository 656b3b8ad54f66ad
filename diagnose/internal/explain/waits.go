package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains an object that waits, with no error.

// notReady is for an object that waits, with no error to say why.
func notReady(c *evidence.Case, s *subject) []hypothesis {
	waits := slices.Collect(s.Of(evidence.Wait))
	if !s.Type.Custom() || s.Terminating() {
		return nil
	}
	if awaited := s.Log.Awaited; len(waits) == 0 && awaited != nil && !s.Ready && isAskedAbout(s) && c.Outlasted(s.Edited) {
		h := seenIn(about(s, analysis.ReconcileFailing, s.String()+" waits"), awaited)
		h.Depth, h.Severity, h.Message = evidence.Symptom, analysis.Warning, "its controller keeps logging "+awaited.Quote.Quoted()
		h.Remedies = []analysis.Remedy{endTheWait}
		return one(h)
	}
	if len(waits) == 0 || !s.HasSymptom() || s.Fails() {
		return nil
	}
	h := seenIn(about(s, analysis.ReconcileFailing, s.String()+" has not been ready"+c.For(s.WaitsSince())), waits[0])
	h.Depth, h.Message, h.Began, h.Waited = evidence.Symptom, "it says "+waits[0].Quote.Quoted(), s.WaitsSince(), true
	h.Cause, h.For = strings.ReplaceAll(waits[0].Quote.String(), s.Name, ""), append(h.For, hints(s)...)
	h.Remedies = []analysis.Remedy{
		analysis.LookFurther("See which of its dependents are not ready.", append([]string{"owners", "tree"}, action.TargetOf(s.Object).Args()...)...),
	}
	if !overdue(c, s) {
		h.Severity = analysis.Info
	} else if s.Complaints[0].Phase {
		h.Severity = analysis.Warning
	}
	for _, d := range s.Dependents {
		if d.Owner == s && d.Untouched() {
			h.Because = append(h.Because, fmt.Sprintf("Its dependent %s has no status, so the controller of %s may be missing.", d, d.Type))
			break
		}
	}
	if i := slices.IndexFunc(s.Dependents, func(d *subject) bool { return d.Type.Custom() && !d.Ready && !d.Empty }); i >= 0 {
		h.Because = append(h.Because, fmt.Sprintf("Its dependent %s has %s.", s.Dependents[i], s.Dependents[i].Summary()))
	}
	h.Because = slices.Concat(otherConditions(s, waits[0]), h.Because, oddOneOut(s))
	if s.Controller != nil && s.Controller.Stray != nil {
		h.Because = append(h.Because, "The controller logs an error that names no object, and may be the cause: "+s.Controller.Stray.Quote.Quoted()+".")
	}
	return one(h)
}

// otherConditions quotes the first few steps that are not done, which the main condition often only counts.
func otherConditions(s *subject, main *fact) (sentences []string) {
	const most = 2
	for _, condition := range s.Conditions() {
		isOpen := condition.Status == "False" || condition.Status == "Unknown"
		isStep := !knowledge.BadCondition.Match(condition.Type) && !knowledge.PauseCondition.Match(condition.Type) && !strings.HasSuffix(condition.Type, "ing")
		if isOpen && isStep && strings.Contains(condition.Message, " ") && !sameError(condition.Message, main.Quote.String()) && len(sentences) < most {
			sentences = append(sentences, fmt.Sprintf("The %s condition is %s, with %s.",
				text.Clip(condition.Type), condition.Status, text.Quote(condition.Message)))
		}
	}
	return sentences
}

// oddOneOut returns a sentence on the only object in a list of the spec that does not say that it is ready, or none.
func oddOneOut(s *subject) []string {
	lists := map[string][]*evidence.Link{}
	for _, link := range s.Links {
		for list := range listsIn(link.Field) {
			if link.To != nil && link.To.Type.Custom() {
				lists[list] = append(lists[list], link)
			}
		}
	}
	for _, list := range slices.Sorted(maps.Keys(lists)) {
		unready := slices.DeleteFunc(slices.Clone(lists[list]), func(link *evidence.Link) bool { return link.To.Ready })
		if len(unready) == 1 && len(lists[list]) > 1 && unready[0].To.Readiness == "" {
			return []string{fmt.Sprintf("Of the %d objects in %s, only %s is not ready: it has no Ready condition, and its kind may never get one.",
				len(lists[list]), list, unready[0].To)}
		}
	}
	return nil
}

// hints are what the controller keeps saying about s, and its last Event.
func hints(s *subject) []*fact {
	var event *fact
	for e := range s.Of(evidence.Event) {
		if !e.Warns {
			event = cmp.Or(event, e)
		}
	}
	return present(s.Log.Repeated, event)
}
