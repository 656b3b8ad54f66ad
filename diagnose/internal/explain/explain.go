// Package explain turns a [evidence.Case] into hypotheses. It does no I/O and has no clock of its own. Every explainer
// runs on every subject, and none looks at what another found: package rank compares them.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
)

type (
	hypothesis = evidence.Hypothesis
	subject    = evidence.Subject
	fact       = evidence.Fact
)

// explainer returns what may be wrong with one subject.
type explainer func(*evidence.Case, *subject) []hypothesis

// explainers has a row for each stage of a reconcile.
var explainers = [][]explainer{
	evidence.AtController: {controllerDown, controllerMissing, controllerBlocked, stoodDown, startedBeforeItsCRD, twoInstallations, outages},
	evidence.AtWatch: {
		paused, outOfScope, deselected, ofAnotherClass, unselected, skipped, unhandled, notInjected, neglected, neverStarted, unwatchedDependents,
	},
	evidence.AtReconcile: {
		knownErrors, unknownErrors, notReady, workerHangs, unfinished, loops, recreations, rewrites, repeatedWrites, pileOfDependents,
		loopInEvents, pileOfPods, keepsReplacing, repeatedRollouts, neverFinishes, stalePhase, needlessRollout,
		failingNeighbour, finalizerOfOldRelease, finalizerWithoutMark,
	},
	evidence.AtInputs: {
		missingInputs, prunedInputs, lostRecords, emptySelectors, matchesElsewhere, lackedPorts, errorOlderThanInput, podsOlderThanInput,
		copyOlderThanInput, dataOlderThanSecret, recordedOldVersion, awaitedDeletions,
	},
	evidence.AtWrites: {
		denials, webhooksDown, mutatedUpdates, statusNotServed, storedAgainstSchema, droppedFromStatus, droppedFromSpec, filteredCache, unseenInput,
		againstAutoscaler, scaledUpAndDown, undoneRevision, prunedAndBack, recollections, putBack, rivalWrites, overwrittenInput, sharedOutput,
	},
	evidence.AtDependents: {
		notRunning, missingOutputs, missingBySiblings, valuesNotPassedOn, podsOnOldRevision, leftBehind, serviceWithoutPods, sharedDependent, takenOver,
		pausedWorkloads, selectorMissesDependents, tooFewPods, lostToCollector,
	},
}

// Hypotheses returns all that the evidence supports.
func Hypotheses(c *evidence.Case) (all []evidence.Hypothesis) {
	matters, neededBy := relevant(c)
	for _, s := range c.Subjects {
		for stage := 0; matters[s] && stage < len(explainers); stage++ {
			for _, explain := range explainers[stage] {
				for _, h := range explain(c, s) {
					h.Subject, h.Stage = s, cmp.Or(h.Stage, evidence.Stage(stage))
					h = withDifferences(s, withEditsJustBefore(s, withChangesJustBefore(c, s, h)))
					if h.Because = because(c, h); neededBy[s] != "" {
						h.Because = append(h.Because, neededBy[s])
					}
					all = append(all, h)
				}
			}
		}
	}
	return all
}

// relevant leaves out the inputs of objects that work: their trouble does not concern what was asked about.
// For each input that is left, neededBy has a sentence that says what it has to do with the question.
func relevant(c *evidence.Case) (matters map[*subject]bool, neededBy map[*subject]string) {
	matters, neededBy = map[*subject]bool{}, map[*subject]string{}
	var visit func(*subject)
	visit = func(s *subject) {
		if s == nil || matters[s] {
			return
		}
		matters[s] = true
		for _, link := range s.Links {
			if link.To == nil || s.Ready && !s.HasSymptom() && len(s.Errors()) == 0 {
				continue
			}
			if link.To.Role == evidence.Input && link.Field != "" && !matters[link.To] {
				neededBy[link.To] = fmt.Sprintf("%s names %s in %s, and probably waits for it.", s, link.To, link.Field)
			} else if link.Relation == evidence.Awaits && !matters[link.To] {
				neededBy[link.To] = fmt.Sprintf("It may belong to the same operator as %s, which no controller has seen.", s)
			}
			visit(link.To)
		}
	}
	for _, s := range c.Subjects {
		if s.Role != evidence.Input && (s.Role != evidence.Owner || s.Type.Custom()) {
			visit(s)
		}
	}
	return matters, neededBy
}

