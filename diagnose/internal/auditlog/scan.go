package auditlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	first, last []byte // the times in RFC 3339, which sorts
}

// refused lists the exports that are not audit events in a wrapper.
var refused = []struct {
	sign   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`protoPayload`), "it is an export of Google Cloud Logging (GKE), whose entries have a format of their own"},
	{regexp.MustCompile(`"?(AuditId|RequestUri)"?[:,]`), "it is an export of Azure's AKSAudit table. Export the kube-audit category as JSON instead"},
	{regexp.MustCompile(`""auditID""`), "it is a CSV export. Export it as JSON instead"},
}

var document = regexp.MustCompile(`^\s*(\[\s*[{\[\]]|\{\s*\n|\{\s*"(events|records|items|results|logEvents|kind":\s*"EventList)")`)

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
	for _, format := range refused {
		if format.sign.Match(start[:min(len(start), 2000)]) {
			return errors.New(format.advice)
		}
	}
	if !bytes.Contains(start, []byte("auditID")) {
		return ErrNotAudit
	}
	s.file, s.line = name, 0
	if document.Match(start) {
		err = s.document(buffered)
	} else {
		err = s.lines(buffered)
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
			s.record(line[start:], 0)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// document reads a JSON array, or objects that hold one, without holding it whole.
func (s *Scanner) document(in io.Reader) error {
	decoder := jsontext.NewDecoder(in, lenient)
	var held []byte // the members of an object that has no array of records
	for {
		kind, depth := decoder.PeekKind(), decoder.StackDepth()
		parent, index := decoder.StackIndex(depth)
		isName := parent == '{' && index%2 == 0
		if depth == 0 || kind == ']' || kind == '}' || kind == 0 || kind == '[' && parent == '{' && !isName && isRecords(decoder.StackPointer().LastToken()) {
			if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) && depth == 0 {
				return nil
			} else if err != nil {
				return err
			}
			if kind == '}' && bytes.Contains(held, []byte("auditID")) {
				s.line++
				s.record(append(append([]byte{'{'}, held[:len(held)-1]...), '}'), 0)
			}
			held = held[:0]
			continue
		}
		raw, err := decoder.ReadValue()
		switch {
		case err != nil:
			return err
		case parent == '[':
			s.line++ // Records are counted in place of lines.
			s.record(raw, 0)
		case isName:
			held = append(append(held, raw...), ':')
		default:
			held = append(append(held, raw...), ',')
		}
	}
}

func isRecords(name string) bool {
	return name == "events" || name == "records" || name == "items" || name == "results" || name == "logEvents"
}

// value returns the first string after a key, in compact JSON.
func value(line []byte, key string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(key))
	found, _, _ := bytes.Cut(rest, []byte(`"`))
	return found
}

const timeKey = `"requestReceivedTimestamp":"`

// record takes an event, or a record of a log store that holds one.
func (s *Scanner) record(line []byte, depth int) {
	native := bytes.HasPrefix(line, []byte(`{"kind":"Event"`))
	if native && s.skips(line) {
		s.count(value(line[max(bytes.LastIndex(line, []byte(timeKey)), 0):], timeKey))
		return
	}
	e := &s.event
	*e = Event{Request: e.Request[:0], Response: e.Response[:0]}
	err := json.Unmarshal(line, e, lenient)
	switch {
	case err == nil && e.ID != "":
		s.count(e.Time.UTC().AppendFormat(nil, "2006-01-02T15:04:05.000000Z"))
		if e.File, e.Line = s.file, s.line; e.Object.Resource != "" && e.Stage != "RequestReceived" {
			s.Visit(e)
		}
	case !jsontext.Value(line).IsValid(lenient):
		s.broken("not whole")
	case native:
		s.broken("not an audit event")
	case depth < 3:
		s.unwrap(line, depth)
	}
}

// unwrap looks for an event in the members of a record: EKS has it in "message", and AKS in "properties.log".
func (s *Scanner) unwrap(record []byte, depth int) {
	var members map[string]jsontext.Value
	var list []jsontext.Value
	if json.Unmarshal(record, &members, lenient) != nil && json.Unmarshal(record, &list, lenient) != nil {
		return
	}
	for _, member := range members {
		list = append(list, member)
	}
	for _, member := range list {
		var quoted string
		if !bytes.Contains(member, []byte("auditID")) {
			continue
		}
		if member.Kind() == '"' && json.Unmarshal(member, &quoted, lenient) == nil {
			member = []byte(quoted)
		}
		s.record(member, depth+1)
		return
	}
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
