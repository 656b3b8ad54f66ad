package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a custom resource that keeps its own replicas, and has too many or too few.

// selectorMissesDependents is for a controller that counts by a selector, and so does not count what it has made.
func selectorMissesDependents(c *evidence.Case, s *subject) []hypothesis {
	asked, err := strconv.Atoi(s.Value("spec.replicas"))
	if err != nil || !s.Type.Custom() || !overdue(c, s) || s.Terminating() {
		return nil
	}
	for f := range s.Fields("spec") {
		if f.Parent != "/spec/selector/matchLabels" {
			continue
		}
		labelled := slices.DeleteFunc(slices.Clone(s.Dependents), func(d *subject) bool { return d.Marks()[f.Name] == "" })
		if len(labelled) <= max(asked, 0) || slices.ContainsFunc(labelled, func(d *subject) bool { return d.Marks()[f.Name] == f.Value }) {
			continue
		}
		h := inferred(s, analysis.InputMissing, "the selector of "+s.String()+" matches none of its dependents")
		h.Identity, h.For = "spec.selector", present(s.Log.Repeated)
		h.Message = fmt.Sprintf("it asks for %s=%s, and %s has %s", text.Clip(f.Name), shortValue(redact.Value(f.Name, f.Value)),
			labelled[0], shortValue(redact.Value(f.Name, labelled[0].Marks()[f.Name])))
		h.Remedies = []analysis.Remedy{analysis.Advice("match the labels", "Correct spec.selector. Until then, the controller may keep creating more.")}
		return one(h)
	}
	return nil
}

// tooFewPods is for an object that owns its Pods with no workload between, and takes itself for done.
func tooFewPods(c *evidence.Case, s *subject) []hypothesis {
	if s.Role != evidence.Named || !isSettled(c, s) || !s.Ready || !s.SawAll && c.Live || !c.Outlasted(s.Written) || s.Has(`utoscal`) {
		return nil
	}
	isPod := func(d *subject) bool { return d.Type.GroupKind == kinds.Pod }
	pods := slices.DeleteFunc(slices.Clone(s.Dependents), func(d *subject) bool { return !isPod(d) })
	mayRunMore := slices.ContainsFunc(s.Dependents, func(d *subject) bool { return d.IsWorkload() || d.Type.Custom() })
	if len(pods) == 0 || mayRunMore || slices.ContainsFunc(pods, func(pod *subject) bool { return !pod.Ready }) {
		return nil
	}
	for f := range s.Fields("spec") {
		if asked, _ := strconv.Atoi(f.Value); f.Name != "replicas" || asked <= len(pods) || isTurnedOff(s, f) || strings.Count(f.Parent, "/") > 3 {
			continue
		}
		message := fmt.Sprintf("%s is %s, and it owns only %s", text.Clip(f.Path()), f.Value, text.Count(len(pods), "Pod"))
		h := dependentMissing(s, analysis.Object{Kind: kinds.Pod.Kind}, message)
		h.Began = s.Written
		return one(h)
	}
	return nil
}
