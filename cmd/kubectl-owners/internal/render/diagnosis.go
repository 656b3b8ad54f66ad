package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Diagnosis prints the verdict, the findings, and what was not checked. For named objects, the stages, the timeline and the graph follow.
func Diagnosis(fixes Offer) Printer {
	return func(w io.Writer, clean Report, style Style) error {
		p := newPage(w, style)
		p.fixes = fixes
		p.diagnosis(clean.Value())
		if fixes.Count > 1 || fixes.Count == 1 && p.Wide {
			p.offer(fmt.Sprintf("To apply the safe fix of %s:", text.Count(fixes.Count, "object")), fixes.All)
		}
		return p.flush()
	}
}

func (p *page) diagnosis(r *diagnose.Report) {
	groups := p.fold(r.Findings)
	switch {
	case r.Verdict.ID != "":
		p.verdict(r, groups, "in "+r.Checked.String())
	case len(r.Unchecked) > 0 || r.Checked == diagnose.Checked{}:
		p.wrap(nil, yellow(r.Verdict.Text))
	case len(r.Targets)+len(r.Notes) > 0 || r.Checked.Objects == 0:
		p.wrap(nil, bold(r.Verdict.Text))
	default:
		p.wrap(nil, green(r.Verdict.Text))
	}
	if r.Verdict.ID == "" { // They are then the best lead.
		p.notes(r.Notes)
	}
	p.findings(groups)
	if r.Verdict.ID != "" && r.Notes != nil {
		p.section()
		p.notes(r.Notes)
	}
	p.stages(r, groups)
	p.unchecked(r.Unchecked)
	p.timeline(r)
	p.histories(r)
	if len(r.Targets) > 0 && len(r.References) > 0 {
		p.graph(r.Targets, r.References)
	}
}

// verdict prints the root cause, or says what a clean result covers.
func (p *page) verdict(r *diagnose.Report, groups []group, looked string) {
	counts := map[diagnose.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	var parts []string
	for _, severity := range []diagnose.Severity{diagnose.Error, diagnose.Warning} {
		if counts[severity] > 0 {
			parts = append(parts, text.Count(counts[severity], string(severity)))
		}
	}
	switch {
	case r.Verdict.ID != "" && parts != nil:
		p.wrap(nil, severitySpan(groups[0][0].Severity, r.Verdict.Text))
		if counts[diagnose.Error]+counts[diagnose.Warning] > 1 && len(r.Targets) == 0 {
			p.wrap(nil, plain("Found "+strings.Join(parts, " and ")+" "+looked+"."))
		}
	case r.Verdict.ID != "":
		p.wrap(nil, yellow(r.Verdict.Text))
		if groups[0][0].Rule != "object-deleted" && groups[0][0].Role.File == "" {
			p.wrap(nil, plain("That is not yet an error, because it is younger than --stuck-after."))
		}
	case len(r.Unchecked) > 0:
		p.wrap(nil, yellow("No problems found "+looked+", but not everything could be checked."))
	case len(r.Findings) > 0:
		p.wrap(nil, green("No errors or warnings "+looked+"."))
	default:
		p.wrap(nil, green("No problems found "+looked+"."))
	}
}

func severitySpan(s diagnose.Severity, words string) span {
	switch s {
	case diagnose.Error:
		return red(words)
	case diagnose.Warning:
		return yellow(words)
	}
	return plain(words)
}

func (p *page) notes(notes []string) {
	for _, note := range notes {
		p.wrap(nil, yellow(note))
	}
}

// unchecked prints what could not be looked at, by reason.
func (p *page) unchecked(gaps []diagnose.Unchecked) {
	if len(gaps) == 0 {
		return
	}
	p.section()
	p.line(yellow("Not checked:"))
	for len(gaps) > 0 {
		reason := gaps[0].Reason
		var what []string
		for len(gaps) > 0 && gaps[0].Reason == reason {
			what, gaps = append(what, gaps[0].What), gaps[1:]
		}
		most := shownPerCause
		if p.Wide {
			most = len(what)
		}
		p.wrap([]span{plain("- ")}, plain(text.List(what, most)))
		p.wrap([]span{plain("  ")}, faint(reason))
	}
}
