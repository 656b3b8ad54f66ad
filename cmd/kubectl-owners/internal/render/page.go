// Package render prints reports. Every string that it is given is escaped before it reaches a terminal.
package render

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Prose is wrapped within these widths, and at defaultWidth off a terminal.
const (
	minWidth     = 60
	defaultWidth = 100
	maxWidth     = 120
	minProse     = 32 // the narrowest column that is worth wrapping in
)

// Style is how to print text.
type Style struct {
	Width     int // of the terminal, or 0
	Color     bool
	Wide      bool // fold nothing, and print one line a row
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

// cell is one table cell.
type cell []span

func cells(spans ...span) []cell {
	row := make([]cell, len(spans))
	for i := range spans {
		row[i] = spans[i : i+1]
	}
	return row
}

// page is text output in the making. The first write error is kept for flush.
type page struct {
	Style
	out     *bufio.Writer
	err     error
	started bool
}

func newPage(w io.Writer, style Style) *page {
	style.Width = min(max(cmp.Or(style.Width, defaultWidth), minWidth), maxWidth)
	return &page{Style: style, out: bufio.NewWriter(w)}
}

func (p *page) flush() error { return cmp.Or(p.err, p.out.Flush()) }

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

// write takes a line that is already painted.
func (p *page) write(line string) {
	p.started = true
	_, _ = p.out.WriteString(line + "\n") // Flush returns the error.
}

func (p *page) line(spans ...span) { p.write(p.paint(spans...)) }

// section sets what follows apart from what came before.
func (p *page) section() {
	if p.started {
		p.write("")
	}
}

// wrap prints prose after a label, with later lines indented to match. It never breaks a word,
// so that names can be copied and searched for.
func (p *page) wrap(label []span, prose span) { p.hang(p.paint(label...), prose) }

// hang is wrap for a label that is already painted.
func (p *page) hang(line string, prose span) {
	indent := twwidth.Width(line)
	var words []string
	used := indent
	emit := func() {
		p.write(line + p.paint(span{strings.Join(words, " "), prose.color}))
		line, words, used = strings.Repeat(" ", indent), nil, indent
	}
	for word := range strings.SplitSeq(prose.text, " ") {
		width := twwidth.Width(text.Safe(word))
		if len(words) > 0 && used+width > p.Width {
			emit()
		}
		words, used = append(words, word), used+width+1
	}
	emit()
}

// table prints rows as kubectl does. header may be nil.
func (p *page) table(header []string, rows [][]cell) {
	for _, line := range p.layOut(header, rows) {
		p.write(line)
	}
}

// tableWithProse prints a table whose last column is prose. Unless the style is wide, it is wrapped,
// beneath its row if there is no room beside it.
func (p *page) tableWithProse(header []string, rows [][]cell, prose []string) {
	const placeholder = "*"
	for i := range rows {
		rows[i] = append(rows[i], cell{plain(placeholder)})
	}
	lines := p.layOut(header, rows)
	first := len(lines) - len(rows)
	for _, line := range lines[:first] {
		p.write(line)
	}
	for i, line := range lines[first:] {
		line = strings.TrimSuffix(line, placeholder)
		if whole := line + p.paint(plain(prose[i])); p.Wide || prose[i] == "" || twwidth.Width(whole) <= p.Width {
			p.write(strings.TrimRight(whole, " "))
			continue
		}
		if p.Width-twwidth.Width(line) < minProse {
			p.write(strings.TrimRight(line, " "))
			line = strings.Repeat(" ", p.Width/4) + "↳ "
		}
		p.hang(line, plain(prose[i]))
	}
}

// layOut returns a table's lines: the header, unless it is left out, and then one for each row.
func (p *page) layOut(header []string, rows [][]cell) []string {
	var buffer bytes.Buffer
	table := tablewriter.NewTable(&buffer,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithRowAlignment(tw.AlignLeft),
		tablewriter.WithTrimSpace(tw.Off),
	)
	if header != nil && !p.NoHeaders {
		titles := make([]span, len(header))
		for i, title := range header {
			titles[i] = bold(title)
		}
		rows = append([][]cell{cells(titles...)}, rows...)
	}
	for _, row := range rows {
		painted := make([]string, len(row))
		for i, c := range row {
			painted[i] = p.paint(c...)
		}
		p.err = cmp.Or(p.err, table.Append(painted))
	}
	p.err = cmp.Or(p.err, table.Render())
	lines := make([]string, 0, len(rows))
	for line := range strings.Lines(buffer.String()) {
		// The library pads the last cell too, and resets the colour after that.
		lines = append(lines, strings.TrimRight(strings.TrimSuffix(line, " \x1b[0m\n"), " \n"))
	}
	return lines
}
