package graph

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

const (
	// settlePause is the least that the garbage collector gets to act on the next dependent of a deleted owner.
	settlePause = 250 * time.Millisecond
	// settleQuiet is how long nothing must change before the rest count as faults.
	settleQuiet = time.Second
	settleLimit = 15 * time.Second
)

// settle drops dependents that were caught in an ordinary deletion. Between an owner's going and
// the garbage collector's turn, every dependent dangles; only one that stays so is at fault.
func (l *loader) settle(ctx context.Context) {
	if !l.Source.Info().Live || l.Query.Past {
		return
	}
	l.excuseNewKinds(ctx)
	var suspects, uninstalled []*Node
	for _, n := range l.Scope {
		switch {
		case !slices.ContainsFunc(n.References(), func(e Edge) bool { return e.State.Broken() }):
		case !n.Checked() || !n.Stored() || n.Terminating() || n.IsTarget() && l.Query.Named():
		case ownerIsGone(n):
			suspects = append(suspects, n)
		case slices.ContainsFunc(n.References(), func(e Edge) bool { return e.unserved() && e.Owner == nil }):
			uninstalled = append(uninstalled, n)
		}
	}
	l.unchanged(ctx, uninstalled) // A list can be older than discovery, and these may have gone before their owner's CRD.
	start := time.Now()
	for changed := start; len(suspects) > 0; {
		if remaining := l.unchanged(ctx, suspects); len(remaining) < len(suspects) {
			suspects, changed = remaining, time.Now()
		}
		if len(suspects) == 0 || time.Since(changed) >= settleQuiet {
			break
		}
		pause := max(settlePause, time.Since(start)/4) // A long cascade is not worth reading often.
		if time.Since(start)+pause > settleLimit {
			excuseBacklog(suspects)
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
	gone := func(n *Node) bool { return n.marks&markGone != 0 }
	l.Scope, l.Targets = slices.DeleteFunc(l.Scope, gone), slices.DeleteFunc(l.Targets, gone)
}

var errBacklog = errors.New("it was deleted, and the garbage collector is still deleting its dependents; to keep one, diagnose it by name")

// excuseBacklog withdraws the verdict on missing owners, whose dependents may only be waiting their
// turn. One with an unresolvable reference has no turn, and one of a recreated owner may yet be saved.
func excuseBacklog(waiting []*Node) {
	for _, n := range waiting {
		refs := n.References()
		if slices.ContainsFunc(refs, func(e Edge) bool { return e.Lookup == Unresolvable }) {
			continue
		}
		for i := range refs {
			if e := &refs[i]; e.State == Missing {
				e.Resolution = &Resolution{State: Unknown, Mapping: e.Mapping, Err: errBacklog}
			}
		}
	}
}

var errNewKind = errors.New("its API changed during this run; run the command again")

// unserved reports whether e is broken because its type is not served.
func (e *Edge) unserved() bool { return e.State.Broken() && e.State != Invalid && !e.Mapping.Maps() }

// excuseNewKinds withdraws the verdict on references to a type that was installed after discovery.
func (l *loader) excuseNewKinds(ctx context.Context) {
	doubtful := map[typeName][]*Edge{}
	for _, n := range l.nodes {
		for i := range n.Owners {
			if e := &n.Owners[i]; e.unserved() {
				name := typeName{e.APIVersion, e.Kind}
				doubtful[name] = append(doubtful[name], e)
			}
		}
	}
	if len(doubtful) == 0 {
		return
	}
	now, err := l.Source.Info().Rediscover(ctx)
	if err != nil {
		l.gap("whether a kind that was not served has been installed since", err)
		return
	}
	for name, edges := range doubtful {
		if m := now.Map(name.apiVersion, name.kind); m.Maps() || m.Fit == kinds.Unreachable {
			for _, e := range edges {
				e.Resolution = &Resolution{State: Unknown, Mapping: kinds.Mapping{Written: m.Written}, Err: errNewKind}
			}
		}
	}
}

func ownerIsGone(n *Node) bool {
	return slices.ContainsFunc(n.References(), func(e Edge) bool { return e.State == Missing || e.State == Recreated })
}

// unchanged reads the nodes again, and marks as gone those that are, or whose references differ.
// A node that cannot be read again stands as it was.
func (l *loader) unchanged(ctx context.Context, nodes []*Node) []*Node {
	keys := make([]source.Key, len(nodes))
	for i, n := range nodes {
		keys[i] = source.KeyOf(n.Object)
	}
	latest := source.GetAll(ctx, l.Source, keys, object.Metadata, l.Source.Get)
	var same []*Node
	for i, n := range nodes {
		switch o, err := latest[i].Object, latest[i].Err; {
		case errors.Is(err, source.ErrAbsent), err == nil && (o.UID != n.UID || o.Terminating() || !sameRefs(o.Refs, n.Refs)):
			n.marks |= markGone
		default:
			same = append(same, n)
		}
	}
	return same
}

func sameRefs(a, b []*object.Ref) bool {
	return slices.EqualFunc(a, b, func(a, b *object.Ref) bool { return *a == *b })
}
