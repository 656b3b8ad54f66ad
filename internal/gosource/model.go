package gosource

import (
	"go/constant"
	"go/token"
	"strings"
)

// model is what is known of a value beyond its fields, because of the library calls that it went through.
type model struct {
	from   origin
	wiring *wiring // of a builder or a controller
	// request marks the argument of Reconcile.
	request bool
	// reads collects the fields that a predicate reads of an event's object. "" stands for all of them.
	reads map[string]bool
	// content is a part of a real object. In a complete one, a key that is missing has the empty value.
	content  map[string]any
	complete bool
}

// origin tells apart objects of one Go type.
type origin struct {
	kind *Kind // of an unstructured object
	// read is whether it was filled from the cluster, and typed whether by a client that leaves TypeMeta empty.
	read, typed bool
	// tested is whether a condition has looked at its namespace or its kind.
	tested bool
	// guessed is whether its kind is only that of a case in a type switch.
	guessed bool
}

func (m *model) origin() origin {
	if m == nil {
		return origin{}
	}
	return m.from
}

// unique reports whether no other value can stand for this one.
func (m *model) unique() bool {
	return m != nil && (m.wiring != nil || m.request || m.reads != nil || m.content != nil)
}

// modelled returns the model of v, to be changed.
func (v *value) modelled() *model {
	if v.shared || v.form == known {
		return &model{}
	}
	if v.model == nil {
		v.model = &model{}
	}
	return v.model
}

// entry returns the value under a key of a real object's map, and whether it is there.
func (m *model) entry(key string) values {
	if s, ok := m.content[key].(string); ok || m.complete {
		return tupleOf(stringValue(s), boolValue(ok))
	}
	return values{unknown}
}

// field returns a Go field of a real object, whose JSON name is taken to differ only in case.
func (m *model) field(name string) values {
	metadata, _ := m.content["metadata"].(map[string]any)
	switch name {
	case "Labels", "Annotations":
		entries, _ := metadata[strings.ToLower(name)].(map[string]any)
		if entries == nil {
			entries = map[string]any{}
		}
		return values{{model: &model{content: entries, complete: true}}}
	case "Name", "Namespace":
		if metadata != nil {
			s, _ := metadata[strings.ToLower(name)].(string)
			return stringValue(s)
		}
	}
	for key, v := range m.content {
		if !strings.EqualFold(key, name) {
			continue
		}
		switch v := v.(type) {
		case map[string]any:
			return values{{model: &model{content: v}}}
		case string, bool, int64:
			return constantOf(constant.Make(v))
		}
	}
	return values{unknown}
}

// readField returns a field that a model gives, or nil.
func (in *interpreter) readField(v *value, name string) values {
	if c := in.trace.controller; c != nil && name == "DeletionTimestamp" && (in.kindOf(v) == nil || in.kindOf(v) == c.For) {
		c.SeesDeletion = true
		in.facts++
	}
	if !onlyMetadata[name] && in.kindOf(v) != nil && !in.trace.probing {
		in.program.ReadsContent[in.kindOf(v)] = true
	}
	switch m := v.model; {
	case m == nil:
	case m.content != nil:
		return m.field(name)
	case m.reads != nil:
		if m.reads[name] = true; name == "Generation" {
			return constantOf(constant.MakeInt64(0))
		}
	}
	return nil
}

// wroteField takes the facts from an assignment to a field.
func (in *interpreter) wroteField(v *value, name string, vs values, pos token.Pos) {
	switch name {
	case "OwnerReferences":
		in.attach(v, vs.elements(), pos)
	case "Finalizers":
		in.setFinalizers(v, vs, pos)
	case "DisableFor", "ClientDisableCacheFor", "UncachedObjects":
		for _, o := range vs.elements() {
			in.uncached[in.kindOf(o)] = true
		}
	case "NewClient", "ClientBuilder":
		in.uncached[nil] = in.uncached[nil] || v.typ != nil && strings.Contains(v.typ.pkg, "controller-runtime")
	case "Object":
		in.setContent(v, vs)
	case "RequeueAfter", "Requeue":
		if c := in.trace.controller; c != nil {
			c.Requeues = true
		}
	case "LeaderElection":
		if in.conditional && !v.shared {
			v.store(name, values{unknown})
		}
	case "APIVersion", "Kind":
		if isUntyped(v.typ) {
			in.setKind(v, v)
		}
	default:
		if t := v.typ; t != nil && t.decl == nil && t.pkg != "" && !isEventPackage(t.pkg) && t.name != "Options" {
			defer func(outer token.Pos) { in.command = outer }(in.command)
			if t.name == "Command" && (name == "Run" || name == "RunE" || name == "Action") {
				in.command = pos
			}
			in.callBack(vs) // As those of a cobra.Command are.
		}
	}
}

// built looks at a literal once it has its fields.
func (in *interpreter) built(v *value) {
	if isReference(v) {
		in.attach(unknown, values{v}, v.pos)
	}
	if v.typ.is("/resourcelock", "LeaseLock") {
		in.elect(v.pos, false)
	}
	in.noteGrant(v)
}
