package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

type lease = analysis.Item[object.Lease]

// expired reports whether a Lease had run out when it was read. A dump takes minutes to make, and
// does not say when it read each object.
func expired(p *analysis.Pass, l lease) bool {
	now := p.Now
	if !p.Read.Info().Live {
		now = now.Add(-analysis.DumpTakes)
	}
	spec := l.View.Spec
	return !spec.Renewed.IsZero() && now.Sub(spec.Renewed) > time.Duration(spec.Seconds)*time.Second
}

// lease returns the Lease that a Pod of w renewed last, and that Pod's name. Earlier releases may have left others.
func (w *Workload) lease(ctx context.Context, p *analysis.Pass, pods []Pod, namespace string) (latest lease, holder string, err error) {
	leases, _, err := analysis.ListAs[object.Lease](ctx, p.Read, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.Lease), Namespace: namespace})
	for _, l := range leases {
		name := w.named(l.View.Spec.Holder)
		for _, pod := range pods {
			// An identity starts with the host name, which with hostNetwork is the node's.
			holder, spec := l.View.Spec.Holder+"_", pod.View.Spec
			if strings.HasPrefix(holder, pod.Name+"_") || spec.HostNetwork && strings.HasPrefix(holder, spec.NodeName+"_") {
				name = pod.Name
			}
		}
		if name != "" && (holder == "" || l.View.Spec.Renewed.After(latest.View.Spec.Renewed)) {
			latest, holder = l, name
		}
	}
	return latest, holder, err
}

// checkLock finds out whether one of the running Pods leads.
func (w *Workload) checkLock(ctx context.Context, p *analysis.Pass, s *State, pods []Pod) {
	l, holder, err := w.lease(ctx, p, pods, w.Namespace)
	waits := func() (lock string, waiting bool) {
		logs := w.Logs(ctx, p)
		if len(logs.Current) == 0 {
			return "", w.electsLeader()
		}
		return logs.Current[0].Lease, !slices.ContainsFunc(logs.Current, func(log *Log) bool { return !log.Waiting })
	}
	if s.LockErr = err; holder == "" {
		if s.Unelected = err == nil && w.electsLeader(); w.checkLifelongLock(ctx, p, s, pods) {
			return
		}
		// Its log may name a Lease in another namespace, or one that something else holds.
		lock, waiting := waits()
		namespace, name, _ := strings.Cut(lock, "/")
		if !waiting || lock == "" {
			return
		}
		if l, s.LockErr = analysis.GetAs[object.Lease](ctx, p.Read, analysis.Optional, p.Read.Key(kinds.Lease, namespace, name)); s.LockErr != nil {
			return
		}
		if l.View.Spec.Holder == "" { // It was released, and the next try takes it.
			return
		}
		if holder = w.named(l.View.Spec.Holder); holder == "" {
			s.Detail += ", not the leader"
			s.Problem = fmt.Sprintf("%s waits for the Lease %s, which %s holds", w.Located(), lock, text.Quote(l.View.Spec.Holder))
			s.Remedies = []analysis.Remedy{analysis.Advice("check the other copy", "Stop that other copy of the controller, or give each its own Lease.")}
			return
		}
	}
	spec, at := l.View.Spec, slices.IndexFunc(pods, func(pod Pod) bool { return pod.Name == holder && isRunning(pod) })
	leads := at >= 0 && !spec.Renewed.Before(Started(pods[at]))
	if leads && slices.ContainsFunc(pods[at].View.Status.Containers, func(c object.ContainerStatus) bool { return c.Restarts > 0 }) &&
		spec.Renewed.Sub(Started(pods[at])) < 2*time.Second { // A start time has no fraction, so only the log can tell.
		_, waiting := waits()
		leads = !waiting
	}
	if leads && !expired(p, l) {
		s.Detail += ", leader"
		return
	}
	if _, waiting := waits(); !leads && !waiting { // The Lease is left from a time when it used one.
		return
	}
	s.Detail += ", no leader"
	name := fmt.Sprintf("the Lease %s/%s", l.Namespace, text.Clip(l.Name))
	s.Remedies = []analysis.Remedy{analysis.Advice("wait for the Lease", fmt.Sprintf("A Pod takes over %ds after the last renewal. To avoid that wait, set LeaderElectionReleaseOnCancel.", spec.Seconds))}
	switch {
	case leads:
		s.Problem = fmt.Sprintf("Pod/%s last renewed %s %s ago, and it lasts %ds. The process seems to hang, or cannot reach the API server", holder, name, p.Age(spec.Renewed), spec.Seconds)
		s.Remedies = []analysis.Remedy{w.Restart("Restart the controller.")}
	case at >= 0:
		s.Problem = fmt.Sprintf("Pod/%s has restarted, and waits for %s that it held before", holder, name)
		for _, c := range pods[at].View.Status.Containers {
			s.Problem += strings.Replace(status.Ending(c.Last.Terminated), ", and", ". Container "+text.Clip(c.Name), 1)
		}
		w.addLastWords(ctx, p, s, pods[at])
	default:
		s.Problem = fmt.Sprintf("%s is held by Pod/%s, which does not run. The Pods of %s wait for it", name, text.Clip(holder), w)
		if expired(p, l) {
			s.Remedies = []analysis.Remedy{analysis.LookFurther("The Lease has expired. See why no Pod takes it over.", append([]string{"logs"}, action.TargetOf(pods[0].Object).Args()...)...)}
		}
	}
}

