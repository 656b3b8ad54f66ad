package project

import (
	"bytes"
	"regexp"
)

// Templated stands in a manifest for text that a template gives.
const Templated = "TEMPLATED"

var (
	action = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\$\{\w+\}`)
	// control matches an action that gives no text.
	control  = regexp.MustCompile(`^\{%|^\{\{-?\s*(if|else|end|range|with|/\*|fail|\$\w+\s*:?=)`)
	define   = regexp.MustCompile(`^\{\{-?\s*define\b`)
	includes = regexp.MustCompile(`\b(include|template|tpl|Files)\b`)
)

// included is the comment that stands for a whole line that another template gives. What comes
// from values is read from the chart's own values file.
const included = "#" + Templated + "_FILE"

// withoutTemplates turns a Helm template into YAML with the same line numbers. Every branch is kept,
// so a role has each rule that any values could give it.
func withoutTemplates(data []byte) []byte {
	if !bytes.Contains(data, []byte("{{")) && !bytes.Contains(data, []byte("${")) {
		return data
	}
	data = action.ReplaceAllFunc(data, func(found []byte) []byte {
		lines := bytes.Repeat([]byte("\n"), bytes.Count(found, []byte("\n")))
		switch {
		case define.Match(found):
			return append([]byte("---"), lines...)
		case control.Match(found):
			return lines
		case includes.Match(found):
			return append([]byte(Templated+"_FILE"), lines...)
		}
		return append([]byte(Templated), lines...)
	})
	var kept []byte
	for line := range bytes.Lines(data) {
		if word := string(bytes.TrimSpace(line)); word == Templated || word == Templated+"_FILE" { // A template gives the whole line, as by "toYaml".
			line = []byte("#" + word + "\n")
		}
		kept = append(kept, line...)
	}
	return kept
}
