package access

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// Write is a create or an update of a dependent.
type Write struct {
	Type      *kinds.Type // nil asks only what the references need
	Namespace string
	Name      string // empty for any
	Refs      []*object.Ref
	Update    bool
	Before    []*object.Ref // the references that an update replaces
}

// Purpose is why something is checked.
type Purpose string

// The purposes, in the order in which the server meets them. Watch is the controller's own need.
const (
	ForWrite      Purpose = "write"
	ForDelete     Purpose = "delete"
	ForWildcard   Purpose = "short-cut"
	ForMapping    Purpose = "mapping"
	ForFinalizers Purpose = "finalizers"
	ForWatch      Purpose = "watch"
)

// Verdict is the answer to a Need.
type Verdict string

// The verdicts. Lacking the wildcard denies nothing, so it has a word of its own.
const (
	Allowed   Verdict = "allowed"
	Denied    Verdict = "denied"
	Unchecked Verdict = "unchecked"
	NotHeld   Verdict = "not-held"
)

// Need is one check.
type Need struct {
	Purpose Purpose
	Permission
	Ref     *object.Ref // for ForMapping and ForFinalizers
	Verdict Verdict
	Err     error // why it is Unchecked
}

// Permissions returns what to grant for n. Either verb changes an object, and we cannot tell which
// the controller uses.
func (n Need) Permissions() []Permission {
	if patch := n.Permission; n.Purpose == ForWrite && n.Verb == "update" {
		patch.Verb = "patch"
		return []Permission{n.Permission, patch}
	}
	return []Permission{n.Permission}
}

// Why says in a phrase what the need is for.
func (n Need) Why() string {
	switch n.Purpose {
	case ForWrite:
		return "to write it"
	case ForDelete:
		return "to change its owners"
	case ForWildcard:
		return "wildcard finalizers permission"
	case ForMapping:
		return "its kind must be served"
	case ForFinalizers:
		return "to set blockOwnerDeletion"
	}
	return "to see its events"
}

func (c *Checker) need(ctx context.Context, s Subject, purpose Purpose, p Permission) Need {
	n := Need{Purpose: purpose, Permission: p, Verdict: Denied}
	for _, p := range n.Permissions() {
		if allowed, err := c.Allowed(ctx, s, p); allowed {
			return Need{Purpose: purpose, Permission: p, Verdict: Allowed}
		} else if err != nil {
			n.Verdict, n.Err = Unchecked, err
		}
	}
	return n
}

func (w Write) permission(verb, name string) Permission {
	p := Permission{Verb: verb, Group: w.Type.Group, Resource: w.Type.Resource, Name: name}
	if w.Type.Namespaced {
		p.Namespace = w.Namespace
	} else if w.Type.GroupKind == kinds.Namespace {
		p.Namespace = name // A request that names a Namespace counts as inside it.
	}
	return p
}

// MayWrite checks only the write itself.
func (c *Checker) MayWrite(ctx context.Context, s Subject, w Write) Need {
	if w.Update {
		return c.need(ctx, s, ForWrite, w.permission("update", w.Name))
	}
	return c.need(ctx, s, ForWrite, w.permission("create", "")) // The name is not in a create's URL.
}

// Check mirrors plugin/pkg/admission/gc, but goes on after a refusal, so that one grant can fix all.
func (c *Checker) Check(ctx context.Context, s Subject, w Write) []Need {
	if w.Type == nil {
		return c.checkOwners(ctx, s, w.Namespace, w.Refs)
	}
	needs := []Need{c.MayWrite(ctx, s, w)}
	refs := distinct(w.Refs)
	if w.Update && !slices.EqualFunc(refs, w.Before, func(a, b *object.Ref) bool { return *a == *b }) {
		needs = append(needs, c.need(ctx, s, ForDelete, w.permission("delete", w.Name)))
	}
	refs = slices.DeleteFunc(refs, func(ref *object.Ref) bool {
		// By UID alone, and of two with one UID the last counts.
		for _, old := range slices.Backward(w.Before) {
			if old.UID == ref.UID {
				return w.Update && old.Blocks()
			}
		}
		return false
	})
	needs = append(needs, c.checkOwners(ctx, s, w.permission("", w.Name).Namespace, refs)...)
	watch := c.CheckWatch(ctx, s, w.Type, w.Namespace)
	if slices.ContainsFunc(watch, func(n Need) bool { return n.Verdict == Denied }) && c.worksEverywhere(ctx, s, w) {
		watch = c.CheckWatch(ctx, s, w.Type, "")
	}
	return append(needs, watch...)
}

