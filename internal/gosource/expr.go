package gosource

import (
	"go/ast"
	"go/constant"
	"go/token"
)

func (in *interpreter) eval(e ast.Expr, at env) values {
	in.steps++
	switch e := e.(type) {
	case *ast.Ident:
		return in.ident(e, at)
	case *ast.BasicLit:
		if e.Kind == token.STRING || e.Kind == token.INT {
			return constantOf(constant.MakeFromLiteral(e.Value, e.Kind, 0))
		}
	case *ast.ParenExpr:
		return in.eval(e.X, at)
	case *ast.StarExpr:
		return in.eval(e.X, at)
	case *ast.SliceExpr:
		return in.eval(e.X, at).each(func(v *value) values {
			if v.form == known {
				return values{unknown}
			}
			return values{v}
		})
	case *ast.UnaryExpr:
		return in.unary(e, at)
	case *ast.BinaryExpr:
		return in.binary(e, at)
	case *ast.SelectorExpr:
		if pkg := at.importOf(e.X); pkg != "" {
			return in.packageMember(pkg, e.Sel)
		}
		return orUnknown(in.eval(e.X, at)).each(func(v *value) values { return in.field(v, e.Sel.Name) })
	case *ast.IndexExpr:
		return in.index(e.X, at, e.Index).nth(0)
	case *ast.IndexListExpr:
		return in.index(e.X, at, e.Indices...)
	case *ast.TypeAssertExpr:
		return in.assert(e, at).nth(0)
	case *ast.CompositeLit:
		return values{in.literal(e, nil, at)}
	case *ast.FuncLit:
		return values{{form: function, pos: e.Pos(), fn: &closure{typ: e.Type, body: e.Body, env: at}}}
	case *ast.CallExpr:
		return in.call(e, at)
	case *ast.ArrayType, *ast.MapType, *ast.ChanType, *ast.FuncType, *ast.InterfaceType, *ast.StructType:
		return values{{form: typeName, typ: in.resolve(e, at)}}
	}
	return values{unknown}
}

// importOf returns the path of the package that e names, if it names one.
func (e env) importOf(x ast.Expr) string {
	if id, ok := x.(*ast.Ident); ok && e.file.imports[id.Name] != "" && e.lookup(id.Name) == nil && e.file.pkg.globals[id.Name] == nil {
		return e.file.imports[id.Name]
	}
	return ""
}

func (in *interpreter) ident(e *ast.Ident, at env) values {
	if b := at.lookup(e.Name); b != nil {
		return b.values
	}
	if pkg := at.file.declaring(e.Name); pkg != nil {
		return in.packageMember("./"+pkg.dir, e)
	}
	switch e.Name {
	case "nil":
		return nil
	case "true", "false":
		return boolValue(e.Name == "true")
	}
	if t := in.resolve(e, at); t != nil {
		return values{{form: typeName, typ: t}}
	}
	return values{{form: imported, name: e.Name}}
}

func (in *interpreter) packageMember(path string, name *ast.Ident) values {
	switch pkg := in.local(path); {
	case pkg == nil:
	case pkg.funcs[name.Name] != nil:
		return values{pkg.funcs[name.Name].bound(nil)}
	case pkg.globals[name.Name] != nil:
		return in.global(pkg.globals[name.Name]).values
	case pkg.types[name.Name] != nil:
		return values{{form: typeName, typ: in.namedType(path, name.Name)}}
	}
	if v := in.importedValue(path, name.Name); v != nil {
		return v
	}
	return values{{form: imported, pkg: path, name: name.Name, pos: name.Pos()}}
}

func (f *funcDecl) bound(receiver *value) *value {
	return &value{form: function, pos: f.Pos(), fn: &closure{decl: f, typ: f.Type, body: f.Body, env: env{file: f.file}, receiver: receiver}}
}

// global evaluates a package's variable or constant on its first use.
func (in *interpreter) global(g *global) *binding {
	if g.bound == nil {
		g.bound = &binding{values: values{unknown}} // for a cycle
		at := env{file: g.file}
		g.bound.values, g.bound.typ = in.initial(g.spec, g.index, at), in.resolve(g.spec.Type, at)
		if g.isConst {
			g.bound.values = in.convert(g.bound.values, g.bound.typ)
		} else {
			g.bound.values = g.bound.values.stored()
		}
	}
	return g.bound
}

// initial returns the first value of one name of a declaration.
func (in *interpreter) initial(spec *ast.ValueSpec, i int, at env) values {
	t := in.resolve(spec.Type, at)
	switch {
	case len(spec.Values) == len(spec.Names):
		return in.conform(in.eval(spec.Values[i], at), t)
	case len(spec.Values) == 1:
		return in.conform(in.eval(spec.Values[0], at).nth(i), t)
	}
	if _, pointer := spec.Type.(*ast.StarExpr); pointer {
		return values{instance(t)}
	}
	return in.zero(t, spec.Pos())
}

// zero returns nothing for a type whose zero value is nil, so that what is assigned later stands alone.
func (in *interpreter) zero(t *goType, pos token.Pos) values {
	_, isFunc := t.syntax().(*ast.FuncType)
	in.isInert(t)
	switch {
	case t == nil || t.basic() && t.name != "any":
		return values{unknown}
	case t.basic() || isFunc || t.isInterface() || importedInterface(t):
		return nil
	}
	if t.plain != nil {
		return values{t.plain}
	}
	return values{{form: composite, typ: t, pos: pos}}
}

func (in *interpreter) unary(e *ast.UnaryExpr, at env) values {
	x := in.eval(e.X, at)
	switch {
	case e.Op == token.AND:
		return x.stored()
	case e.Op == token.ARROW:
		return x.elements()
	case e.Op == token.NOT && x.decided() != Unknown:
		return boolValue(x.decided() == No)
	}
	return values{unknown}
}

