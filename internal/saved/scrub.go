package saved

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// scrubber takes the credentials out of objects. Their schema is not known, so it walks decoded JSON.
type scrubber struct {
	// names are those of objects. A field such as passwordSecret that holds one is a link, and no credential.
	names sets.Set[string]
}

// neverSaved are fields that hold encoded bytes, in which no credential could be recognized.
var neverSaved = []string{"binaryData", "caBundle"}

func (s scrubber) object(o *object.Object) (jsontext.Value, error) {
	u, err := o.Kept()
	if err != nil {
		return nil, err
	}
	return json.Marshal(s.members("", u.Object), object.Lenient, json.Deterministic(true))
}

// members also goes by the name of the whole, so that all of a part called "credentials" or "password" is taken for one.
func (s scrubber) members(whole string, m map[string]any) map[string]any {
	if m["kind"] == "Secret" { // One that is embedded in another object, too.
		delete(m, "data")
		delete(m, "stringData")
	}
	variable, _ := m["name"].(string)
	for key, value := range m {
		switch {
		case slices.Contains(neverSaved, key):
			delete(m, key)
		case key == "fieldsV1" || key == "uid":
		case key == "value" && variable != "":
			m[key] = s.value(variable, value)
		case key == "value":
			m[key] = s.value(whole, value)
		default:
			m[key] = s.value(key, value)
		}
	}
	return m
}

func (s scrubber) value(name string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		return s.members(name, value)
	case []any:
		itemName := name
		for i, item := range value {
			value[i], itemName = s.value(itemName, item), name
			if flag, _ := item.(string); strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") { // The next item is its value.
				itemName = flag
			}
		}
	case string:
		return s.text(name, value)
	}
	return value
}

func (s scrubber) text(name, value string) string {
	var embedded map[string]any
	isCopy := strings.HasSuffix(name, "-configuration") && json.Unmarshal([]byte(value), &embedded, object.Lenient) == nil
	switch {
	case isCopy:
		encoded, _ := json.Marshal(s.members("", embedded), object.Lenient, json.Deterministic(true)) // It has just been decoded.
		return string(encoded)
	case s.names.Has(value) && strings.Contains(strings.ToLower(name), "secret"):
		return value
	}
	return redact.Value(name, value)
}
