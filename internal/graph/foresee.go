package graph

import (
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// foresee tells Query.Foresee of the targets' relatives so far, up to a round of requests each way.
func (l *loader) foresee() {
	if l.Query.Foresee == nil || !l.Source.Info().Live {
		return
	}
	for _, direction := range []Direction{Up, Down} {
		if l.Query.Direction == Both || l.Query.Direction == direction {
			for _, n := range relatives(l.Targets, direction, source.Concurrency) {
				l.Query.Foresee(n.Object)
			}
		}
	}
}

// relatives returns the roots and the nodes nearest above or below them, limit in all.
func relatives(roots []*Node, direction Direction, limit int) []*Node {
	found := slices.Clone(roots)
	take := func(n *Node) {
		if n != nil && len(found) < limit && !slices.Contains(found, n) {
			found = append(found, n)
		}
	}
	for i := 0; i < len(found) && len(found) < limit; i++ {
		if direction == Up {
			for _, e := range found[i].Owners {
				take(e.Owner)
			}
			continue
		}
		for e := range found[i].Dependents() {
			take(e.Dependent)
		}
	}
	return found
}
