package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Event is a Warning Event, with its repeats.
type Event struct {
	Complaint
	Reason string
	// Reporter is the controller that sent it.
	Reporter string
}

type about struct{ kind, name string }

type warnings struct {
	byObject map[about][]analysis.Item[object.Event]
	err      error
}

type warningsByNamespace map[string]warnings

// Warnings returns the Warning Events of o, the latest first. One list serves its whole namespace.
func Warnings(ctx context.Context, p *analysis.Pass, o *object.Object) (events []Event, err error) {
	namespace := cmp.Or(o.Namespace, metav1.NamespaceDefault)
	all := analysis.Memo[warningsByNamespace](p, namespace, func() warnings {
		items, _, err := analysis.ListAs[object.Event](ctx, p.Read, analysis.Optional,
			source.Selection{Type: p.Read.Type(kinds.Event), Namespace: namespace, Fields: "type=" + corev1.EventTypeWarning})
		w := warnings{map[about][]analysis.Item[object.Event]{}, err}
		for _, item := range items {
			if key := (about{item.View.InvolvedObject.Kind, item.View.InvolvedObject.Name}); item.View.Type == corev1.EventTypeWarning {
				w.byObject[key] = append(w.byObject[key], item)
			}
		}
		return w
	})
	for _, item := range all.byObject[about{o.Type.Kind, o.Name}] {
		v := item.View
		// The garbage collector's Event has rules of its own, and a retry clears a conflict.
		if cmp.Or(v.InvolvedObject.UID, o.UID) != o.UID || v.Reason == "OwnerRefInvalidNamespace" || strings.Contains(v.Message, "the object has been modified") {
			continue
		}
		e := Event{Complaint{Text: v.Message, Where: "the " + text.Clip(v.Reason) + " Event", Time: v.Last.Time, Count: max(v.Count, 1)}, v.Reason, cmp.Or(v.Reporter, v.Source.Component)}
		if v.Series != nil {
			e.Time, e.Count = v.Series.LastObservedTime.Time, int(v.Series.Count)
		} else if e.Time.IsZero() {
			e.Time = time.Unix(item.Created, 0)
		}
		events = append(events, e)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	return events, all.err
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
