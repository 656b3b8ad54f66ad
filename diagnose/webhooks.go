package diagnose

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// webhook is an admission webhook of either kind: they agree in the fields that are read.
type webhook struct {
	admissionv1.ValidatingWebhook
	owner Object
}

type webhookList struct {
	hooks []webhook
	whole bool
	dead  map[int]string // by index: its Service's state, or "" if that is not proven dead
}

// webhooks returns the admission webhooks, and whether those are all.
func (p *pass) webhooks(ctx context.Context) ([]webhook, bool) {
	if p.admission != nil {
		return p.admission.hooks, p.admission.whole
	}
	l := &webhookList{whole: true, dead: map[int]string{}}
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		listing, err := p.list(ctx, schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}, "", "")
		for _, o := range listing.Objects {
			var configuration admissionv1.ValidatingWebhookConfiguration
			if bad := object.BodyInto(o, &configuration); bad != nil {
				err = bad
			}
			for _, hook := range configuration.Webhooks {
				l.hooks = append(l.hooks, webhook{hook, objectOf(&graph.Node{Object: o})})
			}
		}
		if l.whole = l.whole && listing.Whole && err == nil; err != nil {
			p.unchecked("admission webhooks", err)
		}
	}
	p.admission = l
	return l.hooks, l.whole
}

// deadWebhookFor reports the fail-closed webhooks with no server that the operation on n must pass,
// and returns the name of one. detail is n with its labels, if that was read.
func (p *pass) deadWebhookFor(ctx context.Context, n *graph.Node, detail *object.Object, operation admissionv1.OperationType) (name string) {
	hooks, _ := p.webhooks(ctx)
	for i, hook := range hooks {
		ignored := hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore
		if ignored || hook.ClientConfig.Service == nil || n.Type.Group == admissionv1.GroupName ||
			!slices.ContainsFunc(hook.Rules, func(r admissionv1.RuleWithOperations) bool { return ruleMatches(r, n.Type, operation) }) {
			continue
		}
		state, known := p.admission.dead[i]
		if !known {
			if words, dead := p.serviceState(ctx, hook.ClientConfig.Service); dead {
				state = words
			}
			p.admission.dead[i] = state
		}
		if state == "" || !p.selects(ctx, hook, n, detail) {
			continue
		}
		if name = text.Clip(hook.Name); p.once(hook.owner.String() + hook.Name) {
			f := deadWebhook(hook)
			f.Message = fmt.Sprintf("the webhook %s must approve each %s of %s, and fails closed; its %s", name, operation, n, state)
			if len(hook.MatchConditions) > 0 {
				f.Severity, f.Message = Warning, f.Message+" (its matchConditions were not evaluated)"
			}
			p.add(f)
		}
	}
	return name
}

func deadWebhook(hook webhook) Finding {
	return Finding{
		Rule: apiUnavailable, Object: hook.owner, Summary: fmt.Sprintf("the admission webhook %s is down", text.Clip(hook.Name)),
		Consequences: Consequences{Admission: "refuses every write that the webhook matches, including the removal of finalizers"},
		Remedies: []Remedy{
			{Summary: "Bring back the server behind its Service.", Risk: Safe},
			{Summary: "If that server was uninstalled for good, delete its webhook configuration. What it checked or set is then skipped.", Risk: SkipsCleanup},
		},
	}
}

// ruleMatches leaves versions out: by default a webhook also gets the requests for equivalent ones.
func ruleMatches(r admissionv1.RuleWithOperations, t *kinds.Type, operation admissionv1.OperationType) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	inScope := r.Scope == nil || *r.Scope == admissionv1.AllScopes || (*r.Scope == admissionv1.NamespacedScope) == t.Namespaced
	return inScope && (slices.Contains(r.Operations, operation) || slices.Contains(r.Operations, admissionv1.OperationAll)) &&
		has(r.APIGroups, t.Group) && (has(r.Resources, t.Resource) || slices.Contains(r.Resources, "*/*") || slices.Contains(r.Resources, t.Resource+"/*"))
}

// selects reports whether both of a webhook's selectors are known to match.
func (p *pass) selects(ctx context.Context, hook webhook, n *graph.Node, detail *object.Object) bool {
	matches := func(s *metav1.LabelSelector, read func() (*object.Object, error)) bool {
		if s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
			return true
		}
		selector, err := metav1.LabelSelectorAsSelector(s)
		var o *object.Object
		var set labels.Set
		if err == nil {
			o, err = read()
		}
		if err == nil {
			set, err = o.Labels()
		}
		if err != nil {
			p.unchecked("whether the dead webhook "+text.Clip(hook.Name)+" applies", err)
			return false
		}
		if o.Type.GroupKind == kinds.Namespace { // A manifest lacks the label that the server adds.
			set = labels.Merge(set, labels.Set{"kubernetes.io/metadata.name": o.Name})
		}
		return selector.Matches(set)
	}
	self := func() (*object.Object, error) {
		if detail != nil {
			return detail, nil
		}
		return p.Source.Get(ctx, source.KeyOf(n.Object), object.Summary)
	}
	namespace := func() (*object.Object, error) { return p.get(ctx, kinds.Namespace, "", n.Namespace, object.Summary) }
	switch {
	case n.Type.GroupKind == kinds.Namespace:
		namespace = self
	case n.Namespace == "":
		hook.NamespaceSelector = nil
	}
	return matches(hook.NamespaceSelector, namespace) && matches(hook.ObjectSelector, self)
}
