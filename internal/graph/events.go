package graph

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// invalidNamespace is the reason of the only Event that the garbage collector sends.
const invalidNamespace = "OwnerRefInvalidNamespace"

var eventOwner = regexp.MustCompile(`^ownerRef \[(?:\S*/)?(\S+), namespace: \S*, name: (.*), uid: ([^\]]*)`)

// NamespaceEvent is the garbage collector's Event that an object named an owner outside its namespace.
type NamespaceEvent struct {
	Object   corev1.ObjectReference
	Owner    string // "Kind/name"
	OwnerUID types.UID
	Event    *object.Object
	// Unseen is whether the object could not be read, and so may still exist.
	Unseen bool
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
			c.Owner, c.OwnerUID = text.Clip(m[1])+"/"+text.Clip(m[2]), types.UID(m[3])
		}
		if event.Reason == invalidNamespace {
			found = append(found, c)
		}
	}
	return found, err
}

// keepGone records the Events whose object is not seen to exist. One that does speaks for itself.
func (l *loader) keepGone(ctx context.Context, namespaceEvents []NamespaceEvent) {
	seen := map[corev1.ObjectReference]bool{}
	namespaceEvents = slices.DeleteFunc(namespaceEvents, func(c NamespaceEvent) bool {
		name := corev1.ObjectReference{Kind: c.Object.Kind, Namespace: c.Object.Namespace, Name: c.Object.Name}
		repeat := seen[name] || l.byUID[c.Object.UID] != nil
		seen[name] = true
		return repeat
	})
	answers := source.Each(namespaceEvents, func(c NamespaceEvent) error {
		t := l.Catalog.Lookup(schema.FromAPIVersionAndKind(c.Object.APIVersion, c.Object.Kind).GroupKind())
		if t == nil && l.Catalog.Complete {
			return source.ErrAbsent
		} else if t == nil {
			return errors.New("its kind is not known")
		}
		o, err := l.Source.Get(ctx, source.Key{Type: t, Namespace: c.Object.Namespace, Name: c.Object.Name}, object.Metadata)
		if err == nil && o.UID != cmp.Or(c.Object.UID, o.UID) {
			return source.ErrAbsent
		}
		return err
	})
	for i, c := range namespaceEvents {
		if err := answers[i]; err != nil {
			if c.Unseen = !errors.Is(err, source.ErrAbsent); c.Unseen && l.Source.Info().Live {
				l.gap(c.Object.Kind+"/"+text.Clip(c.Object.Name)+", which an Event names", err)
			}
			l.NamespaceEvents = append(l.NamespaceEvents, c)
		}
	}
}

// noteDeleted keeps the latest Event about a named object that does not exist.
func (l *loader) noteDeleted(ctx context.Context, s source.Selection) {
	all, _ := l.namespaceEvents(ctx, s.Namespace) // They only add to what is known.
	all = slices.DeleteFunc(all, func(e NamespaceEvent) bool { return e.Object.Kind != s.Type.Kind || e.Object.Name != s.Name })
	if len(all) > 0 {
		l.NamespaceEvents = append(l.NamespaceEvents, slices.MaxFunc(all, func(a, b NamespaceEvent) int { return cmp.Compare(a.Event.Created, b.Event.Created) }))
	}
}

// findFormerDependents keeps the Events about objects that named a target from another namespace, and about earlier
// objects of a target's name. They only add to what the graph shows, so a refusal is no gap.
func (l *loader) findFormerDependents(ctx context.Context) {
	all, _ := l.namespaceEvents(ctx, "")
	l.keepGone(ctx, slices.DeleteFunc(all, func(e NamespaceEvent) bool {
		return !slices.ContainsFunc(l.Targets, func(n *Node) bool {
			return n.UID == e.OwnerUID || n.Type.Kind == e.Object.Kind && n.Namespace == e.Object.Namespace && n.Name == e.Object.Name && !n.Planned
		})
	}))
}
