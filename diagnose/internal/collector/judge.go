// Package collector is a model of Kubernetes' garbage collector (pkg/controller/garbagecollector).
// It does no I/O. The end-to-end tests hold it to the real one.
package collector

import "slices"

// Standing is how the garbage collector classifies one reference.
type Standing uint8

// The standings. Unseen is ours alone: we could not repeat the garbage collector's lookup.
const (
	Unseen Standing = iota
	Solid
	Waiting // the owner is being deleted in the foreground
	Dangling
	Unresolvable
)

// Action is what the garbage collector does to a dependent that is not terminating.
type Action uint8

// The actions.
const (
	Undecided Action = iota // it depends on an Unseen reference
	Keep
	Strip // it removes the references that dangle or wait, by UID
	Delete
	Retry // a reference cannot be resolved, so it changes nothing and tries again later
)

// Judge mirrors attemptToDeleteItem.
func Judge(refs []Standing) Action {
	has := func(s Standing) bool { return slices.Contains(refs, s) }
	lost := has(Dangling) || has(Waiting)
	switch {
	case has(Unresolvable):
		return Retry
	case !lost:
		return Keep
	case has(Solid):
		return Strip
	case has(Unseen):
		return Undecided
	}
	return Delete
}
