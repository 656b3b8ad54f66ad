package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains an input that is missing, or newer than what was made of it.

func missingInputs(c *evidence.Case, s *subject) (all []hypothesis) {
	for _, link := range s.Links {
		isInput := link.Relation == evidence.Names && (s.Terminating() || !isOutput(s, link)) || link.Relation == evidence.Mentions
		isReported := link.NotFound && link.Presence != evidence.Present && link.Object.Name != s.Name
		switch {
		case isReported && isLeftToDeletion(c, s), link.Pruned != nil && s.HasSymptom():
			continue
		case isReported && (link.Relation == evidence.Names || link.Presence.Missing() || link.Near != nil):
		case !isInput || !link.Presence.Missing() || !needsItsInputs(c, s, link):
			continue
		}
		h := inferred(s, analysis.InputMissing, s.Place.Object.String()+" needs another object")
		h.Key, h.Identity = analysis.Key(s.Place.Object)+analysis.Key(link.Object), analysis.Key(link.Object)
		h.Message, h.Remedies = absence(s, link), []analysis.Remedy{supply(s, link)}
		h.Cause = analysis.Key(link.Object)
		if isReported {
			h = seenIn(h, link.Error)
			h.Severity, h.Explains, h.Basis = analysis.Error, s.Errors(), analysis.Proved
			if h.Replaces = sameError(s.Errors()[0].Quote.String(), link.Error.Quote.String()); h.Replaces {
				h.Rule = analysis.ReconcileFailing // An error keeps its rule, however much is found out about it.
			}
		} else if errs := s.Errors(); len(errs) > 0 && link.Presence == evidence.Absent && !link.Guess && (link.Near != nil || isAbout(errs[0], s, link)) {
			h.Explains = errs
		}
		if link.Presence != evidence.Absent && isReported {
			h.Basis = analysis.Logged
		}
		h.For = append(h.For, present(link.Gone, s.Log.Awaited)...)
		all = append(all, h)
	}
	return all
}

// needsItsInputs reports whether s looks like an object that lacks one. A reference may be optional, so one that works does not.
func needsItsInputs(c *evidence.Case, s *subject, link *evidence.Link) bool {
	switch {
	case s.Paused != "" || !c.Outlasted(s.Edited) && !s.Fails():
		return false
	case s.Terminating(): // Its controller may have deleted the input on purpose, but then it would soon be done.
		return overdue(c, s) && link.Object.APIVersion != "v1" && !link.Guess
	case !s.Type.Custom():
		return s.Role == evidence.Named && !link.Guess && link.Presence == evidence.Absent && (s.Readiness == "" || s.HasSymptom())
	case s.Untouched():
		return (isAskedAbout(s) || s.Role == evidence.Dependent) && (!link.Guess || link.Object.APIVersion != "v1")
	}
	madeNothing := s.Empty && len(s.Owned) == 0 && isAskedAbout(s) && !link.Guess && link.Object.APIVersion != "v1"
	return madeNothing || (s.Fails() || overdue(c, s)) && !s.Lags() && (!link.Guess || !s.Fails())
}

// isOutput reports whether the controller writes the object that a field names. A sibling that owns its own shows that.
func isOutput(s *subject, link *evidence.Link) bool {
	return link.Output || siblingThatOwnsIts(s, link) != nil
}

func siblingThatOwnsIts(s *subject, link *evidence.Link) *subject {
	for _, other := range s.Siblings {
		for f := range other.Fields("spec") {
			if f.Path() == link.Field && slices.ContainsFunc(other.Owned, func(o analysis.Object) bool { return o.Kind == link.Object.Kind && o.Name == f.Value }) {
				return other
			}
		}
	}
	return nil
}

// absence says what is missing, and what is nearly it.
func absence(s *subject, link *evidence.Link) string {
	said, near := link.Object.String(), link.Near
	if link.Field != "" {
		said += ", which " + link.Field + " names,"
		if link.Guess && link.Error == nil {
			said = strings.Replace(said, " names,", " seems to name,", 1)
		}
	}
	switch {
	case near != nil && near.Differs == evidence.InGroup:
		return fmt.Sprintf("%s is asked for in the API group %s, but that kind is in %s", said, path.Dir(link.Object.APIVersion), path.Dir(near.Object.APIVersion))
	case link.Presence == evidence.Absent:
		said += " does not exist"
	case link.Error != nil:
		said += " is not found"
	default:
		said += " is not in the files, which have others of its kind"
	}
	if link.Object.Namespace != "" && link.Presence == evidence.Absent {
		said += " in namespace " + link.Object.Namespace
	}
	switch {
	case near == nil:
		return said
	case near.Differs != evidence.InNamespace:
		return said + ", but there is " + near.Object.String()
	case link.Object.Namespace == "" && s.Controller.Found():
		return fmt.Sprintf("%s, although there is one in namespace %s. For a cluster-scoped object, a controller as a rule looks in its own namespace, %s",
			said, near.Object.Namespace, s.Controller.Workload.Namespace)
	}
	return said + ", but namespace " + near.Object.Namespace + " has one"
}

