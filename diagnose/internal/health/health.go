// Package health starts from an object, as a person on call does. It reads what the object says, finds
// its controller, asks whether that can work, reads its logs, and names one cause.
package health

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Analyzer examines the custom resources in scope. Without a named target its findings are at most warnings.
var Analyzer = &analysis.Analyzer{Name: "health", Rules: slices.Collect(maps.Keys(analysis.Pages())), Run: run}

const (
	// mostRead bounds the relatives of named objects that are read one by one.
	mostRead = 300
	// mostExamined bounds the objects of a sweep whose controller, log and Events are read.
	mostExamined = 50
)

func run(ctx context.Context, p *analysis.Pass) error {
	if !p.Graph.Query.Named() {
		sweep(ctx, p)
		return nil
	}
	below := dependentsOf(p.Graph, p.Graph.Targets)
	unhealthy := checkDependents(ctx, p, below)
	checkAutoscalers(ctx, p, slices.Concat(p.Graph.Targets, below))
	checkRecreations(ctx, p, slices.DeleteFunc(slices.Concat(p.Graph.Targets, below), func(n *graph.Node) bool { return unhealthy[n] }))
	// Dependents come first, because one that fails explains an owner that waits for it.
	var nodes []*graph.Node
	above := controllersOf(p.Graph.Targets)
	for _, n := range slices.Concat(above, p.Graph.Targets, below) {
		if n.Stored() && (n.Type.Custom() || n.Terminating() && len(n.Finalizers) > 0) && !slices.Contains(nodes, n) && len(nodes) < mostRead {
			nodes = append(nodes, n)
		}
	}
	statuses := readAll(ctx, p, nodes)
	for i, n := range slices.Backward(nodes) {
		if statuses[i] != nil {
			e := newExam(p, n, statuses[i], unhealthy)
			e.writesTarget = slices.Contains(above, n)
			if at := slices.Index(nodes, controllerOf(n)); at >= 0 && statuses[at] != nil {
				e.underReady = statuses[at].Ready && !n.IsTarget()
			}
			findings := e.examine(ctx)
			if slices.ContainsFunc(findings, func(f analysis.Finding) bool {
				return f.Severity != analysis.Info && f.Rule != analysis.WatchMissing && f.Rule != analysis.OwnerNotController
			}) {
				unhealthy[n] = true
			}
			p.Report(findings...)
		}
	}
	for _, n := range p.Graph.Targets {
		checkOwnership(ctx, p, n)
		checkScaling(ctx, p, n)
	}
	return nil
}

// readAll returns nil for an object that could not be read, or has just been deleted.
func readAll(ctx context.Context, p *analysis.Pass, nodes []*graph.Node) []*status.Status {
	return source.Each(nodes, func(n *graph.Node) *status.Status {
		need := analysis.Optional
		if n.IsTarget() && n.Type.Custom() {
			need = analysis.Need{Rule: analysis.ReconcileFailing, What: "the status of " + n.String()}
		}
		o, err := p.Read.Get(ctx, need, source.KeyOf(n.Object), object.Summary)
		if err != nil {
			return nil
		}
		return status.Read(o)
	})
}

// dependentsOf returns what is in scope below the roots, nearest first.
func dependentsOf(g *graph.Graph, roots []*graph.Node) []*graph.Node {
	all, seen := slices.Clone(roots), map[*graph.Node]bool{}
	for i := 0; i < len(all); i++ {
		for _, e := range all[i].SortedDependents() {
			if d := e.Dependent; e.State == graph.Found && d.InScope() && !d.IsTarget() && !seen[d] {
				seen[d], all = true, append(all, d)
			}
		}
		for _, inside := range slices.SortedFunc(slices.Values(g.Contents(all[i])), graph.Compare) {
			if all[i].Terminating() && inside.Terminating() && !seen[inside] {
				seen[inside], all = true, append(all, inside)
			}
		}
	}
	return all[len(roots):]
}

// controllersOf returns the nearest custom resource above each built-in root: its controller writes that object.
func controllersOf(roots []*graph.Node) (owners []*graph.Node) {
	for _, n := range roots {
		for steps := 0; n != nil && !n.Type.Custom() && steps < 5; steps++ {
			if n = controllerOf(n); n != nil && n.Type.Custom() && n.InScope() {
				owners = append(owners, n)
			}
		}
	}
	return owners
}

func controllerOf(n *graph.Node) *graph.Node {
	for _, e := range n.References() {
		if e.Controls() && e.State == graph.Found {
			return e.Owner
		}
	}
	return nil
}

// sweep reads nothing more unless an object has a symptom.
func sweep(ctx context.Context, p *analysis.Pass) {
	var nodes []*graph.Node
	for _, n := range p.Graph.Targets {
		if n.Type.Custom() && n.Stored() {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, graph.Compare)
	examined := 0
	for _, n := range nodes {
		o := n.Object
		if !p.Graph.Query.Sweeps() { // The targets of a type or a label were listed without their status.
			o = listed(ctx, p, n)
		}
		e := newExam(p, n, status.Read(o), nil)
		if !e.overdue() && !e.status.Fails() || e.untouched() && !e.othersHaveStatus(ctx) {
			continue
		}
		var findings []analysis.Finding
		if examined++; examined <= mostExamined {
			if e.status = cmp.Or(readAll(ctx, p, []*graph.Node{n})[0], e.status); e.overdue() || e.status.Fails() {
				findings = e.examine(ctx)
			}
		} else if findings = e.fromStatusAlone(); examined == mostExamined+1 {
			p.Facts.Note("Only for the first %d objects with a symptom were the controller, its log and the Events read. Name an object to get its cause.", mostExamined)
		}
		p.Report(findings...)
	}
}

type briefs map[source.Key]map[source.Key]*object.Object

// inBrief lists a type in a namespace or, with "", in all.
func inBrief(ctx context.Context, p *analysis.Pass, need analysis.Need, t *kinds.Type, namespace string) map[source.Key]*object.Object {
	return analysis.Memo[briefs](p, source.Key{Type: t, Namespace: namespace}, func() map[source.Key]*object.Object {
		listing, _ := p.Read.List(ctx, need, source.Selection{Type: t, Namespace: namespace, Depth: object.Brief})
		byKey := map[source.Key]*object.Object{}
		for _, o := range listing.Objects {
			byKey[source.KeyOf(o)] = o
		}
		return byKey
	})
}

func listed(ctx context.Context, p *analysis.Pass, n *graph.Node) *object.Object {
	need := analysis.Need{Rule: analysis.ReconcileFailing, What: "the status of " + n.Type.String()}
	return cmp.Or(inBrief(ctx, p, need, n.Type, p.Graph.Query.Namespace)[source.KeyOf(n.Object)], n.Object)
}
