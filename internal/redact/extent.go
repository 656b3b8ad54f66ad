package redact

import (
	"regexp"
	"strings"
)

// This file finds where a value ends. If a message was cut inside a value, the value reaches to the end.

// longest bounds the search for the end of a value, so that the work stays linear in the text.
const longest = 16 << 10

// wordAt returns the value at an index, without its quotes.
func wordAt(s string, at int) (value span, quoted bool) {
	if value, quoted = quotedAt(s, at); quoted {
		return value, true
	}
	return bareAt(s, at), false
}

// opening matches a quote, after what Python, Go or Rust may put before a string.
var opening = regexp.MustCompile(`^(?:[bu]|[*&]?(?:\[\])?\w{1,12}\()?(` + quote + `)`)

func quotedAt(s string, at int) (inside span, ok bool) {
	m := opening.FindStringSubmatch(s[at:min(at+64, len(s))])
	if m == nil {
		return span{}, false
	}
	start := at + len(m[0])
	return span{start, closingQuote(s, start, m[1])}, true
}

// closingQuote returns the index of the mark that ends a string. Each level of escaping doubles the backslashes,
// so their number tells the closing mark from one inside the string.
func closingQuote(s string, start int, mark string) int {
	char := strings.TrimLeft(mark, `\`)
	depth := len(mark) - len(char)
	for at := start; ; at += len(char) {
		next := strings.Index(s[at:], char)
		if next < 0 {
			return len(s)
		}
		at += next
		backslashes := at - start - len(strings.TrimRight(s[start:at], `\`))
		switch {
		case mark == "'" && at > start && strings.HasPrefix(s[at:], "''"): // So SQL and YAML write one inside a string.
			at++
		case backslashes%(2*depth+2) == depth:
			return at - depth
		}
	}
}

// nextField matches the start of another field in a query, a connection string or a printed struct.
var nextField = regexp.MustCompile(`^(?:[&,]|;(?:\w+ )*|\\+u0026|%26)(?:amp;)?[\w.-]+(?:=|%3[Dd]|\\+u003d)|^\\+[nr]|^\\*",|^”`)

// bareAt returns a value that has no quotes. It may hold any punctuation, except at its end.
func bareAt(s string, at int) span {
	end := at
	for ; end < len(s) && s[end] > ' '; end++ {
		if !inName(s[end]) && nextField.MatchString(s[end:min(end+64, len(s))]) {
			break
		}
	}
	return span{at, at + len(strings.TrimRight(s[at:end], `.,:;)]}"'\`+"`"))}
}

// bracket matches how JSON, Python and Go open a map or a list.
var bracket = regexp.MustCompile(`^(?:(?:map\[string\]|\[\])[\w.\[\]]*\{|map\[|[{\[])`)

func bracketedAt(s string, at int) (inside span, ok bool) {
	start := at + len(bracket.FindString(s[at:min(at+64, len(s))]))
	if start == at {
		return span{}, false
	}
	depth, opener, closer := 1, s[start-1], byte('}')
	if opener == '[' {
		closer = ']'
	}
	for i := start; i < min(start+longest, len(s)); i++ {
		switch s[i] {
		case '"', '\\':
			if quoted, ok := quotedAt(s, i); ok {
				i = quoted.end + quoted.start - i - 1
			}
		case opener:
			depth++
		case closer:
			if i+1 < len(s) && (isLetter(s[i+1]) || isDigit(s[i+1])) { // It is part of a value.
				continue
			}
			if depth--; depth == 0 {
				return span{start, i}, true
			}
		}
	}
	return span{start, len(s)}, true
}

var (
	// lineBreak is a new line, also inside a quoted string.
	lineBreak   = regexp.MustCompile(`\r?\n|(?:\\+r)?\\+n`)
	blockHeader = regexp.MustCompile(`^(?:[|>][+-]?)?(?:` + lineBreak.String() + `)`)
)

func endOfLine(s string, at int) int {
	if next := lineBreak.FindStringIndex(s[at:]); next != nil {
		return at + next[0]
	}
	return len(s)
}

// indentation counts the marks of a diff as spaces.
func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t+-")) }

// blockAt returns the lines of YAML that are indented further than the name at nameAt.
func blockAt(s string, nameAt, at int) (block span, ok bool) {
	header := blockHeader.FindString(s[at:])
	if header == "" {
		return span{}, false
	}
	outer := nameAt - len(strings.TrimRight(s[:nameAt], " \t+-"))
	if before := s[:nameAt-outer]; before != "" && !strings.HasSuffix(before, "\n") && !strings.HasSuffix(before, `\n`) {
		outer = 0 // The document starts in the middle of a sentence.
	}
	next := at + len(header)
	block = span{next + indentation(s[next:]), next}
	for next < len(s) && indentation(s[next:]) > outer {
		block.end = endOfLine(s, next)
		next = block.end + len(lineBreak.FindString(s[block.end:]))
	}
	return block, block.end > block.start
}
