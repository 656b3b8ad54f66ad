package graph

import (
	"cmp"
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// certainGroups serve each of their built-in types at v1 from Kubernetes 1.21 on.
var certainGroups = []string{
	"", "apps", "batch", "policy", "rbac.authorization.k8s.io", "discovery.k8s.io", "coordination.k8s.io", "apiextensions.k8s.io",
}

// prefetcher reads built-in kinds while discovery is on its way. It only saves round trips: an
// answer is used if the server's own catalog leads to the same URL.
type prefetcher struct {
	src  source.Source
	stop context.CancelFunc // nil if nothing was started

	mu      sync.Mutex
	objects map[address]func() (*object.Object, error) // nil if no target is named
	lists   map[address]func() (source.Listing, error) // each is handed out once
}

type address struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func addressOf(key source.Key) address {
	a := address{resource: key.Type.GroupResource().WithVersion(cmp.Or(key.Version, key.Type.Version)), name: key.Name}
	if key.Type.Namespaced {
		a.namespace = key.Namespace
	}
	return a
}

// discover returns the catalog, and what was started beside it.
func discover(ctx context.Context, src source.Source, q Query) (*kinds.Catalog, *prefetcher, error) {
	p := &prefetcher{src: src}
	if src.Info().Asked != nil {
		p.start(ctx, q)
	}
	catalog, err := src.Catalog(ctx)
	if apierrors.IsTooManyRequests(err) && p.stop != nil { // Our own lists may have crowded it out.
		p.stop()
		catalog, err = src.Catalog(ctx)
		p = &prefetcher{src: src}
	}
	return catalog, p, err
}

func (p *prefetcher) start(ctx context.Context, q Query) {
	// A name may be mistyped, so only a sweep starts on the whole cluster.
	named, sweeps := q.Named() && q.Namespace != "", q.Sweeps()
	if !named && !sweeps {
		return
	}
	ctx, p.stop = context.WithCancel(ctx)
	p.lists = map[address]func() (source.Listing, error){}
	if named {
		p.objects = map[address]func() (*object.Object, error){}
	}
	p.mu.Lock() // Every read waits until the early ones are set up.
	go func() {
		defer p.mu.Unlock()
		builtin, near := kinds.Builtin(), named && q.Near && q.Direction != Up
		var walks []func()
		for _, target := range q.Targets[:min(len(q.Targets), source.Concurrency)] {
			if t, err := builtin.Parse(target.Type); err == nil {
				walks, near = append(walks, func() { p.walkUp(ctx, q, t, target.Name) }), near && t.Namespaced
			}
		}
		select {
		case <-p.src.Info().Asked:
		case <-ctx.Done():
			return
		}
		for _, walk := range walks {
			go walk()
		}
		if (sweeps || near) && !q.Filter.Narrows() {
			p.startLists(ctx, q.Namespace, near || q.Namespace == "")
		}
	}()
}

func (p *prefetcher) walkUp(ctx context.Context, q Query, t *kinds.Type, name string) {
	wait, first := p.object(ctx, source.Key{Type: t, Namespace: q.Namespace, Name: name})
	if !first {
		return
	}
	if o, err := wait(); err == nil && q.Direction == Up {
		for _, ref := range o.Refs {
			if t := kinds.Builtin().Lookup(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()); t != nil {
				go p.walkUp(ctx, q, t, ref.Name)
			}
		}
	}
}

// object returns a function that waits for the one GET of key, and whether this call set it up.
func (p *prefetcher) object(ctx context.Context, key source.Key) (wait func() (*object.Object, error), first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait, ok := p.objects[addressOf(key)]; ok {
		return wait, false
	}
	wait = sync.OnceValues(func() (*object.Object, error) { return p.src.Get(ctx, key, object.Metadata) })
	p.objects[addressOf(key)] = wait
	return wait, true
}

func (p *prefetcher) startLists(ctx context.Context, namespace string, clusterScoped bool) {
	for _, t := range kinds.Builtin().Types {
		if t.Collected && slices.Contains(certainGroups, t.Group) && (t.Namespaced || clusterScoped) {
			a := addressOf(source.Key{Type: t, Namespace: namespace})
			wait := sync.OnceValues(func() (source.Listing, error) { return p.src.List(ctx, scope{t, a.namespace}.selection()) })
			p.lists[a] = wait
			go func() { _, _ = wait() }() // list takes the answer.
		}
	}
}

// get is the source's Get.
func (p *prefetcher) get(ctx context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
	if p.objects == nil || depth != object.Metadata {
		return p.src.Get(ctx, key, depth)
	}
	wait, _ := p.object(ctx, key)
	o, err := wait()
	if err != nil {
		return nil, err
	}
	retyped := *o
	retyped.Type = key.Type
	return &retyped, nil
}

// list reads a scope's objects.
func (p *prefetcher) list(ctx context.Context, s scope, depth object.Depth) (source.Listing, error) {
	a := addressOf(source.Key{Type: s.typ, Namespace: s.namespace})
	p.mu.Lock()
	wait := p.lists[a]
	delete(p.lists, a)
	p.mu.Unlock()
	if wait == nil {
		return p.src.List(ctx, source.Selection{Type: s.typ, Namespace: s.namespace, Depth: depth})
	}
	listing, err := wait()
	for _, o := range listing.Objects {
		o.Type = s.typ
	}
	return listing, err
}