func (in *interpreter) binary(e *ast.BinaryExpr, at env) values {
	x := in.eval(e.X, at)
	if e.Op != token.LAND && e.Op != token.LOR {
		return operate(x, e.Op, in.eval(e.Y, at))
	}
	decisive := map[bool]Answer{true: Yes, false: No}[e.Op == token.LOR]
	if x.decided() == decisive {
		return x
	}
	if y := in.eval(e.Y, at); x.decided() != Unknown || y.decided() == decisive {
		return y
	}
	return values{unknown}
}

func operate(x values, op token.Token, y values) values {
	if (op == token.EQL || op == token.NEQ) && len(y) == 0 && len(x) == 1 && x[0].model != nil && x[0].model.reads != nil {
		return boolValue(op == token.NEQ) // The object of an event is never nil.
	}
	if (op == token.EQL || op == token.NEQ) && len(y) == 0 && x.isNull() {
		return boolValue(op == token.EQL)
	}
	a, b := x.only(), y.only()
	if a == nil || b == nil || a.Kind() != b.Kind() || a.Kind() == constant.Unknown {
		return values{unknown}
	}
	const longest = 1000
	var c constant.Value
	switch {
	case op == token.EQL || op == token.NEQ, a.Kind() == constant.Int && (op == token.LSS || op == token.GTR):
		c = constant.MakeBool(constant.Compare(a, op, b))
	case op == token.ADD && a.Kind() == constant.String && len(constant.StringVal(a)) < longest:
		c = constant.BinaryOp(a, op, b)
	default:
		return values{unknown}
	}
	return values{{form: known, constant: c, firm: x.firm() && y.firm()}}
}

// index returns an element and whether it is there, or a generic function or type with its arguments.
func (in *interpreter) index(x ast.Expr, at env, indices ...ast.Expr) values {
	return orUnknown(in.eval(x, at)).each(func(v *value) values {
		switch v.form {
		case imported:
			return values{v}
		case typeName:
			return values{{form: typeName, typ: in.instantiate(v.typ, at, indices...)}}
		case function:
			fn := *v.fn
			for _, arg := range indices {
				fn.typeArgs = append(fn.typeArgs, in.resolve(arg, at))
			}
			return values{{form: function, pos: v.pos, fn: &fn}}
		}
		key, isText := in.eval(indices[0], at).text()
		switch {
		case isText && v.model != nil && v.model.content != nil:
			return v.model.entry(key)
		case isText && v.fields[key] != nil:
			return v.fields[key]
		}
		return orUnknown(values{v}.elements())
	})
}

// matches says whether a value has a type.
func (in *interpreter) matches(v *value, t *goType) Answer {
	concrete := func(t *goType) bool {
		return t.isStruct() && t.decl != nil || in.kindOfType(t) != nil || t.is("/unstructured", "Unstructured")
	}
	switch {
	case !concrete(v.typ) || !concrete(t):
		return Unknown
	case v.typ.pkg == t.pkg && v.typ.name == t.name:
		return Yes
	}
	return No
}

// assert returns the value of a type assertion, and whether it holds.
func (in *interpreter) assert(e *ast.TypeAssertExpr, at env) values {
	t := in.resolve(e.Type, at)
	var narrowed, holds values
	for _, v := range orUnknown(in.eval(e.X, at)) {
		switch in.matches(v, t) {
		case Yes:
			narrowed, holds = union(narrowed, values{v}), union(holds, truthy)
		case No:
			holds = union(holds, falsy)
		default:
			narrowed, holds = union(narrowed, in.conform(values{v}, t)), union(holds, values{unknown})
		}
	}
	if narrowed == nil {
		narrowed = values{instance(t)}
	}
	return tupleOf(narrowed, holds)
}

// literal builds a composite literal. implied is its type if it spells none.
func (in *interpreter) literal(e *ast.CompositeLit, implied *goType, at env) *value {
	v := &value{form: composite, typ: implied, pos: e.Pos()}
	if e.Type != nil {
		v.typ = in.resolve(e.Type, at)
	}
	in.isInert(v.typ)
	item := func(e ast.Expr) values {
		if inner, ok := e.(*ast.CompositeLit); ok {
			return values{in.literal(inner, v.typ.element(), at)}
		}
		return in.eval(e, at)
	}
	declared := in.fieldsOf(v.typ)
	for i, element := range e.Elts {
		pair, keyed := element.(*ast.KeyValueExpr)
		var name *ast.Ident
		if keyed {
			name, _ = pair.Key.(*ast.Ident)
		}
		switch {
		case name != nil && (v.typ == nil || !v.typ.container):
			in.setField(v, name.Name, item(pair.Value), pair.Pos())
		case keyed:
			key, _ := item(pair.Key).text()
			v.put(key, item(pair.Value))
		case i < len(declared):
			in.setField(v, declared[i].name, item(element), element.Pos())
		default:
			v.put("", item(element))
		}
	}
	if in.built(v); v.typ != nil && v.typ.plain != nil {
		return v.typ.plain
	}
	return v
}

// put adds an element. key is empty if it is not a known string.
func (v *value) put(key string, vs values) {
	if v.shared || v.form == known {
		return
	}
	v.elems, v.version = union(v.elems, vs.stored()), v.version+1
	if key != "" {
		v.store(key, vs)
	}
}

func (v *value) store(name string, vs values) {
	if v.fields == nil {
		v.fields = map[string]values{}
	}
	before := len(v.fields[name])
	if v.fields[name] = union(v.fields[name], vs.stored()); len(v.fields[name]) != before {
		v.version++
	}
}
