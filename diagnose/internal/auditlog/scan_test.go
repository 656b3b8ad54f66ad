package auditlog

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
)

func event(verb, name string) string {
	return fmt.Sprintf(`{"kind":"Event","auditID":"%s","stage":"ResponseComplete","verb":"%s","objectRef":{"resource":"secrets","name":"%[1]s"},`+
		`"responseStatus":{"code":200},"requestReceivedTimestamp":"2026-01-01T10:00:00.000000Z"}`, name, verb)
}

func scan(in io.Reader) (s *Scanner, names string, err error) {
	s = &Scanner{Names: []string{"wanted"}, Visit: func(e *Event) { names += e.Object.Name }}
	err = s.Scan("f", in)
	return s, names, err
}

func TestEachFormatGivesTheSameEvents(t *testing.T) {
	a, b := event("delete", "a"), event("create", "b")
	indented := func(document string) string {
		value := jsontext.Value(document)
		if err := value.Indent(); err != nil {
			t.Fatal(err)
		}
		return string(value) + "\n"
	}
	wrapped := func(format string) (string, string) {
		return fmt.Sprintf(format, strconv.Quote(a)), fmt.Sprintf(format, strconv.Quote(b))
	}
	eksA, eksB := wrapped(`{"timestamp":1,"message":%s}`)
	aksA, aksB := wrapped(`{"category":"kube-audit","properties":{"log":%s}}`)
	fieldA, fieldB := wrapped(`[{"field":"@message","value":%s}]`)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"lines":                  a + "\n\n" + b,
		"UTF-16":                 wide,
		"with a prefix":          "2026-01-01T10:00:00Z " + a + "\nnode-1 " + b + "\n",
		"through jq":             indented(a) + indented(b),
		"an array":               "[" + a + "," + b + "]",
		"an EventList":           `{"kind":"EventList","items":[` + a + "," + b + "]}",
		"EKS, filter-log-events": indented(`{"events":[` + eksA + "," + eksB + `],"searchedLogStreams":[]}`),
		"EKS, Logs Insights":     indented(`{"results":[` + fieldA + "," + fieldB + `],"status":"Complete"}`),
		"AKS, storage":           aksA + "\n" + aksB + "\n",
		"AKS, event hub":         `{"records":[` + aksA + "," + aksB + `]}`,
	} {
		if s, names, err := scan(strings.NewReader(file)); names != "ab" || err != nil || s.BrokenCount > 0 || s.Last.Year() != 2026 {
			t.Errorf("%s: events %q, error %v, broken %v", name, names, err, s.Broken)
		}
	}
}

func TestABrokenLineLosesNothingElse(t *testing.T) {
	a, b := event("delete", "a"), event("create", "b")
	for name, in := range map[string]io.Reader{
		"cut at the end":    strings.NewReader(a + "\n" + b + "\n" + a[:100]),
		"a read cut off":    strings.NewReader(a + "\n" + b + "\n" + event("get", "c")[:100]),
		"cut in the middle": strings.NewReader(a + "\n" + a[:100] + "\n" + b),
		"too long":          strings.NewReader(a + "\n" + a[:len(a)-1] + `,"x":"` + strings.Repeat("x", MaxEvent) + "\"}\n" + b),
		"a cut archive":     io.MultiReader(strings.NewReader(a+"\n"+b+"\n"), iotest.ErrReader(io.ErrUnexpectedEOF)),
		"a cut array":       strings.NewReader("[" + a + "," + b + "," + a[:100]),
	} {
		if s, names, err := scan(in); names != "ab" || err != nil || s.BrokenCount != 1 {
			t.Errorf("%s: events %q, error %v, broken %v", name, names, err, s.Broken)
		}
	}
}

func TestOnlyReadsOfNamedObjectsAreDecoded(t *testing.T) {
	if s, names, _ := scan(strings.NewReader(event("get", "other") + "\n" + event("get", "wanted"))); names != "wanted" || s.Events != 2 {
		t.Errorf("%d events, and %q visited", s.Events, names)
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		`{"events":[{"ingestionTime":1,"message":"I0101 starting"}]}`: "not an audit log", "\n": "empty",
	} {
		if _, _, err := scan(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", file, err)
		}
	}
	if _, _, err := scan(strings.NewReader("I0101 starting\n")); !errors.Is(err, ErrNotAudit) {
		t.Errorf("a plain log: %v", err)
	}
}
