package status

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// namedObject is how the API server says that an object is missing, or is in the way.
var namedObject = regexp.MustCompile(`([A-Za-z][\w.-]*) \\*["']([a-z0-9][\w.:-]*)\\*["'] (not found|already exists)`)

// unresolved is a failed lookup of a Service's name.
var unresolved = regexp.MustCompile(`lookup ([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b.*no such host`)

// Mention is an object that an error names.
type Mention struct {
	// Type is nil if the error names none. Spelled is the type as the error has it.
	Type          *kinds.Type
	Spelled, Name string
	// NotFound is what the error says; otherwise it says that the object already exists.
	NotFound bool
	// Object is nil if Err is set, or if it is not clear which one is meant.
	Object *object.Object
	Err    error

	namespace string
}

// Mentioned reads the object that an error names. namespace is that of the reconciled object.
func Mentioned(ctx context.Context, p *analysis.Pass, message, namespace string) (m Mention) {
	words := namedObject.FindStringSubmatch(message)
	if host := unresolved.FindStringSubmatch(message); words == nil && host != nil {
		words, namespace = []string{"", "services", host[1], "not found"}, host[2]
	} else if words == nil {
		return m
	}
	m = Mention{Spelled: words[1], Name: words[2], NotFound: words[3] == "not found", namespace: namespace}
	t, err := p.Graph.Catalog.Parse(m.Spelled)
	if err != nil {
		return m
	}
	if m.Type = t; t.Namespaced && namespace == "" { // A cluster-scoped object may mean any namespace.
		listing, err := p.Read.List(ctx, analysis.Optional, source.Selection{Type: t, Name: m.Name})
		if m.Err = err; len(listing.Objects) == 1 {
			m.Object = listing.Objects[0]
		}
		return m
	}
	m.Object, m.Err = p.Read.Get(ctx, analysis.Optional, source.Key{Type: t, Namespace: namespace, Name: m.Name}, object.Metadata)
	return m
}

// Absent reports whether the object is known not to exist.
func (m Mention) Absent() bool { return errors.Is(m.Err, source.ErrAbsent) }

// String returns Kind/name.
func (m Mention) String() string { return m.Type.Kind + "/" + text.Clip(m.Name) }

// Existence says whether an object that was not found exists now, as sentences with no last full stop.
func (m Mention) Existence(ctx context.Context, p *analysis.Pass) string {
	switch {
	case m.Object != nil:
		return fmt.Sprintf("%s exists now. So the error is old, or the controller looks elsewhere, or its cache leaves that object out", m)
	case !m.Absent():
		return fmt.Sprintf("Whether %s exists could not be checked", m)
	case !m.Type.Namespaced:
		return m.String() + " does not exist"
	}
	said := m.String() + " does not exist in namespace " + m.namespace
	elsewhere, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: m.Type, Name: m.Name})
	if len(elsewhere.Objects) > 0 {
		said += ", but namespace " + slices.MinFunc(elsewhere.Objects, object.Compare).Namespace + " has one"
	}
	return said
}
