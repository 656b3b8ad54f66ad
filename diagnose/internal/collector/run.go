package collector

import "slices"

// Policy is a deletion's propagation policy.
type Policy uint8

// The policies. asMarked is none: the object's own finalizers decide.
const (
	Background Policy = iota
	Foreground
	Orphan
	asMarked
)

// Outside stands for an owner that is not in the Snapshot.
const Outside = -1

// Ref is a reference.
type Ref struct {
	// Owner is the index of the object with the reference's UID, or Outside.
	Owner int
	// Standing is the lookup's result while that object lives. It is never Waiting.
	Standing Standing
	Blocking bool
}

// Object is what the garbage collector and the API server consider of an object.
type Object struct {
	Refs        []Ref
	Terminating bool
	// Foreground and Orphan are the finalizers of those names.
	Foreground, Orphan bool
	// Held is a finalizer that nothing in the model removes.
	Held bool
	// Refused marks an object whose deletion the API server refuses.
	Refused bool
	// Followers are deleted by another controller once the object is gone.
	Followers []int
	// Users keep a terminating object until they are gone, as Pods do a PVC.
	Users []int
	// Contents are deleted with the object, which waits for them. Defines tells a CRD from a Namespace.
	Contents []int
	Defines  bool
	// First marks a Pod whose Namespace deletes nothing else while it exists.
	First bool
}

// Snapshot is a set of objects, which refer to each other by index.
type Snapshot []Object

// run is one history of a Snapshot. Its tasks are those of the real collector's queues, and their
// order is the only thing that differs between histories.
type run struct {
	snapshot Snapshot
	shape    *shape
	objects  []state
	tasks    []func()
	pick     func(pending int) int
	work     int // tasks run and references looked at
}

// shape is what all runs of a Snapshot share.
type shape struct {
	dependents [][]link // by owner
	waiters    [][]int  // by object: the PVCs it uses and the containers it is in
}

type link struct{ dependent, ref int }

type state struct {
	refs                                  []refState
	gone, terminating, foreground, orphan bool
	unmapped                              bool // its CRD is gone
	queued                                bool // it waits to be examined
	firstLeft                             int  // its contents that are deleted first, and still exist
	dependents, blockers, awaited         int
	foregroundDependents                  int
	by                                    int // the object whose deletion led to this one's
}

type refState struct{ stripped, blocking bool }

func shapeOf(w Snapshot) *shape {
	s := &shape{dependents: make([][]link, len(w)), waiters: make([][]int, len(w))}
	for i, o := range w {
		for j, ref := range o.Refs {
			if ref.Owner != Outside {
				s.dependents[ref.Owner] = append(s.dependents[ref.Owner], link{i, j})
			}
		}
		for _, awaited := range slices.Concat(o.Users, o.Contents) {
			s.waiters[awaited] = append(s.waiters[awaited], i)
		}
	}
	return s
}

// newRun returns the snapshot after the garbage collector has done what it was about to do anyway.
func newRun(w Snapshot, s *shape, pick func(int) int) *run {
	r := &run{snapshot: w, shape: s, objects: make([]state, len(w)), pick: pick}
	for i, o := range w {
		x := &r.objects[i]
		x.terminating, x.foreground, x.orphan, x.by = o.Terminating, o.Foreground, o.Orphan, Outside
		x.awaited, x.refs = len(o.Users)+len(o.Contents), make([]refState, len(o.Refs))
		for _, content := range o.Contents {
			if w[content].First {
				x.firstLeft++
			}
		}
		for j, ref := range o.Refs {
			x.refs[j].blocking = ref.Blocking
			r.count(i, j, +1)
		}
	}
	for i, o := range w {
		if o.Terminating {
			r.later(func() { r.began(i) })
		} else if len(o.Refs) > 0 {
			r.examineLater(i)
		}
	}
	r.drain()
	return r
}

func (r *run) later(task func()) { r.tasks = append(r.tasks, task) }

// examineLater holds an object once, as a work queue does.
func (r *run) examineLater(i int) {
	if x := &r.objects[i]; !x.queued {
		x.queued = true
		r.later(func() {
			x.queued = false
			r.examine(i)
		})
	}
}

func (r *run) drain() {
	for len(r.tasks) > 0 {
		i := r.pick(len(r.tasks))
		task := r.tasks[i]
		r.tasks[i], r.tasks = r.tasks[0], r.tasks[1:]
		r.work++
		task()
	}
}

func (x *state) waitsInForeground() bool { return x.terminating && x.foreground && !x.gone }

// count adds reference j of object i to its owner's counters, or takes it off.
func (r *run) count(i, j, delta int) {
	x, at := &r.objects[i], r.snapshot[i].Refs[j].Owner
	if at == Outside || x.refs[j].stripped {
		return
	}
	owner := &r.objects[at]
	owner.dependents += delta
	if x.refs[j].blocking {
		owner.blockers += delta
	}
	if x.waitsInForeground() {
		owner.foregroundDependents += delta
	}
}

// change applies edit to object i, keeps its owners' counters right, and queues those that it released.
func (r *run) change(i int, edit func(*state)) {
	x := &r.objects[i]
	if x.gone {
		return
	}
	r.work += len(x.refs)
	for j := range x.refs {
		r.count(i, j, -1)
	}
	edit(x)
	x.gone = x.terminating && !x.foreground && !x.orphan && !r.snapshot[i].Held && x.awaited == 0
	for j := 0; !x.gone && j < len(x.refs); j++ {
		r.count(i, j, +1)
	}
	for _, ref := range r.snapshot[i].Refs {
		if ref.Owner != Outside && r.objects[ref.Owner].waitsInForeground() && r.objects[ref.Owner].blockers == 0 {
			r.examineLater(ref.Owner)
		}
	}
	if x.gone {
		r.went(i)
	}
}

