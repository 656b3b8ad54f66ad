package render

import (
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// JSON prints v, indented.
func JSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(escaping{w})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// YAML prints v with the fields of its JSON form.
func YAML[T any](w io.Writer, v T) error {
	data, err := yaml.JSONToYAML([]byte(text.JSON(v)))
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// escaping relies on json.Encoder writing a document in one piece.
type escaping struct{ io.Writer }

func (e escaping) Write(document []byte) (int, error) {
	_, err := io.WriteString(e.Writer, text.EscapeJSON(string(document)))
	return len(document), err
}
