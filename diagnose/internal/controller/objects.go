package controller

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// readFull returns all of n, or nil. A sweep lists each type once.
func readFull(ctx context.Context, p *analysis.Pass, n *graph.Node) *object.Object {
	need := analysis.Need{What: "the events of " + n.Type.String()}
	if p.Graph.Query.Named() {
		o, _ := p.Read.Get(ctx, need, source.KeyOf(n.Object), object.Full)
		return o
	}
	return listFull(ctx, p, need, n.Type, p.Graph.Query.Namespace).byKey[source.KeyOf(n.Object)]
}

// fullList is the objects of one type, as predicates and map functions see them.
type fullList struct {
	all []*unstructured.Unstructured
	// excluded are those of the For type that its predicate does not let through.
	excluded []*unstructured.Unstructured
	byKey    map[source.Key]*object.Object
	err      error
}

type fullLists map[source.Key]fullList

func listFull(ctx context.Context, p *analysis.Pass, need analysis.Need, t *kinds.Type, namespace string) fullList {
	if !t.Namespaced {
		namespace = ""
	}
	listing, err := p.Read.List(ctx, need, source.Selection{Type: t, Namespace: namespace, Depth: object.Full})
	return analysis.Memo[fullLists](p, source.Key{Type: t, Namespace: namespace}, func() fullList {
		l := fullList{byKey: map[source.Key]*object.Object{}, err: err}
		for _, o := range listing.Objects {
			u, err := o.Unstructured()
			l.all, l.byKey[source.KeyOf(o)], l.err = append(l.all, u), o, cmp.Or(l.err, err)
			if t == p.Wiring.For && p.Wiring.Watches[0].Predicate != nil {
				if wanted, _ := p.Wiring.Watches[0].Predicate(Create, u); !wanted {
					l.excluded = append(l.excluded, u)
				}
			}
		}
		return l
	})
}
