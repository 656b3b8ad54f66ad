package status

import (
	"context"
	"errors"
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
	NotFound  bool
	namespace string
}

// Mentioned returns the object that an error names. namespace is that of the reconciled object.
func Mentioned(catalog *kinds.Catalog, message, namespace string) Mention {
	words := namedObject.FindStringSubmatch(message)
	if host := unresolved.FindStringSubmatch(message); words == nil && host != nil {
		words, namespace = []string{"", "services", host[1], "not found"}, host[2]
	} else if words == nil {
		return Mention{}
	}
	t, _ := catalog.Parse(words[1]) // The word may be no type.
	return Mention{Type: t, Spelled: words[1], Name: words[2], NotFound: words[3] == "not found", namespace: namespace}
}

// Key names the object. It has no namespace if a cluster-scoped object mentions it, which may mean any.
func (m Mention) Key() source.Key {
	return source.Key{Type: m.Type, Namespace: m.namespace, Name: m.Name}
}

// Absent reports whether the object is known not to exist.
func (m Mention) Absent(ctx context.Context, p *analysis.Pass) bool {
	if m.Type == nil || m.Type.Namespaced && m.namespace == "" {
		return false
	}
	_, err := p.Read.Get(ctx, analysis.Optional, m.Key(), object.Metadata)
	return errors.Is(err, source.ErrAbsent)
}

// String returns Kind/name.
func (m Mention) String() string { return m.Type.Kind + "/" + text.Clip(m.Name) }

// Absence says that the object does not exist, and where a namesake does.
func (m Mention) Absence(ctx context.Context, p *analysis.Pass) string {
	if !m.Type.Namespaced {
		return m.String() + " does not exist"
	}
	said := m.String() + " does not exist in namespace " + m.namespace
	elsewhere, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: m.Type, Name: m.Name})
	if len(elsewhere.Objects) > 0 {
		said += ", but namespace " + slices.MinFunc(elsewhere.Objects, object.Compare).Namespace + " has one"
	}
	return said
}
