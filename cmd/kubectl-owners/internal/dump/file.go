package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// file is one file on its way in.
type file struct {
	entry // a named one must hold objects and nothing else
	place

	objects []*object.Object
	lists   []list
	meant   bool  // a stray document has a kind and a name, so it was meant as an object
	stray   error // the first document that is no object
}

// list is a list, and the namespaces in which it is whole.
type list struct {
	kind       schema.GroupKind
	resource   schema.GroupResource // if the path gives it
	namespaces map[string]bool
}

// lineError is a fault at a line of the file being read.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.err) }

// file adds all of a file's objects or, if it fails, none.
func (r *reader) file(f file, in io.Reader) error {
	refusals, err := r.documents(in, func(doc *object.Document) error { return r.document(&f, doc, f.kind) })
	found := len(f.objects) + len(f.lists)
	if err == nil && (f.named || f.listed || f.meant || found > 0) {
		err = f.stray
	}
	if err == nil && (f.named || f.listed) && found == 0 {
		err = errors.New(strings.Join(append([]string{"holds no Kubernetes object"}, refusals...), ": "))
	}
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", f.name, at.line, at.err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	r.found += found
	for i := 0; found > 0 && i < len(refusals); i++ {
		r.dump.Gaps = append(r.dump.Gaps, source.Gap{What: "what is missing from " + f.name, Reason: "it has the line: " + refusals[i]})
	}
	r.dump.Objects = append(r.dump.Objects, f.objects...)
	placeClusterInfoLists(f.lists)
	for _, l := range f.lists {
		for namespace := range l.namespaces {
			r.dump.Covered[source.Scope{Kind: l.kind, Namespace: namespace}] = true
			r.dump.Covered[source.Scope{Resource: l.resource, Namespace: namespace}] = true
		}
	}
	return nil
}

// document takes in an object or a list. implied is the type of one that names none.
func (r *reader) document(f *file, doc *object.Document, implied schema.GroupVersionKind) error {
	gvk := schema.FromAPIVersionAndKind(doc.APIVersion, doc.Kind)
	if doc.Kind == "" {
		gvk = implied
	}
	if doc.IsList && doc.Object == nil {
		return r.list(f, doc, gvk)
	}
	if doc.Kind == "" && doc.Wraps {
		return &lineError{doc.Line, errors.New("this is a watch event; save the objects without --watch and --output-watch-events")}
	}
	if gvk.Kind == "" || gvk.Version == "" || doc.Object == nil && doc.Invalid == nil {
		missing := "apiVersion or kind"
		if gvk.Kind != "" && gvk.Version != "" {
			missing = "metadata.name"
		}
		f.meant = f.meant || doc.Kind != "" && doc.Object != nil
		f.stray = cmp.Or(f.stray, error(&lineError{doc.Line, fmt.Errorf("not a Kubernetes object: it has no %s", missing)}))
		return nil
	}
	o, err := r.decoder.Finish(doc, r.decoder.Provisional(gvk))
	if err != nil {
		return &lineError{doc.Line, err}
	}
	o.File = f.name
	f.objects = append(f.objects, o)
	return nil
}

func (r *reader) list(f *file, doc *object.Document, gvk schema.GroupVersionKind) error {
	if doc.Kind == "" && doc.APIVersion != "" { // kubectl writes a list's kind after its items.
		return &lineError{doc.Line, errors.New("a list with no kind: the file seems to be cut short")}
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	first := len(f.objects)
	for _, item := range doc.Items {
		if err := r.document(f, item, gvk); err != nil {
			return err
		}
	}
	items := f.objects[first:]
	if len(items) == 0 && len(doc.Items) > 0 { // An array of something else.
		return nil
	}
	l := list{kind: gvk.GroupKind(), resource: f.resource, namespaces: map[string]bool{}}
	if f.listed {
		l.namespaces[f.namespace] = true
	}
	for _, o := range items {
		if o.Namespace != f.namespace { // The path only looked like a layout's.
			delete(l.namespaces, f.namespace)
			l.resource = schema.GroupResource{}
		}
		// A manifest that leaves its namespace out must not vouch for all namespaces.
		if o.UID != "" {
			l.namespaces[o.Namespace] = true
		}
	}
	if l.resource.Resource != "" && len(items) > 0 { // An inferred type's resource is only a guess.
		l.kind = items[0].Type.GroupKind
	}
	// A plain List does not say what was asked for, and one page does not say what followed.
	if l.kind.Kind == "" && l.resource.Resource == "" || doc.Continue != "" {
		l.namespaces = nil
	}
	// A support bundle of chosen namespaces has those as a bare array.
	if doc.Kind == "" && l.kind == kinds.Namespace {
		l.namespaces = nil
	}
	// An empty array is also how many other tools say nothing.
	if len(items) > 0 || doc.Kind != "" || f.listed {
		f.lists = append(f.lists, l)
	}
	return nil
}
