package explain

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains what happens again and again: in a log, in Events, or in a generation.

// isRollingOut reports whether a workload of s is replacing or starting Pods, which also gives a run of reconciles.
func isRollingOut(s *subject) bool {
	return slices.ContainsFunc(s.Dependents, func(d *subject) bool {
		w, err := object.Body[object.Workload](d.Object)
		wanted := w.Spec.Replicas
		return d.Type.Group == "apps" && err == nil && wanted != nil && (w.Status.ReadyReplicas != *wanted || w.Status.Replicas != *wanted)
	})
}

// writtenSince returns the last writes of the direct dependents that have been created or changed since a time, other than in their status.
func writtenSince(s *subject, since time.Time) (writes []*fact) {
	for _, d := range s.Dependents {
		last := cmp.Or(lastWrite(d, "spec", "data", "metadata"), cmp.Or(slices.Collect(d.Of(evidence.Creation))...))
		if last != nil && last.Last.Unix() >= since.Unix() && d.Type.Kind != "Endpoints" {
			writes = append(writes, last)
		}
	}
	return writes
}

func namesOf(facts []*fact) string {
	names := make([]string, len(facts))
	for i, f := range facts {
		names[i] = f.About.String()
	}
	return text.List(names, 3)
}

func loops(c *evidence.Case, s *subject) []hypothesis {
	run := s.Log.Loop
	if run == nil || c.Watched || len(s.Errors()) > 0 {
		return nil
	}
	span := run.Last.Sub(run.First)
	onlyPolls := s.HasSymptom() && s.Log.Awaited != nil
	if onlyPolls || run.From.File == "" && span < 5*time.Minute && isRollingOut(s) {
		return nil
	}
	h := seenIn(about(s, analysis.ReconcileLoop, s.Place.Object.String()+" is reconciled without end"), run)
	h.Basis, h.Cause, h.Remedies = analysis.Logged, s.Type.Kind, []analysis.Remedy{analysis.StopTheLoop}
	h.Message, h.For = fmt.Sprintf("the log shows a loop of %d reconciles in %s", run.Count, duration.HumanDuration(span)), present(s.Log.Repeated)
	switch written := writtenSince(s, run.Last.Add(-5*time.Second)); {
	case run.Actor != "":
		h.Message += ", triggered by changes of " + text.Clip(run.Actor)
	case written != nil && run.Last.Year() > 2000:
		h.Message, h.For = h.Message+", which keeps rewriting "+namesOf(written), append(written, h.For...)
	default:
		h.Message += ". Each write of the controller probably triggers the next, or it requeues at once"
	}
	return one(h)
}

// recreations leaves out a Job, which runs again only if it is created again.
func recreations(c *evidence.Case, s *subject) []hypothesis {
	const lives = 5
	f := cmp.Or(slices.Collect(s.Of(evidence.Recreation))...)
	if f == nil || f.Count < lives || !c.Within(10*time.Minute, f.Last) || s.Owner == nil || s.Type.Kind == "Job" || s.Owner.Type.Kind == "Job" {
		return nil
	}
	h := about(s, analysis.ReconcileLoop, s.String()+" keeps being deleted and created again")
	h.Severity, h.SeenIn, h.Cause = analysis.Warning, f.From.Where, s.Owner.String()
	h.Message = fmt.Sprintf("%d objects have had this name in the last 30m", f.Count)
	h.Because, h.Remedies = admissionOf(s), []analysis.Remedy{compareWithStored}
	if field := addedSinceApplied(s); field != "" {
		h.Message += fmt.Sprintf(", and its %s is never what the controller applied, because admission changes it", field)
	}
	if owner := s.CustomOwner(); owner != nil {
		h.For = present(owner.Log.Repeated)
	}
	return one(h)
}

// addedSinceApplied returns a list that is longer in the stored spec than in what was last applied, or a value that differs. It may return "".
func addedSinceApplied(s *subject) string {
	applied, lists := map[string]string{}, map[string]bool{}
	for f := range s.Applied("spec") {
		applied[f.Path()] = f.Value
		for list, item := range listsIn(f.Path()) {
			lists[list], lists[item] = true, true
		}
	}
	for f := range s.Fields("spec") {
		if value, set := applied[f.Path()]; set && !sameValue(value, f.Value) {
			return text.Clip(f.Path())
		}
		for list, item := range listsIn(f.Path()) {
			if lists[list] && !lists[item] {
				return text.Clip(list)
			}
		}
	}
	return ""
}

// listsIn yields each list on a path, with the item of it that the path goes through.
func listsIn(path string) iter.Seq2[string, string] {
	return func(yield func(list, item string) bool) {
		steps := strings.Split(path, ".")
		for i, step := range steps {
			if isIndex(step) && !yield(strings.Join(steps[:i], "."), strings.Join(steps[:i+1], ".")) {
				return
			}
		}
	}
}

func isIndex(step string) bool { return step != "" && strings.Trim(step, "0123456789") == "" }

