package rbaccheck_test

import (
	"context"
	"fmt"
	"log"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/rbaccheck"
)

func Example() {
	// rbaccheck.FromConfig asks a cluster instead.
	checker, err := rbaccheck.FromObjects(
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "operator"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets", "secrets/finalizers"}, Verbs: []string{"*"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "operator"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "operator"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "shop", Name: "operator"}},
		},
	)
	if err != nil {
		log.Fatal(err)
	}
	result, err := checker.Check(context.Background(), rbaccheck.ServiceAccount("shop", "operator"), rbaccheck.Write{
		Kind: schema.GroupKind{Kind: "Secret"}, Namespace: "shop",
		References: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: "1", BlockOwnerDeletion: new(true)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, need := range result.Needs {
		if need.Verdict == rbaccheck.Denied {
			fmt.Println("lacks", need.Rule.Verbs, "on", need.Rule.Resources)
			fmt.Println(need.NearMisses[0])
		}
	}
	// Output:
	// lacks [update] on [deployments/finalizers]
	// ClusterRole operator grants secrets/finalizers, which is on the dependent; admission asks for the owner's
}
