package availability

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Webhook is an admission webhook, and the configuration that holds it.
type Webhook struct {
	object.Webhook
	Configuration analysis.Object
	Mutating      bool
}

type webhookList struct {
	hooks []Webhook
	whole bool
}

type webhookLists map[analysis.Need]webhookList

// Webhooks returns the admission webhooks, and whether there are no others.
func Webhooks(ctx context.Context, p *analysis.Pass) (hooks []Webhook, whole bool) {
	need := analysis.Need{Rule: analysis.APIUnavailable, What: "admission webhooks"}
	if !p.Read.Info().Live { // Few dumps have them, and each finding that asks stands without them.
		need = analysis.Optional
	}
	return webhooks(ctx, p, need)
}

// KnownWebhooks returns those that could be read, for a caller that only adds to what it knows.
func KnownWebhooks(ctx context.Context, p *analysis.Pass) []Webhook {
	hooks, _ := webhooks(ctx, p, analysis.Optional)
	return hooks
}

func webhooks(ctx context.Context, p *analysis.Pass, need analysis.Need) (hooks []Webhook, whole bool) {
	list := analysis.Memo[webhookLists](p, need, func() webhookList {
		l := webhookList{whole: true}
		for i, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
			t := p.Read.Type(schema.GroupKind{Group: admissionv1.GroupName, Kind: kind})
			configurations, whole, _ := analysis.ListAs[object.Webhooks](ctx, p.Read, need, source.Selection{Type: t})
			l.whole = l.whole && whole
			for _, c := range configurations {
				for _, hook := range c.View.Webhooks {
					l.hooks = append(l.hooks, Webhook{hook, analysis.ObjectOf(c.Object), i == 0})
				}
			}
		}
		return l
	})
	return list.hooks, list.whole
}

// Refusing returns the unavailable fail-closed webhooks that an operation on o must pass, with their findings.
func Refusing(ctx context.Context, p *analysis.Pass, o *object.Object, operation admissionv1.OperationType) (names []string, findings []analysis.Finding) {
	hooks, _ := Webhooks(ctx, p)
	for _, hook := range hooks {
		if hook.FailurePolicy == admissionv1.Ignore || o.Type.Group == admissionv1.GroupName || !hook.Matches(o.Type, operation) {
			continue
		}
		if server := ServerAt(ctx, p, hook.ClientConfig); server.Down && hook.selects(ctx, p, o, true) {
			f := hook.Finding(server, fmt.Sprintf("the API server refuses each %s of %s", operation, o))
			if len(hook.MatchConditions) > 0 {
				f.Severity, f.Message = analysis.Warning, f.Message+". Its matchConditions were not evaluated"
			}
			names, findings = append(names, text.Clip(hook.Name)), append(findings, f)
		}
	}
	return names, findings
}

// ofConfiguration returns the first unavailable fail-closed webhook of a configuration.
func ofConfiguration(ctx context.Context, p *analysis.Pass, n *graph.Node) []analysis.Finding {
	hooks, _ := Webhooks(ctx, p)
	for _, hook := range hooks {
		if hook.Configuration.UID == n.UID && hook.FailurePolicy != admissionv1.Ignore && ServerAt(ctx, p, hook.ClientConfig).Down {
			return []analysis.Finding{hook.Finding(ServerAt(ctx, p, hook.ClientConfig), "the API server refuses the writes that "+n.String()+" matches")}
		}
	}
	return nil
}

// Finding returns the finding for a webhook that cannot be called.
func (w Webhook) Finding(server Server, stake string) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.APIUnavailable, Key: w.Configuration.String() + w.Name, Place: analysis.Place{Object: w.Configuration}, Summary: stake,
		Message:   fmt.Sprintf("the admission webhook %s is unavailable", text.Clip(w.Name)) + server.Sentence(),
		Admission: analysis.Does("refuses every write that the webhook matches, including the removal of a finalizer"),
		Remedies: []analysis.Remedy{server.Start(), {
			Title: "delete the webhook", Risk: analysis.SkipsCleanup,
			Summary: "If that server was uninstalled permanently, delete its webhook configuration. Its checks and changes are then skipped.",
		}},
	}
}

// Matches leaves versions out: by default a webhook also gets the requests for equivalent ones.
func (w Webhook) Matches(t *kinds.Type, operation admissionv1.OperationType) bool {
	has := func(list []string, items ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return item == "*" || slices.Contains(items, item) })
	}
	return slices.ContainsFunc(w.Rules, func(r admissionv1.RuleWithOperations) bool {
		inScope := r.Scope == nil || *r.Scope == admissionv1.AllScopes || (*r.Scope == admissionv1.NamespacedScope) == t.Namespaced
		return inScope && (slices.Contains(r.Operations, operation) || slices.Contains(r.Operations, admissionv1.OperationAll)) &&
			has(r.APIGroups, t.Group) && has(r.Resources, t.Resource, "*/*", t.Resource+"/*")
	})
}

// MaySelect reports whether neither of its selectors is known to leave o out.
func (w Webhook) MaySelect(ctx context.Context, p *analysis.Pass, o *object.Object) bool {
	return w.selects(ctx, p, o, false)
}

// selects reports whether both of its selectors match. If it must be sure, labels that cannot be read do not, and are unchecked.
func (w Webhook) selects(ctx context.Context, p *analysis.Pass, o *object.Object, sure bool) bool {
	need := analysis.Optional
	if sure {
		need = analysis.Need{Rule: analysis.APIUnavailable, What: "whether the unavailable webhook " + text.Clip(w.Name) + " applies"}
	}
	matches := func(s *metav1.LabelSelector, key source.Key) bool {
		if s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
			return true
		}
		labelled, err := p.Read.Get(ctx, need, key, object.Summary)
		if err != nil {
			return !sure
		}
		selector, err := metav1.LabelSelectorAsSelector(s)
		set, labelErr := labelled.Labels()
		if err := cmp.Or(err, labelErr); err != nil {
			p.Read.Answered(need, err)
			return !sure
		}
		if key.Type.GroupKind == kinds.Namespace { // A manifest lacks the label that the server adds.
			set = labels.Merge(set, labels.Set{corev1.LabelMetadataName: key.Name})
		}
		return selector.Matches(labels.Set(set))
	}
	namespace := o.Namespace
	if o.Type.GroupKind == kinds.Namespace {
		namespace = o.Name
	}
	return (namespace == "" || matches(w.NamespaceSelector, p.Read.Key(kinds.Namespace, "", namespace))) && matches(w.ObjectSelector, source.KeyOf(o))
}