func supply(s *subject, link *evidence.Link) analysis.Remedy {
	field := cmp.Or(link.Field, "the name in the spec")
	switch near := link.Near; {
	case s.Terminating():
		return analysis.Advice("create it again", fmt.Sprintf("If the cleanup needs %s, create it again, and keep it until this deletion has finished.", link.Object))
	case near == nil || near.Differs == evidence.InNamespace:
		return analysis.Advice("create what it needs", fmt.Sprintf("Create %s where the controller looks for it, or correct %s.", link.Object, field))
	case near.Differs == evidence.InGroup:
		return analysis.Advice("correct the group", fmt.Sprintf("Set the group beside %s to %s.", field, path.Dir(near.Object.APIVersion)))
	case near.Differs == evidence.InKind:
		return analysis.Advice("correct the kind", fmt.Sprintf("If %s is meant, give its kind beside %s. Otherwise create %s.", near.Object, field, link.Object))
	default:
		return analysis.Advice("correct the name", fmt.Sprintf("If %s is meant, correct %s. Otherwise create %s.", near.Object, field, link.Object))
	}
}

// recordedOldVersion is for a status that records the resourceVersion of an input, whose data has changed since.
func recordedOldVersion(c *evidence.Case, s *subject) (all []hypothesis) {
	for _, link := range s.Links {
		if link.Relation != evidence.Names || link.To == nil || link.Output || !isAskedAbout(s) || s.Paused != "" {
			continue
		}
		change := lastWrite(link.To, "data")
		if change == nil || !change.Last.After(s.Written) || !c.Outlasted(change.Last) {
			continue
		}
		for f := range s.Fields("status") {
			recorded, err := strconv.ParseUint(f.Value, 10, 64)
			if err != nil || recorded >= link.To.Version || !recordsVersionOf(f, link) {
				continue
			}
			h := inferred(s, analysis.InputChanged, s.String()+" has not taken up a change")
			h.Key, h.Identity, h.Began, h.For = h.Key+analysis.Key(link.Object), analysis.Key(link.Object), change.Last, []*fact{change}
			h.Message = fmt.Sprintf("%s has changed, and %s still has its older resourceVersion", link.Object, text.Clip(f.Path()))
			h.Because, h.Remedies = []string{watchOf(s, link.To)}, []analysis.Remedy{retry(s, "The controller should then read the new data.")}
			all = append(all, h)
			break
		}
	}
	return all
}

// recordsVersionOf reports whether a field of a status is named after a resourceVersion, and after the object or the field of a link.
func recordsVersionOf(f object.Field, link *evidence.Link) bool {
	noun := strings.TrimSuffix(link.Field, ".name")
	noun = strings.TrimSuffix(strings.TrimSuffix(noun[strings.LastIndexByte(noun, '.')+1:], "Name"), "Ref")
	return strings.Contains(keyOf(f.Path()), "resourceversion") && (f.Name == link.Object.Name || strings.HasPrefix(keyOf(f.Name), keyOf(noun)))
}

// errorOlderThanInput is for an error about an input that has since been created or changed, with no reconcile after that.
func errorOlderThanInput(c *evidence.Case, s *subject) []hypothesis {
	errs := s.Errors()
	if len(errs) == 0 || slices.ContainsFunc(errs, func(f *fact) bool { return f.Last.IsZero() }) {
		return nil
	}
	for _, link := range s.Links {
		if link.To == nil || link.To == s || link.Output || !isAbout(errs[0], s, link) {
			continue
		}
		change := cmp.Or(lastWrite(link.To, "data", "spec"), cmp.Or(slices.Collect(link.To.Of(evidence.Creation))...))
		isSuperseded := change != nil && change.Last.After(errs[0].Last) && change.Last.After(s.Written) && !s.MentionedSince(change.Last)
		if !isSuperseded || c.Timed && c.Within(time.Minute, change.Last) {
			continue
		}
		h := inferred(s, analysis.InputChanged, "the error of "+s.String()+" is probably out of date")
		h.Message = fmt.Sprintf("%s exists now, and was written after that error. No reconcile shows since", link.Object)
		h.For, h.Explains, h.Began = []*fact{change}, errs, change.Last
		h.Because, h.Remedies = []string{watchOf(s, link.To)}, []analysis.Remedy{retry(s, "See whether the error returns.")}
		return one(h)
	}
	return nil
}

