package gather

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds the objects that the fields of a subject name. It goes by the API conventions: a field xRef, xName
// or x.name names an object of kind X, unless a field beside it gives the kind. It reads nothing.

// lead is a link that has not been followed yet. Its key has no type if the kind is not served.
type lead struct {
	*evidence.Link
	key source.Key
}

func newLead(relation evidence.Relation, field string, key source.Key) lead {
	if !key.Type.Namespaced {
		key.Namespace = ""
	}
	return lead{&evidence.Link{Relation: relation, Field: text.Clip(field), Object: analysis.Named(key.Type, key.Namespace, key.Name)}, key}
}

// mostNames bounds the links of one object. A spec can list thousands.
const mostNames = 40

var referenceSuffix = regexp.MustCompile(`((Key)?Ref|Reference|Name)s?$`)

// fieldSet is the fields of a spec or a status.
type fieldSet struct {
	all    []object.Field
	byPath map[string]string // by parent and lower-case name
}

func fieldsOf(s *evidence.Subject, member string) fieldSet {
	set := fieldSet{slices.Collect(s.Fields(member)), map[string]string{}}
	for _, f := range set.all {
		set.byPath[f.Parent+"/"+strings.ToLower(f.Name)] = f.Value
	}
	return set
}

// beside returns a field that qualifies a name: kind beside name, or secretNamespace beside secretName.
func (set fieldSet) beside(f object.Field, name string) string {
	return set.byPath[f.Parent+"/"+strings.TrimSuffix(strings.ToLower(f.Name), "name")+name]
}

// group returns the API group that a field beside a name gives, or "".
func (set fieldSet) group(f object.Field) string {
	return cmp.Or(set.beside(f, "apigroup"), set.beside(f, "group"), strings.TrimSuffix(path.Dir(set.beside(f, "apiversion")), "."))
}

// namesIn returns the leads of a custom resource, or of a built-in object that runs no Pods.
func (g *gatherer) namesIn(s *evidence.Subject) (leads []lead) {
	spec, status := fieldsOf(s, "spec"), fieldsOf(s, "status")
	add := func(l lead, ok bool) {
		if ok && len(leads) < mostNames && l.key != source.KeyOf(s.Object) && !slices.ContainsFunc(leads, func(old lead) bool { return old.Object == l.Object }) {
			leads = append(leads, l)
		}
	}
	const mostTried = 2000
	for _, f := range spec.all[:min(len(spec.all), mostTried)] {
		add(g.reference(s, spec, f))
	}
	for _, f := range status.all {
		if l, ok := g.reference(s, status, f); ok && isAtTop(f) && s.Type.Custom() {
			l.Relation, l.Output = evidence.Records, true
			add(l, true)
		}
	}
	if s.HasSymptom() && s.Role == evidence.Named {
		for _, l := range g.awaitedIn(s, status) {
			add(l, true)
		}
	}
	for _, f := range slices.Concat(spec.all[:min(len(spec.all), mostTried)], status.all[:min(len(status.all), mostTried)]) {
		add(g.namesake(s, f))
	}
	return leads
}

// isAtTop reports whether a name is right in the status, or in a reference there, such as planRef or currentUpdate.
func isAtTop(f object.Field) bool {
	depth := strings.Count(f.Parent, "/")
	return depth == 1 || depth == 2 && f.Name == "name" && (strings.HasSuffix(f.Parent, "Ref") || strings.HasPrefix(f.Parent, "/status/current"))
}

func (g *gatherer) reference(s *evidence.Subject, set fieldSet, f object.Field) (_ lead, ok bool) {
	word := f.Name
	if isItem := strings.Trim(word, "0123456789") == ""; word == "name" || isItem {
		word = path.Base(strings.TrimRight(f.Parent, "/0123456789"))
	}
	isReference := f.Name == "name" || referenceSuffix.MatchString(word)
	if !isReference || f.Kind != '"' || len(validation.IsDNS1123Subdomain(f.Value)) > 0 || set.beside(f, "optional") == "true" {
		return lead{}, false
	}
	kind, group := set.beside(f, "kind"), set.group(f)
	noun := strings.ToLower(referenceSuffix.ReplaceAllString(word, ""))
	noun, isCurrent := strings.CutPrefix(noun, "current")
	t := g.kindNamed(s.Type, group, kind, noun)
	if t == nil {
		return g.inUnknownGroup(s, f, group, kind, noun)
	}
	key := source.Key{Type: t, Namespace: cmp.Or(set.beside(f, "namespace"), g.otherNamespace(set, t, f.Value), s.Namespace), Name: f.Value}
	l := newLead(evidence.Names, f.Path(), key)
	l.Output = knowledge.OutputField.Match(f.Path()) && s.Type.Custom() && kind == ""
	isSure := kind != "" || isCurrent || strings.Contains(word, "Ref")
	l.Guess = !isSure && t.GroupKind != kinds.Secret && t.GroupKind != kinds.ConfigMap && (s.Type.Custom() || t.Group != "")
	return l, true
}

