package gosource

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// goType is a type without its pointers. One that is not generic or a container compares by pointer.
type goType struct {
	pkg, name string
	decl      *typeDecl // if the tree declares it
	args      []*goType
	elem      *goType // of a slice, an array, a map or a channel
	container bool
	// literal is a struct, a function or an interface that has no name, and env is where it stands.
	literal ast.Expr
	env     env

	kind     *Kind
	resolved bool // whether kind is set
	members  []structField
	// inert is whether a value of it can hold no object, reference, client or function. isInert sets it.
	inert, weighed bool
	// plain stands for every value of an imported type that is only a part of an object.
	plain *value
}

type structField struct {
	name     string
	typ      *goType
	embedded bool
}

func (t *goType) is(pkgSuffix, name string) bool {
	return t != nil && t.name == name && t.decl == nil && strings.HasSuffix(t.pkg, pkgSuffix)
}

func (t *goType) basic() bool { return t != nil && t.pkg == "" && t.name != "" && t.decl == nil }

func (t *goType) element() *goType {
	if t == nil {
		return nil
	}
	return t.elem
}

type typeKey struct{ pkg, name string }

// namedType returns the type of that name in a package, which may be one of the tree.
func (in *interpreter) namedType(pkg, name string) *goType {
	key := typeKey{pkg, name}
	if t, ok := in.types[key]; ok {
		return t
	}
	t := &goType{pkg: pkg, name: name}
	in.types[key] = t
	if isPlainData(t) {
		t.plain = &value{typ: t, shared: true}
	}
	if local := in.local(pkg); local != nil && local.types[name] != nil {
		t.decl = local.types[name]
		if t.decl.Assign.IsValid() {
			in.types[key] = in.resolve(t.decl.Type, env{file: t.decl.file})
		} else if _, isStruct := t.decl.Type.(*ast.StructType); !isStruct {
			if under := in.resolve(t.decl.Type, env{file: t.decl.file}); under != nil {
				t.elem, t.container = under.elem, under.container
			}
		}
	}
	return in.types[key]
}

func (in *interpreter) local(pkg string) *goPackage {
	if dir, ok := strings.CutPrefix(pkg, "./"); ok {
		return in.byDir[dir]
	}
	return nil
}

// resolve returns the type that e spells, or nil if it is not known or not a type.
func (in *interpreter) resolve(e ast.Expr, at env) *goType {
	switch e := e.(type) {
	case *ast.Ident:
		if b := at.lookup(e.Name); b != nil {
			if len(b.values) == 1 && b.values[0].form == typeName {
				return b.values[0].typ
			}
			return nil
		}
		if pkg := at.file.declaring(e.Name); pkg != nil && pkg.types[e.Name] != nil {
			return in.namedType("./"+pkg.dir, e.Name)
		}
		if _, ok := types.Universe.Lookup(e.Name).(*types.TypeName); ok {
			return in.namedType("", e.Name)
		}
	case *ast.SelectorExpr:
		if x, ok := e.X.(*ast.Ident); ok && at.file.imports[x.Name] != "" {
			return in.namedType(at.file.imports[x.Name], e.Sel.Name)
		}
	case *ast.StarExpr:
		return in.resolve(e.X, at)
	case *ast.ParenExpr:
		return in.resolve(e.X, at)
	case *ast.ArrayType:
		return in.containerOf(in.resolve(e.Elt, at))
	case *ast.Ellipsis:
		return in.containerOf(in.resolve(e.Elt, at))
	case *ast.MapType:
		return in.containerOf(in.resolve(e.Value, at))
	case *ast.ChanType:
		return in.containerOf(in.resolve(e.Value, at))
	case *ast.IndexExpr:
		return in.instantiate(in.resolve(e.X, at), at, e.Index)
	case *ast.IndexListExpr:
		return in.instantiate(in.resolve(e.X, at), at, e.Indices...)
	case *ast.StructType, *ast.FuncType, *ast.InterfaceType:
		return &goType{literal: e, env: at}
	}
	return nil
}

func (in *interpreter) containerOf(elem *goType) *goType {
	if in.containers[elem] == nil {
		in.containers[elem] = &goType{elem: elem, container: true}
	}
	return in.containers[elem]
}

func (in *interpreter) instantiate(generic *goType, at env, args ...ast.Expr) *goType {
	if generic == nil || generic.decl == nil {
		return generic
	}
	t := &goType{pkg: generic.pkg, name: generic.name, decl: generic.decl, container: generic.container}
	for _, arg := range args {
		t.args = append(t.args, in.resolve(arg, at))
	}
	return t
}

