package deletion

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// mostDetails bounds the blockers that are read again for their field managers, labels and node.
const mostDetails = 4 * source.Concurrency

// StopWhenDeleting is the remedy for a controller that ignores a deletion.
var StopWhenDeleting = analysis.CodeChange("Make Reconcile only clean up when the object is being deleted.",
	"if !object.DeletionTimestamp.IsZero() {\n\treturn r.finalize(ctx, &object)\n}")

// PropagateDeletion is the remedy for a client that orphans the Pods of a Job.
var PropagateDeletion = analysis.CodeChange("Give the deletion a propagation policy.", "r.Delete(ctx, job, client.PropagationPolicy(\n\tmetav1.DeletePropagationBackground))")

// explain returns a finding for each blocker, and for each outage that stands in its way.
func explain(ctx context.Context, p *analysis.Pass, blockers []blocker) (findings []analysis.Finding) {
	details := make([]*object.Object, len(blockers))
	copy(details, source.Each(blockers[:min(len(blockers), mostDetails)], func(b blocker) *object.Object {
		detail, _ := p.Read.Get(ctx, analysis.Optional, source.KeyOf(b.node.Object), object.Summary)
		return detail
	}))
	for i, b := range blockers {
		f := b.finding(ctx, p, details[i])
		// Each way out is a write, which an unavailable webhook refuses.
		target, operation := b.node, admissionv1.Update
		if len(b.others) > 0 && b.obstacle != newDependents {
			target, operation = b.others[0], admissionv1.Delete
		}
		hooks, outages := availability.Refusing(ctx, p, target.Object, operation)
		if hooks != nil {
			f.Remedies = slices.Insert(slices.DeleteFunc(f.Remedies, patches), 0, analysis.Advice("fix the webhook",
				fmt.Sprintf("First make the webhook %s available. It refuses the write that ends this wait, by the controller or by you.", text.List(hooks, 3))))
		}
		if b.node == b.root && details[i] != nil {
			f = withPruning(f, details[i])
		}
		for j := 0; b.obstacle == unresolvableDependent && j < len(b.node.Refs); j++ {
			outages = append(outages, availability.OfOwner(ctx, p, &b.node.Owners[j])...)
		}
		if f.Object, f.Rule = analysis.ObjectOf(b.node.Object), cmp.Or(f.Rule, analysis.DeletionBlocked); f.File == "" {
			f.Place = analysis.At(b.node.Object)
		}
		if f.Summary, f.Waited = terminatingFor(p, b.root), true; b.node != b.root {
			f.Summary += ", waiting for " + b.node.String()
		}
		if b.depth > 1 {
			f.Message = strings.TrimSuffix(f.Message, ".") + ". Each of these waits for the next: " + b.chain()
		}
		f.Cause, f.Key = fmt.Sprint(b.obstacle, b.node.Type, b.finalizer, len(f.Remedies), f.Cause), fmt.Sprint(f.Object, b.obstacle, b.finalizer)
		findings = append(append(findings, outages...), f)
	}
	return findings
}

// chain names the way from the stuck deletion, leaving out the middle of a long one.
func (w *wait) chain() string {
	const tail = 4
	var names []string
	at := w
	for ; at.from != nil && len(names) < tail; at = at.from {
		names = append(names, at.node.String())
	}
	if at.depth > 0 {
		names = append(names, fmt.Sprintf("(%d more)", at.depth))
	}
	names = append(names, w.root.String())
	slices.Reverse(names)
	return strings.Join(names, " → ")
}

