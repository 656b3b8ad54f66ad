package gosource

import (
	"go/ast"
	"go/constant"
	"go/token"
	"maps"
	"slices"
	"strings"
)

// form says what is known of a value.
type form uint8

const (
	opaque    form = iota // at most its type
	known                 // a constant
	composite             // a struct, a slice or a map that the source builds
	function
	typeName
	imported // the name pkg.name of a package that is not read
	result   // of a call of pkg.name, or of the method name of the value of
	member   // the field name of the value of, which was not seen to be set
	tuple    // several results, in args
)

// value is one thing that an expression may be. A pointer is the same value as what it points to.
type value struct {
	form form
	// firm is whether a constant may decide a condition. One that was stored may have changed unseen.
	firm bool
	// complete marks a slice that has no other elements than elems, even if those are none.
	complete bool
	// shared marks the one value of a type whose content does not matter. It is never changed.
	shared   bool
	id       int32 // given on first use in a signature
	version  int32 // counts the changes of fields and elems
	pos      token.Pos
	typ      *goType
	constant constant.Value

	pkg, name string
	of        *value
	args      []values

	fields map[string]values
	unset  map[string]*value // the members that were read
	elems  values
	fn     *closure
	model  *model
}

// values is a set. The empty one is nil, the Go value.
type values []*value

// These bound a set, and so the work on it.
const (
	mostValues    = 200
	mostConstants = 8
)

// unknown is shared, and never changed.
var unknown = &value{shared: true}

// null is the result of a function that returns an object, and only ever nil. It stands alone: any other value replaces it.
var null = &value{shared: true}

func (vs values) isNull() bool { return len(vs) == 1 && vs[0] == null }

// closure is a function with the variables that it sees.
type closure struct {
	decl     *funcDecl // nil for a literal
	typ      *ast.FuncType
	body     *ast.BlockStmt
	env      env
	receiver *value
	typeArgs []*goType
}

func constantOf(c constant.Value) values { return values{{form: known, constant: c, firm: true}} }

func stringValue(s string) values { return constantOf(constant.MakeString(s)) }

var (
	truthy = constantOf(constant.MakeBool(true))
	falsy  = constantOf(constant.MakeBool(false))
)

func boolValue(b bool) values {
	if b {
		return truthy
	}
	return falsy
}

// instance returns a value of which only the type is known.
func instance(t *goType) *value {
	switch {
	case t == nil || t.basic():
		return unknown
	case t.plain != nil:
		return t.plain
	}
	return &value{typ: t}
}

func (v *value) same(other *value) bool {
	return v == other || v.form == known && other.form == known && v.firm == other.firm &&
		v.constant.Kind() == other.constant.Kind() && constant.Compare(v.constant, token.EQL, other.constant)
}

// minor reports whether v can give a fact only as one of a few values, as a string can.
func (v *value) minor() bool {
	switch {
	case v.model != nil || v.form == function || v.form == tuple || v.form == typeName:
		return false
	case v.typ != nil:
		return v.typ.inert
	}
	return v.form != composite && !strings.Contains(v.pkg, "controller-runtime")
}

// isBlank reports whether v is a struct of the tree that the source was not seen to build, and is no object.
func (v *value) isBlank() bool {
	return (v.form == member || v.form == opaque) && v.model == nil && v.typ.isStruct() && v.typ.kind == nil
}

// union never changes its operands.
func union(a, b values) values {
	return merge(slices.Clip(a), b)
}

// merge is union, but may write past the end of a.
func merge(a, b values) values {
	if len(a) == 0 || a.isNull() && len(b) > 0 || len(b) >= len(a) && slices.Equal(a, b[:len(a)]) { // The last is so after an append.
		return slices.Clip(b)
	}
	for _, v := range b {
		if len(a) >= mostConstants && v.isBlank() && slices.ContainsFunc(a, func(old *value) bool { return old.typ == v.typ && old.isBlank() }) {
			continue // A walk along a linked list gives a new one with each step.
		}
		if len(a) >= mostValues || len(a) >= mostConstants && v.minor() {
			v = unknown
		}
		if v != null && !slices.Contains(a, v) && (v.form != known || !slices.ContainsFunc(a, v.same)) {
			a = append(a, v)
		}
	}
	return a
}

func (vs values) each(f func(*value) values) (all values) {
	for _, v := range vs {
		all = merge(all, f(v))
	}
	return slices.Clip(all)
}

// only returns the one constant that vs is, or nil.
func (vs values) only() constant.Value {
	for _, v := range vs {
		if v.form != known || v.constant.Kind() != vs[0].constant.Kind() || !constant.Compare(v.constant, token.EQL, vs[0].constant) {
			return nil
		}
	}
	if len(vs) == 0 {
		return nil
	}
	return vs[0].constant
}

func (vs values) text() (string, bool) {
	if c := vs.only(); c != nil && c.Kind() == constant.String {
		return constant.StringVal(c), true
	}
	return "", false
}

