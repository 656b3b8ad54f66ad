package graph

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// invalidNamespace is the reason of the only Event that the garbage collector sends.
const invalidNamespace = "OwnerRefInvalidNamespace"

var eventOwner = regexp.MustCompile(`^ownerRef \[(?:\S*/)?(\S+), namespace: \S*, name: (.*), uid: `)

// NamespaceEvent is the garbage collector's Event that an object named an owner outside its namespace.
type NamespaceEvent struct {
	Object corev1.ObjectReference
	Owner  string // "Kind/name"
	Event  *object.Object
}

func (l *loader) namespaceEvents(ctx context.Context, namespace string) ([]NamespaceEvent, error) {
	t := l.Catalog.Lookup(kinds.Event)
	if t == nil || !l.Query.Filter.Allows(t) {
		return nil, nil
	}
	listing, err := l.Source.List(ctx, source.Selection{Type: t, Namespace: namespace, Fields: "reason=" + invalidNamespace, Depth: object.Summary})
	var found []NamespaceEvent
	for _, o := range listing.Objects {
		event, err := object.Body[object.Event](o)
		if err != nil {
			return nil, err
		}
		c := NamespaceEvent{Object: event.InvolvedObject, Owner: "object", Event: o}
		if m := eventOwner.FindStringSubmatch(event.Message); m != nil {
			c.Owner = text.Clip(m[1]) + "/" + text.Clip(m[2])
		}
		if event.Reason == invalidNamespace {
			found = append(found, c)
		}
	}
	return found, err
}

// keepGone records the Events whose object no longer exists. One that does speaks for itself.
func (l *loader) keepGone(ctx context.Context, namespaceEvents []NamespaceEvent) {
	seen := map[corev1.ObjectReference]bool{}
	namespaceEvents = slices.DeleteFunc(namespaceEvents, func(c NamespaceEvent) bool {
		name := corev1.ObjectReference{Kind: c.Object.Kind, Namespace: c.Object.Namespace, Name: c.Object.Name}
		repeat := seen[name] || l.byUID[c.Object.UID] != nil
		seen[name] = true
		return repeat
	})
	gone := source.Each(namespaceEvents, func(c NamespaceEvent) bool {
		t := l.Catalog.Lookup(schema.FromAPIVersionAndKind(c.Object.APIVersion, c.Object.Kind).GroupKind())
		if t == nil {
			return l.Catalog.Complete
		}
		o, err := l.Source.Get(ctx, source.Key{Type: t, Namespace: c.Object.Namespace, Name: c.Object.Name}, object.Metadata)
		// Unless it can be seen alive, the Event is the best evidence there is.
		return err != nil || o.UID != cmp.Or(c.Object.UID, o.UID)
	})
	for i, c := range namespaceEvents {
		if gone[i] {
			l.NamespaceEvents = append(l.NamespaceEvents, c)
		}
	}
}
