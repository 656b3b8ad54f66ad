package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Need says what stays unchecked if a read fails.
type Need struct {
	Rule Rule
	What string
}

// Optional is the need of a read that only adds detail, or has another to fall back on.
var Optional = Need{}

// Reader does all of the rules' I/O, and does each read once. Any failure but [source.ErrAbsent]
// is recorded as unchecked here. Callers get the error only to choose what to say.
type Reader struct {
	// Access answers questions about permissions. Pass its errors to Answered.
	Access *access.Checker

	src       source.Source
	catalog   *kinds.Catalog
	unchecked func(Rule, string, error)
	objects   memo[objectKey, *object.Object]
	lists     memo[listKey, source.Listing]
	histories memo[source.Replay, source.History]
	metrics   memo[source.Endpoint, string]
}

type objectKey struct {
	source.Key
	depth object.Depth
}

type listKey struct {
	objectKey
	labels, fields string
}

type memo[K comparable, V any] struct{ reads sync.Map }

func (m *memo[K, V]) do(key K, read func() (V, error)) (V, error) {
	once, _ := m.reads.LoadOrStore(key, sync.OnceValues(read))
	return once.(func() (V, error))()
}

func newReader(g *graph.Graph, unchecked func(Rule, string, error)) *Reader {
	return &Reader{Access: access.New(g.Source, g.Catalog), src: g.Source, catalog: g.Catalog, unchecked: unchecked}
}

// Answered reports whether a read that ended in err gave an answer, and otherwise records the gap.
func (r *Reader) Answered(need Need, err error) bool {
	answered := err == nil || errors.Is(err, source.ErrAbsent)
	if !answered && need != Optional {
		r.unchecked(need.Rule, need.What, err)
	}
	return answered
}

// Info describes the source.
func (r *Reader) Info() source.Info { return r.src.Info() }

// Type returns the served type of a kind, or else one that cannot be read.
func (r *Reader) Type(kind schema.GroupKind) *kinds.Type {
	return cmp.Or(r.catalog.Lookup(kind), &kinds.Type{GroupKind: kind})
}

// Key names an object by its kind.
func (r *Reader) Key(kind schema.GroupKind, namespace, name string) source.Key {
	return source.Key{Type: r.Type(kind), Namespace: namespace, Name: name}
}

func checkServed(t *kinds.Type) error {
	if t.Resource == "" {
		return fmt.Errorf("the kind %s is not served", text.Clip(t.GroupKind.String()))
	}
	return nil
}

// Get reads one object.
func (r *Reader) Get(ctx context.Context, need Need, key source.Key, depth object.Depth) (*object.Object, error) {
	if depth == object.Brief || depth == object.Summary { // The server sends the same for each, so one read serves all.
		depth = object.Full
	}
	o, err := r.objects.do(objectKey{key, depth}, func() (*object.Object, error) {
		if err := checkServed(key.Type); err != nil {
			return nil, err
		}
		return r.src.Get(ctx, key, depth)
	})
	r.Answered(need, err)
	return o, err
}

// GetAll reads objects whole, in parallel. A failure is the caller's to account for.
func (r *Reader) GetAll(ctx context.Context, keys []source.Key) []source.Got {
	return source.GetAll(ctx, r.src, keys, object.Full, func(ctx context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
		return r.Get(ctx, Optional, key, depth)
	})
}

// Again reads an object afresh each time. A failure is the caller's to account for.
func (r *Reader) Again(ctx context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
	return r.src.Get(ctx, key, depth)
}

// Stored reads an object's metadata as the server holds it, without any manifest that is laid over it.
func (r *Reader) Stored(ctx context.Context, need Need, key source.Key) (*object.Object, error) {
	stored := r.src.Info().Stored
	if stored == nil {
		return r.Get(ctx, need, key, object.Metadata)
	}
	o, err := stored(ctx, key, object.Metadata)
	r.Answered(need, err)
	return o, err
}

// List reads a list. It fails for a dump that has nothing of the type and does not say that there is nothing.
func (r *Reader) List(ctx context.Context, need Need, s source.Selection) (source.Listing, error) {
	if !s.Type.Namespaced {
		s.Namespace = ""
	}
	key := listKey{objectKey{source.Key{Type: s.Type, Namespace: s.Namespace, Name: s.Name}, s.Depth}, fmt.Sprint(s.Labels), s.Fields}
	listing, err := r.lists.do(key, func() (source.Listing, error) {
		if err := checkServed(s.Type); err != nil {
			return source.Listing{}, err
		}
		listing, err := r.src.List(ctx, s)
		if err == nil && !listing.Whole && len(listing.Objects) == 0 && r.src.Info().Sample {
			err = &source.NotInFilesError{Type: s.Type}
		}
		return listing, err
	})
	r.Answered(need, err)
	return listing, err
}

// Log gives a container's log to read, which may be called again to start afresh.
func (r *Reader) Log(ctx context.Context, log source.Log, part source.LogPart, read func(io.Reader) error) error {
	return r.src.Info().ReadLog(ctx, log, part, read)
}

// Replay reads what the API server remembers. The source must have that. A failure is the caller's to account for.
func (r *Reader) Replay(ctx context.Context, asked source.Replay) (source.History, error) {
	return r.histories.do(asked, func() (source.History, error) { return r.src.Info().Replay(ctx, asked) })
}

// Metrics reads those of a Pod. The source must have them. A failure is the caller's to account for.
func (r *Reader) Metrics(ctx context.Context, e source.Endpoint) (string, error) {
	return r.metrics.do(e, func() (string, error) { return r.src.Info().Metrics(ctx, e) })
}

// Load reads another graph.
func (r *Reader) Load(ctx context.Context, need Need, q graph.Query) (*graph.Graph, error) {
	g, err := graph.Load(ctx, r.src, q)
	r.Answered(need, err)
	return g, err
}

// Item is an object with a view of its fields.
type Item[View any] struct {
	*object.Object
	View View
}

// GetAs reads the fields of one object that View names.
func GetAs[View any](ctx context.Context, r *Reader, need Need, key source.Key) (item Item[View], err error) {
	if item.Object, err = r.Get(ctx, need, key, object.Summary); err == nil {
		item.View, err = object.Body[View](item.Object)
		r.Answered(need, err)
	}
	return item, err
}

// ListAs reads the fields that View names of each object of a list. whole is whether there are no others.
func ListAs[View any](ctx context.Context, r *Reader, need Need, s source.Selection) (items []Item[View], whole bool, err error) {
	s.Depth = object.Summary
	listing, err := r.List(ctx, need, s)
	for _, o := range listing.Objects {
		view, err := object.Body[View](o)
		if !r.Answered(need, err) {
			return nil, false, err
		}
		items = append(items, Item[View]{o, view})
	}
	return items, listing.Whole, err
}
