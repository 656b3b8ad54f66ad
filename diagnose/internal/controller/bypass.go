package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// bypasses are the objects that the For predicate excludes, and the events that reach them anyway.
type bypasses struct {
	routes map[*object.Object][]route
	needed map[route]bool // routes that also carry requests that the For predicate wants
}

type route struct {
	watch  string
	method analysis.Method
	from   *graph.Node
}

func newBypasses() *bypasses {
	return &bypasses{routes: map[*object.Object][]route{}, needed: map[route]bool{}}
}

// checkBypass notes whether the For predicate would have let the request's object through.
func (t *eventTrace) checkBypass(target *object.Object) {
	if t.pass.Wiring == nil || t.watch.Method == analysis.For || t.wiring.Watches[0].Predicate == nil {
		return
	}
	r := route{t.watch.String(), t.watch.Method, t.node}
	switch wanted, err := evaluate(t.wiring.Watches[0], Create, target); {
	case errors.Is(err, analysis.ErrUnsure):
	case err != nil:
		t.note("predicate", unchecked, err.Error())
		t.pass.Unchecked(analysis.PredicateBypassed, "the predicate of For on "+target.String(), err)
	case wanted:
		t.bypasses.needed[r] = true
	default:
		t.note("predicate", stopped, fmt.Sprintf("the For predicate excludes %s, but it does not see requests, so the object is reconciled", target))
		if routes := t.bypasses.routes[target]; !slices.Contains(routes, r) {
			t.bypasses.routes[target] = append(routes, r)
		}
	}
}

// mayBeBypassed reports an object that For excludes, if the source has a map function that does not.
func mayBeBypassed(ctx context.Context, p *analysis.Pass, n *graph.Node) []analysis.Finding {
	i := slices.IndexFunc(p.Wiring.Watches, func(w analysis.Watch) bool { return w.SkipsFilter })
	if i < 0 || p.Wiring.Watches[0].Predicate == nil {
		return nil
	}
	full := readFull(ctx, p, n)
	if full == nil {
		return nil
	}
	if wanted, err := evaluate(p.Wiring.Watches[0], Create, full); wanted || err != nil {
		return nil
	}
	w := p.Wiring.Watches[i]
	return []analysis.Finding{{
		Rule: analysis.PredicateBypassed, Severity: analysis.Warning, Place: analysis.At(n.Object),
		Summary: fmt.Sprintf("%s can be reconciled, although the For predicate excludes it", n),
		Message: fmt.Sprintf("neither the map function of %s nor Reconcile repeats the test", w),
		Cause:   w.String(), Remedies: bypassRemedies(route{watch: w.String(), method: w.Method}, true),
	}}
}

func (b *bypasses) findings() (findings []analysis.Finding) {
	for target, routes := range b.routes {
		// The route that is hardest to close decides the remedy.
		r := routes[max(0, slices.IndexFunc(routes, func(r route) bool { return b.needed[r] }))]
		f := analysis.Finding{
			Rule: analysis.PredicateBypassed, Place: analysis.At(target), Summary: fmt.Sprintf("%s is reconciled, although the For predicate excludes it", target),
			Message:    fmt.Sprintf("an event on %s reaches it through %s", r.from, r.watch),
			Controller: analysis.Does("reconciles an object that belongs to another controller"),
			Cause:      fmt.Sprint(r.watch, b.needed[r]), Remedies: bypassRemedies(r, b.needed[r]),
		}
		if others := len(routes) - 1; others > 0 {
			f.Message += ". So do the events of " + text.Count(others, "more object")
		}
		findings = append(findings, f)
	}
	return findings
}

func bypassRemedies(r route, mixed bool) []analysis.Remedy {
	inReconcile := analysis.CodeChange("Repeat the test of the For predicate in Reconcile, which every request passes.", "if !wanted(&object) {\n\treturn ctrl.Result{}, nil\n}")
	if r.method == analysis.Owns {
		inReconcile.Summary += " A predicate on Owns is not enough: it sees the dependent, never the owner."
		return []analysis.Remedy{inReconcile}
	}
	inMap := analysis.CodeChange("Repeat the test of the For predicate in the map function.",
		"for _, item := range list.Items {\n\tif wanted(&item) {\n\t\trequests = append(requests, reconcile.Request{\n\t\t\tNamespacedName: client.ObjectKeyFromObject(&item),\n\t\t})\n\t}\n}")
	if mixed {
		inMap.Summary += fmt.Sprintf(" A predicate on the watch is not enough: %s also maps to objects that must be reconciled.", r.from)
		return []analysis.Remedy{inMap, inReconcile}
	}
	return []analysis.Remedy{inMap, analysis.CodeChange("A predicate on the watch also fixes it, but only while no watched object maps to both wanted and excluded objects.",
		fmt.Sprintf("Watches(&%s{},\n\thandler.EnqueueRequestsFromMapFunc(mapFunc),\n\tbuilder.WithPredicates(predicate.NewPredicateFuncs(ours)))", r.from.Type.Kind)), inReconcile}
}
