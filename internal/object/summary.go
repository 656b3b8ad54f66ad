package object

import (
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

// Depth is how much of an object to read.
type Depth uint8

const (
	// Metadata is identity, references, finalizers and timestamps.
	Metadata Depth = iota
	// Brief adds labels, short annotations, the generation, the writers, the fields of the views, and
	// the status of a custom resource.
	Brief
	// Summary adds the spec of a custom resource.
	Summary
	// Full is everything but the body and the annotations of a Secret.
	Full
	// WithRelease is Summary and, for a Secret or a ConfigMap of Helm's, its [helm.Record].
	WithRelease
)

// shape selects the members of JSON objects, also through arrays. A nil shape keeps a value whole.
type shape map[string]shape

// summaryShape is the fields of all views. It does not depend on the kind, because a typed list may
// name its kind after its items.
var summaryShape = func() shape {
	all := shape{}
	for _, view := range views {
		all.add(view)
	}
	return all
}()

// add selects the fields of a struct. A type of another package is kept as it is.
func (s shape) add(t reflect.Type) {
	for field := range t.Fields() {
		name, inner := field.Tag.Get("json"), field.Type
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		switch known, selected := s[name]; {
		case inner.Kind() != reflect.Struct || inner.PkgPath() != "" && inner.PkgPath() != views[0].PkgPath():
			s[name] = nil
		case !selected:
			s[name] = shape{}
			s[name].add(inner)
		case known != nil:
			known.add(inner)
		}
	}
}

// appendPruned appends the next value of in to out, less what s does not select.
func appendPruned(out []byte, in *jsontext.Decoder, s shape) ([]byte, error) {
	opener := in.PeekKind()
	if s == nil || opener != '{' && opener != '[' {
		value, err := in.ReadValue()
		if err != nil {
			return out, err
		}
		return jsontext.AppendFormat(out, value, Lenient)
	}
	if _, err := in.ReadToken(); err != nil {
		return out, err
	}
	out = append(out, byte(opener))
	for first := len(out); in.PeekKind() != '}' && in.PeekKind() != ']'; {
		inner, name := s, ""
		if opener == '{' {
			token, err := in.ReadToken()
			if err != nil {
				return out, err
			}
			var selected bool
			if inner, selected = s[token.String()]; !selected {
				if err := in.SkipValue(); err != nil {
					return out, err
				}
				continue
			}
			name = `"` + token.String() + `":`
		}
		if len(out) > first {
			out = append(out, ',')
		}
		var err error
		if out, err = appendPruned(append(out, name...), in, inner); err != nil {
			return out, err
		}
	}
	closer, err := in.ReadToken()
	return append(out, byte(closer.Kind())), err
}
