package source

import (
	"context"
	"time"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// WatchFunc tells w of each change to the metadata of the selected objects, from now until ctx ends.
// It returns an error only if the watch cannot start or go on. Calls to w do not overlap.
type WatchFunc func(ctx context.Context, s Selection, w Watcher) error

// Watcher takes what a watch sees.
type Watcher struct {
	// Started is called once, when no later change can be missed.
	Started func()
	Changed func(Change)
	// Missed says that the changes of a time were not seen.
	Missed func(from, to time.Time)
}

// Change is the creation, a write or the deletion of an object.
type Change struct {
	Op Op
	// Object is as it then was.
	*object.Object
	Managers []object.Manager
	// Marks has the labels and the annotations of a Secret, by their paths. Their values are never printed.
	Marks map[string]string
	// IsLock is whether it is a record of leader election.
	IsLock bool
	// At is when the change was seen, by this machine's clock.
	At time.Time
}

// PastChange returns the change that left an object as it is. The object must have been read in full.
func PastChange(op Op, o *object.Object) Change {
	at := o.Created
	for _, m := range o.Managers {
		at = max(at, m.Time)
	}
	if o.Type.GroupKind != kinds.Pod { // That of a Pod is the end of its grace period.
		at = max(at, o.Deleted)
	}
	return Change{Op: op, Object: o, Managers: o.Managers, IsLock: o.Has(LeaderRecord), At: time.Unix(at, 0).UTC()}
}

// LeaderRecord is the annotation of a ConfigMap or an Endpoints that serves as a lock.
const LeaderRecord = "control-plane.alpha.kubernetes.io/leader"

// Op is what happened to an object.
type Op uint8

// The operations.
const (
	Created Op = iota
	Written
	Deleted
)
