package gosource

import (
	"cmp"
	"go/ast"
	"go/constant"
	"hash/maphash"
	"slices"
)

// The limits that keep the work near to linear in the size of the source.
const (
	deepestCall   = 60
	exactContexts = 8         // calls of a function that keep their strings apart
	mostContexts  = 400       // calls of a function that are followed in one trace
	mostWasted    = 50_000    // steps in a function that gave nothing, after which it is followed no more
	mostSteps     = 5_000_000 // in one trace
)

// frame is a call in progress.
type frame struct {
	results  []values
	named    []string
	deferred []func()
	leaving  bool // whether the deferred calls run
	caller   *frame
	depth    int
	body     *ast.BlockStmt
}

type callKey struct {
	body      *ast.BlockStmt
	env       *binding
	signature uint64
}

// outcome is what a call did.
type outcome struct {
	results values
	tests   []int // the arguments whose scope it tested
}

// invoke follows a call, once for each signature of its arguments. Missing arguments are unknown.
func (in *interpreter) invoke(fn *closure, args []values) values {
	at := in.bindTypeParams(fn, args)
	if fn.decl != nil && (fn.decl.wasted > mostWasted && !in.trace.probing || !in.follows(fn, at)) {
		return in.declaredResults(fn.typ, at)
	}
	t := in.trace
	if t.contexts[fn.body] >= exactContexts {
		args = withoutStrings(args)
	}
	key := callKey{fn.body, fn.env.top, in.signature(fn, args)}
	if done, ok := t.calls[key]; ok {
		for _, i := range done.tests {
			in.tested(args[i])
		}
		return done.results
	}
	recursions := 0
	for f := in.frame; f != nil; f = f.caller {
		if f.body == fn.body {
			recursions++
		}
	}
	if t.contexts[fn.body]++; recursions > 1 || t.contexts[fn.body] > mostContexts || in.frame.depth > deepestCall || in.steps > mostSteps {
		if recursions <= 1 && (fn.decl == nil || fn.decl.reach&acts != 0) {
			in.gap(fn.body.Pos(), "a function is called in too many ways to follow them all")
		}
		return in.declaredResults(fn.typ, at)
	}
	t.calls[key] = outcome{results: in.declaredResults(fn.typ, at)} // for a recursive call
	steps, facts := in.steps, in.facts
	done := outcome{results: in.enter(fn, args, at)}
	for i, arg := range args {
		if slices.ContainsFunc(arg, func(v *value) bool { return v.model.origin().tested }) {
			done.tests = append(done.tests, i)
		}
	}
	if t.calls[key] = done; fn.decl != nil && in.facts == facts && !in.holdsObject(done.results, 0) {
		fn.decl.wasted += in.steps - steps
	}
	return done.results
}

// holdsObject reports whether an object or a function is among vs, or near the top of them.
func (in *interpreter) holdsObject(vs values, depth int) bool {
	return depth < 4 && slices.ContainsFunc(vs, func(v *value) bool {
		return v.form == function || v.form == composite && in.kindOf(v) != nil || isReference(v) || in.holdsObject(v.elems, depth+1) ||
			v.form == tuple && in.holdsObject(v.args[0], depth+1)
	})
}

func (in *interpreter) enter(fn *closure, args []values, at env) values {
	f := &frame{named: fieldNames(fn.typ.Results), caller: in.frame, depth: in.frame.depth + 1, body: fn.body}
	if fn.decl != nil {
		fn.decl.entered = true
		if names := fieldNames(fn.decl.Recv); len(names) > 0 && fn.receiver != nil {
			at = in.bind(at, names[0], values{fn.receiver}, nil)
		}
	}
	isTest := fn.typ.Results.NumFields() == 1 && baseName(fn.typ.Results.List[0].Type) == "bool"
	if depth, ok := in.trace.entered[fn.body]; (!ok || f.depth < depth) && (isTest || !in.trace.probing) {
		in.trace.entered[fn.body] = f.depth
	}
	paramTypes, resultTypes := fieldTypes(fn.typ.Params), fieldTypes(fn.typ.Results)
	for i, name := range fieldNames(fn.typ.Params) {
		t, arg := in.resolve(paramTypes[i], at), values{unknown}
		if _, variadic := paramTypes[i].(*ast.Ellipsis); variadic && args != nil {
			arg = values{{form: composite, typ: t, complete: true, elems: in.conform(site{args: args}.from(i), t.elem)}}
		} else if i < len(args) {
			arg = args[i]
		}
		at = in.bind(at, name, in.conform(arg, t), t)
	}
	for i, name := range f.named {
		at = in.bind(at, name, in.initial(&ast.ValueSpec{Names: []*ast.Ident{{NamePos: fn.body.Pos()}}, Type: resultTypes[i]}, 0, at), in.resolve(resultTypes[i], at))
	}
	f.results = make([]values, len(resultTypes))
	guard, nesting, conditional := in.guard, in.nesting, in.conditional
	in.frame, in.nesting = f, 0
	in.block(fn.body.List, at)
	in.leaving(f)
	in.frame, in.guard, in.nesting, in.conditional = f.caller, guard, nesting, conditional
	for i, e := range resultTypes {
		t := in.resolve(e, at)
		if f.results[i] = in.conform(f.results[i], t); len(f.results[i]) == 0 && in.kindOfType(t) != nil && f.named == nil {
			f.results[i] = values{null}
		}
	}
	return tupleOf(f.results...)
}

