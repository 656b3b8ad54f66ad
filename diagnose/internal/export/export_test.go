package export

import (
	"bufio"
	"slices"
	"strings"
	"testing"
	"time"
)

func open(content string) *Reader {
	return Open(bufio.NewReaderSize(strings.NewReader(content), sample))
}

func TestEachFormatGivesItsLines(t *testing.T) {
	for _, f := range formats() {
		if f.Source == "" || len(f.Examples) == 0 {
			t.Errorf("%s needs a source and an example", f.ID)
		}
		for _, example := range f.Examples {
			r := open(example)
			if r == nil {
				t.Fatalf("%s: it is taken for a plain log: %s", f.ID, example)
			}
			var got []string
			err := r.Each(func(r Record) error {
				if got = append(got, string(r.Text)); !r.Time.IsZero() {
					got[len(got)-1] = r.Time.Format(time.RFC3339) + " " + string(r.Text)
				}
				return nil
			})
			if err != nil || !slices.Equal(got, f.Gives) {
				t.Errorf("%s: got %q and %v, want %q", f.ID, got, err, f.Gives)
			}
		}
	}
}

func TestPlainLogsAreNoExports(t *testing.T) {
	for _, log := range []string{
		"", "boom", `{"level":"info","msg":"listed","items":[{"name":"a"}]}`, `{"message":"boom","namespace":"shop","pod":"a"}`,
		`{"kind":"Event","auditID":"1","verb":"get"}`, "[pod/operator-0/manager] boom", "E0302 09:00:00.000000 1 a.go:1] boom",
		`{"log":"boom\n","stream":"stderr","time":"2026-03-02T09:00:00Z"}`,
	} {
		if open(log) != nil {
			t.Errorf("%q is taken for an export", log)
		}
	}
}
