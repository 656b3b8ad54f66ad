package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// shownPerCause is how many findings of one cause have their edge and their command printed.
const shownPerCause = 3

// Diagnosis prints the verdict, the graph, the findings, their remedies, and what was not checked.
func Diagnosis(w io.Writer, r *diagnose.Report, style Style) error {
	p := newPage(w, style)
	var looked []string
	if r.Checked.Objects > 0 || r.Checked.Logs == 0 {
		looked = []string{text.Count(r.Checked.Objects, "object"), text.Count(r.Checked.References, "reference")}
	}
	if r.Checked.Logs > 0 {
		looked = append(looked, text.Count(r.Checked.Logs, "log"))
	}
	switch quiet := len(r.Findings)+len(r.Unchecked) == 0; {
	case quiet && r.Checked == diagnose.Checked{}:
		p.wrap(nil, yellow("No objects were found to check."))
	case len(r.Findings) == 0 && r.Checked == diagnose.Checked{}:
		p.wrap(nil, yellow("No object was checked, and not everything could be read."))
	case quiet && r.Checked.Objects == 0:
		p.wrap(nil, plain("No known error of ownership or reconciliation was found in "+looked[0]+"."))
	default:
		p.verdict(r, "in "+text.List(looked, len(looked)))
	}
	for _, o := range r.Terminating {
		p.wrap(nil, yellow(o.String()+" is terminating, but not yet for long. To see what it waits for, add --stuck-after=0s."))
	}
	groups := p.fold(r.Findings)
	p.graph(r.Targets, shownReferences(r, groups))
	p.findings(groups)
	p.unchecked(r.Unchecked)
	return p.flush()
}

// verdict is the first line. looked says what a clean result covers.
func (p *page) verdict(r *diagnose.Report, looked string) {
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
	verdict := green("No problems found " + looked + ".")
	switch total := counts[diagnose.Error] + counts[diagnose.Warning]; {
	case total == 1:
		verdict = severitySpan(r.Findings[0].Severity, parts[0]+": "+r.Findings[0].Summary+".")
	case total > 1:
		verdict = severitySpan(r.Findings[0].Severity, strings.Join(parts, " and ")+" "+looked+".")
	case len(r.Unchecked) == 0 && len(r.Findings) > 0:
		verdict = green("No problem that was found " + looked + " still holds.")
	case len(r.Unchecked) > 0:
		verdict = yellow("No problems found " + looked + ", but not everything could be checked.")
	}
	p.wrap(nil, verdict)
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

// group is findings of one cause.
type group []diagnose.Finding

func (g group) shown() group { return g[:min(len(g), shownPerCause)] }

func (p *page) fold(findings []diagnose.Finding) []group {
	var groups []group
	byCause := map[string]int{}
	for _, f := range findings {
		key := string(f.Severity) + f.Cause
		if i, ok := byCause[key]; ok && !p.Wide {
			groups[i] = append(groups[i], f)
		} else {
			byCause[key], groups = len(groups), append(groups, group{f})
		}
	}
	return groups
}

// shownReferences leaves out of a sweep's graph the edges of findings that are only counted.
func shownReferences(r *diagnose.Report, groups []group) []diagnose.Reference {
	if len(r.Targets) > 0 {
		return r.References
	}
	folded, room := map[diagnose.Object]bool{}, map[diagnose.Object]int{}
	for _, g := range groups {
		for _, f := range g.shown() {
			room[f.Object]++
		}
		for _, f := range g[len(g.shown()):] {
			folded[f.Object] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(r.References), func(ref diagnose.Reference) bool {
		room[ref.Dependent]--
		return folded[ref.Dependent] && room[ref.Dependent] < 0
	})
}

// findings prints the table and, below it, the remedies that it numbers.
func (p *page) findings(groups []group) {
	if len(groups) == 0 {
		return
	}
	var remedies remedyList
	header := []string{"SEVERITY", "RULE", "NAMESPACE", "OBJECT", "FIX"}
	if p.Wide {
		header = append(header, "FILE", "PROBLEM", "CONSEQUENCE")
	}
	rows := make([][]cell, len(groups))
	for i, g := range groups {
		f := g[0]
		object := cmp.Or(f.Object.String(), "-")
		if len(g) > 1 {
			object += fmt.Sprintf(" and %d more", len(g)-1)
		}
		rows[i] = cells(severitySpan(f.Severity, string(f.Severity)), plain(f.Rule), plain(g.namespace()), bold(object), plain(remedies.add(g)))
		if p.Wide {
			var effects []string
			for _, d := range consequences(f) {
				effects = append(effects, d.label+": "+d.text)
			}
			rows[i] = append(rows[i], cells(plain(cmp.Or(position(f), "-")), plain(f.Message), plain(cmp.Or(strings.Join(effects, "; "), "-")))...)
		}
	}
	p.section()
	lines := p.layOut(header, rows)
	first := len(lines) - len(groups)
	for i, line := range lines {
		if i > first && !p.Wide {
			p.section()
		}
		if p.write(line); i >= first && !p.Wide {
			p.details(groups[i-first])
		}
	}
	p.remedies(remedies)
}

func (g group) namespace() string {
	namespaces := map[string]bool{}
	for _, f := range g {
		namespaces[f.Object.Namespace] = true
	}
	if len(namespaces) > 1 {
		return "(" + strconv.Itoa(len(namespaces)) + ")"
	}
	return cmp.Or(g[0].Object.Namespace, "-")
}

type detail struct{ label, text string }

func consequences(f diagnose.Finding) []detail {
	c := f.Consequences
	all := []detail{{"collector", c.Collector}, {"controller", c.Controller}, {"admission", c.Admission}}
	return slices.DeleteFunc(all, func(d detail) bool { return d.text == "" })
}

func position(f diagnose.Finding) string {
	if f.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

func basis(f diagnose.Finding) string {
	if f.Count == 0 {
		return ""
	}
	return "logged " + text.Count(f.Count, "time") + map[string]string{
		"proved": "; proved by the objects", "inferred": "; the cause is inferred", "logged": "; not confirmed by any object",
	}[f.Basis]
}

// details prints a row's long columns beneath it, where they have the width to be read.
func (p *page) details(g group) {
	f := g[0]
	details := append([]detail{{"file", position(f)}, {"problem", f.Message}, {"basis", basis(f)}}, consequences(f)...)
	var others []string
	for i, other := range g[1:] {
		if other.Object != g[i].Object {
			others = append(others, other.Object.String())
		}
	}
	if others != nil {
		details = append(details, detail{"likewise", text.List(others, shownPerCause-1)})
	}
	for _, d := range details {
		if d.text != "" {
			p.wrap([]span{faint(fmt.Sprintf("  %-12s", d.label+":"))}, plain(d.text))
		}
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
