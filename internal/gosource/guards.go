package gosource

import (
	"go/ast"
	"regexp"
)

// This file notes the tests that may keep an object of the wrong scope from getting an owner.

var (
	scopeTest   = regexp.MustCompile(`(?i)namespaced|scope|cluster(wide|level)`)
	scopeWords  = regexp.MustCompile(scopeTest.String() + `|^(set|skip|with|no|is|can|should\w*|needs?)_?(be)?(own(er|ed|able)|controller)(ref\w*)?$`)
	scopeFields = setOf("Namespace GetNamespace Kind GetKind GetObjectKind")
)

// undecided notes a condition whose truth is not known. It reports whether its words are about scope.
func (in *interpreter) undecided(cond ast.Expr, at env) (aboutScope bool) {
	if cond == nil {
		return false
	}
	variable := func(e ast.Expr) values {
		for selector, ok := e.(*ast.SelectorExpr); ok; selector, ok = e.(*ast.SelectorExpr) {
			if _, isCall := selector.X.(*ast.CallExpr); isCall {
				return nil
			}
			if !isMeta(selector.Sel.Name) {
				return in.eval(e, at)
			}
			e = selector.X
		}
		if id, ok := e.(*ast.Ident); ok && at.lookup(id.Name) != nil {
			return at.lookup(id.Name).values
		}
		return nil
	}
	ast.Inspect(cond, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			if scopeFields[n.Sel.Name] {
				in.tested(variable(n.X))
			}
		case *ast.Ident:
			aboutScope = aboutScope || in.matching(scopeWords, n.Name)
			for _, v := range variable(n) {
				if v.form == member && scopeFields[v.name] {
					in.tested(values{v.of})
				}
			}
		}
		return true
	})
	return aboutScope
}

func (in *interpreter) tested(objects values) {
	for _, o := range objects {
		if in.kindOf(o) != nil {
			o.modelled().from.tested = true
		}
	}
}
