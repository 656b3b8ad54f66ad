package logscan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
)

// This file keeps the field of a line that says why: with structured logging, the message itself is a constant.

// detail is such a field.
type detail struct{ key, value []byte }

// isDetail is asked of each key that has no other meaning, so it is no pattern in package knowledge.
func isDetail(key []byte) bool {
	switch string(key) {
	case "reason", "Reason", "cause", "why", "detail", "details", "patch", "diff", "changes":
		return true
	}
	return bytes.HasPrefix(key, []byte("failed"))
}

func (e *entry) setDetail(key, value []byte) {
	isPlain := slices.Contains([]string{"true", "false", "null", "<nil>"}, string(value))
	if e.detail.key == nil && !isPlain && slices.ContainsFunc(value, isLetter) {
		e.detail = detail{key, value}
	}
}

// String returns the field in brackets, to follow a message, or "". A patch or a diff may be a Secret's, so it gives
// only the names of its fields, and nothing if it is not JSON.
func (d detail) String() string {
	key, value := string(d.key), unescape(d.value)
	switch {
	case strings.HasPrefix(value, "{"):
		value = firstFields(value)
	case slices.Contains([]string{"patch", "diff", "changes", "detail", "details"}, key):
		return ""
	}
	if value == "" || knowledge.QuotesCredential.Match(value) {
		return ""
	}
	return " (" + key + ": " + value + ")"
}

// firstFields lists the first few paths in a JSON document, with no index. An item's name only says which item is meant.
func firstFields(document string) string {
	const most = 2
	var paths []string
	in := jsontext.NewDecoder(strings.NewReader(document))
	for token, err := in.ReadToken(); err == nil && len(paths) <= most; token, err = in.ReadToken() {
		container, length := in.StackIndex(in.StackDepth())
		isValue := strings.ContainsRune(`"0tfn`, rune(token.Kind())) && (container != '{' || length%2 == 0)
		steps := slices.DeleteFunc(slices.Collect(in.StackPointer().Tokens()), func(step string) bool { return strings.Trim(step, "0123456789") == "" })
		if path := strings.Join(steps, "."); isValue && in.StackPointer().LastToken() != "name" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) > most {
		paths[most] = "and more"
	}
	return strings.Join(paths, ", ")
}
