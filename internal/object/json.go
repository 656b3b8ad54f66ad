package object

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/helm"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Lenient accepts what kubectl accepts.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Document is one JSON value: an object, a list, or something that is neither.
type Document struct {
	APIVersion, Kind string
	// Object is nil without metadata.name. Its Type is unset, since a list's item may have no kind.
	Object *Object
	// Invalid says why the value cannot be an object although it is well-formed JSON.
	Invalid error
	Line    int

	Wraps    bool // it has a member "object", as a watch event does
	IsList   bool // it has items, or is an array
	Items    []*Document
	Continue string

	release string // data.release
	early   bool   // a member was kept whole before the namespace was known
}

// Decoder reads JSON as a stream, so that memory follows the number of objects and not their size.
// It is not safe for concurrent use.
type Decoder struct {
	Depth Depth
	// Near, if set, limits the depth Full to that namespace and the cluster scope. Other objects are read as a Summary.
	Near string
	// Line returns the input line of the token just read. It may be nil.
	Line func() int

	strings map[string]string
	refs    map[Ref]*Ref
	types   map[schema.GroupVersionKind]*kinds.Type
	scratch []byte
}

type metadata struct {
	Name              string                  `json:"name"`
	GenerateName      string                  `json:"generateName"`
	Namespace         string                  `json:"namespace"`
	UID               types.UID               `json:"uid"`
	Generation        int64                   `json:"generation"`
	CreationTimestamp time.Time               `json:"creationTimestamp"`
	DeletionTimestamp time.Time               `json:"deletionTimestamp"`
	Labels            jsontext.Value          `json:"labels"`
	Annotations       jsontext.Value          `json:"annotations"`
	ManagedFields     jsontext.Value          `json:"managedFields"`
	OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
	Finalizers        []string                `json:"finalizers"`
	Continue          string                  `json:"continue"`
}

// Decode reads the next value. An error means that the JSON is malformed; io.EOF, that there is none.
func (d *Decoder) Decode(in *jsontext.Decoder) (*Document, error) {
	doc := &Document{}
	if in.PeekKind() == '[' {
		return doc, d.items(in, doc)
	}
	opener, err := in.ReadToken()
	if d.Line != nil {
		doc.Line = d.Line()
	}
	if err != nil || opener.Kind() != '{' {
		return doc, err
	}
	body := append(d.scratch[:0], '{')
	d.scratch = nil // Items are decoded while body is in use.
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return doc, err
		}
		if body, err = d.member(in, doc, token.String(), body); err != nil {
			return doc, err
		}
	}
	body = append(bytes.TrimSuffix(body, []byte{','}), '}')
	if doc.early && d.depthOf(doc) != Full && !isCustom(doc.APIVersion) {
		body, _ = appendPruned(nil, jsontext.NewDecoder(bytes.NewBuffer(body), Lenient), summaryShape) // We wrote that JSON.
	}
	if doc.Object != nil && len(body) > len("{}") {
		doc.Object.body = d.intern(string(body))
	}
	d.scratch = body
	_, err = in.ReadToken()
	return doc, err
}

func (d *Decoder) depthOf(doc *Document) Depth {
	if o := doc.Object; d.Depth == Full && d.Near != "" && o != nil && o.Namespace != "" && o.Namespace != d.Near {
		return Summary
	}
	return d.Depth
}

// member reads one member of an object, into doc or onto body.
func (d *Decoder) member(in *jsontext.Decoder, doc *Document, name string, body []byte) ([]byte, error) {
	switch next := in.PeekKind(); {
	case (name == "apiVersion" || name == "kind") && next == '"':
		token, err := in.ReadToken()
		if name == "kind" {
			doc.Kind = d.intern(token.String())
		} else {
			doc.APIVersion = d.intern(token.String())
		}
		return body, err
	case name == "items" && next == '[':
		return body, d.items(in, doc)
	case name == "data" && next == '{' && d.Depth == WithRelease:
		raw, err := in.ReadValue()
		var data struct {
			Release string `json:"release"`
		}
		if err == nil && json.Unmarshal(raw, &data, Lenient) == nil {
			doc.release = data.Release
		}
		return body, err
	case name == "object" && next == '{':
		doc.Wraps = true
	case name == "items" && next == 'n':
		doc.IsList = true
	case name == "metadata":
		raw, err := in.ReadValue()
		if err != nil {
			return body, err
		}
		if doc.Invalid = d.metadata(raw, doc); doc.Invalid == nil && d.depthOf(doc) == Full && doc.Object != nil {
			body, doc.Invalid = keepWhole(doc.Object, body, raw)
		}
		return body, nil
	}
	inner, selected := summaryShape[name]
	doc.early = doc.early || d.Depth == Full && doc.Object == nil
	if d.depthOf(doc) == Full || (name == "status" && d.Depth >= Brief || name == "spec" && d.Depth >= Summary) && isCustom(doc.APIVersion) {
		inner, selected = nil, true
	}
	if !selected {
		return body, in.SkipValue()
	}
	body, _ = jsontext.AppendQuote(body, name) // Invalid UTF-8 is replaced, which is all the error says.
	body, err := appendPruned(append(body, ':'), in, inner)
	return append(body, ','), err
}

