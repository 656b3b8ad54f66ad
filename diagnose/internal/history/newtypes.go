package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file takes in the types that are installed while every type is being watched.

// newcomers finds the types that are served now, and were not before. One goroutine calls it at a time.
type newcomers struct {
	pass  *analysis.Pass
	plan  Plan
	known []*kinds.Type
}

func (n *newcomers) find(ctx context.Context) (selections []source.Selection, err error) {
	catalog, err := n.pass.Read.Info().Rediscover(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range catalog.Types {
		if slices.ContainsFunc(n.known, func(known *kinds.Type) bool { return known.GroupKind == t.GroupKind }) {
			continue
		}
		n.known = append(n.known, t)
		if s, wanted := n.plan.Select(t); wanted {
			selections = append(selections, s)
		}
	}
	return selections, nil
}

// follow looks soon after each change of a CRD, and from time to time for an API that has none. It returns when ctx ends.
func (n *newcomers) follow(ctx context.Context, add func(source.Selection)) {
	const established, every = 500 * time.Millisecond, time.Minute
	changed := make(chan struct{}, 1)
	go func() {
		// Without the right to watch CRDs, the timer finds the same types later.
		_ = n.pass.Read.Info().Watch(ctx, source.Selection{Type: n.pass.Read.Type(kinds.CRD)}, source.Watcher{
			Started: func() {}, Missed: func(_, _ time.Time) {},
			Changed: func(source.Change) {
				select {
				case changed <- struct{}{}:
				default:
				}
			},
		})
	}()
	for wait := every; ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			wait = established
		case <-time.After(wait):
			found, _ := n.find(ctx) // The look at the end reports a failure.
			for _, s := range found {
				add(s)
			}
			wait = min(4*wait, every)
		}
	}
}

// reportUnseen lists the types that came too late to be watched.
func (n *newcomers) reportUnseen(ctx context.Context) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found, err := n.find(ctx)
	if err != nil {
		n.pass.Unchecked("", "the types that were installed during the watch", err)
	}
	for _, s := range found {
		n.pass.Unchecked("", "changes to "+s.Type.String(), errors.New("the type was installed during the watch"))
	}
}
