package references

import (
	"fmt"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Cause says what is wrong with a faulty reference.
func Cause(p *analysis.Pass, e *graph.Edge) string {
	apiVersion, kind, owner := text.Clip(e.APIVersion), text.Clip(e.Kind), e.Owner
	switch e.State {
	case graph.Invalid:
		return fmt.Sprintf("owner reference %d is invalid: %s", e.Index()+1, e.Err)
	case graph.WrongGroup:
		if owner != nil {
			return fmt.Sprintf("its owner reference has apiVersion %s, but %s is in %s", apiVersion, seenFrom(e.Dependent, owner), owner.Type.APIVersion())
		}
		return "its owner reference has the wrong apiVersion. " + text.Sentence(WrongGroup(p, e.Mapping)) + ownerStatus(e)
	case graph.VersionUnserved:
		return fmt.Sprintf("its owner reference has apiVersion %s, which is not served. ", apiVersion) + text.Sentence(ServedAs(e.Mapping.Types[0])) + ownerStatus(e)
	case graph.KindMisspelled:
		t := e.OwnerType()
		return fmt.Sprintf("its owner reference has kind %q, but the kind is %s (%s).", kind, t.Kind, t.APIVersion()) + ownerStatus(e)
	case graph.KindUnknown:
		if !p.Graph.Catalog.Complete {
			return fmt.Sprintf("its owner reference has apiVersion %s, but the core group has no kind %s. The files do not show which group has it", apiVersion, kind)
		}
		return fmt.Sprintf("no API group has its owner's kind, %s (%s). The CRD was deleted or never installed", kind, apiVersion)
	case graph.Missing:
		return fmt.Sprintf("its owner %s does not exist", e.Ref)
	case graph.Recreated:
		if e.Namesake.IsNew() {
			return fmt.Sprintf("its owner %s will get a new UID from the API server. The reference has %s", e.Namesake, text.Clip(string(e.UID)))
		}
		return fmt.Sprintf("its owner %s was recreated with a new UID. The reference has %s, and the owner has %s", e.Namesake, text.Clip(string(e.UID)), e.Namesake.UID)
	case graph.Misnamed:
		return fmt.Sprintf("its owner reference names %s, but has the UID of %s", Quoted(e), owner)
	case graph.CrossNamespace:
		return fmt.Sprintf("its owner %s is in namespace %s, not in %s. An owner reference cannot cross namespaces", owner, owner.Namespace, e.Dependent.Namespace)
	}
	if owner != nil {
		return "it is cluster-scoped, but its owner is " + seenFrom(e.Dependent, owner)
	}
	return fmt.Sprintf("it is cluster-scoped, but its owner %s is of a namespaced kind", e.Ref)
}

// WrongGroup says in which groups a kind is served instead.
func WrongGroup(p *analysis.Pass, m kinds.Mapping) string {
	var groups []string
	for _, t := range m.Types {
		groups = append(groups, t.APIVersion())
	}
	written := text.Clip(m.Written.GroupVersion().String())
	problem := fmt.Sprintf("the kind %s is in %s, not in %s", m.Written.Kind, text.List(groups, 3), written)
	if !p.Graph.Catalog.HasGroup(m.Written.Group) && strings.Contains(m.Written.Group, ".") {
		problem += fmt.Sprintf(" (or the CRD of %s was deleted)", written)
	}
	return problem
}

// ServedAs names the preferred version of t.
func ServedAs(t *kinds.Type) string { return t.Kind + " is served as " + t.APIVersion() }

// ownerStatus says, for a reference that does not map, what else is wrong with it.
func ownerStatus(e *graph.Edge) string {
	switch {
	case e.Owner != nil && e.Owner.Name == e.Name && e.Dependent.CanReach(e.Owner):
		return ""
	case e.Owner != nil:
		return " Its UID belongs to " + seenFrom(e.Dependent, e.Owner)
	case e.Namesake != nil:
		return fmt.Sprintf(" Also, %s has another UID", e.Namesake)
	case e.Err != nil:
		return " Whether the owner exists could not be checked"
	case e.Dependent.Namespace == "" && e.OwnerType().Namespaced:
		return " Also, that kind is namespaced and cannot own a cluster-scoped object"
	}
	return fmt.Sprintf(" Also, the owner %q does not exist", text.Clip(e.Name))
}

// seenFrom names n, with its namespace unless that is from's.
func seenFrom(from, n *graph.Node) string {
	if from.CanReach(n) {
		return n.String()
	}
	return fmt.Sprintf("%s in namespace %s", n, n.Namespace)
}

// Quoted names a reference's target so that an odd name cannot pass for our own words.
func Quoted(e *graph.Edge) string {
	if strings.ContainsAny(e.Name, " '\"/") || !text.Printable(e.Name) {
		return fmt.Sprintf("%s %q", text.Clip(e.Kind), text.Clip(e.Name))
	}
	return e.String()
}
