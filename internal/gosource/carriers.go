package gosource

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// This file follows a kind through the values that carry it with no Go type of its own: a GroupVersionKind, a
// reflect.Type, an unstructured map, an apply configuration and the dynamic client.

const applyConfiguration = "ApplyConfiguration"

func carrier(t *goType, k *Kind) *value { return &value{typ: t, model: &model{from: origin{kind: k}}} }

// carriers returns a value of type t for each object or list.
func (in *interpreter) carriers(t *goType, objects values) values {
	return orUnknown(objects).each(func(o *value) values {
		if k := in.kindOrListed(o); k != nil {
			return values{carrier(t, k)}
		}
		return values{unknown}
	})
}

func (in *interpreter) kindOrListed(o *value) *Kind {
	if k := in.kindOf(o); k != nil {
		return k
	}
	return in.kindOfType(in.itemType(o.typ))
}

func (in *interpreter) gvksOf(objects values) values {
	return in.carriers(in.namedType("k8s.io/apimachinery/pkg/runtime/schema", "GroupVersionKind"), objects)
}

// kindIn returns the kind that a GroupVersionKind or a TypeMeta stands for, or nil.
func (in *interpreter) kindIn(gvk *value, mayBeList bool) *Kind {
	name, isSpelled := gvk.fields["Kind"].text()
	if gv, hasGroup := groupVersionOf(gvk); isSpelled && hasGroup && name != "" {
		if mayBeList {
			name = strings.TrimSuffix(name, "List")
		}
		return in.namedKind(gv.WithKind(name))
	}
	for _, field := range []string{"Kind", "Group", "APIVersion"} {
		if vs := gvk.fields[field]; !isSpelled && len(vs) == 1 && vs[0].form == member && in.kindOf(vs[0].of) != nil {
			return in.kindOf(vs[0].of)
		}
	}
	return gvk.model.origin().kind
}

// itemsOf returns what a list holds, or nil if its kind is not known.
func (in *interpreter) itemsOf(list *value) values {
	item := &value{typ: in.itemType(list.typ), model: &model{from: origin{kind: list.model.origin().kind, read: true}}}
	if in.kindOf(item) == nil {
		return nil
	}
	return values{item}
}

// setContent gives an unstructured object the kind that its map has.
func (in *interpreter) setContent(o *value, contents values) {
	for _, content := range contents {
		if isUntyped(o.typ) {
			in.setKind(o, &value{model: content.model, fields: map[string]values{"APIVersion": content.fields["apiVersion"], "Kind": content.fields["kind"]}})
		}
	}
}

// appliedKind returns the kind of an apply configuration, or nil.
func (in *interpreter) appliedKind(pkg, name string) (found *Kind) {
	if !strings.Contains(pkg, "applyconfiguration") {
		return nil
	}
	if group, ok := groupOfLabel(path.Base(path.Dir(pkg))); ok && strings.HasPrefix(pkg, "k8s.io/") {
		return in.builtinKind(schema.GroupKind{Group: group, Kind: name}, nil)
	}
	for _, k := range in.kinds {
		if k.Own && k.Kind == name && (found == nil || k.Group < found.Group) {
			found = k
		}
	}
	return found
}

// carryFunc returns nil for a function that has no model here.
func (in *interpreter) carryFunc(pkg, name string, s site) values {
	switch isApplied := strings.Contains(pkg, "applyconfiguration"); {
	case isApplied && name == "OwnerReference":
		ref := &value{form: composite, typ: in.namedType("k8s.io/apimachinery/pkg/apis/meta/v1", name), pos: s.at()}
		in.built(ref)
		return values{ref}
	case isApplied && in.appliedKind(pkg, name) != nil:
		o := &value{form: composite, typ: in.namedType(pkg, name+applyConfiguration), pos: s.at()}
		if len(s.args) == 2 {
			o.store("Namespace", orUnknown(s.arg(1)))
		}
		return values{o}
	case name == "GVKForObject":
		return tupleOf(in.gvksOf(s.arg(0)), values{unknown})
	case name == "ExtractList":
		return tupleOf(values{{form: composite, elems: orUnknown(s.arg(0).each(in.itemsOf))}}, values{unknown})
	case name == "EachListItem":
		s.arg(1).each(func(f *value) values {
			return in.apply(f, site{s.CallExpr, []values{orUnknown(s.arg(0).each(in.itemsOf))}})
		})
		return values{unknown}
	case pkg == "reflect" && slices.Contains([]string{"TypeOf", "ValueOf", "Indirect", "New"}, name):
		return in.carriers(nil, s.arg(0))
	}
	return nil
}

