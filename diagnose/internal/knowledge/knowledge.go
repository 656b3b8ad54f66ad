// Package knowledge holds what is known of Kubernetes, its libraries and its tools, as data: known errors, status
// conventions, the phrases of logs, the names of fields, and the marks of other tools. Each entry has a source,
// examples and counter-examples, which run as tests. docs/architecture.md says how to add one.
package knowledge

import (
	"bytes"
	"embed"
	"regexp"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed *.yaml
var files embed.FS

// Entry is one thing that is known, and how to recognize it.
type Entry struct {
	ID     string `yaml:"id"`
	Source string `yaml:"source"`
	// Text matches if it has Pattern, and does not have Unless. Both are regular expressions.
	Pattern string `yaml:"pattern"`
	Unless  string `yaml:"unless"`
	// Stems, if set, are words of which a match has one, with a small or a capital first letter. They spare most lines of a log the pattern.
	Stems           []string `yaml:"stems"`
	Examples        []string `yaml:"examples"`
	CounterExamples []string `yaml:"counterExamples"`

	// Meaning is sentences with no last full stop. In it, and in a remedy, $1 and $2 are the pattern's groups.
	Meaning  string   `yaml:"meaning"`
	Remedies []Remedy `yaml:"remedies"`
	// Tool is set for the mark of a tool. Reverts is whether that tool undoes the changes of others by itself.
	Tool    string `yaml:"tool"`
	Reverts bool   `yaml:"reverts"`

	pattern, unless func() *regexp.Regexp
}

// Remedy is what to do about a known error.
type Remedy struct {
	Title string `yaml:"title"`
	Steps string `yaml:"steps"`
	// Risk is "safe", "deletes" or "skips-cleanup".
	Risk string `yaml:"risk"`
	// Assumes names what must be true for the remedy to help, so that evidence can refute it.
	Assumes Assumption `yaml:"assumes"`
}

// Assumption is a claim that a remedy rests on.
type Assumption string

// OldCRD is that the CRD was not applied with the operator's present release.
const OldCRD Assumption = "old-crd"

// table returns the entries of a file, which is read when it is first needed.
func table(name string) func() []*Entry {
	return sync.OnceValue(func() (entries []*Entry) {
		data, err := files.ReadFile(name)
		if err == nil {
			decoder := yaml.NewDecoder(bytes.NewReader(data))
			decoder.KnownFields(true)
			err = decoder.Decode(&entries)
		}
		if err != nil {
			panic(name + ": " + err.Error()) // The file is part of the program, and its test has read it.
		}
		for _, e := range entries {
			e.pattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(e.Pattern) })
			e.unless = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(e.Unless) })
		}
		return entries
	})
}

// Match reports whether the entry recognizes text.
func (e *Entry) Match(text string) bool {
	return e.hasStem([]byte(text)) && e.pattern().MatchString(text) && (e.Unless == "" || !e.unless().MatchString(text))
}

// MatchBytes is Match for part of a log, which it does not copy.
func (e *Entry) MatchBytes(text []byte) bool {
	return e.hasStem(text) && e.pattern().Match(text) && (e.Unless == "" || !e.unless().Match(text))
}

func (e *Entry) hasStem(text []byte) bool {
	for _, stem := range e.Stems {
		if bytes.Contains(text, []byte(stem[1:])) {
			return true
		}
	}
	return e.Stems == nil
}

// Match is an entry that has recognized a text, with the groups filled into its words.
type Match struct {
	ID, Tool, Meaning string
	Reverts           bool
	Remedies          []Remedy
	// Groups are those of the pattern. The first is $1.
	Groups []string
}

// first returns the first of the entries that recognizes text.
func first(entries []*Entry, text string) (Match, bool) {
	i := slices.IndexFunc(entries, func(e *Entry) bool { return e.Match(text) })
	if i < 0 {
		return Match{}, false
	}
	e := entries[i]
	at := e.pattern().FindStringSubmatchIndex(text)
	fill := func(template string) string { return string(e.pattern().ExpandString(nil, template, text, at)) }
	m := Match{ID: e.ID, Tool: e.Tool, Reverts: e.Reverts, Meaning: fill(e.Meaning), Groups: e.pattern().FindStringSubmatch(text)[1:]}
	for _, remedy := range e.Remedies {
		remedy.Steps = fill(remedy.Steps)
		m.Remedies = append(m.Remedies, remedy)
	}
	return m, true
}

var (
	errorTable   = table("errors.yaml")
	toolTable    = table("tools.yaml")
	triggerTable = table("triggers.yaml")
)

// Error recognizes a common error by its words.
func Error(message string) (Match, bool) { return first(errorTable(), message) }

// Tool recognizes a label or an annotation by which a tool marks what it manages.
func Tool(key, value string) (Match, bool) { return first(toolTable(), key+"="+value) }

// Trigger says how to make the controller of a kind, given as Kind.group, try again at once.
func Trigger(kind string) string {
	m, _ := first(triggerTable(), kind) // The last entry takes every kind.
	return m.Meaning
}
