package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a controller that works, and does not take this object.

// notReconciled returns the hypothesis for a reason. It is no error until the wait is overdue.
func notReconciled(c *evidence.Case, s *subject, reason string) hypothesis {
	h := about(s, analysis.NotReconciled, s.String()+" has not been reconciled"+c.For(s.WaitsSince()))
	h.Message, h.Cause, h.Began, h.Waited = reason, reason, s.WaitsSince(), true
	switch {
	case !s.HasSymptom():
		h.Summary, h.Severity, h.Waited = "nothing shows that "+s.String()+" was reconciled", analysis.Warning, false
	case !overdue(c, s):
		h.Severity = analysis.Info
	}
	if s.Lags() {
		h.Because = []string{fmt.Sprintf("Its generation is %d, and the controller has observed %d.", s.Generation, *s.Observed)}
	}
	return h
}

// leftAlone is notReconciled for a setting, which no wait will overcome. It accounts for the object's errors.
func leftAlone(c *evidence.Case, s *subject, reason string, remedy analysis.Remedy) []hypothesis {
	if isLeftToDeletion(c, s) {
		return nil
	}
	h := notReconciled(c, s, reason)
	h.Remedies, h.Explains, h.Replaces = []analysis.Remedy{remedy}, s.Errors(), true
	if h.Severity == analysis.Info {
		h.Severity = analysis.Warning
	}
	return one(h)
}

func paused(c *evidence.Case, s *subject) []hypothesis {
	if s.Paused == "" || !s.HasSymptom() && (!isAskedAbout(s) || !changedWhilePaused(c, s)) {
		return nil
	}
	all := leftAlone(c, s, "it is paused by "+s.Paused, analysis.Remedy{
		Title: "resume it", Risk: analysis.Deletes,
		Summary: "Find out why it was paused, and then remove that mark. The controller then applies every change that has waited, and may delete dependents.",
	})
	for i := range all {
		if all[i].For = present(lastWrite(s, "spec")); !s.HasSymptom() {
			all[i].Summary, all[i].Basis = "the last change of "+s.String()+" was not applied", analysis.Inferred
		}
	}
	return all
}

// changedWhilePaused reports whether more has changed than the pause itself, since the controller last did its work.
func changedWhilePaused(c *evidence.Case, s *subject) bool {
	edit := lastWrite(s, "spec")
	isMarkedEarlier := edit != nil && !strings.HasPrefix(s.Paused, "spec.") && !s.Written.IsZero() && edit.Last.After(s.Written)
	return s.Generation-s.Oldest > 1 || isMarkedEarlier || len(mismatches(c, s)) > 0
}

var watchNamespace = analysis.Advice("watch the namespace",
	"Add the namespace to those that the controller watches and has roles in, or create the object in one of them.")

func outOfScope(c *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if !k.Found() || !s.Type.Namespaced {
		return nil
	}
	if k.Excludes != "" && !k.Guess && (s.Neglected() || s.Cleanup != "") {
		return leftAlone(c, s, fmt.Sprintf("%s does not watch namespace %s: %s", k, s.Namespace, k.Excludes), watchNamespace)
	}
	working := slices.DeleteFunc(slices.Clone(s.Siblings), func(other *subject) bool { return other.Empty })
	in := func(namespace string) func(*subject) bool {
		return func(other *subject) bool { return other.Namespace == namespace }
	}
	sign := k.Excludes
	switch {
	case !isUnnoticed(c, s):
		return nil
	case sign != "" || slices.ContainsFunc(working, in(s.Namespace)):
	case k.SeemsToExclude != "":
		sign = k.SeemsToExclude
	case len(working) > 0 && len(slices.DeleteFunc(working, in(k.Workload.Namespace))) == 0:
		sign = fmt.Sprintf("every %s that has a status is in its own namespace", s.Type.Kind)
	}
	if sign == "" {
		return nil
	}
	h := notReconciled(c, s, fmt.Sprintf("%s probably does not watch namespace %s: %s", k, s.Namespace, sign))
	h.Basis, h.Remedies = analysis.Inferred, []analysis.Remedy{watchNamespace}
	return one(h)
}

// isUnnoticed reports whether neither the object nor the log shows that the controller has seen it, long after its last change.
func isUnnoticed(c *evidence.Case, s *subject) bool {
	return s.Unmarked() && s.Log.Latest == nil && c.Outlasted(s.Edited) && (s.Untouched() || isAskedAbout(s))
}

func deselected(c *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if !k.Found() || k.Guess || k.Selector == nil || !s.Lags() && !isUnnoticed(c, s) {
		return nil
	}
	h := notReconciled(c, s, fmt.Sprintf("its labels do not match the selector of %s, which is %s", k, k.Selector.Setting))
	const unless = ", unless another instance of the controller should take it."
	h.Basis, h.Remedies = analysis.Inferred, []analysis.Remedy{analysis.Advice("add the label", "Give the object the label "+k.Selector.Key+unless)}
	if k.Selector.Forbids {
		h.Remedies[0] = analysis.Advice("change the label", "Remove or change the object's label "+k.Selector.Key+unless)
	}
	return one(h)
}

