// Package references holds the rules about ownerReferences themselves. They read only the graph.
package references

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Analyzer reports each broken reference under the one rule that names its cause.
var Analyzer = &analysis.Analyzer{Name: "references", Rules: slices.Collect(maps.Values(rules)), Run: run}

var rules = map[graph.State]analysis.Rule{
	graph.WrongGroup: analysis.OwnerWrongGroup, graph.VersionUnserved: analysis.OwnerVersionUnserved,
	graph.KindMisspelled: analysis.OwnerKindMisspelled, graph.KindUnknown: analysis.OwnerKindUnknown,
	graph.Missing: analysis.OwnerMissing, graph.Recreated: analysis.OwnerRecreated, graph.Misnamed: analysis.OwnerMisnamed,
	graph.CrossNamespace: analysis.OwnerCrossNamespace, graph.WrongScope: analysis.OwnerScope, graph.Invalid: analysis.ReferenceInvalid,
}

func run(_ context.Context, p *analysis.Pass) error {
	for _, n := range p.Graph.Scope {
		if n.Checked() {
			p.Report(Findings(p, FaultyEdges(n))...)
		}
	}
	for _, event := range p.Graph.NamespaceEvents {
		if !slices.ContainsFunc(p.Graph.Absent, func(a graph.Absent) bool { return a.Name == event.Object.Name }) { // That one gets object-deleted.
			p.Report(fromEvent(event))
		}
	}
	return nil
}

// Faulty reports whether e gets a finding. A terminating dependent of a deleted owner is how every
// background deletion looks.
func Faulty(e *graph.Edge) bool {
	ownerDeleted := e.State == graph.Missing || e.State == graph.Recreated
	return e.State.Broken() && (!ownerDeleted || !e.Dependent.Terminating() || e.Dependent.Planned)
}

// FaultyEdges returns the edges of n that are [Faulty].
func FaultyEdges(n *graph.Node) []*graph.Edge {
	var edges []*graph.Edge
	for i := range n.Owners {
		if e := &n.Owners[i]; Faulty(e) {
			edges = append(edges, e)
		}
	}
	return edges
}

// mostRepeats bounds how many findings of one rule repeat an object's remedies. Their patch holds
// every reference, so a report would otherwise grow with the square of the references.
const mostRepeats = 10

// Findings returns a finding for each edge. They must be faulty edges of one dependent.
func Findings(p *analysis.Pass, edges []*graph.Edge) []analysis.Finding {
	if len(edges) == 0 {
		return nil
	}
	n := edges[0].Dependent
	remedies := Remedies(p, n)
	repeats := map[graph.State]int{}
	lists := map[*object.ClaimTemplate]*judgement{}
	findings := make([]analysis.Finding, len(edges))
	for i, e := range edges {
		template := e.Template()
		if lists[template] == nil {
			lists[template] = judge(e)
		}
		stake, collector := lists[template].outcome(e)
		f := analysis.Finding{
			Rule: rules[e.State], Place: analysis.At(n.Object), Summary: fmt.Sprintf(stake, n), Message: Cause(p, e), Remedies: remedies,
			Collector: collector, Controller: controllerEffect(p, e), Admission: admissionEffect(e),
			Cause: strings.Join([]string{text.Clip(e.APIVersion), text.Clip(e.Kind), stake, remedies[0].Summary}, " "),
			Key:   fmt.Sprintf("%p", e), Edges: []*graph.Edge{e}, Identity: e.Kind + "/" + e.Name,
		}
		if template != nil {
			f.Identity += " " + template.Name
			f.Summary = fmt.Sprintf(stake, "each new PVC of "+n.String())
			f.Message = fmt.Sprintf("in volumeClaimTemplates[%d] (%s), %s", template.Index, text.Clip(template.Name), f.Message)
		}
		if repeats[e.State]++; repeats[e.State] > mostRepeats {
			f.Remedies = []analysis.Remedy{{Title: remedies[0].Title, Risk: remedies[0].Risk, Summary: "The fix of this object's first finding covers this reference too."}}
		}
		if e.Mapping.Fit == kinds.LowerCase && e.State == graph.KindMisspelled {
			f.Severity = analysis.Warning
		}
		findings[i] = f
	}
	return findings
}

// UseFinalizer is the way to tie objects that a reference cannot.
var UseFinalizer = analysis.CodeChange("Do not set this owner reference. Label the dependent, and delete it in a finalizer of the owner.", "")

// fromEvent reports the garbage collector's Event about an object that no longer exists.
func fromEvent(e graph.NamespaceEvent) analysis.Finding {
	o := analysis.Object{APIVersion: e.Object.APIVersion, Kind: e.Object.Kind, Namespace: e.Object.Namespace, Name: e.Object.Name, UID: e.Object.UID}
	f := analysis.Finding{
		Rule: analysis.OwnerCrossNamespace, Severity: analysis.Warning, Place: analysis.At(e.Event), Summary: o.String() + " was deleted", Cause: "deleted " + o.Kind,
		Message:   fmt.Sprintf("an Event from the garbage collector says that its owner %s was in another namespace", e.Owner),
		Collector: analysis.Does("deletes such an object each time it is created"), Remedies: []analysis.Remedy{UseFinalizer},
	}
	if f.Object = o; o.Namespace == "" {
		f.Rule, f.Collector = analysis.OwnerScope, analysis.Does("never deletes such an object, so something else did")
		f.Message = fmt.Sprintf("an Event from the garbage collector says that it was cluster-scoped and its owner %s was namespaced", e.Owner)
	}
	if e.Unseen {
		f.Summary, f.Cause = o.String()+" has had an owner outside its namespace", "unseen "+o.Kind
		f.Message += ". Whether the object still exists could not be checked"
		if o.Namespace == "" {
			f.Summary, f.Collector = o.String()+" has had a namespaced owner", NeverDeletes
		}
	}
	return f
}