// finding returns the cause, the effects and the remedies. detail is the object with its summary, or nil.
func (b blocker) finding(ctx context.Context, p *analysis.Pass, detail *object.Object) (f analysis.Finding) {
	n := b.node
	switch b.obstacle {
	case heldByFinalizer:
		return b.finalizerFinding(ctx, p, detail)
	case heldByKubelet:
		node := "its node"
		if detail != nil {
			if pod, err := object.Body[object.Pod](detail); err == nil && pod.Spec.NodeName != "" {
				node = "node " + text.Clip(pod.Spec.NodeName)
			}
		}
		f.Message = "the grace period is over, but the kubelet of " + node + " has not confirmed that the Pod stopped"
		f.Remedies = []analysis.Remedy{analysis.Advice("start the node", "Start the node, or its kubelet."), {
			Title: "force the deletion", Risk: analysis.SkipsCleanup,
			Summary: "As a last resort, run kubectl delete on the Pod with --force --grace-period=0. Its containers may still be running.",
		}, {
			Title: "delete the Node", Risk: analysis.Deletes,
			Summary: "If the machine no longer exists, delete the Node. Kubernetes then DELETES every Pod on it.",
		}}
	case unresolvableDependent:
		f.Collector = references.NeverDeletes
		for i := range n.References() {
			if e := &n.Owners[i]; e.Lookup == graph.Unresolvable && references.Faulty(e) {
				f.Message, f.Remedies = references.Cause(p, e), references.Remedies(p, n)
				return f
			} else if e.Lookup == graph.Unresolvable {
				f.Message = e.Err.Error()
			}
		}
		f.Remedies = []analysis.Remedy{analysis.Advice("start the API", "Make that API available."), references.Removal(p, b.edge)}
	case waitingCycle:
		if f.Message = "it has a blocking owner reference to itself"; b.edge.Dependent != n {
			f.Message = fmt.Sprintf("%s and %s wait for each other", n, b.edge.Dependent)
		}
		r := references.Removal(p, b.edge)
		r.Summary = "Remove the reference that closes the cycle. The requested deletions then finish."
		f.Collector, f.Remedies = analysis.Does("never breaks a cycle whose members are all terminating"), []analysis.Remedy{r}
	case newDependents:
		f.Rule, f.Message = analysis.DeletionIgnored, "a controller created "+text.Names(b.others, 3)+" after the deletion began"
		f.Collector, f.Controller = analysis.Does("deletes each new dependent"), analysis.Does("recreates it")
		if n.HasFinalizer(metav1.FinalizerDeleteDependents) {
			f.Message += ". A foreground deletion waits until no dependent is left"
		}
		f.Remedies = []analysis.Remedy{StopWhenDeleting, analysis.Advice("stop the controller", "Stop the controller until the deletion has finished.")}
	case idleCollector:
		if f.Message = "the garbage collector has not removed the finalizer " + b.finalizer + ", and nothing else keeps the object"; b.others != nil {
			f.Message = "the garbage collector has not deleted " + text.Names(b.others, 3)
		}
		f.Collector = analysis.Does("seems to be stopped, slow, or unable to sync")
		f.Remedies = []analysis.Remedy{
			analysis.Advice("check the control plane", "Check that kube-controller-manager runs, and pass its log to diagnose --logs."),
			removeFinalizer(ctx, p, n, b.finalizer, "The garbage collector deletes the dependents when it works again."),
		}
	case idleContainer:
		controller, finalizer := "the namespace controller in kube-controller-manager", string(corev1.FinalizerKubernetes)
		if n.Type.GroupKind == kinds.CRD {
			controller, finalizer = "the API server", crdCleanup
		}
		if f.Message = fmt.Sprintf("it is empty, but %s has not removed its finalizer", controller); b.others != nil {
			f.Message = fmt.Sprintf("%s has not deleted %s", controller, text.Names(b.others, 3))
		}
		for _, c := range cmp.Or(detail, n.Object).Conditions() {
			if c.Status == "True" && (strings.HasSuffix(c.Type, "Failure") || c.Type == "Terminating") {
				f.Message += fmt.Sprintf(". Its %s condition says: %s", c.Type, text.Clip(c.Message))
			}
		}
		f.Remedies = []analysis.Remedy{
			analysis.Advice("check the control plane", "Check that "+controller+" runs, and read its log."),
			removeFinalizer(ctx, p, n, finalizer, "Any object that is still inside stays in etcd."),
		}
	}
	return f
}

func patches(r analysis.Remedy) bool { return r.Action != nil && r.Action.Verb == action.Patch }

// withPruning says so if Argo CD is the likely reason why a PVC is being deleted at all.
func withPruning(f analysis.Finding, o *object.Object) analysis.Finding {
	const tracking = "argocd.argoproj.io/instance"
	applied := slices.ContainsFunc(o.Writers, func(w object.Writer) bool { return object.IsApplier(w.Manager) })
	if o.Type.GroupKind == kinds.PVC && o.Marks()[tracking] != "" && len(o.Refs) == 0 && !applied {
		f.Message = strings.TrimSuffix(f.Message, ".") + ". It has the label " + tracking + ", so Argo CD may have pruned it as an object that is not in Git"
		f.Remedies = slices.Insert(f.Remedies, 0, analysis.Advice("save the data", "If you did not mean to delete it, first set the reclaim policy of its volume to Retain. "+
			"Then remove that label from the template that the PVC came from."))
	}
	return f
}
