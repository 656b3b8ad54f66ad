package gosource

import (
	"go/ast"
	"go/token"
	"slices"
)

// exit is how a statement is sure to end.
type exit uint8

const (
	continues exit = iota
	jumps          // break, continue or goto
	returns
)

func (in *interpreter) block(list []ast.Stmt, at env) exit {
	for _, s := range list {
		if end := in.exec(s, &at); end != continues {
			return end
		}
	}
	return continues
}

// exec runs a statement, and adds what it declares to at.
func (in *interpreter) exec(s ast.Stmt, at *env) exit {
	in.steps++
	switch s := s.(type) {
	case *ast.ExprStmt:
		in.statement = s.X
		in.eval(s.X, *at)
	case *ast.AssignStmt:
		in.assign(s, at)
	case *ast.DeclStmt:
		in.declare(s.Decl.(*ast.GenDecl), at)
	case *ast.ReturnStmt:
		in.doReturn(s, *at)
		return returns
	case *ast.BranchStmt:
		if s.Tok == token.BREAK || s.Tok == token.CONTINUE {
			return jumps
		}
	case *ast.BlockStmt:
		return in.block(s.List, *at)
	case *ast.LabeledStmt:
		return in.exec(s.Stmt, at)
	case *ast.GoStmt:
		in.eval(s.Call, *at)
	case *ast.DeferStmt:
		where := *at
		in.frame.deferred = append(in.frame.deferred, func() { in.eval(s.Call, where) })
	case *ast.SendStmt:
		for _, channel := range in.eval(s.Chan, *at) {
			channel.put("", in.eval(s.Value, *at))
		}
	case *ast.IfStmt:
		return in.doIf(s, *at)
	case *ast.ForStmt:
		inner := *at
		in.exec(s.Init, &inner)
		in.eval(s.Cond, inner)
		in.maybe(func() { in.block(s.Body.List, inner) })
	case *ast.RangeStmt:
		in.doRange(s, *at)
	case *ast.SwitchStmt:
		return in.doSwitch(s, *at)
	case *ast.TypeSwitchStmt:
		return in.doTypeSwitch(s, *at)
	case *ast.SelectStmt:
		for _, clause := range s.Body.List {
			clause := clause.(*ast.CommClause)
			in.maybe(func() { in.block(append([]ast.Stmt{clause.Comm}, clause.Body...), *at) })
		}
	}
	return continues
}

func (in *interpreter) declare(decl *ast.GenDecl, at *env) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			*at = in.bindTypes(*at, []string{spec.Name.Name}, []*goType{in.resolve(spec.Type, *at)})
		case *ast.ValueSpec:
			for i, name := range spec.Names {
				vs := in.initial(spec, i, *at)
				if decl.Tok == token.VAR {
					vs = vs.stored()
				}
				*at = in.bind(*at, name.Name, vs, in.resolve(spec.Type, *at))
			}
		}
	}
}

func (in *interpreter) assign(s *ast.AssignStmt, at *env) {
	right := make([]values, len(s.Lhs))
	if len(s.Rhs) == len(s.Lhs) {
		for i, e := range s.Rhs {
			right[i] = in.eval(e, *at)
		}
	} else {
		var all values
		switch e := s.Rhs[0].(type) {
		case *ast.TypeAssertExpr:
			all = in.assert(e, *at)
		case *ast.IndexExpr:
			all = in.index(e.X, *at, e.Index)
		default:
			all = in.eval(e, *at)
		}
		for i := range right {
			right[i] = all.nth(i)
		}
	}
	for i, left := range s.Lhs {
		name, _ := left.(*ast.Ident)
		switch {
		case s.Tok == token.ASSIGN:
			in.assignTo(left, right[i], *at)
		case s.Tok != token.DEFINE || name == nil:
			in.assignTo(left, values{unknown}, *at)
		case isStartValue(s.Rhs[min(i, len(s.Rhs)-1)]):
			*at = in.bind(*at, name.Name, right[i].stored(), nil)
		default:
			*at = in.bind(*at, name.Name, right[i], nil)
		}
	}
}

// isStartValue reports whether e is as in "found := false", which a loop or a closure is likely to change.
func isStartValue(e ast.Expr) bool {
	switch e.(type) {
	case *ast.BasicLit, *ast.Ident, *ast.SelectorExpr:
		return true
	}
	return false
}

