package logscan

import (
	"regexp"
	"strings"
)

// copiedLine is a line of kubectl's output for an Event or a condition.
var copiedLine = regexp.MustCompile(`(^|\s)Warning\s+[A-Z]\w+\s|involvedObject|^[\s-]*([Mm]essage|[Nn]ote):`)

// isSecondhand reports whether a refusal may be someone else's words: it is in an Event, in quotes, or in a
// field beside the error. said is the line's message and error.
func isSecondhand(line []byte, said string) bool {
	at := strings.Index(said, "cannot ")
	if user := strings.Index(said, "system:serviceaccount:"); user >= 0 {
		at = user
	}
	if at < 0 || copiedLine.Match(line[:min(len(line), reach)]) {
		return true
	}
	before := strings.TrimSuffix(said[:at], `"`) // That quote is the API server's, around the user.
	return strings.HasSuffix(before, `\`) || endsInQuotes(before)
}

// endsInQuotes reports whether a quote is open at the end of text. An apostrophe inside a word opens none.
func endsInQuotes(text string) bool {
	var open byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == open:
			open = 0
		case open == 0 && (c == '"' || c == '`' || c == '\'' && (i == 0 || !isLetter(text[i-1]))):
			open = c
		}
	}
	return open != 0
}