// rewrites looks for a generation that only a loop explains, in a named object and in what it controls.
func rewrites(c *evidence.Case, s *subject) []hypothesis {
	owner := s.Owner
	isBelowNamed := owner != nil && owner.Role == evidence.Named && owner.Type.Custom() && s.Generation >= 100*owner.Generation
	if s.Terminating() || !isBelowNamed && (s.Role != evidence.Named || !s.Type.Custom()) {
		return nil
	}
	// An autoscaler also raises it, but at most every 15 seconds, and seldom that often.
	age, writers := c.Now.Unix()-s.Created, contentWriters(s)
	isFast := s.Generation >= 20_000 || c.Timed && s.Generation >= 100 && s.Generation*10 >= age
	goesOn := isBelowNamed && c.Timed && s.Generation >= 1000 && s.Generation*60 >= age && c.Within(time.Minute, s.Edited) && len(writers) == 1
	countsStatus := !isBelowNamed && !s.Type.HasStatus() && s.Generation*2 < age
	if !isFast && !goesOn || countsStatus {
		return nil
	}
	h := inferred(s, analysis.ReconcileLoop, "something keeps rewriting "+s.String())
	h.Message, h.Remedies = fmt.Sprintf("its generation is %d", s.Generation), []analysis.Remedy{analysis.StopTheLoop}
	if isBelowNamed {
		h.Message += fmt.Sprintf(", and that of %s is only %d", owner, owner.Generation)
	}
	if h.For = slices.Collect(s.Of(evidence.Creation)); writers != nil {
		h.Because = []string{"Its spec is written by " + text.List(writers, 4) + "."}
	}
	return one(h)
}

func contentWriters(s *subject) (managers []string) {
	for _, w := range s.Writers {
		if name := text.Clip(w.Manager); w.Content && !slices.Contains(managers, name) {
			managers = append(managers, name)
		}
	}
	return managers
}

// repeatedWrites is for a write that the controller logs every few seconds. Many log one that changes nothing, so an object must show it.
func repeatedWrites(c *evidence.Case, s *subject) []hypothesis {
	run := s.Log.Writes
	if run == nil || c.Watched || s.Log.Loop != nil || !isAskedAbout(s) || len(s.Errors()) > 0 {
		return nil
	}
	span := run.Last.Sub(run.First)
	written := writtenSince(s, c.Now.Add(-2*span/time.Duration(run.Count)-time.Second))
	if written == nil || span < 5*time.Minute && isRollingOut(s) {
		return nil
	}
	h := seenIn(inferred(s, analysis.ReconcileLoop, s.String()+" never settles"), run)
	h.Depth, h.Remedies = evidence.Symptom, []analysis.Remedy{analysis.StopTheLoop}
	h.Message = fmt.Sprintf("its controller has logged %s %d times in %s, and %s has just changed again",
		run.Quote.Quoted(), run.Count, duration.HumanDuration(span), written[0].About)
	return one(h)
}

// pileOfDependents is for a loop with a slow turn. Each turn resets the age of the object's condition, and leaves a dependent.
func pileOfDependents(c *evidence.Case, s *subject) []hypothesis {
	const window, atLeast, many = 30 * time.Minute, 2 * time.Minute, 20
	if !s.HasSymptom() || s.Terminating() || s.Ready {
		return nil
	}
	created := map[string][]int64{}
	for _, d := range s.Dependents {
		if d.Owner == s && d.Type.Custom() && c.Within(window, time.Unix(d.Created, 0)) {
			created[d.Type.Kind] = append(created[d.Type.Kind], d.Created)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(created)) {
		times := slices.Compact(slices.Sorted(slices.Values(created[kind]))) // A batch counts once.
		first, last := time.Unix(times[0], 0), time.Unix(times[len(times)-1], 0)
		goesOn := len(times) >= many && last.Sub(first) >= atLeast && c.Within(atLeast, last)
		isAskedFor := s.Edited.After(first) && s.Generation > 1
		if !goesOn || isAskedFor || c.Now.Sub(s.WaitsSince()) > c.Now.Sub(first)/2 {
			continue
		}
		h := inferred(s, analysis.ReconcileLoop, s.String()+" never settles")
		h.Message = fmt.Sprintf("its controller has created %d objects of kind %s in %s, and its condition keeps changing",
			len(created[kind]), kind, duration.HumanDuration(last.Sub(first)))
		h.Remedies = []analysis.Remedy{analysis.Advice("find what resets it", "Find what undoes the controller's work each time.")}
		if other, field := rival(s); other != nil {
			rivalry, remedy := describeRival(other, field)
			h.Message, h.Remedies[0] = h.Message+". "+rivalry, remedy
		}
		return one(h)
	}
	return nil
}

// needlessRollout is for a controller that builds a list from a map. Each new order replaces the Pods.
func needlessRollout(c *evidence.Case, s *subject) []hypothesis {
	change, owner := cmp.Or(slices.Collect(s.Of(evidence.Reordering))...), s.CustomOwner()
	if change == nil || owner == nil || !c.Within(24*time.Hour, change.Last) || change.Last.Sub(owner.Edited) < time.Minute {
		return nil
	}
	h := inferred(s, analysis.ReconcileLoop, "the Pods of "+s.String()+" were replaced with no need")
	h.Message = fmt.Sprintf("only the order of %s changed in the template, and the spec of %s did not change", templateField(change), owner)
	h.Began, h.For = change.Last, []*fact{change}
	h.Remedies = []analysis.Remedy{
		analysis.CodeChange("Sort that list before it is written. If the controller builds it from a map, each restart can replace the Pods again.", ""),
	}
	return one(h)
}

// rival returns a sibling that names the same output, or nil.
func rival(s *subject) (*subject, object.Field) {
	for field := range s.Fields("spec") {
		for _, other := range s.Siblings {
			if knowledge.OutputField.Match(field.Path()) && other.Namespace == s.Namespace && slices.Contains(slices.Collect(other.Fields("spec")), field) {
				return other, field
			}
		}
	}
	return nil, object.Field{}
}

func describeRival(other *subject, field object.Field) (string, analysis.Remedy) {
	return fmt.Sprintf("%s has the same %s, %s, so each probably undoes the other", other, field.Path(), text.Clip(field.Value)),
		analysis.Advice("use another name", fmt.Sprintf("Give each of the two its own %s.", field.Path()))
}
