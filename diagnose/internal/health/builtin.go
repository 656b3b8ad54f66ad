package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file says what is wrong with an object of a built-in kind.

// troubleOf returns the rest of a sentence about n, or "", and the message that shows it.
func troubleOf(ctx context.Context, p *analysis.Pass, n *graph.Node, s *status.Status) (string, workload.Evidence) {
	latest := func(reasons ...string) (e workload.Evidence) {
		events, _ := status.Warnings(ctx, p, s.Object)
		if i := slices.IndexFunc(events, func(e status.Event) bool { return slices.Contains(reasons, e.Reason) }); i >= 0 {
			e.Complaint = events[i].Complaint
		}
		return e
	}
	said := func(words string, e workload.Evidence) (string, workload.Evidence) {
		if e.Text == "" {
			return "", e
		}
		return words + ": " + text.Quote(e.Text), e
	}
	if reportsByEvents(n.Type) {
		// Kubernetes holds back a repeated Event for up to five minutes.
		if events, _ := status.Warnings(ctx, p, s.Object); len(events) > 0 && events[0].Count >= 3 && p.Present().Sub(events[0].Time) < 6*time.Minute && !s.Written.After(events[0].Time) {
			return said("keeps getting a warning", workload.Evidence{Complaint: events[0].Complaint})
		}
		return withoutAddress(p, s), workload.Evidence{}
	}
	owner := controllerOf(n)
	switch n.Type.GroupKind {
	case kinds.Pod:
		pod, _ := object.Body[object.Pod](s.Object)                                                        // A Pod that does not decode shows no trouble.
		if pod.Status.Phase == corev1.PodFailed && !n.IsTarget() && owner != nil && !owner.Type.Custom() { // Its controller has replaced it.
			return "", workload.Evidence{}
		}
		if sidecar := status.Sidecar(pod, p.Now.Add(-p.StuckAfter)); sidecar != "" && owner != nil && owner.Type.Kind == "Job" {
			return "never completes, because the sidecar " + sidecar + " still runs after the other containers have ended", workload.Evidence{}
		}
		if trouble := status.PodTrouble(workload.Pod{Object: s.Object, View: pod}, func(string) bool { return true }); trouble != "" {
			return trouble + unboundPVC(ctx, p, n, pod, trouble), workload.Evidence{}
		}
		if failsProbe(ctx, p, n, s) {
			return said("runs, but is not ready", latest("Unhealthy"))
		} else if pod.Status.Phase != corev1.PodPending || pod.Spec.NodeName == "" && p.Read.Info().Live { // Only a kubelet sends those Events.
			return "", workload.Evidence{}
		}
		return said("does not start", latest("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"))
	case kinds.PVC:
		if volume, _ := object.Body[object.Volume](s.Object); volume.Status.Phase == corev1.VolumePending {
			return said("gets no volume", cmp.Or(latest("ProvisioningFailed", "FailedBinding"), unbound(ctx, p, s)))
		}
		return "", workload.Evidence{}
	}
	for _, c := range s.Conditions() {
		e := workload.Evidence{Complaint: status.Complaint{Text: cmp.Or(c.Message, c.Reason), Where: "the " + text.Clip(c.Type) + " condition"}}
		if c.Status == "True" && c.Type == "ReplicaFailure" && (owner == nil || owner.Type.Kind != "Deployment" || !owner.InScope()) {
			return said("cannot create Pods", e)
		} else if c.Status == "True" && c.Type == "Failed" && (owner == nil || owner.Type.Kind != "CronJob") {
			return said("has failed", e)
		}
	}
	view, _ := object.Body[object.Workload](s.Object)
	if n.Type.GroupKind == kinds.StatefulSet && view.Status.Replicas < *cmp.Or(view.Spec.Replicas, new(1)) || n.Type.Kind == "Job" && !n.HasDependents() {
		return said("cannot create Pods", latest("FailedCreate"))
	}
	return "", workload.Evidence{}
}

// withoutAddress says so of a Service whose load balancer is overdue, and otherwise returns "".
func withoutAddress(p *analysis.Pass, s *status.Status) string {
	service, _ := object.Body[object.Service](s.Object) // One that does not decode shows no trouble.
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 || s.Created == 0 || p.Now.Sub(s.Edited) < p.StuckAfter {
		return ""
	}
	return strings.TrimSuffix("has no address, because no controller has set up its load balancer of class "+text.Clip(service.Spec.Class), " of class ")
}

// failsProbe reports whether a Pod has long been unready. Some operators keep a standby so, and then call its owner ready.
func failsProbe(ctx context.Context, p *analysis.Pass, n *graph.Node, s *status.Status) bool {
	pod, _ := object.Body[object.Pod](s.Object) // One that does not decode shows no trouble.
	if pod.Status.Phase != corev1.PodRunning || len(s.Complaints) == 0 || p.Now.Sub(s.Complaints[0].Time) < p.StuckAfter {
		return false
	}
	return !slices.ContainsFunc(readAll(ctx, p, controllersOf([]*graph.Node{n})), func(owner *status.Status) bool { return owner != nil && owner.Ready })
}

// unboundPVC returns a sentence, with a full stop before it, on why the PVC that keeps a Pod from being scheduled has no volume, or "".
func unboundPVC(ctx context.Context, p *analysis.Pass, n *graph.Node, pod object.Pod, trouble string) string {
	for kind, name := range pod.Needs() {
		if kind != kinds.PVC || !strings.Contains(trouble, "unbound") {
			continue
		}
		if pvc, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kind, n.Namespace, name), object.Summary); err == nil {
			if said, _ := troubleOf(ctx, p, &graph.Node{Object: pvc}, status.Read(pvc)); said != "" {
				return fmt.Sprintf(". %s %s", pvc, said)
			}
		}
	}
	return ""
}

// unbound returns the Normal Event with which Kubernetes says that a PVC has no StorageClass, or that its provisioner does not answer.
func unbound(ctx context.Context, p *analysis.Pass, s *status.Status) workload.Evidence {
	overdue := p.Now.Sub(time.Unix(s.Created, 0)) >= p.StuckAfter
	for _, e := range status.Normals(ctx, p, s.Object) {
		if e.Reason == "FailedBinding" || e.Reason == "ExternalProvisioning" && overdue {
			return workload.Evidence{Complaint: e.Complaint}
		}
	}
	return workload.Evidence{}
}
