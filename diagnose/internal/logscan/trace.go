package logscan

import (
	"bytes"
	"regexp"
	"strings"
)

// Trace is what a log says of an object that no longer exists. A line must hold both its namespace and its name.
type Trace struct {
	Kind, Namespace, Name string
	// Last is the last that shows that it existed, and Deletion the last that speaks of a deletion, with their number.
	Last, Deletion Line
}

var (
	deletion = regexp.MustCompile(`(?i)\b(delet|prun|remov)(e|ed|ing)\b`)
	written  = regexp.MustCompile(`(?i)\b(created|updated|patched)\b`)
	// bystander is a line of a program that only sees or misses the object.
	bystander = regexp.MustCompile(`(?i)not ?found|does not exist|finalizer|\bevent|\b(not|skip\w*|failed to) (delet|prun|remov)`)
	kindWord  = regexp.MustCompile(`(?i)\b(pod|job|secret|configmap|service|serviceaccount|deployment|statefulset|daemonset|ingress|pvc|role|rolebinding)s?\b`)
	field     = regexp.MustCompile(`\s*(\S+=|[{\[]).*`)
)

func (t *Trace) add(e *entry, at Line) {
	if e.level == failure || !hasWord(e.text, t.Name) || t.Namespace != "" && !hasWord(e.text, t.Namespace) || bystander.Match(e.text) {
		return
	}
	// A name may be a plain word, or that of an object of another kind.
	ofKind := bytes.Contains(bytes.ToLower(e.text), []byte(strings.ToLower(t.Kind)))
	if !ofKind && (kindWord.Match(e.text) || !bytes.Contains(e.text, []byte(t.Namespace+"/"+t.Name))) {
		return
	}
	at.Text, at.Count = e.words(), 1
	word := string(deletion.Find(e.text))
	if word != "" || written.Match(e.text) {
		t.Last = at
	}
	if word != "" {
		if at.Count += t.Deletion.Count; !strings.Contains(at.Text, word) {
			at.Text += " … " + word
		}
		t.Deletion = at
	}
}

// words returns the message up to its first field. A line that is no error may have an object's data in those.
func (e *entry) words() string {
	return field.ReplaceAllString(unescape(e.message[:min(len(e.message), maxValue)]), "")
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
