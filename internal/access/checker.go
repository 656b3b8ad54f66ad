package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Checker answers for one source, and remembers its answers. It is safe for concurrent use.
type Checker struct {
	src     source.Source
	catalog *kinds.Catalog
	ask     func(context.Context, source.Review) (bool, error) // nil for files
	planned bool                                               // manifests that grant something are laid over the server

	answers  sync.Map // question to func() (bool, error)
	policies sync.Map // namespace to func() *policy
}

// New asks the source's server if it has one, and otherwise evaluates its RBAC objects.
func New(src source.Source, catalog *kinds.Catalog) *Checker {
	planned := slices.ContainsFunc(src.Info().Manifests, func(o *object.Object) bool { return o.Type.Group == rbacGroup })
	return &Checker{src: src, catalog: catalog, ask: src.Info().Review, planned: planned}
}

type question struct {
	subject    string
	permission Permission
}

// Allowed returns an error if nothing could answer.
func (c *Checker) Allowed(ctx context.Context, s Subject, p Permission) (bool, error) {
	key := question{s.User + "\x00" + strings.Join(s.Groups, "\x00"), p}
	answer, _ := c.answers.LoadOrStore(key, sync.OnceValues(func() (bool, error) {
		if c.ask == nil {
			return c.decideFromFiles(ctx, s, p)
		}
		allowed, err := c.review(ctx, s, p)
		if !allowed && c.planned && c.policy(ctx, p.Namespace).allows(s, p) {
			return true, nil
		}
		return allowed, err
	}))
	return answer.(func() (bool, error))()
}

// decideFromFiles takes manifests to be all the RBAC there is, but a dump only where its lists are whole.
func (c *Checker) decideFromFiles(ctx context.Context, s Subject, p Permission) (bool, error) {
	all := c.policy(ctx, "")
	allowed, err := all.decide(s, p)
	if allowed || err != nil || !c.src.Info().Sample {
		return allowed, err
	}
	whole := all.whole["ClusterRoleBinding"]
	if t := c.catalog.Lookup(schema.GroupKind{Group: rbacGroup, Kind: "RoleBinding"}); t != nil && whole && p.Namespace != "" {
		listing, _ := c.src.List(ctx, source.Selection{Type: t, Namespace: p.Namespace}) // A failed list is not whole.
		whole = listing.Whole
	}
	if !whole {
		return false, errors.New("the dump does not hold every binding")
	}
	return false, nil
}

// Assumed reports whether only the bindings that every cluster starts with give a permission, and those were not read.
func (c *Checker) Assumed(ctx context.Context, s Subject, p Permission) bool {
	if c.ask != nil {
		return false
	}
	all := c.policy(ctx, "")
	return !slices.ContainsFunc(all.inForce(s, p.Namespace), func(b *entry) bool { return !b.builtin && covers(all.rules(b), p) })
}

// BoundInstead returns the accounts that the files bind, if they do not bind the subject at all.
// The subject is then probably mistyped, and an audit of it would pass for clean.
func (c *Checker) BoundInstead(ctx context.Context, s Subject) (accounts []string) {
	if c.ask != nil {
		return nil
	}
	for _, b := range c.policy(ctx, "").bindings {
		if b.builtin {
			continue
		}
		if b.binds(s) {
			return nil
		}
		for _, bound := range b.Subjects {
			if bound.Kind == rbacv1.ServiceAccountKind {
				accounts = append(accounts, cmp.Or(bound.Namespace, b.Namespace)+":"+bound.Name)
			}
		}
	}
	slices.Sort(accounts)
	return slices.Compact(accounts)
}

func (c *Checker) policy(ctx context.Context, namespace string) *policy {
	// One read serves all namespaces, unless the caller may read only some.
	load := func(namespace string) *policy {
		p, _ := c.policies.LoadOrStore(namespace, sync.OnceValue(func() *policy { return c.loadPolicy(ctx, namespace) }))
		return p.(func() *policy)()
	}
	if all := load(""); all.err == nil || namespace == "" {
		return all
	}
	return load(namespace)
}

// AccountMissing reports whether the subject is a ServiceAccount that is proven not to exist.
func (c *Checker) AccountMissing(ctx context.Context, s Subject) bool {
	namespace, name, ok := s.Account()
	t := c.catalog.Lookup(kinds.ServiceAccount)
	if !ok || t == nil || name == "default" && c.ask == nil { // Every namespace gets that one.
		return false
	}
	_, err := c.src.Get(ctx, source.Key{Type: t, Namespace: namespace, Name: name}, object.Metadata)
	return errors.Is(err, source.ErrAbsent)
}
