package workload

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// This file finds what a log says about an object that waits, where it has no error of that object.

// about returns the histories of o in the current logs. logs may be nil.
func (logs *Logs) about(p *analysis.Pass, o *object.Object) (all []*logscan.History) {
	for _, log := range cmp.Or(logs, &Logs{}).Current {
		all = append(all, log.About(p, o)...)
	}
	return all
}

func isSince(line logscan.Line, since time.Time) bool {
	return line.Text != "" && (!line.Dated() || line.Time.Unix() >= since.Unix())
}

// Repeated returns a message that the controller keeps logging about o, or "".
func (logs *Logs) Repeated(p *analysis.Pass, o *object.Object, since time.Time) string {
	for _, h := range logs.about(p, o) {
		if said := h.Repeated(); isSince(said, since) {
			return said.Text
		} else if f := h.Failure; f.Soft && f.Count >= 3 && f.Retries < 2 && isSince(f.Line, since) {
			return f.Text
		}
	}
	return ""
}

// Skipped returns the line with which the controller last chose not to reconcile o, if that is its last word.
func (logs *Logs) Skipped(p *analysis.Pass, o *object.Object, since time.Time) (e Evidence) {
	for _, log := range logs.Current {
		for _, h := range log.About(p, o) {
			if isSince(h.Skipped, since) && !h.Loose {
				return log.Cite(h.Skipped)
			}
		}
	}
	return e
}

// Mentions reports whether a line since a time is about o.
func (logs *Logs) Mentions(p *analysis.Pass, o *object.Object, since time.Time) bool {
	for _, h := range logs.about(p, o) {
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
		// The longest pause between retries is 17 minutes.
		if line := log.Persistent; line.Count >= 3 && log.Now.Sub(line.Time) < 17*time.Minute {
			return log.Cite(line)
		}
	}
	return e
}

var everyNamespace = regexp.MustCompile(`(?i)\ball\b|cluster.?(wide|scope)|""|\[\]|\*|not set|empty|unset`)

// ScopeWithout returns what the controller logged of the namespaces that it watches, if that leaves one out.
func (logs *Logs) ScopeWithout(namespace string) string {
	for _, log := range logs.Current {
		if said := strings.Join(log.Scope, "\n"); said != "" && namespace != "" && !everyNamespace.MatchString(said) &&
			!regexp.MustCompile(`(^|[^a-z0-9-])`+regexp.QuoteMeta(namespace)+`([^a-z0-9-]|$)`).MatchString(said) {
			return log.Scope[0]
		}
	}
	return ""
}
