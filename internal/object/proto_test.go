package object

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

func encode(t testing.TB, list *metav1.PartialObjectMetadataList) []byte {
	raw, err := list.Marshal()
	if err == nil {
		raw, err = (&runtime.Unknown{TypeMeta: runtime.TypeMeta{Kind: "PartialObjectMetadataList"}, Raw: raw}).Marshal()
	}
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(protoMagic, raw)
}

func readList(data []byte) ([]*Object, string, error) {
	return ReadProtoList(bufio.NewReader(bytes.NewReader(data)), nil)
}

// agree checks our decoding of list against apimachinery's.
func agree(t *testing.T, list *metav1.PartialObjectMetadataList) {
	data := encode(t, list)
	var envelope runtime.Unknown
	var theirs metav1.PartialObjectMetadataList
	if envelope.Unmarshal(data[len(protoMagic):]) != nil || theirs.Unmarshal(envelope.Raw) != nil {
		t.Fatal("apimachinery cannot read its own encoding")
	}
	var want []*Object
	for _, item := range theirs.Items {
		o := &Object{Namespace: item.Namespace, Name: item.Name, UID: item.UID, Created: unix(item.CreationTimestamp.Time), Extra: &Extra{Finalizers: item.Finalizers}}
		if item.DeletionTimestamp != nil {
			o.Deleted = unix(item.DeletionTimestamp.Time)
		}
		for _, ref := range item.OwnerReferences {
			o.Refs = append(o.Refs, new(RefOf(ref)))
		}
		want = append(want, o)
	}
	got, next, err := readList(data)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Extra{})); diff != "" || err != nil || next != theirs.Continue {
		t.Errorf("error %v, continue %q for %q (-apimachinery +ours):\n%s", err, next, theirs.Continue, diff)
	}
}

func randomList(seed int64) *metav1.PartialObjectMetadataList {
	var list metav1.PartialObjectMetadataList
	randfill.NewWithSeed(seed).NilChance(0.2).NumElements(0, 4).Fill(&list)
	return &list
}

func TestProtoAgreesWithApimachinery(t *testing.T) {
	for seed := range int64(500) {
		agree(t, randomList(seed))
	}
}

func TestHalfAListIsAnError(t *testing.T) {
	data := encode(t, &metav1.PartialObjectMetadataList{Items: make([]metav1.PartialObjectMetadata, 3)})
	const trailer = 4 // contentEncoding and contentType, both empty
	for size := range len(data) - trailer {
		if _, _, err := readList(data[:size]); err == nil {
			t.Errorf("%d of %d bytes passed for a list", size, len(data))
		}
	}
}

func FuzzProto(f *testing.F) {
	for seed := range int64(5) {
		f.Add(encode(f, randomList(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = readList(data) // It must not panic.
		var envelope runtime.Unknown
		var list metav1.PartialObjectMetadataList
		if len(data) > 4 && envelope.Unmarshal(data[4:]) == nil && list.Unmarshal(envelope.Raw) == nil {
			agree(t, &list)
		}
	})
}

func TestSecretsAndLastAppliedAreDropped(t *testing.T) {
	const manifest = `{"data":{"k":"SECRET"},"metadata":{"name":"s","annotations":{"a":"NOTE","kubectl.kubernetes.io/last-applied-configuration":"APPLIED"}}}`
	for kind, want := range map[string]string{"Secret": "", "ConfigMap": `{"data":{"k":"SECRET"},"metadata":{"annotations":{"a":"NOTE"}}}`} {
		for depth, want := range map[Depth]string{Summary: "", Full: want} {
			d := Decoder{Depth: depth}
			doc, err := d.Decode(jsontext.NewDecoder(strings.NewReader(manifest)))
			if err != nil {
				t.Fatal(err)
			}
			typ := &kinds.Type{}
			typ.Kind = kind
			if o, err := d.Finish(doc, typ); err != nil || o.body != want {
				t.Errorf("a %s at depth %d keeps %s (%v)", kind, depth, o.body, err)
			}
		}
	}
}
