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

var pointerToPath = strings.NewReplacer("/", ".", "~1", "/", "~0", "~")

// Path returns the field as people write it: status.conditions.0.type.
func (f Field) Path() string {
	return pointerToPath.Replace(strings.TrimPrefix(f.Parent+"/", "/")) + f.Name
}

// Fields yields what was kept under a top-level member, for a kind whose schema is not known.
func (o *Object) Fields(member string) iter.Seq[Field] { return fieldsOf(o.body, member, `"0tf`) }

// Parts is Fields, and also yields each object, before what it holds. So it shows an empty one.
func (o *Object) Parts(member string) iter.Seq[Field] { return fieldsOf(o.body, member, `"0tf{`) }

// Applied is Fields for the copy that kubectl apply, or a like tool, keeps in an annotation. Only the depth Full has it.
func (o *Object) Applied(member string) iter.Seq[Field] { return fieldsOf(o.applied, member, `"0tf`) }

// Has reports whether the text of what was kept has a word. It is a quick test before decoding.
func (o *Object) Has(word string) bool { return strings.Contains(o.body, word) }

// fieldsOf yields the values whose first byte is one of wanted.
func fieldsOf(document, member, wanted string) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		in := jsontext.NewDecoder(strings.NewReader(document), Lenient)
		for {
			token, err := in.ReadToken()
			if err != nil {
				return
			}
			container, length := in.StackIndex(in.StackDepth())
			isName, kind := container == '{' && length%2 == 1, token.Kind()
			switch {
			case isName && in.StackDepth() == 1 && token.String() != member:
				_ = in.SkipValue() // The next read fails too.
			case isName || !strings.ContainsRune(wanted, rune(kind)) || kind == '{' && in.StackDepth() == 1:
			default:
				value, at := token.String(), in.StackPointer()
				if !yield(Field{string(at.Parent()), at.LastToken(), value, kind}) {
					return
				}
			}
		}
	}
}
