// Package rbaccheck says whether a subject may write an object with ownerReferences on a cluster
// that runs the OwnerReferencesPermissionEnforcement admission plugin, and if not, which rule it lacks.
//
// The answer is the same whether or not the cluster at hand runs that plugin. Nothing is written.
package rbaccheck

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Subject is who writes.
type Subject struct {
	User string
	// Groups are in addition to those that authentication gives every such user or ServiceAccount.
	Groups []string
}

// ServiceAccount returns the subject of an account.
func ServiceAccount(namespace, name string) Subject {
	return Subject(access.ServiceAccount(namespace, name))
}

// Checker is safe for concurrent use, and caches nothing between calls.
type Checker struct{ open func() source.Source }

// FromConfig asks the server. The config's user must be allowed to create SubjectAccessReviews or
// LocalSubjectAccessReviews, or to impersonate the subject; otherwise needs are [Unchecked].
func FromConfig(config *rest.Config) (*Checker, error) {
	client, err := cluster.New(config)
	if err != nil {
		return nil, err
	}
	return &Checker{func() source.Source { return client.Fresh() }}, nil
}

// FromObjects evaluates the roles and bindings among the objects, with Kubernetes' built-in ones,
// and takes them to be all that exist. Include the CRDs of custom owners and dependents.
func FromObjects(objects ...runtime.Object) (*Checker, error) {
	files, err := source.FromRuntime(objects)
	if err != nil {
		return nil, err
	}
	return &Checker{func() source.Source { return files }}, nil
}

// Write is a create or an update of a dependent.
type Write struct {
	Kind schema.GroupKind
	// Namespace is ignored for a cluster-scoped kind. Empty asks for every namespace at once.
	Namespace string
	// Name is empty for any name.
	Name       string
	References []metav1.OwnerReference
	// Update is whether the object exists, and Before the references that it then has.
	Update bool
	Before []metav1.OwnerReference
}

// Verdict is the answer for a write or one of its needs.
type Verdict string

// The verdicts. Unchecked is never a denial.
const (
	Allowed   Verdict = "allowed"
	Denied    Verdict = "denied"
	Unchecked Verdict = "unchecked"
)

// Result is what the server would make of a write.
type Result struct {
	// Verdict is Denied if any need is, and otherwise Unchecked if any is.
	Verdict Verdict
	// Needs are in the order in which the server checks them.
	Needs []Need
}

// Need is one thing that a write needs.
type Need struct {
	// Why is a phrase for people.
	Why     string
	Verdict Verdict
	// Rule is the least rule that meets the need. It is nil for a need that no rule meets: that a
	// reference's kind is served.
	Rule *rbacv1.PolicyRule
	// Namespace is where Rule must apply. If it is empty, only a ClusterRoleBinding counts.
	Namespace string
	// NearMisses say how the subject's roles come close to a denied Rule.
	NearMisses []string
	// Err says why the need is Unchecked.
	Err error
}

// Check fails only for a malformed subject, an unknown dependent kind, or a server that cannot be used.
func (c *Checker) Check(ctx context.Context, subject Subject, w Write) (*Result, error) {
	s, src := access.Subject(subject), c.open()
	if err := s.Validate(); err != nil {
		return nil, err
	}
	catalog, err := src.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	t := catalog.Lookup(w.Kind)
	if t == nil {
		return nil, fmt.Errorf("no kind %s", w.Kind)
	}
	checker, result := access.New(src, catalog), &Result{Verdict: Allowed}
	write := access.Write{Type: t, Namespace: w.Namespace, Name: w.Name, Refs: refsOf(w.References), Update: w.Update, Before: refsOf(w.Before)}
	for _, n := range checker.Check(ctx, s, write) {
		if n.Purpose == access.ForWatch || n.Purpose == access.ForWildcard && n.Verdict != access.Allowed {
			continue
		}
		need := Need{Why: n.Why(), Verdict: Verdict(n.Verdict), Namespace: n.Namespace, Err: n.Err}
		if n.Purpose != access.ForMapping {
			need.Rule = new(n.Rule())
		}
		if need.Rule != nil && need.Verdict == Denied {
			need.NearMisses = checker.NearMisses(ctx, s, n.Permission, t)
		}
		result.Needs = append(result.Needs, need)
	}
	for _, verdict := range []Verdict{Unchecked, Denied} {
		if slices.ContainsFunc(result.Needs, func(n Need) bool { return n.Verdict == verdict }) {
			result.Verdict = verdict
		}
	}
	return result, ctx.Err()
}

func refsOf(references []metav1.OwnerReference) []*object.Ref {
	refs := make([]*object.Ref, len(references))
	for i, r := range references {
		refs[i] = new(object.RefOf(r))
	}
	return refs
}
