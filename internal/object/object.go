// Package object holds the little that is kept of each Kubernetes object, and decodes it from
// JSON and protobuf.
package object

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/helm"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Object is kept small, because a sweep holds every object of a cluster.
type Object struct {
	Type      *kinds.Type
	Namespace string
	Name      string
	UID       types.UID // empty for a manifest that no server has stored
	Created   int64     // Unix seconds; 0 if unknown
	Refs      []*Ref
	// Extra is never nil. Objects decoded from protobuf share an empty one, which must not be written to.
	*Extra
}

// Extra is what few objects have, or few callers ask for.
type Extra struct {
	Deleted    int64 // deletionTimestamp in Unix seconds, which for a Pod is the end of its grace period
	Finalizers []string
	Templates  []ClaimTemplate

	// The rest is filled only from JSON.
	Generation int64
	Writers    []Writer
	// Version is the resourceVersion, if it is a number, and Managers has the fields of each writer. Both need the depth Full.
	Version     uint64
	Managers    []Manager
	applied     string // JSON: what was last applied, at the depth Full
	annotations string // JSON
	labels      string // JSON
	body        string // JSON: the fields that the Depth keeps

	// Release is set only at the depth WithRelease.
	Release *helm.Record

	File string
	Line int
	// Planned marks a manifest that is read as if applied, and is not what the cluster holds.
	Planned bool
	// ChangesRefs marks such a manifest if the cluster holds the object with other references.
	ChangesRefs bool
}

// ClaimTemplate is a StatefulSet's volumeClaimTemplate that carries references.
type ClaimTemplate struct {
	Index int
	Name  string
	Refs  []*Ref
}

// Flag is an optional bool. A guarded patch must tell unset from false.
type Flag uint8

// The values of a Flag.
const (
	Unset Flag = iota
	False
	True
)

func flagOf(b *bool) Flag {
	switch {
	case b == nil:
		return Unset
	case *b:
		return True
	}
	return False
}

func (f Flag) pointer() *bool {
	if f == Unset {
		return nil
	}
	return new(f == True)
}

// Ref is an ownerReference. Dependents of one owner share it, so it is read-only.
type Ref struct {
	APIVersion, Kind, Name string
	UID                    types.UID
	Controller, Block      Flag
}

// RefOf converts from the API's type.
func RefOf(r metav1.OwnerReference) Ref {
	return Ref{r.APIVersion, r.Kind, r.Name, r.UID, flagOf(r.Controller), flagOf(r.BlockOwnerDeletion)}
}

// API converts to the API's type.
func (r *Ref) API() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: r.APIVersion, Kind: r.Kind, Name: r.Name, UID: r.UID,
		Controller: r.Controller.pointer(), BlockOwnerDeletion: r.Block.pointer(),
	}
}

// APIRefs converts a list to the API's type.
func APIRefs(refs []*Ref) []metav1.OwnerReference {
	out := make([]metav1.OwnerReference, len(refs))
	for i, r := range refs {
		out[i] = r.API()
	}
	return out
}

// Controls reports whether r is a controller reference.
func (r *Ref) Controls() bool { return r.Controller == True }

// Blocks reports whether r holds up its owner's foreground deletion.
func (r *Ref) Blocks() bool { return r.Block == True }

// String returns "Kind/name" as written.
func (r *Ref) String() string { return text.Clip(r.Kind) + "/" + text.Clip(r.Name) }

// String returns "Kind/name".
func (o *Object) String() string { return o.Type.Kind + "/" + text.Clip(o.Name) }

// Terminating reports whether a deletion has begun.
func (o *Object) Terminating() bool { return o.Deleted != 0 }

// HasFinalizer reports whether metadata.finalizers holds name.
func (o *Object) HasFinalizer(name string) bool { return slices.Contains(o.Finalizers, name) }

// Stored reports whether the object is as a server held it, so that a patch can find it.
func (o *Object) Stored() bool { return o.UID != "" && !o.Planned }

// NewUID stands for the UID that a server will give a planned object. No real one has its form.
func (o *Object) NewUID() types.UID {
	return types.UID(fmt.Sprintf("new:%s/%s/%s", o.Type, o.Namespace, o.Name))
}

// IsNew reports whether applying the object would create it.
func (o *Object) IsNew() bool { return o.Planned && o.UID == o.NewUID() }

// Position returns "file:line", or "" for an object from a cluster.
func (o *Object) Position() string {
	if o.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// Labels decodes the labels of an object that was read from JSON.
func (o *Object) Labels() (map[string]string, error) { return decode[map[string]string](o, o.labels) }

// Body decodes a view of an object that was read as a Summary or in Full.
func Body[View any](o *Object) (view View, err error) {
	if t := reflect.TypeFor[View](); !slices.Contains(views, t) {
		return view, fmt.Errorf("%s is not a view, so its fields may not have been kept", t)
	}
	return decode[View](o, o.body)
}

// Custom decodes part of a custom resource that was read as a Summary, which keeps all of its spec and its status.
func Custom[View any](o *Object) (View, error) { return decode[View](o, o.body) }

func decode[T any](o *Object, data string) (T, error) {
	var v T
	if data == "" {
		return v, nil
	}
	if err := json.Unmarshal([]byte(data), &v, Lenient); err != nil {
		return v, fmt.Errorf("reading %s: %w", o, err)
	}
	return v, nil
}

// Compare orders objects by namespace, kind, name and group.
func Compare(a, b *Object) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Type.Kind, b.Type.Kind),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type.Group, b.Type.Group))
}

func unix(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

var placeholder = regexp.MustCompile(`(?i)^\W*(hidden|redacted|masked|removed|scrubbed)\W*$|^[x*-]{3,}$|\*\*\*`)

// IsPlaceholder reports whether uid is what a tool or a person wrote over a real one.
func IsPlaceholder(uid types.UID) bool {
	const uuid = len("00000000-0000-0000-0000-000000000000")
	return (len(uid) != uuid || uid[0] == 'x' || uid[0] == '*') && placeholder.MatchString(string(uid))
}
