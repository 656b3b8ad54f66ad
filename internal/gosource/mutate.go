package gosource

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// This file models controllerutil's CreateOrUpdate and CreateOrPatch, which send only what their function causes.

func (in *interpreter) createOr(verb string, s site) {
	objects := s.arg(2)
	exists := len(objects) > 0 && !slices.ContainsFunc(objects, func(o *value) bool { return !o.model.origin().read })
	content, status := changedBy(s.arg(3), objects)
	in.got(nil, objects)
	in.callBack(s.arg(3))
	for _, client := range orUnknown(s.arg(1)) {
		read, _ := request(client)
		read.Cached = read.Cached && !slices.ContainsFunc(objects, func(o *value) bool { return isUnstructured(o.typ) })
		for _, read.Kind = range in.kindsOf(objects) {
			in.addCall(read, "get", s.at())
			write := Call{Kind: read.Kind, Own: read.Own}
			if !exists {
				in.addCall(write, "create", s.at())
			}
			if content || status && verb == "update" {
				in.addCall(write, verb, s.at())
			}
			if write.Subresource = "status"; status && verb == "patch" {
				in.addCall(write, verb, s.at())
			}
		}
	}
}

// changedBy says which parts of an object that exists the functions may change.
func changedBy(functions, objects values) (content, status bool) {
	for _, f := range functions {
		if f.form != function {
			return true, false
		}
		m := &mutation{env: f.fn.env, objects: objects}
		ast.Inspect(f.fn.body, m.visit)
		// One that does something, and never names the object, reaches it in another way.
		content, status = content || m.content || m.acts && !m.names, status || m.status
	}
	return content, status
}

// mutation is what a function does with an object.
type mutation struct {
	env     env
	objects values
	// names is whether it names the object, and acts whether it has a call or an assignment.
	content, status, names, acts bool
}

func (m *mutation) isObject(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	if !ok || m.env.lookup(id.Name) == nil {
		return false
	}
	is := slices.ContainsFunc(m.env.lookup(id.Name).values, func(v *value) bool { return v != unknown && slices.Contains(m.objects, v) })
	m.names = m.names || is
	return is
}

var readOnlyFields = setOf("Name Namespace UID Generation GetName GetNamespace GetUID GetGeneration")

func (m *mutation) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.IfStmt:
		if isOnlyAtCreation(n) {
			m.names = true
			return false
		}
	case *ast.CallExpr, *ast.AssignStmt:
		m.acts = true
	case *ast.SelectorExpr:
		if m.isObject(n.X) {
			m.status = m.status || n.Sel.Name == "Status"
			m.content = m.content || n.Sel.Name != "Status" && !readOnlyFields[n.Sel.Name]
			return false
		}
	case *ast.Ident:
		m.content = m.isObject(n) || m.content
	}
	return true
}

// isOnlyAtCreation matches "if o.CreationTimestamp.IsZero()" and `if o.ResourceVersion == ""`, with no else.
func isOnlyAtCreation(s *ast.IfStmt) bool {
	switch cond := s.Cond.(type) {
	case *ast.CallExpr:
		test, ok := cond.Fun.(*ast.SelectorExpr)
		return s.Else == nil && ok && test.Sel.Name == "IsZero" && baseName(test.X) == "CreationTimestamp"
	case *ast.BinaryExpr:
		field := cond.X
		if call, ok := field.(*ast.CallExpr); ok {
			field = call.Fun
		}
		return s.Else == nil && cond.Op == token.EQL && strings.HasSuffix(baseName(field), "ResourceVersion")
	}
	return false
}
