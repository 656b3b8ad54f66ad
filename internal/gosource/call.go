package gosource

import (
	"go/ast"
	"go/token"
	"slices"
)

// site is a call with its arguments. Those of a spread slice stand as one argument.
type site struct {
	*ast.CallExpr
	args []values
}

func (s site) arg(i int) values {
	if i < len(s.args) {
		return s.args[i]
	}
	return nil
}

// from returns the arguments from i on, as one set.
func (s site) from(i int) (all values) {
	for ; i < len(s.args); i++ {
		all = union(all, s.args[i])
	}
	return all
}

// at is the position of the called name, which in a chain of calls is not where the call starts.
func (s site) at() token.Pos { return s.Lparen }

func (in *interpreter) call(e *ast.CallExpr, at env) values {
	selector, isMethod := e.Fun.(*ast.SelectorExpr)
	isMethod = isMethod && at.importOf(selector.X) == ""
	var callees values
	if isMethod {
		callees = orUnknown(in.eval(selector.X, at))
	} else {
		callees = orUnknown(in.eval(e.Fun, at))
	}
	s := site{e, make([]values, len(e.Args))}
	for i, arg := range e.Args {
		s.args[i] = in.eval(arg, at)
	}
	if last := len(e.Args) - 1; e.Ellipsis.IsValid() {
		s.args[last] = s.args[last].elements()
	} else if last == 0 && len(s.args[0]) == 1 && s.args[0][0].form == tuple {
		s.args = s.args[0][0].args
	}
	if in.matching(scopeTest, baseName(e.Fun)) {
		in.tested(s.from(0))
	}
	return callees.each(func(callee *value) values {
		if in.steps += len(s.args); isMethod {
			return in.method(callee, selector.Sel.Name, s)
		}
		return in.apply(callee, s)
	})
}

func (in *interpreter) apply(callee *value, s site) values {
	switch {
	case callee.form == function:
		return in.invoke(callee.fn, s.args)
	case callee.form == typeName:
		return in.convert(s.arg(0), callee.typ)
	case callee.form == imported && callee.pkg == "":
		return in.builtin(callee.name, s)
	case callee.form == imported:
		return in.importedFunc(callee.pkg, callee.name, s)
	case callee.form == member && callee.typ == nil && callee.of.typ.isStruct() && isClientMethod(callee.name) && !in.has(callee.of.typ, callee.name, 0):
		return in.method(callee.of, callee.name, s) // of an embedded client
	case callee.form == member && callee.typ == nil: // a method value
		return in.importedMethod(callee.of, callee.name, s)
	}
	in.escape("", s)
	if signature, ok := callee.typ.syntax().(*ast.FuncType); ok {
		return in.declaredResults(signature, callee.typ.scope())
	}
	return values{unknown}
}

// scope is where the names in a type's declaration are looked up.
func (t *goType) scope() env {
	if t.decl != nil {
		return env{file: t.decl.file}
	}
	return t.env
}

func (in *interpreter) convert(vs values, t *goType) values {
	if t == nil || t.decl == nil || len(t.decl.methods) == 0 || t.isInterface() {
		return in.conform(vs, t)
	}
	return vs.each(func(v *value) values { // It gets the methods of t.
		converted := *v
		converted.typ, converted.id = t, 0
		return values{&converted}
	})
}

func (in *interpreter) builtin(name string, s site) values {
	switch first := s.arg(0); name {
	case "append":
		list := &value{form: composite, pos: s.at(), name: name, elems: first.each(func(v *value) values {
			if v.form == composite || v.form == member && v.of.form == composite && in.kindOf(v.of) == nil { // A field that was never set is empty.
				return v.elems
			}
			return values{v}.elements()
		})}
		for _, v := range first {
			list.typ = v.typ
		}
		list.args = s.args
		list.put("", in.conform(s.from(1), list.typ.element()))
		return values{list}
	case "new", "make":
		return first.each(func(v *value) values {
			switch v.form {
			case typeName:
				return in.zero(v.typ, s.at())
			case imported:
				return in.zero(in.namedType(v.pkg, v.name), s.at())
			}
			return values{v}.stored()
		})
	}
	return values{unknown}
}

// method calls a method of v, or a function in one of its fields.
func (in *interpreter) method(v *value, name string, s site) values {
	switch {
	case v.typ.isInterface() && v.form != composite:
		return in.dispatch(v, name, s)
	case v.typ.syntax() == nil && v.fields[name] == nil:
		return in.importedMethod(v, name, s)
	}
	_, through := in.declared(v.typ, name)
	if v.fields[name] != nil || through == "" && in.has(v.typ, name, 0) || v.typ.decl != nil && v.typ.decl.methods[name] != nil {
		return in.field(v, name).each(func(callee *value) values { return in.apply(callee, s) })
	}
	if through == "" && in.kindOfType(v.typ) == nil {
		through = in.embeddedImport(v.typ, name, 0)
	}
	if through == "" {
		return in.importedMethod(v, name, s)
	}
	return in.nested(func() values {
		return in.field(v, through).each(func(inner *value) values {
			defer func(nesting int) { in.nesting = nesting }(in.nesting)
			return in.method(inner, name, s)
		})
	})
}

// embeddedImport returns the embedded field that is most likely to have a method which the tree does not declare.
func (in *interpreter) embeddedImport(t *goType, method string, depth int) (name string) {
	for _, field := range in.fieldsOf(t) {
		switch {
		case !field.embedded || field.typ == nil || isMeta(field.name):
		case isClientType(field.typ) && isClientMethod(method):
			return field.name
		case name == "" && (!field.typ.isStruct() || depth < 3 && in.embeddedImport(field.typ, method, depth+1) != ""):
			name = field.name
		}
	}
	return name
}

// dispatch calls a method of an interface whose value was not followed: it tries each type that implements it.
func (in *interpreter) dispatch(v *value, name string, s site) (results values) {
	const most = 32
	candidates := in.implementations(v.typ, name)
	if len(candidates) == 0 || isClientMethod(name) && !in.has(v.typ, name, 0) {
		return in.importedMethod(v, name, s)
	}
	if len(candidates) > most {
		if slices.ContainsFunc(candidates, func(t *goType) bool { return t.decl.methods[name].reach&acts != 0 }) {
			in.gap(s.at(), "a call has too many possible targets to follow")
		}
		return values{unknown}
	}
	if len(candidates) > 1 {
		defer in.guessing()()
	}
	for _, t := range candidates {
		if in.stand[t] == nil {
			in.stand[t] = instance(t)
		}
		results = union(results, in.invoke(t.decl.methods[name].bound(in.stand[t]).fn, s.args))
	}
	return results
}

// callBack runs the functions among vs, as the imported code that gets them may.
func (in *interpreter) callBack(vs values) {
	for _, v := range vs {
		if v.form == function {
			in.maybe(func() { in.invoke(v.fn, nil) })
		}
		for _, element := range v.elems {
			if element.form == function {
				in.callBack(values{element})
			}
		}
	}
}

// declaredResults returns what a signature alone says of a call.
func (in *interpreter) declaredResults(signature *ast.FuncType, at env) values {
	var results []values
	for _, e := range fieldTypes(signature.Results) {
		results = append(results, values{instance(in.resolve(e, at))})
	}
	return tupleOf(results...)
}

// fieldTypes returns the type of each parameter or result.
func fieldTypes(list *ast.FieldList) (types []ast.Expr) {
	for i := 0; list != nil && i < len(list.List); i++ {
		for range max(len(list.List[i].Names), 1) {
			types = append(types, list.List[i].Type)
		}
	}
	return types
}
