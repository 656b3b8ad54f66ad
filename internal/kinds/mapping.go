package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Fit says how a reference's apiVersion and kind fit what is served.
type Fit uint8

// The first value claims nothing. Exact, LowerCase and ListKind are those that a RESTMapper maps.
const (
	Undecided   Fit = iota // the catalog is incomplete, and the kind may be served
	Exact                  // as served
	LowerCase              // the kind in lower case
	ListKind               // the kind with "List" appended, which maps to a URL that does not exist
	Unreachable            // the group is registered but did not answer
	WrongVersion
	WrongGroup
	Misspelled
	NoSuchKind
)

// Mapping is the result of Catalog.Map.
type Mapping struct {
	Fit Fit
	// Written is the reference's group, version and kind.
	Written schema.GroupVersionKind
	// Types are what the author may have meant, likeliest first. A mapping that Maps has one.
	Types []*Type
}

// Maps reports whether the garbage collector and admission can map the reference.
func (m Mapping) Maps() bool { return m.Fit == Exact || m.Fit == LowerCase || m.Fit == ListKind }

// Map resolves a reference's type as the garbage collector does and, where that fails, says why.
func (c *Catalog) Map(apiVersion, kind string) Mapping {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	found := func(fit Fit, types ...*Type) Mapping { return Mapping{Fit: fit, Written: gvk, Types: types} }
	alike := c.alike(kind)
	own := filter(alike, func(t *Type) bool { return t.Group == gvk.Group })

	if len(c.RESTMappings(gvk)) > 0 && gvk.Version != "" {
		if t := c.byKind[gvk.GroupKind()]; t != nil {
			return found(Exact, t)
		}
		for _, t := range own {
			if strings.ToLower(t.Kind) == kind {
				return found(LowerCase, t)
			}
		}
		if t := c.byKind[schema.GroupKind{Group: gvk.Group, Kind: strings.TrimSuffix(kind, "List")}]; t != nil {
			return found(ListKind, t)
		}
	}
	for gv := range c.Failed {
		if gv == gvk.GroupVersion() || gv.Group == gvk.Group && len(own) == 0 {
			return found(Unreachable)
		}
	}
	if c.Opaque[gvk.GroupVersion()] {
		return found(Undecided, own...)
	}
	if t := c.byKind[gvk.GroupKind()]; t != nil {
		if t.Inferred && !c.Complete {
			return found(Undecided, t)
		}
		return found(WrongVersion, t)
	}
	if len(own) > 0 {
		return found(Misspelled, own...)
	}
	// A CRD's group has a dot, so no CRD that we missed can explain a group without one.
	if !c.Complete && gvk.Group != "" && (len(alike) == 0 || strings.Contains(gvk.Group, ".")) {
		return found(Undecided, alike...)
	}
	if same := filter(alike, func(t *Type) bool { return t.Kind == kind }); len(same) > 0 {
		return found(WrongGroup, same...)
	}
	if len(alike) > 0 {
		return found(Misspelled, alike...)
	}
	return found(NoSuchKind)
}

// alike returns the types that kind names in any spelling: a plural, another case, a list,
// "*v1.Widget" or "Widget.example.com".
func (c *Catalog) alike(kind string) []*Type {
	parts := strings.FieldsFunc(strings.ToLower(kind), func(r rune) bool { return strings.ContainsRune("*&./ ", r) })
	if len(parts) == 0 {
		return nil
	}
	var types []*Type
	for _, t := range slices.Concat(c.bySpelling[parts[0]], c.bySpelling[parts[len(parts)-1]]) {
		if !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return types
}

func filter(types []*Type, keep func(*Type) bool) []*Type {
	var kept []*Type
	for _, t := range types {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}
