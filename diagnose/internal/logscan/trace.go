package logscan

import (
	"bytes"
	"regexp"
)

// Trace is what a log says of an object that no longer exists. A line must hold both its namespace and its name.
type Trace struct {
	Namespace, Name string
	// Private keeps out the fields of a line, which may hold the object's data.
	Private bool
	// Last is the last such line, and Deletion the last that speaks of a deletion, with their number.
	Last, Deletion Line
}

var (
	deletion = regexp.MustCompile(`(?i)\b(delet|prun|remov)(e|ed|ing)\b`)
	// bystander is a line of a program that only sees or misses the object.
	bystander = regexp.MustCompile(`(?i)not ?found|does not exist|finalizer|\bevent|\b(not|skip\w*|failed to) (delet|prun|remov)`)
)

func (t *Trace) add(e *entry, at Line) {
	if !hasWord(e.text, t.Name) || t.Namespace != "" && !hasWord(e.text, t.Namespace) || bystander.Match(e.text) {
		return
	}
	if at.Text, at.Count = e.said(), 1; !t.Private && !hasWord(e.message, t.Name) {
		at.Text = string(e.text[:min(len(e.text), reach)])
	}
	if t.Last = at; deletion.MatchString(at.Text) {
		at.Count += t.Deletion.Count
		t.Deletion = at
	}
}

func hasWord(text []byte, word string) bool {
	for from := 0; ; {
		at := bytes.Index(text[from:], []byte(word))
		if at < 0 {
			return false
		}
		start := from + at
		if from = start + len(word); (start == 0 || !inWord(text[start-1])) && (from == len(text) || !inWord(text[from])) {
			return true
		}
	}
}