// about starts a hypothesis whose finding is about s itself.
func about(s *subject, rule analysis.Rule, summary string) hypothesis {
	return hypothesis{Finding: analysis.Finding{Rule: rule, Place: s.Place, Key: analysis.Key(s.Place.Object), Summary: summary}}
}

// inferred is about for a comparison, which is a warning unless it explains an error.
func inferred(s *subject, rule analysis.Rule, summary string) hypothesis {
	h := about(s, rule, summary)
	h.Basis, h.Severity = analysis.Inferred, analysis.Warning
	return h
}

func one(h hypothesis) []hypothesis { return []hypothesis{h} }

// seenIn returns h with the place where a fact was read.
func seenIn(h hypothesis, f *fact) hypothesis {
	h.SeenIn, h.Count = f.From.Where, f.Count
	if f.From.File != "" {
		h.File, h.Line = f.From.File, f.From.Line
	}
	h.For = append([]*fact{f}, h.For...)
	return h
}

// overdue reports whether s has a symptom that has outlasted the user's patience.
func overdue(c *evidence.Case, s *subject) bool { return s.HasSymptom() && c.Outlasted(s.WaitsSince()) }

// isLeftToDeletion reports whether the analyzer of deletions says why the finalizer of s stays.
func isLeftToDeletion(c *evidence.Case, s *subject) bool { return s.Cleanup != "" && overdue(c, s) }

// isAskedAbout reports whether s is worth a comparison even if it shows no symptom.
func isAskedAbout(s *subject) bool {
	return (s.Role == evidence.Named || s.Role == evidence.Owner) && !s.Terminating()
}

// present returns the facts that are not nil.
func present(facts ...*fact) (all []*fact) {
	for _, f := range facts {
		if f != nil {
			all = append(all, f)
		}
	}
	return all
}

// lastWrite returns the latest write of one part of s, such as "spec", or nil.
func lastWrite(s *subject, parts ...string) (last *fact) {
	for f := range s.Of(evidence.Write) {
		if slices.Contains(parts, f.Field) && (last == nil || f.Last.After(last.Last)) {
			last = f
		}
	}
	return last
}

// withChangesJustBefore adds the restarts and the rollouts of the controller that came close to the start of a fault.
func withChangesJustBefore(c *evidence.Case, s *subject, h hypothesis) hypothesis {
	const near, recent = 15 * time.Minute, 24 * time.Hour
	if s.Controller == nil || h.Depth == evidence.Aside {
		return h
	}
	began := cmp.Or(h.Began, s.WaitsSince())
	for _, f := range s.Controller.History {
		isNear := f.Last.Sub(began).Abs() < near
		// An error of the present process is as old as the process, at most.
		isOfThisRelease := f.Kind == evidence.Revision && h.Count > 0 && s.Controller.LogEnds.Sub(f.Last) < recent
		if f.Kind == evidence.Start || !isNear && !isOfThisRelease {
			continue
		}
		d := s.Definition
		leftCRDBehind := f.Kind == evidence.Revision && isUpgrade(f) && d != nil && f.Last.Sub(d.Changed) > time.Hour
		if leftCRDBehind && isNear && h.Basis == analysis.Inferred {
			h.Because = append(slices.Clip(h.Because), fmt.Sprintf("The CRD did not change with that upgrade. It was last changed %s.", c.Ago(d.Changed)))
			h.Remedies = append(slices.Clip(h.Remedies), analysis.Advice("apply the CRDs", status.ApplyCRDs))
		}
		if h.For = append(slices.Clip(h.For), f); isDowngrade(f) && h.Count > 0 {
			h.Remedies = slices.Insert(slices.Clip(h.Remedies), 0, analysis.Advice("undo the downgrade", fmt.Sprintf(
				"The controller was downgraded just before, and may not understand newer objects. If that was not intended, run %s again.", shortImage(f.Was))))
		}
	}
	return h
}

func isDowngrade(change *fact) bool {
	before, now := versionOf(change.Was), versionOf(change.Is)
	return before != nil && now != nil && now.LessThan(before)
}

// isUpgrade leaves out a patch release, which seldom changes a CRD.
func isUpgrade(change *fact) bool {
	before, now := versionOf(change.Was), versionOf(change.Is)
	return before != nil && now != nil && before.LessThan(now.WithPatch(0))
}

// versionOf returns nil for an image whose tag is no version.
func versionOf(image string) *version.Version {
	_, tag, _ := cutImage(image)
	v, _ := version.ParseGeneric(strings.TrimPrefix(tag, ":")) // It is nil on an error.
	return v
}
