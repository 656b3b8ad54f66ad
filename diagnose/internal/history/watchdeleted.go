package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file judges the deletions that a watch sees.

const (
	// overtaking is how much later an owner's deletion may arrive than its dependent's. Each type has its own stream.
	overtaking = 300 * time.Millisecond
	// mostWaiting bounds the deletions whose owners are still to be read.
	mostWaiting = 20_000
)

// removal is a deletion that waits to be judged.
type removal struct {
	source.Change
	// touched is when it was last seen to be created or written, if it was.
	touched time.Time
	isNew   bool
	// ownerWent is the owner that was deleted before it, where the order is known.
	ownerWent *object.Ref
}

func (m *monitor) deleted(c source.Change, o *followed) {
	d := removal{Change: c}
	if o != nil {
		d.touched, d.isNew = o.last, !o.born.IsZero()
	}
	if m.recall != nil {
		d.ownerWent = m.cascaded(d)
	}
	if len(m.deletions) == mostWaiting {
		m.pass.Unchecked(analysis.ObjectDeleted, "some deletions", errTooMany)
		m.deletions = m.deletions[:mostWaiting/2]
	}
	m.deletions = append(m.deletions, d)
}

// refsWritten returns when the references were last written, by the server's clock.
func (d removal) refsWritten() int64 {
	at := d.Created
	for _, manager := range d.Managers {
		if manager.Holds("ownerReferences") {
			at = max(at, manager.Time)
		}
	}
	return at
}

// cascaded returns an owner that was seen to be deleted while the object existed, or nil.
func (m *monitor) cascaded(d removal) *object.Ref {
	for _, ref := range d.Refs {
		// A controller can still create a dependent just after its owner has gone.
		if at, ok := m.gone[ref.UID]; ok && (!d.isNew || d.touched.Sub(at) < longestPause) {
			return ref
		}
	}
	return nil
}

// judgeDeletions takes those that were seen before a time.
func (m *monitor) judgeDeletions(ctx context.Context, before time.Time) {
	due := slices.IndexFunc(m.deletions, func(d removal) bool { return d.At.After(before) })
	if due < 0 {
		due = len(m.deletions)
	}
	var open []removal
	var objects []*object.Object
	for _, d := range m.deletions[:due] {
		outlived := slices.IndexFunc(d.Refs, func(ref *object.Ref) bool { return m.recall != nil && m.recall.deletedAfter(ref, d) })
		if m.recall == nil {
			d.ownerWent = m.cascaded(d)
		}
		switch {
		case d.ownerWent != nil:
			m.ordinary(d, fmt.Sprintf("its owner %s was deleted just before, and dependents go with their owner", d.ownerWent), false)
		case outlived >= 0:
			m.ordinary(d, fmt.Sprintf("its owner %s still existed then, so the garbage collector did not delete it", d.Refs[outlived]), true)
		case len(d.Refs) == 0:
			m.ordinary(d, "it had no owner reference, so the garbage collector did not delete it", true)
		default:
			open, objects = append(open, d), append(objects, d.Object)
		}
	}
	m.deletions = slices.Delete(m.deletions, 0, due)
	if len(open) == 0 {
		return
	}
	p, nodes := looked(ctx, m.pass, objects)
	for i, n := range nodes {
		if n != nil {
			m.judgeDeletion(p, open[i], n)
		}
	}
}

func (m *monitor) judgeDeletion(p *analysis.Pass, d removal, n *graph.Node) {
	f, fresh := deletedFinding(analysis.ObjectOf(d.Object), d.At), d.At.Sub(d.touched) < soon
	unseen := slices.IndexFunc(n.References(), func(e graph.Edge) bool { return e.Lookup == graph.Unseen })
	solid := slices.IndexFunc(n.References(), func(e graph.Edge) bool { return e.Lookup == graph.Solid })
	switch e := survivor(n, d.refsWritten()); {
	case solid >= 0 && n.Owners[solid].Owner.Terminating():
		m.ordinary(d, fmt.Sprintf("its owner %s is being deleted", n.Owners[solid].Ref), false)
	case solid >= 0:
		m.ordinary(d, fmt.Sprintf("its owner %s exists, so the garbage collector did not delete it", n.Owners[solid].Ref), true)
	case unseen >= 0:
		if m.ordinary(d, "its owner could not be read", true); n.Owners[unseen].Err != nil && !m.unread[n.Owners[unseen].Kind] {
			m.unread[n.Owners[unseen].Kind] = true
			m.pass.Unchecked(analysis.ObjectDeleted, "the owner "+n.Owners[unseen].String()+" of the deleted "+d.String(), n.Owners[unseen].Err)
		}
	case !isDoomed(n):
		m.ordinary(d, "the garbage collector cannot resolve its owner reference, so it did not delete it", true)
	case e != nil:
		f.Basis = analysis.Inferred
		m.record(lostFinding(p, f, e, fresh))
	case m.neverHadOwner(d, n):
		f.Severity, f.Basis, f.Summary = analysis.Warning, analysis.Inferred, d.String()+" was deleted as soon as it was created"
		f.Message, f.Cause = fmt.Sprintf("its owner %s does not exist", ownerNames(d.Refs)), "no owner "+d.Refs[0].Kind
		f.Collector = analysis.Does("deletes an object whose owners it cannot find")
		f.Remedies = []analysis.Remedy{analysis.Advice("create it again", "Create the owner first. Then create the object with that owner's UID in its reference, or with no reference.")}
		m.record(f)
	default:
		m.ordinary(d, fmt.Sprintf("its owner %s no longer exists, and dependents go with their owner", ownerNames(d.Refs)), false)
	}
}

// neverHadOwner reports whether a doomed object was seen to be created, and no owner to be deleted since.
func (m *monitor) neverHadOwner(d removal, n *graph.Node) bool {
	if m.recall != nil {
		return m.recall.neverHadOwner(d)
	}
	lasted := d.At.Sub(d.touched)
	return d.isNew && (lasted < soon && m.watched[n.Owners[0].OwnerType()] || lasted < longestPause && d.Type.Kind != "Pod")
}

// ordinary is for a deletion that is no fault in itself. byClient is whether no owner's deletion explains it.
func (m *monitor) ordinary(d removal, why string, byClient bool) {
	o := analysis.ObjectOf(d.Object)
	if key := source.KeyOf(d.Object); byClient && d.isNew {
		if m.cycles[key] == nil {
			m.cycles[key] = &cycle{}
		}
		if m.cycles[key].add(d.At) {
			f := cycleFinding(o, *m.cycles[key], "something")
			f.Remedies = append(f.Remedies, askAuditLog(o))
			m.record(f)
		}
	}
	if !m.named(d.Change) {
		return
	}
	f := deletedFinding(o, d.At)
	if f.Message, f.Remedies = why, []analysis.Remedy{askAuditLog(o)}; !byClient {
		f.Basis = analysis.Inferred
	}
	if at, ok := m.namespaceGone[d.Namespace]; ok && !at.After(d.At) {
		f.Message = "its namespace is being deleted"
	}
	m.record(f)
}
