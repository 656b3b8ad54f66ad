package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Diagnosis prints the verdict, the graph of named objects, the findings, and what was not checked.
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
	var looked []string
	if r.Checked.Objects > 0 || r.Checked.Logs+r.Checked.AuditEvents == 0 {
		looked = []string{text.Count(r.Checked.Objects, "object"), text.Count(r.Checked.References, "owner reference")}
	}
	if r.Checked.Logs > 0 {
		looked = append(looked, text.Count(r.Checked.Logs, "log"))
	}
	if r.Checked.AuditEvents > 0 {
		looked = append(looked, text.Count(r.Checked.AuditEvents, "audit event"))
	}
	groups := p.fold(r.Findings)
	switch quiet := len(r.Findings)+len(r.Unchecked) == 0; {
	case quiet && r.Checked == diagnose.Checked{}:
		p.wrap(nil, yellow("No objects were found to check."))
	case len(r.Findings) == 0 && r.Checked.Objects == 0 && r.Checked.AuditEvents > 0 && !quiet:
		p.wrap(nil, yellow("No cause was found in "+looked[0]+", but they do not show everything."))
	case len(r.Findings) == 0 && r.Checked == diagnose.Checked{}:
		p.wrap(nil, yellow("No object was checked, and not everything could be read."))
	case quiet && r.Checked.Objects == 0:
		p.wrap(nil, plain("No known error of ownership or reconciliation was found in "+looked[0]+"."))
	default:
		p.verdict(r, groups, "in "+text.List(looked, len(looked)))
	}
	p.notes(r.Notes)
	p.statuses(r)
	if len(r.Targets) > 0 && len(r.References) > 0 {
		p.graph(r.Targets, r.References)
	}
	p.findings(groups)
	p.unchecked(r.Unchecked)
}

// verdict names the worst cause, or says what a clean result covers.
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
	case parts != nil:
		worst := groups[0][0]
		p.wrap(nil, severitySpan(worst.Severity, text.Sentence(worst.Summary+": "+firstSentence(worst.Message))))
		if counts[diagnose.Error]+counts[diagnose.Warning] > 1 {
			p.wrap(nil, plain("Found "+strings.Join(parts, " and ")+" "+looked+"."))
		}
	case len(groups) > 0 && groups[0][0].Basis != "resolved" && groups[0][0].Rule != "no-owner":
		p.wrap(nil, yellow(text.Sentence(groups[0][0].Summary+": "+firstSentence(groups[0][0].Message))))
		if groups[0][0].Rule != "object-deleted" {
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

// firstSentence does not end inside quotes, where the words are not ours.
func firstSentence(message string) string {
	const most = 240
	straight, curly := false, false
	for i, c := range message {
		switch {
		case c == '“' || c == '”':
			curly = c == '“'
		case c == '"' && !curly:
			straight = !straight
		case !straight && !curly && strings.HasPrefix(message[i:], ". "):
			return clipMiddle(message[:i], most)
		}
	}
	return clipMiddle(message, most)
}

// clipMiddle leaves out whole words, and keeps the end, where a wrapped error has its cause.
func clipMiddle(sentence string, most int) string {
	if len(sentence) <= most {
		return sentence
	}
	head, tail := sentence[:most/2], sentence[len(sentence)-most/2:]
	head, tail = head[:strings.LastIndexByte(head, ' ')+1], tail[max(strings.IndexByte(tail, ' '), 0):]
	return strings.ToValidUTF8(head+"…"+tail, "")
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
