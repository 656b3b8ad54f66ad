package analysis

import (
	_ "embed"
	"strings"
	"sync"
)

// Rule is the ID of a kind of finding. It never changes.
type Rule string

// The rules. rules.md has the page of each.
const (
	OwnerWrongGroup      Rule = "owner-wrong-group"
	OwnerVersionUnserved Rule = "owner-version-unserved"
	OwnerKindMisspelled  Rule = "owner-kind-misspelled"
	OwnerKindUnknown     Rule = "owner-kind-unknown"
	OwnerMissing         Rule = "owner-missing"
	OwnerRecreated       Rule = "owner-recreated"
	OwnerMisnamed        Rule = "owner-misnamed"
	OwnerCrossNamespace  Rule = "owner-cross-namespace"
	OwnerScope           Rule = "owner-scope"
	OwnerCycle           Rule = "owner-cycle"
	ReferenceInvalid     Rule = "reference-invalid"

	FinalizersForbidden Rule = "finalizers-forbidden"
	DeleteForbidden     Rule = "delete-forbidden"
	WriteForbidden      Rule = "write-forbidden"
	WatchForbidden      Rule = "watch-forbidden"
	SubjectMissing      Rule = "subject-missing"

	RequestWrongNamespace Rule = "request-wrong-namespace"
	RequestNotSent        Rule = "request-not-sent"
	PredicateBypassed     Rule = "predicate-bypassed"
	MapperStale           Rule = "mapper-stale"
	KindUnmapped          Rule = "kind-unmapped"
	OwnerConflict         Rule = "owner-conflict"

	DeletionBlocked     Rule = "deletion-blocked"
	DeletionIgnored     Rule = "deletion-ignored"
	APIUnavailable      Rule = "api-unavailable"
	CollectorHalted     Rule = "collector-halted"
	ControllerDown      Rule = "controller-down"
	ControllerMissing   Rule = "controller-missing"
	NotReconciled       Rule = "not-reconciled"
	ReconcileFailing    Rule = "reconcile-failing"
	StatusNotServed     Rule = "status-not-served"
	DependentUnhealthy  Rule = "dependent-unhealthy"
	InformerStuck       Rule = "informer-stuck"
	CacheFiltered       Rule = "cache-filtered"
	WatchMissing        Rule = "watch-missing"
	OwnerNotController  Rule = "owner-not-controller"
	RequestEmpty        Rule = "request-empty"
	UpdatesFiltered     Rule = "updates-filtered"
	FinalizerNotRemoved Rule = "finalizer-not-removed"
	ReconcileLoop       Rule = "reconcile-loop"
	WritersConflict     Rule = "writers-conflict"
	ObjectDeleted       Rule = "object-deleted"
	Orphaned            Rule = "orphaned"
	NoOwner             Rule = "no-owner"

	InputMissing     Rule = "input-missing"
	InputChanged     Rule = "input-changed"
	ChangeNotApplied Rule = "change-not-applied"
	DependentMissing Rule = "dependent-missing"
	ReconcileStuck   Rule = "reconcile-stuck"
	WebhookDown      Rule = "webhook-down"
)

// Page explains a rule.
type Page struct {
	Rule         Rule
	Severity     Severity
	Summary, Doc string
	// Order is its place in the catalogue.
	Order int
}

// rulesText has a section for each rule: "## ID", a line "SEVERITY: summary", and the rest.
//
//go:embed rules.md
var rulesText string

// Catalogue returns the page of every rule. A cause comes before its symptoms, and loss of data first.
func Catalogue() []Page {
	var pages []Page
	for _, section := range strings.Split("\n"+rulesText, "\n## ")[1:] {
		id, rest, _ := strings.Cut(section, "\n")
		headline, doc, _ := strings.Cut(rest, "\n")
		severity, summary, _ := strings.Cut(headline, ": ")
		pages = append(pages, Page{Rule(id), Severity(severity), summary, strings.TrimSpace(doc), len(pages)})
	}
	return pages
}

// Pages returns the catalogue by rule.
var Pages = sync.OnceValue(func() map[Rule]Page {
	byRule := map[Rule]Page{}
	for _, page := range Catalogue() {
		byRule[page.Rule] = page
	}
	return byRule
})