func (in *interpreter) assignTo(left ast.Expr, vs values, at env) {
	switch left := left.(type) {
	case *ast.Ident:
		if b := at.lookup(left.Name); b != nil {
			in.rebind(b, in.conform(vs, b.typ).stored())
		} else {
			in.assignGlobal(at.file.pkg, left.Name, vs)
		}
	case *ast.SelectorExpr:
		if path := at.importOf(left.X); path != "" {
			in.assignGlobal(in.local(path), left.Sel.Name, vs)
			return
		}
		for _, v := range orUnknown(in.eval(left.X, at)) {
			in.setField(v, left.Sel.Name, vs, left.Pos())
		}
	case *ast.IndexExpr:
		key, _ := in.eval(left.Index, at).text()
		for _, v := range in.eval(left.X, at) {
			v.put(key, vs)
		}
	case *ast.StarExpr: // As in "*list = append(*list, x)".
		for _, v := range in.eval(left.X, at) {
			if v.typ != nil && v.typ.container {
				v.put("", vs.elements())
			}
		}
	}
}

func (in *interpreter) assignGlobal(pkg *goPackage, name string, vs values) {
	if pkg != nil && pkg.globals[name] != nil {
		b := in.global(pkg.globals[name])
		b.values = union(b.values, in.conform(vs, b.typ).stored())
	}
}

func (in *interpreter) doReturn(s *ast.ReturnStmt, at env) {
	f := in.frame
	var spread values
	if len(s.Results) == 1 {
		spread = in.eval(s.Results[0], at)
	}
	for i := range f.results {
		switch {
		case len(s.Results) == 1:
			f.results[i] = union(f.results[i], spread.nth(i))
		case i < len(s.Results):
			f.results[i] = union(f.results[i], in.eval(s.Results[i], at))
		case i < len(f.named) && at.lookup(f.named[i]) != nil:
			f.results[i] = union(f.results[i], at.lookup(f.named[i]).values)
		}
	}
	in.returned(s)
}

func (in *interpreter) doIf(s *ast.IfStmt, at env) exit {
	in.exec(s.Init, &at)
	switch in.eval(s.Cond, at).decided() {
	case Yes:
		return in.block(s.Body.List, at)
	case No:
		return in.exec(s.Else, &at)
	}
	var then, otherwise exit
	guard := in.guard
	in.guard = in.undecided(s.Cond, at) || guard
	failing := in.failing
	test, isTest := s.Cond.(*ast.BinaryExpr)
	in.failing = failing || isTest && test.Op == token.NEQ && baseName(test.X) == "err"
	conditional := in.conditional
	in.conditional = true
	in.maybe(func() { then = in.block(s.Body.List, at) })
	in.failing = failing
	in.maybe(func() { otherwise = in.exec(s.Else, &at) })
	in.conditional = conditional || skipsTheRest(s)
	if then == otherwise { // Otherwise what follows is the other branch.
		in.guard = guard
	}
	return min(then, otherwise)
}

// skipsTheRest reports whether a branch leaves its function or its loop, other than with an error.
func skipsTheRest(s *ast.IfStmt) (skips bool) {
	ast.Inspect(s, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.BranchStmt:
			skips = true
		case *ast.ReturnStmt:
			skips = skips || len(n.Results) == 0 || baseName(n.Results[len(n.Results)-1]) == "nil"
		}
		_, isExpression := n.(ast.Expr)
		return !skips && !isExpression
	})
	return skips
}

