package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	// Of a longer log on a cluster, the start shows the watches, and the last lines what happens now.
	firstBytes, lastLines = 2 << 20, 50_000
	// mostLogs bounds the workloads whose logs one run reads.
	mostLogs = 60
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

	bytes int64
}

func newScanner(p *analysis.Pass) *logscan.Scanner {
	s := &logscan.Scanner{Followed: map[string]bool{}, ClusterScoped: func(typ string) bool {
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
	for _, absent := range p.Graph.Absent {
		s.Traces = append(s.Traces, &logscan.Trace{Namespace: map[bool]string{true: p.Graph.Query.Namespace}[absent.Served.Namespaced], Name: absent.Name, Kind: absent.Served.Kind})
	}
	// A dependent's name often contains its owner's.
	slices.SortStableFunc(s.Sought, func(a, b logscan.Sought) int { return len(b.Name) - len(a.Name) })
	return s
}

func sought(p *analysis.Pass, n *graph.Node) logscan.Sought {
	s := logscan.Sought{Namespace: n.Namespace, Name: n.Name, Longer: map[string]bool{}}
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
		for name, in := range p.Logs {
			switch err := cmp.Or(s.Scan(name, in), ctx.Err()); {
			case err == nil:
				p.Facts.Logs++
			case errors.Is(err, source.ErrPart):
				p.Unchecked("", "the log "+name, err)
			case strings.Contains(err.Error(), name):
				return given{err: err}
			default:
				return given{err: fmt.Errorf("%s: %w", name, err)}
			}
		}
		return given{log: &Log{Scanner: s, Now: s.End.Time}}
	})
	return g.log, g.err
}

// Logs returns those that the caller gave, and otherwise those of the workload's Pods. w may be nil.
func (w *Workload) Logs(ctx context.Context, p *analysis.Pass) *Logs {
	if log, _ := Given(ctx, p); log != nil { // The analyzer of logs returns the error.
		return &Logs{Current: []*Log{log}}
	}
	if w == nil {
		return &Logs{}
	}
	return w.podLogs(ctx, p)
}

// Reread returns the logs of the workload's Pods as they are now.
func (w *Workload) Reread(ctx context.Context, p *analysis.Pass) *Logs {
	delete(analysis.Cache[logsByWorkload](p), source.KeyOf(w.Object))
	return w.podLogs(ctx, p)
}

type logsByWorkload map[source.Key]*Logs

func (w *Workload) podLogs(ctx context.Context, p *analysis.Pass) *Logs {
	return analysis.Memo[logsByWorkload](p, source.KeyOf(w.Object), func() *Logs {
		pods, err := w.pods(ctx, p)
		switch {
		case p.NoPodLogs:
			return &Logs{Err: errors.New("--no-pod-logs was given")}
		case len(analysis.Cache[logsByWorkload](p)) >= mostLogs:
			return &Logs{Err: fmt.Errorf("only the logs of %d workloads are read", mostLogs)}
		}
		_, leader, _ := w.lease(ctx, p, pods, w.Namespace)
		if at := slices.IndexFunc(pods, func(pod Pod) bool { return pod.Name == leader && isRunning(pod) }); at >= 0 {
			pods = pods[at : at+1]
		}
		logs := &Logs{Err: err}
		for i, pod := range pods[:min(len(pods), 3)] {
			for _, c := range pod.View.Status.Containers {
				if !isOwn(c.Name) && len(pod.View.Status.Containers) > 1 || i > 0 && !isRunning(pod) {
					continue
				}
				name := source.Log{Namespace: pod.Namespace, Pod: pod.Name, Container: c.Name}
				if c.State.Waiting == nil {
					logs.read(ctx, p, &logs.Current, name)
				}
				if c.Restarts == 0 && c.Last.Terminated == nil {
					continue
				}
				// While a container waits, its current log is that of its last run too, and some dumps have only that.
				read, earlier := len(logs.Previous), logs.Err
				if logs.read(ctx, p, &logs.Previous, source.Log{Namespace: name.Namespace, Pod: name.Pod, Container: name.Container, Previous: true}); len(logs.Previous) == read && c.State.Waiting != nil {
					logs.Err = earlier
					logs.read(ctx, p, &logs.Previous, name)
				}
			}
		}
		return logs
	})
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

func (logs *Logs) read(ctx context.Context, p *analysis.Pass, into *[]*Log, name source.Log) {
	log := &Log{Where: "the log of Pod/" + name.Pod, Now: time.Now()}
	if name.Previous {
		log.Where = "the previous log of Pod/" + name.Pod
	}
	var in counter
	scan := func(part source.LogPart) error {
		defer func() { logs.bytes += in.bytes }()
		return p.Read.Log(ctx, name, part, func(body io.Reader) error {
			log.Scanner, in = newScanner(p), counter{Reader: body}
			return log.Scan("", &in)
		})
	}
	err := scan(source.LogPart{FirstBytes: firstBytes})
	if err == nil && !p.Read.Info().Live {
		log.Now = log.End.Time
	} else if err == nil && in.bytes >= firstBytes {
		start := log.Process
		if err = scan(source.LogPart{LastLines: lastLines}); err == nil && log.End.Number >= lastLines {
			log.Controllers, log.Scope, log.Lease = start.Controllers, start.Scope, cmp.Or(log.Lease, start.Lease)
			p.Facts.Note("Of %s, the first %d MiB and the last %d lines (%d MiB) were read.", log.Where, firstBytes>>20, lastLines, in.bytes>>20)
		}
	}
	if err == nil {
		*into = append(*into, log)
	} else if !name.Previous || len(logs.Current) == 0 { // A kubelet does not always keep the previous one.
		logs.Err = cmp.Or(logs.Err, err)
	}
}

// All returns the current logs, and then the previous ones.
func (logs *Logs) All() []*Log { return slices.Concat(logs.Current, logs.Previous) }

// Controller returns the start of t's controller in a current log, or nil.
func (logs *Logs) Controller(t *kinds.Type) *logscan.Controller {
	for _, log := range logs.Current {
		for _, c := range log.Controllers {
			if c.Kind == t.Kind && c.Group == t.Group || c.Kind == "" && strings.EqualFold(strings.TrimSuffix(c.Name, "-controller"), t.Kind) {
				return c
			}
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
