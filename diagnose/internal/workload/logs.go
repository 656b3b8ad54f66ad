package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

const (
	// mostSought bounds the objects whose names are looked for in the words of a log.
	mostSought = 8
)

// Log is one container's log, or all that the caller gave.
type Log struct {
	*logscan.Scanner
	// Where names a Pod's log. It is empty for the caller's, whose lines have a file.
	Where string
	// Now is when it was read or, in a file, when it ends.
	Now time.Time
}

// Logs are those of a workload.
type Logs struct {
	Current, Previous []*Log
	// Err says why one could not be read.
	Err error
	// Cut says that the middle of one was left out.
	Cut error

	bytes int64
}

type scanners map[struct{}]logscan.Scanner

// newScanner returns one that looks for the objects of the graph.
func newScanner(p *analysis.Pass) *logscan.Scanner {
	s := analysis.Memo[scanners](p, struct{}{}, func() logscan.Scanner { return scannerFor(p) })
	for _, absent := range p.Graph.Absent {
		trace := &logscan.Trace{Name: absent.Name, Kind: absent.Served.Kind}
		if absent.Served.Namespaced {
			trace.Namespace = p.Graph.Query.Namespace
		}
		s.Traces = append(s.Traces, trace)
	}
	return &s
}

func scannerFor(p *analysis.Pass) logscan.Scanner {
	s := logscan.Scanner{Present: p.Now, Followed: map[string]bool{}, ClusterScoped: func(typ string) bool {
		// A custom type that the files do not define may be cluster-scoped.
		t, err := p.Graph.Catalog.Parse(typ)
		return err == nil && !t.Namespaced || err != nil && !p.Graph.Catalog.Complete && strings.Count(typ, ".") > 1
	}}
	for _, n := range p.Graph.Scope {
		if n.Type.Custom() || n.Terminating() {
			s.Followed[n.Name] = true
		}
		if (n.Type.Custom() || n.IsTarget() && n.Terminating()) && p.Graph.Query.Named() && len(s.Sought) < mostSought {
			s.Sought = append(s.Sought, sought(p, n))
		}
	}
	// A dependent's name often contains its owner's.
	slices.SortStableFunc(s.Sought, func(a, b logscan.Sought) int { return len(b.Name) - len(a.Name) })
	return s
}

func sought(p *analysis.Pass, n *graph.Node) logscan.Sought {
	s := logscan.Sought{Namespace: n.Namespace, Name: n.Name, Longer: map[string]bool{}}
	s.Kinds = append([]string{strings.ToLower(n.Type.Kind)}, n.Type.ShortNames...)
	for other := range p.Graph.Loaded() {
		if other.Type == n.Type && other.Name != n.Name && strings.Contains(other.Name, n.Name) {
			s.Longer[other.Name] = true
		}
	}
	return s
}

type given struct {
	log *Log
	err error
}

type givenLogs map[struct{}]given

// Given scans the caller's logs, once. It returns nil if there are none.
func Given(ctx context.Context, p *analysis.Pass) (*Log, error) {
	if p.Logs == nil {
		return nil, nil
	}
	g := analysis.Shared[givenLogs](p, struct{}{}, func() given {
		s := newScanner(p)
		var strange []string
		for name, in := range p.Logs {
			switch err := cmp.Or(s.Scan(name, in), ctx.Err()); {
			case err == nil:
				p.Facts.Logs++
			case errors.Is(err, logscan.ErrNotUnderstood):
				strange = append(strange, name)
			case errors.Is(err, source.ErrPart):
				p.Unchecked("", "the log "+name, err)
			case strings.Contains(err.Error(), name):
				return given{err: err}
			default:
				return given{err: fmt.Errorf("%s: %w", name, err)}
			}
		}
		for _, name := range strange {
			if p.Facts.Logs == 0 || path.Ext(name) != "" { // Beside its logs, a dump has files such as "timestamp" and "version".
				p.Unchecked("", "the log "+name, logscan.ErrNotUnderstood)
			}
		}
		return given{log: &Log{Scanner: s, Now: s.End.Time}}
	})
	return g.log, g.err
}

// Logs returns those that the caller gave, and those of the workload's Pods. w may be nil.
func (w *Workload) Logs(ctx context.Context, p *analysis.Pass) *Logs {
	logs := &Logs{}
	if w != nil {
		logs = w.podLogs(ctx, p)
	}
	if log, _ := Given(ctx, p); log != nil { // The analyzer of logs returns the error.
		return &Logs{Current: append([]*Log{log}, logs.Current...), Previous: logs.Previous}
	}
	return logs
}

// All returns the current logs, and then the previous ones.
func (logs *Logs) All() []*Log { return slices.Concat(logs.Current, logs.Previous) }

// Controller returns the start of t's controllers in a current log, or nil. Several may share a kind, and then their watches add up.
func (logs *Logs) Controller(t *kinds.Type) *logscan.Controller {
	for _, log := range logs.Current {
		var all *logscan.Controller
		for _, c := range log.Controllers {
			switch isFor := c.Kind == t.Kind && c.Group == t.Group || c.Kind == "" && strings.EqualFold(strings.TrimSuffix(c.Name, "-controller"), t.Kind); {
			case !isFor:
			case all == nil:
				all = new(*c)
			default:
				more := slices.DeleteFunc(slices.Clone(c.Watches), func(kind string) bool { return slices.Contains(all.Watches, kind) })
				all.Watches, all.Opaque, all.Started = slices.Concat(all.Watches, more), all.Opaque || c.Opaque, all.Started && c.Started
			}
		}
		if all != nil {
			return all
		}
	}
	return nil
}

// reconciles reports whether the logs show a controller for t, and whether they show which controllers there are.
func (logs *Logs) reconciles(t *kinds.Type) (runs, known bool) {
	for _, log := range logs.All() {
		runs = runs || slices.ContainsFunc(log.Histories, func(h *logscan.History) bool { return h.Kind == t.Kind && cmp.Or(h.Group, t.Group) == t.Group })
		for _, c := range log.Controllers {
			runs = runs || c.Kind == t.Kind && c.Group == t.Group
		}
		known = known || len(log.Controllers) > 0 && !slices.ContainsFunc(log.Controllers, func(c *logscan.Controller) bool { return c.Kind == "" })
	}
	return runs || logs.Controller(t) != nil, known
}