func isCustom(apiVersion string) bool {
	group, _, grouped := strings.Cut(apiVersion, "/")
	return grouped && !kinds.Builtin().HasGroup(group)
}

func (d *Decoder) items(in *jsontext.Decoder, list *Document) error {
	list.IsList = true
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	for sawStray := false; in.PeekKind() != ']'; {
		item, err := d.Decode(in)
		if err != nil {
			return err
		}
		// One stray item tells as much as a million, which would take more memory than their text.
		stray := item.Object == nil && len(item.Items) == 0
		if !stray || !sawStray {
			list.Items = append(list.Items, item)
		}
		sawStray = sawStray || stray
	}
	_, err := in.ReadToken()
	return err
}

func (d *Decoder) metadata(raw jsontext.Value, doc *Document) error {
	var m metadata
	if err := json.Unmarshal(raw, &m, Lenient); err != nil {
		return fieldError("metadata", err)
	}
	doc.Continue = m.Continue
	if m.Name == "" && m.GenerateName == "" {
		return nil
	}
	if len(m.Labels) > 0 {
		if err := m.Labels.Compact(Lenient); err != nil {
			return err
		}
	}
	doc.Object = &Object{
		Namespace: d.intern(m.Namespace), Name: cmp.Or(m.Name, fmt.Sprintf("%s<line %d>", m.GenerateName, doc.Line)),
		UID: m.UID, Created: unix(m.CreationTimestamp), Refs: d.internRefs(m.OwnerReferences),
		Extra: &Extra{
			Deleted: unix(m.DeletionTimestamp), Finalizers: m.Finalizers, Generation: m.Generation,
			labels: d.intern(string(m.Labels)), Line: doc.Line,
		},
	}
	doc.Object.Writers, doc.Object.annotations = d.writers(m.ManagedFields), d.intern(shortAnnotations(m.Annotations))
	return nil
}

// fieldError words a type mismatch for someone who is looking at a manifest.
func fieldError(parent string, err error) error {
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s%s has a value of the wrong type or form", parent, strings.ReplaceAll(string(mismatch.JSONPointer), "/", "."))
	}
	return err
}

// Finish returns the document's object as one of type t.
func (d *Decoder) Finish(doc *Document, t *kinds.Type) (*Object, error) {
	o := doc.Object
	if doc.Invalid != nil || o == nil {
		return nil, cmp.Or(doc.Invalid, errors.New("no metadata.name"))
	}
	if strings.Contains(t.Kind, "/") {
		return nil, fmt.Errorf("%q is not a kind", text.Clip(t.Kind))
	}
	o.Type = t
	if doc.release != "" && o.Marks()["owner"] == "helm" {
		o.Release, doc.release = helm.Read(doc.release, t.GroupKind == kinds.Secret), ""
	}
	if t.GroupKind == kinds.Secret {
		o.body, o.applied, o.annotations = "", "", harmlessAnnotations(o.annotations)
	}
	if t.GroupKind != kinds.StatefulSet {
		return o, nil
	}
	set, err := Body[statefulSet](o)
	for i, claim := range set.Spec.Templates {
		if refs := claim.Metadata.OwnerReferences; len(refs) > 0 {
			o.Templates = append(o.Templates, ClaimTemplate{i, claim.Metadata.Name, d.internRefs(refs)})
		}
	}
	return o, fieldError("", err)
}

// Provisional returns a type that holds only a group, version and kind, for objects that are read
// before there is a catalog.
func (d *Decoder) Provisional(gvk schema.GroupVersionKind) *kinds.Type {
	return share(&d.types, gvk, func() *kinds.Type { return &kinds.Type{GroupKind: gvk.GroupKind(), Version: gvk.Version} })
}

func (d *Decoder) intern(s string) string { return share(&d.strings, s, func() string { return s }) }

func (d *Decoder) internRefs(refs []metav1.OwnerReference) []*Ref {
	var shared []*Ref
	for _, r := range refs {
		ref := RefOf(r)
		shared = append(shared, share(&d.refs, ref, func() *Ref { return new(ref) }))
	}
	return shared
}

// share returns the value made for an equal key, if that was recent. Like objects come in runs,
// so a small table saves most of what an unbounded one would.
func share[K comparable, V any](table *map[K]V, key K, create func() V) V {
	const most = 4096
	value, ok := (*table)[key]
	if !ok {
		if *table == nil || len(*table) >= most {
			*table = map[K]V{}
		}
		value = create()
		(*table)[key] = value
	}
	return value
}
