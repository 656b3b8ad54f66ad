package gather

import (
	"cmp"
	"context"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// warmUp starts the reads that nearly every named object needs, so that they share their round trips. The reader
// does each read once, and whoever needs an answer later gets it, or its error.
func (g *gatherer) warmUp(ctx context.Context) (wait func()) {
	var reads sync.WaitGroup
	if !g.Read.Info().Live {
		return reads.Wait
	}
	list := func(kind schema.GroupKind, namespace, fields string) {
		selection := source.Selection{Type: g.Read.Type(kind), Namespace: namespace, Fields: fields, Depth: object.Summary}
		reads.Go(func() { _, _ = g.Read.List(ctx, analysis.Optional, selection) })
	}
	get := func(key source.Key) {
		reads.Go(func() { _, _ = g.Read.Get(ctx, analysis.Optional, key, object.Full) })
	}
	const most = 4
	for _, n := range g.Graph.Targets[:min(len(g.Graph.Targets), most)] {
		list(kinds.Event, cmp.Or(n.Namespace, metav1.NamespaceDefault), "type="+corev1.EventTypeWarning)
		for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
			list(schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}, "", "")
		}
		for _, sibling := range g.siblingsOf(n.Object) {
			get(source.KeyOf(sibling.Object))
		}
		for _, custom := range append(ownersUpToCustom(n), n) {
			if custom.Type.Custom() && !slices.Contains(g.Ignore, analysis.ControllerDown) {
				get(g.Read.Key(kinds.CRD, "", custom.Type.String()))
				reads.Go(func() { _, _ = g.Read.Access.Holders(ctx, custom.Type) })
			}
		}
	}
	return reads.Wait
}
