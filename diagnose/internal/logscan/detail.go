package logscan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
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

// String returns the field in brackets, to follow a message, or "". A patch may be a Secret's, so a document gives only the names of its fields.
func (d detail) String() string {
	const longest, mostFields = 240, 2
	key, value := string(d.key), unescape(d.value)
	switch {
	case key == "":
		return ""
	case strings.HasPrefix(value, "{"):
		value = text.List(fieldsOf(value), mostFields)
	case slices.Contains([]string{"patch", "diff", "changes", "detail", "details"}, key):
		return ""
	}
	if value == "" {
		return ""
	}
	return " (" + key + ": " + text.ClipTo(value, longest) + ")"
}

// fieldsOf returns the paths in a JSON document, with no index. An item's name only says which item is meant.
func fieldsOf(document string) (paths []string) {
	for f := range object.FieldsIn(document) {
		steps := slices.DeleteFunc(strings.Split(f.Path(), "."), func(step string) bool { return strings.Trim(step, "0123456789") == "" })
		if path := strings.Join(steps, "."); f.Name != "name" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
