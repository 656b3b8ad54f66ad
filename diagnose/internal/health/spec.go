package health

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds the objects that a spec names.

// input is an object that a field of the spec names.
type input struct {
	source.Key
	field string
	// output is whether the controller probably writes it.
	output bool
}

var referenceSuffix = regexp.MustCompile(`(Ref|Reference|Name)s?$`)

// inputs goes by the API conventions: a field xRef, xName or x.name names an object of kind X, unless a field beside it gives the kind.
func (e *exam) inputs() (all []input) {
	const most = 10
	fields := slices.Collect(e.status.Fields("spec"))
	beside := func(f object.Field, name string) string {
		prefix := strings.TrimSuffix(strings.TrimSuffix(f.Name, "name"), "Name")
		if i := slices.IndexFunc(fields, func(other object.Field) bool {
			return other.Parent == f.Parent && strings.EqualFold(other.Name, prefix+name)
		}); i >= 0 {
			return fields[i].Value
		}
		return ""
	}
	for _, f := range fields {
		word := f.Name
		if f.Name == "name" {
			word = path.Base(strings.TrimRight(f.Parent, "/0123456789"))
		} else if !referenceSuffix.MatchString(word) {
			continue
		}
		if f.Kind != '"' || len(validation.IsDNS1123Subdomain(f.Value)) > 0 || len(all) == most || beside(f, "optional") == "true" {
			continue
		}
		if t := e.kindNamed(beside(f, "kind"), strings.ToLower(referenceSuffix.ReplaceAllString(word, ""))); t != nil {
			in := input{source.Key{Type: t, Name: f.Value}, text.Clip(f.Path()), outputField.MatchString(f.Path())}
			if t.Namespaced {
				in.Namespace = cmp.Or(beside(f, "namespace"), e.otherNamespace(fields, in), e.node.Namespace)
			}
			if t.Namespaced == (in.Namespace != "") && !slices.ContainsFunc(all, func(other input) bool { return other.Key == in.Key }) {
				all = append(all, in)
			}
		}
	}
	return append(all, e.namesakes(slices.AppendSeq(fields, e.status.Fields("status")), all)...)
}

// otherNamespace returns a namespace that any field of the spec holds, and in which the input exists, or "".
func (e *exam) otherNamespace(fields []object.Field, in input) string {
	for n := range e.Graph.Loaded() {
		if n.Type == in.Type && n.Name == in.Name && slices.ContainsFunc(fields, func(f object.Field) bool { return f.Value == n.Namespace }) {
			return n.Namespace
		}
	}
	return ""
}

// namesakes returns the objects of the same API group and namespace whose name is the value of a field, whatever that is called.
func (e *exam) namesakes(fields []object.Field, known []input) (all []input) {
	const most = 5
	byName := map[string][]*graph.Node{}
	for n := range e.Graph.Loaded() {
		if n.Type.Group == e.node.Type.Group && n.Type != e.node.Type && n.Namespace == e.node.Namespace && n.Name != e.node.Name && n.Stored() {
			byName[n.Name] = append(byName[n.Name], n)
		}
	}
	for _, f := range fields {
		if named := byName[f.Value]; len(named) == 1 && len(all) < most && strings.ContainsAny(f.Value, "-.") {
			if key := source.KeyOf(named[0].Object); !named[0].InScope() && !slices.ContainsFunc(known, func(in input) bool { return in.Key == key }) {
				all = append(all, input{Key: key, field: text.Clip(f.Path())})
			}
			delete(byName, f.Value)
		}
	}
	return all
}

// kindNamed returns the one type that a reference can mean, or nil. Without a kind, that is a Secret, a ConfigMap or one of the same operator.
func (e *exam) kindNamed(kind, word string) *kinds.Type {
	_, domain, _ := strings.Cut(e.node.Type.Group, ".")
	var fits []*kinds.Type
	for _, t := range e.Graph.Catalog.Types {
		lower := strings.ToLower(t.Kind)
		related := t.Group == e.node.Type.Group || strings.Count(domain, ".") > 0 && domain != "k8s.io" && strings.HasSuffix(t.Group, "."+domain)
		data := t.GroupKind == kinds.Secret || t.GroupKind == kinds.ConfigMap
		if kind != "" && t.Kind == kind && (t.Custom() || data) ||
			kind == "" && (related && t != e.node.Type && len(word) > 3 && strings.HasSuffix(lower, word) || data && strings.HasSuffix(strings.TrimSuffix(word, "key"), lower)) {
			fits = append(fits, t)
		}
	}
	if len(fits) != 1 {
		return nil
	}
	return fits[0]
}
