package render

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// JSON prints v, indented.
func JSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(escaping{w})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// YAML prints v with the fields of its JSON form, in their order. Lines are not folded, so that a
// command can be copied whole.
func YAML[T any](w io.Writer, v T) error {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text.JSON(v)), &root); err != nil {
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
	_, err := io.WriteString(w, text.EscapeJSON(document.String()))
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
