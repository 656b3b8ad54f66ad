package render

import (
	"slices"
	"strings"
)

const (
	gutter   = 2  // between columns
	minProse = 32 // the narrowest column that is worth wrapping in
)

// cell is one table cell.
type cell []span

// row is one row of a table. Its prose is a last column that can be wrapped.
type row struct {
	cells []cell
	prose string
}

func cells(spans ...span) []cell {
	all := make([]cell, len(spans))
	for i := range spans {
		all[i] = spans[i : i+1]
	}
	return all
}

func (c cell) width() (width int) {
	for _, s := range c {
		width += widthOf(s.text)
	}
	return width
}

// withHeader puts a header before the rows, unless the style has none. A title beyond the cells is that of the prose.
func (p *page) withHeader(rows []row, titles ...string) []row {
	if p.NoHeaders || len(rows) == 0 {
		return rows
	}
	var header row
	for _, title := range titles {
		header.cells = append(header.cells, cell{bold(title)})
	}
	return append([]row{header}, rows...)
}

// columnWidths returns the width of each column's widest cell.
func columnWidths(rows []row) (widths []int) {
	for _, r := range rows {
		for i, c := range r.cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], c.width())
		}
	}
	return widths
}

func tableWidth(widths []int) int {
	total := -gutter
	for _, width := range widths {
		total += width + gutter
	}
	return total
}

// table prints rows as kubectl does. Unless the style is wide, a table that is too wide gets
// narrower columns, and the row of a cell that does not fit continues on the next line.
func (p *page) table(rows []row) {
	widths := columnWidths(rows)
	for over := tableWidth(widths) - p.Width; over > 0 && !p.Wide; over-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, r := range rows {
		if p.rails = ""; i+1 < len(rows) && !p.Wide {
			p.rails = railsAbove(rows[i+1])
		}
		var line cell
		moveTo := func(start, width int) {
			if used := line.width(); !p.Wide && (used > max(start-gutter, 0) || start+width > p.Width) {
				if used > 0 {
					p.line(line...)
				}
				line, start = nil, min(start, max(p.Width-width, gutter))
			}
			line = append(line, plain(strings.Repeat(" ", start-line.width())))
		}
		start := 0
		for i, c := range r.cells {
			if c.width() > 0 {
				moveTo(start, c.width())
				line = append(line, c...)
			}
			start += widths[i] + gutter
		}
		switch {
		case r.prose == "" && p.Wide:
			p.verbatim(line...)
		case r.prose == "":
			p.line(line...)
		case p.Wide:
			moveTo(start, 0)
			p.verbatim(append(line, plain(r.prose))...)
		case p.Width-start >= min(widthOf(r.prose), minProse):
			moveTo(start, 0)
			p.wrap(line, plain(r.prose))
		default:
			p.line(line...)
			p.wrap([]span{faint(strings.Repeat(" ", min(max(p.Width/8, widthOf(p.rails)+1), p.Width/2)) + "↳ ")}, plain(r.prose))
		}
	}
}