func (vs values) truth() Answer {
	switch c := vs.only(); {
	case c == nil || c.Kind() != constant.Bool:
		return Unknown
	case constant.BoolVal(c):
		return Yes
	}
	return No
}

func (vs values) firm() bool {
	return len(vs) > 0 && !slices.ContainsFunc(vs, func(v *value) bool { return !v.firm })
}

// decided is the truth of a condition, where a branch may be left out because of it.
func (vs values) decided() Answer {
	if !vs.firm() {
		return Unknown
	}
	return vs.truth()
}

// stored returns vs as a variable or a field holds it.
func (vs values) stored() values {
	if !slices.ContainsFunc(vs, func(v *value) bool { return v.firm }) {
		return vs
	}
	return vs.each(func(v *value) values {
		if v.firm {
			return values{{form: known, constant: v.constant, typ: v.typ}}
		}
		return values{v}
	})
}

// elements returns what the slices or maps of vs may hold.
func (vs values) elements() values {
	all := vs.each(func(v *value) values {
		if v.form == composite {
			return v.elems
		}
		if v.elems == nil && !v.shared {
			v.elems = values{instance(v.typ.element())}
		}
		return orUnknown(v.elems)
	})
	for i := 0; len(all) == 0 && i < len(vs); i++ {
		if !vs[i].complete { // Something that was not followed may have filled it.
			all = values{instance(vs[i].typ.element())}
		}
	}
	return all
}

func orUnknown(vs values) values {
	if len(vs) == 0 {
		return values{unknown}
	}
	return vs
}

// nth returns one result of a call.
func (vs values) nth(i int) values {
	return vs.each(func(v *value) values {
		switch {
		case v.form == tuple && i < len(v.args):
			return v.args[i]
		case v.form != tuple && i == 0:
			return values{v}
		}
		return values{unknown}
	})
}

func tupleOf(results ...values) values {
	if len(results) == 1 {
		return results[0]
	}
	if len(results) == 0 {
		return nil
	}
	return values{{form: tuple, args: results}}
}

// env is the names that an expression sees.
type env struct {
	file *goFile
	top  *binding
}

type binding struct {
	name   string
	values values
	typ    *goType
	serial int
	next   *binding
}

func (e env) lookup(name string) *binding {
	b := e.top
	for b != nil && b.name != name {
		b = b.next
	}
	return b
}

func (in *interpreter) bind(at env, name string, vs values, typ *goType) env {
	if name != "_" {
		in.serial++
		at.top = &binding{name, vs, typ, in.serial, at.top}
	}
	return at
}

// change is a variable's value before an assignment.
type change struct {
	binding *binding
	old     values
}

func (in *interpreter) rebind(b *binding, vs values) {
	in.changes = append(in.changes, change{b, b.values})
	b.values = vs
}

// maybe runs code that the program may not run. Afterwards each variable has its old values too.
func (in *interpreter) maybe(run func()) {
	mark, serial := len(in.changes), in.serial
	run()
	kept := in.changes[:mark]
	for _, c := range in.changes[mark:] {
		if c.binding.serial <= serial && !slices.ContainsFunc(kept[mark:], func(k change) bool { return k.binding == c.binding }) {
			c.binding.values = union(c.old, c.binding.values)
			kept = append(kept, c)
		}
	}
	in.changes = kept
}

// conform applies a declared type to vs: it types what had no type, and drops objects of another kind.
func (in *interpreter) conform(vs values, t *goType) values {
	if t == nil || t.basic() || vs.isNull() {
		return vs
	}
	kind := in.kindOfType(t)
	if len(vs) == 1 && vs[0].typ == t || in.isInert(t) && !slices.ContainsFunc(vs, func(v *value) bool { return v.typ == nil }) {
		return vs
	}
	var typed values // One value stands for all that had no type. A new one for each would make a set grow with every assignment.
	ofType := func() values {
		if typed == nil {
			typed = values{instance(t)}
		}
		return typed
	}
	conformed := vs.each(func(v *value) values {
		switch {
		case v.form == function && t.args != nil: // Its type can tell a call's type arguments.
			return values{{form: function, pos: v.pos, fn: v.fn, typ: t}}
		case v.typ == nil && v.model != nil && (v.model.unique() || kind == nil || kind == v.model.from.kind):
			if kind != nil {
				v.typ = t
			}
		case v.typ == nil && (v.form == opaque || v.form == member && (kind != nil || t.container || t.decl != nil) || v.form == result && (kind != nil || t.container || t.isStruct())):
			return ofType()
		case kind != nil && in.kindOfType(v.typ) != kind:
			if in.kindOfType(v.typ) == nil && v.form != composite {
				return ofType()
			}
			return nil
		}
		return values{v}
	})
	if len(conformed) == 0 && len(vs) > 0 {
		return values{instance(t)}
	}
	return conformed
}

// clone returns a value that can change apart from v.
func (v *value) clone() *value {
	return &value{form: v.form, pos: v.pos, typ: v.typ, fields: maps.Clone(v.fields), model: &model{from: v.model.origin()}}
}