// carryMethod returns nil for a method that has no model here.
func (in *interpreter) carryMethod(v *value, name string, s site) values {
	field, isSetter := strings.CutPrefix(name, "With")
	switch {
	case isSetter && isReference(v):
		v.store(field, orUnknown(s.arg(0)))
		return values{v}
	case isSetter && in.kindOf(v) != nil && v.typ != nil && strings.HasSuffix(v.typ.name, applyConfiguration):
		if field == "OwnerReferences" {
			in.setField(v, field, values{{form: composite, elems: s.from(0)}}, s.at())
		}
		return values{v}
	case name == "GroupVersionKindFor":
		return tupleOf(in.gvksOf(s.arg(0)), values{unknown})
	case name == "ObjectKinds":
		return tupleOf(values{{form: composite, elems: in.gvksOf(s.arg(0))}}, values{unknown}, values{unknown})
	case name == "New" && len(s.args) == 1 && slices.ContainsFunc(s.arg(0), func(gvk *value) bool { return gvk.typ.is("/schema", "GroupVersionKind") }):
		return tupleOf(s.arg(0).each(func(gvk *value) values { return values{carrier(nil, in.kindIn(gvk, true))} }), values{unknown})
	case name == "ToUnstructured":
		return tupleOf(in.carriers(in.containerOf(in.namedType("", "any")), s.arg(0)), values{unknown})
	case name == "SetUnstructuredContent":
		in.setContent(v, s.arg(0))
		return values{unknown}
	case (name == "Elem" || name == "Type" || name == "Interface") && len(s.args) == 0 && v.typ == nil && v.model.origin().kind != nil:
		return values{v}
	}
	return nil
}

// kindsByResource returns the kind of each GroupVersionResource. It has nil for one that is not known.
func (in *interpreter) kindsByResource(resources values) (found []*Kind) {
	for _, gvr := range orUnknown(resources) {
		gv, hasGroup := groupVersionOf(gvr)
		var k *Kind
		if resource, ok := gvr.fields["Resource"].text(); ok && hasGroup && resource != "" {
			k = in.kindByResource(gv.WithResource(resource))
		}
		found = append(found, k)
	}
	return found
}

// kindByResource names a kind after its resource, if nothing says what it is called.
func (in *interpreter) kindByResource(gvr schema.GroupVersionResource) *Kind {
	if t := kinds.Builtin().ByResource(gvr.GroupResource()); t != nil {
		return in.builtinKind(t.GroupKind, nil)
	}
	for _, k := range in.kinds {
		if k.Own && k.GroupResource() == gvr.GroupResource() {
			return k
		}
	}
	t := kinds.Type{GroupKind: schema.GroupKind{Group: gvr.Group, Kind: gvr.Resource}, Version: gvr.Version, Resource: gvr.Resource}
	return in.intern(typeKey{gvr.Group, gvr.Resource}, &Kind{Type: t, GroupKnown: true, GoType: "unstructured.Unstructured"})
}

// dynamicKinds returns nil unless the client is such as dynamic.Resource(gvr).Namespace(namespace).
func (in *interpreter) dynamicKinds(client *value) []*Kind {
	if client.form == result && client.name == "Namespace" && client.of != nil {
		client = client.of
	}
	if client.form != result || client.name != "Resource" || len(client.args) != 1 || client.args[0].only() != nil { // A REST client takes a string.
		return nil
	}
	return in.kindsByResource(client.args[0])
}

func (in *interpreter) dynamicRequest(served []*Kind, own Answer, name string, s site) values {
	typ := in.namedType("k8s.io/apimachinery/pkg/apis/meta/v1/unstructured", "Unstructured")
	if name == "List" {
		typ = in.namedType(typ.pkg, "UnstructuredList")
	}
	var objects values
	for _, k := range served {
		in.addTyped(Call{Kind: k, Own: own}, name, s)
		objects = append(objects, &value{typ: typ, model: &model{from: origin{kind: k, read: true}}})
	}
	return tupleOf(objects, values{unknown})
}
