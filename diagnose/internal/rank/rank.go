// Package rank is the only place where causes are compared.
//
// It goes by a stated order, and not by weights: the greatest impact; not explained by another finding; shown by
// the log that the user asks about; the best basis; the greatest depth; the earliest stage of a reconcile; began last.
package rank

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
)

// Ranked is a hypothesis that is reported.
type Ranked struct {
	evidence.Hypothesis
	// Follows is the finding that explains this one, or nil for a root cause.
	Follows *Ranked
	// isAskedFor is whether the user named no object, and gave a log that shows this.
	isAskedFor bool
}

// Order returns one finding for each fault, the root cause first. proved are the findings of the analyzers.
func Order(subjects []*evidence.Subject, proved []analysis.Finding, hypotheses []evidence.Hypothesis) []*Ranked {
	all := enter(subjects, proved, hypotheses)
	bySubject := map[*evidence.Subject][]*Ranked{}
	for _, r := range all {
		bySubject[r.Subject] = append(bySubject[r.Subject], r)
	}
	for _, r := range all {
		if r.Subject != nil {
			r.Follows = explanation(r, bySubject)
		}
	}
	for _, r := range all { // Finding the cause never lowers the severity.
		if root := r.root(); r.Worse(root.Finding) {
			root.Severity = r.Severity
		}
		if r.Follows != nil && r.isSilentDeletion() { // A restart is only for a silence that nothing explains.
			r.Remedies = slices.DeleteFunc(slices.Clone(r.Remedies), func(fix analysis.Remedy) bool { return fix.Action != nil && fix.Action.Verb == action.Restart })
		}
	}
	all = merge(slices.DeleteFunc(all, (*Ranked).saysNothingMore))
	slices.SortStableFunc(all, compare)
	return all
}

func enter(subjects []*evidence.Subject, proved []analysis.Finding, hypotheses []evidence.Hypothesis) (all []*Ranked) {
	byObject := map[analysis.Object]*evidence.Subject{}
	for _, s := range subjects {
		byObject[s.Place.Object] = s
	}
	for _, f := range proved {
		h := evidence.Hypothesis{Finding: f, Subject: byObject[f.Object]}
		switch f.Rule {
		case analysis.DeletionBlocked:
			h.Depth = evidence.Failure
		case analysis.NoOwner:
			h.Depth = evidence.Symptom
		}
		all = append(all, &Ranked{Hypothesis: h})
	}
	for _, h := range hypotheses {
		h.Finding = h.Settled()
		all = append(all, &Ranked{Hypothesis: h})
	}
	isNamed := slices.ContainsFunc(subjects, func(s *evidence.Subject) bool { return s.Role == evidence.Named })
	for _, r := range all {
		r.isAskedFor = !isNamed && r.Count > 0 && r.File != ""
	}
	return all
}

func (r *Ranked) saysNothingMore() bool {
	return r.Follows != nil && (r.Depth == evidence.Symptom || r.Follows.Replaces && r.Follows.accountsFor(r))
}

// accountsFor reports whether the effect only quotes an error that r has a cause for.
func (r *Ranked) accountsFor(effect *Ranked) bool {
	return effect.Explains == nil && slices.ContainsFunc(effect.For, func(f *evidence.Fact) bool { return slices.Contains(r.Explains, f) })
}

func (r *Ranked) root() *Ranked {
	for r.Follows != nil {
		r = r.Follows
	}
	return r
}

// explanation returns the best finding that accounts for r, among those of its subject and of all that the subject waits for.
func explanation(r *Ranked, bySubject map[*evidence.Subject][]*Ranked) (best *Ranked) {
	for s, way := range upstream(r.Subject) {
		for _, other := range bySubject[s] {
			if other.root() != r && explains(other, r, way) && (best == nil || cmp.Or(compare(other, best), strings.Compare(other.Summary, best.Summary)) < 0) {
				best = other
			}
		}
	}
	return best
}

// way is how one subject is reached from another.
type way uint8

const (
	itself way = iota
	asInput
	asDependent
)

func upstream(from *evidence.Subject) map[*evidence.Subject]way {
	ways := map[*evidence.Subject]way{from: itself}
	for queue := []*evidence.Subject{from}; len(queue) > 0; queue = queue[1:] {
		reach := func(s *evidence.Subject, w way) {
			if _, seen := ways[s]; s != nil && !seen {
				ways[s], queue = max(w, ways[queue[0]]), append(queue, s)
			}
		}
		for _, link := range queue[0].Links {
			switch link.Relation {
			case evidence.Names, evidence.Awaits, evidence.Mentions, evidence.Mounts, evidence.ReadsAtStart:
				reach(link.To, asInput)
			case evidence.Labels:
				reach(link.To, asDependent)
			}
		}
		for _, d := range queue[0].Dependents {
			reach(d, asDependent)
		}
	}
	return ways
}

