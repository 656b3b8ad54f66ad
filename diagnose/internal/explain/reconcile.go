package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a reconcile that fails or never ends.

// longestBackOff is that of controller-runtime's and client-go's default rate limiter.
const longestBackOff = 1000 * time.Second

func stands(f analysis.Finding) bool { return f.Basis != analysis.Resolved }

// knownErrors reports the latest error that was held against the cluster, and still stands.
func knownErrors(c *evidence.Case, s *subject) (all []hypothesis) {
	errs := s.Errors()
	if i := slices.IndexFunc(errs, func(f *fact) bool { return slices.ContainsFunc(f.Checked, stands) }); i >= 0 {
		for _, f := range errs[i].Checked {
			h := seenIn(hypothesis{Finding: f, Explains: errs, Replaces: true, Stage: stageOf(f.Rule)}, errs[i])
			if f.Rule == analysis.InformerStuck && f.Basis == analysis.Logged { // An earlier line says why the cache does not sync.
				h.Depth = evidence.Symptom
			}
			all = append(all, h)
		}
		return all
	}
	allCleared := len(errs) > 0 && !slices.ContainsFunc(errs, func(f *fact) bool { return f.Checked == nil })
	if !allCleared || !s.HasSymptom() && !s.Unread {
		return nil
	}
	h := seenIn(hypothesis{Finding: errs[0].Checked[0], Explains: errs}, errs[0])
	h.Remedies = []analysis.Remedy{retry(s, "The controller may wait up to 17 minutes before it retries.")}
	if s.Fails() && overdue(c, s) { // Whatever has become of the error, the object does not work yet.
		h.Severity, h.Summary = analysis.Error, s.String()+" still reports an error that no longer applies"
	}
	return one(h)
}

func stageOf(rule analysis.Rule) evidence.Stage {
	switch rule {
	case analysis.WatchForbidden, analysis.InformerStuck, analysis.CacheFiltered:
		return evidence.AtWatch
	case analysis.WriteForbidden, analysis.FinalizersForbidden, analysis.DeleteForbidden, analysis.APIUnavailable, analysis.OwnerConflict:
		return evidence.AtWrites
	}
	return evidence.AtReconcile
}

// unknownErrors quotes the latest error that has no rule of its own.
func unknownErrors(c *evidence.Case, s *subject) []hypothesis {
	errs := slices.DeleteFunc(s.Errors(), func(f *fact) bool { return f.Checked != nil })
	if len(errs) == 0 || !s.Type.Custom() && !s.Unread && !errs[0].From.InLog {
		return nil
	}
	if k := s.Controller; k != nil && k.Missing != nil && s.Terminating() && errs[0].Last.Unix() < s.Deleted {
		return nil // It is from before the operator was removed.
	}
	first, name := errs[0], s.Place.Object.String()
	if s.Place.Object.Kind == "" {
		name = "the object " + name
	}
	h := seenIn(about(s, analysis.ReconcileFailing, name+" fails to reconcile"), first)
	h.Depth, h.Message, h.For, h.Began = evidence.Failure, first.Quote.Quoted(), errs, first.Last
	h.Cause = strings.ReplaceAll(first.Quote.String(), s.Name, "")
	h.Remedies = []analysis.Remedy{analysis.Advice("fix the error", "Fix what the error names. The controller then retries by itself.")}
	for _, other := range errs[1:] {
		if where := other.From.Where; where != "" && !strings.Contains(h.SeenIn, where) && sameError(first.Quote.String(), other.Quote.String()) {
			h.SeenIn, h.Count = strings.TrimPrefix(h.SeenIn+"; "+where, "; "), max(h.Count, other.Count)
		}
	}
	for _, condition := range s.Conditions() {
		if condition.Message == first.Quote.String() && knowledge.FailedReason.Match(condition.Reason) && !strings.Contains(condition.Reason, "Reconcil") {
			h.Because = []string{fmt.Sprintf("The %s condition gives the reason %s.", text.Clip(condition.Type), text.Clip(condition.Reason))}
		}
	}
	switch {
	case isLeftToDeletion(c, s):
		h.Depth = evidence.Symptom
	case s.Unread:
		h.Basis = analysis.Logged
	case !s.Ready && knowledge.InvalidWrite.Match(first.Quote.String()): // No retry helps, and the status may be what cannot be written.
	case !s.Troubled() && first.Count < 2: // Only a name ties the line to it, and it shows no symptom.
		h.Severity = analysis.Warning
	}
	return one(withAdvice(c, s, withRetries(c, s, h), errs))
}