// CheckWatch checks what a cache of t needs.
func (c *Checker) CheckWatch(ctx context.Context, s Subject, t *kinds.Type, namespace string) []Need {
	w := Write{Type: t, Namespace: namespace}
	return []Need{c.need(ctx, s, ForWatch, w.permission("list", "")), c.need(ctx, s, ForWatch, w.permission("watch", ""))}
}

// worksEverywhere reports whether the subject may do w, or list its owners, in all namespaces. Its
// cache then lists at the cluster scope, where a Role does not count.
func (c *Checker) worksEverywhere(ctx context.Context, s Subject, w Write) bool {
	w.Namespace = ""
	return c.MayWrite(ctx, s, w).Verdict == Allowed || slices.ContainsFunc(w.Refs, func(ref *object.Ref) bool {
		m := c.catalog.Map(ref.APIVersion, ref.Kind)
		return m.Maps() && m.Types[0].Namespaced && c.CheckWatch(ctx, s, m.Types[0], "")[0].Verdict == Allowed
	})
}

// CheckReconciler returns what the subject needs to watch objects of type t and make them owners, or
// nothing unless it may update their status.
func (c *Checker) CheckReconciler(ctx context.Context, s Subject, t *kinds.Type, namespace string) []Need {
	p := Permission{Verb: "update", Group: t.Group, Resource: t.Resource, Subresource: "status", Namespace: namespace}
	if status := c.need(ctx, s, ForWrite, p); status.Verdict == Denied {
		return nil
	}
	p.Subresource = "finalizers"
	return append([]Need{c.need(ctx, s, ForFinalizers, p)}, c.CheckWatch(ctx, s, t, namespace)...)
}

// distinct drops identical references, as the server does before admission.
func distinct(refs []*object.Ref) []*object.Ref {
	seen := map[object.Ref]bool{}
	return slices.DeleteFunc(slices.Clone(refs), func(ref *object.Ref) bool {
		repeat := seen[*ref]
		seen[*ref] = true
		return repeat
	})
}

func (c *Checker) checkOwners(ctx context.Context, s Subject, namespace string, refs []*object.Ref) []Need {
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref *object.Ref) bool { return !ref.Blocks() })
	if len(refs) == 0 {
		return nil
	}
	wildcard := c.wildcard(ctx, s, namespace)
	needs := []Need{wildcard}
	for _, ref := range refs {
		if wildcard.Verdict == Allowed {
			break
		}
		for _, n := range c.checkOwner(ctx, s, namespace, ref) {
			if n.Ref = ref; n.Verdict == Denied && wildcard.Verdict == Unchecked {
				n.Verdict, n.Err = Unchecked, wildcard.Err
			}
			needs = append(needs, n)
		}
	}
	return needs
}

func (c *Checker) wildcard(ctx context.Context, s Subject, namespace string) Need {
	n := c.need(ctx, s, ForWildcard, finalizeEverything)
	if local := finalizeEverything; n.Verdict == Unchecked && namespace != "" {
		// What is denied in one namespace is not granted in all.
		if local.Namespace = namespace; c.need(ctx, s, ForWildcard, local).Verdict == Denied {
			n.Verdict, n.Err = Denied, nil
		}
	}
	if n.Verdict == Denied {
		n.Verdict = NotHeld
	}
	return n
}

func (c *Checker) checkOwner(ctx context.Context, s Subject, namespace string, ref *object.Ref) []Need {
	m := c.catalog.Map(ref.APIVersion, ref.Kind)
	mapping := Need{Purpose: ForMapping, Verdict: Denied}
	switch {
	case m.Fit == kinds.Undecided:
		mapping.Verdict, mapping.Err = Unchecked, errors.New("the files do not say whether this kind is served; add its CRD")
	case m.Fit == kinds.Unreachable:
		mapping.Verdict, mapping.Err = Unchecked, fmt.Errorf("the API %s does not answer", m.Written.GroupVersion())
	case m.Maps():
		mapping.Verdict = Allowed
	}
	needs := []Need{mapping}
	for _, r := range c.catalog.RESTMappings(m.Written) {
		p := Permission{Verb: "update", Group: r.Resource.Group, Resource: r.Resource.Resource, Subresource: "finalizers", Name: ref.Name}
		if r.Scope.Name() == meta.RESTScopeNameNamespace {
			p.Namespace = namespace
		}
		needs = append(needs, c.need(ctx, s, ForFinalizers, p))
	}
	return needs
}