// doRange runs the body once for each element, so that a test of an element's type is decided.
func (in *interpreter) doRange(s *ast.RangeStmt, at env) {
	over := in.eval(s.X, at)
	var rounds []values
	var plain values
	seen := map[*goType]bool{}
	for _, v := range over.elements() {
		switch alike := in.kindOfType(v.typ) != nil && v.fields["OwnerReferences"] == nil; {
		case !in.standsApart(v) || in.steps > mostSteps:
			plain = append(plain, v)
		case !alike || !seen[v.typ]:
			seen[v.typ], rounds = seen[v.typ] || alike, append(rounds, values{v})
		}
	}
	const mostRounds = 200 // of nested loops together
	if len(rounds) > 1 && in.rounds > 1 && in.rounds*len(rounds) > mostRounds {
		rounds, plain = nil, slices.Concat(append(rounds, plain)...)
	}
	if plain != nil {
		rounds = append(rounds, plain)
	}
	if s.Value == nil && len(rounds) > 1 { // The body indexes the slice itself.
		rounds = rounds[:1]
	}
	defer func(outer int) { in.rounds = outer }(in.rounds)
	in.rounds = max(in.rounds, 1) * len(rounds)
	for _, element := range rounds {
		inner, guard, conditional := at, in.guard, in.conditional
		for i, e := range []ast.Expr{s.Key, s.Value} {
			if name, ok := e.(*ast.Ident); ok {
				inner = in.bind(inner, name.Name, []values{{unknown}, element}[i], nil)
			}
		}
		in.maybe(func() { in.block(s.Body.List, inner) })
		in.guard, in.conditional = guard, conditional
	}
}

// standsApart reports whether an element of a list can give other facts than its neighbours.
func (in *interpreter) standsApart(v *value) bool {
	return in.kindOf(v) != nil || v.form == function || (v.form == composite || v.typ != nil && v.typ.decl != nil) && !in.isInert(v.typ)
}

func (in *interpreter) doSwitch(s *ast.SwitchStmt, at env) exit {
	in.exec(s.Init, &at)
	tag := truthy
	if s.Tag != nil {
		tag = in.eval(s.Tag, at)
	}
	return in.clauses(s.Body, func(e ast.Expr) Answer {
		answer := operate(tag, token.EQL, in.eval(e, at)).decided()
		if answer == Unknown {
			in.guard = in.undecided(s.Tag, at) || in.undecided(e, at) || in.guard
		}
		return answer
	}, func(clause *ast.CaseClause, _ bool) exit { return in.block(clause.Body, at) })
}

func (in *interpreter) doTypeSwitch(s *ast.TypeSwitchStmt, at env) exit {
	in.exec(s.Init, &at)
	name, subject := "_", ast.Expr(nil)
	switch assign := s.Assign.(type) {
	case *ast.AssignStmt:
		name, subject = baseName(assign.Lhs[0]), assign.Rhs[0]
	case *ast.ExprStmt:
		subject = assign.X
	}
	assertion, ok := subject.(*ast.TypeAssertExpr)
	if !ok {
		return continues
	}
	end := returns
	for _, v := range orUnknown(in.eval(assertion.X, at)) {
		in.maybe(func() {
			end = min(end, in.clauses(s.Body, func(e ast.Expr) Answer {
				if baseName(e) == "nil" {
					return No
				}
				return in.matches(v, in.resolve(e, at))
			}, func(clause *ast.CaseClause, sure bool) exit {
				narrowed := values{v}
				if len(clause.List) == 1 {
					narrowed = in.conform(narrowed, in.resolve(clause.List[0], at))
				}
				if !sure {
					if in.kindOf(v) == nil && in.kindOf(narrowed[0]) != nil {
						narrowed[0].modelled().from.guessed = true
					}
					defer in.guessing()()
				}
				return in.block(clause.Body, in.bind(at, name, narrowed, nil))
			}))
		})
	}
	return end
}

// clauses runs each case of a switch that may be taken.
func (in *interpreter) clauses(body *ast.BlockStmt, test func(ast.Expr) Answer, run func(clause *ast.CaseClause, sure bool) exit) exit {
	cases := slices.Clone(body.List)
	slices.SortStableFunc(cases, func(a, b ast.Stmt) int { // The default is tried last.
		return min(len(b.(*ast.CaseClause).List), 1) - min(len(a.(*ast.CaseClause).List), 1)
	})
	end, sure := returns, true
	for _, clause := range cases {
		clause := clause.(*ast.CaseClause)
		answers := map[Answer]bool{Yes: clause.List == nil}
		for _, e := range clause.List {
			answers[test(e)] = true
		}
		switch {
		case answers[Yes] && sure:
			end = run(clause, true)
		case answers[Yes] || answers[Unknown]:
			sure, in.conditional = false, true
			in.maybe(func() { end = min(end, run(clause, false)) })
		}
		if answers[Yes] && end == returns {
			return returns
		} else if answers[Yes] {
			break
		}
	}
	return continues
}
