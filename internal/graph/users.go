package graph

import (
	"context"
	"iter"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file links what is in scope to what is not, where one needs the other.

type needs = iter.Seq2[schema.GroupKind, string]

// needsOf yields nothing for an object that cannot be read as a View.
func needsOf[View interface{ Needs() needs }](o *object.Object) needs {
	view, _ := object.Body[View](o)
	return view.Needs()
}

var neededByPods = []schema.GroupKind{kinds.Secret, kinds.PVC, kinds.ServiceAccount, kinds.ConfigMap}

// users are the kinds that name objects of their own namespace. Pods are first, because a workload is
// linked only if none of its Pods is.
var users = []struct {
	kind    schema.GroupKind
	mayNeed []schema.GroupKind
	needs   func(*object.Object) needs
}{
	{kinds.Pod, neededByPods, needsOf[object.Pod]},
	{schema.GroupKind{Group: "apps", Kind: "Deployment"}, neededByPods, needsOf[object.Template]},
	{schema.GroupKind{Group: "apps", Kind: "DaemonSet"}, neededByPods, needsOf[object.Template]},
	{kinds.StatefulSet, neededByPods, needsOf[object.Template]},
	{schema.GroupKind{Group: "batch", Kind: "CronJob"}, neededByPods, needsOf[object.Template]},
	{kinds.Ingress, []schema.GroupKind{kinds.Secret, kinds.Service}, needsOf[object.Ingress]},
}

// findUsers links what is in scope to the objects outside it that need it.
func (l *loader) findUsers(ctx context.Context) {
	inScope := map[schema.GroupKind]map[string]bool{}
	for _, n := range l.Scope {
		if inScope[n.Type.GroupKind] == nil {
			inScope[n.Type.GroupKind] = map[string]bool{}
		}
		inScope[n.Type.GroupKind][n.Namespace] = true
	}
	l.named(kinds.Pod, "", "")
	for _, user := range users {
		done := map[string]bool{}
		for _, outside := range l.contained[scope{typ: l.Catalog.Lookup(user.kind)}] {
			// Whole objects are costly to list, so not unless one stays.
			if done[outside.Namespace] || outside.marks&markBelow != 0 ||
				!slices.ContainsFunc(user.mayNeed, func(kind schema.GroupKind) bool { return inScope[kind][outside.Namespace] }) {
				continue
			}
			done[outside.Namespace] = true
			for _, o := range l.read(ctx, user.kind, source.Selection{Namespace: outside.Namespace}) {
				for kind, name := range user.needs(o) {
					l.uses(o, kind, o.Namespace, name)
				}
			}
		}
	}
	if inScope[kinds.Service] != nil {
		l.findServed(ctx)
	}
}

func (l *loader) uses(user *object.Object, kind schema.GroupKind, namespace, name string) {
	used := l.named(kind, namespace, name)
	if used == nil || used.marks&markBelow == 0 {
		return
	}
	const workloadToPod = 2 // references, as through a ReplicaSet or a Job
	if n := l.node(user); n.marks&markBelow == 0 && !l.tiedBelow(used, n, workloadToPod) {
		l.tie(used, User, n)
	}
}

// tiedBelow reports whether a dependent of n, at most that deep, is known to use the object.
func (l *loader) tiedBelow(used, n *Node, depth int) bool {
	for e := range n.Dependents() {
		if l.tied[tie{used, Link{User, e.Dependent}}] || depth > 1 && l.tiedBelow(used, e.Dependent, depth-1) {
			return true
		}
	}
	return false
}

// findServed links Services to the webhooks and APIs that fail without them.
func (l *loader) findServed(ctx context.Context) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		for _, o := range l.read(ctx, schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}, source.Selection{}) {
			configuration, _ := object.Body[object.Webhooks](o)
			for _, hook := range configuration.Webhooks {
				if ref := hook.ClientConfig.Service; ref != nil && hook.FailurePolicy != admissionv1.Ignore {
					l.uses(o, kinds.Service, ref.Namespace, ref.Name)
				}
			}
		}
	}
	for _, o := range l.read(ctx, kinds.APIService, source.Selection{}) {
		if api, _ := object.Body[object.Service](o); api.Spec.Service != nil {
			l.uses(o, kinds.Service, api.Spec.Service.Namespace, api.Spec.Service.Name)
		}
	}
}

// findNeeded links the Pods in scope to the objects outside it that they need, and a PVC among those to its volume.
func (l *loader) findNeeded(ctx context.Context) {
	done := map[string]bool{}
	for _, n := range l.Scope {
		if n.Type.GroupKind != kinds.Pod || n.marks&markBelow == 0 || done[n.Namespace] {
			continue
		}
		done[n.Namespace] = true
		for _, o := range l.read(ctx, kinds.Pod, source.Selection{Namespace: n.Namespace}) {
			for kind, name := range needsOf[object.Pod](o) {
				if needed := l.named(kind, o.Namespace, name); needed != nil && needed.marks&markBelow == 0 && l.node(o).marks&markBelow != 0 {
					l.tie(l.node(o), Needed, needed)
					if kind == kinds.PVC {
						l.followers(ctx, needed)
					}
				}
			}
		}
	}
}
