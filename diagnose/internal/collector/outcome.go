package collector

import "slices"

func inOrder(int) int { return 0 }

// Doomed reports for each object whether it is going, or will go with no further request, once
// controllers have removed their finalizers.
func (w World) Doomed() []bool {
	r := newRun(w.released(), shapeOf(w), inOrder)
	doomed := make([]bool, len(w))
	for i, x := range r.objects {
		doomed[i] = x.terminating
	}
	return doomed
}

func (w World) released() World {
	released := slices.Clone(w)
	for i := range released {
		released[i].Held = false
	}
	return released
}
