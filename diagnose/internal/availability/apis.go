// Package availability finds the APIServices and webhooks that something needs and that are unavailable.
package availability

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Analyzer reports the unavailable APIs that are named, or that references in scope lead to.
var Analyzer = &analysis.Analyzer{Name: "availability", Rules: []analysis.Rule{analysis.APIUnavailable}, Run: run}

func run(ctx context.Context, p *analysis.Pass) error {
	for _, gv := range p.Graph.Catalog.FailedVersions() {
		if p.Graph.Query.Named() && slices.ContainsFunc(p.Graph.Targets, func(n *graph.Node) bool {
			return n.Type.GroupKind == kinds.APIService && n.Name == kinds.ServiceName(gv)
		}) {
			p.Report(API(ctx, p, gv, "its kinds cannot be read"))
		}
	}
	for _, n := range p.Graph.Targets {
		if p.Graph.Query.Named() && strings.HasSuffix(n.Type.Kind, "WebhookConfiguration") && !n.Type.Custom() && n.Stored() {
			p.Report(ofConfiguration(ctx, p, n)...)
		}
	}
	for e := range p.Graph.Edges() {
		if e.State == graph.Unknown {
			p.Report(OfOwner(ctx, p, e)...)
		}
	}
	return nil
}

// OfOwner returns the outage, if any, that keeps e's owner from being read.
func OfOwner(ctx context.Context, p *analysis.Pass, e *graph.Edge) (findings []analysis.Finding) {
	stake := fmt.Sprintf("the owner of %s cannot be read", e.Dependent)
	if e.Mapping.Fit == kinds.Unreachable {
		findings = append(findings, API(ctx, p, e.Mapping.Written.GroupVersion(), stake))
	} else if e.Mapping.Maps() {
		findings = failedConversion(ctx, p, e.Mapping.Types[0], e.Err, stake)
	}
	for i := range findings {
		findings[i].Edges = []*graph.Edge{e}
	}
	return findings
}

// OfContainer returns the outages that keep a Namespace or CRD from being emptied.
func OfContainer(ctx context.Context, p *analysis.Pass, container *graph.Node) (findings []analysis.Finding) {
	stake := fmt.Sprintf("the deletion of %s cannot finish", container)
	isNamespace := container.Type.GroupKind != kinds.CRD
	for _, gv := range p.Graph.Catalog.FailedVersions() {
		if isNamespace {
			findings = append(findings, API(ctx, p, gv, stake))
		}
	}
	for _, t := range slices.SortedFunc(maps.Keys(p.Graph.Unlisted), func(a, b *kinds.Type) int { return cmp.Compare(a.String(), b.String()) }) {
		if isNamespace && t.Namespaced || !isNamespace && t == p.Graph.Defines(container) {
			findings = append(findings, failedConversion(ctx, p, t, p.Graph.Unlisted[t], stake)...)
		}
	}
	if isNamespace && findings == nil {
		return fromConditions(ctx, p, container, stake)
	}
	return findings
}

// OfCollector returns the conversion webhooks that are down. Any of them may be why the garbage collector has left an object.
func OfCollector(ctx context.Context, p *analysis.Pass) (findings []analysis.Finding) {
	const stake = "the garbage collector may have stopped"
	for _, t := range slices.SortedFunc(maps.Keys(p.Graph.Unlisted), func(a, b *kinds.Type) int { return cmp.Compare(a.String(), b.String()) }) {
		findings = append(findings, failedConversion(ctx, p, t, p.Graph.Unlisted[t], stake)...)
	}
	if !p.Read.Info().Live { // Files show no failed list.
		crds, _, _ := analysis.ListAs[object.CRD](ctx, p.Read, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.CRD)})
		for _, crd := range crds {
			if hook := crd.View.Spec.Conversion.Webhook; hook != nil && len(crd.View.Spec.Versions) > 1 && ServerAt(ctx, p, hook.ClientConfig).Down {
				findings = append(findings, Conversion(crd.Name, ServerAt(ctx, p, hook.ClientConfig), stake))
			}
		}
	}
	for i, f := range findings {
		findings[i] = f.AtMost(analysis.Warning)
	}
	return findings
}

var conversionFailure = regexp.MustCompile(`conversion webhook for (\S+), Kind=(\w+) failed`)

