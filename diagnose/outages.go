package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// checkAPIs reports the dead APIs that are named, or that references in scope lead to.
func (p *pass) checkAPIs(ctx context.Context) {
	for _, gv := range p.Catalog.FailedVersions() {
		if p.Query.Named() && slices.ContainsFunc(p.Targets, func(n *graph.Node) bool {
			return n.Type.GroupKind == kinds.APIService && n.Name == kinds.ServiceName(gv)
		}) {
			p.reportDeadAPI(ctx, gv, "its kinds cannot be read")
		}
	}
	for e := range p.Edges() {
		if e.State != graph.Unknown {
			continue
		}
		need := fmt.Sprintf("the owner of %s cannot be looked up", e.Dependent)
		if e.Mapping.Fit == kinds.Unreachable {
			p.flagged[e] = true
			p.reportDeadAPI(ctx, e.Mapping.Written.GroupVersion(), need)
		} else if e.Mapping.Maps() && p.reportDeadConversion(ctx, e.Mapping.Types[0], e.Err, need) {
			p.flagged[e] = true
		}
	}
}

// reportOutagesOf reports what keeps a Namespace or CRD from being emptied, and whether anything does.
func (p *pass) reportOutagesOf(ctx context.Context, container *graph.Node) (found bool) {
	need := fmt.Sprintf("the deletion of %s cannot end", container)
	isNamespace := container.Type.GroupKind == kinds.Namespace
	for _, gv := range p.Catalog.FailedVersions() {
		if isNamespace {
			p.reportDeadAPI(ctx, gv, need)
			found = true
		}
	}
	for _, t := range slices.SortedFunc(maps.Keys(p.Unlisted), func(a, b *kinds.Type) int { return cmp.Compare(a.String(), b.String()) }) {
		if isNamespace && t.Namespaced || !isNamespace && t == p.Defines(container) {
			found = p.reportDeadConversion(ctx, t, p.Unlisted[t], need) || found
		}
	}
	return found
}

// once reports whether key is new.
func (p *pass) once(key string) bool {
	seen := p.outages[key]
	p.outages[key] = true
	return !seen
}

type serviceRef = admissionv1.ServiceReference

func (p *pass) reportDeadAPI(ctx context.Context, gv schema.GroupVersion, need string) {
	for _, failed := range p.Catalog.FailedVersions() { // A reference may name another version of the dead group.
		if failed.Group == gv.Group && p.Catalog.Failed[gv] == nil {
			gv = failed
		}
	}
	if !p.once(gv.String()) {
		return
	}
	f := p.deadAPI(gv)
	f.Message = fmt.Sprintf("%s, because %s does not answer", need, gv)
	o, err := p.get(ctx, kinds.APIService, "", f.Object.Name, object.Summary)
	var body struct {
		Spec struct {
			Service *serviceRef `json:"service"`
		} `json:"spec"`
	}
	if err == nil {
		err = object.BodyInto(o, &body)
	}
	if err != nil {
		p.unchecked("the Service of "+f.Object.String(), err)
	} else if body.Spec.Service != nil {
		state, _ := p.serviceState(ctx, body.Spec.Service)
		f.Message += "; its " + state
	}
	p.add(f)
}

func (p *pass) deadAPI(gv schema.GroupVersion) Finding {
	name := kinds.ServiceName(gv)
	return Finding{
		Rule: apiUnavailable, Object: Object{APIVersion: "apiregistration.k8s.io/v1", Kind: kinds.APIService.Kind, Name: name},
		Summary:      fmt.Sprintf("the API %s is down", gv),
		Consequences: Consequences{Collector: "freezes every object that refers to its kinds; no Namespace can finish deleting"},
		Remedies: []Remedy{
			{Summary: "Bring back the server behind its Service.", Risk: Safe},
			{Summary: "If that server was uninstalled for good, delete the APIService. Objects that it stored are never cleaned up.",
				Command: p.kubectl("delete", "apiservice/"+name), Risk: SkipsCleanup},
		},
	}
}

// reportDeadConversion reports a failed read of t if its conversion webhook explains it.
func (p *pass) reportDeadConversion(ctx context.Context, t *kinds.Type, failure error, need string) bool {
	_, silent := errors.AsType[*cluster.DeadlineError](failure)
	// While the watch cache cannot convert, the server says only that it is not ready.
	if failure == nil || !silent && !strings.Contains(failure.Error(), "conversion webhook") && !strings.Contains(failure.Error(), "storage is (re)initializing") {
		return false
	}
	if dead, known := p.outages[t.String()]; known {
		return dead
	}
	var body struct {
		Spec struct {
			Conversion struct {
				Webhook *struct {
					ClientConfig admissionv1.WebhookClientConfig `json:"clientConfig"`
				} `json:"webhook"`
			} `json:"conversion"`
		} `json:"spec"`
	}
	if crd, err := p.get(ctx, kinds.CRD, "", t.String(), object.Summary); err == nil && object.BodyInto(crd, &body) != nil {
		body.Spec.Conversion.Webhook = nil
	}
	hook := body.Spec.Conversion.Webhook
	if p.outages[t.String()] = hook != nil || strings.Contains(failure.Error(), "conversion webhook"); !p.outages[t.String()] {
		return false
	}
	f := deadConversion(t.String())
	if f.Message = fmt.Sprintf("%s, because the conversion webhook of %s fails", need, t); hook != nil && hook.ClientConfig.Service != nil {
		state, _ := p.serviceState(ctx, hook.ClientConfig.Service)
		f.Message += "; its " + state
	} else if hook != nil && hook.ClientConfig.URL != nil {
		f.Message += "; it is at " + text.Clip(*hook.ClientConfig.URL)
	}
	p.add(f)
	return true
}

