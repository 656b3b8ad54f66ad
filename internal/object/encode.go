package object

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// Kept returns all that was kept of the object, in the form that the API server gives it. Decoding that gives the object again.
func (o *Object) Kept() (*unstructured.Unstructured, error) {
	u, err := o.Unstructured()
	if err != nil {
		return nil, err
	}
	short, _ := decode[map[string]string](o, o.annotations) // We encoded them.
	annotations := labels.Merge(short, u.GetAnnotations())
	if o.applied != "" {
		annotations[corev1.LastAppliedConfigAnnotation] = o.applied
	}
	if len(annotations) > 0 {
		u.SetAnnotations(annotations)
	}
	if o.Version != 0 {
		u.SetResourceVersion(strconv.FormatUint(o.Version, 10))
	}
	var entries []metav1.ManagedFieldsEntry
	for i := range o.Writers {
		entries = append(entries, o.entryOf(i))
	}
	u.SetManagedFields(entries)
	return u, nil
}

func (o *Object) entryOf(i int) metav1.ManagedFieldsEntry {
	w := o.Writers[i]
	entry := metav1.ManagedFieldsEntry{Manager: w.Manager, FieldsV1: metav1.NewFieldsV1(w.fields())}
	if w.Time != 0 {
		entry.Time = new(metav1.NewTime(time.Unix(w.Time, 0)))
	}
	if i >= len(o.Managers) || o.Managers[i].Fields.Value() == "" {
		return entry
	}
	m := o.Managers[i]
	if entry.FieldsV1 = metav1.NewFieldsV1(m.Fields.Value()); m.Status {
		entry.Subresource = "status"
	} else if m.Holds("replicas") && !w.Replicas {
		entry.Subresource = "scale"
	}
	return entry
}

// fieldSet is FieldsV1.
type fieldSet map[string]fieldSet

// fields returns the least FieldsV1 that shows what is known of w.
func (w Writer) fields() string {
	all := fieldSet{}
	add := func(has bool, path ...string) {
		for at := all; has && len(path) > 0; at, path = at[path[0]], path[1:] {
			if at[path[0]] == nil {
				at[path[0]] = fieldSet{}
			}
		}
	}
	add(w.Content, "f:spec")
	add(w.MadeClaim, "f:spec", "f:accessModes")
	add(w.Replicas, "f:spec", "f:replicas")
	add(w.Status, "f:status")
	add(w.References, "f:metadata", "f:ownerReferences")
	for _, finalizer := range w.Finalizers {
		add(true, "f:metadata", "f:finalizers", "v:"+strconv.Quote(finalizer))
	}
	encoded, _ := json.Marshal(all, Lenient, json.Deterministic(true)) // Maps of strings always encode.
	return string(encoded)
}
