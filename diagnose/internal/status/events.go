package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Event is an Event, with its repeats.
type Event struct {
	Complaint
	Reason string
	// Reporter is the controller that sent it.
	Reporter string
	// First is the time of the first.
	First time.Time
}

type about struct{ kind, name string }

type eventList struct {
	byObject map[about][]analysis.Item[object.Event]
	err      error
}

type eventQuery struct{ namespace, typ string }

type eventLists map[eventQuery]eventList

// eventsNamed returns the Events of one type about any object that has had o's kind and name. One list serves a whole namespace.
func eventsNamed(ctx context.Context, p *analysis.Pass, o *object.Object, typ string) ([]analysis.Item[object.Event], error) {
	q := eventQuery{cmp.Or(o.Namespace, metav1.NamespaceDefault), typ}
	all := analysis.Memo[eventLists](p, q, func() eventList {
		items, _, err := analysis.ListAs[object.Event](ctx, p.Read, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.Event), Namespace: q.namespace, Fields: "type=" + typ})
		if !p.Read.Info().Live { // A server gives the same Events in both APIs, but a dump may have either.
			items = append(items, newEvents(ctx, p, q.namespace, items)...)
		}
		l := eventList{map[about][]analysis.Item[object.Event]{}, err}
		for _, item := range items {
			if key := (about{item.View.InvolvedObject.Kind, item.View.InvolvedObject.Name}); item.View.Type == typ {
				l.byObject[key] = append(l.byObject[key], item)
			}
		}
		return l
	})
	return all.byObject[about{o.Type.Kind, o.Name}], all.err
}

// newEvents returns those of events.k8s.io that are not among the known ones, in the form of the core API.
func newEvents(ctx context.Context, p *analysis.Pass, namespace string, known []analysis.Item[object.Event]) (events []analysis.Item[object.Event]) {
	t := p.Read.Type(schema.GroupKind{Group: "events.k8s.io", Kind: "Event"})
	items, _, _ := analysis.ListAs[object.NewEvent](ctx, p.Read, analysis.Optional, source.Selection{Type: t, Namespace: namespace})
	names := sets.New[string]()
	for _, item := range known {
		names.Insert(item.Name)
	}
	for _, item := range items {
		if !names.Has(item.Name) {
			events = append(events, analysis.Item[object.Event]{Object: item.Object, View: item.View.Core()})
		}
	}
	return events
}

// Warnings returns the Warning Events of o, the latest first.
func Warnings(ctx context.Context, p *analysis.Pass, o *object.Object) ([]Event, error) {
	return eventsOf(ctx, p, o, corev1.EventTypeWarning)
}

// Normals returns the other Events of o, the latest first. A namespace has many, so ask only for an object with a symptom.
func Normals(ctx context.Context, p *analysis.Pass, o *object.Object) []Event {
	events, _ := eventsOf(ctx, p, o, corev1.EventTypeNormal) // Warnings gives the same error.
	return events
}

// Lives counts the objects of o's kind and name that have had an Event since a time. It lists as Normals does.
func Lives(ctx context.Context, p *analysis.Pass, o *object.Object, since time.Time) int {
	uids := sets.New(o.UID)
	for _, typ := range []string{corev1.EventTypeNormal, corev1.EventTypeWarning} {
		items, _ := eventsNamed(ctx, p, o, typ)
		for _, item := range items {
			if uid := item.View.InvolvedObject.UID; uid != "" && max(item.Created, item.View.Last.Unix()) >= since.Unix() {
				uids.Insert(uid)
			}
		}
	}
	return uids.Len()
}

const invalidNamespace = "OwnerRefInvalidNamespace"

// LostDependents returns the garbage collector's Events about references to o from another namespace, the latest first.
func LostDependents(ctx context.Context, p *analysis.Pass, o *object.Object) []analysis.Item[object.Event] {
	events, _, _ := analysis.ListAs[object.Event](ctx, p.Read, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.Event), Fields: "reason=" + invalidNamespace})
	events = slices.DeleteFunc(slices.Clone(events), func(e analysis.Item[object.Event]) bool {
		return e.View.Reason != invalidNamespace || !strings.Contains(e.View.Message, "uid: "+string(o.UID)+"]")
	})
	slices.SortStableFunc(events, func(a, b analysis.Item[object.Event]) int { return cmp.Compare(b.Created, a.Created) })
	return events
}

func eventsOf(ctx context.Context, p *analysis.Pass, o *object.Object, typ string) (events []Event, err error) {
	items, err := eventsNamed(ctx, p, o, typ)
	for _, item := range items {
		v := item.View
		// The garbage collector's Event has rules of its own, and a retry clears a conflict.
		if cmp.Or(v.InvolvedObject.UID, o.UID) != o.UID || v.Reason == invalidNamespace || strings.Contains(v.Message, "the object has been modified") {
			continue
		}
		e := Event{Complaint{Text: v.Message, Where: "the " + text.Clip(v.Reason) + " Event", Time: v.Last.Time, Count: max(v.Count, 1)}, v.Reason, cmp.Or(v.Reporter, v.Source.Component), time.Unix(item.Created, 0)}
		if v.Series != nil {
			e.Time, e.Count = v.Series.LastObservedTime.Time, int(v.Series.Count)
		} else if e.Time.IsZero() {
			e.Time = time.Unix(item.Created, 0)
		}
		events = append(events, e)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	return events, err
}

// Stands reports whether nothing in s shows that the Event's error has cleared.
func (e Event) Stands(s *Status) bool {
	switch {
	case s.Terminating():
		return e.Time.Unix() >= s.Deleted
	case s.Fails() || s.Empty:
		return true
	case s.Lags():
		return !e.Time.Before(s.Edited)
	}
	return e.Time.After(s.Written) || !s.Ready && e.Time.Equal(s.Written)
}