// declaring returns the package whose top-level name the file sees, or nil.
func (f *goFile) declaring(name string) *goPackage {
	for i := -1; i < len(f.dotted); i++ {
		pkg := f.pkg
		if i >= 0 {
			pkg = f.dotted[i]
		}
		if pkg.funcs[name] != nil || pkg.types[name] != nil || pkg.globals[name] != nil {
			return pkg
		}
	}
	return nil
}

// isInert reports whether t can hold nothing that gives a fact, but for strings.
func (in *interpreter) isInert(t *goType) bool {
	if t == nil || t.weighed {
		return t != nil && t.inert
	}
	t.weighed, t.inert = true, true // for a type that holds itself
	switch _, isFunc := t.syntax().(*ast.FuncType); {
	case t.basic():
		t.inert = t.name != "any"
	case isFunc || t.isInterface() || in.kindOfType(t) != nil || t.decl != nil && t.decl.acts():
		t.inert = false
	case t.container:
		t.inert = in.isInert(t.elem)
	case t.decl == nil && t.literal == nil:
		t.inert = !isMeta(t.name) && t.name != "OwnerReference" && !isUntyped(t) && !strings.HasSuffix(t.name, "List") && !importedInterface(t) &&
			!strings.Contains(t.pkg, "controller-runtime") && !strings.HasSuffix(t.pkg, "/schema") && !strings.HasSuffix(t.name, "Interface") && t.name != "Clientset"
	default:
		t.inert = !slices.ContainsFunc(in.fieldsOf(t), func(f structField) bool { return !in.isInert(f.typ) })
	}
	return t.inert
}

func (d *typeDecl) acts() bool {
	for _, method := range d.methods {
		if method.reach&acts != 0 {
			return true
		}
	}
	return false
}

// syntax returns how a type of the tree is declared, and nil for any other.
func (t *goType) syntax() ast.Expr {
	switch {
	case t == nil:
		return nil
	case t.decl != nil:
		return t.decl.Type
	}
	return t.literal
}

func (t *goType) isStruct() bool {
	_, ok := t.syntax().(*ast.StructType)
	return ok
}

func (t *goType) isInterface() bool {
	_, ok := t.syntax().(*ast.InterfaceType)
	return ok
}

// fieldsOf returns the fields of a struct of the tree.
func (in *interpreter) fieldsOf(t *goType) []structField {
	syntax, ok := t.syntax().(*ast.StructType)
	if !ok {
		return nil
	}
	if t.members == nil {
		at := t.env
		if t.decl != nil {
			at = in.bindTypes(env{file: t.decl.file}, fieldNames(t.decl.TypeParams), t.args)
		}
		t.members = []structField{}
		for _, field := range syntax.Fields.List {
			typ := in.resolve(field.Type, at)
			if field.Names == nil {
				t.members = append(t.members, structField{baseName(field.Type), typ, true})
			}
			for _, name := range field.Names {
				t.members = append(t.members, structField{name.Name, typ, false})
			}
		}
	}
	return t.members
}

func fieldNames(list *ast.FieldList) (names []string) {
	for i := 0; list != nil && i < len(list.List); i++ {
		for _, name := range list.List[i].Names {
			names = append(names, name.Name)
		}
	}
	return names
}

// bindTypes binds type parameters. One with no argument is unknown.
func (in *interpreter) bindTypes(at env, names []string, args []*goType) env {
	for i, name := range names {
		v := &value{form: typeName}
		if i < len(args) {
			v.typ = args[i]
		}
		at = in.bind(at, name, values{v}, nil)
	}
	return at
}

// implementations returns the structs of the tree that have every method that an interface of the tree names itself.
func (in *interpreter) implementations(iface *goType, method string) (found []*goType) {
	wanted := append(fieldNames(iface.syntax().(*ast.InterfaceType).Methods), method)
next:
	for _, f := range in.byName[method] {
		t := in.namedType("./"+f.file.pkg.dir, f.receiver)
		if !t.isStruct() {
			continue
		}
		for _, name := range wanted {
			if !in.has(t, name, 0) {
				continue next
			}
		}
		found = append(found, t)
	}
	return found
}

// has reports whether a type of the tree has a field or a method, itself or through what it embeds.
func (in *interpreter) has(t *goType, name string, depth int) bool {
	const deepest = 5 // A type may embed a pointer to itself.
	if t == nil || depth > deepest {
		return false
	}
	if t.decl != nil && t.decl.methods[name] != nil {
		return true
	}
	if iface, ok := t.syntax().(*ast.InterfaceType); ok {
		for _, method := range iface.Methods.List {
			if len(method.Names) > 0 && method.Names[0].Name == name {
				return true
			}
		}
	}
	for _, field := range in.fieldsOf(t) {
		if field.name == name || field.embedded && in.has(field.typ, name, depth+1) {
			return true
		}
	}
	return false
}
