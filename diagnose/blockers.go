package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// mostDetails bounds the blockers that are read again for their field managers, labels and node.
const mostDetails = 4 * source.Concurrency

var (
	errOwnerUnseen  = errors.New("one of its owners could not be read")
	errNoFinalizer  = errors.New("it has no finalizer, so only its own API server can be holding it; try deleting it again")
	errNotAllListed = errors.New("nothing that was read blocks it, but not every type was read whole")

	stopWhenDeleting = Remedy{
		Summary: "Have Reconcile only clean up once the object is being deleted.", Risk: Safe,
		Code: "if !object.DeletionTimestamp.IsZero() {\n\treturn r.finalize(ctx, &object)\n}",
	}
)

func (p *pass) reportBlockers(ctx context.Context, blockers []blocker) {
	details := source.Each(blockers[:min(len(blockers), mostDetails)], func(b blocker) *object.Object {
		detail, _ := p.Source.Get(ctx, source.KeyOf(b.node.Object), object.Summary) // It only adds hints.
		return detail
	})
	var frozen []*graph.Node
	for _, b := range blockers {
		if b.obstacle == frozenDependent {
			frozen = append(frozen, b.node)
		}
	}
	p.foresee(frozen)
	for i, b := range blockers {
		var detail *object.Object
		if i < len(details) {
			detail = details[i]
		}
		f := about(deletionBlocked, b.node)
		p.explainBlocker(ctx, b, detail, &f)
		// Each way out is a write, which a dead webhook refuses.
		target, operation := b.node, admissionv1.Update
		if len(b.others) > 0 && b.obstacle != refilled {
			target, operation, detail = b.others[0], admissionv1.Delete, nil
		}
		if hook := p.deadWebhookFor(ctx, target, detail, operation); hook != "" {
			f.Remedies = slices.Insert(f.Remedies, 0, Remedy{Summary: fmt.Sprintf("First bring back the webhook %s, which refuses the write that ends this wait.", hook), Risk: Safe})
		}
		age := duration.HumanDuration(p.now.Sub(time.Unix(b.root.Deleted, 0)))
		f.Message = fmt.Sprintf("%s. Terminating for %s: %s", f.Message, age, b.chain())
		if f.Summary = fmt.Sprintf("%s blocks the deletion of %s", b.node, b.root); b.node == b.root {
			f.Summary = fmt.Sprintf("the deletion of %s is stuck", b.node)
		}
		f.Cause = fmt.Sprint(b.obstacle, b.node.Type, b.finalizer, len(f.Remedies))
		p.add(f)
	}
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

func names[T fmt.Stringer](nodes []T) string {
	all := make([]string, len(nodes))
	for i, n := range nodes {
		all[i] = n.String()
	}
	return text.List(all, 3)
}

func (p *pass) explainBlocker(ctx context.Context, b blocker, detail *object.Object, f *Finding) {
	n := b.node
	advise := func(summary string) { f.Remedies = append(f.Remedies, Remedy{Summary: summary, Risk: Safe}) }
	switch b.obstacle {
	case heldByFinalizer:
		p.explainFinalizer(ctx, b, detail, f)
	case heldByKubelet:
		kubelet := "its node's kubelet"
		if detail != nil {
			if pod, err := object.Body[corev1.Pod](detail); err == nil && pod.Spec.NodeName != "" {
				kubelet = "the kubelet of node " + text.Clip(pod.Spec.NodeName)
			}
		}
		f.Message = "its grace period is over, but " + kubelet + " has not confirmed that it stopped"
		advise("Bring the node back, or delete the Node if the machine is gone for good.")
		f.Remedies = append(f.Remedies, Remedy{Risk: SkipsCleanup,
			Summary: "As a last resort, run kubectl delete on it with --force --grace-period=0. Its containers may still be running."})
	case frozenDependent:
		f.Consequences.Collector = "never deletes it, and so never releases the owner"
		for i := range n.References() {
			if e := &n.Owners[i]; e.Lookup == graph.Unresolvable && faulty(e) {
				f.Message, f.Remedies = "it is frozen: "+p.cause(e), p.mend(n)
				return
			} else if e.Lookup == graph.Unresolvable {
				f.Message = "it is frozen: " + e.Err.Error()
				p.reportDeadAPI(ctx, e.Mapping.Written.GroupVersion(), fmt.Sprintf("the owner of %s cannot be looked up", n))
			}
		}
		advise("Bring that API back.")
		f.Remedies = append(f.Remedies, p.remedy(n, removals([]*graph.Edge{b.edge})))
	case waitingCycle:
		if f.Message = "it waits for itself, through its own blocking reference"; b.edge.Dependent != n {
			f.Message = fmt.Sprintf("it waits for %s, which waits for it: a cycle whose members are all marked", b.edge.Dependent)
		}
		f.Consequences.Collector = "never breaks such a cycle"
		r := p.remedy(b.edge.Dependent, removals([]*graph.Edge{b.edge}))
		r.Summary = "Remove the reference that closes the cycle. The deletions that were asked for then finish."
		f.Remedies = []Remedy{r}
	case refilled:
		f.Rule, f.Message = deletionIgnored, "a controller made "+names(b.others)+" after its deletion began"
		f.Consequences = Consequences{Collector: "deletes each new dependent, and waits for the next", Controller: "makes it again"}
		f.Remedies = []Remedy{stopWhenDeleting}
		advise("Meanwhile, stop the controller until the deletion has ended.")
	case idleCollector:
		if f.Message = "nothing holds it but the finalizer " + b.finalizer + ", which the garbage collector should have removed"; b.others != nil {
			f.Message = "the garbage collector should have deleted or released " + names(b.others) + ", and has not"
		}
		f.Consequences.Collector = "seems to be stopped, behind, or unable to sync"
		advise("Check that kube-controller-manager runs, and give its log to diagnose --logs.")
		f.Remedies = append(f.Remedies, p.removeFinalizer(ctx, n, b.finalizer, "Its dependents are then deleted in the background, whenever the collector returns."))
	case idleContainer:
		controller, finalizer := "kube-controller-manager's namespace controller", string(corev1.FinalizerKubernetes)
		if n.Type.GroupKind == kinds.CRD {
			controller, finalizer = "the API server's CRD finalizer", crdCleanup
		}
		if f.Message = fmt.Sprintf("it is empty, but %s has not released it", controller); b.others != nil {
			f.Message = fmt.Sprintf("%s has not deleted %s", controller, names(b.others))
		}
		if detail != nil {
			for _, c := range detail.Conditions() {
				if c.Status == "True" && (strings.HasSuffix(c.Type, "Failure") || c.Type == "Terminating") {
					f.Message += fmt.Sprintf(" (%s: %s)", c.Type, text.Clip(c.Message))
				}
			}
		}
		advise("Check that " + controller + " runs, and what it logs.")
		f.Remedies = append(f.Remedies, p.removeFinalizer(ctx, n, finalizer, "Whatever is still inside stays in etcd, out of reach."))
	}
}

func (p *pass) explainFinalizer(ctx context.Context, b blocker, detail *object.Object, f *Finding) {
	f.Message = fmt.Sprintf("the finalizer %s is still on it. Who removes it: %s", text.Clip(b.finalizer), remover(b.finalizer, detail))
	f.Consequences.Collector = "waits: it never removes another's finalizer"
	first := Remedy{Summary: "Bring back the controller that removes it, or read in its log why its clean-up fails.", Risk: Safe}
	if b.finalizer == claimProtection {
		users, err := p.claimUsers(ctx, b.node)
		if err != nil {
			p.unchecked("the Pods that use "+b.node.String(), err)
		}
		if pending := p.mounts[b.node.Namespace][mount{claim: b.node.Name}]; pending != nil && users == nil {
			f.Message += ". It is mounted by " + names(pending) + ", but a Pod that is on no node does not count"
		}
		if users != nil {
			f.Message += ". It is used by " + names(users)
			first = Remedy{Summary: "Stop the Pods that use it. The claim is then deleted, as was asked, and its volume may go with it.", Risk: Deletes}
		}
	}
	f.Remedies = []Remedy{first, p.removeFinalizer(ctx, b.node, b.finalizer, "The object is deleted, and what the finalizer guards is never cleaned up.")}
}
