package gather

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file compares the versions of an object, and finds the edit after which it stopped working.

// editsOf returns the last edits of the present object, the oldest first.
func editsOf(s *evidence.Subject, past *history.Past) (edits []*evidence.Fact) {
	const mostPerWrite, most = 3, 30
	writers, broke := past.Writers(), brokeAt(s, past)
	var before map[string]string
	var breaking []*evidence.Fact
	for i, c := range past.Changes {
		if c.UID != s.UID || c.Op == source.Deleted {
			continue
		}
		now, first := valuesOf(c.Object), len(edits)
		for _, path := range changedPaths(before, now) {
			if before != nil && len(edits)-first < mostPerWrite {
				was, is := firstDifference(before[path], now[path])
				edits = append(edits, &evidence.Fact{
					Kind: evidence.Edit, About: s.Place.Object, Last: c.At, Field: path, Was: was, Is: is,
					Actor: holderOf(c, path, is, writers[i]),
				})
			}
		}
		// The controller's own marks and defaults come with its status, and are no edits of the user's.
		if len(edits) > first && i <= broke && !writesStatus(c.Object, edits[first].Actor) && past.Changes[broke].At.Sub(c.At) < 5*time.Minute {
			breaking = edits[first:]
		}
		before = now
	}
	for _, f := range breaking {
		f.Breaks = true
	}
	return edits[max(len(edits)-most, 0):]
}

// holderOf returns the field manager that has a field after its change. A write takes the field from all others.
// A manager may hold a map and none of its entries, so the longest path wins.
// For a field that was removed, or is not found, it returns the likely writer.
func holderOf(c source.Change, path, value, likely string) string {
	if value == "" {
		return likely
	}
	flatten := strings.NewReplacer("metadata.labels.", "metadata.", "metadata.annotations.", "metadata.")
	holder, longest := likely, 0
	for _, m := range c.Managers {
		for _, held := range m.Paths() {
			held = flatten.Replace(held)
			if strings.Contains(held, ".") && len(held) > longest && strings.HasPrefix(path+".", held+".") {
				holder, longest = m.Name, len(held)
			}
		}
	}
	return holder
}

func writesStatus(o *object.Object, manager string) bool {
	return slices.ContainsFunc(o.Writers, func(w object.Writer) bool { return w.Manager == manager && w.Status })
}

// brokeAt returns the index of the first version of the trouble that lasts until now, if one before it worked. Otherwise it returns -1.
func brokeAt(s *evidence.Subject, past *history.Past) int {
	for i, c := range slices.Backward(past.Changes) {
		if c.UID != s.UID {
			break
		}
		if then := status.Read(c.Object); !then.Empty && !then.Lags() && len(then.Complaints) == 0 && (then.Ready || then.Readiness == "") {
			if i+1 < len(past.Changes) {
				return i + 1
			}
			break
		}
	}
	return -1
}

// changedPaths has those of the content before those of the metadata.
func changedPaths(was, is map[string]string) (paths []string) {
	all := maps.Clone(is)
	maps.Copy(all, was)
	for path := range all {
		if was[path] != is[path] {
			paths = append(paths, path)
		}
	}
	order := strings.NewReplacer("metadata.", "~")
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(order.Replace(a), order.Replace(b)) })
	return paths
}

// firstDifference returns two values or, if they are files, the first line in which they differ.
func firstDifference(was, is string) (string, string) {
	before, after := append(strings.Split(was, "\n"), ""), append(strings.Split(is, "\n"), "")
	for len(before) > 1 && len(after) > 1 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	return before[0], after[0]
}

// redactedFields returns the values under a member by their paths. That of a variable is judged by the variable's name.
func redactedFields(o *object.Object, member string) map[string]string {
	values, before := map[string]string{}, object.Field{}
	for f := range o.Fields(member) {
		name := f.Name
		isValueOfFlag := before.Parent == f.Parent && strings.HasPrefix(before.Value, "-")
		if name == "value" && before.Name == "name" || isValueOfFlag {
			name = before.Value
		}
		values[f.Path()], before = redact.Value(name, f.Value), f
	}
	return values
}
