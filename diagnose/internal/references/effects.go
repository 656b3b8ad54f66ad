package references

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

// NeverDeletes is what the garbage collector does about a reference that it cannot resolve.
var NeverDeletes = analysis.Does("cannot resolve the reference, so it never deletes this object")

// judgement is the garbage collector's view of one list of references.
type judgement struct {
	action          collector.Action
	invalid, blocks bool
	solid           map[types.UID]bool
}

// judge looks at the list that holds e.
func judge(e *graph.Edge) *judgement {
	j := &judgement{solid: map[types.UID]bool{}}
	siblings, _ := e.Siblings()
	standings := make([]collector.Standing, len(siblings))
	for i, s := range siblings {
		if standings[i] = standingOf(s.Lookup); s.Lookup == graph.Solid {
			if j.solid[s.UID] = true; s.Owner.WaitsInForeground() {
				standings[i] = collector.Waiting
			}
		}
		j.invalid, j.blocks = j.invalid || s.State == graph.Invalid, j.blocks || s.Blocks() && s.Owner != nil
	}
	j.action = collector.Judge(standings)
	return j
}

// outcome returns what is at stake, as a format for the dependent's name, and what the garbage collector does.
func (j *judgement) outcome(e *graph.Edge) (stake string, effect analysis.Effect) {
	const (
		leaks     = "%s will never be garbage collected"
		mayDelete = "the garbage collector may delete %s"
	)
	switch n := e.Dependent; {
	case j.invalid:
		return "the API server would refuse %s", analysis.AsUsual("never sees it")
	case !n.Type.Collected:
		return "%s has an owner reference that has no effect", analysis.Does("ignores objects of this type")
	case n.Terminating() && e.Template() == nil:
		return "%s is terminating and has a broken owner reference", analysis.AsUsual("skips it, because it is already terminating")
	case j.action == collector.Retry && e.Lookup != graph.Unresolvable:
		return leaks, analysis.Does("cannot resolve another of its references, so it never deletes this object")
	case j.action == collector.Retry && j.blocks:
		return leaks, analysis.Does(NeverDeletes.Text + ". A foreground deletion of the owner never finishes")
	case j.action == collector.Retry:
		return leaks, NeverDeletes
	case j.action == collector.Delete:
		return "the garbage collector will delete %s", analysis.Does("finds no owner, so it deletes the object")
	case j.action == collector.Undecided:
		return mayDelete, analysis.Does("deletes the object, unless an owner that could not be checked exists")
	case j.action == collector.Strip && e.Lookup != graph.Solid && j.solid[e.UID]:
		return "%s will lose its owner", analysis.Does("removes this reference and the correct one with the same UID, and keeps the object")
	case j.action == collector.Strip && e.Lookup != graph.Solid:
		return "%s will lose an owner reference", analysis.Does("removes the reference, and keeps the object because it has another owner")
	case e.Lookup == graph.Unseen:
		return mayDelete, analysis.Does("asks the wrong URL for the owner, so it may delete the object or keep it forever")
	}
	return "a change to %s does not trigger a reconcile of its owner", analysis.AsUsual("resolves the reference")
}

func controllerEffect(p *analysis.Pass, e *graph.Edge) analysis.Effect {
	delivery := Deliver(p, e, OwnerType(e), false)
	switch request := delivery.Request; {
	case e.State == graph.Invalid:
		return analysis.AsUsual("gets a 422 error when it writes the object")
	case request == nil:
		return analysis.Does("gets no reconcile request when this object changes")
	case e.Owner != nil && e.Owner.Name == request.Name && e.Owner.Namespace == request.Namespace:
		return analysis.AsUsual(fmt.Sprintf("gets the request %s as usual", request))
	case e.Namesake != nil && e.State == graph.Recreated:
		return analysis.AsUsual(fmt.Sprintf("gets the request %s as usual, because it ignores UIDs", request))
	case e.Namesake != nil:
		return analysis.Does(fmt.Sprintf("gets the request %s, which is for another object", request))
	case e.Owner == nil:
		return analysis.AsUsual(fmt.Sprintf("gets the request %s, and finds no such object", request))
	default:
		return analysis.Does(fmt.Sprintf("gets the request %s, and finds no such object", request))
	}
}

func admissionEffect(e *graph.Edge) analysis.Effect {
	switch {
	case e.State == graph.Invalid:
		return analysis.AsUsual("is never reached, because validation refuses the object")
	case !e.Blocks():
		return analysis.AsUsual("accepts the reference, because it does not set blockOwnerDeletion")
	case !e.Mapping.Maps():
		return analysis.Does(`refuses such a reference ("cannot find RESTMapping") on clusters that check owner permissions, such as OpenShift`)
	}
	return analysis.AsUsual("accepts the reference, because it does not look for the owner")
}
