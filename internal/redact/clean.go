package redact

import (
	"reflect"
	"strings"
)

// Clean holds a value of which every string has passed the redactor. Only [All] makes one, and the printers
// take nothing else, so that a new field or a new format cannot skip it.
type Clean[T any] struct{ value *T }

// Value returns what was redacted.
func (c Clean[T]) Value() *T { return c.value }

// All redacts, in place, each string that can be reached from v through exported fields.
//
// It leaves out a field with the tag `redact:"-"`. That is for what must stay exact and holds no free text:
// a path that the user gave, or a command that is built from names.
func All[T any](v *T) Clean[T] {
	walker{}.walk(reflect.ValueOf(v))
	return Clean[T]{v}
}

// walker remembers its results, because the findings of a large report repeat most of their words.
type walker map[string]string

func (w walker) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if clean := w.redact(v.String()); clean != v.String() {
			v.SetString(clean)
		}
	case reflect.Pointer:
		w.walk(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			w.walk(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("redact") != "-" {
				w.walk(value)
			}
		}
	case reflect.Map:
		w.walkMap(v)
	}
}

func (w walker) walkMap(v reflect.Value) {
	for key, old := range v.Seq2() {
		value := reflect.New(old.Type()).Elem() // The element of a map cannot be changed where it is.
		value.Set(old)
		if key.Kind() == reflect.String && value.Kind() == reflect.String {
			value.SetString(Value(key.String(), value.String()))
		} else {
			w.walk(value)
		}
		v.SetMapIndex(key, value)
	}
}

func (w walker) redact(s string) string {
	const mostRemembered = 4096
	clean, known := w[s]
	if !known {
		if len(w) >= mostRemembered {
			clear(w)
		}
		// A value that is left open in a quoted message must not take our own words after it.
		pieces := strings.Split(s, "”")
		for i, piece := range pieces {
			pieces[i] = String(piece)
		}
		clean = strings.Join(pieces, "”")
		w[s] = clean
	}
	return clean
}
