package analysis

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Results is what was reported in a pass, less what the ignored rules reported.
type Results struct {
	Facts
	ignore []Rule
	faults [][]Finding // the reports of each fault
	byKey  map[findingKey]int

	mu   sync.Mutex
	gaps []source.Gap
}

type findingKey struct {
	rule Rule
	key  string
}

func (r *Results) add(findings ...Finding) {
	for _, f := range findings {
		key := findingKey{f.Rule, f.Key}
		switch i, seen := r.byKey[key]; {
		case slices.Contains(r.ignore, f.Rule):
		case seen && f.Key != "":
			r.faults[i] = append(r.faults[i], f)
		default:
			r.byKey[key], r.faults = len(r.faults), append(r.faults, []Finding{f})
		}
	}
}

func (r *Results) addGap(rule Rule, what string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.ignore, rule) {
		r.gaps = append(r.gaps, source.Gap{What: what, Reason: source.Reason(err)})
	}
}

// Gaps returns what could not be checked, with repeats.
func (r *Results) Gaps() []source.Gap { return r.gaps }

// Findings returns one finding for each fault: errors first, then by rule and object. Of several
// reports of a fault, the first of the most severe stands for all.
func (r *Results) Findings() []Finding {
	findings := make([]Finding, len(r.faults))
	for i, reports := range r.faults {
		f := slices.MinFunc(reports, func(a, b Finding) int { return a.Impact() - b.Impact() })
		f.Severity, f.Count, f.Edges = f.severity(), 0, nil
		for _, report := range reports {
			f.Count, f.Edges = f.Count+report.Count, append(f.Edges, report.Edges...)
			if f.File == "" {
				f.SeenIn = cmp.Or(f.SeenIn, report.SeenIn)
			}
		}
		findings[i] = f
	}
	orphans := map[Object]bool{}
	for _, f := range findings {
		if f.Rule == Orphaned {
			orphans[f.Object] = true
		}
	}
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Rule == NoOwner && orphans[f.Object] }) // The other says why.
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(a.Impact()-b.Impact(), cmp.Compare(a.Rule, b.Rule), CompareObjects(a.Object, b.Object))
	})
	return findings
}
