package logscan

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"regexp"
	"strings"
)

// maxEntry is the most of one entry that is read for its fields. Phrases are found in all of it.
const maxEntry = 64 << 10

// separator ends an entry that does not end a line.
const separator = 0x1e

var (
	colourCode = regexp.MustCompile(`(?:\x1b|\\+u001[bB])(?:\[[0-9;:]*[mK]|\(B)`)
	// criPrefix is what a container runtime writes before a full line (F), or a part of one (P).
	criPrefix = regexp.MustCompile(`^(\S+ )std(?:out|err) ([PF]) `)
	// dockerPart is a line of Docker's log whose text has no newline at its end, and so goes on.
	dockerPart = regexp.MustCompile(`^(\{"log":".*(?:[^n]|[^\\]n))","stream":"std\w+","time":"[^"]*"\}$`)
)

// lines undoes what was done to a log on its way, so that each entry is one plain line. An entry that
// took several lines is followed by as many empty ones, which keeps line numbers right.
type lines struct {
	in     *bufio.Reader
	out    []byte
	unread []byte
	err    error

	midLine bool
	// held counts the lines of the entry being joined. indent is that of its brace, or -1 for the parts of a line.
	joined       []byte
	held, indent int
}

func (l *lines) Read(p []byte) (int, error) {
	for l.out = l.out[:0]; len(l.unread) == 0; l.unread = l.out {
		if l.err != nil {
			return 0, l.err
		}
		for size, whole := maxEntry, false; !whole; size += maxEntry {
			for l.err == nil && len(l.out) < size {
				l.next()
			}
			l.out, whole = joinBlocks(l.out)
			whole = whole || l.err != nil || size >= chunk
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

func (l *lines) next() {
	line, err := l.in.ReadSlice('\n')
	starts, ends := !l.midLine, !errors.Is(err, bufio.ErrBufferFull)
	if l.midLine = !ends; ends {
		l.err = err
	}
	if bytes.IndexByte(line, 0x1b) >= 0 || bytes.Contains(line, []byte(`\u001`)) {
		line = colourCode.ReplaceAll(line, nil)
	}
	if starts && ends {
		l.take(bytes.TrimRight(line, "\r\n"))
	} else {
		l.flush()
		l.out = append(l.out, line...)
	}
	if l.err != nil || len(l.joined) > maxEntry {
		l.flush()
	}
}

// take passes on a whole line, or holds it until its entry is complete.
func (l *lines) take(line []byte) {
	content := bytes.TrimLeft(line, " \t")
	indent, more, continues := len(line)-len(content), false, l.held > 0 && l.indent < 0
	switch {
	case len(content) == 1 && content[0] == '{':
		l.flush()
		l.indent, line, more = indent, content, true
	case l.held > 0 && l.indent >= 0 && indent > l.indent:
		line, more = content, true
	case bytes.HasPrefix(line, []byte(`{"log":"`)):
		if !bytes.Contains(line, []byte(`\n","stream"`)) {
			if part := dockerPart.FindSubmatch(line); part != nil {
				l.indent, line, more = -1, part[1], true
			}
		}
		if continues {
			line = line[len(`{"log":"`):]
		}
	case bytes.Contains(line[:min(len(line), 48)], []byte(" std")) && criPrefix.Match(line):
		prefix := criPrefix.FindSubmatch(line)
		if !continues {
			l.flush()
			l.joined = append(l.joined, prefix[1]...)
		}
		l.indent, line, more = -1, line[len(prefix[0]):], prefix[2][0] == 'P'
	case l.held == 0 || !bytes.HasPrefix(content, []byte("}")):
		l.flush()
		l.out = append(append(l.out, fromCSV(line)...), '\n')
		return
	}
	if l.joined, l.held = append(l.joined, line...), l.held+1; !more {
		l.flush()
	}
}

func (l *lines) flush() {
	for l.out, l.joined = append(l.out, l.joined...), l.joined[:0]; l.held > 0; l.held-- {
		l.out = append(l.out, '\n')
	}
}

// fromCSV returns a row's fields with their quotes single again. No other format has "" before a letter.
func fromCSV(line []byte) []byte {
	for rest := line; ; {
		at := bytes.Index(rest, []byte(`""`))
		if at < 0 || at+2 == len(rest) {
			return line
		}
		if rest = rest[at+2:]; isLetter(rest[0]) {
			break
		}
	}
	row := csv.NewReader(bytes.NewReader(line))
	row.LazyQuotes = true
	fields, err := row.Read()
	if err != nil {
		return line
	}
	return []byte(strings.Join(fields, " "))
}