// checkLifelongLock looks for the Operator SDK's leader-for-life lock: a ConfigMap that the leading Pod owns.
func (w *Workload) checkLifelongLock(ctx context.Context, p *analysis.Pass, s *State, pods []Pod) (found bool) {
	locks, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: p.Read.Type(schema.GroupKind{Kind: "ConfigMap"}), Namespace: w.Namespace})
	for _, lock := range locks.Objects {
		if len(lock.Refs) != 1 || lock.Refs[0].Kind != "Pod" || !strings.Contains(lock.Name, "lock") {
			continue
		}
		owner := lock.Refs[0]
		at := slices.IndexFunc(pods, func(pod Pod) bool { return pod.UID == owner.UID })
		remedy := analysis.Remedy{Title: "release the lock", Risk: analysis.Deletes, Summary: "Delete the lock. A running Pod then takes over."}
		switch remedy.Action = (&action.Action{Verb: action.Delete, Target: action.TargetOf(lock)}); {
		case at < 0 && w.named(owner.Name) == "":
			continue
		case at >= 0 && isRunning(pods[at]):
			s.Detail += ", leader"
			return true
		case at >= 0 && !pods[at].Terminating():
			remedy.Summary, remedy.Action.Target = "Delete that Pod. The lock is deleted with it, and a running Pod takes over.", action.TargetOf(pods[at].Object)
		case at >= 0:
			remedy.Summary = "Make sure that the old process has stopped. " + remedy.Summary
		}
		doomed, reason := lock, ""
		if at >= 0 && pods[at].View.Status.Reason != "" {
			reason = " (" + text.Clip(pods[at].View.Status.Reason) + ")"
		}
		if remedy.Action.Target != action.TargetOf(lock) {
			doomed = pods[at].Object
		}
		remedy.Action.Preconditions = []action.Precondition{action.SameObject(doomed)} // A new leader may have taken it since.
		s.Detail, s.Remedies = s.Detail+", no leader", []analysis.Remedy{remedy}
		s.Problem = fmt.Sprintf("the lock %s belongs to %s, which does not run%s. The Pods of %s wait for it without end", lock, owner, reason, w.Located())
		return true
	}
	return false
}

// Restart returns the remedy that replaces the workload's Pods.
func (w *Workload) Restart(summary string) analysis.Remedy {
	r := analysis.Advice("restart it", summary)
	if w.Type.GroupKind != kinds.Pod {
		r.Action = &action.Action{Verb: action.Restart, Target: action.TargetOf(w.Object)}
	}
	return r
}

// ControlPlane returns controller-down if the Lease of kube-controller-manager has expired. A managed
// cluster may hide it, and then nothing is known.
func ControlPlane(ctx context.Context, p *analysis.Pass) []analysis.Finding {
	l, err := analysis.GetAs[object.Lease](ctx, p.Read, analysis.Optional, p.Read.Key(kinds.Lease, metav1.NamespaceSystem, "kube-controller-manager"))
	if err != nil || !expired(p, l) {
		return nil
	}
	return []analysis.Finding{{
		Rule: analysis.ControllerDown, Place: analysis.At(l.Object), Key: "kube-controller-manager", Summary: "kube-controller-manager is not working",
		Message:   fmt.Sprintf("its Lease was last renewed %s ago, and lasts %ds", p.Age(l.View.Spec.Renewed), l.View.Spec.Seconds),
		Collector: analysis.Does("deletes nothing, and no built-in kind is reconciled"),
		Remedies:  []analysis.Remedy{analysis.Advice("check the control plane", "Start kube-controller-manager, or read its log on a control plane node.")},
	}}
}
