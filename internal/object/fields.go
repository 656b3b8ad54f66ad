package object

import (
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Field is a string, a number or a bool in an object.
type Field struct {
	// Parent is a JSON pointer, such as /status/conditions/0. Name is a member's name, or an index.
	Parent, Name string
	Value        string
	Kind         jsontext.Kind
}

// Path returns the field as people write it: status.conditions.0.type.
func (f Field) Path() string {
	return strings.ReplaceAll(strings.TrimPrefix(f.Parent+"/", "/"), "/", ".") + f.Name
}

// Fields yields what was kept under a top-level member, for a kind whose schema is not known.
func (o *Object) Fields(member string) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		in := jsontext.NewDecoder(strings.NewReader(o.body), Lenient)
		for {
			token, err := in.ReadToken()
			if err != nil {
				return
			}
			kind, length := in.StackIndex(in.StackDepth())
			isName := kind == '{' && length%2 == 1
			if isName && in.StackDepth() == 1 && token.String() != member {
				_ = in.SkipValue() // The next read fails too.
			} else if k := token.Kind(); !isName && strings.ContainsRune(`"0tf`, rune(k)) {
				value, at := token.String(), in.StackPointer()
				if !yield(Field{string(at.Parent()), at.LastToken(), value, k}) {
					return
				}
			}
		}
	}
}
