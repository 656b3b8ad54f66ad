package graph

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// IsSnapshot reports whether n is a CSI snapshot of a volume or of a group of them, or the content of one.
func (n *Node) IsSnapshot() bool {
	return strings.HasSuffix(n.Type.Group, "snapshot.storage.k8s.io") && !strings.HasSuffix(n.Type.Kind, "Class")
}

// Retains reports whether a snapshot that was read for its links is known to stay in the storage system when n is deleted.
func (g *Graph) Retains(n *Node) bool { return g.retained[n] }

type snapshot struct {
	Spec struct {
		Policy string `json:"deletionPolicy"`
	} `json:"spec"`
	Status struct {
		Content      string `json:"boundVolumeSnapshotContentName"`
		GroupContent string `json:"boundVolumeGroupSnapshotContentName"`
	} `json:"status"`
}

// linkSnapshot ties a snapshot to the content that is deleted with it. One that cannot be read counts as not retained.
func (l *loader) linkSnapshot(ctx context.Context, n *Node) {
	read := func(key source.Key) (*object.Object, snapshot) {
		o, err := l.Source.Get(ctx, key, object.Summary)
		if err != nil {
			return nil, snapshot{}
		}
		view, _ := object.Custom[snapshot](o)
		return o, view
	}
	_, own := read(source.KeyOf(n.Object))
	l.retained[n] = own.Spec.Policy == "Retain"
	name := cmp.Or(own.Status.Content, own.Status.GroupContent)
	t := l.Catalog.Lookup(schema.GroupKind{Group: n.Type.Group, Kind: n.Type.Kind + "Content"})
	if name == "" || t == nil {
		return
	}
	content, view := read(source.Key{Type: t, Name: name})
	if l.retained[n] = view.Spec.Policy == "Retain"; content != nil && !l.retained[n] {
		l.tie(n, Content, l.node(content))
	}
}
