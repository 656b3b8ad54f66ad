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
	// settlePause is how long the collector gets to act on the next dependent of a deleted owner.
	settlePause = 250 * time.Millisecond
	// settleQuiet is how long nothing must change before the rest count as faults.
	settleQuiet = time.Second
	settleLimit = 15 * time.Second
)

// settle drops dependents that were caught in an ordinary deletion. Between an owner's going and
// the collector's turn, every dependent dangles; only one that stays so is at fault.
func (l *loader) settle(ctx context.Context) {
	if !l.Source.Info().Live {
		return
	}
	var suspects, uninstalled []*Node
	for _, n := range l.Scope {
		switch {
		case !slices.ContainsFunc(n.References(), func(e Edge) bool { return e.State.Broken() }):
		case !n.Checked() || !n.Stored() || n.Terminating() || n.IsTarget() && l.Query.Named():
		case ownerIsGone(n):
			suspects = append(suspects, n)
		case slices.ContainsFunc(n.References(), func(e Edge) bool { return e.State.Broken() && !e.Mapping.Maps() && e.Owner == nil }):
			uninstalled = append(uninstalled, n)
		}
	}
	l.unchanged(ctx, uninstalled) // A list can be older than discovery, and these may have gone before their owner's CRD.
	start := time.Now()
	for changed := start; len(suspects) > 0; {
		if remaining := l.unchanged(ctx, suspects); len(remaining) < len(suspects) {
			suspects, changed = remaining, time.Now()
		}
		if len(suspects) == 0 || time.Since(changed) >= settleQuiet || time.Since(start) >= settleLimit {
			break
		}
		select {
		case <-time.After(settlePause):
		case <-ctx.Done():
			return
		}
	}
	gone := func(n *Node) bool { return n.marks&markGone != 0 }
	l.Scope, l.Targets = slices.DeleteFunc(l.Scope, gone), slices.DeleteFunc(l.Targets, gone)
}

func ownerIsGone(n *Node) bool {
	return slices.ContainsFunc(n.References(), func(e Edge) bool { return e.State == Missing || e.State == Recreated })
}

// unchanged reads the nodes again, and marks as gone those that are, or whose references differ.
// A node that cannot be read again stands as it was.
func (l *loader) unchanged(ctx context.Context, nodes []*Node) []*Node {
	latest := l.reread(ctx, nodes)
	var same []*Node
	for i, n := range nodes {
		switch o, err := latest[i].object, latest[i].err; {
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

// reread uses one list for a type with more nodes than one round of GETs would cover.
func (l *loader) reread(ctx context.Context, nodes []*Node) []getResult {
	counts := map[*kinds.Type]int{}
	for _, n := range nodes {
		counts[n.Type]++
	}
	listed := map[source.Key]*object.Object{}
	whole := map[*kinds.Type]bool{}
	for t, count := range counts {
		if count > source.Concurrency {
			listing, err := l.Source.List(ctx, source.Selection{Type: t, Namespace: l.Query.Namespace})
			whole[t] = err == nil
			for _, o := range listing.Objects {
				listed[source.KeyOf(o)] = o
			}
		}
	}
	return source.Each(nodes, func(n *Node) (r getResult) {
		key := source.KeyOf(n.Object)
		if r.object = listed[key]; r.object == nil {
			if whole[n.Type] && (l.Query.Namespace == "" || l.Query.Namespace == n.Namespace) {
				return getResult{err: source.ErrAbsent}
			}
			r.object, r.err = l.Source.Get(ctx, key, object.Metadata)
		}
		return r
	})
}