// delete is a DELETE request. A policy replaces the foreground and orphan finalizers, even on an
// object that is already terminating.
func (r *run) delete(i int, policy Policy, by int) {
	if r.snapshot[i].Refused {
		return
	}
	before := r.objects[i]
	r.change(i, func(x *state) {
		// A CRD's first DELETE only starts its clean-up, whatever the policy.
		if policy != asMarked && (!r.snapshot[i].Defines || x.terminating) {
			x.foreground, x.orphan = policy == Foreground, policy == Orphan
		}
		if !x.terminating {
			x.terminating, x.by = true, by
		}
	})
	if x := r.objects[i]; !before.terminating || x.foreground != before.foreground || x.orphan != before.orphan {
		r.began(i)
	}
}

// began starts the work that a terminating object's finalizers call for.
func (r *run) began(i int) {
	r.change(i, func(*state) {})
	x := &r.objects[i]
	if x.gone {
		return
	}
	r.empty(i)
	switch {
	case x.orphan:
		r.later(func() { r.orphanDependents(i) })
	case x.foreground:
		r.examineDependents(i)
		r.examineLater(i)
	}
}

// empty deletes the contents of a Namespace or CRD whose turn has come.
func (r *run) empty(i int) {
	policy := Background
	if r.snapshot[i].Defines {
		policy = asMarked
	}
	for _, content := range r.snapshot[i].Contents {
		if r.snapshot[content].First || r.objects[i].firstLeft == 0 {
			r.later(func() { r.delete(content, policy, i) })
		}
	}
}

func (r *run) went(i int) {
	r.examineDependents(i)
	for _, follower := range r.snapshot[i].Followers {
		r.later(func() { r.delete(follower, asMarked, i) })
	}
	for _, waiter := range r.shape.waiters[i] {
		r.later(func() { r.change(waiter, func(x *state) { x.awaited-- }) })
		if x := &r.objects[waiter]; r.snapshot[i].First && x.firstLeft > 0 {
			if x.firstLeft--; x.firstLeft == 0 && x.terminating {
				r.empty(waiter)
			}
		}
	}
	if r.snapshot[i].Defines {
		r.later(func() {
			for _, instance := range r.snapshot[i].Contents {
				r.objects[instance].unmapped = true
			}
		})
	}
}

func (r *run) examineDependents(i int) {
	for _, l := range r.shape.dependents[i] {
		if !r.objects[l.dependent].refs[l.ref].stripped {
			r.examineLater(l.dependent)
		}
	}
}

func (r *run) orphanDependents(i int) {
	for _, l := range r.shape.dependents[i] {
		r.change(l.dependent, func(x *state) { x.refs[l.ref].stripped = true })
	}
	r.later(func() { r.change(i, func(x *state) { x.orphan = false }) })
}

// standing returns the garbage collector's view of reference j of object i now.
func (r *run) standing(i, j int) Standing {
	ref := r.snapshot[i].Refs[j]
	if ref.Owner == Outside || ref.Standing == Unresolvable || ref.Standing == Dangling {
		return ref.Standing
	}
	switch owner := &r.objects[ref.Owner]; {
	case owner.unmapped:
		return Unresolvable
	case owner.gone:
		return Dangling
	case owner.waitsInForeground():
		return Waiting
	}
	return ref.Standing
}

// standings returns the references that object i still has, and the view of each.
func (r *run) standings(i int) (refs []int, standings []Standing) {
	for j, ref := range r.objects[i].refs {
		if !ref.stripped {
			refs, standings = append(refs, j), append(standings, r.standing(i, j))
		}
	}
	return refs, standings
}

// examine mirrors attemptToDeleteItem. It decides now and writes later, because the real workers
// act on what they read a moment before.
func (r *run) examine(i int) {
	x := &r.objects[i]
	if x.waitsInForeground() && x.blockers == 0 {
		r.later(func() { r.change(i, func(x *state) { x.foreground = false }) })
	}
	if x.terminating {
		return
	}
	refs, standings := r.standings(i)
	r.work += len(x.refs)
	lost, last := map[int]bool{}, Outside // the owners, by UID
	for k, j := range refs {
		if owner := r.snapshot[i].Refs[j].Owner; standings[k] == Dangling || standings[k] == Waiting {
			lost[owner], last = true, max(last, owner)
		}
	}
	switch Judge(standings) {
	case Strip:
		r.later(func() {
			r.change(i, func(x *state) {
				for k, j := range refs {
					owner := r.snapshot[i].Refs[j].Owner
					if standings[k] == Dangling || owner != Outside && lost[owner] {
						x.refs[j].stripped = true
					}
				}
			})
		})
	case Delete:
		r.collect(i, slices.Contains(standings, Waiting), last)
	}
}

func (r *run) collect(i int, awaited bool, by int) {
	x := &r.objects[i]
	policy := Background
	switch {
	case awaited && x.dependents > 0:
		policy = Foreground
		if x.foregroundDependents > 0 { // The garbage collector's guard against cycles, false alarms included.
			r.later(func() {
				r.change(i, func(x *state) {
					for j := range x.refs {
						x.refs[j].blocking = false
					}
				})
				r.later(func() { r.delete(i, policy, by) })
			})
			return
		}
	case x.orphan:
		policy = Orphan
	case x.foreground:
		policy = Foreground
	}
	r.later(func() { r.delete(i, policy, by) })
}
