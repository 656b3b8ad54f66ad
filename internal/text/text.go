// Package text keeps strings from a cluster, a file or a log inert, and words counts and lists.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// maxName is the longest name that Kubernetes gives most objects.
const maxName = 253

// Safe replaces whatever a terminal would not show as itself (control characters, bidi
// overrides, invalid UTF-8) with its Go escape.
func Safe(s string) string {
	if Printable(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		_, size := utf8.DecodeRuneInString(s)
		if char := s[:size]; Printable(char) {
			b.WriteString(char)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(char), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Printable reports whether Safe leaves s as it is.
func Printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
}

// Clip shortens s to the length of a legal name: a reference may hold 100 kB.
func Clip(s string) string { return ClipTo(s, maxName) }

// ClipTo shortens s to n bytes and an ellipsis. It redacts first, because half a credential may not be recognized.
func ClipTo(s string, n int) string {
	if len(s) > n {
		const enough = 4 << 10 // to see where a value that starts within n bytes ends
		s = redact.String(s[:min(len(s), n+enough)])
	}
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "") + "…"
}

// Count returns "1 error" or "2 errors".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List returns "a, b and c", or "a, b and 7 more" past most items.
func List(items []string, most int) string {
	switch {
	case len(items) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	case len(items) > 1:
		return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
	}
	return strings.Join(items, "")
}

// Names is List for values that name themselves.
func Names[T fmt.Stringer](values []T, most int) string {
	names := make([]string, len(values))
	for i, v := range values[:min(len(values), most)] {
		names[i] = v.String()
	}
	return List(names, most)
}

// Sentence gives s a full stop, and a capital unless it starts with a name such as v1 or kube-proxy.
func Sentence(s string) string {
	if s == "" {
		return ""
	}
	if word, _, _ := strings.Cut(s, " "); word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	return strings.TrimSuffix(s, ".") + "."
}

// Quote returns a message of another program in quotes: on one line, shortened, and without credentials.
func Quote(message string) string { return redact.Message(message).Quoted() }

// FirstSentence returns that of a message, shortened. It does not end inside quotes, where the words are not ours.
func FirstSentence(message string) string {
	const most = 240
	straight, curly := false, false
	for i, c := range message {
		switch {
		case c == '“' || c == '”':
			curly = c == '“'
		case c == '"' && !curly:
			straight = !straight
		case !straight && !curly && strings.HasPrefix(message[i:], ". "):
			return clipMiddle(message[:i], most)
		}
	}
	return clipMiddle(message, most)
}

// clipMiddle leaves out whole words, and keeps the end, where a wrapped error has its cause. It redacts first, as ClipTo does.
func clipMiddle(sentence string, most int) string {
	if sentence = redact.String(sentence); len(sentence) <= most {
		return sentence
	}
	head, tail := sentence[:most/2], sentence[len(sentence)-most/2:]
	head, tail = head[:strings.LastIndexByte(head, ' ')+1], tail[max(strings.IndexByte(tail, ' '), 0):]
	return strings.ToValidUTF8(head+"…"+tail, "")
}
