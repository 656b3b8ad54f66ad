package lab

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Rule returns a policy rule from space-separated lists. The group "core" is the nameless one.
func Rule(groups, resources, verbs string, names ...string) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
	for _, group := range strings.Fields(groups) {
		rule.APIGroups = append(rule.APIGroups, strings.TrimSuffix(group, "core"))
	}
	return rule
}

// Grant gives a user rules in a namespace or, with "", everywhere, and waits until they apply.
func (c *Cluster) Grant(t testing.TB, user, namespace string, rules ...rbacv1.PolicyRule) {
	t.Helper()
	meta := metav1.ObjectMeta{Name: fmt.Sprintf("grant-%d", markers.Add(1))}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: meta.Name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	Check(t, c.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}))
	if meta.Namespace = namespace; namespace == "" {
		Check(t, c.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}))
	} else {
		Check(t, c.Client.Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}))
	}
	c.AwaitRBAC(t)
}

// AwaitRBAC returns once the authorizer knows every role and binding made so far. It reads four
// caches, so a new one of each kind must come through.
func (c *Cluster) AwaitRBAC(t testing.TB) {
	t.Helper()
	name := fmt.Sprintf("marker-%d", markers.Add(1))
	meta, local := metav1.ObjectMeta{Name: name}, metav1.ObjectMeta{Name: name, Namespace: "kube-public"}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}}
	objects := []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{Rule("core", "wide", "get")}},
		&rbacv1.Role{ObjectMeta: local, Rules: []rbacv1.PolicyRule{Rule("core", "local", "get")}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: subjects},
		&rbacv1.RoleBinding{ObjectMeta: local, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: subjects},
	}
	for _, o := range objects {
		Check(t, c.Client.Create(t.Context(), o))
	}
	for _, resource := range []string{"wide", "local"} {
		Eventually(t, func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: name, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: resource, Namespace: local.Namespace},
			}}
			if Check(t, c.Client.Create(t.Context(), review)); !review.Status.Allowed {
				return fmt.Errorf("the authorizer does not know %s", name)
			}
			return nil
		})
	}
	for _, o := range objects {
		Check(t, c.Client.Delete(t.Context(), o))
	}
}

// As returns a client that impersonates user.
func (c *Cluster) As(t testing.TB, user string) client.Client {
	t.Helper()
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = user
	return Must(client.New(config, client.Options{Mapper: c.Client.RESTMapper()}))(t)
}
