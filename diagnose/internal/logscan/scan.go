// Package logscan finds the errors of Kubernetes and controller-runtime in log text of any format.
// Its memory does not depend on the size of the log or of its lines.
package logscan

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	chunk = 1 << 20
	// reach is how far before and after a phrase's start its values and its line's fields are sought.
	reach = 8 << 10
	// MaxClues bounds the distinct clues of one Kind.
	MaxClues = 500
)

// Clue is a message, with its repeats. The fields that a Kind does not give are empty.
type Clue struct {
	Kind  Kind
	File  string
	Line  int // of the first
	Count int

	// APIVersion, Group and TypeKind or Resource are the type that the message names.
	APIVersion, Group, TypeKind, Resource string
	// Namespace and Name are those of the first object that it was about.
	Namespace, Name string
	Owner, UID      string
	User            string
	// Service is a webhook's, as "namespace/name".
	Service        string
	BadCertificate bool
	Detail         string

	// Reconciled is what the line's controller was working on.
	Reconciled struct{ Group, Kind, Namespace, Name string }
	// Controller is that controller's name, which by default is its kind in lower case.
	Controller string
}

// Scanner collects the clues of any number of logs.
type Scanner struct {
	// ClusterScoped reports whether a type, as an error spells it, has no namespace. Only for those
	// is "not found" a clue.
	ClusterScoped func(typ string) bool

	Clues []*Clue
	// Overflow is whether clues were dropped past MaxClues.
	Overflow bool
	// Bytes counts what was read.
	Bytes int64

	byKey  map[string]*Clue
	counts map[Kind]int
	scopes map[string]bool
	key    []byte
}

// Scan reads one log to its end.
func (s *Scanner) Scan(file string, in io.Reader) error {
	in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	c := cursor{Scanner: s, file: file, line: 1, text: make([]byte, 0, chunk+3*reach)}
	for {
		n, err := fill(in, c.text[len(c.text):cap(c.text)])
		c.text, s.Bytes = c.text[:len(c.text)+n], s.Bytes+int64(n)
		if err != nil {
			if c.scan(len(c.text)); errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		c.scan(len(c.text) - reach)
		c.slide(len(c.text) - 2*reach)
	}
}

// fill is io.ReadFull, except that a reader's own io.ErrUnexpectedEOF is not mistaken for the end.
func fill(in io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = in.Read(buffer[n:])
		n += more
	}
	return n, err
}

type cursor struct {
	*Scanner
	file    string
	text    []byte
	at      int // the next byte to scan
	window  uint64
	letters uint
	starts  [anchorLength]int // where the window's letters are
	line    int               // the number of the line at counted
	counted int
}

// slide drops the first n bytes.
func (c *cursor) slide(n int) {
	c.lineAt(n)
	c.text = c.text[:copy(c.text, c.text[n:])]
	c.at, c.counted = c.at-n, c.counted-n
	for i := range c.starts {
		c.starts[i] -= n
	}
}

func (c *cursor) lineAt(offset int) int {
	if offset > c.counted {
		c.line, c.counted = c.line+bytes.Count(c.text[c.counted:offset], []byte{'\n'}), offset
	}
	return c.line
}

// scan rolls a window over the letters, and tries the phrases that start with what it holds.
func (c *cursor) scan(end int) {
	ix, text := anchors(), c.text
	at, window, letters := c.at, c.window, c.letters
	for at < end {
		b := text[at]
		if !isLetter(b) {
			if at++; b == '\\' || b == '&' || b == 0x1b {
				at += escapeLength(text[at-1:]) - 1
			}
			continue
		}
		window = window<<8 | uint64(b|0x20)
		c.starts[letters%anchorLength] = at
		letters++
		at++
		if !ix.maybe[hash(window)] {
			continue
		}
		if start := c.starts[letters%anchorLength]; start >= 0 {
			if after := c.try(ix.patterns[window], start); after > 0 {
				at, window = after, 0
			}
		}
	}
	c.at, c.window, c.letters = at, window, letters
}

// try records the first pattern that matches at start, and returns where it ends, or 0.
func (c *cursor) try(patterns []pattern, start int) int {
	before, after := c.text[max(start-reach, 0):start], c.text[start:min(start+reach, len(c.text))]
	for i := range patterns {
		var found values
		rest, ok := patterns[i].match(after, 0, &found)
		if !ok {
			continue
		}
		end := start + len(after) - len(rest)
		lineEnd := bytes.IndexByte(rest, '\n')
		if lineEnd < 0 {
			lineEnd = len(rest)
		}
		line := c.text[start-len(before)+bytes.LastIndexByte(before, '\n')+1 : end+lineEnd]
		if clue := c.record(&patterns[i], &found, before, line); clue != nil {
			clue.File, clue.Line = c.file, c.lineAt(start)
		}
		return end
	}
	return 0
}
