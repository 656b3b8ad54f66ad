package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var errTooMany = errors.New("they came faster than their owners could be read")

// Plan is what to watch, and for how long.
type Plan struct {
	// Selections are reported on, and a failure of one is a gap.
	Selections []source.Selection
	// Around are watched only for the dependents and the owners of what Selections names.
	Around []source.Selection
	// For is 0 to watch until the context ends.
	For time.Duration
	// Started, if set, is called when the watches are open. Found, if set, gets each finding as it happens.
	Started func(types int)
	Found   func(analysis.Finding) // Select, if set, says whether to watch a type that is installed meanwhile, and how.
	Select  func(*kinds.Type) (source.Selection, bool)
}

// selects reports whether one of the selections has an object. With byName, it must name it.
func (plan Plan) selects(c source.Change, byName bool) bool {
	return slices.ContainsFunc(plan.Selections, func(s source.Selection) bool {
		return s.Type == c.Type && (s.Name == c.Name || s.Name == "" && !byName) && (s.Namespace == "" || s.Namespace == c.Namespace)
	})
}

// Watched says what a watch covered.
type Watched struct {
	Types, Changes int
	Lasted         time.Duration
}

// outage is the time in which some types were not seen.
type outage struct {
	from, to time.Time
	types    map[*kinds.Type]bool
}

// streams are the watches of a plan.
type streams struct {
	changes chan source.Change
	ready   chan struct{}
	ended   sync.WaitGroup

	mu   sync.Mutex
	open map[*kinds.Type]bool
	// failed has why a selection of the plan could not be watched, and unfollowed the types around them that could not.
	failed     map[*kinds.Type]error
	unfollowed []*kinds.Type
	newcomers  []*kinds.Type
	outages    []outage
}

func startStreams(ctx context.Context, watch source.WatchFunc, plan Plan, later *newcomers) *streams {
	const buffered = 1024
	s := &streams{changes: make(chan source.Change, buffered), ready: make(chan struct{}), open: map[*kinds.Type]bool{}, failed: map[*kinds.Type]error{}}
	var starting sync.WaitGroup
	for i, selection := range slices.Concat(plan.Selections, plan.Around) {
		starting.Add(1)
		s.ended.Go(func() { s.follow(ctx, watch, plan, selection, i >= len(plan.Selections), starting.Done) })
	}
	s.ended.Go(func() {
		starting.Wait()
		close(s.ready)
		var isWatching bool
		if s.locked(func() { isWatching = len(s.open) > 0 }); !isWatching || plan.Select == nil {
			return
		}
		later.follow(ctx, func(selection source.Selection) {
			s.locked(func() { s.newcomers = append(s.newcomers, selection.Type) })
			s.ended.Go(func() { s.follow(ctx, watch, plan, selection, false, func() {}) })
		})
	})
	go func() { s.ended.Wait(); close(s.changes) }()
	return s
}

// follow runs one watch to its end. It calls settled once, when that is open or has failed.
func (s *streams) follow(ctx context.Context, watch source.WatchFunc, plan Plan, selection source.Selection, isAround bool, settled func()) {
	settled = sync.OnceFunc(settled)
	defer settled()
	opened := false
	err := watch(ctx, selection, source.Watcher{
		Started: func() { s.locked(func() { s.open[selection.Type], opened = true, true }); settled() },
		Changed: func(c source.Change) {
			if !isAround || !plan.selects(c, true) { // A named object has its own watch, which needs fewer rights.
				s.changes <- c
			}
		},
		Missed: func(from, to time.Time) { s.locked(func() { s.missed(selection.Type, from, to) }) },
	})
	s.locked(func() {
		switch hasFailed := err != nil && ctx.Err() == nil; {
		case opened && !hasFailed:
		case isAround:
			s.unfollowed = append(s.unfollowed, selection.Type)
		case hasFailed:
			s.failed[selection.Type] = err
		default:
			s.failed[selection.Type] = errors.New("the server did not open the watch")
		}
	})
}

func (s *streams) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// missed joins times that overlap, as when a server restarts. Past a limit, the last one grows.
func (s *streams) missed(t *kinds.Type, from, to time.Time) {
	const most = 20
	if last := len(s.outages) - 1; last >= 0 && (from.Before(s.outages[last].to) || last == most) {
		o := &s.outages[last]
		o.from, o.to, o.types[t] = slices.MinFunc([]time.Time{o.from, from}, time.Time.Compare), to, true
		return
	}
	s.outages = append(s.outages, outage{from, to, map[*kinds.Type]bool{t: true}})
}