// withRetries says when the controller tries again, or that it does not.
func withRetries(c *evidence.Case, s *subject, h hypothesis) hypothesis {
	last := h.For[0]
	if logged := slices.IndexFunc(h.For, func(f *fact) bool { return f.From.InLog }); logged >= 0 {
		last = h.For[logged]
	}
	next := last.Last.Add(min(2*s.Log.Pause, longestBackOff))
	switch words := h.For[0].Quote.String(); {
	case knowledge.GaveUp.Match(words):
		h.Rule, h.Summary = analysis.NotReconciled, s.Place.Object.String()+" is no longer retried"
		h.Message = "the controller makes no more retries until the object changes. It says " + h.Message
		h.Remedies = []analysis.Remedy{retry(s, "Fix the error that came before it in the log.")}
	case knowledge.TerminalError.Match(words):
		h.Remedies = []analysis.Remedy{retry(s, "Fix what the error names. The controller does not retry a terminal error.")}
	case s.Log.BackedOff != nil && s.Log.BackedOff.Last.Unix() >= last.Last.Unix()-1 && !sameError(words, s.Log.BackedOff.Quote.String()):
		h.For = slices.Insert(slices.Clone(h.For), 1, s.Log.BackedOff)
		if h.Summary += ", and is in back-off"; h.Depth == evidence.Failure {
			h.Depth = evidence.Cause
		}
		h.Remedies = []analysis.Remedy{retry(s, "Fix what the error names, if that is not done yet.")}
	case last.From.InLog && s.Log.Pause >= 30*time.Second && c.Timed && next.After(c.Now):
		h.Because = append(h.Because, fmt.Sprintf("It is in back-off: it last tried %s, and the next retry is due in about %s.",
			c.Ago(last.Last), duration.HumanDuration(next.Sub(c.Now))))
		h.Remedies = []analysis.Remedy{retry(s, "Fix what the error names, if that is not done yet.")}
	case isAbandoned(c, s, last) && !isOutlived(c, s, h.For):
		h.Because = append(h.Because, "The log shows no retry since, although a back-off ends within 17 minutes. So the error may be out of date.")
		h.Remedies = []analysis.Remedy{retry(s, "Fix what the error names, if that is not done yet.")}
	case isOutlived(c, s, h.For):
		h.Because = append(h.Because, "No workload of it is seen to lack a ready Pod now, so the status may be out of date.")
		h.Remedies = slices.Insert(h.Remedies, 0, retry(s, "See whether the error clears."))
	}
	return h
}

// isAbandoned reports whether a logged error is the controller's last word on s, and is older than any retry.
func isAbandoned(c *evidence.Case, s *subject, err *fact) bool {
	isOld := c.Timed && !err.Last.IsZero() && !c.Within(max(longestBackOff+3*time.Minute, 2*s.Log.Period), err.Last)
	return err.From.InLog && err.From.File == "" && isOld && s.Controller.Found() && s.Controller.Runs && !s.MentionedSince(err.Last.Add(time.Minute))
}

// isOutlived reports whether errors about Pods are older than any retry, and all the object's workloads are ready by now.
func isOutlived(c *evidence.Case, s *subject, errs []*fact) bool {
	isOld := !slices.ContainsFunc(errs, func(f *fact) bool {
		return f.Last.IsZero() || c.Timed && c.Within(longestBackOff+3*time.Minute, f.Last)
	})
	return isOld && knowledge.AboutPods.Match(errs[0].Quote.String()) && slices.ContainsFunc(s.Dependents, (*subject).IsWorkload) && !isRollingOut(s)
}

// withAdvice adds what is known of the words of an error, unless the evidence refutes the remedy.
func withAdvice(c *evidence.Case, s *subject, h hypothesis, errs []*fact) hypothesis {
	for i, err := range errs[:min(len(errs), 3)] {
		words := err.Quote.String()
		advice := status.Advise(words)
		mayBeAnothers := i > 0 && advice.Deletes() && !strings.Contains(words, `"`+s.Name) // The error before it in a log may be about another object.
		if advice.Remedies == nil || mayBeAnothers {
			continue
		}
		if advice.AssumesOldCRD && hasCurrentCRD(s) {
			advice.Remedies = []analysis.Remedy{reportSchema}
			h.Because = append(h.Because, fmt.Sprintf("The CRD was applied %s, with the operator's present release.", c.Ago(s.Definition.Changed)))
		}
		h.Finding = advice.On(h.Finding)
		if h.Depth == evidence.Failure {
			h.Depth = evidence.Cause
		}
		break
	}
	return h
}

var reportSchema = analysis.Advice(
	"correct the value",
	"Applying the CRD again does not help. Correct the value that is written, or report it to the operator's authors.",
)

// hasCurrentCRD reports whether the CRD was changed when the controller's present release was rolled out, or later.
func hasCurrentCRD(s *subject) bool {
	if s.Definition == nil || s.Controller == nil {
		return false
	}
	return slices.ContainsFunc(s.Controller.History, func(f *fact) bool {
		return f.Kind == evidence.Revision && s.Definition.Changed.After(f.Last.Add(-analysis.DumpTakes))
	})
}

// unfinished is for a reconcile that stopped where none of the others did.
func unfinished(c *evidence.Case, s *subject) []hypothesis {
	last, k := s.Log.Latest, s.Controller
	if last == nil || !s.Log.Unfinished || last.Last.IsZero() || !s.HasSymptom() || !k.Found() || !k.Runs || s.Paused != "" || len(s.Errors()) > 0 {
		return nil
	}
	if isIdle(s) || !c.Outlasted(last.Last) || c.Timed && c.Within(2*s.Log.Period, last.Last) {
		return nil
	}
	h := seenIn(inferred(s, analysis.ReconcileStuck, "a reconcile of "+s.String()+" has not ended"+c.For(last.Last)), last)
	h.Message, h.Began, h.Count, h.Waited = "its last line is "+last.Quote.Quoted()+", and other reconciles go on after that line", last.Last, 0, true
	restart := k.Restart
	restart.Summary = "Restart the controller. It starts no other reconcile of this object while that one hangs."
	h.Remedies = []analysis.Remedy{restart, analysis.CodeChange("Give the call that follows that line a deadline.", "")}
	return one(h)
}
