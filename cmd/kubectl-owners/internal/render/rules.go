package render

import (
	"io"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

// Rules prints one line a rule.
func Rules(w io.Writer, rules []diagnose.Rule, style Style) error {
	p := newPage(w, style)
	rows := make([]row, len(rules))
	for i, r := range rules {
		rows[i] = row{cells(plain(r.ID), severitySpan(r.Severity, string(r.Severity))), r.Summary}
	}
	p.table(p.withHeader(rows, "RULE", "SEVERITY", "WHEN"))
	return p.flush()
}

// Rule explains one rule.
func Rule(w io.Writer, r diagnose.Rule, style Style) error {
	p := newPage(w, style)
	p.line(bold(r.ID), plain(" ("), severitySpan(r.Severity, string(r.Severity)), plain(")"))
	for paragraph := range strings.SplitSeq(r.Summary+"\n\n"+r.Doc, "\n\n") {
		p.section()
		p.wrap(nil, plain(strings.ReplaceAll(paragraph, "\n", " ")))
	}
	return p.flush()
}
