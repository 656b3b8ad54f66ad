package logscan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
)

// Subject is the object that a controller was working on. Most logs leave some of it out.
type Subject struct{ Group, Kind, Namespace, Name string }

func (e *entry) subject() Subject {
	return Subject{string(e.group), string(e.kind), string(e.namespace), string(e.name)}
}

func inName(c byte) bool { return c-'a' < 26 || isDigit(c) || c == '-' || c == '.' }

func isName(word []byte) bool {
	return len(word) > 0 && !slices.ContainsFunc(word, func(c byte) bool { return !inName(c) })
}

// cutKey splits "namespace/name" or "/name". It refuses an API version, a file and a ratio.
func cutKey(value []byte) (namespace, name []byte, ok bool) {
	namespace, name, _ = bytes.Cut(value, []byte("/"))
	if !isName(name) || len(value) == len("i/o") && value[0] == 'i' || len(namespace) > 0 && (!isName(namespace) || bytes.IndexByte(namespace, '.') >= 0) {
		return nil, nil, false
	}
	version := len(name) > 1 && name[0] == 'v' && isDigit(name[1])
	return namespace, name, !version && !bytes.HasSuffix(name, []byte(".go")) && slices.ContainsFunc(name, isLetter)
}

var (
	invalidStatus = regexp.MustCompile(`([A-Z]\w+)\.([a-z0-9.-]+) \\*"([a-z0-9.-]+)\\*" is invalid: \[?status`)
	kindAndName   = regexp.MustCompile(`(?:^| )[Rr]econcil\w+ (?:of |for )?([A-Z]\w+):? \\*["']?([a-z0-9][a-z0-9.-]*)\\*["']?(?: in (?:the )?namespace \W*([a-z0-9-]+)\W*)?$`)
)

// findSubject looks for the reconciled object in a request's key, and then in the message.
func (e *entry) findSubject() {
	if namespace, name, ok := cutKey(e.request); ok && (e.name == nil || e.hint == nil && e.kind == nil) {
		e.namespace, e.name = namespace, name
		return
	}
	if e.hint = nil; string(e.request) == "/" {
		e.named = true
	} else if e.name == nil && isName(e.request) && e.controller != nil {
		e.name = e.request
	}
	if e.named || e.name != nil || e.findKey(e.message, true) || e.findKey(e.err, false) {
		return
	}
	if e.level == failure && bytes.Contains(e.text, []byte(" is invalid: ")) {
		if m := invalidStatus.FindSubmatch(e.text); m != nil {
			e.kind, e.group, e.name = m[1], m[2], m[3]
		}
	} else if mentionsWork(e.message) {
		if m := kindAndName.FindSubmatch(e.message); m != nil {
			e.hint, e.name = m[1], m[2]
			if m[3] != nil {
				e.namespace = m[3]
			}
		}
	}
}

// findKey takes the first "namespace/name" of a text. It is loose unless the words around it
// say that the object is being reconciled, as in "error syncing 'a/b'", "[a/b]" and "Kafka(a/b):".
func (e *entry) findKey(text []byte, takesLoose bool) bool {
	for slash := 0; ; slash++ {
		next := bytes.IndexByte(text[slash:], '/')
		if next < 0 {
			return false
		}
		slash += next
		start, end := slash, slash+1
		for start > 0 && inName(text[start-1]) {
			start--
		}
		for end < len(text) && inName(text[end]) {
			end++
		}
		namespace, name, ok := cutKey(bytes.TrimRight(text[start:end], "."))
		if !ok || len(namespace) == 0 || start > 0 && strings.IndexByte(` "'[(`, text[start-1]) < 0 || end < len(text) && inValue(text[end]) && text[end] != ':' {
			continue
		}
		before := bytes.TrimRight(text[:start], ` "'\[(:`)
		if !takesLoose && !mentionsWork(before[max(len(before)-len("reconciling"), 0):]) {
			return false
		}
		e.namespace, e.name, e.hint = namespace, name, before[bytes.LastIndexAny(before, " \t")+1:]
		e.loose = !mentionsWork(before[max(len(before)-40, 0):]) && (start == 0 || text[start-1] != '[' && text[start-1] != '(')
		return true
	}
}

// mentionsWork reports whether text has a word for what a controller does with a request.
func mentionsWork(text []byte) bool {
	return knowledge.Work.MatchBytes(text[:min(len(text), maxValue)])
}
