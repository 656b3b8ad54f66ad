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
	// guess is whether the field may hold some other name, such as that of a database.
	guess bool
}

var referenceSuffix = regexp.MustCompile(`((Key)?Ref|Reference|Name)s?$`)

// inputs goes by the API conventions: a field xRef, xName or x.name names an object of kind X, unless a field beside it gives the kind.
func (e *exam) inputs() []input {
	if e.named == nil {
		fields := slices.Collect(e.status.Fields("spec"))
		all := e.references(fields)
		e.named = new(append(all, e.namesakes(slices.AppendSeq(fields, e.status.Fields("status")), all)...))
	}
	return *e.named
}

func (e *exam) references(fields []object.Field) (all []input) {
	const most, mostTried = 10, 200
	byPath, values, tried := map[string]string{}, map[string]bool{}, 0
	for _, f := range fields {
		byPath[f.Parent+"/"+strings.ToLower(f.Name)], values[f.Value] = f.Value, true
	}
	for _, f := range fields {
		beside := func(name string) string {
			return byPath[f.Parent+"/"+strings.TrimSuffix(strings.ToLower(f.Name), "name")+name]
		}
		word := f.Name
		if f.Name == "name" {
			word = path.Base(strings.TrimRight(f.Parent, "/0123456789"))
		} else if !referenceSuffix.MatchString(word) {
			continue
		}
		if tried++; tried > mostTried || len(all) == most {
			break
		}
		if f.Kind != '"' || len(validation.IsDNS1123Subdomain(f.Value)) > 0 || beside("optional") == "true" {
			continue
		}
		group := cmp.Or(beside("apigroup"), beside("group"), strings.TrimSuffix(path.Dir(beside("apiversion")), "."))
		t := e.kindNamed(group, beside("kind"), strings.ToLower(referenceSuffix.ReplaceAllString(word, "")))
		if t == nil {
			continue
		}
		in := input{source.Key{Type: t, Name: f.Value}, text.Clip(f.Path()), outputField.MatchString(f.Path()), beside("kind") == "" && t.Custom() && !strings.Contains(word, "Ref")}
		if t.Namespaced {
			in.Namespace = cmp.Or(beside("namespace"), e.otherNamespace(values, in.Key), e.node.Namespace)
		}
		if t.Namespaced == (in.Namespace != "") && !slices.ContainsFunc(all, func(other input) bool { return other.Key == in.Key }) {
			all = append(all, in)
		}
	}
	return all
}

// otherNamespace returns one of the values, if that is a namespace with an object of that type and name. Otherwise it returns "".
func (e *exam) otherNamespace(values map[string]bool, key source.Key) string {
	for n := range e.Graph.Loaded() {
		if n.Type == key.Type && n.Name == key.Name && values[n.Namespace] {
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

// kindNamed returns the one type that a reference can mean, if that is a Secret, a ConfigMap or a custom one. Without a kind, it must be the same operator's.
func (e *exam) kindNamed(group, kind, word string) *kinds.Type {
	_, domain, _ := strings.Cut(e.node.Type.Group, ".")
	isData := func(t *kinds.Type) bool { return t.GroupKind == kinds.Secret || t.GroupKind == kinds.ConfigMap }
	var fits []*kinds.Type
	for _, t := range e.Graph.Catalog.Types {
		lower := strings.ToLower(t.Kind)
		related := t.Group == e.node.Type.Group || strings.Contains(domain, ".") && domain != "k8s.io" && strings.HasSuffix(t.Group, "."+domain)
		byWord := related && t != e.node.Type && len(word) > 3 && strings.HasSuffix(lower, word) || isData(t) && strings.HasSuffix(word, lower) || !t.Custom() && word == lower
		if t.Kind == kind && cmp.Or(group, t.Group) == t.Group || kind == "" && byWord {
			fits = append(fits, t)
		}
	}
	if len(fits) != 1 || !fits[0].Custom() && !isData(fits[0]) {
		return nil
	}
	return fits[0]
}
