package diagnose

import "github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"

// Rule describes one kind of finding.
type Rule struct {
	// ID never changes.
	ID string `json:"id"`
	// Severity is the usual one. Doc says where a finding has another.
	Severity Severity `json:"severity"`
	// Summary is one sentence.
	Summary string `json:"summary"`
	// Doc is Markdown.
	Doc string `json:"doc"`
}

// Rules returns every rule. Those that mean loss of data come first, and a cause before its symptoms.
func Rules() []Rule {
	var rules []Rule
	for _, page := range analysis.Catalogue() {
		rules = append(rules, Rule{string(page.Rule), Severity(page.Severity), page.Summary, page.Doc})
	}
	return rules
}
