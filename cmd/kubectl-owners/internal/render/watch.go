package render

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Stream prints findings as they come. A failure to write is returned by Summary or JSONEnd.
type Stream struct {
	page    *page
	out     io.Writer
	numbers map[string]int // of each cause
	err     error
}

// NewStream returns a stream that has printed nothing.
func NewStream(w io.Writer, style Style) *Stream {
	return &Stream{page: newPage(w, style), out: w, numbers: map[string]int{}}
}

// Started says that the watch has begun.
func (s *Stream) Started(types int, namespace string, span time.Duration) {
	where, until := "in all namespaces", "Ctrl-C ends it."
	if namespace != "" {
		where = "in namespace " + namespace
	}
	if span > 0 {
		where, until = where+" for "+span.String(), ""
	}
	s.page.wrap(nil, faint("Watching "+text.Count(types, "type")+" "+where+"."), faint(until))
	s.err = cmp.Or(s.err, s.page.flush())
}

// Text prints a finding in full, or in one line if an earlier one has the same cause.
func (s *Stream) Text(clean redact.Clean[diagnose.Finding]) {
	f := *clean.Value()
	p, key := s.page, string(f.Severity)+f.Cause
	p.section()
	heading := []span{faint(f.Time.Format(time.TimeOnly)), severitySpan(f.Severity, string(f.Severity)), plain(f.Rule)}
	if number, seen := s.numbers[key]; seen && !p.Wide {
		p.wrap(nil, append(heading, plain(fmt.Sprintf("%s, as in %d.", locate(f.Object), number)))...)
	} else {
		s.numbers[key] = cmp.Or(number, len(s.numbers)+1)
		p.wrap(nil, heading...)
		p.details(s.numbers[key], group{f})
	}
	s.err = cmp.Or(s.err, p.flush())
}

// Summary prints the verdict, one line for each cause, and what was not watched.
func (s *Stream) Summary(_ io.Writer, clean Report, _ Style) error {
	r := clean.Value()
	p := s.page
	p.section()
	groups := p.fold(r.Findings)
	if r.Checked.Types == 0 {
		p.wrap(nil, yellow("Nothing could be watched."))
	} else {
		p.verdict(r, groups, fmt.Sprintf("in %s over %s", text.Count(r.Checked.Changes, "change"), duration.HumanDuration(time.Duration(r.Checked.Seconds)*time.Second)))
	}
	p.notes(r.Notes)
	if len(groups) > 0 {
		p.section()
		p.table(p.overview(groups))
	}
	p.unchecked(r.Unchecked)
	return cmp.Or(s.err, p.flush())
}

// JSON prints a finding as one line.
func (s *Stream) JSON(f redact.Clean[diagnose.Finding]) { s.line(text.JSON(f.Value())) }

// JSONEnd prints a last line with what was and was not checked.
func (s *Stream) JSONEnd(_ io.Writer, clean Report, _ Style) error {
	r := clean.Value()
	s.line(text.JSON(struct {
		Version   string               `json:"version"`
		Checked   diagnose.Checked     `json:"checked"`
		Unchecked []diagnose.Unchecked `json:"unchecked"`
		Notes     []string             `json:"notes,omitempty"`
	}{r.Version, r.Checked, r.Unchecked, r.Notes}))
	return s.err
}

func (s *Stream) line(document string) {
	_, err := io.WriteString(s.out, document+"\n")
	s.err = cmp.Or(s.err, err)
}
