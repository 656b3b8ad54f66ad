package redact

import (
	"regexp"
	"strings"
)

// This file finds the values that their name shows to be secret, however a language or a logger writes the two.

func inName(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '.' }

func namedValues(s string) (spans []span) {
	for at := 0; at < len(s); {
		if !inName(s[at]) {
			at += max(escapeLength(s[at:]), 1)
			continue
		}
		name := span{at, at}
		for name.end < len(s) && inName(s[name.end]) {
			name.end++
		}
		at = name.end
		if hidden, found := valueOfName(s, name); found {
			spans, at = append(spans, hidden), max(at, hidden.end)
		}
	}
	return spans
}

// escapeLength returns the length of an escape at the start of s, whose letters are no part of the next name.
func escapeLength(s string) int {
	switch {
	case strings.HasPrefix(s, `\u00`):
		return min(len(`\u0026`), len(s))
	case strings.HasPrefix(s, `\n`), strings.HasPrefix(s, `\t`), strings.HasPrefix(s, `\r`):
		return len(`\n`)
	}
	return 0
}

// quote is a quotation mark at any depth of escaping.
const quote = `(?:\\*["'` + "`" + `]|&quot;|&#34;|\\u0022)`

var (
	// assignment is what stands between a name and its value. Its groups are the name's closing quote and the sign.
	assignment = regexp.MustCompile(`^(` + quote + `)?\]?[ \t]*(:=|=>|==?|:|%3[Dd]|\\u003d)[ \t]*` +
		`(?:(?:Invalid|Unsupported|Duplicate) value: )?`)
	// nextArgument is what stands between a flag and its value, in a shell, in a JSON array or in a YAML list.
	nextArgument = regexp.MustCompile(`^(?:` + quote + `,[ \t]*|` + quote + `?(?:\s|\\+n)+(?:- )?)`)
	nextWord     = regexp.MustCompile(`^(?: +(?:is|was|of|to))?[ \t]+|^\(`)
	dataField    = regexp.MustCompile(`^\.?(?i:(?:string|binary)_?)?[Dd]ata$`)
)

// valueOfName returns what to remove after a name.
func valueOfName(s string, name span) (hidden span, found bool) {
	word, rest := s[name.start:name.end], s[name.end:]
	isValue, isData := strings.EqualFold(word, "value"), strings.HasSuffix(word, "ata") && dataField.MatchString(word)
	kind := secrecyOf(word)
	if kind == public && !isValue && !isData {
		return span{}, false
	}
	if sign := assignment.FindStringSubmatch(rest); sign != nil {
		f := field{text: s, name: name, quoted: sign[1] != "", sign: sign[2], valueAt: name.end + len(sign[0])}
		switch {
		case isData:
			return f.data()
		case isValue:
			kind = f.secrecyOfPair()
		}
		return f.value(kind)
	}
	switch {
	case kind == public:
		return span{}, false
	case strings.HasSuffix(s[:name.start], "<") && strings.HasPrefix(rest, ">"):
		content, _, closed := strings.Cut(rest[1:], "</")
		return span{name.end + 1, name.end + 1 + len(content)}, closed && kind.hides(content)
	case word[0] == '-':
		return flagValue(s, name, kind)
	}
	return valueInSentence(s, name, kind)
}

// flagValue is for "--password x".
func flagValue(s string, name span, kind secrecy) (span, bool) {
	gap := nextArgument.FindString(s[name.end:])
	value, quoted := wordAt(s, name.end+len(gap))
	word := s[value.start:value.end]
	return value, gap != "" && kind.hides(word) && (quoted || word[0] != '-' && !isProse(word))
}

// valueInSentence is for "PASSWORD 'x'" and "the token is x". With no quotes, only a value's looks tell it from the next word.
func valueInSentence(s string, name span, kind secrecy) (span, bool) {
	gap := nextWord.FindString(s[name.end:])
	value, quoted := wordAt(s, name.end+len(gap))
	word := s[value.start:value.end]
	switch {
	case gap == "" || !kind.hides(word) || isPartOfPath(s, name):
		return span{}, false
	case kind == doubtful: // As in: Secret "tls2" not found.
		const longestName = 24
		return value, word != strings.ToLower(word) || len(word) > longestName
	}
	startsStruct := strings.HasSuffix(s[:name.start], "{") // As Go prints an EnvVar.
	return value, quoted || startsStruct || isGenerated(word)
}

// isPartOfPath reports whether a name ends a file's path, a Kind/name or an account's name.
func isPartOfPath(s string, name span) bool {
	if strings.HasSuffix(s[:name.start], "ServiceAccount ") || strings.HasSuffix(s[:name.start], "serviceaccount ") {
		return true
	}
	return name.start > 1 && (s[name.start-1] == '/' || s[name.start-1] == ':' && inName(s[name.start-2]))
}

// field is a name that is followed by a sign, such as = or a colon.
type field struct {
	text string
	name span
	// quoted is whether the name is.
	quoted  bool
	sign    string
	valueAt int
}

