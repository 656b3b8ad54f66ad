package text

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Command joins args into a line for POSIX sh that passes each of them on byte for byte.
func Command(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = word(arg)
	}
	return strings.Join(words, " ")
}

// word has printf make what cannot be printed, since sh has no escape for it.
func word(arg string) string {
	if Printable(arg) {
		return shellescape.Quote(arg)
	}
	trimmed := strings.TrimRight(arg, "\n")
	var format strings.Builder
	for _, c := range []byte(trimmed) {
		if c < ' ' || c > '~' || strings.IndexByte(`%\'-!`, c) >= 0 {
			fmt.Fprintf(&format, `\%03o`, c)
		} else {
			format.WriteByte(c)
		}
	}
	quoted := `"$(printf '` + format.String() + `')"`
	if newlines := arg[len(trimmed):]; newlines != "" {
		quoted += "'" + newlines + "'" // Command substitution would drop them.
	}
	return quoted
}

// JSON encodes v on one line, with escapes for the characters that a terminal acts on.
// It is for the plain structs of this module, which cannot fail to encode.
func JSON[T any](v T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return EscapeJSON(string(data))
}

// EscapeJSON escapes what JSON encoders leave raw: DEL, C1 controls and bidi overrides.
func EscapeJSON(document string) string {
	risky := func(r rune) bool { return r > '~' && r <= 0xffff && !strconv.IsPrint(r) }
	if !strings.ContainsFunc(document, risky) {
		return document
	}
	var b strings.Builder
	for _, r := range document {
		if risky(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
