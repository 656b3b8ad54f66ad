// Package logscan finds the errors of Kubernetes and controller-runtime in log text of any format.
// Its memory does not depend on the size of the log or of its lines.
package logscan

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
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
	// Text is the first, as a person would quote it. Last is the time of the latest, if it has one.
	Text string
	Last time.Time

	// APIVersion, Group and TypeKind or Resource are the type that the message names.
	APIVersion, Group, TypeKind, Resource string
	// Namespace and Name are those of the first object that it was about.
	Namespace, Name   string
	Owner, Other, UID string
	User              string
	// Service is a webhook's, as "namespace/name".
	Service        string
	BadCertificate bool
	// Dynamic is whether only a dynamic RESTMapper has these words.
	Dynamic bool
	Detail  string

	// Secondhand is whether the first may repeat words that someone else wrote.
	Secondhand bool
	// Recorded is whether the API server's audit log has the request that the message is about. The caller sets it.
	Recorded bool
	// Reconciled is what the line's controller was working on.
	Reconciled Subject
	// Controller is that controller's name, which by default is its kind in lower case.
	Controller string
}

// Scanner collects the clues of any number of logs.
type Scanner struct {
	// ClusterScoped reports whether a type, as an error spells it, has no namespace. Only for those
	// is "not found" a clue.
	ClusterScoped func(typ string) bool

	// Followed holds the names of objects that get a History even in a log of very many.
	Followed map[string]bool
	// Sought should be few, because each is looked for in every line that names no object.
	Sought []Sought
	// Present, if set, gives a year to the times of klog, which have none.
	Present time.Time
	// Traces are filled in for the objects that they name.
	Traces []*Trace

	Process
	Histories []*History
	Clues     []*Clue
	// Overflow is whether errors were dropped, because there were too many distinct ones or too many objects.
	Overflow bool

	byKey      map[string]*Clue
	bySubject  map[string]*History
	byPlace    map[place][]*History
	namespaces map[string][]string // by name
	counts     map[Kind]int
	scopes     map[string]bool
	endings    map[uint64]*ending // by the hash of a message
	key        []byte
	reordered  map[string][]int32 // by file
	understood int                // lines
}

// ErrNotUnderstood says that no line of a log had a level, a time at its start, an object or a known error.
var ErrNotUnderstood = errors.New("no line of it has a form that is known. If it is an export, save the plain lines")

// Scan reads one log to its end. A log with a file's name may be an export.
func (s *Scanner) Scan(file string, in io.Reader) error {
	text := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxEntry)
	if file == "" {
		return s.scanLines(file, &lines{in: text})
	}
	plain := unwrapped(text)
	defer func() { _ = plain.Close() }()
	ordered, numbers, err := oldestFirst(&lines{in: bufio.NewReaderSize(plain, maxEntry)})
	if err != nil {
		return err
	}
	if s.reordered == nil {
		s.reordered = map[string][]int32{}
	}
	s.reordered[file], s.understood = numbers, 0
	if err := s.scanLines(file, ordered); err != nil || s.understood > 0 || s.End.File != file {
		return err
	}
	return ErrNotUnderstood
}

