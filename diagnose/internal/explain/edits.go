package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains what the API server's history shows.

// recollections are the loops, the conflicts and the losses in the past of a subject, and of what it names.
func recollections(_ *evidence.Case, s *subject) (all []hypothesis) {
	for _, h := range checked(s, evidence.Recollection) {
		if h.Rule == analysis.ObjectDeleted {
			h = createdAgain(s, h)
		}
		all = append(all, h)
	}
	for _, link := range s.Links {
		for i := 0; link.Gone != nil && i < len(link.Gone.Checked); i++ {
			if f := link.Gone.Checked[i]; f.Rule != analysis.ObjectDeleted || f.Severity != "" {
				all = append(all, hypothesis{Finding: f, Stage: evidence.AtInputs})
			}
		}
	}
	return all
}

// createdAgain is for a loss that a new object of the same name hides.
func createdAgain(s *subject, h hypothesis) hypothesis {
	h.Stage, h.For = evidence.AtDependents, slices.Collect(s.Of(evidence.Creation))
	if h.Count > 2 { // It keeps happening.
		return h
	}
	h.Finding = h.AtMost(analysis.Warning)
	h.Summary = s.String() + " was deleted, and created again"
	h.Message += ". The new object may hold other data, such as a password that was generated anew"
	h.Remedies = []analysis.Remedy{analysis.Advice("check its data", "If the old data is still needed, copy it from the backup into the new object. "+
		"Restore such objects without their owner references.")}
	return h
}

// editsBefore returns the edits after which s, or the custom resource above it, stopped working.
func editsBefore(s *subject) (edits []*fact) {
	for _, edited := range []*subject{s, s.CustomOwner()} {
		for i := 0; edited != nil && i < len(edited.Facts); i++ {
			if f := edited.Facts[i]; f.Kind == evidence.Edit && f.Breaks {
				edits = append(edits, f)
			}
		}
	}
	return edits
}

// withEditsJustBefore is for trouble that an edit can cause. A controller that does not work, or does not look, has other causes.
func withEditsJustBefore(s *subject, h hypothesis) hypothesis {
	edits := editsBefore(s)
	if len(edits) == 0 || h.Stage <= evidence.AtWatch || h.Depth == evidence.Aside || h.Rule == analysis.ReconcileStuck {
		return h
	}
	h.For = slices.Concat(edits, h.For)
	if h.Depth == evidence.Cause {
		return h
	}
	h.Summary += ", after a change of " + fieldOf(edits[0])
	h.Remedies = slices.Insert(slices.Clip(h.Remedies), 0, analysis.Advice("undo the change", fmt.Sprintf(
		"If the change of %s was not intended, take it back. For a version or a size, first check that the operator can go back.", fieldOf(edits[0]))))
	return h
}

// putBack is for an edit that another program took back. A controller may reset a field of its own kind, to show that it has acted on it.
func putBack(c *evidence.Case, s *subject) []hypothesis {
	edits := slices.Collect(s.Of(evidence.Edit))
	for i, undo := range slices.Backward(edits) {
		isOwnController := s.Type.Custom() && slices.ContainsFunc(s.Writers, func(w object.Writer) bool { return w.Status && w.Manager == undo.Actor })
		isLast := !slices.ContainsFunc(edits[i+1:], func(later *fact) bool { return later.Field == undo.Field })
		if !isLast || undo.Actor == "" || status.IsPerson(undo.Actor) || isOwnController || strings.HasPrefix(undo.Field, "metadata.") ||
			!c.Within(time.Hour, undo.Last) {
			continue
		}
		for _, edit := range slices.Backward(edits[:i]) {
			if edit.Field != undo.Field {
				continue
			}
			if !status.IsPerson(edit.Actor) || edit.Was != undo.Is || undo.Last.Sub(edit.Last) > 15*time.Minute {
				break
			}
			h := about(s, analysis.WritersConflict, "a change of "+s.String()+" was undone")
			h.Severity, h.SeenIn, h.Began, h.For = analysis.Warning, "the API server's history", undo.Last, []*fact{edit, undo}
			h.Message = fmt.Sprintf("%s changed %s, and %s put it back", text.Clip(edit.Actor), fieldOf(edit), text.Clip(undo.Actor))
			h.Remedies = []analysis.Remedy{analysis.Advice("change the source", "Make the change where "+text.Clip(undo.Actor)+" takes the value from.")}
			return one(h)
		}
	}
	return nil
}

func fieldOf(edit *fact) string { return text.Clip(strings.TrimPrefix(edit.Field, "metadata.")) }

// editOf returns what an edit did, as the rest of a sentence that starts with its writer.
func editOf(f *fact) string {
	switch {
	case f.Is == "":
		return fmt.Sprintf("removed %s, which was %s", fieldOf(f), shortValue(f.Was))
	case f.Was == "":
		return fmt.Sprintf("set %s to %s", fieldOf(f), shortValue(f.Is))
	}
	return fmt.Sprintf("changed %s from %s to %s", fieldOf(f), shortValue(f.Was), shortValue(f.Is))
}

func writerOf(edit *fact) string { return text.Clip(cmp.Or(edit.Actor, "something")) }

// Reach says how far back the history of a named object goes. It is empty if there is none to read, as in files.
func Reach(c *evidence.Case, s *evidence.Subject) string {
	switch past := s.Past; {
	case past == nil:
		return ""
	case past.Unread != "":
		return "could not be read: " + past.Unread
	case past.FromCreation:
		return "reaches back " + c.Age(past.Since) + ", to its creation"
	case past.Changes > 0:
		return "reaches back at least " + c.Age(past.Since)
	}
	return "starts after its last change, and so shows nothing"
}
