package apply

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// PlanUndo returns the steps that take back what a file records, as far as that was done and is safe.
func (w *Writer) PlanUndo(ctx context.Context, src source.Source, path string) ([]*Step, error) {
	file, err := readUndoFile(path)
	if err != nil {
		return nil, err
	}
	if err := file.checkCluster(path, w.identify(ctx)); err != nil {
		return nil, err
	}
	// An object that several runs changed goes back through them, the latest first.
	var steps []*Step
	byObject := map[action.Target]*Step{}
	for _, r := range slices.Backward(file.Changes) {
		key := action.Target{Type: r.Type + string(r.UID), Namespace: r.Namespace, Name: r.Name}
		if byObject[key] == nil {
			byObject[key] = &Step{Object: diagnose.Object{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID}, Result: Planned}
			steps = append(steps, byObject[key])
		}
		byObject[key].records = append(byObject[key].records, r)
	}
	slices.Reverse(steps)
	restored := source.Each(steps, func(s *Step) *object.Object { return w.planUndo(ctx, s) })
	g, err := graph.Load(ctx, src, graph.Query{NoSweep: true, Past: true, Direction: graph.Up, Objects: slices.DeleteFunc(slices.Clone(restored), func(o *object.Object) bool { return o == nil })})
	if err != nil {
		return nil, err
	}
	for i, o := range restored {
		if o == nil {
			continue
		}
		if keepers, safe := keepersOf(g.Find(o.UID)); safe {
			steps[i].action.Preconditions = append(steps[i].action.Preconditions, keepers...)
		} else {
			steps[i].Result, steps[i].Detail = Skipped, "with its old references, the garbage collector would delete it"
		}
	}
	return steps, nil
}

// planUndo reads the object of a step. It returns the object as it would be, if its references are to be changed.
func (w *Writer) planUndo(ctx context.Context, s *Step) *object.Object {
	first := s.records[0]
	target := action.Target{Type: first.Type, Namespace: first.Namespace, Name: first.Name}
	now, err := w.get(ctx, target)
	t, _ := w.catalog.Parse(first.Type) // get has failed if this does.
	switch {
	case apierrors.IsNotFound(err) && first.Created:
		s.Result = Unchanged
	case apierrors.IsNotFound(err) || err == nil && !first.Created && now.UID != first.UID:
		s.Result, s.Detail = Skipped, "it no longer exists"
	case err != nil:
		s.Result, s.Detail = Failed, text.ClipTo(err.Error(), 400)
	case first.Created && (t.Group != rbacv1.GroupName || !slices.ContainsFunc(now.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == fieldManager }) && len(now.ManagedFields) > 0):
		s.Result, s.Detail = Skipped, "it is not a role or a binding that fix created"
	case first.Created:
		s.Change, s.Object.UID = "delete it", now.UID
	}
	if s.Result != Planned || first.Created {
		return nil
	}
	refs, known := now.OwnerReferences, false
	for _, r := range s.records {
		if sameReferences(refs, r.After) {
			refs = r.Before
		}
		known = known || sameReferences(refs, r.Before)
	}
	if sameReferences(refs, now.OwnerReferences) {
		if s.Result = Unchanged; !known {
			s.Result, s.Detail = Skipped, "its references have been changed since the fix"
		}
		return nil
	}
	current := "null"
	if len(now.OwnerReferences) > 0 {
		current = text.JSON(now.OwnerReferences)
	}
	s.Change, s.action = "restore its references", &action.Action{
		Verb: action.Patch, Target: target, Patch: []action.Operation{{Op: "add", Path: referencesPath, Value: text.JSON(refs)}},
		Preconditions: []action.Precondition{{Object: target, Path: "/metadata/uid", Value: text.JSON(now.UID)}, {Object: target, Path: referencesPath, Value: current}},
	}
	s.restores, now.OwnerReferences = refs, refs
	restored, _ := object.FromMeta(&now.ObjectMeta)
	restored.Type = t
	return restored
}

// keepersOf reports whether the garbage collector keeps an object, and what must stay true of its owners for that.
// An owner that could not be read keeps nothing.
func keepersOf(n *graph.Node) (_ []action.Precondition, safe bool) {
	for _, e := range n.References() {
		if e.Lookup == graph.Unresolvable && e.State != graph.Unknown {
			return nil, true
		}
	}
	for _, e := range n.References() {
		if e.Lookup == graph.Solid && stays(e.Owner, map[*graph.Node]bool{n: true}) {
			return []action.Precondition{action.SameObject(e.Owner.Object), action.NotTerminating(e.Owner.Object)}, true
		}
	}
	return nil, len(n.Refs) == 0
}

func stays(n *graph.Node, seen map[*graph.Node]bool) bool {
	if seen[n] { // Objects that own each other keep each other.
		return true
	}
	seen[n] = true
	return !n.Terminating() && (len(n.Refs) == 0 || slices.ContainsFunc(n.References(), func(e graph.Edge) bool {
		return e.Lookup == graph.Unresolvable && e.State != graph.Unknown || e.Lookup == graph.Solid && stays(e.Owner, seen)
	}))
}

// Undo makes the steps of PlanUndo.
func (w *Writer) Undo(ctx context.Context, steps []*Step) {
	w.each(steps, func(s *Step) error {
		if s.action != nil {
			return w.patch(ctx, s, s.restores)
		}
		return w.delete(ctx, s)
	})
}
