package collector

import (
	"math/rand/v2"
	"slices"
)

func inOrder(int) int { return 0 }

// Doomed reports for each object whether it is going, or will go with no further request, once
// controllers have removed their finalizers.
func (w Snapshot) Doomed() []bool {
	r := newRun(w.released(), shapeOf(w), inOrder)
	doomed := make([]bool, len(w))
	for i, x := range r.objects {
		doomed[i] = x.terminating
	}
	return doomed
}

func (w Snapshot) released() Snapshot {
	released := slices.Clone(w)
	for i := range released {
		released[i].Held, released[i].Refused = false, false
	}
	return released
}

// Fate is where an object ends.
type Fate uint8

// The fates.
const (
	Kept Fate = iota
	Deleted
	Held   // it stays terminating
	Leaked // it has lost its owners, and stays because a reference does not resolve
)

// Outcome is what a deletion does to one object.
type Outcome struct {
	// Fate is that of the likeliest history. Other differs from it if the outcome is a race.
	Fate, Other Fate
	// Before is where the object would have ended without the deletion.
	Before Fate
	// Eventually is its fate once controllers have removed all their finalizers, and none of their requests is refused.
	Eventually Fate
	// By is the object whose deletion reached it, or Outside.
	By int
	// WaitsFor is an object that a held one waits for, or Outside.
	WaitsFor int
	// Remaining are the indexes of the references that it still has.
	Remaining []int
}

// The search for races tries up to mostHistories orders, and fewer as the snapshot grows, so that
// time stays linear.
const (
	mostHistories, fewestHistories = 400, 3
	searchBudget                   = 2_000_000 // of run.work
)

// Delete returns each object's outcome if the first roots objects are deleted, in that order, while the garbage collector runs.
func (w Snapshot) Delete(roots int, policy Policy) []Outcome {
	shape := shapeOf(w)
	outcomes := make([]Outcome, len(w))
	history := func(snapshot Snapshot, pick func(int) int, before func(*run)) *run {
		r := newRun(snapshot, shape, pick)
		before(r)
		var next func(root int)
		next = func(root int) { // The garbage collector is already at work when the next request comes.
			if !w[root].Refused { // Unlike a controller, the user does not retry.
				r.delete(root, policy, Outside)
			}
			if root+1 < roots {
				r.later(func() { next(root + 1) })
			}
		}
		next(0)
		r.drain()
		return r
	}
	likeliest := history(w, inOrder, func(r *run) {
		for i := range w {
			outcomes[i].Before = r.fate(i)
		}
	})
	eventual := history(w.released(), inOrder, func(*run) {})
	for i := range w {
		o := &outcomes[i]
		o.Fate, o.Eventually, o.By, o.WaitsFor = likeliest.fate(i), eventual.fate(i), likeliest.objects[i].by, likeliest.waitsFor(i)
		o.Other = o.Fate
		o.Remaining, _ = likeliest.standings(i)
	}
	// Background deletions alone end the same in any order.
	if policy == Background && !slices.ContainsFunc(w, func(o Object) bool { return o.Foreground || o.Orphan || o.Defines }) ||
		len(w) == 1 {
		return outcomes
	}
	random := rand.New(rand.NewPCG(1, 1))
	for n, work := 0, 0; n < fewestHistories || n < mostHistories && work < searchBudget; n++ {
		// Some histories are evenly shuffled. In others the newest task usually goes first, so that
		// one branch runs far ahead of the rest.
		r := history(w, func(pending int) int {
			if random.IntN(4) < n%4 {
				return pending - 1
			}
			return random.IntN(pending)
		}, func(*run) {})
		work += r.work + len(w)
		for i := range w {
			// Of several alternatives, a deletion is the one to tell.
			if o, fate := &outcomes[i], r.fate(i); fate != o.Fate && (o.Other == o.Fate || fate == Deleted) {
				o.Other = fate
			}
		}
	}
	return outcomes
}

func (r *run) fate(i int) Fate {
	switch x := r.objects[i]; {
	case x.gone:
		return Deleted
	case x.terminating:
		return Held
	}
	refs, standings := r.standings(i)
	bereft := slices.ContainsFunc(refs, func(j int) bool {
		owner := r.snapshot[i].Refs[j].Owner
		return owner != Outside && (r.objects[owner].gone || r.objects[owner].waitsInForeground())
	})
	if bereft && Judge(standings) == Retry && !slices.Contains(standings, Solid) {
		return Leaked
	}
	return Kept
}

func (r *run) waitsFor(i int) int {
	if x := r.objects[i]; x.gone || !x.terminating {
		return Outside
	}
	for _, l := range r.shape.dependents[i] {
		if x := r.objects[l.dependent]; r.objects[i].foreground && !x.gone && x.refs[l.ref].blocking && !x.refs[l.ref].stripped {
			return l.dependent
		}
	}
	for _, other := range slices.Concat(r.snapshot[i].Users, r.snapshot[i].Contents) {
		if !r.objects[other].gone && (r.objects[i].firstLeft == 0 || r.snapshot[other].First) {
			return other
		}
	}
	return Outside
}
