package gather

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file finds the Nodes that a Pod or a Service can use. The scheduler's message only counts them.

var nodeKind = schema.GroupKind{Kind: "Node"}

// placed is what ties a Pod, or the Pods that use a PersistentVolume, to Nodes.
type placed struct {
	Spec struct {
		Affinity struct {
			Pods struct {
				Required []corev1.PodAffinityTerm `json:"requiredDuringSchedulingIgnoredDuringExecution"`
			} `json:"podAffinity"`
		} `json:"affinity"`
		Nodes struct {
			Required struct {
				Terms []corev1.NodeSelectorTerm `json:"nodeSelectorTerms"`
			} `json:"required"`
		} `json:"nodeAffinity"`
	} `json:"spec"`
}

// readConfinement needs the links of s.
func (g *gatherer) readConfinement(ctx context.Context, s *evidence.Subject) {
	if s.Type.GroupKind != kinds.Pod || !g.Graph.Query.Named() || !s.Has(`"Unschedulable"`) || g.Read.Type(nodeKind) == nil {
		return
	}
	tie, name := g.nodeOfVolume(ctx, s)
	if name == "" {
		tie, name = g.nodeOfCompanion(ctx, s)
	}
	if name == "" {
		return
	}
	f := &evidence.Fact{Kind: evidence.Confinement, About: s.Place.Object, Field: tie, Actor: name}
	node, err := g.Read.Get(ctx, analysis.Optional, g.Read.Key(nodeKind, "", name), object.Full)
	if err == nil {
		f.Is = closure(node)
	}
	s.Facts = append(s.Facts, f)
}

// readBalancedNodes is for a LoadBalancer Service in a cluster whose Nodes all have the label that kubeadm gives to the control plane.
func (g *gatherer) readBalancedNodes(ctx context.Context, s *evidence.Subject) {
	isBalanced := s.Type.GroupKind == kinds.Service && s.Value("spec.type") == string(corev1.ServiceTypeLoadBalancer)
	if s.Role != evidence.Named || !isBalanced || g.Read.Type(nodeKind) == nil {
		return
	}
	count := func(selector string) (int, error) {
		parsed, _ := labels.Parse(selector) // It is a constant.
		nodes, err := g.Read.List(ctx, analysis.Optional, source.Selection{Type: g.Read.Type(nodeKind), Labels: parsed})
		if len(nodes.Objects) > 0 { // A dump does not say that it has them all.
			err = nil
		}
		return len(nodes.Objects), err
	}
	if excluded, _ := count(corev1.LabelNodeExcludeBalancers); excluded > 0 {
		if others, err := count("!" + corev1.LabelNodeExcludeBalancers); others == 0 && (err == nil || !g.Read.Info().Live) {
			s.Facts = append(s.Facts, &evidence.Fact{Kind: evidence.Exclusion, About: s.Place.Object, Count: excluded})
		}
	}
}

// closure says why a Node takes no Pods, or returns "".
func closure(node *object.Object) string {
	for f := range node.Fields("spec") {
		if f.Name == "unschedulable" && f.Kind == 't' {
			return "cordoned"
		}
	}
	if slices.ContainsFunc(node.Conditions(), func(c object.Condition) bool { return c.Type == "Ready" && c.Status != "True" }) {
		return "not ready"
	}
	return ""
}

// nodeOfVolume returns a local PersistentVolume of the Pod, and the name of its Node.
func (g *gatherer) nodeOfVolume(ctx context.Context, pod *evidence.Subject) (volume, node string) {
	for _, link := range pod.Links {
		if link.To == nil || link.To.Type.GroupKind != kinds.PVC || link.To.Value("spec.volumeName") == "" {
			continue
		}
		pv, err := g.Read.Get(ctx, analysis.Optional, g.Read.Key(kinds.PV, "", link.To.Value("spec.volumeName")), object.Full)
		if err != nil {
			continue
		}
		view, _ := object.Custom[placed](pv) // One that does not decode ties nothing.
		if terms := view.Spec.Nodes.Required.Terms; len(terms) == 1 {
			for _, term := range terms[0].MatchExpressions {
				if term.Key == corev1.LabelHostname && term.Operator == corev1.NodeSelectorOpIn && len(term.Values) == 1 {
					return "the volume of " + link.To.String(), g.nodeWithHostname(ctx, term.Values[0])
				}
			}
		}
	}
	return "", ""
}

// nodeWithHostname returns "" if no Node is seen to have that label. On some clouds it is only the start of the name.
func (g *gatherer) nodeWithHostname(ctx context.Context, hostname string) string {
	selection := source.Selection{Type: g.Read.Type(nodeKind), Labels: labels.SelectorFromSet(labels.Set{corev1.LabelHostname: hostname})}
	if nodes, _ := g.Read.List(ctx, analysis.Optional, selection); len(nodes.Objects) == 1 {
		return nodes.Objects[0].Name
	}
	return ""
}

// nodeOfCompanion returns the only Pod that the Pod must share a Node with, and the name of that Node.
func (g *gatherer) nodeOfCompanion(ctx context.Context, pod *evidence.Subject) (companion, node string) {
	view, _ := object.Custom[placed](pod.Object) // One that does not decode asks for nothing.
	for _, term := range view.Spec.Affinity.Pods.Required {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		isInOwnNamespace := term.Namespaces == nil && term.NamespaceSelector == nil
		if err != nil || term.LabelSelector == nil || !strings.HasSuffix(term.TopologyKey, "/hostname") || !isInOwnNamespace {
			continue
		}
		selection := source.Selection{Type: pod.Type, Namespace: pod.Namespace, Labels: selector}
		others, _, _ := analysis.ListAs[object.Pod](ctx, g.Read, analysis.Optional, selection)
		if others = slices.DeleteFunc(others, func(other analysis.Item[object.Pod]) bool { return other.View.Spec.NodeName == "" }); len(others) == 1 {
			return "its affinity for " + others[0].String(), others[0].View.Spec.NodeName
		}
	}
	return "", ""
}
