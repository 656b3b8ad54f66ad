package graph

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// prefetcher walks up from named targets of built-in kinds while discovery is on its way. It only
// saves round trips: an answer is used if the server's own catalog leads to the same URL.
type prefetcher struct {
	src     source.Source
	mu      sync.Mutex
	answers map[address]func() (*object.Object, error)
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

// prefetch returns nil where there is nothing to gain.
func prefetch(ctx context.Context, src source.Source, q Query) *prefetcher {
	if _, laidOver := src.(*source.Overlay); laidOver || !src.Info().Live || !q.Named() || q.Namespace == "" {
		return nil
	}
	p := &prefetcher{src: src, answers: map[address]func() (*object.Object, error){}}
	var walk func(t *kinds.Type, name string)
	walk = func(t *kinds.Type, name string) {
		wait, first := p.answer(ctx, source.Key{Type: t, Namespace: q.Namespace, Name: name})
		if !first {
			return
		}
		if o, err := wait(); err == nil && q.Direction == Up {
			for _, ref := range o.Refs {
				if t := kinds.Builtin().Lookup(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()); t != nil {
					go walk(t, ref.Name)
				}
			}
		}
	}
	for _, target := range q.Targets[:min(len(q.Targets), source.Concurrency)] {
		go func() {
			if t, err := kinds.Builtin().Parse(target.Type); err == nil {
				walk(t, target.Name)
			}
		}()
	}
	return p
}

// answer returns a function that waits for the one GET of key, and whether this call set it up.
func (p *prefetcher) answer(ctx context.Context, key source.Key) (wait func() (*object.Object, error), first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait, ok := p.answers[addressOf(key)]; ok {
		return wait, false
	}
	wait = sync.OnceValues(func() (*object.Object, error) { return p.src.Get(ctx, key, object.Metadata) })
	p.answers[addressOf(key)] = wait
	return wait, true
}

// get reads an object's metadata, sharing the request with the prefetcher.
func (l *loader) get(ctx context.Context, key source.Key) (*object.Object, error) {
	if l.early == nil {
		return l.Source.Get(ctx, key, object.Metadata)
	}
	wait, _ := l.early.answer(ctx, key)
	o, err := wait()
	if err != nil {
		return nil, err
	}
	retyped := *o
	retyped.Type = key.Type
	return &retyped, nil
}
