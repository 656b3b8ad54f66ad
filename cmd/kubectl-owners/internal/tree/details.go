package tree

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// listAbove is the number of drawn objects of one type and namespace above which one list is
// lighter on the server than a GET for each.
const listAbove = 8 * source.Concurrency

// details reads readiness and labels, which the graph does not hold.
type details struct {
	src   source.Source
	opts  Options
	reads map[source.Key]read // those that have begun
}

// read waits for an object.
type read func() (*object.Object, error)

// hasStatus is false for the built-in types that have none, Secrets among them.
func hasStatus(t *kinds.Type) bool {
	return slices.Contains(t.Subresources, "status") || !kinds.Builtin().HasGroup(t.Group)
}

func (d *details) wanted(t *kinds.Type) bool {
	return d.opts.Labels || len(d.opts.ConditionTypes) > 0 && hasStatus(t)
}

// start begins to read o. It must not overlap with get.
func (d *details) start(ctx context.Context, o *object.Object) {
	if key := source.KeyOf(o); d.reads[key] == nil && d.wanted(o.Type) {
		wait := sync.OnceValues(func() (*object.Object, error) { return d.src.Get(ctx, key, object.Summary) })
		d.reads[key] = wait
		go func() { _, _ = wait() }() // get takes the answer.
	}
}

func (d *details) get(ctx context.Context, key source.Key) (*object.Object, error) {
	if wait := d.reads[key]; wait != nil {
		return wait()
	}
	return d.src.Get(ctx, key, object.Summary)
}

func (b *builder) addDetails(ctx context.Context, d *details) {
	var wanted []int
	counts := map[source.Key]int{}
	for i, n := range b.objects {
		if n != nil && !b.Nodes[i].Aside && d.wanted(n.Type) {
			wanted = append(wanted, i)
			counts[source.Key{Type: n.Type, Namespace: n.Namespace}]++
		}
	}
	listed := map[source.Key]*object.Object{}
	for key, count := range counts {
		if count > listAbove {
			listing, _ := d.src.List(ctx, source.Selection{Type: key.Type, Namespace: key.Namespace, Depth: object.Summary}) // The GETs follow if it fails.
			for _, o := range listing.Objects {
				listed[source.KeyOf(o)] = o
			}
		}
	}
	for k, err := range source.Each(wanted, func(i int) (err error) {
		key := source.KeyOf(b.objects[i].Object)
		o := listed[key]
		if o == nil {
			if o, err = d.get(ctx, key); err != nil {
				return err
			}
		}
		return b.Nodes[i].fill(o, d.opts)
	}) {
		if err != nil && !errors.Is(err, source.ErrAbsent) {
			b.Unchecked = append(b.Unchecked, diagnose.Unchecked{What: "the status of " + b.Nodes[wanted[k]].Object.String(), Reason: source.Reason(err)})
		}
	}
}

func (n *Node) fill(o *object.Object, opts Options) (err error) {
	conditions := o.Conditions()
	for _, wanted := range opts.ConditionTypes {
		if i := slices.IndexFunc(conditions, func(c object.Condition) bool { return c.Type == wanted }); i >= 0 {
			n.Ready, n.Reason = conditions[i].Status, conditions[i].Reason
			break
		}
	}
	if opts.Labels {
		n.Labels, err = o.Labels()
	}
	return err
}
