package lab

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Object is any Kubernetes object.
type Object = unstructured.Unstructured

// New returns an object that is not yet stored.
func New(apiVersion, kind, namespace, name string, refs ...metav1.OwnerReference) *Object {
	o := &Object{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetOwnerReferences(refs)
	return o
}

// ConfigMap returns a ConfigMap that is not yet stored.
func ConfigMap(namespace, name string, refs ...metav1.OwnerReference) *Object {
	return New("v1", "ConfigMap", namespace, name, refs...)
}

// With returns o with top-level fields added from YAML.
func With(o *Object, fields string) *Object {
	if err := yaml.Unmarshal([]byte(fields), &o.Object); err != nil {
		panic(err)
	}
	return o
}

// Held returns o with finalizers.
func Held(o *Object, finalizers ...string) *Object {
	o.SetFinalizers(finalizers)
	return o
}

// Ref returns a blocking reference to owner, after the edits.
func Ref(owner *Object, edits ...func(*metav1.OwnerReference)) metav1.OwnerReference {
	ref := metav1.OwnerReference{
		APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true),
	}
	for _, edit := range edits {
		edit(&ref)
	}
	return ref
}

// APIVersion edits a Ref.
func APIVersion(v string) func(*metav1.OwnerReference) {
	return func(r *metav1.OwnerReference) { r.APIVersion = v }
}

// Kind edits a Ref.
func Kind(k string) func(*metav1.OwnerReference) {
	return func(r *metav1.OwnerReference) { r.Kind = k }
}

// Name edits a Ref.
func Name(n string) func(*metav1.OwnerReference) {
	return func(r *metav1.OwnerReference) { r.Name = n }
}

// UID edits a Ref.
func UID(u types.UID) func(*metav1.OwnerReference) {
	return func(r *metav1.OwnerReference) { r.UID = u }
}

// Controller makes a Ref the controller.
func Controller(r *metav1.OwnerReference) { r.Controller = new(true) }

// NotBlocking makes a Ref one that a foreground deletion does not wait for.
func NotBlocking(r *metav1.OwnerReference) { r.BlockOwnerDeletion = nil }

// Create stores o, and returns it with its UID.
func (c *Cluster) Create(t testing.TB, o *Object) *Object {
	t.Helper()
	Check(t, c.Client.Create(t.Context(), o))
	return o
}

// Namespace creates a namespace, and returns its name.
func (c *Cluster) Namespace(t testing.TB, name string) string {
	t.Helper()
	return c.Create(t, New("v1", "Namespace", "", name)).GetName()
}

// SetRefs replaces the references of a stored object.
func (c *Cluster) SetRefs(t testing.TB, o *Object, refs ...metav1.OwnerReference) {
	t.Helper()
	before := o.DeepCopy()
	o.SetOwnerReferences(refs)
	Check(t, c.Client.Patch(t.Context(), o, client.MergeFrom(before)))
}

// Delete deletes o with a policy, and does not wait.
func (c *Cluster) Delete(t testing.TB, o *Object, policy metav1.DeletionPropagation) {
	t.Helper()
	Check(t, c.Client.Delete(t.Context(), o.DeepCopy(), client.PropagationPolicy(policy)))
}

// Life is how far an object's deletion has come.
type Life string

// The stages.
const (
	Alive       Life = "alive"
	Terminating Life = "terminating"
	Gone        Life = "gone"
)

// State reads o again, and returns nil with Gone.
func (c *Cluster) State(t testing.TB, o *Object) (Life, *Object) {
	t.Helper()
	now := o.DeepCopy()
	err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(o), now)
	if apierrors.IsNotFound(err) {
		return Gone, nil
	}
	if Check(t, err); now.GetDeletionTimestamp() != nil {
		return Terminating, now
	}
	return Alive, now
}

// Await waits until o is at that stage.
func (c *Cluster) Await(t testing.TB, o *Object, want Life) {
	t.Helper()
	Eventually(t, func() error {
		if got, _ := c.State(t, o); got != want {
			return fmt.Errorf("%s/%s in %q is %s, want %s", o.GetKind(), o.GetName(), o.GetNamespace(), got, want)
		}
		return nil
	})
}

// CRD installs a kind with the served versions v1 and v1beta1 and the unserved v1alpha1, and waits for it.
func (c *Cluster) CRD(t testing.TB, group, kind string, scope apiextensionsv1.ResourceScope, edits ...func(*apiextensionsv1.CustomResourceDefinition)) *Object {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	crd := &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: scope, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		},
	}
	for _, name := range []string{"v1", "v1beta1", "v1alpha1"} {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: name, Served: name != "v1alpha1", Storage: name == "v1",
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		})
	}
	for _, edit := range edits {
		edit(crd)
	}
	stored := c.Create(t, &Object{Object: Must(runtime.DefaultUnstructuredConverter.ToUnstructured(crd))(t)})
	Eventually(t, func() error {
		_, lists, _ := c.Typed.Discovery().ServerGroupsAndResources() // Another group may be down on purpose.
		served := 0
		for _, list := range lists {
			for _, r := range list.APIResources {
				if strings.HasPrefix(list.GroupVersion, group+"/") && r.Name == plural {
					served++
				}
			}
		}
		if served < 2 {
			return fmt.Errorf("%s is not served", crd.Name)
		}
		return nil
	})
	return stored
}
