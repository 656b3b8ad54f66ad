package workload

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds what a log says about an object that waits, where it has no error of that object.

// about returns the histories of o in the current logs. logs may be nil.
func (logs *Logs) about(ctx context.Context, p *analysis.Pass, o *object.Object) (all []*logscan.History) {
	for _, log := range cmp.Or(logs, &Logs{}).Current {
		all = append(all, log.About(ctx, p, o)...)
	}
	return all
}

func isSince(line logscan.Line, since time.Time) bool {
	return line.Text != "" && (!line.Dated() || line.Time.Unix() >= since.Unix())
}

// Repeated returns a message that the controller keeps logging about o, or "".
func (logs *Logs) Repeated(ctx context.Context, p *analysis.Pass, o *object.Object, since time.Time) string {
	for _, h := range logs.about(ctx, p, o) {
		if said := cmp.Or(h.Repeats()...); isSince(said, since) {
			return said.Text
		} else if f := h.Failure; f.Soft && f.Count >= 3 && f.Retries < 2 && isSince(f.Line, since) {
			return f.Text
		}
	}
	return ""
}

// LastError returns an error, logged as one, that is the controller's last word about an object. One that only has its name must follow its last edit at once.
func (logs *Logs) LastError(ctx context.Context, p *analysis.Pass, s *status.Status) []Evidence {
	for _, log := range logs.Current {
		for _, h := range log.About(ctx, p, s.Object) {
			if f := h.Failure; f.Count > 0 && !f.Soft && !h.Last.After(f.Time) && (!h.Loose || f.Time.Sub(s.Edited).Abs() < time.Minute) && log.Stands(h, s, true) {
				return log.CiteFailure(f)
			}
		}
	}
	return nil
}

// Skipped returns the line with which the controller last chose not to reconcile o, if that is its last word.
func (logs *Logs) Skipped(ctx context.Context, p *analysis.Pass, o *object.Object, since time.Time) (e Evidence) {
	for _, log := range logs.Current {
		for _, h := range log.About(ctx, p, o) {
			if isSince(h.Skipped, since) && !h.Loose {
				return log.Cite(h.Skipped)
			}
		}
	}
	return e
}

// Mentions reports whether a line since a time is about o.
func (logs *Logs) Mentions(ctx context.Context, p *analysis.Pass, o *object.Object, since time.Time) bool {
	for _, h := range logs.about(ctx, p, o) {
		if !h.Last.Before(since) {
			return true
		}
	}
	return false
}

// Unattributed returns the last error since a time that names no object. It may be about any.
func (logs *Logs) Unattributed(since time.Time) (e Evidence) {
	for _, log := range logs.Current {
		if log.Error.Dated() && isSince(log.Error, since) {
			return log.Cite(log.Error)
		}
	}
	return e
}

// Persistent returns an error that the controller keeps logging, and in which no object's name was seen. logs may be nil.
func (logs *Logs) Persistent() (e Evidence) {
	for _, log := range cmp.Or(logs, &Logs{}).Current {
		if f := log.Persistent; f.Count >= 3 && log.repeats(f) {
			return log.Cite(f.Line)
		}
	}
	return e
}

var nameWord = regexp.MustCompile(`[\w-]+`)

var everyNamespace = regexp.MustCompile(`(?i)\ball\b|cluster.?(wide|scope)|""|\[\]|\*|not set|empty|unset`)

// ScopeWithout says what the controller logged of the namespaces that it watches, if that names another and leaves this one out.
func (logs *Logs) ScopeWithout(p *analysis.Pass, namespace string) (said string) {
	known := map[string]bool{}
	for n := range p.Graph.Loaded() {
		known[n.Namespace] = true
	}
	for _, log := range logs.Current {
		for _, line := range log.Scope {
			words := nameWord.FindAllString(line.Whole, -1)
			if everyNamespace.MatchString(line.Whole) || slices.Contains(words, namespace) {
				return ""
			}
			if i := slices.IndexFunc(words, func(word string) bool { return known[word] }); i >= 0 && said == "" {
				said = fmt.Sprintf("at its start it logged %s, and named only others, such as %s", text.Quote(line.Words), text.Clip(words[i]))
			}
		}
	}
	return said
}
