// Package diagnose says why ownership or reconciliation is failing, and how to mend it.
//
// For each fault it gives the cause, what the garbage collector, admission and the controller's
// queue will do about it, and remedies that were checked against a model of the collector.
// It only reads. A finding is never an error, and what could not be read is never a finding.
package diagnose

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/rbaccheck"
)

// Options adjusts a diagnosis. The zero value applies every rule that needs only the graph.
type Options struct {
	// Ignore holds the IDs of rules to leave out.
	Ignore []string
	// KubectlFlags, such as "--context=prod", are added to each remedy's kubectl command.
	KubectlFlags []string
	// Subject is the controller's identity. It adds the permission checks, for the references whose
	// dependent it may write.
	Subject *rbaccheck.Subject
	// Controller is what is known of the controller's inside.
	Controller Controller
	// Logs yields log text, each with a name for findings to cite. [Run] reads each to its end, in
	// constant memory, and checks the errors that it recognises against the graph's source.
	Logs iter.Seq2[string, io.Reader]
	// StuckAfter is how long a deletion may take before it is a finding. It defaults to five minutes.
	StuckAfter *time.Duration
}

// Run applies the rules to g. A rule that has a suspect may read a few more objects from g's source.
func Run(ctx context.Context, g *ownergraph.Graph, opts Options) (*Report, error) {
	p, err := newPass(g, opts)
	if err != nil {
		return nil, err
	}
	p.checkReferences()
	p.checkCycles()
	p.checkCollections()
	p.checkDeletions(ctx)
	p.checkAPIs(ctx)
	p.checkController(ctx)
	if err := p.checkLogs(ctx); err != nil {
		return nil, err
	}
	if opts.Subject != nil {
		p.auditReferences(ctx)
		p.concludePermissions(ctx)
	}
	p.drawGraph()
	return p.finish(ctx)
}

// pass is the state of one diagnosis.
type pass struct {
	*graph.Graph
	opts   Options
	now    time.Time
	report Report

	flagged map[*graph.Edge]bool // edges with a finding
	doomed  map[*graph.Node]bool // see foresee
	handled map[handling][]enqueue.Step

	access   *access.Checker
	denials  map[denial]bool
	rbacOnly bool // the checks themselves are the result, and the reference rules do not run

	wiring     *wiring // nil if the controller's watches are not known
	bypasses   map[string]*bypass
	needed     map[route]bool // routes that also carry requests that the For predicate wants
	staleTypes map[*kinds.Type]string

	outages    map[string]bool // the APIs and webhooks that were reported
	admission  *webhookList
	mounts     map[string]map[mount][]*object.Object // Pods by namespace and claim
	lists      map[listKey]listed
	wholeLists map[source.Key]*wholeList
}

func newPass(handle *ownergraph.Graph, opts Options) (*pass, error) {
	for _, id := range opts.Ignore {
		if _, ok := catalogue()[id]; !ok {
			return nil, fmt.Errorf("no rule %q", id)
		}
	}
	if opts.Subject != nil {
		if err := access.Subject(*opts.Subject).Validate(); err != nil {
			return nil, err
		}
	}
	g := (*graph.Handle)(handle).Graph()
	p := &pass{
		Graph: g, opts: opts, now: time.Now().UTC(), access: access.New(g.Source, g.Catalog),
		report:  Report{Version: "v1", Checked: Checked{Objects: len(g.Scope)}, Findings: []Finding{}, Unchecked: []Unchecked{}},
		flagged: map[*graph.Edge]bool{}, doomed: map[*graph.Node]bool{}, handled: map[handling][]enqueue.Step{},
		denials:  map[denial]bool{},
		bypasses: map[string]*bypass{}, needed: map[route]bool{}, staleTypes: map[*kinds.Type]string{},
		outages: map[string]bool{}, mounts: map[string]map[mount][]*object.Object{},
		lists: map[listKey]listed{}, wholeLists: map[source.Key]*wholeList{},
	}
	for _, gap := range g.Gaps {
		p.report.Unchecked = append(p.report.Unchecked, Unchecked(gap))
	}
	var err error
	p.wiring, err = wire(opts.Controller, g.Catalog)
	return p, err
}

func (p *pass) ignores(rule string) bool { return slices.Contains(p.opts.Ignore, rule) }

// add records f, with its rule's severity unless it has one.
func (p *pass) add(f Finding) {
	if p.ignores(f.Rule) {
		return
	}
	f.Severity = cmp.Or(f.Severity, catalogue()[f.Rule].Severity)
	f.Cause = fmt.Sprintf("%.6x", sha256.Sum256([]byte(f.Rule+" "+cmp.Or(f.Cause, f.Message))))
	if f.Remedies == nil {
		f.Remedies = []Remedy{}
	}
	p.report.Findings = append(p.report.Findings, f)
}

// about starts a finding on n.
func about(rule string, n *graph.Node) Finding {
	f := Finding{Rule: rule, Object: objectOf(n)}
	if n.File != "" {
		f.File, f.Line = n.File, n.Line
	}
	return f
}

func (p *pass) unchecked(what string, err error) {
	p.report.Unchecked = append(p.report.Unchecked, Unchecked{What: what, Reason: source.Reason(err)})
}

func (p *pass) finish(ctx context.Context) (*Report, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &p.report
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(a.Severity.rank()-b.Severity.rank(), cmp.Compare(a.Rule, b.Rule), compareObjects(a.Object, b.Object))
	})
	slices.SortFunc(r.Unchecked, func(a, b Unchecked) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), gapRank(a)-gapRank(b), cmp.Compare(a.What, b.What))
	})
	r.Unchecked = slices.Compact(r.Unchecked)
	return r, nil
}

// gapRank puts an unread owner before the many unread types that share its reason.
func gapRank(u Unchecked) int {
	if strings.HasPrefix(u.What, "owner ") {
		return 0
	}
	return 1
}
