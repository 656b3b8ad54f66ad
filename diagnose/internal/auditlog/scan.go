package auditlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/export"
)

// MaxEvent is the size of the largest event that is read. Only the response to a list is larger.
const MaxEvent = 8 << 20

// ErrNotAudit says that a file is something else.
var ErrNotAudit = errors.New("it is not an audit log")

// Scanner reads any number of files.
type Scanner struct {
	// Names are those of the objects whose reads matter. Of other reads, Visit gets only the
	// refused ones, the watches and the garbage collector's.
	Names []string
	// Namespace, if set, leaves out the changes and the deletions in others.
	Namespace string
	// Visit must not keep the event.
	Visit func(*Event)

	// Events counts all that were seen, from First to Last.
	Events      int
	First, Last time.Time
	// Broken are the first few lines that were not understood, of BrokenCount.
	Broken      []string
	BrokenCount int

	file        string
	line        int
	event       Event
	sorter      sorter
	first, last []byte // the times in RFC 3339, which sorts
}

// Scan reads one file. A last line that is cut off is left out.
func (s *Scanner) Scan(name string, in io.Reader) error {
	buffered := bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(in, 256<<10), unicode.BOMOverride(transform.Nop)), MaxEvent)
	const sample = 64 << 10
	start, err := buffered.Peek(sample)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case len(bytes.TrimSpace(start)) == 0:
		return fmt.Errorf("%w: it is empty", ErrNotAudit)
	}
	s.file, s.line, s.sorter = name, 0, sorter{visit: s.Visit}
	before := s.Events
	switch records := export.Open(buffered); {
	case records != nil:
		err = records.Each(func(r export.Record) error {
			s.line++ // Records are counted in place of lines.
			s.record(r.Text)
			return nil
		})
	case !isAudit(start):
		return ErrNotAudit
	case indented.Match(start):
		err = s.values(buffered)
	default:
		err = s.lines(buffered)
	}
	if s.sorter.flush(); err == nil && s.Events == before && s.BrokenCount == 0 {
		return ErrNotAudit
	}
	s.First, _ = time.Parse(time.RFC3339Nano, string(s.first)) // A log with no times has none.
	s.Last, _ = time.Parse(time.RFC3339Nano, string(s.last))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		s.broken("the file is cut off")
		return nil
	}
	return err
}

func (s *Scanner) broken(why string) {
	const most = 3
	if s.BrokenCount++; len(s.Broken) < most {
		s.Broken = append(s.Broken, fmt.Sprintf("%s:%d (%s)", s.file, s.line, why))
	}
}

func (s *Scanner) lines(in *bufio.Reader) error {
	for {
		line, err := in.ReadSlice('\n')
		s.line++
		if errors.Is(err, bufio.ErrBufferFull) {
			if verb := value(line, `"verb":"`); string(verb) != "list" {
				s.broken(fmt.Sprintf("over %d MiB", MaxEvent>>20))
			}
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = in.ReadSlice('\n')
			}
		} else if start := bytes.IndexByte(line, '{'); start >= 0 { // A time or a node's name may come first.
			s.record(line[start:])
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var indented = regexp.MustCompile(`^\s*\{\s*\n`)

// values reads events that take several lines each, as jq prints them.
func (s *Scanner) values(in io.Reader) error {
	for decoder := jsontext.NewDecoder(in, lenient); ; {
		raw, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.line++
		s.record(raw)
	}
}

func isAudit(text []byte) bool {
	return bytes.Contains(text, []byte("auditID")) || providerOf(text) >= 0
}

func providerOf(text []byte) int {
	return slices.IndexFunc(providers, func(p provider) bool { return bytes.Contains(text, []byte(p.sign)) })
}

// value returns the first string after a key, in compact JSON.
func value(line []byte, key string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(key))
	found, _, _ := bytes.Cut(rest, []byte(`"`))
	return found
}

const timeKey = `"requestReceivedTimestamp":"`

// record takes an event. An export may also have the lines of other logs, which it leaves out.
func (s *Scanner) record(line []byte) {
	native := bytes.HasPrefix(line, []byte(`{"kind":"Event"`))
	if native && s.skips(line) {
		s.count(value(line[max(bytes.LastIndex(line, []byte(timeKey)), 0):], timeKey))
		return
	}
	e := &s.event
	*e = Event{Request: e.Request[:0], Response: e.Response[:0]}
	err := json.Unmarshal(line, e, lenient)
	if e.ID == "" && providerOf(line) >= 0 {
		err = providers[providerOf(line)].read(line, e)
	}
	switch {
	case err == nil && e.ID != "":
		s.count(e.Time.UTC().AppendFormat(nil, "2006-01-02T15:04:05.000000Z"))
		if e.File, e.Line = s.file, s.line; e.Object.Resource != "" && e.Stage != "RequestReceived" {
			s.sorter.add(e)
		}
	case !native && !isAudit(line):
	case !jsontext.Value(line).IsValid(lenient):
		s.broken("not whole")
	case native || !s.recordInside(line):
		s.broken("not an audit event, or in a wrapper that is not known")
	}
}

// recordInside takes the event in a member of a record, as a log shipper with its own names writes it.
func (s *Scanner) recordInside(record []byte) (found bool) {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(record, &members, lenient) // Anything else has no members.
	for _, member := range members {
		if inner := export.Text(member); bytes.HasPrefix(inner, []byte("{")) && isAudit(inner) {
			s.record(inner)
			found = true
		}
	}
	return found
}

// skips tells, without decoding it, an event that no rule reads.
func (s *Scanner) skips(line []byte) bool {
	head := line[:min(len(line), 4096)]
	if string(value(head, `"stage":"`)) == "RequestReceived" {
		return true
	}
	who, ref, _ := bytes.Cut(head, []byte(`"objectRef":{`))
	verb, resource := string(value(head, `"verb":"`)), string(value(ref, `"resource":"`))
	routine := verb == "get" || verb == "list" || verb != "delete" && (resource == "leases" || resource == "events" || resource == "tokenreviews" || resource == "subjectaccessreviews")
	ref, _, _ = bytes.Cut(ref, []byte(`"requestObject"`))
	if namespace := value(ref, `"namespace":"`); s.Namespace != "" && len(namespace) > 0 && string(namespace) != s.Namespace && verb != "create" && verb != "watch" {
		return bytes.HasSuffix(bytes.TrimSpace(line), []byte("}"))
	}
	if !routine || len(head) < len(line) && !bytes.Contains(ref, []byte(`"code":`)) || bytes.Contains(ref, []byte(`"code":403`)) || verb != "list" && bytes.Contains(who, []byte(GarbageCollector)) {
		return false
	}
	name := value(ref, `"name":"`)
	for _, wanted := range s.Names {
		if string(name) == wanted {
			return false
		}
	}
	return bytes.HasSuffix(bytes.TrimSpace(line), []byte("}"))
}

func (s *Scanner) count(at []byte) {
	s.Events++
	if len(at) > 0 && (s.first == nil || bytes.Compare(at, s.first) < 0) {
		s.first = append(s.first[:0], at...)
	}
	if bytes.Compare(at, s.last) > 0 {
		s.last = append(s.last[:0], at...)
	}
}
