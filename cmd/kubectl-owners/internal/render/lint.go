package render

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Lint prints the findings in a source by their place, and with -o wide the controllers that were read.
func Lint(w io.Writer, clean Report, style Style) error {
	r := clean.Value()
	p := newPage(w, style)
	groups := p.foldSeverities(p.fold(r.Findings))
	switch files := text.Count(r.Checked.Files, "Go file"); {
	case len(r.Controllers) > 0:
		p.verdict(r, groups, "in "+text.Count(len(r.Controllers), "controller")+" and "+files)
	case r.Checked.Files > 0:
		p.verdict(r, groups, "in "+files)
	default:
		p.verdict(r, groups, "in the manifests")
	}
	p.notes(r.Notes)
	if p.Wide && len(r.Controllers) > 0 {
		p.section()
		p.table(p.withHeader(wiringRows(r.Controllers), "FOR", "AT", "WATCHES"))
	}
	if len(groups) > 0 {
		p.section()
		p.table(p.sourceOverview(groups))
	}
	for i, g := range groups {
		p.section()
		p.sourceDetails(i+1, g)
	}
	p.unchecked(r.Unchecked)
	return p.flush()
}

// foldSeverities makes one row of the errors and the warnings that one change fixes.
func (p *page) foldSeverities(groups []group) (folded []group) {
	for _, g := range groups {
		if i := slices.IndexFunc(folded, func(old group) bool { return old[0].Cause == g[0].Cause }); i >= 0 && !p.Wide {
			folded[i] = append(folded[i], g...)
		} else {
			folded = append(folded, g)
		}
	}
	return folded
}

func wiringRows(controllers []diagnose.ControllerStatus) (rows []row) {
	for _, c := range controllers {
		var watches []string
		for _, k := range c.Owns {
			watches = append(watches, "Owns("+k.Kind+")")
		}
		for _, k := range c.Watches {
			watches = append(watches, "Watches("+k.Kind+")")
		}
		rows = append(rows, row{cells(plain(cmp.Or(c.For.Kind, "?")), plain(fmt.Sprintf("%s:%d", c.File, c.Line))), cmp.Or(strings.Join(watches, " "), "-")})
	}
	return rows
}

// distinct returns each word that the findings give, once.
func (g group) distinct(word func(diagnose.Finding) string) (words []string) {
	for _, f := range g {
		if w := word(f); w != "" && !slices.Contains(words, w) {
			words = append(words, w)
		}
	}
	return words
}

// sourceOverview shortens the kind and the file name until the table fits. The details have both whole.
func (p *page) sourceOverview(groups []group) []row {
	const kindColumn, placeColumn, leastKind = 3, 4, 14
	build := func(kindRoom, placeRoom int) []row {
		rows := make([]row, len(groups))
		for i, g := range groups {
			f, more := g[0], ""
			if kinds := g.distinct(func(f diagnose.Finding) string { return f.Object.Kind }); len(kinds) > 1 {
				more = fmt.Sprintf(" +%d", len(kinds)-1)
			}
			rows[i].cells = cells(plain(strconv.Itoa(i+1)), severitySpan(f.Severity, string(f.Severity)), plain(f.Rule),
				plain(shorten(cmp.Or(f.Object.Kind, "-"), kindRoom-len(more))+more), plain(shorten(fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line), placeRoom)))
		}
		return p.withHeader(rows, "#", "SEVERITY", "RULE", "KIND", "AT")
	}
	const unlimited = 1 << 20
	rows := build(unlimited, unlimited)
	widths := columnWidths(rows)
	over := tableWidth(widths) - p.Width
	if over <= 0 || p.Wide {
		return rows
	}
	fromKind := max(min(over/2, widths[kindColumn]-leastKind), 0)
	return build(widths[kindColumn]-fromKind, widths[placeColumn]-(over-fromKind))
}

// firstOf shortens a long list.
func firstOf(items []string) []string {
	const most = 5
	if len(items) <= most+1 {
		return items
	}
	return append(items[:most], fmt.Sprintf("and %d more, which -o wide lists", len(items)-most))
}

func (p *page) sourceDetails(number int, g group) {
	f, heading := g[0], fmt.Sprintf("%d. ", number)
	label := func(word string) []span { return []span{faint(fmt.Sprintf("%*s%-8s", len(heading), "", word))} }
	p.wrap([]span{bold(heading)}, bold(text.Sentence(f.Summary)))
	list := func(word string, items []string) {
		for _, item := range firstOf(items) { // A path is never broken, so that a terminal can open it.
			p.verbatim(label(word)[0], plain(item))
			word = ""
		}
	}
	list("At:", g.distinct(func(f diagnose.Finding) string {
		return strings.TrimSpace(fmt.Sprintf("%s:%d %s", f.File, f.Line, f.Object.Kind))
	}))
	word := "Cause:"
	for _, cause := range firstOf(g.distinct(func(f diagnose.Finding) string { return text.Sentence(f.Message) })) {
		p.wrap(label(word), plain(cause))
		word = ""
	}
	list("Role:", g.distinct(func(f diagnose.Finding) string { return f.SeenIn }))
	if effects := p.effects(f); effects != "" {
		p.wrap(label("Effect:"), plain(effects))
	}
	indent := plain(strings.Repeat(" ", cell(label("")).width()+2))
	for i := range f.Remedies {
		remedy := func(f diagnose.Finding) diagnose.Remedy { return f.Remedies[min(i, len(f.Remedies)-1)] }
		word := [...]string{"Fix:", "Or:"}[min(i, 1)]
		for _, summary := range g.distinct(func(f diagnose.Finding) string { return remedy(f).Summary }) {
			p.wrap(label(word), plain(summary))
			same := slices.DeleteFunc(slices.Clone(g), func(f diagnose.Finding) bool { return remedy(f).Summary != summary })
			for _, code := range same.distinct(func(f diagnose.Finding) string { return remedy(f).Code }) {
				for line := range strings.Lines(code) {
					p.verbatim(indent, cyan(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
				}
			}
			word = "And:"
		}
	}
}
