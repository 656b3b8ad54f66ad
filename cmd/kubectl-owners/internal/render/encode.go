package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// JSON prints v, indented.
func JSON[T any](w io.Writer, clean redact.Clean[T]) error { return encodeJSON(w, clean.Value()) }

// encodeJSON is for a value that was built from a clean one.
func encodeJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(escaping{w})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// YAML prints v with the fields of its JSON form, in their order. Lines are not folded, so that a
// command can be copied whole.
func YAML[T any](w io.Writer, clean redact.Clean[T]) error {
	v := clean.Value()
	out := bufio.NewWriter(w)
	// The library needs many times its input in memory, so it gets one item of a top-level list at a time.
	in := jsontext.NewDecoder(bytes.NewBufferString(text.JSON(v)))
	if in.PeekKind() == '{' {
		_, _ = in.ReadToken() // The JSON is our own.
		for in.PeekKind() == '"' {
			name, _ := in.ReadToken()
			if err := yamlValue(out, name.String(), in); err != nil {
				return err
			}
		}
	} else if err := yamlValue(out, "", in); err != nil {
		return err
	}
	return out.Flush()
}

// yamlValue prints the next value, as a member of the top level if it has a name.
func yamlValue(out *bufio.Writer, name string, in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	if err != nil {
		return err
	}
	var items []jsontext.Value
	switch {
	case name == "":
		return yamlPiece(out, value)
	case value.Kind() != '[' || jsonv2.Unmarshal(value, &items) != nil || len(items) == 0:
		return yamlPiece(out, fmt.Appendf(nil, "{%q:%s}", name, value))
	}
	_, err = out.WriteString(name + ":\n")
	for i := 0; err == nil && i < len(items); i++ {
		err = yamlPiece(out, fmt.Appendf(nil, "[%s]", items[i]))
	}
	return err
}

func yamlPiece(out *bufio.Writer, piece []byte) error {
	var root yaml.Node
	if err := yaml.Unmarshal(piece, &root); err != nil {
		return err
	}
	toBlockStyle(&root)
	var document strings.Builder
	encoder := yaml.NewEncoder(&document)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&root); err != nil {
		return err
	}
	_, err := out.WriteString(text.EscapeJSON(document.String()))
	return err
}

// needsQuotes matches strings that YAML 1.1 would read as something else.
var needsQuotes = regexp.MustCompile(`^(?i:[^a-z].*|y|n|yes|no|on|off)$`)

// toBlockStyle keeps JSON's double quotes where they matter; inside them, its escapes are YAML's too.
func toBlockStyle(n *yaml.Node) {
	if text.Printable(n.Value) && !needsQuotes.MatchString(n.Value) {
		n.Style = 0
	}
	for _, child := range n.Content {
		toBlockStyle(child)
	}
}

// escaping relies on json.Encoder writing a document in one piece.
type escaping struct{ io.Writer }

func (e escaping) Write(document []byte) (int, error) {
	_, err := io.WriteString(e.Writer, text.EscapeJSON(string(document)))
	return len(document), err
}
