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

func (d *details) get(ctx context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
	if wait := d.reads[key]; wait != nil {
		return wait()
	}
	return d.src.Get(ctx, key, depth)
}

func (b *builder) addDetails(ctx context.Context, d *details) {
	var wanted []*Node
	var keys []source.Key
	for i, n := range b.objects {
		if n != nil && !b.Nodes[i].Aside && d.wanted(n.Type) {
			wanted, keys = append(wanted, &b.Nodes[i]), append(keys, source.KeyOf(n.Object))
		}
	}
	for i, got := range source.GetAll(ctx, d.src, keys, object.Summary, d.get) {
		err := got.Err
		if err == nil {
			err = wanted[i].fill(got.Object, d.opts)
		}
		if err != nil && !errors.Is(err, source.ErrAbsent) {
			b.Unchecked = append(b.Unchecked, diagnose.Unchecked{What: "the status of " + wanted[i].Object.String(), Reason: source.Reason(err)})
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
