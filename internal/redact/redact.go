// Package redact removes credentials from text that comes from a cluster, a file or a log.
//
// A credential shows by its name (password=...), by its place (in a URL, in the data of a Secret) or by its
// form (a private key, a JWT). Only the value is replaced, so that an error still says what failed.
// Redacting twice gives the same text as redacting once.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mask stands for what was removed.
const Mask = "***"

// span is the bytes from start up to end.
type span struct{ start, end int }

// String returns s without its credentials. Call it before s is shortened or joined into one line, because
// either can part a value from what shows it to be secret.
func String(s string) string {
	spans := slices.Concat(namedValues(s), urlCredentials(s), knownForms(s))
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	copied, masked := 0, false
	for _, hidden := range spans {
		if hidden.start >= hidden.end {
			continue
		}
		if hidden.start > copied || !masked {
			out.WriteString(s[copied:hidden.start] + Mask)
		}
		copied, masked = max(copied, hidden.end), true
	}
	return out.String() + s[copied:]
}

// Value returns the value of a label, a variable or a field, or [Mask] if its name shows that it is a credential.
func Value(name, value string) string {
	if secrecyOf(name).hides(value) {
		return Mask
	}
	return String(value)
}

// Text is a message of another program, without its credentials. Only [Message] makes one.
type Text struct{ text string }

// Message redacts the words of another program.
func Message(s string) Text { return Text{String(straightQuotes.Replace(s))} }

// String returns the message whole.
func (t Text) String() string { return t.text }

var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`)

// Quoted returns the message on one line, shortened, in curly quotes: most errors have straight ones inside.
func (t Text) Quoted() string {
	const head, tail = 250, 250 // A wrapped error has its cause at the end.
	line := strings.Join(strings.Fields(t.text), " ")
	if len(line) > head+tail {
		line = strings.ToValidUTF8(line[:head]+"…"+line[len(line)-tail:], "")
	}
	return "“" + line + "”"
}
