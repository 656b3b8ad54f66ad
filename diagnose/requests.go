package diagnose

import (
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// cacheIgnoresNamespace is the release from which a cached Get of a cluster-scoped kind finds it under any namespace.
const cacheIgnoresNamespace = "v0.8.0"

var setReference = Remedy{
	Summary: "Set a controller reference before creating it.", Risk: Safe,
	Code: "err := controllerutil.SetControllerReference(owner, dependent, r.Scheme)",
}

func addWatch(t *kinds.Type) Remedy {
	return Remedy{Summary: "Watch the type.", Code: fmt.Sprintf("Owns(&%s{})", t.Kind), Risk: Safe}
}

func dropGenerationPredicate(s eventSource) Remedy {
	return Remedy{
		Summary: "Keep GenerationChangedPredicate off this watch. WithEventFilter puts it on every watch.", Risk: Safe,
		Code: fmt.Sprintf("%s(&%s{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{}))", s.verb, s.typ.Kind),
	}
}

func (j *journey) matchEveryOwner() Remedy {
	r := Remedy{Summary: "Make it the controller reference, with SetControllerReference, or follow every owner.", Risk: Safe}
	if r.Code = fmt.Sprintf("Owns(&%s{}, builder.MatchEveryOwner)", j.node.Type.Kind); j.release().Before("v0.15.0") {
		r.Code = fmt.Sprintf("Watches(&source.Kind{Type: &%s{}}, &handler.EnqueueRequestForOwner{OwnerType: &%s{}})", j.node.Type.Kind, j.wiring.owner.Kind)
	}
	return r
}

func (j *journey) reportNotSent(s stop) {
	f := about(requestNotSent, j.node)
	f.Summary, f.Message = fmt.Sprintf("the %s event of %s reaches no queue", j.event, j.node), s.why
	f.Consequences.Controller = fmt.Sprintf("is not woken by its %s event", j.event)
	if f.Cause = fmt.Sprint(j.node.Type, s.remedy); s.remedy.Summary != "" {
		f.Remedies = []Remedy{s.remedy}
	}
	j.add(f)
}

const clearNamespace = `// In the handler, for a cluster-scoped owner:
reconcile.Request{NamespacedName: types.NamespacedName{Name: ref.Name}}`

// reportWrongKey reports a request that has a namespace where its object has none, or the reverse.
func (p *pass) reportWrongKey(n *graph.Node, request Request) {
	f := about(requestWrongNamespace, n)
	f.Summary, f.Cause = fmt.Sprintf("the events of %s go to the wrong key", n), fmt.Sprint(n.Type, request.Kind)
	f.Message = fmt.Sprintf("the request is %s, but %s is cluster-scoped, so its key is /%s", request, request.Kind, text.Clip(request.Name))
	f.Consequences.Controller = `logs "not found", and never reconciles the owner`
	f.Remedies = []Remedy{{Summary: "Leave the namespace out of the request.", Code: clearNamespace, Risk: Safe}}
	switch {
	case request.Namespace == "":
		f.Message = fmt.Sprintf("the request is %s, but %s is namespaced", request, request.Kind)
		f.Remedies = []Remedy{{Summary: "Have the map function set the request's namespace.", Risk: Safe}}
	case p.release().KeepsNamespace():
		f.Remedies = slices.Insert(f.Remedies, 0, Remedy{Risk: Safe,
			Summary: "Move to controller-runtime v0.2.0 or later, whose handler asks the RESTMapper for the owner's scope."})
	case !p.release().Before(cacheIgnoresNamespace):
		f.Severity = Warning
		f.Consequences.Controller = "finds it all the same in its cache, but may reconcile one object under two keys at once"
	}
	p.add(f)
}

// bypass is an object that the For predicate excludes, and the events that reach it anyway.
type bypass struct {
	target *object.Object
	routes []route
}

type route struct {
	source string
	verb   string
	from   *graph.Node
}

// checkBypass notes whether the For predicate would have let the request's object through.
func (j *journey) checkBypass(target *object.Object) {
	if j.pass.wiring == nil || j.source.verb == "For" || j.wiring.sources[0].Predicate == nil {
		return
	}
	r := route{j.source.String(), j.source.verb, j.node}
	switch wanted, err := evaluate(j.wiring.sources[0].Predicate, Create, target); {
	case err != nil:
		j.note("predicate", unknown, err.Error())
		j.unchecked("the predicate of For on "+target.String(), err)
	case wanted:
		j.needed[r] = true
	default:
		j.note("predicate", stopped, fmt.Sprintf("For's predicate excludes %s, but is never asked: it is reconciled anyway", target))
		key := target.Namespace + "/" + target.Name
		if j.bypasses[key] == nil {
			j.bypasses[key] = &bypass{target: target}
		}
		if b := j.bypasses[key]; !slices.Contains(b.routes, r) {
			b.routes = append(b.routes, r)
		}
	}
}

func (p *pass) reportBypasses() {
	for _, b := range p.bypasses {
		// The route that is hardest to close decides the remedy.
		r := b.routes[max(0, slices.IndexFunc(b.routes, func(r route) bool { return p.needed[r] }))]
		f := about(predicateBypassed, &graph.Node{Object: b.target})
		f.Summary = fmt.Sprintf("%s is reconciled though the For predicate excludes it", b.target)
		f.Message = fmt.Sprintf("the For predicate excludes it, but an event on %s reaches it through %s", r.from, r.source)
		if others := len(b.routes) - 1; others > 0 {
			f.Message += ", as do the events of " + text.Count(others, "more object")
		}
		f.Consequences.Controller = "reconciles an object that belongs to another controller"
		f.Cause, f.Remedies = fmt.Sprint(r.source, p.needed[r]), bypassRemedies(r, p.needed[r], b.target.Type.Kind)
		p.add(f)
	}
}

func bypassRemedies(r route, mixed bool, kind string) []Remedy {
	inReconcile := Remedy{Risk: Safe, Summary: "Check again in Reconcile, which every request passes. Here, wanted is the For predicate's test.",
		Code: "if !wanted(&object) {\n\treturn ctrl.Result{}, nil\n}"}
	if r.verb == "Owns" {
		inReconcile.Summary += " A predicate on Owns is not enough: it sees the dependent, never the owner."
		return []Remedy{inReconcile}
	}
	inMap := Remedy{Risk: Safe, Summary: "Have the map function filter with the For predicate's test.",
		Code: fmt.Sprintf("for _, item := range list.Items { // each %s\n\tif !wanted(&item) {\n\t\tcontinue\n\t}\n\trequests = append(requests, "+
			"reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&item)})\n}", kind)}
	if mixed {
		inMap.Summary += fmt.Sprintf(" A predicate on the watch is not enough: %s also maps to objects that must be reconciled.", r.from)
		return []Remedy{inMap, inReconcile}
	}
	return []Remedy{inMap, {Risk: Safe,
		Summary: "A predicate on the watch also mends it, but only while no watched object maps to both wanted and excluded objects.",
		Code:    fmt.Sprintf("Watches(&%s{}, handler.EnqueueRequestsFromMapFunc(mapFunc),\n\tbuilder.WithPredicates(predicate.NewPredicateFuncs(ours)))", r.from.Type.Kind),
	}, inReconcile}
}
