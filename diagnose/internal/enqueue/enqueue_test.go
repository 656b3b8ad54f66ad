package enqueue

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func TestHandle(t *testing.T) {
	ref := func(apiVersion, kind string) metav1.OwnerReference {
		return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: "o"}
	}
	good, unserved := ref("g/v1", "K"), ref("g/v9", "K")
	sent := Step{Request: types.NamespacedName{Name: "o"}}
	for name, c := range map[string]struct {
		handler Handler
		refs    []metav1.OwnerReference
		want    []Step
	}{
		"kind and group":      {Handler{}, []metav1.OwnerReference{good, ref("g/v1", "k"), ref("v1", "K")}, []Step{sent, {Verdict: OtherKind}, {Verdict: OtherGroup}}},
		"controller only":     {Handler{ControllerOnly: true}, []metav1.OwnerReference{good}, []Step{{Verdict: NotController}}},
		"later ones are lost": {Handler{}, []metav1.OwnerReference{good, unserved, good}, []Step{sent, {Verdict: Unmapped}, {Verdict: Dropped}}},
		"earlier ones too":    {Handler{Release: "v0.8.3"}, []metav1.OwnerReference{good, unserved}, []Step{{Verdict: Dropped}, {Verdict: Unmapped}}},
		"no mapper":           {Handler{Release: "v0.1.12"}, []metav1.OwnerReference{unserved}, []Step{{Request: types.NamespacedName{Namespace: "ns", Name: "o"}}}},
	} {
		c.handler.Owner = schema.GroupKind{Group: "g", Kind: "K"}
		c.handler.Map = func(version string) (namespaced, ok bool) { return false, version == "v1" }
		if got := c.handler.Handle("ns", c.refs); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
