// Package analysis is what all rules share: the [Analyzer] that holds them, the [Pass] that they
// run in, the [Reader] that does their I/O, and the [Finding] that they report.
package analysis

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

// Analyzer is a set of rules that are checked together.
type Analyzer struct {
	Name string
	// Rules are all that Run can report. It is not run if they are all ignored.
	Rules []Rule
	// Run returns an error only if its input cannot be used. A finding is never an error.
	Run func(context.Context, *Pass) error
}

// Options is what the caller knows and wants.
type Options struct {
	Ignore     []Rule
	StuckAfter time.Duration
	Logs       iter.Seq2[string, io.Reader]
	AuditLogs  iter.Seq2[string, io.Reader]
	Orphans    bool
	NoPodLogs  bool

	// The rest describes the controller. Subject and Wiring are nil if they are not known.
	Subject *access.Subject
	Wiring  *Wiring
	// Wirings are the controllers of a source, one for each type. They count only if Wiring is nil.
	Wirings []*Wiring
	Release enqueue.Release
	// StaticMapper is nil for the release's default.
	StaticMapper *bool
}

// Pass is one run over one graph. Only Read and Unchecked are safe for concurrent use.
type Pass struct {
	Options
	Graph *graph.Graph
	Read  *Reader
	Clock
	// Report takes a finding that is complete. Nothing changes it afterwards.
	Report func(...Finding)
	// Unchecked records a question that what was read leaves open. A failed read is recorded by Read.
	Unchecked func(rule Rule, what string, err error)
	// Facts takes what a report says besides findings.
	Facts *Facts

	caches map[reflect.Type]any
	first  *Pass // if this one is on another graph
}

// Facts is what a report says besides findings and gaps.
type Facts struct {
	Logs        int
	AuditEvents int
	Terminating []Object
	Enforcement access.Enforcement
	Controllers []Controller
	// Notes are sentences that qualify the result.
	Notes []string
}

// Controller is a kind's controller. diagnose.ControllerStatus documents it.
type Controller struct {
	For                           schema.GroupKind
	Workload                      Object
	Account, State, Detail, Basis string
	Watches                       []string
	LogBytes                      int64
}

// Note adds a sentence to the notes, once.
func (f *Facts) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

// NewPass returns a pass, and the results that it fills. g is nil for rules that read no objects.
func NewPass(ctx context.Context, g *graph.Graph, opts Options) (*Pass, *Results) {
	results := &Results{ignore: opts.Ignore, byKey: map[findingKey]int{}}
	pass := &Pass{
		Options: opts, Graph: g,
		Report: results.add, Unchecked: results.addGap, Facts: &results.Facts, caches: map[reflect.Type]any{},
	}
	if g != nil {
		pass.Read = newReader(g, results.addGap)
		pass.Clock = pass.Read.clock(ctx, opts.StuckAfter)
	}
	return pass, results
}

// On returns a pass over another graph of the same source, which reports to the same results.
func (p *Pass) On(g *graph.Graph) *Pass {
	other := *p
	other.Graph, other.caches, other.first = g, map[reflect.Type]any{}, cmp.Or(p.first, p)
	return &other
}

// Wired returns a pass for each controller whose wiring is known.
func (p *Pass) Wired() (passes []*Pass) {
	if p.Wiring != nil {
		return []*Pass{p}
	}
	for _, w := range p.Wirings {
		other := p.On(p.Graph)
		other.Wiring, passes = w, append(passes, other)
	}
	return passes
}

// Run runs the analyzers in order.
func (p *Pass) Run(ctx context.Context, analyzers ...*Analyzer) error {
	for _, a := range analyzers {
		if !slices.ContainsFunc(a.Rules, func(r Rule) bool { return !slices.Contains(p.Ignore, r) }) {
			continue
		}
		if err := a.Run(ctx, p); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Cache returns the pass's one map of type M. A family declares its own M, so no other can reach it.
func Cache[M ~map[K]V, K comparable, V any](p *Pass) M {
	cache, ok := p.caches[reflect.TypeFor[M]()].(M)
	if !ok {
		cache = M{}
		p.caches[reflect.TypeFor[M]()] = cache
	}
	return cache
}

// Memo returns the value of key in the pass's M, and computes it the first time.
func Memo[M ~map[K]V, K comparable, V any](p *Pass, key K, compute func() V) V {
	cache := Cache[M](p)
	value, ok := cache[key]
	if !ok {
		value = compute()
		cache[key] = value
	}
	return value
}

// Shared is Memo for a value that does not depend on the graph.
func Shared[M ~map[K]V, K comparable, V any](p *Pass, key K, compute func() V) V {
	return Memo[M](cmp.Or(p.first, p), key, compute)
}
