package graph

import (
	"errors"
	"fmt"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var (
	errNoUID       = errors.New("the files have no real UID for it, to compare with the reference's")
	errPlaceholder = errors.New("the reference's UID was overwritten in the files")
)

// classify sets e's state from what has been fetched. A reference with several faults gets the
// first that the garbage collector meets: its type, then its scope, then its name and UID.
func (l *loader) classify(e *Edge) {
	if e.State == Invalid {
		return
	}
	e.Namesake, e.Err = nil, nil
	for _, key := range l.keys(e) {
		switch got := l.fetched[key]; {
		case got.err != nil && !errors.Is(got.err, source.ErrAbsent):
			e.Err = got.err
		case got.node == nil || e.namesOwner(key.Type):
		case got.node.UID == "":
			e.Err = errNoUID
		case !l.Source.Info().Live && object.IsPlaceholder(e.UID):
			e.Err = errPlaceholder
		case got.node.UID == e.UID && got.node != e.Owner:
			e.relink(got.node) // Files gave two objects this UID.
		case got.node.UID != e.UID && e.Namesake == nil:
			e.Namesake = got.node
		}
	}
	if e.Mapping.Maps() {
		e.State, e.Lookup = l.mappedState(e)
	} else {
		e.State, e.Lookup = l.unmappedState(e)
	}
}

func (e *Edge) relink(owner *Node) {
	for link := &e.Owner.first; *link != nil; link = &(*link).next {
		if *link == e {
			*link = e.next
			break
		}
	}
	e.attach(owner)
}

func (l *loader) unmappedState(e *Edge) (State, Lookup) {
	m := e.Mapping
	switch m.Fit {
	case kinds.WrongVersion:
		return VersionUnserved, Unresolvable
	case kinds.WrongGroup:
		return WrongGroup, Unresolvable
	case kinds.Misspelled:
		return KindMisspelled, Unresolvable
	case kinds.NoSuchKind:
		if e.Owner != nil {
			return KindMisspelled, Unresolvable
		}
		return KindUnknown, Unresolvable
	case kinds.Unreachable:
		e.Err = fmt.Errorf("the API %s is registered but does not answer", text.Clip(e.APIVersion))
		return Unknown, Unresolvable
	}
	// The files do not say whether the type is served. Only the UID's holder can show a fault.
	switch {
	case e.Owner != nil && e.Owner.Type.Kind != e.Kind:
		return KindMisspelled, Unresolvable
	case e.Owner != nil && e.Owner.Type.Group != m.Written.Group:
		return WrongGroup, Unresolvable
	}
	e.Err = fmt.Errorf("the files do not say whether %s %s is served", text.Clip(e.APIVersion), text.Clip(e.Kind))
	return Unknown, Unseen
}

func (l *loader) mappedState(e *Edge) (State, Lookup) {
	t := e.Mapping.Types[0]
	if t.Namespaced && e.Dependent.Namespace == "" {
		if e.Owner != nil && e.Owner.Namespace == "" {
			return Misnamed, Unresolvable
		}
		return WrongScope, Unresolvable
	}
	lookup := l.lookup(e, t)
	_, notInFiles := errors.AsType[*source.NotInFilesError](e.Err)
	if notInFiles && e.Owner != nil { // UIDs are unique, so it cannot also be where the reference says.
		lookup, e.Err = Dangling, nil
	}
	switch {
	case e.Err != nil && e.Mapping.Fit != kinds.ListKind:
		return Unknown, Unseen
	case lookup == Solid && e.Owner.Name == e.Name && e.Mapping.Fit == kinds.LowerCase:
		return KindMisspelled, Solid
	case lookup == Solid && e.Owner.Name == e.Name:
		return Found, Solid
	case e.Owner != nil && !e.Dependent.CanReach(e.Owner):
		return CrossNamespace, lookup
	case e.Owner != nil:
		return Misnamed, lookup
	case e.Mapping.Fit == kinds.ListKind:
		return KindMisspelled, lookup
	case e.Namesake != nil:
		return Recreated, lookup
	}
	return Missing, lookup
}

// lookup repeats the garbage collector's fetch of a reference that maps to t.
func (l *loader) lookup(e *Edge, t *kinds.Type) Lookup {
	_, route := routeOf(e.Name, t)
	switch {
	case e.Mapping.Fit == kinds.ListKind || route == toNothing:
		return Dangling
	case route == toError:
		return Unresolvable
	case route == toElsewhere:
		return Unseen
	case e.namesOwner(t):
		return Solid
	}
	if got := l.fetched[l.keys(e)[0]]; got.node != nil && got.node == e.Owner {
		return Solid
	}
	return Dangling
}
