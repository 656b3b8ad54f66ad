package status

import (
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
)

// Advice is what is known about an error that has no rule of its own. It is zero for one that is not known.
type Advice struct {
	// Class is the entry of knowledge. Meaning is sentences with no last full stop, or "".
	Class, Meaning string
	Remedies       []analysis.Remedy
	// AssumesOldCRD is whether the remedy helps only if the CRD was not applied with the operator.
	AssumesOldCRD bool
}

// ApplyCRDs is the advice for CRDs that do not fit the operator.
const ApplyCRDs = "Apply the CRDs that belong to this release of the operator. Helm does not upgrade CRDs."

// Advise explains a common error from its words alone.
func Advise(message string) Advice {
	known, _ := knowledge.Error(message)
	advice := Advice{Class: known.ID, Meaning: known.Meaning}
	for _, r := range known.Remedies {
		advice.Remedies = append(advice.Remedies, analysis.Remedy{Title: r.Title, Summary: r.Steps, Risk: analysis.Risk(r.Risk)})
		advice.AssumesOldCRD = advice.AssumesOldCRD || r.Assumes == knowledge.OldCRD
	}
	return advice
}

// On returns f with the meaning after its message, and the remedies in place of its first. It returns f as it is for no advice.
func (a Advice) On(f analysis.Finding) analysis.Finding {
	if a.Meaning != "" {
		f.Message += ". " + a.Meaning
	}
	if a.Remedies != nil {
		f.Remedies = slices.Concat(a.Remedies, f.Remedies[min(len(f.Remedies), 1):])
	}
	return f
}

// Deletes reports whether a remedy is not safe. Such advice is only for an error that is surely about the object.
func (a Advice) Deletes() bool {
	return slices.ContainsFunc(a.Remedies, func(r analysis.Remedy) bool { return r.Risk != analysis.Safe })
}
