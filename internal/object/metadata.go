package object

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// finalizerManagers reads from managedFields who added each finalizer. The answer is a hint, so
// managedFields that cannot be read give none.
func finalizerManagers(rawMetadata jsontext.Value) map[string]string {
	var m struct {
		Entries []struct {
			Manager string `json:"manager"`
			Fields  struct {
				Metadata struct {
					Finalizers map[string]struct{} `json:"f:finalizers"`
				} `json:"f:metadata"`
			} `json:"fieldsV1"`
		} `json:"managedFields"`
	}
	if json.Unmarshal(rawMetadata, &m, Lenient) != nil || len(m.Entries) == 0 {
		return nil
	}
	managers := map[string]string{}
	for _, entry := range m.Entries {
		for key := range entry.Fields.Metadata.Finalizers {
			if name, err := strconv.Unquote(strings.TrimPrefix(key, "v:")); err == nil {
				managers[name] = entry.Manager
			}
		}
	}
	return managers
}

// appendAnnotations adds a metadata member with the annotations that a predicate may read.
func appendAnnotations(body []byte, rawMetadata jsontext.Value) ([]byte, error) {
	var m struct {
		Annotations map[string]string `json:"annotations,omitempty"`
	}
	if err := json.Unmarshal(rawMetadata, &m, Lenient); err != nil {
		return body, fieldError("metadata", err)
	}
	delete(m.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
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
