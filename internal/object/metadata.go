package object

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-owners/kubectl-owners/internal/helm"
)

// Writer is an entry of managedFields.
type Writer struct {
	Manager string
	// Time is that of its last change, in Unix seconds.
	Time int64
	// Content is the spec or the data.
	Content, Status, References bool
	Finalizers                  []string
	// MadeClaim is whether it set the access modes of a PVC, as only its creator does.
	MadeClaim bool
	// Replicas is whether it set spec.replicas, other than through the scale subresource.
	Replicas bool
}

// writers are only hints, so managedFields that cannot be read give none.
func (d *Decoder) writers(managedFields jsontext.Value) (writers []Writer) {
	var entries []struct {
		Manager     string    `json:"manager"`
		Time        time.Time `json:"time"`
		Subresource string    `json:"subresource"`
		Fields      struct {
			Spec *struct {
				Modes    *struct{} `json:"f:accessModes"`
				Replicas *struct{} `json:"f:replicas"`
			} `json:"f:spec"`
			Data     *struct{} `json:"f:data"`
			Status   *struct{} `json:"f:status"`
			Metadata struct {
				References *struct{}           `json:"f:ownerReferences"`
				Finalizers map[string]struct{} `json:"f:finalizers"`
			} `json:"f:metadata"`
		} `json:"fieldsV1"`
	}
	if len(managedFields) == 0 || json.Unmarshal(managedFields, &entries, Lenient) != nil {
		return nil
	}
	for _, entry := range entries {
		f := entry.Fields
		w := Writer{Manager: d.intern(entry.Manager), Time: unix(entry.Time), Content: f.Spec != nil || f.Data != nil, Status: f.Status != nil, References: f.Metadata.References != nil}
		if f.Spec != nil {
			w.MadeClaim, w.Replicas = f.Spec.Modes != nil, f.Spec.Replicas != nil && entry.Subresource == ""
		}
		for key := range f.Metadata.Finalizers {
			if name, err := strconv.Unquote(strings.TrimPrefix(key, "v:")); err == nil {
				w.Finalizers = append(w.Finalizers, name)
			}
		}
		writers = append(writers, w)
	}
	return writers
}

// ManagerOf returns the field manager that added a finalizer, or "".
func (o *Object) ManagerOf(finalizer string) string {
	for _, w := range slices.Backward(o.Writers) {
		if slices.Contains(w.Finalizers, finalizer) {
			return w.Manager
		}
	}
	return ""
}

// shortAnnotations leaves out those that hold documents, such as kubectl's copy of the object.
func shortAnnotations(raw jsontext.Value) string {
	const longest = 128
	var all map[string]string
	if len(raw) == 0 || json.Unmarshal(raw, &all, Lenient) != nil {
		return ""
	}
	maps.DeleteFunc(all, func(_, value string) bool { return len(value) > longest || strings.HasPrefix(value, "{") })
	encoded, _ := json.Marshal(all, Lenient, json.Deterministic(true)) // A map of strings always encodes.
	return string(encoded)
}

// The marks with which an object asks Argo CD or Flux not to delete it.
const (
	ArgoSyncOptions = "argocd.argoproj.io/sync-options"
	FluxPrune       = "kustomize.toolkit.fluxcd.io/prune"
	FluxReconcile   = "kustomize.toolkit.fluxcd.io/reconcile"
)

var harmless = []string{
	helm.ReleaseAnnotation, helm.NamespaceAnnotation, helm.PolicyAnnotation, ArgoSyncOptions, FluxPrune, FluxReconcile,
	"argocd.argoproj.io/tracking-id", corev1.ServiceAccountNameKey, corev1.ServiceAccountUIDKey,
}

// harmlessAnnotations keeps those of a Secret that are known to hold no data.
func harmlessAnnotations(encoded string) string {
	var all map[string]string
	if json.Unmarshal([]byte(encoded), &all, Lenient) != nil {
		return ""
	}
	maps.DeleteFunc(all, func(key, _ string) bool { return !slices.Contains(harmless, key) })
	kept, _ := json.Marshal(all, Lenient, json.Deterministic(true)) // A map of strings always encodes.
	return string(kept)
}

// Marks returns the labels and the short annotations of an object that was read from JSON.
func (o *Object) Marks() map[string]string {
	annotations, _ := decode[map[string]string](o, o.annotations) // We encoded them.
	set, _ := o.Labels()                                          // Labels that cannot be read mark nothing.
	return labels.Merge(annotations, set)
}

// keepWhole gives o its managers and what was last applied. It adds to body a metadata member with the other annotations.
func keepWhole(o *Object, body []byte, rawMetadata jsontext.Value) ([]byte, error) {
	var m struct {
		Annotations   map[string]string `json:"annotations,omitempty"`
		ManagedFields jsontext.Value    `json:"managedFields,omitzero"`
		Version       jsontext.Value    `json:"resourceVersion,omitzero"`
	}
	if err := json.Unmarshal(rawMetadata, &m, Lenient); err != nil {
		return body, fieldError("metadata", err)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Annotations)) {
		if strings.HasSuffix(key, "/last-applied-configuration") {
			o.applied = m.Annotations[key]
		}
	}
	delete(m.Annotations, corev1.LastAppliedConfigAnnotation)
	o.Version, _ = strconv.ParseUint(strings.Trim(string(m.Version), `"`), 10, 64) // An aggregated API may have any form.
	o.Managers, m.ManagedFields, m.Version = managersOf(m.ManagedFields), nil, nil
	encoded, err := json.Marshal(m, Lenient)
	return append(append(append(body, `"metadata":`...), encoded...), ','), err
}

// Unstructured rebuilds the object from what was kept of it.
func (o *Object) Unstructured() (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if o.body != "" {
		if err := utiljson.Unmarshal([]byte(o.body), &u.Object); err != nil {
			return nil, err
		}
	}
	labels, err := o.Labels()
	u.SetAPIVersion(o.Type.APIVersion())
	u.SetKind(o.Type.Kind)
	u.SetNamespace(o.Namespace)
	u.SetName(o.Name)
	u.SetUID(o.UID)
	u.SetGeneration(o.Generation)
	u.SetLabels(labels)
	u.SetFinalizers(o.Finalizers)
	if len(o.Refs) > 0 {
		u.SetOwnerReferences(APIRefs(o.Refs))
	}
	if o.Created != 0 {
		u.SetCreationTimestamp(metav1.NewTime(time.Unix(o.Created, 0)))
	}
	if o.Terminating() {
		u.SetDeletionTimestamp(new(metav1.NewTime(time.Unix(o.Deleted, 0))))
	}
	return u, err
}

// IsApplier reports whether a field manager only applies manifests, and so reconciles nothing.
func IsApplier(manager string) bool {
	return slices.Contains([]string{"helm", "oc", "k9s", "argocd-controller", "before-first-apply", "velero-server"}, strings.ToLower(manager)) ||
		slices.ContainsFunc([]string{"kubectl", "terraform", "pulumi"}, func(tool string) bool { return strings.HasPrefix(strings.ToLower(manager), tool) })
}
