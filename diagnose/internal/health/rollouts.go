package health

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file holds a finding against the progress of the rollouts below its object.

// outdated adds to the finding for a broken Pod that its StatefulSet has a newer template. With ordered Pods, it waits for the Pod to be ready first.
func outdated(ctx context.Context, p *analysis.Pass, f analysis.Finding, n *graph.Node, s *status.Status) analysis.Finding {
	owner := controllerOf(n)
	if n.Type.GroupKind != kinds.Pod || owner == nil || owner.Type.GroupKind != kinds.StatefulSet {
		return f
	}
	set, err := analysis.GetAs[object.Workload](ctx, p.Read, analysis.Optional, source.KeyOf(owner.Object))
	if revision, latest := s.Marks()[appsv1.StatefulSetRevisionLabel], set.View.Status.UpdateRevision; err != nil || revision == "" || latest == "" || revision == latest {
		return f
	}
	f.Message += fmt.Sprintf(". %s has a newer template, but has not replaced this Pod. By default, it replaces none while one is not ready", owner)
	f.Remedies = append(f.Remedies, analysis.Remedy{
		Title: "delete the Pod", Risk: analysis.Deletes, Action: &action.Action{Verb: action.Delete, Target: action.TargetOf(n.Object)},
		Summary: "If the new template has the fix, delete the Pod. Its PVCs stay. What it keeps elsewhere, such as in an emptyDir, is DELETED.",
	})
	return f
}

var aboutPods = regexp.MustCompile(`(?i)\bpods?\b|replica|rollout|deadline|timed? ?out`)

// ifOutlived says so if an old error is about Pods, and all the object's workloads are ready by now.
func (e *exam) ifOutlived(ctx context.Context, f analysis.Finding, err workload.Evidence) analysis.Finding {
	runs := slices.ContainsFunc(e.node.SortedDependents(), func(edge *graph.Edge) bool {
		return edge.Dependent.Type.Group == "apps" && isWorkload(edge.Dependent.Type)
	})
	if runs && aboutPods.MatchString(err.Text) && len(e.unhealthy) == 0 && !e.rollingOut(ctx) {
		f.Message += fmt.Sprintf(". That was %s ago, and no workload of it is seen to lack a ready Pod now, so the status may be out of date", e.Age(err.Time))
		f.Remedies = slices.Insert(f.Remedies, 0, e.reconciled().Touch("See whether the error clears."))
	}
	return f
}

// heldBack returns a sentence if a StatefulSet of the object leaves it to others to replace its Pods, and some are old. Otherwise it returns "".
func (e *exam) heldBack(ctx context.Context) string {
	for _, edge := range e.node.SortedDependents() {
		if d := edge.Dependent; d.Type.GroupKind == kinds.StatefulSet {
			set, err := analysis.GetAs[object.Workload](ctx, e.Read, analysis.Optional, source.KeyOf(d.Object))
			if s := set.View.Status; err == nil && set.View.Spec.Strategy.Type == string(appsv1.OnDeleteStatefulSetStrategyType) && s.UpdateRevision != "" && s.UpdatedReplicas < s.Replicas {
				return fmt.Sprintf("%d of the %d Pods of %s have an old template. Its strategy is OnDelete, so they change only when they are deleted", s.Replicas-s.UpdatedReplicas, s.Replicas, d)
			}
		}
	}
	return ""
}
