package diagnose

import (
	"fmt"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

func ruleOf(s graph.State) string {
	switch s {
	case graph.WrongGroup:
		return ownerWrongGroup
	case graph.VersionUnserved:
		return ownerVersionUnserved
	case graph.KindMisspelled:
		return ownerKindMisspelled
	case graph.KindUnknown:
		return ownerKindUnknown
	case graph.Missing:
		return ownerMissing
	case graph.Recreated:
		return ownerRecreated
	case graph.Misnamed:
		return ownerMisnamed
	case graph.CrossNamespace:
		return ownerCrossNamespace
	case graph.WrongScope:
		return ownerScope
	case graph.Invalid:
		return referenceInvalid
	}
	return ""
}

// faulty reports whether e gets a finding. A terminating dependent of an owner that is gone is how
// every background deletion looks.
func faulty(e *graph.Edge) bool {
	ownerGone := e.State == graph.Missing || e.State == graph.Recreated
	return e.State.Broken() && (!ownerGone || !e.Dependent.Terminating())
}

func faultyEdges(n *graph.Node) []*graph.Edge {
	var edges []*graph.Edge
	for i := range n.Owners {
		if e := &n.Owners[i]; faulty(e) {
			edges = append(edges, e)
		}
	}
	return edges
}

func (p *pass) checkReferences() {
	var nodes []*graph.Node
	for _, n := range p.Scope {
		if !n.Checked() {
			continue
		}
		p.report.Checked.References += len(n.Owners)
		if len(faultyEdges(n)) > 0 {
			nodes = append(nodes, n)
		}
	}
	p.foresee(nodes)
	for _, n := range nodes {
		p.reportReferences(n, faultyEdges(n))
	}
}

// mostRepeats bounds how many findings of one rule repeat an object's remedies. Their patch holds
// every reference, so a report would otherwise grow with the square of the references.
const mostRepeats = 10

// reportReferences reports some of n's faulty edges. n must have been through foresee.
func (p *pass) reportReferences(n *graph.Node, edges []*graph.Edge) {
	remedies := p.mend(n)
	repeats := map[graph.State]int{}
	for _, e := range edges {
		f := about(ruleOf(e.State), n)
		fate, collector := p.fate(e)
		f.Summary, f.Message, f.Remedies = fmt.Sprintf("%s %s", n, fate), p.problem(e), remedies
		if repeats[e.State]++; repeats[e.State] > mostRepeats {
			f.Remedies = []Remedy{{Summary: "The remedies of this object's first finding mend this reference too.", Risk: remedies[0].Risk}}
		}
		f.Consequences = Consequences{Collector: collector, Controller: p.controllerDoes(e), Admission: admissionDoes(e)}
		f.Cause = strings.Join([]string{n.Type.String(), text.Clip(e.APIVersion), text.Clip(e.Kind), fate, remedies[0].Summary}, " ")
		if e.Mapping.Fit == kinds.LowerCase && e.State == graph.KindMisspelled {
			f.Severity = Warning
		}
		p.add(f)
		p.flagged[e] = !p.ignores(f.Rule)
	}
}

// problem names the cause of a faulty reference.
func (p *pass) problem(e *graph.Edge) string {
	problem := p.cause(e)
	if t := e.Template(); t != nil {
		return fmt.Sprintf("in volumeClaimTemplates[%d] (%s): %s", t.Index, text.Clip(t.Name), problem)
	}
	return problem
}

func (p *pass) cause(e *graph.Edge) string {
	apiVersion, kind, owner := text.Clip(e.APIVersion), text.Clip(e.Kind), e.Owner
	switch e.State {
	case graph.Invalid:
		return fmt.Sprintf("reference %d is invalid: %s", e.Index()+1, e.Err)
	case graph.WrongGroup:
		if owner != nil {
			return fmt.Sprintf("the reference says %s, but that UID is the %s %s", apiVersion, owner.Type.APIVersion(), seenFrom(e.Dependent, owner))
		}
		return fmt.Sprintf("%s%s", p.wrongGroup(e.Mapping), ownerStatus(e))
	case graph.VersionUnserved:
		return unserved(e.Mapping) + ownerStatus(e)
	case graph.KindMisspelled:
		meant := meantType(e)
		return fmt.Sprintf("the reference says kind %q, but the kind is %s (%s)%s", kind, meant.Kind, meant.APIVersion(), ownerStatus(e))
	case graph.KindUnknown:
		if !p.Catalog.Complete {
			return fmt.Sprintf("the reference says %s, but the core group has no kind %s; the files do not show which group has", apiVersion, kind)
		}
		return fmt.Sprintf("no API group has the kind %s (%s): its CRD was removed or never installed", kind, apiVersion)
	case graph.Missing:
		return fmt.Sprintf("its owner %s does not exist", e.Ref)
	case graph.Recreated:
		if e.Namesake.IsNew() {
			return fmt.Sprintf("the server will give %s a new UID, not the %s that the reference holds", e.Namesake, text.Clip(string(e.UID)))
		}
		return fmt.Sprintf("%s was made again: its UID is %s, but the reference holds %s", e.Namesake, e.Namesake.UID, text.Clip(string(e.UID)))
	case graph.Misnamed:
		return fmt.Sprintf("the reference says %s, but that UID is %s", quoted(e), owner)
	case graph.CrossNamespace:
		return fmt.Sprintf("its owner %s is in namespace %s, and a reference cannot leave namespace %s", owner, owner.Namespace, e.Dependent.Namespace)
	}
	if owner != nil {
		return "it is cluster-scoped, but its owner is " + seenFrom(e.Dependent, owner)
	}
	return fmt.Sprintf("it is cluster-scoped, but its owner %s is of a namespaced kind", e.Ref)
}

func (p *pass) wrongGroup(m kinds.Mapping) string {
	var groups []string
	for _, t := range m.Types {
		groups = append(groups, t.APIVersion())
	}
	written := text.Clip(m.Written.GroupVersion().String())
	problem := fmt.Sprintf("%s has no kind %s; it is in %s", written, m.Written.Kind, text.List(groups, 3))
	if !p.Catalog.HasGroup(m.Written.Group) && strings.Contains(m.Written.Group, ".") {
		problem += fmt.Sprintf(" (or the CRD of %s was removed)", written)
	}
	return problem
}

func unserved(m kinds.Mapping) string {
	t := m.Types[0]
	return fmt.Sprintf("version %s is not served; %s is served as %s", text.Clip(m.Written.Version), t.Kind, t.APIVersion())
}

// ownerStatus says, for a reference that does not map, whether there is an owner to point it at.
func ownerStatus(e *graph.Edge) string {
	switch {
	case e.Owner != nil && e.Owner.Name == e.Name && e.Dependent.CanReach(e.Owner):
		return ""
	case e.Owner != nil:
		return "; that UID is " + seenFrom(e.Dependent, e.Owner)
	case e.Namesake != nil:
		return fmt.Sprintf("; also, %s has another UID", e.Namesake)
	case e.Err != nil:
		return "; whether the owner exists could not be checked"
	case e.Dependent.Namespace == "" && meantType(e).Namespaced:
		return "; also, that kind is namespaced and cannot own a cluster-scoped object"
	}
	return fmt.Sprintf("; also, the owner %q does not exist", text.Clip(e.Name))
}

// meantType returns the type that the author of a reference most likely meant, or nil.
func meantType(e *graph.Edge) *kinds.Type {
	switch {
	case e.State == graph.Found:
		return e.Mapping.Types[0]
	case e.Owner != nil:
		return e.Owner.Type
	case e.Namesake != nil:
		return e.Namesake.Type
	case len(e.Mapping.Types) > 0 && e.Mapping.Fit != kinds.Undecided:
		return e.Mapping.Types[0]
	}
	return nil
}

// seenFrom names n, with its namespace unless that is from's.
func seenFrom(from, n *graph.Node) string {
	if from.CanReach(n) {
		return n.String()
	}
	return fmt.Sprintf("%s in namespace %s", n, n.Namespace)
}

// quoted names a reference's target so that an odd name cannot pass for our own words.
func quoted(e *graph.Edge) string {
	if strings.ContainsAny(e.Name, " '\"/") || !text.Printable(e.Name) {
		return fmt.Sprintf("%s %q", text.Clip(e.Kind), text.Clip(e.Name))
	}
	return e.String()
}

// checkCollections reports the collector's Events about objects that are gone.
func (p *pass) checkCollections() {
	for _, c := range p.Collected {
		o := Object{APIVersion: c.Object.APIVersion, Kind: c.Object.Kind, Namespace: c.Object.Namespace, Name: c.Object.Name, UID: c.Object.UID}
		f := Finding{
			Rule: ownerCrossNamespace, Severity: Warning, Object: o, Summary: o.String() + " is gone", Cause: "gone " + o.Kind,
			Message:      fmt.Sprintf("it is gone; the collector's Event says that its owner %s was in another namespace", c.Owner),
			Consequences: Consequences{Collector: "deletes such an object each time it is written"},
			Remedies:     []Remedy{{Summary: "Have whatever writes it leave the reference out, then create it again.", Risk: Safe}},
		}
		if o.Namespace == "" {
			f.Rule, f.Consequences.Collector = ownerScope, "never collects such an object; something else deleted it"
			f.Message = fmt.Sprintf("it is gone; the collector's Event says that it was cluster-scoped and its owner %s was not", c.Owner)
		}
		if c.Event.File != "" {
			f.File, f.Line = c.Event.File, c.Event.Line
		}
		p.add(f)
	}
}