// reference matches a structure that only says where a credential is kept.
var reference = regexp.MustCompile(`Ref\b|valueFrom|(?i:name)\\*"?:`)

func (f field) value(kind secrecy) (span, bool) {
	s := f.text
	if kind == public {
		return span{}, false
	}
	if quoted, ok := quotedAt(s, f.valueAt); ok {
		return quoted, kind.hides(s[quoted.start:quoted.end])
	}
	if inside, ok := f.structure(); ok {
		content := s[inside.start:inside.end]
		return inside, kind == secret && kind.hides(content) && !reference.MatchString(content)
	}
	value := bareAt(s, f.valueAt)
	word := s[value.start:value.end]
	if scheme := authScheme.FindString(s[f.valueAt:]); scheme != "" && kind == secret {
		value, _ = wordAt(s, f.valueAt+len(scheme))
		return value, !isProse(s[value.start:value.end])
	}
	switch {
	case !kind.hides(word):
		return span{}, false
	case f.sign != ":":
		return value, !isWorkingFolder(s[f.name.start:f.name.end], word)
	case isPartOfPath(s, f.name), isProse(word), startsError.MatchString(s[f.valueAt:]):
		return span{}, false
	case f.startsLine() && kind == secret: // In YAML and in a header, a value may have spaces.
		return span{f.valueAt, endOfLine(s, f.valueAt)}, true
	}
	return value, !f.quoted || isGenerated(word) || isDigit(word[0]) // As in: missing key "password": lookup failed.
}

var (
	authScheme = regexp.MustCompile(`^(?i:basic|bearer|token|digest|negotiate|ntlm|api-?key|ssws|splunk) +`)
	// startsError matches how the API server's errors start: with a resource, and a name in quotes.
	startsError = regexp.MustCompile(`^[A-Za-z][a-zA-Z0-9.-]*[a-z] \\*"[a-z0-9][a-z0-9.:-]*\\*" (?:not|is|already) `)
)

func isWorkingFolder(name, value string) bool {
	return strings.HasSuffix(name, "PWD") && !strings.Contains(name, "_") && value[0] == '/'
}

// startsLine reports whether only indentation, or the mark of a diff or a list, is before the name.
func (f field) startsLine() bool {
	before := strings.TrimRight(f.text[:f.name.start], " \t+-\"'")
	return strings.HasSuffix(before, "\n") || strings.HasSuffix(before, `\n`) || before == "" && f.name.start > 0
}

// structure returns the inside of a value that is in brackets, or is the indented lines below the name.
func (f field) structure() (span, bool) {
	if inside, ok := bracketedAt(f.text, f.valueAt); ok {
		return inside, true
	}
	return blockAt(f.text, f.name.start, f.valueAt)
}

var (
	flatMap      = regexp.MustCompile(`^[\w.-]+: \S`)
	afterFlatMap = regexp.MustCompile(` (?:kind|metadata|type|immutable): `)
)

// data is for the data of a Secret, where any key can hold a credential.
func (f field) data() (span, bool) {
	if inside, ok := f.structure(); ok {
		return inside, true
	}
	if quoted, ok := quotedAt(f.text, f.valueAt); ok { // A logger's field that holds a document.
		content := f.text[quoted.start:quoted.end]
		return quoted, strings.HasPrefix(content, "{") || strings.HasPrefix(content, "map[")
	}
	rest := f.text[f.valueAt:]
	if !flatMap.MatchString(rest) || !strings.Contains(f.text, "kind: Secret") {
		return span{}, false
	}
	if next := afterFlatMap.FindStringIndex(rest); next != nil { // It is YAML that was joined into one line.
		return span{f.valueAt, f.valueAt + next[0]}, true
	}
	return span{f.valueAt, len(f.text)}, true
}

const pairName = `(?i:name|key|path)` + quote + `?\s*[:=]\s*` + quote + `?([\w./~-]+)` + quote + `?`

var (
	// A diff has the old value between the name and the new one.
	nameBefore = regexp.MustCompile(pairName + `(?:[,;\s+-]|\\+n)*(?:value: [^\n]*(?:\n|\\n)[ +-]*)?` + quote + `?$`)
	nameAfter  = regexp.MustCompile(`^` + quote + `?(?:[,;\s]|\\+n)*` + quote + `?` + pairName)
)

// secrecyOfPair is for the field "value" of a variable, a parameter or a JSON patch, whose name is in the field beside it.
func (f field) secrecyOfPair() secrecy {
	const reach = 300
	s := f.text
	m := nameBefore.FindStringSubmatch(s[max(f.name.start-reach, 0):f.name.start])
	if m == nil {
		value, _ := wordAt(s, f.valueAt)
		m = nameAfter.FindStringSubmatch(s[value.end:min(value.end+reach, len(s))])
	}
	switch {
	case m == nil:
		return public
	case strings.HasPrefix(m[1], "/data"), strings.HasPrefix(m[1], "/stringData"):
		return secret
	}
	return secrecyOf(m[1])
}
