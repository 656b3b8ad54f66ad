package diagnose

import (
	_ "embed"
	"strings"
	"sync"
)

// The IDs of the rules. rules.md explains each.
const (
	ownerWrongGroup      = "owner-wrong-group"
	ownerVersionUnserved = "owner-version-unserved"
	ownerKindMisspelled  = "owner-kind-misspelled"
	ownerKindUnknown     = "owner-kind-unknown"
	ownerMissing         = "owner-missing"
	ownerRecreated       = "owner-recreated"
	ownerMisnamed        = "owner-misnamed"
	ownerCrossNamespace  = "owner-cross-namespace"
	ownerScope           = "owner-scope"
	ownerCycle           = "owner-cycle"
	referenceInvalid     = "reference-invalid"

	finalizersForbidden = "finalizers-forbidden"
	deleteForbidden     = "delete-forbidden"
	writeForbidden      = "write-forbidden"
	watchForbidden      = "watch-forbidden"
	subjectMissing      = "subject-missing"

	requestWrongNamespace = "request-wrong-namespace"
	requestNotSent        = "request-not-sent"
	predicateBypassed     = "predicate-bypassed"
	mapperStale           = "mapper-stale"
	kindUnmapped          = "kind-unmapped"
	ownerConflict         = "owner-conflict"

	deletionBlocked = "deletion-blocked"
	deletionIgnored = "deletion-ignored"
	apiUnavailable  = "api-unavailable"
	collectorHalted = "collector-halted"
)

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

// rulesText has a section for each rule: "## ID", a line "SEVERITY: summary", and the rest.
//
//go:embed rules.md
var rulesText string

// Rules returns every rule, by family.
func Rules() []Rule {
	var rules []Rule
	for _, section := range strings.Split("\n"+rulesText, "\n## ")[1:] {
		id, rest, _ := strings.Cut(section, "\n")
		headline, doc, _ := strings.Cut(rest, "\n")
		severity, summary, _ := strings.Cut(headline, ": ")
		rules = append(rules, Rule{ID: id, Severity: Severity(severity), Summary: summary, Doc: strings.TrimSpace(doc)})
	}
	return rules
}

var catalogue = sync.OnceValue(func() map[string]Rule {
	byID := map[string]Rule{}
	for _, r := range Rules() {
		byID[r.ID] = r
	}
	return byID
})
