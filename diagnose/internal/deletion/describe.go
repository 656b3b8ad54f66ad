package deletion

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file puts the model's outcomes into words.

const nothingDeletes = "nothing deletes it"

func fateWord(f collector.Fate) string {
	return [...]string{collector.Kept: "kept", collector.Deleted: "deleted", collector.Held: "held", collector.Leaked: "leaked"}[f]
}

// goes reports whether an object is deleted: now, later or possibly.
func (s *simulation) goes(i int) bool {
	o := s.outcomes[i]
	return o.Fate == collector.Held || slices.Contains([]collector.Fate{o.Fate, o.Other, o.Eventually}, collector.Deleted)
}

// affectingTie returns a link to an object from one that goes.
func (s *simulation) affectingTie(i int) (tie, bool) {
	for _, t := range s.linkedFrom[s.nodes[i]] {
		if s.goes(t.from) {
			return t, true
		}
	}
	return tie{}, false
}

func (s *simulation) describe(ctx context.Context, i int) Outcome {
	n, o, found := s.nodes[i], s.outcomes[i], s.obstacles[i]
	out := Outcome{Object: analysis.ObjectOf(n.Object), Outcome: fateWord(o.Fate), Racy: o.Other != o.Fate, Reason: s.reason(i)}
	out.Refused = found.refusal != "" && n.IsTarget()
	if t, ok := s.affectingTie(i); ok && !s.goes(i) && found.refusal == "" {
		out.Reason, out.Breaks = s.survival(n, t), t.Relation == graph.User
	}
	if o.Fate == collector.Held {
		out.Hangs = found.hangs || found.hold == "" && o.WaitsFor != collector.Outside && s.outcomes[o.WaitsFor].Fate != collector.Held
		for _, finalizer := range found.finalizers {
			if r := s.absentRemover(ctx, n, finalizer); r.why != "" && !out.Hangs && !strings.HasSuffix(out.Reason, r.why) {
				out.Reason, out.Hangs = out.Reason+", and "+r.why, r.sure
			}
		}
	}
	if o.Fate == collector.Kept && o.Eventually == collector.Deleted {
		later := map[bool]string{true: "it is deleted when that webhook is back", false: "it is deleted when the wait ends"}[found.refusal != ""]
		out.Reason = strings.TrimPrefix(out.Reason+"; "+later, nothingDeletes+"; ")
	}
	for _, e := range n.References() {
		if at, ok := s.index[e.Owner]; ok && e.Controls() && e.State == graph.Found && o.Fate == collector.Deleted && !s.goes(at) && !e.Owner.Terminating() {
			out.Reason += "; " + e.Owner.String() + " may create it again"
		}
	}
	if out.Racy {
		out.Reason += "; may instead be " + fateWord(o.Other)
	}
	for _, link := range s.pass.Graph.Links(n) {
		if link.Relation == graph.Volume {
			out.Volume = link.To.Name
		}
	}
	out.LosesData, out.Size = s.loss(ctx, i)
	return out
}

// survival says what becomes of an object that stays when a linked one goes.
func (s *simulation) survival(n *graph.Node, t tie) string {
	other := s.nodes[t.from]
	switch volume, _ := s.pass.Graph.VolumeOf(n); {
	case t.Relation == graph.Volume && volume.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRecycle:
		return "its reclaim policy is Recycle, so its data is erased"
	case t.Relation == graph.Volume:
		return "its reclaim policy is Retain, so it is Released with its data"
	case t.Relation == graph.Claim && other.Type.GroupKind == kinds.StatefulSet:
		return other.String() + " retains its PVCs"
	case t.Relation == graph.Claim:
		return "it is bound to " + other.String()
	case n.Type.GroupKind == kinds.Pod:
		return "it needs " + other.String() + ", and cannot start again without it"
	case n.Type.GroupKind == kinds.Ingress && other.Type.GroupKind == kinds.Secret:
		return "it takes its TLS certificate from " + other.String()
	case n.Type.Namespaced && n.Type.GroupKind != kinds.Ingress:
		return "its Pods need " + other.String() + ", and cannot start without it"
	}
	return "it is served by " + other.String() + ", so the requests that it handles then fail"
}

