package export

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxRecord is the size of the largest record that is read.
	MaxRecord = 8 << 20
	sample    = 64 << 10
)

// Record is one entry of a log. Its Text is valid only during the call that gets it.
type Record struct {
	Text []byte
	// Time is the store's, or zero. Wrapped is whether a format of the table held the text.
	Time    time.Time
	Wrapped bool
}

var (
	// containers are the members under which an export has its records.
	containers = strings.Fields("data entries events hits items logEvents logs records result results values")
	// ownMembers show an object to be an entry of a log, whatever else it has.
	ownMembers = strings.Fields("auditID level message msg ts")

	csvHeader    = regexp.MustCompile(`^[^\n{]*(@message|\bAuditId\b|\bLogMessage\b)[^\n{]*\n`)
	startsAsJSON = regexp.MustCompile(`^\s*(\{\s*"|\[\s*[{\[\]])`)
	errEnough    = errors.New("enough was read")
	errTooLarge  = fmt.Errorf("one record is larger than the limit of %d MiB", MaxRecord>>20)
)

// Reader reads one export.
type Reader struct {
	in   *bufio.Reader
	read func(*Reader) error
	each func(Record) error
	// prefix is set for a text format. descended is whether a list of records was found.
	prefix    *regexp.Regexp
	descended bool
	// budget is what the record being read may still take.
	budget io.LimitedReader
}

// Open returns nil if the input starts as a plain log does. It consumes nothing. The buffer must hold 64 KiB.
func Open(in *bufio.Reader) *Reader {
	start, _ := in.Peek(sample) // A read error comes again.
	r := &Reader{in: in}
	switch {
	case csvHeader.Match(start):
		r.read = (*Reader).rows
	case !startsAsJSON.Match(start):
		if r.prefix, r.read = prefixOf(start), (*Reader).lines; r.prefix == nil {
			return nil
		}
	case !isWrapped(start):
		return nil
	case bytes.IndexByte(bytes.TrimSpace(start), '\n') > 0 && jsontext.Value(start[:bytes.IndexByte(start, '\n')]).IsValid(lenient):
		r.read = (*Reader).lines // A line that is cut off then loses only itself.
	default:
		r.read = func(r *Reader) error { return r.values(r.in) }
	}
	return r
}

// isWrapped looks at the first record.
func isWrapped(start []byte) (wrapped bool) {
	trial := Reader{each: func(r Record) error {
		wrapped = r.Wrapped
		return errEnough
	}}
	_ = trial.values(bytes.NewReader(start)) // The sample may end anywhere.
	return wrapped || trial.descended
}

// prefixOf returns the prefix that at least a third of the lines have, or nil. The rest may be those of stack traces.
func prefixOf(start []byte) *regexp.Regexp {
	const most = 30
	lines := bytes.SplitN(bytes.TrimSpace(start), []byte("\n"), most+1)
	lines = lines[:min(len(lines), most)]
	for _, f := range formats() {
		if f.prefix != nil && 3*len(slices.DeleteFunc(slices.Clone(lines), f.prefix.Match)) <= 2*len(lines) {
			return f.prefix
		}
	}
	return nil
}

// Each passes on every record. A file that is cut off gives io.ErrUnexpectedEOF.
func (r *Reader) Each(each func(Record) error) error {
	r.each = each
	return r.read(r)
}

func (r *Reader) lines() error {
	lines := bufio.NewScanner(r.in)
	lines.Buffer(nil, MaxRecord)
	for lines.Scan() {
		line := lines.Bytes()
		var err error
		if r.prefix != nil {
			err = r.each(Record{Text: r.prefix.ReplaceAll(line, []byte("$1"))})
		} else if err = r.values(bytes.NewReader(line)); isMalformed(err) || len(line) == 0 {
			err = r.each(Record{Text: line})
		}
		if err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return lines.Err()
}

func isMalformed(err error) bool {
	_, is := errors.AsType[*jsontext.SyntacticError](err)
	return is
}

// rows reads CSV, whose header names the members.
func (r *Reader) rows() error {
	in := csv.NewReader(r.in)
	in.LazyQuotes, in.FieldsPerRecord = true, -1
	header, err := in.Read()
	for err == nil {
		var row []string
		if row, err = in.Read(); err != nil {
			break
		}
		record := map[string]string{}
		for i, value := range row[:min(len(row), len(header))] {
			record[strings.TrimSuffix(header[i], " [UTC]")] = value
		}
		encoded, _ := json.Marshal(record, lenient) // A map of strings always encodes.
		err = r.each(unwrap(encoded, ""))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// values reads JSON values that follow each other, without holding a list of records whole.
func (r *Reader) values(in io.Reader) error {
	r.budget = io.LimitedReader{R: in, N: 2 * MaxRecord}
	decoder := jsontext.NewDecoder(&r.budget, lenient)
	for {
		switch err := r.value(decoder, "", true); {
		case err != nil && r.budget.N == 0:
			return errTooLarge
		case err == io.EOF: //nolint:errorlint // Only the bare value means a clean end.
			return nil
		case err != nil:
			return err
		}
	}
}

// value reads a record, or what holds some. An array is a list of records only where one is expected, and otherwise a row.
func (r *Reader) value(in *jsontext.Decoder, within string, mayBeList bool) error {
	const deepest = 12
	r.budget.N = 2 * MaxRecord
	switch kind := in.PeekKind(); {
	case kind == '{' && in.StackDepth() < deepest:
		return r.object(in, within)
	case kind == '[' && mayBeList:
		r.descended = true
		_, err := in.ReadToken()
		for err == nil && in.PeekKind() != ']' {
			err = r.value(in, within, false)
		}
		if err == nil {
			_, err = in.ReadToken()
		}
		return err
	}
	raw, err := in.ReadValue()
	if err != nil {
		return err
	}
	return r.each(unwrap(Text(raw), within))
}

func (r *Reader) object(in *jsontext.Decoder, within string) error {
	record, isEntry, isContainer := []byte("{"), false, false
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != '}' {
		var raw jsontext.Value
		if raw, err = in.ReadValue(); err != nil {
			break
		}
		name := string(Text(raw))
		record, isEntry = append(append(record, raw...), ':'), isEntry || slices.Contains(ownMembers, name)
		if kind := in.PeekKind(); !isEntry && slices.Contains(containers, name) && (kind == '[' || kind == '{') {
			isContainer, err = true, r.value(in, name, true)
		} else if raw, err = in.ReadValue(); err == nil {
			record, err = jsontext.AppendFormat(record, raw, lenient)
			record = append(record, ',')
		}
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	if err != nil || isContainer {
		return err
	}
	return r.each(unwrap(append(bytes.TrimSuffix(record, []byte(",")), '}'), within))
}