func explains(cause, effect *Ranked, w way) bool {
	if cause.accountsFor(effect) {
		return true
	}
	isAwaited := w == asInput && cause.Severity != analysis.Info
	isWeak := cause.Depth == evidence.Symptom && (w == itself || effect.Worse(cause.Finding) && !isAwaited)
	if cause.Depth == evidence.Aside || cause.Basis == analysis.Resolved || isWeak {
		return false
	}
	switch {
	case effect.Depth == evidence.Symptom: // A dependent that fails does not keep a controller from seeing a change.
		return w != asDependent || effect.Stage > evidence.AtWatch
	case effect.Depth != evidence.Failure || cause.Depth == evidence.Symptom:
		return false
	case w == itself:
		return cause.Depth == evidence.Cause && (cause.Stage == evidence.AtController && cause.Basis != analysis.Inferred || effect.isSilentDeletion())
	}
	return w == asInput || effect.repeats(cause) || cause.lacksInput() && effect.Rule == analysis.ReconcileFailing
}

// lacksInput reports whether r is about a missing input, with or without an error that says so.
func (r *Ranked) lacksInput() bool {
	return r.Rule == analysis.InputMissing || r.Rule == analysis.ReconcileFailing && r.Stage == evidence.AtInputs
}

// isSilentDeletion reports whether r says that a deletion waits, with no error to say why.
func (r *Ranked) isSilentDeletion() bool { return r.Rule == analysis.DeletionBlocked && r.SeenIn == "" }

// repeats reports whether the errors of an owner only pass on the trouble of a dependent.
func (r *Ranked) repeats(dependent *Ranked) bool {
	return r.Rule != analysis.DeletionBlocked && slices.ContainsFunc(r.For, func(f *evidence.Fact) bool {
		words := strings.ToLower(f.Quote.String())
		namesKind := strings.Contains(words, strings.ToLower(dependent.Subject.Type.Kind))
		return f.Kind == evidence.Error && (namesKind || dependent.Rule == analysis.DependentUnhealthy && knowledge.AboutPods.Match(words))
	})
}

// merge makes one finding of those that are one fault, reached in several ways. The first of the most severe stands for all.
func merge(all []*Ranked) (merged []*Ranked) {
	type fault struct {
		rule analysis.Rule
		key  string
	}
	kept, into := map[fault]*Ranked{}, map[*Ranked]*Ranked{}
	for _, r := range all {
		first := kept[fault{r.Rule, r.Key}]
		if first == nil || r.Key == "" {
			kept[fault{r.Rule, r.Key}], into[r], merged = r, r, append(merged, r)
			continue
		}
		if into[r] = first; r.Worse(first.Finding) {
			first.Hypothesis = r.Hypothesis
		}
		if first.Stage == evidence.NoStage {
			first.Stage, first.Because = r.Stage, r.Because
		}
	}
	roots := map[*Ranked]*Ranked{}
	for _, r := range merged {
		roots[r] = into[r.root()]
	}
	for _, r := range merged {
		if r.Follows = roots[r]; r.Follows == r || roots[r.Follows] == r {
			r.Follows = nil
		}
	}
	return merged
}

func compare(a, b *Ranked) int {
	return cmp.Or(
		a.Impact()-b.Impact(),
		last(a.Depth == evidence.Aside || a.Basis == analysis.Resolved)-last(b.Depth == evidence.Aside || b.Basis == analysis.Resolved),
		last(a.Follows != nil)-last(b.Follows != nil),
		last(!a.isAskedFor)-last(!b.isAskedFor),
		last(a.Depth == evidence.Symptom)-last(b.Depth == evidence.Symptom),
		last(a.isInferred())-last(b.isInferred()),
		cmp.Compare(a.Depth, b.Depth),
		cmp.Compare(a.Stage, b.Stage),
		b.Began.Compare(a.Began),
		analysis.Pages()[a.Rule].Order-analysis.Pages()[b.Rule].Order,
		analysis.CompareObjects(a.Object, b.Object),
	)
}

// isInferred reports whether r rests on a comparison. A finding of the analyzers that infers a detail does not.
func (r *Ranked) isInferred() bool {
	return r.Basis == analysis.Inferred && r.Stage != evidence.NoStage && len(r.Explains) == 0
}

// last is the sort key that puts what it is true of after the rest.
func last(is bool) int {
	if is {
		return 1
	}
	return 0
}

// ByStage returns the errors and warnings that show a stage of the reconcile of s to fail.
func ByStage(s *evidence.Subject, ranked []*Ranked) map[evidence.Stage][]*Ranked {
	failing, ways := map[evidence.Stage][]*Ranked{}, upstream(s)
	for _, r := range ranked {
		w, concerns := ways[r.Subject]
		if stage := [...]evidence.Stage{itself: r.Stage, asInput: evidence.AtInputs, asDependent: evidence.AtDependents}[w]; concerns && stage != evidence.NoStage &&
			r.Severity != analysis.Info {
			failing[stage] = append(failing[stage], r)
		}
	}
	return failing
}