// loss reports whether the data of a Secret, a volume or a snapshot is deleted. A PVC whose volume is not known counts.
func (s *simulation) loss(ctx context.Context, i int) (loses bool, size string) {
	n, g := s.nodes[i], s.pass.Graph
	switch n.Type.GroupKind {
	case kinds.Secret:
		return s.goes(i), ""
	case kinds.PV:
		volume, _ := g.VolumeOf(n)
		t, released := s.affectingTie(i)
		erased := released && t.Relation == graph.Volume && volume.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRecycle
		return erased || s.goes(i) && volume.Spec.ReclaimPolicy != corev1.PersistentVolumeReclaimRetain, volume.Spec.Capacity.String()
	case kinds.PVC:
		for _, link := range g.Links(n) {
			if volume, known := g.VolumeOf(link.To); known {
				return s.goes(i) && volume.Spec.ReclaimPolicy != corev1.PersistentVolumeReclaimRetain, volume.Spec.Capacity.String()
			}
		}
		if !s.goes(i) {
			return false, ""
		}
		claim, _ := analysis.GetAs[object.Claim](ctx, s.pass.Read, analysis.Optional, source.KeyOf(n.Object))
		return claim.View.Status.Phase != corev1.ClaimPending || claim.View.Spec.Volume != "", claim.View.Size()
	}
	return n.IsSnapshot() && s.goes(i) && !g.Retains(n), ""
}

func (s *simulation) reason(i int) string {
	n, o, home := s.nodes[i], s.outcomes[i], -1
	if o.Fate == collector.Kept {
		home = slices.IndexFunc(s.pass.Graph.Targets, func(target *graph.Node) bool { return isNamespace(target) && target.Name == n.Namespace })
	}
	switch {
	case o.Fate != collector.Deleted && s.obstacles[i].refusal != "" && !n.Terminating():
		return s.obstacles[i].refusal
	case o.Fate == collector.Held && s.obstacles[i].hold != "":
		return s.obstacles[i].hold
	case o.Fate == collector.Held:
		return "waits for " + s.nodes[max(o.WaitsFor, 0)].String()
	case o.Fate == collector.Deleted && n.IsTarget():
		return map[bool]string{true: "the target", false: "a target"}[len(s.pass.Graph.Targets) == 1]
	case o.Before == collector.Deleted:
		return "it is already being deleted"
	case o.Fate == collector.Deleted && o.By == collector.Outside:
		return "its own deletion can now finish"
	case o.Fate == collector.Deleted && !slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Owner == s.nodes[o.By] }):
		return "deleted with " + s.nodes[o.By].String()
	case o.Fate == collector.Deleted:
		return "its owner " + s.nodes[o.By].String() + " is deleted"
	case home >= 0 && s.outcomes[home].WaitsFor != collector.Outside:
		return "the Namespace first waits for " + s.nodes[s.outcomes[home].WaitsFor].String()
	case len(o.Remaining) == 0 && len(n.Refs) > 0:
		return "orphaned: its reference is removed"
	}
	reason := nothingDeletes
	for _, j := range o.Remaining {
		switch e := &n.Owners[j]; {
		case e.Lookup == graph.Unresolvable && (o.Fate == collector.Leaked || reason == nothingDeletes):
			reason = fmt.Sprintf("the garbage collector cannot resolve its owner %s %s", text.Clip(e.APIVersion), e.Ref)
		case o.Fate == collector.Leaked:
		case e.Lookup == graph.Unseen:
			return fmt.Sprintf("if %s exists, which could not be checked", e.Ref)
		case e.Lookup == graph.Solid && s.outcomes[s.index[e.Owner]].Fate != collector.Deleted:
			return fmt.Sprintf("its owner %s stays", e.Owner)
		}
	}
	return reason
}
