package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// rootCause returns the verdict for the first finding in rank. It is zero if no finding says that something is wrong.
func rootCause(findings []Finding) Verdict {
	if len(findings) == 0 {
		return Verdict{}
	}
	f := slices.MinFunc(findings, func(a, b Finding) int { return a.Rank - b.Rank })
	if f.Basis == string(analysis.Resolved) && f.Severity != Error || f.Rule == string(analysis.NoOwner) {
		return Verdict{}
	}
	cause := text.FirstSentence(f.Message)
	if f.Basis == string(analysis.Inferred) && !strings.Contains(f.Summary+cause, "probably") {
		cause += " (inferred)"
	}
	return Verdict{Text: text.Sentence(f.Summary + ": " + cause), ID: f.ID}
}

// noCause returns the verdict of a diagnosis that has no root cause.
func noCause(r *Report) Verdict {
	looked, isOpen := r.Checked.String(), len(r.Unchecked) > 0
	var words string
	switch {
	case r.Checked == Checked{} && isOpen:
		return Verdict{Text: "No object was checked, and not everything could be read."}
	case r.Checked == Checked{}:
		return Verdict{Text: "No objects were found to check."}
	case r.Checked.Objects == 0 && !isOpen:
		words = "No known error of ownership or reconciliation was found in " + looked
	case len(r.Targets)+len(r.Notes)+len(r.Findings) > 0 || r.Checked.Objects == 0:
		words = "No cause of a problem was found in " + looked
	default:
		words = "No problems found in " + looked
	}
	if isOpen {
		words += ", but not everything could be checked"
	}
	return Verdict{Text: words + "."}
}

// String lists the objects, references, logs and audit events of a diagnosis.
func (c Checked) String() string {
	var looked []string
	if c.Objects > 0 || c.Logs+c.AuditEvents == 0 {
		looked = []string{text.Count(c.Objects, "object"), text.Count(c.References, "owner reference")}
	}
	if c.Logs > 0 {
		looked = append(looked, text.Count(c.Logs, "log"))
	}
	if c.AuditEvents > 0 {
		looked = append(looked, text.Count(c.AuditEvents, "audit event"))
	}
	return text.List(looked, len(looked))
}

// Omit takes out the findings that are known, and gives the verdict to the first that is left.
func (r *Report) Omit(known func(Finding) bool) {
	r.Findings = slices.DeleteFunc(r.Findings, known)
	if r.Verdict.ID != "" {
		r.Verdict = cmp.Or(rootCause(r.Findings), Verdict{Text: "No new problems found."})
	}
}
