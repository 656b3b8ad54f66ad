package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// Overlay is a cluster as it would be with manifests applied.
type Overlay struct {
	live  Source
	files *Files
	// served holds the kinds that the cluster has without the manifests.
	served *kinds.Catalog
	gaps   []Gap
	// manifests are the planned objects, sorted.
	manifests []*object.Object
}

// Apply lays the dump's objects over live. One that exists keeps its live UID, and its live
// references if the manifest has none; a new one gets a new UID, whatever the file says.
func Apply(ctx context.Context, live Source, d Dump, namespace string) (*Overlay, error) {
	served, err := live.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	discovery, err := withCRDs(served.Discovery, d.Objects)
	if err != nil {
		return nil, err
	}
	catalog := kinds.New(discovery)
	v := &Overlay{live: live, served: served, gaps: d.Gaps}
	objects := slices.DeleteFunc(d.Objects, func(o *object.Object) bool {
		unknown := catalog.Lookup(o.Type.GroupKind) == nil
		if unknown {
			v.gaps = append(v.gaps, Gap{fmt.Sprintf("%s (%s)", o, o.Position()), "the cluster does not serve " + o.Type.GroupKind.String()})
		}
		return unknown
	})
	v.files = index(catalog, objects, namespace)
	for _, list := range v.files.byType {
		v.manifests = append(v.manifests, list...)
	}
	slices.SortFunc(v.manifests, object.Compare)
	for i, err := range Each(v.manifests, func(o *object.Object) error { return v.plan(ctx, o) }) {
		if err != nil {
			v.gaps = append(v.gaps, Gap{"the live " + v.manifests[i].String(), Reason(err)})
		}
	}
	return v, ctx.Err()
}

func (v *Overlay) plan(ctx context.Context, o *object.Object) error {
	o.Planned, o.UID, o.Created, o.Deleted = true, "", 0, 0
	stored, err := v.stored(ctx, KeyOf(o), object.Metadata)
	switch {
	case errors.Is(err, ErrAbsent):
		o.UID = o.NewUID()
	case err != nil:
		return err
	default:
		o.UID, o.Created, o.Deleted = stored.UID, stored.Created, stored.Deleted
		if len(o.Refs) == 0 {
			o.Refs = stored.Refs
		}
		o.ChangesRefs = !slices.EqualFunc(o.Refs, stored.Refs, func(a, b *object.Ref) bool { return *a == *b })
		if len(o.Finalizers) == 0 {
			o.Finalizers = stored.Finalizers
		}
	}
	return nil
}

// stored reads what the cluster holds now, without the manifests.
func (v *Overlay) stored(ctx context.Context, key Key, depth object.Depth) (*object.Object, error) {
	if v.served.Lookup(key.Type.GroupKind) == nil {
		return nil, ErrAbsent
	}
	return v.live.Get(ctx, key, depth)
}

// Catalog implements Source.
func (v *Overlay) Catalog(context.Context) (*kinds.Catalog, error) { return v.files.catalog, nil }

// Info implements Source.
func (v *Overlay) Info() Info {
	info := v.live.Info()
	info.Asked, info.Rediscover, info.Manifests, info.Stored, info.Gaps = nil, v.rediscover, v.manifests, v.stored, v.gaps
	return info
}

func (v *Overlay) rediscover(ctx context.Context) (*kinds.Catalog, error) {
	served, err := v.live.Info().Rediscover(ctx)
	if err != nil {
		return nil, err
	}
	discovery, err := withCRDs(served.Discovery, v.manifests)
	return kinds.New(discovery), err
}

// Get implements Source.
func (v *Overlay) Get(ctx context.Context, key Key, depth object.Depth) (*object.Object, error) {
	if o := v.files.find(key); o != nil {
		return o, nil
	}
	return v.stored(ctx, key, depth)
}

// List implements Source.
func (v *Overlay) List(ctx context.Context, s Selection) (Listing, error) {
	listing, err := v.files.List(ctx, s)
	if err == nil && v.served.Lookup(s.Type.GroupKind) != nil {
		var stored Listing
		stored, err = v.live.List(ctx, s)
		for _, o := range stored.Objects {
			if v.files.find(KeyOf(o)) == nil {
				listing.Objects = append(listing.Objects, o)
			}
		}
	}
	if err != nil {
		return Listing{}, err
	}
	listing.Whole = true
	return listing, nil
}
