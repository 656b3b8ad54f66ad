package gosource

import (
	"go/ast"
	"go/token"
	"slices"
)

func (in *interpreter) changeFinalizer(o *value, names values, removes bool, pos token.Pos) {
	if in.trace.probing {
		return
	}
	f := Finalizer{Site: in.site(pos), Kind: in.kindOf(o), Removes: removes}
	f.Name, _ = names.text()
	if removes && f.Controller != nil && f.Kind == f.Controller.For && !in.failing { // After an error, it undoes an addition that was not saved.
		in.trace.unsaved = append(in.trace.unsaved, len(in.program.Finalizers))
	}
	if !removes && f.Controller != nil && f.Kind == f.Controller.For && !f.Controller.SeesDeletion {
		in.trace.early = append(in.trace.early, len(in.program.Finalizers))
	}
	in.program.Finalizers = append(in.program.Finalizers, f)
}

// setFinalizers takes an append to an object's own list for an addition, and any other list for a removal.
func (in *interpreter) setFinalizers(o *value, lists values, pos token.Pos) {
	if o.typ != nil && o.typ.decl != nil && in.kindOf(o) == nil {
		return
	}
	for _, list := range orUnknown(lists) {
		s := site{args: list.args}
		_, isText := s.arg(1).text()
		if list.form == composite && list.name == "append" && isText {
			in.changeFinalizer(o, s.arg(1), false, pos)
		} else if _, isText := list.elems.text(); !isText {
			in.changeFinalizer(o, nil, true, pos)
		}
	}
}

// saved notes that an object of a kind, or of any if k is nil, may have been written.
func (in *interpreter) saved(k *Kind) {
	if t := in.trace; t.controller != nil && (k == nil || k == t.controller.For) {
		t.unsaved = nil
		for f := in.frame; f != nil; f = f.caller {
			if f.leaving {
				clear(t.lost)
			}
		}
	}
}

// sent notes that an object of a kind is surely written.
func (in *interpreter) sent(k *Kind) {
	if t := in.trace; t.controller != nil && k == t.controller.For && !t.controller.SeesDeletion {
		for _, i := range t.early {
			in.program.Finalizers[i].Early = true
		}
	}
	in.saved(k)
}

// returned notes the removals that Reconcile leaves unsaved when it returns no error.
func (in *interpreter) returned(s *ast.ReturnStmt) {
	if t := in.trace; in.frame.depth == 1 && len(s.Results) == 2 && baseName(s.Results[1]) == "nil" {
		for _, i := range t.unsaved {
			if _, ok := t.lost[i]; !ok {
				t.lost[i] = in.position(s.Pos())
			}
		}
	}
}

// leaving runs the deferred calls of a function.
func (in *interpreter) leaving(f *frame) {
	f.leaving = true
	for _, call := range slices.Backward(f.deferred) {
		call()
	}
	if t := in.trace; f.depth == 1 {
		for i, at := range t.lost {
			in.program.Finalizers[i].Unsaved = at
		}
		clear(t.lost)
	}
}
