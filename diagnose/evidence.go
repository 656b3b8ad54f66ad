package diagnose

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// The graph holds metadata only. These are the reads that some rules make once they have a suspect.

// get reads one more object for a rule.
func (p *pass) get(ctx context.Context, gk schema.GroupKind, namespace, name string, depth object.Depth) (*object.Object, error) {
	t := p.Catalog.Lookup(gk)
	if t == nil {
		return nil, fmt.Errorf("%s is not served", gk)
	}
	return p.Source.Get(ctx, source.Key{Type: t, Namespace: namespace, Name: name}, depth)
}

// list reads one more list for a rule, once, with each object's summary.
func (p *pass) list(ctx context.Context, gk schema.GroupKind, namespace, fields string) (source.Listing, error) {
	s := source.Selection{Type: p.Catalog.Lookup(gk), Namespace: namespace, Fields: fields, Depth: object.Summary}
	if s.Type == nil {
		return source.Listing{}, fmt.Errorf("%s is not served", gk)
	}
	key := listKey{gk, namespace, fields}
	l, ok := p.lists[key]
	if !ok {
		l.Listing, l.err = p.Source.List(ctx, s)
		p.lists[key] = l
	}
	return l.Listing, l.err
}

// uncollected returns an error if a dump's listing may lack objects that the cluster had.
func (p *pass) uncollected(listing source.Listing, t *kinds.Type) error {
	if listing.Whole || len(listing.Objects) > 0 || !p.Source.Info().Sample {
		return nil
	}
	return &source.NotCollectedError{Type: t}
}

type listKey struct {
	kind              schema.GroupKind
	namespace, fields string
}

type listed struct {
	source.Listing
	err error
}

// wholeList is the objects of one type, as predicates and map functions see them.
type wholeList struct {
	all   []*unstructured.Unstructured
	byKey map[source.Key]*object.Object
	err   error
}

func (p *pass) listWhole(ctx context.Context, t *kinds.Type, namespace string) *wholeList {
	if !t.Namespaced {
		namespace = ""
	}
	key := source.Key{Type: t, Namespace: namespace}
	if l := p.wholeLists[key]; l != nil {
		return l
	}
	listing, err := p.Source.List(ctx, source.Selection{Type: t, Namespace: namespace, Depth: object.Whole})
	l := &wholeList{byKey: map[source.Key]*object.Object{}, err: cmp.Or(err, p.uncollected(listing, t))}
	for _, o := range listing.Objects {
		u, err := o.Unstructured()
		l.all, l.byKey[source.KeyOf(o)], l.err = append(l.all, u), o, cmp.Or(l.err, err)
	}
	p.wholeLists[key] = l
	return l
}
