package object

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// FromRuntime copies objects, and the items of lists, whole and with provisional types.
func FromRuntime(objects []runtime.Object) ([]*Object, error) {
	decoder := Decoder{Depth: Full}
	var decoded []*Object
	take := func(in runtime.Object) error {
		o, err := decoder.fromRuntime(in)
		decoded = append(decoded, o)
		return err
	}
	for i, in := range objects {
		var err error
		if _, isList := in.(metav1.ListInterface); isList && meta.IsListType(in) {
			err = meta.EachListItem(in, take)
		} else {
			err = take(in)
		}
		if err != nil {
			return nil, fmt.Errorf("object %d (%T): %w", i, in, err)
		}
	}
	return decoded, nil
}

func (d *Decoder) fromRuntime(in runtime.Object) (*Object, error) {
	gvk := in.GetObjectKind().GroupVersionKind()
	if gvk.Kind == "" { // Typed clients clear it.
		known, _, err := scheme.Scheme.ObjectKinds(in)
		if err != nil {
			return nil, fmt.Errorf("set its apiVersion and kind: %w", err)
		}
		gvk = known[0]
	}
	data, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	doc, err := d.Decode(jsontext.NewDecoder(bytes.NewBuffer(data), Lenient))
	if err != nil {
		return nil, err
	}
	return d.Finish(doc, d.Provisional(gvk))
}