func (s *Scanner) scanLines(file string, in io.Reader) error {
	const ahead = maxEntry + reach
	c := cursor{Scanner: s, file: file, line: 1, text: make([]byte, 0, chunk+2*ahead)}
	for {
		n, err := fill(in, c.text[len(c.text):cap(c.text)])
		c.text = c.text[:len(c.text)+n]
		if err != nil {
			if c.entries(len(c.text)); errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		c.entries(len(c.text) - ahead)
		c.slide(c.start - reach)
	}
}

// Parse returns the clues of one message, such as that of a condition or an Event.
func Parse(message string) []*Clue {
	c := cursor{Scanner: &Scanner{}, text: []byte(strings.ReplaceAll(message, "\n", " "))}
	c.entries(len(c.text))
	return c.Clues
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
	file string
	text []byte

	start   int // of the entry being read
	line    int
	midLine bool // the entry is the rest of a line that was too long
	entry   entry
	matched []*Clue // by this entry
	traced  []*Line // the last error, which a stack trace may follow
	told    bool    // the entry has words that a rule knows, even if it gave no clue

	at      int // the next byte to scan for phrases
	window  uint64
	letters uint
	starts  [anchorLength]int // where the window's letters are
}

// slide drops the first n bytes.
func (c *cursor) slide(n int) {
	c.text = c.text[:copy(c.text, c.text[n:])]
	c.at, c.start = c.at-n, c.start-n
	for i := range c.starts {
		c.starts[i] -= n
	}
}

// entries reads those that start before limit.
func (c *cursor) entries(limit int) {
	for c.start < limit {
		line := c.text[c.start:min(c.start+maxEntry, len(c.text))]
		for _, end := range [...]byte{'\n', separator} {
			if at := bytes.IndexByte(line, end); at >= 0 {
				line = line[:at]
			}
		}
		end := c.start + len(line)
		c.entry.parse(line)
		c.matched, c.told = c.matched[:0], false
		if c.scan(end); len(line) > 0 && !c.midLine {
			c.take()
		}
		if c.start, c.midLine = end, len(line) == maxEntry; !c.midLine {
			if c.start++; end < len(c.text) && c.text[end] == '\n' {
				c.line++
			}
		}
	}
}

// take adds the entry to what is known of its object, or of the process.
func (c *cursor) take() {
	e, at := &c.entry, Line{File: c.file, Number: c.line, Time: c.End.Time}
	if e.stamp != nil {
		at.Time = withYear(parseTime(e.stamp), c.Present)
	}
	if c.End = at; e.named && len(e.name) == 0 && e.level == failure && emptyName.Match(e.text) {
		c.record(&pattern{wording: wording{kind: EmptyRequest}}, &values{}, nil, nil)
	}
	if e.level != noLevel || e.dated || len(e.name) > 0 && !e.loose || c.told {
		c.understood++
	}
	for _, clue := range c.matched {
		clue.Last = at.Time
	}
	for _, trace := range c.Traces {
		trace.add(e, at)
	}
	if at.Number == 1 && knowledge.KubeletError.MatchBytes(e.text) {
		c.Unreadable = e.said()
	}
	if c.note(e, at); c.continueTrace() {
		return
	}
	h := c.history(e)
	if (h == nil || e.loose && !c.Followed[h.Name]) && slices.ContainsFunc(c.Sought, func(s Sought) bool { return s.claim(e) }) {
		h = c.history(e)
	}
	if h != nil {
		if c.addTo(h, e, at, c.told); e.level >= warning && h.Failure.Number == at.Number {
			c.traced = append(c.traced, &h.Failure.Line)
			if p := c.Error; h.Failure.Before == "" && p.Text != "" && at.Number-p.Number <= 2 && !p.Time.IsZero() && at.Time.Sub(p.Time).Abs() < sameReconcile {
				h.Failure.Before = p.Text
			}
		}
	}
	if h != nil && !e.loose {
		return
	}
	if c.add(e, at); e.level == failure && !isConflict(e) {
		if at.Text = e.said(); !c.told {
			at.Count = c.Unknown.Count + 1
			c.Unknown, c.traced = at, append(c.traced, &c.Unknown)
		}
		if c.Error, c.traced = at, append(c.traced, &c.Error); h == nil {
			c.persist(e, at)
			c.traced = append(c.traced, &c.Persistent.Line)
		}
	}
}

// exception is the line of a Java or Python stack trace that says what went wrong.
var exception = regexp.MustCompile(`^(?:Caused by: )?(?:[\w$]+\.)*(\w*(?:Error|Exception|Forbidden)): `)

// continueTrace adds the innermost cause in a stack trace to the error above it. It reports whether the entry was that cause.
func (c *cursor) continueTrace() bool {
	const marker, most = " Caused by: ", 1 << 10
	e := &c.entry
	var m [][]byte
	if len(c.traced) > 0 && e.level == noLevel {
		m = exception.FindSubmatch(e.text)
	}
	if m == nil {
		if e.level != noLevel {
			c.traced = c.traced[:0]
		}
		return false
	}
	cause := e.text[len(m[0]):]
	for _, line := range c.traced {
		said, _, _ := strings.Cut(line.Text, marker)
		line.Text = said + marker + string(m[1]) + ": " + string(cause[:min(len(cause), most)])
	}
	return true
}

var emptyName = regexp.MustCompile(`"\\*" not found|name may not be empty`)

// scan rolls a window over the letters, and tries the phrases that start with what it holds.
func (c *cursor) scan(end int) {
	ix, text := anchors(), c.text
	at, window, letters := c.at, c.window, c.letters
	for at < end {
		b := text[at]
		if !isLetter(b) {
			if at++; b == '\\' || b == '&' {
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
		rest, _, _ = bytes.Cut(rest, []byte{'\n'})
		c.record(&patterns[i], &found, before, rest)
		return end
	}
	return 0
}
