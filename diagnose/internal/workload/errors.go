package workload

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// TypeOf returns the type that a log's lines say they are about, or nil.
func TypeOf(p *analysis.Pass, subject logscan.Subject, hint string) *kinds.Type {
	name := strings.TrimSuffix(subject.Kind+"."+subject.Group, ".")
	if subject.Kind == "" {
		name = strings.TrimRight(strings.TrimSuffix(strings.ToLower(hint), "controller"), "-_")
	}
	return analysis.Memo[typesByName](p, name, func() *kinds.Type {
		t, _ := p.Graph.Catalog.Parse(name) // Most hints are no type.
		return t
	})
}

type typesByName map[string]*kinds.Type

// About returns what the log says of o. A line that gives no namespace counts only if no other object could be meant.
func (log *Log) About(ctx context.Context, p *analysis.Pass, o *object.Object) (histories []*logscan.History) {
	isOfKind := func(h *logscan.History) bool {
		if h.Kind != "" {
			return h.Kind == o.Type.Kind && cmp.Or(h.Group, o.Type.Group) == o.Type.Group
		}
		t := TypeOf(p, h.Subject, h.Hint)
		return t == nil || t.Kind == o.Type.Kind
	}
	for _, h := range log.At(o.Namespace, o.Name) {
		if isOfKind(h) {
			histories = append(histories, h)
		}
	}
	for _, h := range log.At("", o.Name) {
		if o.Namespace != "" && isOfKind(h) && (h.Loose || TypeOf(p, h.Subject, h.Hint) != nil) && log.canOnlyMean(ctx, p, h, o) {
			histories = append(histories, h)
		}
	}
	return histories
}

// canOnlyMean reports whether o has no namesake in another namespace, or the error names something that only its own has.
func (log *Log) canOnlyMean(ctx context.Context, p *analysis.Pass, h *logscan.History, o *object.Object) bool {
	homesOf := func(o *object.Object) sets.Set[string] {
		homes := sets.New[string]()
		listing, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: o.Type, Name: o.Name}) // The log may still show others.
		for _, other := range listing.Objects {
			homes.Insert(other.Namespace)
		}
		return homes.Delete(o.Namespace)
	}
	rivals := homesOf(o)
	if rivals.Len() == 0 {
		return !log.Elsewhere(o.Namespace, o.Name)
	}
	words := sets.New(nameWord.FindAllString(h.Failure.Text, -1)...).Delete(o.Name)
	for n := range p.Graph.Loaded() {
		if n.Namespace == o.Namespace && words.Has(n.Name) && !homesOf(n.Object).HasAny(rivals.UnsortedList()...) {
			return true
		}
	}
	return false
}

// Evidence is an error of one object, and where it was seen.
type Evidence struct {
	status.Complaint
	// File and Line are set for a log that the caller gave.
	File string
	Line int
	// InLog is whether the controller logged it.
	InLog bool
}

// Cite returns the evidence for a line of the log.
func (log *Log) Cite(line logscan.Line) Evidence {
	e := Evidence{Complaint: status.Complaint{Text: line.Text + line.Detail, Where: log.Where, Count: line.Count}, InLog: true}
	if line.Dated() {
		e.Time = line.Time
	}
	if log.Where == "" {
		e.File, e.Line = line.File, log.InFile(line.File, line.Number)
	}
	return e
}

// CiteFailure returns the evidence for an error, and for one just before it that it does not repeat.
func (log *Log) CiteFailure(f logscan.Failure) []Evidence {
	all := []Evidence{log.Cite(f.Line)}
	if !strings.Contains(f.Text, f.Before) {
		f.Text = f.Before
		all = append(all, log.Cite(f.Line))
	}
	return all
}

// On returns f with the evidence.
func (e Evidence) On(f analysis.Finding) analysis.Finding {
	if f.SeenIn, f.Count = e.Where, e.Count; e.File != "" {
		f.File, f.Line = e.File, e.Line
	}
	return f
}

// Stands reports whether the latest error in a history has not cleared. A controller logs no success as
// a rule, so for an object that is not troubled, the error must still be repeating. s may be nil.
func (log *Log) Stands(h *logscan.History, s *status.Status, troubled bool) bool {
	f := h.Failure
	// A retry that has only just begun may yet fail.
	retried := f.Retries > 1 || f.Retries == 1 && (!troubled || f.Count == 1 || log.Now.Sub(h.Last) > 3*time.Second)
	repeats := log.repeats(f)
	switch {
	case f.Count == 0 || retried:
		return false
	case s != nil && f.Dated() && f.Time.Unix() < max(s.Created, s.Deleted):
		return false
	case s != nil && f.Dated() && !repeats && f.Time.Before(s.Edited) && slices.ContainsFunc(log.At(h.Namespace, h.Name), func(same *logscan.History) bool {
		return same.Kind == h.Kind && !same.Last.Before(s.Edited)
	}): // It has seen a later edit, and logged no error.
		return false
	case s != nil && f.Dated() && s.Written.After(f.Time) && (!troubled || !repeats):
		return false
	}
	if s != nil && s.Empty { // Nothing says that it is well.
		return troubled || !f.Soft && f.Count >= 2 && repeats
	}
	return troubled || !f.Soft && !h.Loose && f.Count >= 3 && repeats
}

// repeats reports whether the next retry is not overdue. Each pause is twice the last.
func (log *Log) repeats(f logscan.Failure) bool {
	return log.Now.Sub(f.Time) <= max(10*time.Second, 3*f.Pause)
}

// Errors returns those of an object that have not cleared, the latest first: from logs, its status and its Events.
func Errors(ctx context.Context, p *analysis.Pass, s *status.Status, logs *Logs, troubled bool) (all []Evidence) {
	cleared := false
	for _, log := range logs.Current {
		for _, h := range log.About(ctx, p, s.Object) {
			if log.Stands(h, s, troubled || log.Where == "" && !s.Ready && (!h.Failure.Soft || h.Failure.Count > 1)) {
				all = append(all, log.CiteFailure(h.Failure)...)
			} else {
				cleared = cleared || h.Failure.Count > 0
			}
		}
	}
	if s.Terminating() && len(all) > 0 { // The rest may be from before the deletion.
		return all
	}
	if s.Terminating() && s.Type.GroupKind == kinds.Pod { // Its status and its Events are the kubelet's.
		return nil
	}
	for _, c := range s.Complaints {
		if !c.Waits {
			all = append(all, Evidence{Complaint: c})
		}
	}
	events, _ := status.Warnings(ctx, p, s.Object)
	for _, e := range events {
		// Kubernetes holds back a repeated Event for up to five minutes.
		if e.Stands(s) && !cleared && (troubled || !s.Ready && e.Count >= 3 && p.Within(6*time.Minute, e.Time)) {
			all = append(all, Evidence{Complaint: e.Complaint})
			break
		}
	}
	slices.SortStableFunc(all, func(a, b Evidence) int {
		if a.Time.IsZero() || b.Time.IsZero() {
			return 0
		}
		return b.Time.Truncate(time.Second).Compare(a.Time.Truncate(time.Second))
	})
	return all
}