// ofAnotherClass compares the marks and the class of an object with those of the ones that the controller has taken.
func ofAnotherClass(c *evidence.Case, s *subject) []hypothesis {
	if !isUnnoticed(c, s) || s.Controller.Found() && s.Controller.Selector != nil || isRead(s) {
		return nil
	}
	working := slices.DeleteFunc(slices.Clone(s.Siblings), func(other *subject) bool { return other.Unmarked() })
	own := choices(s)
	theirs := make([]map[string]string, len(working))
	for i, other := range working {
		theirs[i] = choices(other)
	}
	count := func(test func(map[string]string) bool) int {
		return len(theirs) - len(slices.DeleteFunc(slices.Clone(theirs), test))
	}
	found := func(reason string, remedy analysis.Remedy) []hypothesis {
		h := notReconciled(c, s, reason)
		h.Basis, h.Remedies = analysis.Inferred, []analysis.Remedy{remedy}
		return one(h)
	}
	for _, key := range slices.Sorted(maps.Keys(own)) {
		isShared := count(func(m map[string]string) bool { return m[key] == own[key] }) > 0
		isOurs := s.Controller.Found() && slices.ContainsFunc(s.Controller.Settings, func(setting string) bool { return strings.Contains(setting, own[key]) })
		if isClass(key) && !isShared && !isOurs && (len(working) > 0 || s.Untouched() && s.Controller.Found()) {
			return found(
				fmt.Sprintf("it has %s=%s, which probably asks for another controller than the one that runs", text.Clip(key), shortValue(redact.Value(key, own[key]))),
				analysis.Advice("change the class", "Remove or change "+text.Clip(key)+", or run a controller for that value."),
			)
		}
	}
	if len(theirs) > 0 {
		for _, key := range slices.Sorted(maps.Keys(theirs[0])) {
			domain, _, _ := strings.Cut(key, "/")
			isRelated := strings.HasSuffix("."+s.Type.Group, "."+domain) || strings.HasSuffix(domain, "."+s.Type.Group)
			allHave := count(func(m map[string]string) bool { return m[key] != "" }) == len(theirs)
			if own[key] == "" && allHave && (isClass(key) || isRelated && len(theirs) > 1) && !isSetByController(working[0], key) {
				return found(fmt.Sprintf("it lacks %s, which each reconciled object of its kind has (%d). The controller may select by it", text.Clip(key), len(theirs)),
					analysis.Advice("add the label", "Compare it with one of those, and set "+text.Clip(key)+" if the operator's manual asks for it."))
			}
		}
	}
	return nil
}

// choices returns the labels, the annotations and the class fields by which a controller could choose an object.
func choices(s *subject) map[string]string {
	all := s.Marks()
	maps.DeleteFunc(all, func(key, value string) bool { return knowledge.RecordMark.Match(key) || value == "" })
	for f := range s.Fields("spec") {
		if f.Parent == "/spec" && knowledge.ClassField.Match(f.Path()) {
			all[f.Path()] = f.Value
		}
	}
	return all
}

func isClass(key string) bool {
	return knowledge.ClassMark.Match(key) || knowledge.ClassField.Match(key)
}

// isSetByController reports whether the writer of the status also wrote a mark, which so is a result and no condition.
func isSetByController(s *subject, key string) bool {
	status := lastWrite(s, "status")
	return status != nil && slices.ContainsFunc(s.Managers, func(m object.Manager) bool { return m.Name == status.Actor && m.Holds(key) })
}

// isRead reports whether objects of another kind take such objects by their labels. They then need no controller of their own.
func isRead(s *subject) bool {
	return slices.ContainsFunc(s.Links, func(l *evidence.Link) bool { return l.Relation == evidence.SelectedBy })
}

func unselected(c *evidence.Case, s *subject) []hypothesis {
	var misses []*evidence.Link
	for _, link := range s.Links {
		if link.Relation == evidence.SelectedBy && link.Presence == evidence.Present {
			return nil
		} else if link.Relation == evidence.SelectedBy {
			misses = append(misses, link)
		}
	}
	if misses == nil || !c.Outlasted(s.Edited) {
		return nil
	}
	h := inferred(s, analysis.NotReconciled, "nothing selects "+s.String())
	h.Message = fmt.Sprintf("%s of %s asks for %s, and its labels do not match", misses[0].Field, misses[0].Object, misses[0].Selector)
	h.Remedies = []analysis.Remedy{analysis.Advice("add the label", "Give the object the labels that this selector asks for, or widen the selector.")}
	return one(h)
}

// skipped is for an object whose last change the controller has seen, and says that it leaves alone.
func skipped(c *evidence.Case, s *subject) []hypothesis {
	line := s.Log.Skipped
	isOld := line != nil && !line.Last.IsZero() && line.Last.Unix() < s.Edited.Unix()
	if line == nil || isOld || !s.Troubled() || s.Terminating() || s.Paused != "" || len(s.Errors()) > 0 {
		return nil
	}
	h := seenIn(notReconciled(c, s, "the controller skips it, and logs "+line.Quote.Quoted()), line)
	h.Remedies = []analysis.Remedy{analysis.Advice("change that setting", "Change the field, label or class that the message is about. "+
		"If the object does not keep that field, apply the CRDs that belong to this release of the operator.")}
	if !s.HasSymptom() { // Only the times of the spec and the status show that it waits.
		h.Summary = "the last change of " + s.String() + " was not applied"
	}
	return one(h)
}

// unhandled is for a built-in object that asks an operator for the same as others, and has not got it.
func unhandled(c *evidence.Case, s *subject) []hypothesis {
	finalizer, mark := s.FinalizerOfSiblings()
	if finalizer == "" || !c.Outlasted(s.Edited) {
		return nil
	}
	h := inferred(s, analysis.NotReconciled, "no operator has handled "+s.String())
	h.Message = fmt.Sprintf("the others with %s have the finalizer %s, and it has not", shortValue(mark), text.Clip(finalizer))
	h.Began, h.For = s.Edited, slices.Collect(s.Of(evidence.Creation))
	h.Remedies = []analysis.Remedy{analysis.Advice("check the operator", "Check that the operator which sets that finalizer runs, and watches this namespace.")}
	if k := s.Controller; k.Found() {
		h.Because, h.Remedies = silence(c, s, s.Edited)
	}
	return one(h)
}
