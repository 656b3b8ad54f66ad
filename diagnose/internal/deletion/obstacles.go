package deletion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds what would refuse or hold up a deletion. Kubernetes' own controllers are taken to be running.

// obstacles are those of one object.
type obstacles struct {
	// refusal says why it cannot be deleted, and hold what keeps it once it is terminating.
	refusal, hold string
	// hangs is whether the hold lasts until someone acts.
	hangs bool
	// finalizers are those of operators.
	finalizers []string
}

func (s *simulation) findObstacles(ctx context.Context, o *collector.Object, i int) {
	n, found := s.nodes[i], &s.obstacles[i]
	if isNamespace(n) && slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, n.Name) {
		found.refusal = "the API server refuses to delete this Namespace"
	} else if hook := s.refusing(ctx, n, admissionv1.Delete); hook != "" && !n.Terminating() {
		found.refusal = hook + " refuses its deletion"
	}
	o.Refused = found.refusal != ""

	var lasting []string
	own := ownFinalizers(ctx, s.pass, n)
	for _, finalizer := range slices.DeleteFunc(slices.Clone(own), isRoutine) {
		if IsOperators(finalizer) {
			found.finalizers = append(found.finalizers, finalizer)
		}
		// A volume's finalizers wait only for its PVC.
		if _, known := s.pass.Graph.VolumeOf(n); !builtinFinalizers[finalizer].prompt && (!known || IsOperators(finalizer)) {
			lasting = append(lasting, finalizer)
		}
	}
	if lasting != nil {
		found.hold = "waits for the finalizer " + text.Clip(text.List(lasting, 2))
	}
	// The policies other than background add a finalizer.
	if len(own) > 0 || n.IsTarget() && s.policy != collector.Background || s.policy == collector.Foreground && n.HasDependents() {
		if hook := s.refusing(ctx, n, admissionv1.Update); hook != "" {
			found.hold, found.hangs = hook+" refuses the removal of its finalizer", true
		}
	}
	if n.IsTarget() && s.policy == collector.Orphan {
		for _, e := range n.SortedDependents() {
			if hook := s.refusing(ctx, e.Dependent, admissionv1.Update); hook != "" {
				found.hold, found.hangs = hook+" refuses the removal of the reference from "+e.Dependent.String(), true
				break
			}
		}
	}
	// Unless it is a target, an ephemeral volume is deleted because its Pod is, which then releases it.
	if n.HasFinalizer(pvcProtection) && (n.IsTarget() || !mountsOf(ctx, s.pass, n).ephemeral) {
		for _, pod := range mountsOf(ctx, s.pass, n).scheduled {
			if at, ok := s.index[s.pass.Graph.Find(pod.UID)]; ok && at < s.below {
				o.Users = append(o.Users, at)
			} else {
				found.hold, found.hangs = pod.String()+" uses it", true
			}
		}
	}
	for _, link := range s.pass.Graph.Links(n) {
		if link.Relation == graph.Claim && n.HasFinalizer(pvProtection) {
			o.Users = append(o.Users, s.index[link.To])
		}
	}
	if failed := s.pass.Graph.Catalog.FailedVersions(); n.Type.GroupKind == kinds.Namespace && len(failed) > 0 {
		found.hold, found.hangs = fmt.Sprintf("the API %s is unavailable", failed[0]), true
	}
	o.Held = found.hold != ""
}

// refusing names the unavailable webhooks that surely refuse an operation, or returns "". One with matchConditions may not.
func (s *simulation) refusing(ctx context.Context, n *graph.Node, operation admissionv1.OperationType) string {
	names, findings := availability.Refusing(ctx, s.pass, n.Object, operation)
	for i, f := range findings {
		if f.Severity != analysis.Warning {
			return "the unavailable webhook " + names[i]
		}
	}
	return ""
}

// absence says why the controller of a finalizer will not remove it. Unless it is sure, the controller may just not have been recognized.
type absence struct {
	why  string
	sure bool
}

// mostSought bounds the finalizers whose controller is looked for.
const mostSought = 20

type finalizerOfType struct {
	name string
	typ  *kinds.Type
}

func (s *simulation) absentRemover(ctx context.Context, n *graph.Node, finalizer string) absence {
	key := finalizerOfType{finalizer, n.Type}
	if why, done := s.removers[key]; done || len(s.removers) >= mostSought {
		return why
	}
	found, t, known := workload.OfFinalizer(ctx, s.pass, n.Object, finalizer)
	why := ""
	switch c := found.Best(ctx, s.pass); {
	case !known && found.Missing() && s.pass.Read.Info().Live:
		why = "may hang, because no controller for it was found"
	case !known:
	case found.Missing() && t != n.Type:
		why = "no workload in the cluster is the operator of " + t.Group
	case found.Missing():
		why = "no workload in the cluster reconciles " + t.Kind
	case c == nil || c.Guess:
	case c.State(ctx, s.pass).Problem != "":
		why = c.Located() + " does not run"
	default:
		if at, ok := s.index[s.pass.Graph.Find(c.UID)]; ok && s.outcomes[at].Fate == collector.Deleted {
			why = c.Located() + " is deleted too, perhaps first"
		}
	}
	s.removers[key] = absence{why, known}
	return s.removers[key]
}

// checkReach lists as unchecked a finalizer that will run, unless what it deletes in the cluster is known.
func (s *simulation) checkReach(ctx context.Context, n *graph.Node, finalizer string) {
	key := finalizerOfType{finalizer, n.Type}
	if n.Prunes(finalizer) || s.reached[key] {
		return
	}
	s.reached[key] = true
	if len(s.reached) <= mostSought {
		found, _, known := workload.OfFinalizer(ctx, s.pass, n.Object, finalizer)
		mayDelete := func(c *workload.Candidate) bool {
			return c.Guess || s.pass.Read.Access.MayDeleteOthers(ctx, c.Account(), n.Type)
		}
		if found.Missing() {
			s.finalizers.Unattended = append(s.finalizers.Unattended, finalizer)
			return
		}
		if known && found.Err == nil && !slices.ContainsFunc(found.Candidates, mayDelete) {
			return
		}
	}
	s.pass.Unchecked("", "what the finalizer "+text.Clip(finalizer)+" deletes", errors.New("its controller may delete objects that it does not own"))
}

// noteWebhooks names those that work, and may still refuse a target.
func (s *simulation) noteWebhooks(ctx context.Context) {
	hooks, _ := availability.Webhooks(ctx, s.pass)
	var names []string
	for _, hook := range hooks {
		if !hook.Mutating && slices.ContainsFunc(s.pass.Graph.Targets, func(n *graph.Node) bool {
			return s.obstacles[s.index[n]].refusal == "" && hook.Matches(n.Type, admissionv1.Delete) && hook.MaySelect(ctx, s.pass, n.Object)
		}) {
			names = append(names, text.Clip(hook.Name))
		}
	}
	if names != nil {
		s.pass.Facts.Note("A webhook may refuse the deletion: %s. To ask, run kubectl delete --dry-run=server.", text.List(names, 3))
	}
}
