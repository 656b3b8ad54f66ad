package gosource

import "go/token"

// field returns a field or a method of v. An object has the fields of its ObjectMeta and TypeMeta as its own.
func (in *interpreter) field(v *value, name string) values {
	if isMeta(name) {
		return values{v}
	}
	if v.typ != nil && v.typ.decl != nil && v.typ.decl.methods[name] != nil {
		return values{v.typ.decl.methods[name].bound(v)}
	}
	if read := in.readField(v, name); read != nil {
		return read
	}
	if set := v.fields[name]; len(set) > 0 {
		return set
	}
	if v.shared || v.form == known {
		return values{unknown}
	}
	typ, through := in.declared(v.typ, name)
	if through != "" {
		return in.nested(func() values {
			return in.field(v, through).each(func(inner *value) values { return in.field(inner, name) })
		})
	}
	if v.unset[name] == nil {
		if name == "Items" && typ == nil {
			typ = in.containerOf(in.itemType(v.typ))
		}
		if v.unset == nil {
			v.unset = map[string]*value{}
		}
		v.unset[name] = &value{form: member, of: v, name: name, typ: typ}
		if name == "Items" {
			v.unset[name].elems = in.itemsOf(v)
		}
	}
	return values{v.unset[name]}
}

func isMeta(name string) bool {
	return name == "ObjectMeta" || name == "TypeMeta" || name == "NamespacedName"
}

// declared returns the type of a field of a struct of the tree, or else the embedded field that has it.
func (in *interpreter) declared(t *goType, name string) (typ *goType, through string) {
	for _, field := range in.fieldsOf(t) {
		if field.name == name {
			return field.typ, ""
		}
		if through == "" && field.embedded && in.has(field.typ, name, 0) {
			through = field.name
		}
	}
	return nil, through
}

// nested bounds a descent through embedded fields, which may hold the struct that embeds them.
func (in *interpreter) nested(descend func() values) values {
	const deepest = 8
	if in.nesting >= deepest {
		return values{unknown}
	}
	in.nesting++
	defer func() { in.nesting-- }()
	return descend()
}

// setField adds to what a field may hold.
func (in *interpreter) setField(v *value, name string, vs values, pos token.Pos) {
	typ, through := in.declared(v.typ, name)
	switch {
	case isMeta(name):
		for _, meta := range vs {
			in.copyMeta(v, meta, pos)
		}
	case through != "":
		in.nested(func() values {
			for _, inner := range in.field(v, through) {
				in.setField(inner, name, vs, pos)
			}
			return nil
		})
	default:
		if !v.shared && v.form != known {
			v.store(name, in.conform(vs, typ))
		}
		in.wroteField(v, name, vs, pos)
	}
}

// copyMeta gives v the fields of an ObjectMeta, a TypeMeta or a NamespacedName.
func (in *interpreter) copyMeta(v, meta *value, pos token.Pos) {
	for _, name := range []string{"Name", "GenerateName", "Namespace", "OwnerReferences", "APIVersion", "Kind"} {
		switch isKey := name == "Name" || name == "Namespace"; {
		case v == meta:
		case meta.fields[name] != nil:
			in.setField(v, name, meta.fields[name], pos)
		case meta.form != composite && isKey:
			in.setField(v, name, values{unknown}, pos)
		}
	}
}
