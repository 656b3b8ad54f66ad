// Package export takes the lines of a log out of what a log store or a log tool has wrapped them in.
// formats.yaml is the table of those wrappers.
package export

import (
	"bytes"
	_ "embed" // for the table
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

//go:embed formats.yaml
var table []byte

// format is an entry of the table, which documents the fields.
type format struct {
	ID, Source                string
	Within                    string
	Has, Unless               []string
	Line, Fields, Level, Time string
	Prefix                    string
	Examples, Gives           []string

	prefix *regexp.Regexp
}

var formats = sync.OnceValue(func() (all []*format) {
	if err := yaml.Unmarshal(table, &all); err != nil {
		panic(err) // The file is part of the program, and its test has read it.
	}
	for _, f := range all {
		if f.Prefix != "" {
			f.prefix = regexp.MustCompile(f.Prefix)
		}
	}
	return all
})

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// members is a JSON object.
type members map[string]jsontext.Value

// at returns the value at a JSON pointer, or nil.
func (m members) at(pointer string) jsontext.Value {
	name, rest, goesOn := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	var inner members
	if !goesOn || json.Unmarshal(m[name], &inner, lenient) != nil {
		if goesOn || m[name].Kind() == 'n' {
			return nil
		}
		return m[name]
	}
	return inner.at(rest)
}

// Text returns the content of a JSON string, and any other value as it is. Stores give a nested object in either form.
func Text(value jsontext.Value) []byte {
	if value.Kind() != '"' {
		return value
	}
	content, _ := jsontext.AppendUnquote(nil, value) // Invalid UTF-8 is replaced, which is all the error says.
	return content
}

// membersOf also takes the two forms of a row: pairs of a field and a value, and Loki's time and line.
func membersOf(record jsontext.Value) (m members) {
	var pairs []struct {
		Field string         `json:"field"`
		Value jsontext.Value `json:"value"`
	}
	var row []jsontext.Value
	switch {
	case json.Unmarshal(record, &m, lenient) == nil:
	case json.Unmarshal(record, &pairs, lenient) == nil:
		m = members{}
		for _, pair := range pairs {
			m[pair.Field] = pair.Value
		}
	case json.Unmarshal(record, &row, lenient) == nil && len(row) > 1:
		m = members{"timestamp": row[0], "line": row[1]}
	}
	return m
}

// unwrap returns what a record holds, through any number of wrappers. within is the member that held the record.
func unwrap(record []byte, within string) (r Record) {
	const deepest = 4
	r.Text = record
	for range deepest {
		if !bytes.HasPrefix(r.Text, []byte("{")) && (r.Wrapped || !bytes.HasPrefix(r.Text, []byte("["))) {
			break
		}
		m := membersOf(r.Text)
		i := slices.IndexFunc(formats(), func(f *format) bool { return f.matches(m, within) })
		if i < 0 {
			break
		}
		f := formats()[i]
		if at := ParseTime(string(Text(m.at(f.Time)))); !at.IsZero() {
			r.Time = at
		}
		r.Text, r.Wrapped, within = bytes.TrimSpace(f.lineOf(m)), true, ""
	}
	return r
}

func (f *format) matches(m members, within string) bool {
	has := func(pointer string) bool { return m.at(pointer) != nil }
	lacks := func(pointer string) bool { return !has(pointer) }
	return f.Has != nil && (f.Within == "" || f.Within == within) && !slices.ContainsFunc(f.Has, lacks) && !slices.ContainsFunc(f.Unless, has)
}

// lineOf puts the message and the level back among the fields, if the store has taken the line apart.
func (f *format) lineOf(m members) []byte {
	fields := m.at(f.Fields).Clone()
	if fields.Kind() != '{' || fields.Compact(lenient) != nil || len(fields) == len("{}") {
		return Text(m.at(f.Line))
	}
	line := fields[:len(fields)-1]
	for _, member := range [][2]string{{"msg", f.Line}, {"level", f.Level}} {
		if value := m.at(member[1]); value != nil {
			line = append(append(line, `,"`+member[0]+`":`...), value...)
		}
	}
	return append(line, '}')
}

// ParseTime takes the forms in which stores give a time. It returns the zero time for any other.
func ParseTime(text string) time.Time {
	if unix, err := strconv.ParseInt(text, 10, 64); err == nil && unix > 1e9 {
		for unix < math.MaxInt64/1000 { // Seconds, or any finer unit.
			unix *= 1000
		}
		return time.Unix(0, unix).UTC()
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "1/2/2006, 3:04:05 PM"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}
