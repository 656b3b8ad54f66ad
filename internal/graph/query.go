package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Direction is which way to walk from the targets.
type Direction uint8

// The directions.
const (
	Both Direction = iota
	Up
	Down
)

// Target is a type as kubectl takes it and, optionally, a name.
type Target struct{ Type, Name string }

// Absent is a named target that was not found.
type Absent struct {
	Target
	Served *kinds.Type
	// Err says so, for a caller that learns no more.
	Err error
	// Unproved is whether it is only not in files that may leave it out.
	Unproved bool
}

// Query chooses targets. With no Targets, Objects or Selector it sweeps the namespace.
type Query struct {
	Targets []Target
	// Objects are further targets, already read from the source.
	Objects []*object.Object
	// NoSweep makes a query with no targets load only the catalog.
	NoSweep bool
	// Namespace is where targets are; empty means everywhere. It never limits where owners are.
	Namespace string
	Selector  labels.Selector
	Direction Direction
	// Filter narrows the types that are listed.
	Filter kinds.Filter
	// Near looks for a namespaced object's dependents in its namespace and at the cluster scope
	// only. Any other would be a cross-namespace reference, and finding it costs a whole sweep.
	Near bool
	// Contents takes the contents of a Namespace or CRD as dependents even if it is not terminating.
	Contents bool
	// Links also follows the relations that are not ownership.
	Links bool
	// Needs, with Links, also links Pods to what they need. Deleting a Pod does not affect those objects.
	Needs bool
	// Release makes targets of the objects of that Helm release, which is in Namespace.
	Release string
	// Symptoms lists the custom resources of a sweep with their status, in place of their metadata alone.
	// For named targets, it reads the garbage collector's Events about their former dependents.
	Symptoms bool
	// Past marks Objects as they were when they were deleted, so that they are not read again.
	Past bool
	// AllowAbsent puts a named target that does not exist into Graph.Absent, where it would be an error.
	AllowAbsent bool
	// AllowUnknown passes over the types and the namespace that files know nothing of, as an audit log may.
	AllowUnknown bool
	// Foresee, if set, is told of some of the targets' owners and dependents while lists are still
	// on their way, so that the caller can start to read them. It may be told twice.
	Foresee func(*object.Object)
	// Progress, if set, is told how many lists have ended and begun. Calls do not overlap.
	Progress func(done, total int)
}

// Sweeps reports whether every object in the namespace is a target.
func (q Query) Sweeps() bool {
	return !q.NoSweep && len(q.Targets)+len(q.Objects) == 0 && q.Selector == nil && q.Release == ""
}

// Named reports whether each target was named.
func (q Query) Named() bool {
	return len(q.Targets) > 0 && !slices.ContainsFunc(q.Targets, func(t Target) bool { return t.Name == "" })
}

func (l *loader) findTargets(ctx context.Context) ([]*object.Object, error) {
	q := l.Query
	found := slices.Clone(q.Objects)
	if q.Sweeps() {
		return nil, l.sweep(ctx)
	}
	if q.Release != "" {
		return l.release(ctx)
	}
	var selections []source.Selection
	choose := func(types []*kinds.Type, name string) {
		for _, t := range types {
			selections = append(selections, source.Selection{Type: t, Namespace: q.Namespace, Name: name, Labels: q.Selector})
		}
	}
	for _, target := range q.Targets {
		types, err := l.Catalog.ParseList(target.Type)
		if err != nil && q.AllowUnknown {
			continue
		} else if err != nil {
			return nil, err
		}
		if problems := content.IsPathSegmentName(target.Name); len(problems) > 0 {
			return nil, fmt.Errorf("the name %q %s", target.Name, problems[0])
		}
		choose(types, target.Name)
	}
	if len(q.Targets) == 0 && q.Selector != nil {
		choose(l.types(func(t *kinds.Type) bool { return t.Namespaced || q.Namespace == "" }), "")
		l.noteFailedGroups()
	}
	for i, a := range source.Each(selections, func(s source.Selection) answer { return l.fetch(ctx, s) }) {
		s := selections[i]
		_, notInFiles := errors.AsType[*source.NotInFilesError](a.err)
		switch {
		case s.Name != "" && (errors.Is(a.err, source.ErrAbsent) || notInFiles):
			if !q.AllowAbsent {
				return nil, l.notFound(ctx, s)
			}
			l.noteDeleted(ctx, s)
			l.Absent = append(l.Absent, Absent{Target{s.Type.Arg(), s.Name}, s.Type, l.notFound(ctx, s), notInFiles || a.isPartial})
		case notInFiles && q.AllowUnknown:
		case s.Name != "" && a.err != nil && !apierrors.IsForbidden(a.err):
			return nil, fmt.Errorf("reading %s %q: %w", s.Type, s.Name, a.err)
		case a.err != nil:
			l.gap(describe(s), a.err)
		}
		found = append(found, a.Objects...)
	}
	if len(found)+len(l.Absent) == 0 && !q.AllowUnknown && slices.ContainsFunc(selections, func(s source.Selection) bool { return s.Type.Namespaced }) {
		_, err := l.namespace(ctx)
		return nil, err
	}
	return found, nil
}

