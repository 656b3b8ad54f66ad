package analysis

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Clock is the one time by which a run judges every age: the server's, or that at which a dump was taken.
type Clock struct {
	// Now is the present if Timed. Otherwise it is the latest time in the files, and the present may be any time after it.
	Now   time.Time
	Timed bool
	// Patience is how long a wait may take.
	Patience time.Duration
}

// DumpTakes is how far apart the times at which a dump read two objects can be.
const DumpTakes = 10 * time.Minute

// Outlasted reports whether a wait that began at t has taken too long. One of unknown length has.
func (c Clock) Outlasted(t time.Time) bool { return !c.Timed || c.Now.Sub(t) >= c.Patience }

// Passed reports whether t is not known to lie ahead.
func (c Clock) Passed(t time.Time) bool { return !c.Timed || !t.After(c.Now) }

// Within reports whether t is no more than d before the latest time that is known.
func (c Clock) Within(d time.Duration, t time.Time) bool { return c.Now.Sub(t) <= d }

// Age returns how long ago t was, as kubectl prints it.
func (c Clock) Age(t time.Time) string { return duration.HumanDuration(max(c.Now.Sub(t), 0)) }

// Ago returns "5m ago" or, if the present is not known, "at" and the time.
func (c Clock) Ago(t time.Time) string {
	if c.Timed {
		return c.Age(t) + " ago"
	}
	return "at " + t.UTC().Format(time.DateTime)
}

// For returns " for 5m" or, if the present is not known, " since" and the time. It is empty if t is not known either.
func (c Clock) For(t time.Time) string {
	switch {
	case t.Unix() <= 0:
		return ""
	case c.Timed:
		return " for " + c.Age(t)
	}
	return " since " + t.UTC().Format(time.DateTime)
}

// Ticked returns the clock after it has seen something that is written all the time, such as a Lease.
func (c Clock) Ticked(at time.Time) Clock {
	if at.IsZero() || c.Now.Sub(at) > DumpTakes { // It stopped before the dump was taken.
		return c
	}
	if c.Timed = true; at.After(c.Now) {
		c.Now = at.UTC()
	}
	return c
}

func (r *Reader) clock(ctx context.Context, patience time.Duration) Clock {
	info := r.Info()
	if info.Now != nil {
		return Clock{Now: info.Now().UTC(), Timed: true, Patience: patience}
	}
	c := Clock{Now: time.Unix(info.Latest, 0).UTC(), Patience: patience}
	leases, _, _ := ListAs[object.Lease](ctx, r, Optional, source.Selection{Type: r.Type(kinds.Lease)})
	for _, lease := range leases {
		c = c.Ticked(lease.View.Spec.Renewed)
	}
	nodes, _, _ := ListAs[object.Node](ctx, r, Optional, source.Selection{Type: r.Type(schema.GroupKind{Kind: "Node"})})
	for _, node := range nodes {
		for _, condition := range node.View.Status.Conditions {
			c = c.Ticked(condition.Heartbeat)
		}
	}
	return c
}
