package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds the dependent that a change has passed by, by when each was written.

// copyOlderThanInput is for a Secret or a ConfigMap that the controller fills from another. No value is compared: the
// field managers show which keys each has.
func copyOlderThanInput(c *evidence.Case, s *subject) (all []hypothesis) {
	if !isSettled(c, s) {
		return nil
	}
	for _, link := range s.Links {
		isSource := link.Relation == evidence.Names && knowledge.SourceField.Match(link.Field) // Unrelated Secrets have the same keys.
		if !isSource || link.To == nil || link.Output || !isUnseenChange(c, s, link.To) || !c.Outlasted(link.To.Edited) {
			continue
		}
		change := lastWrite(link.To, "data")
		for _, d := range s.Dependents {
			copied := lastWrite(d, "data")
			if change == nil || copied == nil || d.Type != link.To.Type || !copied.Last.Before(change.Last) {
				continue
			}
			shared := slices.DeleteFunc(keysWritten(link.To, change.Last), func(key string) bool { return !slices.Contains(keysWritten(d, time.Time{}), key) })
			if len(shared) == 0 {
				continue
			}
			h := inferred(s, analysis.InputChanged, s.String()+" has not taken up a change")
			h.Key, h.Identity, h.Began, h.For = h.Key+analysis.Key(link.Object), analysis.Key(link.Object), change.Last, []*fact{change, copied}
			h.Message = fmt.Sprintf("%s changed after its dependent %s was written, and both have %s", link.Object, d, text.Clip(text.List(shared, 2)))
			h.Because = []string{watchOf(s, link.To)}
			h.Remedies = []analysis.Remedy{retry(s, "If the dependent stays as it is after a reconcile, the controller reads the input only once.")}
			all = append(all, h)
			break
		}
	}
	return all
}

// dataOlderThanSecret is for an object that was created again over its old volumes. Its new passwords are not those in the data.
func dataOlderThanSecret(c *evidence.Case, s *subject) []hypothesis {
	const long = 600 // seconds
	owner := s.CustomOwner()
	if s.Type.GroupKind != kinds.Pod || s.Ready || s.Phase != "Running" || owner == nil || owner.Ready {
		return nil
	}
	var claim, secret *subject
	for _, link := range s.Links {
		switch to := link.To; {
		case to == nil || to.Created == 0:
		case to.Type.GroupKind == kinds.PVC && to.Created < owner.Created-long:
			claim = to
		case to.Type.GroupKind == kinds.Secret && to.Created >= owner.Created && to.Owner == owner && link.Relation == evidence.ReadsAtStart:
			secret = to
		}
	}
	if claim == nil || secret == nil || !c.Outlasted(time.Unix(s.Created, 0)) {
		return nil
	}
	h := inferred(s, analysis.InputChanged, "the data of "+s.String()+" may not fit its Secret")
	h.Message = fmt.Sprintf("%s is from before %s was created, and %s was generated anew with that", claim, owner, secret)
	h.For = slices.AppendSeq(slices.Collect(claim.Of(evidence.Creation)), secret.Of(evidence.Creation))
	h.Remedies = []analysis.Remedy{analysis.Advice("restore the Secret",
		"If the Pod's log shows a refused password, put the earlier values back into the Secret. Keep the PVC.")}
	return one(h)
}

// keysWritten returns the keys of the data that belong to a manager that has written since a time.
func keysWritten(s *subject, since time.Time) (keys []string) {
	for _, m := range s.Managers {
		if m.Time >= since.Unix() {
			keys = append(keys, slices.DeleteFunc(m.Paths(), func(path string) bool { return !strings.HasPrefix(path, "data.") })...)
		}
	}
	return keys
}

// leftBehind is for one that still runs, although the last edit stamped all the others of its kind with a new version.
func leftBehind(c *evidence.Case, s *subject) (all []hypothesis) {
	if s.Role != evidence.Named || !isSettled(c, s) || s.Generation < 2 || !s.KnowsEdit() {
		return nil
	}
	for _, d := range s.Dependents {
		runs := slices.ContainsFunc(d.Below(), func(pod *subject) bool { return pod.Type.GroupKind == kinds.Pod && pod.Ready })
		if !runs || d.Terminating() || writtenAt(d).After(s.Edited.Add(-time.Minute)) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(s.Dependents), func(other *subject) bool { return other == d || other.Type != d.Type })
		isUpdated := func(other *subject) bool {
			return other.Created < s.Edited.Unix() && !writtenAt(other).Before(s.Edited)
		}
		if len(others) < 2 || slices.ContainsFunc(others, func(other *subject) bool { return !isUpdated(other) }) {
			continue
		}
		if key := versionMark(d, others); key != "" {
			h := inferred(d, analysis.ChangeNotApplied, fmt.Sprintf("the last change of %s left %s behind", s, d))
			h.Message = fmt.Sprintf("it still runs with %s=%s, and the %d others of its kind have %s", text.Clip(key),
				shortValue(redact.Value(key, d.Marks()[key])), len(others), shortValue(redact.Value(key, others[0].Marks()[key])))
			h.Began, h.For = s.Edited, present(lastWrite(s, "spec"), lastWrite(d, "spec"))
			h.Remedies = []analysis.Remedy{{
				Title: "delete it", Risk: analysis.Deletes,
				Summary: fmt.Sprintf("If the spec no longer asks for %s, delete it: the controller may never do so. That DELETES what it owns.", d),
			}}
			all = append(all, h)
		}
	}
	return all
}

// writtenAt returns the last write of all but the status.
func writtenAt(s *subject) time.Time {
	last := s.Created
	for _, w := range s.Writers {
		if !w.Status {
			last = max(last, w.Time)
		}
	}
	return time.Unix(last, 0)
}

// versionMark returns the key of a label or an annotation for a version, which the others agree on and s does not. It may return "".
func versionMark(s *subject, others []*subject) string {
	own, theirs := s.Marks(), others[0].Marks()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		// The version of a program differs between components, so only a number that has gone up by one counts.
		number, err := strconv.Atoi(own[key])
		isVersion := err == nil && (strings.HasSuffix(key, "version") || strings.HasSuffix(key, "generation"))
		disagrees := func(other *subject) bool { return other.Marks()[key] != theirs[key] }
		if isVersion && theirs[key] == strconv.Itoa(number+1) && !slices.ContainsFunc(others, disagrees) {
			return key
		}
	}
	return ""
}