type answer struct {
	source.Listing
	err error
	// isPartial is whether a name is only not in a list that may leave it out.
	isPartial bool
}

// fetch uses a GET where the selection names one object, because a caller may have only that verb.
func (l *loader) fetch(ctx context.Context, s source.Selection) (a answer) {
	if s.Name != "" && (s.Namespace != "" || !s.Type.Namespaced) {
		o, err := l.early.get(ctx, source.Key{Type: s.Type, Namespace: s.Namespace, Name: s.Name}, object.Metadata)
		if err != nil {
			return answer{err: err}
		}
		return answer{Listing: source.Listing{Objects: []*object.Object{o}}}
	}
	if a.Listing, a.err = l.Source.List(ctx, s); a.err == nil && s.Name != "" && len(a.Objects) == 0 {
		a.err, a.isPartial = source.ErrAbsent, !a.Whole
	}
	return a
}

func describe(s source.Selection) string {
	what := s.Type.String()
	if s.Name != "" {
		what = s.Type.Kind + "/" + s.Name
	}
	switch {
	case !s.Type.Namespaced:
		return what
	case s.Namespace == "":
		return what + " in all namespaces"
	}
	return what + " in namespace " + s.Namespace
}

func (l *loader) notFound(ctx context.Context, s source.Selection) error {
	err := fmt.Errorf("%s %q %w", s.Type, s.Name, source.ErrAbsent)
	if s.Type.Namespaced && s.Namespace != "" {
		err = fmt.Errorf("%w in namespace %q", err, s.Namespace)
	}
	if !l.Source.Info().Live {
		err = fmt.Errorf("%w in the files", err)
	}
	// The Events only add a hint to an error that stands without them.
	namespaceEvents, _ := l.namespaceEvents(ctx, s.Namespace)
	for _, c := range namespaceEvents {
		if c.Object.Kind == s.Type.Kind && c.Object.Name == s.Name {
			return fmt.Errorf("%w; the garbage collector reported that its owner %s was in another namespace", err, c.Owner)
		}
	}
	return err
}

// sweep makes a target of every object in the query's namespace.
func (l *loader) sweep(ctx context.Context) error {
	ns := l.Query.Namespace
	var (
		namespaceEvents   []NamespaceEvent
		self              *object.Object
		eventsErr, nsErr  error
		eventsDone, found = make(chan struct{}), make(chan struct{})
	)
	go func() { defer close(eventsDone); namespaceEvents, eventsErr = l.namespaceEvents(ctx, ns) }()
	go func() { defer close(found); self, nsErr = l.namespace(ctx) }()
	if ns == "" {
		l.listEverything(ctx)
	} else {
		l.list(ctx, l.inNamespace(ns))
	}
	<-eventsDone
	<-found
	l.Targets, l.Scope = slices.Grow(l.Targets, len(l.nodes)), slices.Grow(l.Scope, len(l.nodes))
	for _, n := range l.nodes {
		l.target(n)
	}
	if self != nil && self.Terminating() {
		l.target(l.add(self))
		l.link()
	}
	if eventsErr != nil {
		l.gap(describe(source.Selection{Type: l.Catalog.Lookup(kinds.Event), Namespace: ns}), eventsErr)
	}
	l.keepGone(ctx, namespaceEvents)
	if len(l.Targets)+len(l.NamespaceEvents) == 0 {
		return nsErr
	}
	return nil
}

// namespace returns the query's Namespace if it can be read, and an error if it does not exist:
// a mistyped name must not pass for a clean namespace.
func (l *loader) namespace(ctx context.Context) (*object.Object, error) {
	name, t := l.Query.Namespace, l.Catalog.Lookup(kinds.Namespace)
	if name == "" || t == nil {
		return nil, nil
	}
	o, err := l.Source.Get(ctx, source.Key{Type: t, Name: name}, object.Metadata)
	switch {
	case err != nil && !l.Source.Info().Live:
		for _, t := range l.Catalog.Types {
			if a := l.fetch(ctx, source.Selection{Type: t, Namespace: name}); t.Namespaced && len(a.Objects) > 0 {
				return nil, nil
			}
		}
		return nil, fmt.Errorf("the files hold nothing in namespace %q", name)
	case errors.Is(err, source.ErrAbsent):
		return nil, fmt.Errorf("namespace %q %w", name, err)
	}
	return o, nil
}
