package e2e

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// TestWhatLintAssumes holds the models of the libraries to the real ones.
func TestWhatLintAssumes(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	ns := c.Namespace(t, "a")
	key := client.ObjectKeyFromObject(c.Create(t, lab.ConfigMap(ns, "settings")))

	t.Run("a cached Get needs list and watch, and an unstructured one needs get", func(t *testing.T) {
		for user, verbs := range map[string]string{"getter": "get", "watcher": "list watch"} {
			c.Grant(t, user, "", lab.Rule("core", "configmaps", verbs))
			identity := rest.CopyConfig(c.Config)
			identity.Impersonate.UserName = user
			cached := lab.Must(cluster.New(identity))(t)
			go func() { _ = cached.Start(t.Context()) }() // It fails if it is stopped before its cache syncs.
			cached.GetCache().WaitForCacheSync(t.Context())

			ctx, cancel := context.WithTimeout(t.Context(), map[string]time.Duration{"getter": 2 * time.Second, "watcher": time.Minute}[user])
			if err := cached.GetClient().Get(ctx, key, &corev1.ConfigMap{}); (err == nil) != (user == "watcher") {
				t.Errorf("a cached Get with %s: %v", verbs, err)
			}
			cancel()
			untyped := &unstructured.Unstructured{}
			untyped.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
			if err := cached.GetClient().Get(t.Context(), key, untyped); apierrors.IsForbidden(err) != (user == "watcher") {
				t.Errorf("an unstructured Get with %s: %v", verbs, err)
			}
		}
	})

	owner := lab.Must(c.Typed.CoreV1().ConfigMaps(ns).Get(t.Context(), key.Name, metav1.GetOptions{}))(t)
	t.Run("a typed client leaves TypeMeta empty, and such a reference is refused", func(t *testing.T) {
		ref := metav1.OwnerReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
		dependent := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a", OwnerReferences: []metav1.OwnerReference{ref}}}
		if _, err := c.Typed.CoreV1().Secrets(ns).Create(t.Context(), dependent, metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
			t.Errorf("the create gave %v", err)
		}
	})

	t.Run("a cluster-scoped object that is given a namespace gets past SetControllerReference", func(t *testing.T) {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		if controllerutil.SetControllerReference(owner, role, scheme.Scheme) == nil {
			t.Error("it set a namespaced owner on an object with no namespace")
		}
		role.Namespace = ns
		lab.Check(t, controllerutil.SetControllerReference(owner, role, scheme.Scheme))
		lab.Must(c.Typed.RbacV1().ClusterRoles().Create(t.Context(), role, metav1.CreateOptions{}))(t)
		c.Report(t, "diagnose clusterrole/a").Expect(t, 1, "owner-scope ClusterRole/a")
	})
}
