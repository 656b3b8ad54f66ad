package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// Dump is what was read from files.
type Dump struct {
	// Objects have provisional types. Of two copies of one, the later wins.
	Objects []*object.Object
	// Discovery is the server's own, where the dump saved it.
	Discovery *kinds.Discovery
	// Covered holds the whole lists.
	Covered map[Scope]bool
	Gaps    []Gap
	// Logs open the Pod logs in the files. One with no container holds those of all.
	Logs map[Log]func(read func(io.Reader) error) error
	// Saved is the content of a file that diagnose --save wrote, or nil.
	Saved []byte
	// Notes are sentences about files that were left out.
	Notes []string
}

// Scope is a type, by kind or else by resource, in one namespace. With no namespace it is the type in all of them.
type Scope struct {
	Kind      schema.GroupKind
	Resource  schema.GroupResource
	Namespace string
}

// Files serves a Dump.
type Files struct {
	catalog  *kinds.Catalog
	byType   map[*kinds.Type][]*object.Object // sorted
	covered  map[Scope]bool
	complete bool
	latest   int64
	gaps     []Gap
	logs     map[Log]func(func(io.Reader) error) error
}

// FilesOptions says how to read a Dump.
type FilesOptions struct {
	// Namespace is given to namespaced objects that name none. It defaults to "default".
	Namespace string
	// Complete asserts that what is not in the dump does not exist. A gap voids it.
	Complete bool
}

// NewFiles takes over the dump's objects.
func NewFiles(d Dump, opts FilesOptions) (*Files, error) {
	base := kinds.Builtin().Discovery
	if d.Discovery != nil {
		base = *d.Discovery
	}
	complete := opts.Complete && len(d.Gaps) == 0
	base.Complete = base.Complete || complete
	discovery, err := withCRDs(base, d.Objects)
	if err != nil {
		return nil, err
	}
	f := index(kinds.New(withInferred(withAPIServices(discovery, d.Objects), d.Objects)), d.Objects, opts.Namespace)
	f.covered, f.complete, f.gaps, f.logs = d.Covered, complete, d.Gaps, d.Logs
	f.dropPlaceholders()
	return f, nil
}

// dropPlaceholders takes the UID from objects whose own was overwritten, so that equal UIDs prove
// nothing and no patch is built from one. Two API groups may serve one object, but not three.
func (f *Files) dropPlaceholders() {
	holders := map[types.UID]int{}
	for _, objects := range f.byType {
		for _, o := range objects {
			holders[o.UID]++
		}
	}
	for _, objects := range f.byType {
		for _, o := range objects {
			if holders[o.UID] > 2 || object.IsPlaceholder(o.UID) {
				o.UID = ""
			}
		}
	}
}

// FromRuntime serves copies of objects, which are all that exist.
func FromRuntime(objects []runtime.Object) (*Files, error) {
	decoded, err := object.FromRuntime(objects)
	if err != nil {
		return nil, err
	}
	return NewFiles(Dump{Objects: decoded}, FilesOptions{Complete: true})
}

// index gives each object its type from the catalog, which must have it, and drops repeats.
func index(catalog *kinds.Catalog, objects []*object.Object, namespace string) *Files {
	f := &Files{catalog: catalog, byType: map[*kinds.Type][]*object.Object{}}
	for _, o := range slices.Backward(objects) {
		if o.Type = catalog.Lookup(o.Type.GroupKind); o.Type.Namespaced {
			o.Namespace = cmp.Or(o.Namespace, namespace, "default")
		} else {
			o.Namespace = ""
		}
		f.byType[o.Type], f.latest = append(f.byType[o.Type], o), max(f.latest, o.Created)
		if o.Type.Custom() { // It has no grace period, so that time has passed.
			f.latest = max(f.latest, o.Deleted)
		}
		for _, w := range o.Writers {
			f.latest = max(f.latest, w.Time)
		}
	}
	for t, list := range f.byType {
		slices.SortStableFunc(list, object.Compare)
		// Redaction can give many objects one name; their UIDs tell them apart.
		f.byType[t] = slices.CompactFunc(list, func(a, b *object.Object) bool {
			return object.Compare(a, b) == 0 && (a.UID == b.UID || a.UID == "" || b.UID == "")
		})
	}
	return f
}

// Catalog implements Source.
func (f *Files) Catalog(context.Context) (*kinds.Catalog, error) { return f.catalog, nil }

// Info implements Source.
func (f *Files) Info() Info {
	return Info{Sample: len(f.covered) > 0 && !f.complete, Latest: f.latest, Gaps: f.gaps, ReadLog: f.readLog}
}

func (f *Files) readLog(_ context.Context, log Log, _ LogPart, read func(io.Reader) error) error {
	open := f.logs[log]
	if log.Container = ""; open == nil {
		open = f.logs[log]
	}
	if open == nil {
		return errors.New("it is not in the files")
	}
	return open(read)
}

// Get implements Source.
func (f *Files) Get(_ context.Context, key Key, _ object.Depth) (*object.Object, error) {
	if o := f.find(key); o != nil {
		return o, nil
	}
	if f.whole(key.Type, key.Namespace) {
		return nil, ErrAbsent
	}
	return nil, &NotInFilesError{key.Type}
}

func (f *Files) find(key Key) *object.Object {
	wanted := &object.Object{Type: key.Type, Name: key.Name}
	if key.Type.Namespaced {
		wanted.Namespace = key.Namespace
	}
	if i, ok := slices.BinarySearchFunc(f.byType[key.Type], wanted, object.Compare); ok {
		return f.byType[key.Type][i]
	}
	return nil
}

func (f *Files) whole(t *kinds.Type, namespace string) bool {
	return f.complete || slices.ContainsFunc([]string{"", namespace}, func(namespace string) bool {
		return f.covered[Scope{Kind: t.GroupKind, Namespace: namespace}] || f.covered[Scope{Resource: t.GroupResource(), Namespace: namespace}]
	})
}

// List implements Source.
func (f *Files) List(_ context.Context, s Selection) (Listing, error) {
	objects := f.byType[s.Type]
	if s.Namespace != "" && s.Type.Namespaced {
		first, _ := slices.BinarySearchFunc(objects, &object.Object{Type: s.Type, Namespace: s.Namespace}, object.Compare)
		objects = objects[first:]
		if end := slices.IndexFunc(objects, func(o *object.Object) bool { return o.Namespace != s.Namespace }); end >= 0 {
			objects = objects[:end]
		}
	}
	listing := Listing{Whole: f.whole(s.Type, s.Namespace)}
	for _, o := range objects {
		if s.Name != "" && o.Name != s.Name {
			continue
		}
		if s.Labels != nil {
			set, err := o.Labels()
			if err != nil {
				return Listing{}, err
			}
			if !s.Labels.Matches(labels.Set(set)) {
				continue
			}
		}
		listing.Objects = append(listing.Objects, o)
	}
	return listing, nil
}

// NotInFilesError says that files neither hold an object nor prove it absent.
type NotInFilesError struct{ Type *kinds.Type }

func (e *NotInFilesError) Error() string {
	return fmt.Sprintf("not in the files, which have no complete list of %s", e.Type)
}