// inUnknownGroup returns a lead if a reference would be sound but for a slip in its API group.
func (g *gatherer) inUnknownGroup(s *evidence.Subject, f object.Field, group, kind, noun string) (_ lead, ok bool) {
	meant := g.kindNamed(s.Type, "", kind, noun)
	if group == "" || g.Graph.Catalog.HasGroup(group) || meant == nil || !resembles(group, meant.Group) {
		return lead{}, false
	}
	l := newLead(evidence.Names, f.Path(), source.Key{Type: meant, Namespace: s.Namespace, Name: f.Value})
	l.Near = &evidence.Miss{Object: l.Object, Differs: evidence.InGroup}
	l.Object.APIVersion, l.Presence, l.key.Type = text.Clip(group)+"/", evidence.Absent, nil
	return l, true
}

// otherNamespace returns a namespace that the spec names elsewhere, and that has such an object. Otherwise it returns "".
func (g *gatherer) otherNamespace(set fieldSet, t *kinds.Type, name string) string {
	for _, n := range g.index().byName[name] {
		if n.Type == t && slices.ContainsFunc(set.all, func(f object.Field) bool { return f.Value == n.Namespace }) {
			return n.Namespace
		}
	}
	return ""
}

// namesake returns a lead if the value of a field, whatever that is called, is the name of one object beside s.
func (g *gatherer) namesake(s *evidence.Subject, f object.Field) (_ lead, ok bool) {
	if f.Kind != '"' || !s.Type.Custom() {
		return lead{}, false
	}
	var fits []*graph.Node
	for _, n := range g.index().byName[f.Value] {
		isData := (n.Type.GroupKind == kinds.Secret || n.Type.GroupKind == kinds.ConfigMap) && strings.HasPrefix(f.Parent, "/spec")
		isRelated := n.Type.Group == s.Type.Group && n.Type != s.Type
		// A plain word may be no name at all, unless its field is named after the kind, as pgCluster is.
		isAfterKind := isRelated && len(f.Name) > 3 && strings.HasSuffix(strings.ToLower(n.Type.Kind), strings.ToLower(f.Name))
		isName := f.Value != s.Name && strings.ContainsAny(f.Value, "-.")
		if n.Namespace == s.Namespace && n.Stored() && !n.InScope() && (isAfterKind || isName && (isRelated || isData)) {
			fits = append(fits, n)
		}
	}
	if len(fits) != 1 {
		return lead{}, false
	}
	return newLead(evidence.Names, f.Path(), source.KeyOf(fits[0].Object)), true
}

// namedBuiltins are the built-in kinds that a field can name by its last word.
var namedBuiltins = []string{
	"Secret", "ConfigMap", "ServiceAccount", "Service", "PersistentVolumeClaim", "StorageClass", "IngressClass", "Deployment", "StatefulSet",
}

// kindNamed returns the one type that a reference can mean, or nil. With no kind, a custom one must be the same operator's.
func (g *gatherer) kindNamed(own *kinds.Type, group, kind, noun string) *kinds.Type {
	_, domain, _ := strings.Cut(own.Group, ".")
	var fits, exact []*kinds.Type
	for _, t := range g.Graph.Catalog.Types {
		lower := strings.ToLower(t.Kind)
		sharesDomain := strings.Contains(domain, ".") && domain != "k8s.io" && strings.HasSuffix(t.Group, "."+domain)
		isRelated := t.Custom() && (sharesDomain || strings.HasSuffix("."+t.Group, "."+own.Group))
		isBuiltin := !t.Custom() && slices.Contains(namedBuiltins, t.Kind)
		switch {
		case group != "" && group != t.Group:
		case kind != "":
			if t.Kind == kind && (t.Custom() || isBuiltin || group != "") {
				fits = append(fits, t)
			}
			if t.Kind == kind && isRelated {
				exact = append(exact, t)
			}
		case (isRelated && t != own || isBuiltin) && (noun == lower || noun == lower+"s"):
			exact = append(exact, t)
		case isRelated && t != own && len(noun) > 3 && strings.HasSuffix(lower, noun), isBuiltin && t.Group == "" && strings.HasSuffix(noun, lower):
			fits = append(fits, t)
		}
	}
	if len(exact) == 1 {
		return exact[0]
	} else if len(exact) == 0 && len(fits) == 1 {
		return fits[0]
	}
	return nil
}

// needsOfPod returns the leads of a Pod, or of the StatefulSet that gives Pods their names in a Service.
func (g *gatherer) needsOfPod(s *evidence.Subject) (leads []lead) {
	if s.Type.GroupKind == kinds.StatefulSet && s.Owner != nil && s.Owner.Type.Custom() {
		if name := fieldsOf(s, "spec").byPath["/spec/servicename"]; name != "" {
			l := newLead(evidence.Names, "spec.serviceName", g.Read.Key(kinds.Service, s.Namespace, name))
			l.Output, l.Guess = true, true
			return []lead{l}
		}
	}
	if s.Type.GroupKind != kinds.Pod || !g.Graph.Query.Named() && s.Ready {
		return nil
	}
	pod, _ := object.Body[object.Pod](s.Object) // One that does not decode needs nothing.
	atStart := map[source.Key]bool{}
	for kind, name := range pod.ReadAtStart() {
		atStart[g.Read.Key(kind, s.Namespace, name)] = true
	}
	for kind, name := range pod.Needs() {
		key, relation := g.Read.Key(kind, s.Namespace, name), evidence.Mounts
		if atStart[key] {
			relation = evidence.ReadsAtStart
		}
		if kind != kinds.ServiceAccount && !slices.ContainsFunc(leads, func(old lead) bool { return old.key == key }) {
			leads = append(leads, newLead(relation, "spec", key))
		}
	}
	return leads
}