// isAbout reports whether an error says that the other end of a link is missing: by its name, or as the only one of its kind.
func isAbout(err *fact, s *subject, link *evidence.Link) bool {
	if link.Error != nil {
		return link.NotFound
	}
	words := strings.ToLower(err.Quote.String())
	isOnly := !slices.ContainsFunc(s.Links, func(other *evidence.Link) bool { return other != link && other.Object.Kind == link.Object.Kind })
	return isOnly && knowledge.Absence.Match(words) && strings.Contains(words, strings.ToLower(link.Object.Kind)) && !strings.ContainsAny(words, `"'/`)
}

func watchOf(s, input *subject) string {
	if k := s.Controller; k != nil && k.Start != nil && !k.Start.Opaque && len(k.Start.Watches) > 0 && !slices.Contains(k.Start.Watches, input.Type.Kind) {
		return "The controller does not watch " + input.Type.Resource + "."
	}
	return "The controller may watch only the objects that it owns."
}

// podsOlderThanInput is for a Secret or a ConfigMap whose data changed after a container had read it.
func podsOlderThanInput(c *evidence.Case, s *subject) (all []hypothesis) {
	if !isAskedAbout(s) {
		return nil
	}
	seen := map[*subject]bool{}
	for _, pod := range append(s.Below(), s) {
		started := startOf(pod)
		for _, link := range pod.Links {
			if started.IsZero() || link.To == nil || seen[link.To] {
				continue
			}
			change := lastWrite(link.To, "data")
			if change == nil || change.Last.Sub(started) < time.Minute || !c.Outlasted(change.Last) || !isReadOnce(s, pod, link, change) {
				continue
			}
			seen[link.To] = true
			h := inferred(s, analysis.InputChanged, "the Pods of "+s.String()+" have not taken up a change")
			h.Key, h.Identity, h.Began = h.Key+analysis.Key(link.Object), analysis.Key(link.Object), change.Last
			h.Message = fmt.Sprintf("%s changed after %s started, which reads it only at its start", link.Object, pod)
			if link.Relation == evidence.Mounts {
				h.Message = fmt.Sprintf("%s changed after %s started, and nothing in the Pod is seen to read it again", link.Object, pod)
			}
			h.For = []*fact{change, {Kind: evidence.Start, About: pod.Place.Object, Last: started}}
			h.Remedies = []analysis.Remedy{restartPods(pod)}
			all = append(all, h)
		}
	}
	return all
}

// startOf returns when the first container of a running Pod started, or the zero time.
func startOf(s *subject) (first time.Time) {
	if s.Type.GroupKind != kinds.Pod || s.Terminating() {
		return first
	}
	pod, _ := object.Body[object.Pod](s.Object) // One that does not decode has not started.
	for _, container := range pod.Status.Containers {
		if running := container.State.Running; running != nil && (first.IsZero() || running.StartedAt.Time.Before(first)) {
			first = running.StartedAt.Time
		}
	}
	return first
}

// isReadOnce is sure for a variable. A mounted file counts only if the operator wrote it for the last edit, and nothing reloads it.
func isReadOnce(s, pod *subject, link *evidence.Link, change *fact) bool {
	if link.Relation == evidence.ReadsAtStart {
		return true
	}
	forEdit := link.To.Owner == s && s.Generation > 1 && change.Last.Sub(s.Edited).Abs() < time.Minute
	for f := range pod.Fields("spec") {
		if strings.HasPrefix(f.Parent, "/spec/containers/") && knowledge.Reloader.Match(f.Value) {
			return false
		}
	}
	return forEdit && link.Relation == evidence.Mounts
}

func restartPods(pod *subject) analysis.Remedy {
	remedy := analysis.Advice("restart the Pods", "Restart the Pods, if they should use the new values.")
	for owner := pod.Owner; owner != nil && owner.IsWorkload() && remedy.Action == nil; owner = owner.Owner {
		if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, owner.Type.Kind) {
			remedy.Action = &action.Action{Verb: action.Restart, Target: action.TargetOf(owner.Object)}
		} else if owner == owner.Owner {
			break
		}
	}
	return remedy
}

func awaitedDeletions(_ *evidence.Case, s *subject) []hypothesis {
	all := checked(s, evidence.Blockage)
	for f := range s.Of(evidence.Blockage) {
		for i := range all {
			all[i].Because = []string{fmt.Sprintf("%s manages %s, and probably waits for that deletion.", s, text.Clip(f.Is))}
		}
	}
	return all
}