// Watch follows a plan until it ends, ctx ends, or no watch is left. It then reports to the pass.
func Watch(ctx context.Context, p *analysis.Pass, plan Plan) Watched {
	m := newMonitor(p, func(f analysis.Finding) {
		if plan.Found != nil {
			plan.Found(f)
		}
	})
	m.aim(plan)
	watching, stop := context.WithCancel(ctx)
	defer stop()
	later := &newcomers{pass: p, plan: plan, known: slices.Clone(p.Graph.Catalog.Types)}
	s := startStreams(watching, p.Read.Info().Watch, plan, later)
	ctx = context.WithoutCancel(ctx) // What was seen is judged even after Ctrl-C.

	const slowStart = 5 * time.Second
	ticks := time.NewTicker(overtaking / 3)
	defer ticks.Stop()
	ready, tidied := s.ready, time.Now()
	var began, ended time.Time
	begin := func() {
		ready, began = nil, time.Now()
		s.locked(func() { maps.Copy(m.watched, s.open) })
		if plan.Started != nil && len(m.watched) > 0 {
			plan.Started(len(m.watched))
		}
	}
	for ended.IsZero() {
		select {
		case <-ready:
			begin()
		case c, ok := <-s.changes:
			if !ok {
				ended = time.Now()
				break
			}
			m.take(ctx, c)
		case sample := <-m.sampled:
			m.conclude(sample, true)
		case now := <-ticks.C:
			if began.IsZero() && now.Sub(m.started) > slowStart { // One API that hangs does not hold up the rest.
				begin()
			}
			if !began.IsZero() && (plan.For > 0 && now.Sub(began) >= plan.For) {
				stop()
			}
			m.judgeDeletions(ctx, now.Add(-overtaking))
			if now.Sub(tidied) > soon {
				m.forget(now)
				tidied = now
			}
		}
	}
	m.finish(ctx)
	if s.report(p); plan.Select != nil && len(s.open) > 0 {
		later.reportUnseen(ctx)
	}
	return Watched{len(s.open), m.changes, ended.Sub(slices.MaxFunc([]time.Time{began, m.started}, time.Time.Compare))}
}

func (s *streams) report(p *analysis.Pass) {
	for t, err := range s.failed {
		p.Unchecked("", "changes to "+t.String(), err)
	}
	if slices.SortFunc(s.unfollowed, func(a, b *kinds.Type) int { return strings.Compare(a.String(), b.String()) }); s.unfollowed != nil {
		p.Facts.Note("Dependents were not followed among %s, which could not be watched.", text.Names(s.unfollowed, 3))
	}
	if s.newcomers != nil {
		p.Facts.Note("The watch took in %s when they were installed.", text.Names(s.newcomers, 3))
	}
	for _, o := range s.outages {
		types := slices.SortedFunc(maps.Keys(o.types), func(a, b *kinds.Type) int { return strings.Compare(a.String(), b.String()) })
		p.Unchecked("", fmt.Sprintf("changes to %s from %s to %s", text.Names(types, 3), clock(o.from), o.to.UTC().Format(time.TimeOnly)),
			errors.New("the watch was interrupted, and the server no longer had those changes or did not answer"))
	}
}

// aim sets which objects the monitor reports on: those of the selections, and what is below the named ones.
func (m *monitor) aim(plan Plan) {
	below := map[types.UID]bool{}
	for _, n := range m.pass.Graph.Scope {
		below[n.UID] = true
	}
	m.named = func(c source.Change) bool { return plan.selects(c, true) }
	m.covers = func(c source.Change) bool {
		if len(plan.Around) == 0 {
			return true
		}
		covered := below[c.UID] || plan.selects(c, false) || slices.ContainsFunc(c.Refs, func(ref *object.Ref) bool {
			return below[ref.UID] || slices.ContainsFunc(plan.Selections, func(s source.Selection) bool { return s.Name == ref.Name && s.Type.Kind == ref.Kind })
		})
		if covered && c.Op != source.Deleted {
			below[c.UID] = true
		} else if covered && !c.Type.Custom() && c.Type.Group != "apps" && c.Type.Group != "batch" { // It is unlikely to have dependents that go after it.
			delete(below, c.UID)
		}
		return covered
	}
}
