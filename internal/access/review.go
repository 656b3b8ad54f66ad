package access

import (
	"context"
	"errors"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

var errNoReview = errors.New("you may neither create an access review at this scope nor impersonate the subject")

func attributes(p Permission) *authorizationv1.ResourceAttributes {
	return &authorizationv1.ResourceAttributes{
		Verb: p.Verb, Group: p.Group, Resource: p.Resource, Subresource: p.Subresource, Namespace: p.Namespace, Name: p.Name,
	}
}

// selfReview asks as s or, if s is empty, as the caller.
func selfReview(s Subject, p Permission) source.Review {
	body := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes(p)}}
	return impersonating(s, source.Review{Resource: "selfsubjectaccessreviews", Body: body})
}

func impersonating(s Subject, r source.Review) source.Review {
	// The server adds the implicit groups, unless any group is given. Naming one needs a further right.
	if r.As = s.User; len(s.Groups) > 0 {
		r.Groups = s.allGroups()
	}
	return r
}

// review tries each kind of review that can answer, until the caller is allowed one.
func (c *Checker) review(ctx context.Context, s Subject, p Permission) (bool, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{User: s.User, Groups: s.allGroups(), ResourceAttributes: attributes(p)}
	reviews := []source.Review{{Resource: "subjectaccessreviews", Body: &authorizationv1.SubjectAccessReview{Spec: spec}}}
	if p.Namespace != "" { // At the cluster scope it would count RoleBindings, and allow falsely.
		reviews = append(reviews, source.Review{Resource: "localsubjectaccessreviews", Namespace: p.Namespace,
			Body: &authorizationv1.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace}, Spec: spec}})
	}
	for _, r := range append(reviews, selfReview(s, p)) {
		if allowed, err := c.ask(ctx, r); !apierrors.IsForbidden(err) {
			return allowed, err
		}
	}
	return false, errNoReview
}

// Enforcement is whether a cluster runs OwnerReferencesPermissionEnforcement.
type Enforcement string

// The answers.
const (
	Enforced    Enforcement = "on"
	NotEnforced Enforcement = "off"
	Undetected  Enforcement = "unknown"
)

// Enforcement finds out without writing. A review passes through admission like any create, so one
// with a blocking reference to an unknown kind is refused if the plugin is on. It must come from
// someone who lacks the wildcard: the caller, the subject, or a user with no rights at all.
func (c *Checker) Enforcement(ctx context.Context, s Subject) Enforcement {
	if c.ask == nil {
		return Undetected
	}
	probe := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: metav1.NamespaceDefault}}
	probe.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "kubectl-owners.invalid/v1", Kind: "Probe", Name: "probe", UID: "probe", BlockOwnerDeletion: new(true),
	}}
	for _, who := range []Subject{{}, s, {User: "kubectl-owners:probe"}} {
		if spared, err := c.ask(ctx, selfReview(who, finalizeEverything)); err != nil || spared {
			continue
		}
		_, err := c.ask(ctx, impersonating(who, source.Review{Resource: "selfsubjectrulesreviews", Body: probe}))
		if err == nil {
			return NotEnforced
		}
		if strings.Contains(err.Error(), "cannot set blockOwnerDeletion") {
			return Enforced
		}
	}
	return Undetected
}