// bindTypeParams binds those of the receiver and the function. One that is not given is taken from an argument of that type.
func (in *interpreter) bindTypeParams(fn *closure, args []values) env {
	at := fn.env
	if fn.receiver != nil && fn.receiver.typ != nil && fn.decl.Recv != nil {
		var names []string
		ast.Inspect(fn.decl.Recv.List[0].Type, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok {
				names = append(names, id.Name)
			}
			return true
		})
		at = in.bindTypes(at, names[1:], fn.receiver.typ.args)
	}
	names, typeArgs := fieldNames(fn.typ.TypeParams), slices.Clone(fn.typeArgs)
	for _, name := range names[min(len(typeArgs), len(names)):] {
		var inferred *goType
		for i, e := range fieldTypes(fn.typ.Params) {
			if i < len(args) && len(args[i]) == 1 {
				inferred = cmp.Or(inferred, infer(name, e, args[i][0].typ))
			}
		}
		typeArgs = append(typeArgs, inferred)
	}
	// A parameter whose constraint names another is a pointer to that one, as in [T any, P interface{ *T }].
	for i, constraint := range fieldTypes(fn.typ.TypeParams) {
		ast.Inspect(constraint, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok && slices.Contains(names, id.Name) {
				j := slices.Index(names, id.Name)
				typeArgs[i], typeArgs[j] = cmp.Or(typeArgs[i], typeArgs[j]), cmp.Or(typeArgs[j], typeArgs[i])
			}
			return true
		})
	}
	return in.bindTypes(at, names, typeArgs)
}

// infer returns what a type parameter is, if a parameter that is declared as e has the type t.
func infer(name string, e ast.Expr, t *goType) (found *goType) {
	var indices []ast.Expr
	switch e := e.(type) {
	case *ast.Ident:
		if e.Name == name {
			return t
		}
	case *ast.StarExpr:
		return infer(name, e.X, t)
	case *ast.Ellipsis:
		return infer(name, e.Elt, t)
	case *ast.ArrayType:
		return infer(name, e.Elt, t.element())
	case *ast.IndexExpr:
		indices = []ast.Expr{e.Index}
	case *ast.IndexListExpr:
		indices = e.Indices
	}
	for i := 0; t != nil && i < min(len(indices), len(t.args)); i++ {
		found = cmp.Or(found, infer(name, indices[i], t.args[i]))
	}
	return found
}

func withoutStrings(args []values) []values {
	widened := slices.Clone(args)
	for i, arg := range args {
		if len(arg) > 0 && arg[0].form == known && arg[0].constant.Kind() == constant.String {
			widened[i] = values{unknown}
		}
	}
	return widened
}

// signature is equal for calls that give the same facts.
func (in *interpreter) signature(fn *closure, args []values) uint64 {
	var h maphash.Hash
	h.SetSeed(in.seed)
	maphash.WriteComparable(&h, [...]int{min(len(in.trace.unsaved), 1) * len(in.program.Finalizers), min(in.guesses, 1), int(in.command)})
	maphash.WriteComparable(&h, in.guard)
	for _, t := range fn.typeArgs {
		maphash.WriteComparable(&h, t)
	}
	if fn.receiver != nil {
		in.describe(&h, values{fn.receiver}, 0)
	}
	for _, arg := range args {
		in.describe(&h, arg, 0)
	}
	return h.Sum64()
}

// describe writes what tells vs apart. Values that the tree does not build differ only in their type and origin.
func (in *interpreter) describe(h *maphash.Hash, vs values, depth int) {
	const deepest = 3
	_ = h.WriteByte(0)
	for _, v := range vs {
		maphash.WriteComparable(h, v.form)
		switch isObject := in.kindOfType(v.typ) != nil; {
		case v.form == known:
			_, _ = h.WriteString(v.constant.ExactString())
		case v.form == function && v.fn.decl != nil && v.fn.receiver == nil && v.fn.typeArgs == nil:
			maphash.WriteComparable(h, v.fn.body)
		case v.shared, in.isInert(v.typ) && !v.model.unique():
		case v.form == composite && v.typ != nil && v.typ.container && depth < deepest:
			in.describe(h, v.elems, depth+1)
		case v.form == function, v.model.unique(), !isObject && (v.form == composite || v.fields != nil):
			maphash.WriteComparable(h, v)
			maphash.WriteComparable(h, v.version)
		default:
			maphash.WriteComparable(h, v.typ)
			maphash.WriteComparable(h, v.model.origin())
			maphash.WriteComparable(h, v.fields["Namespace"] != nil)
			_, _ = h.WriteString(v.name)
			if depth < deepest && v.of != nil {
				in.describe(h, values{v.of}, depth+1)
			}
			if depth < deepest && isObject {
				in.describe(h, v.fields["OwnerReferences"], depth+1)
			}
		}
	}
}
