package logscan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// Sought is an object whose name is looked for in lines that have no field for it, as a person would with grep.
type Sought struct {
	Namespace, Name string
	// Kinds are its kind and the short names of that, in lower case.
	Kinds []string
	// Longer holds the names of other objects of its kind that contain its name.
	Longer map[string]bool
}

var (
	keyBefore       = regexp.MustCompile(`([\w.-]+)(?:"?=|": ?)"?$`)
	namespaceBefore = regexp.MustCompile(`(?i)\b(namespaces?|ns)\W{1,5}$`)
	namespaceAfter  = regexp.MustCompile(`^\W{0,3} in (?:the )?namespace \W{0,2}([a-z0-9-]+)`)
)

// claim makes the object the entry's subject if the line names it, or something that is named after it. That is loose
// unless the name has a field of its own.
func (s Sought) claim(e *entry) bool {
	for from := 0; ; {
		at := bytes.Index(e.text[from:], []byte(s.Name))
		if at < 0 {
			return false
		}
		start, end := from+at, from+at+len(s.Name)
		for start > 0 && inWord(e.text[start-1]) {
			start--
		}
		for end < len(e.text) && inWord(e.text[end]) {
			end++
		}
		if from = end; end-start == len(s.Name) && s.isInOwnField(e, start, end) {
			e.name, e.hint, e.loose = []byte(s.Name), nil, false
			return true
		} else if !s.isAt(e, start, end) {
			continue
		}
		if m := namespaceAfter.FindSubmatch(e.text[end:]); m != nil {
			e.namespace = m[1]
		} else if start > 0 && e.text[start-1] == '/' && bytes.HasSuffix(e.text[:start-1], []byte(s.Namespace)) {
			e.namespace = []byte(s.Namespace)
		} else if start > 0 && e.text[start-1] == '/' { // Another namespace, or a path.
			continue
		}
		e.name, e.hint, e.loose = []byte(s.Name), nil, true
		return true
	}
}

// isInOwnField reports whether the line has the object's namespace, and its name under a key such as rollout or es_name.
func (s Sought) isInOwnField(e *entry, start, end int) bool {
	if string(e.namespace) != s.Namespace || end < len(e.text) && strings.IndexByte("\" \t,}", e.text[end]) < 0 {
		return false
	}
	m := keyBefore.FindSubmatch(e.text[max(start-48, 0):start])
	if m == nil {
		return false
	}
	word := strings.TrimRight(strings.TrimSuffix(strings.ToLower(string(m[1])), "name"), "_-.")
	return slices.ContainsFunc(s.Kinds, func(kind string) bool { return kind == word || len(word) > 3 && strings.HasSuffix(kind, word) })
}

func inWord(c byte) bool { return isLetter(c) || isDigit(c) || c == '-' || c == '_' }

// isAt reports whether the word text[start:end], which contains the name, stands for the object.
func (s Sought) isAt(e *entry, start, end int) bool {
	word, before, after := string(e.text[start:end]), e.text[max(start-24, 0):start], e.text[end:]
	domain := len(after) > 1 && after[0] == '.' && isLetter(after[1]) && !bytes.HasPrefix(after[1:], []byte(s.Namespace+".svc"))
	if !strings.Contains("-"+word+"-", "-"+s.Name+"-") || domain || bytes.HasPrefix(after, []byte("/")) || namespaceBefore.Match(before) ||
		strings.Contains(word, "operator") != strings.Contains(s.Name, "operator") {
		return false
	}
	if len(word) > maxValue || s.inLonger(word) {
		return false
	}
	if strings.ContainsAny(s.Name, "-0123456789") && s.Name != s.Namespace || string(e.name) == word || bytes.HasSuffix(before, []byte(s.Namespace+"/")) {
		return true
	}
	// A name such as "cluster" is also a word, so it must be in quotes inside the message.
	quoted := len(before) > 0 && strings.IndexByte(`"'`, before[len(before)-1]) >= 0
	return quoted && (bytes.Contains(e.message, []byte(word)) || bytes.Contains(e.err, []byte(word)))
}

// inLonger reports whether some run of the word's parts is the name of another object.
func (s Sought) inLonger(word string) bool {
	for ; len(s.Longer) > 0 && len(word) > len(s.Name); _, word, _ = strings.Cut(word, "-") {
		for run := word; len(run) > len(s.Name); run = run[:max(strings.LastIndexByte(run, '-'), 0)] {
			if s.Longer[run] {
				return true
			}
		}
	}
	return false
}