// fromConditions returns the outage that the namespace controller met, if it still holds. Files show it in no other way.
func fromConditions(ctx context.Context, p *analysis.Pass, namespace *graph.Node, stake string) []analysis.Finding {
	o, _ := p.Read.Get(ctx, analysis.Optional, source.KeyOf(namespace.Object), object.Summary)
	for _, c := range cmp.Or(o, namespace.Object).Conditions() {
		m := conversionFailure.FindStringSubmatch(c.Message)
		if m == nil || c.Status != "True" {
			continue
		}
		if t := p.Graph.Catalog.Lookup(schema.FromAPIVersionAndKind(m[1], m[2]).GroupKind()); t != nil {
			crd, _ := analysis.GetAs[object.CRD](ctx, p.Read, analysis.Optional, p.Read.Key(kinds.CRD, "", t.String()))
			if hook := crd.View.Spec.Conversion.Webhook; hook != nil && ServerAt(ctx, p, hook.ClientConfig).Down {
				return []analysis.Finding{Conversion(t.String(), ServerAt(ctx, p, hook.ClientConfig), stake)}
			}
		}
	}
	return nil
}

// API returns the finding for a group version that does not answer discovery.
func API(ctx context.Context, p *analysis.Pass, gv schema.GroupVersion, stake string) analysis.Finding {
	for _, failed := range p.Graph.Catalog.FailedVersions() { // A reference may name another version of the group.
		if failed.Group == gv.Group && p.Graph.Catalog.Failed[gv] == nil {
			gv = failed
		}
	}
	name := kinds.ServiceName(gv)
	need := analysis.Need{Rule: analysis.APIUnavailable, What: "the Service of APIService/" + name}
	apiService, _ := analysis.GetAs[object.Service](ctx, p.Read, need, p.Read.Key(kinds.APIService, "", name))
	server := ServerAt(ctx, p, object.ClientConfig{Service: apiService.View.Spec.Service})
	start := server.Start()
	if server.Name == "" {
		start = analysis.LookFurther("Find the Service of the APIService, and start its Pods.", "get", "apiservice/"+name)
	}
	f := analysis.Finding{
		Rule: analysis.APIUnavailable, Key: gv.String(), Summary: stake, Message: fmt.Sprintf("the API %s is unavailable", gv) + server.Sentence(),
		Place:     analysis.Place{Object: analysis.Object{APIVersion: "apiregistration.k8s.io/v1", Kind: kinds.APIService.Kind, Name: name}},
		Collector: analysis.Does("never deletes an object that has an owner in this API. No Namespace can finish deleting"),
		Remedies: []analysis.Remedy{start, {
			Title: "delete the APIService", Risk: analysis.SkipsCleanup,
			Summary: "If that server was uninstalled permanently, delete the APIService. The objects that it stored are never cleaned up.",
			Action:  &action.Action{Verb: action.Delete, Target: action.Target{Type: "apiservice", Name: name}},
		}},
	}
	if kinds.Builtin().HasGroup(gv.Group) {
		f.Remedies = []analysis.Remedy{analysis.Advice("check the control plane", "The API server serves this API itself. Check that it is ready and can be reached.")}
	}
	return f
}

// failedConversion returns a finding for a failed read of t if its conversion webhook explains it.
func failedConversion(ctx context.Context, p *analysis.Pass, t *kinds.Type, failure error, stake string) []analysis.Finding {
	if failure == nil {
		return nil
	}
	_, silent := errors.AsType[*cluster.DeadlineError](failure)
	named := strings.Contains(failure.Error(), "conversion webhook")
	// While the watch cache cannot convert, the server says only that it is not ready.
	if !named && !silent && !strings.Contains(failure.Error(), "storage is (re)initializing") {
		return nil
	}
	var server Server
	crd, _ := analysis.GetAs[object.CRD](ctx, p.Read, analysis.Optional, p.Read.Key(kinds.CRD, "", t.String()))
	if hook := crd.View.Spec.Conversion.Webhook; hook != nil {
		server = ServerAt(ctx, p, hook.ClientConfig)
	} else if !named {
		return nil
	}
	if silent && server.Ready { // A slow answer has many causes.
		return nil
	}
	return []analysis.Finding{Conversion(t.String(), server, stake)}
}

// Conversion returns the finding for the conversion webhook of a CRD.
func Conversion(crd string, server Server, stake string) analysis.Finding {
	start := server.Start()
	start.Summary += " Do not turn conversion off instead: that can drop fields from stored objects."
	return analysis.Finding{
		Rule: analysis.APIUnavailable, Key: crd, Summary: stake, Message: fmt.Sprintf("the conversion webhook of %s fails", crd) + server.Sentence(),
		Place:     analysis.Place{Object: analysis.Object{APIVersion: "apiextensions.k8s.io/v1", Kind: kinds.CRD.Kind, Name: crd}},
		Collector: analysis.Does("cannot read this kind, so it never deletes its dependents, and may stop working for all kinds"),
		Remedies:  []analysis.Remedy{start},
	}
}
