package logscan

import (
	"bytes"
	"strings"
)

// Matching compares letters only. Whatever a logger, an encoder or a clipboard does to a message
// (quotes, escapes to any depth, folded or wrapped lines, doubled apostrophes) changes only what
// lies between them.

const (
	maxNoise = 200 // bytes between two letters of a phrase
	maxValue = 320 // bytes of a name
)

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func inValue(c byte) bool {
	return isLetter(c) || c-'0' < 10 || c == '.' || c == '-' || c == '/' || c == ':' || c == '_' || c == '@' || c == '*'
}

// Escapes are longest first.
var quotes = []string{"&quot;", `\u0022`, `\u201c`, `\u201d`, `\u0027`, "&#34;", "“", "”", "‘", "’", `"`, `'`, "`"}

func quoteLength(text []byte) int {
	if len(text) == 0 || inValue(text[0]) || text[0] == ' ' {
		return 0
	}
	for _, quote := range quotes {
		if text[0] == quote[0] && len(text) >= len(quote) && string(text[:len(quote)]) == quote {
			return len(quote)
		}
	}
	return 0
}

// escapeLength returns the length of the escape that text starts with if it holds letters, and otherwise 1.
func escapeLength(text []byte) int {
	switch {
	case len(text) < 2:
	case text[0] == '\\' && (text[1] == 'n' || text[1] == 'r' || text[1] == 't'):
		return 2
	case text[0] == '\\' && text[1] == 'u':
		return min(len(`\u0000`), len(text))
	case text[0] == '&':
		return max(quoteLength(text), 1)
	}
	return 1
}

// matchLetters returns what follows the letters in text.
func matchLetters(text []byte, letters string) ([]byte, bool) {
	at := 0
	for i := range len(letters) {
		for limit := at + maxNoise; at < len(text) && at < limit && !isLetter(text[at]); {
			at += escapeLength(text[at:])
		}
		if at >= len(text) || text[at]|0x20 != letters[i] {
			return nil, false
		}
		at++
	}
	return text[at:], true
}

// openValue skips to a value, past at most one quote, so that "" is an empty value.
func openValue(text []byte) (rest []byte, quoted bool) {
	for skipped := 0; len(text) > 0 && skipped < maxNoise; skipped++ {
		if n := quoteLength(text); n > 0 {
			return text[n:], true
		}
		if strings.IndexByte(" \t\r\n\\:=[", text[0]) < 0 {
			break
		}
		text = text[escapeLength(text):]
	}
	return text, false
}

func cutValue(text []byte) (value, rest []byte) {
	n := 0
	for n < len(text) && n < maxValue && inValue(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func trimValue(value []byte) []byte { return bytes.TrimRight(value, ".:") }

// phrase is a message: letters, then a value, then letters, and so on.
type phrase struct {
	letters []string // one more than slots; the last may be empty
	slots   []slot
}

// match fills values from text, which starts where the phrase does, and returns what follows.
func (p phrase) match(text []byte, part int, found *values) ([]byte, bool) {
	text, ok := matchLetters(text, p.letters[part])
	if !ok || part == len(p.slots) {
		return text, ok
	}
	if len(text) > 0 && isLetter(text[0]) { // The letters were only the start of a word.
		return nil, false
	}
	text, quoted := openValue(text)
	value, text := cutValue(text)
	// A line may have been wrapped inside the value. Quotes show that, or else a failure to match.
	for range 3 {
		wrapped := len(text) > 0 && (text[0] == '\n' || text[0] == '\r')
		if !wrapped || !quoted {
			if rest, ok := p.match(text, part+1, found); ok {
				found[p.slots[part]] = trimValue(value)
				return rest, true
			}
		}
		if !wrapped {
			break
		}
		var more []byte
		more, text = cutValue(bytes.TrimLeft(text, "\r\n "))
		value = append(value[:len(value):len(value)], more...)
	}
	return nil, false
}

// lastValue returns the value that text ends with, whether it was quoted, and what is before it.
func lastValue(text []byte) (value []byte, quoted bool, before []byte) {
	end := len(text)
	for limit := max(end-maxNoise, 0); end > limit; end-- {
		for _, n := range [...]int{6, 5, 3, 1} {
			if end >= n && quoteLength(text[end-n:end]) == n {
				quoted, end = true, end-n+1
				break
			}
		}
		if inValue(text[end-1]) && (end < 2 || text[end-2] != '\\') {
			break
		}
	}
	start := end
	for start > 0 && end-start < maxValue && inValue(text[start-1]) {
		start--
	}
	if start > 0 && text[start-1] == '\\' { // The value's first letters belong to an escape.
		start = min(start-1+escapeLength(text[start-1:]), end)
	}
	return trimValue(text[start:end]), quoted, text[:start]
}
