// Package render prints reports. It takes only what has passed the redactor, and escapes every string before it
// reaches a terminal.
package render

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Text fits within these widths, and at defaultWidth off a terminal.
const (
	minWidth     = 60
	defaultWidth = 80
	maxWidth     = 120
)

// Report is one that may be printed.
type Report = redact.Clean[diagnose.Report]

// Printer writes a report as text for people.
type Printer func(io.Writer, Report, Style) error

// Style is how to print text.
type Style struct {
	Width     int // of the terminal, or 0
	Color     bool
	Wide      bool // fold and shorten nothing, and let tables be of any width
	NoHeaders bool
}

// span is text in one colour. Only spans reach the output, and printing one escapes it.
type span struct {
	text  string
	color color.Attribute
}

func plain(s string) span  { return span{text: s} }
func bold(s string) span   { return span{s, color.Bold} }
func faint(s string) span  { return span{s, color.Faint} }
func red(s string) span    { return span{s, color.FgRed} }
func yellow(s string) span { return span{s, color.FgYellow} }
func green(s string) span  { return span{s, color.FgGreen} }
func cyan(s string) span   { return span{s, color.FgCyan} }

// page is text output in the making.
type page struct {
	Style
	out     *bufio.Writer
	started bool
	fixes   Offer
	rails   string // drawn in the margin of each line that has room for them
}

func newPage(w io.Writer, style Style) *page {
	style.Width = min(max(cmp.Or(style.Width, defaultWidth), minWidth), maxWidth)
	return &page{Style: style, out: bufio.NewWriter(w)}
}

func (p *page) flush() error { return p.out.Flush() }

func (p *page) paint(spans ...span) string {
	var b strings.Builder
	for _, s := range spans {
		safe := text.Safe(s.text)
		if p.Color && s.color != 0 && safe != "" {
			c := color.New(s.color)
			c.EnableColor()
			safe = c.Sprint(safe)
		}
		b.WriteString(safe)
	}
	return b.String()
}

func widthOf(s string) int { return twwidth.Width(text.Safe(s)) }

// cutAt splits printable text after at most width columns.
func cutAt(s string, width int) (head, rest string) {
	for i, r := range s {
		if width -= twwidth.Width(string(r)); width < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// verbatim prints one line of any width. A command must paste as one line.
func (p *page) verbatim(spans ...span) {
	p.started = true
	if margin := strings.Repeat(" ", widthOf(p.rails)); margin != "" && len(spans) > 0 && strings.HasPrefix(spans[0].text, margin+" ") {
		spans = append([]span{faint(p.rails), {spans[0].text[len(margin):], spans[0].color}}, spans[1:]...)
	}
	_, _ = p.out.WriteString(p.paint(spans...) + "\n") // flush returns the error.
}

// line prints spans, and cuts them only where they would pass the page's edge.
func (p *page) line(spans ...span) {
	var line cell
	for _, s := range spans {
		for s.text = text.Safe(s.text); line.width()+widthOf(s.text) > p.Width; line = nil {
			head, rest := cutAt(s.text, p.Width-line.width())
			p.verbatim(append(line, span{head, s.color})...)
			s.text = rest
		}
		line = append(line, s)
	}
	p.verbatim(line...)
}

// section sets what follows apart from what came before.
func (p *page) section() {
	if p.started {
		p.verbatim()
	}
}

// wrap prints prose after a label, with later lines indented to match. A word that is too long for
// that gets less indentation, so that names stay in one piece to be copied and searched for.
func (p *page) wrap(label []span, prose ...span) {
	line, indent := slices.Clone(label), cell(label).width()
	used, empty := indent, true
	for _, s := range prose {
		for word := range strings.FieldsFuncSeq(s.text, func(r rune) bool { return r == ' ' }) {
			width := widthOf(word)
			switch last := len(line) - 1; {
			case used+1+width > p.Width && (!empty || indent > 0 && used+width > p.Width):
				if empty {
					line[last].text = strings.TrimRight(line[last].text, " ")
				}
				p.line(line...)
				used = max(min(indent, p.Width-width), 0)
				line = []span{plain(strings.Repeat(" ", used)), {word, s.color}}
			case empty:
				line = append(line, span{word, s.color})
			case line[last].color == s.color:
				line[last].text, used = line[last].text+" "+word, used+1
			default:
				line, used = append(line, plain(" "), span{word, s.color}), used+1
			}
			used, empty = used+width, false
		}
	}
	p.line(line...)
}

// Error prints a message as one line or, on a terminal, wrapped.
func Error(w io.Writer, failure redact.Text, style Style) error {
	message := strings.Join(strings.Fields(failure.String()), " ")
	p := newPage(w, style)
	if style.Width == 0 {
		p.verbatim(plain("error: " + message))
	} else {
		p.wrap([]span{plain("error: ")}, plain(message))
	}
	return p.flush()
}