func deadConversion(crd string) Finding {
	return Finding{
		Rule: apiUnavailable, Object: Object{APIVersion: "apiextensions.k8s.io/v1", Kind: kinds.CRD.Kind, Name: crd},
		Summary:      "the conversion webhook of " + crd + " is down",
		Consequences: Consequences{Collector: "cannot read the kind: it freezes what refers to it, and may not sync at all"},
		Remedies:     []Remedy{{Summary: "Bring back the webhook's server. Turning conversion off instead can drop fields from stored objects.", Risk: Safe}},
	}
}

// serviceState describes a Service, and reports whether it is proven to have nothing behind it.
func (p *pass) serviceState(ctx context.Context, ref *serviceRef) (state string, dead bool) {
	name := "Service " + text.Clip(ref.Namespace+"/"+ref.Name)
	o, err := p.get(ctx, schema.GroupKind{Kind: "Service"}, ref.Namespace, ref.Name, object.Summary)
	if errors.Is(err, source.ErrAbsent) {
		return name + " does not exist", true
	}
	var service corev1.Service
	if err != nil || object.BodyInto(o, &service) != nil || service.Spec.ExternalName != "" {
		return name + " could not be checked", false
	}
	ready, sure := false, true
	var endpoints corev1.Endpoints //nolint:staticcheck // Old clusters and most dumps have no EndpointSlices.
	if o, err := p.get(ctx, schema.GroupKind{Kind: "Endpoints"}, ref.Namespace, ref.Name, object.Summary); err == nil && object.BodyInto(o, &endpoints) == nil {
		for _, subset := range endpoints.Subsets {
			ready = ready || len(subset.Addresses) > 0
		}
	} else {
		listing, err := p.list(ctx, schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}, ref.Namespace, "")
		sure = err == nil && listing.Whole
		for _, o := range listing.Objects {
			set, _ := o.Labels() // With none, it is not this Service's.
			slice, err := object.Body[discoveryv1.EndpointSlice](o)
			ready = ready || labels.Set(set).Get(discoveryv1.LabelServiceName) == ref.Name && (err != nil ||
				slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready }))
		}
	}
	switch {
	case ready:
		return name + " has ready endpoints", false
	case !sure:
		return name + " could not be checked", false
	}
	return name + " has no ready endpoint", true
}

// loggedOutage checks whether an API or webhook that a log complains of is still down.
func (p *pass) loggedOutage(ctx context.Context, c *logscan.Clue) {
	gvk := schema.FromAPIVersionAndKind(c.APIVersion, c.TypeKind)
	var f Finding
	switch c.Kind {
	case logscan.APIDown:
		f = p.deadAPI(gvk.GroupVersion())
		if p.Catalog.Failed[gvk.GroupVersion()] != nil {
			p.reportDeadAPI(ctx, gvk.GroupVersion(), "discovery fails")
			return
		}
		if p.Source.Info().Live {
			p.over(f, fmt.Sprintf("discovery of %s does not fail now", c.APIVersion))
			return
		}
		f.Message = fmt.Sprintf("discovery of %s failed: its APIService has no server behind it", c.APIVersion)
		f.Remedies[0].Summary, f.Remedies[0].Command = "See which Service it uses, and bring that server back.", p.kubectl("get", "apiservice/"+f.Object.Name)
	case logscan.ConversionDown:
		f = deadConversion(gvk.GroupKind().String())
		if t := p.Catalog.Lookup(gvk.GroupKind()); t != nil {
			f = deadConversion(t.String())
		}
		f.Message = fmt.Sprintf("the conversion webhook for %s failed", gvk.GroupKind())
	default:
		hooks, whole := p.webhooks(ctx)
		i := slices.IndexFunc(hooks, func(h webhook) bool { return h.Name == c.Name })
		if f = deadWebhook(webhook{ValidatingWebhook: admissionv1.ValidatingWebhook{Name: c.Name}, owner: Object{Kind: "Webhook", Name: c.Name}}); i < 0 && whole {
			p.over(f, fmt.Sprintf("no admission webhook is named %s any more", c.Name))
			return
		} else if i >= 0 {
			if f = deadWebhook(hooks[i]); hooks[i].ClientConfig.Service != nil {
				c.Service = hooks[i].ClientConfig.Service.Namespace + "/" + hooks[i].ClientConfig.Service.Name
			}
		}
		f.Message = fmt.Sprintf("the admission webhook %s could not be called", c.Name)
	}
	if f.Basis = logged; c.BadCertificate {
		f.Message += ", because its certificate was not accepted"
		f.Remedies[0] = Remedy{Summary: "Renew its certificate, or put the issuing CA into the caBundle that points to it.", Risk: Safe}
	}
	if namespace, name, ok := strings.Cut(c.Service, "/"); ok {
		state, dead := p.serviceState(ctx, &serviceRef{Namespace: namespace, Name: name})
		if f.Message += "; its " + state; dead {
			f.Basis = proved
		}
	}
	p.add(f)
}
