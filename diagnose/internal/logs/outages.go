package logs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

func apiDown(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	gv := schema.FromAPIVersionAndKind(c.APIVersion, "").GroupVersion()
	f := availability.API(ctx, p, gv, "discovery fails")
	switch {
	case p.Graph.Catalog.Failed[gv] != nil:
	case p.Read.Info().Live:
		return resolved(f, fmt.Sprintf("discovery of %s works now", c.APIVersion))
	default:
		f.Basis = analysis.Logged
	}
	return f
}

// webhookDown checks whether an admission or conversion webhook is still unavailable.
func webhookDown(ctx context.Context, p *analysis.Pass, c *logscan.Clue) (f analysis.Finding) {
	var config object.ClientConfig
	if namespace, name, ok := strings.Cut(c.Service, "/"); ok {
		config.Service = &object.ServiceRef{Namespace: namespace, Name: name}
	}
	hook := availability.Webhook{Webhook: object.Webhook{Name: c.Name}, Configuration: analysis.Object{Kind: "Webhook", Name: c.Name}}
	if c.Kind == logscan.WebhookDown {
		hooks, whole := availability.Webhooks(ctx, p)
		if i := slices.IndexFunc(hooks, func(h availability.Webhook) bool { return h.Name == c.Name }); i >= 0 {
			hook, config = hooks[i], cmp.Or(hooks[i].ClientConfig, config)
		} else if whole {
			return resolved(hook.Finding(availability.Server{}, ""), fmt.Sprintf("the admission webhook %s no longer exists", c.Name))
		}
	}
	server := availability.ServerAt(ctx, p, config)
	server.BadCertificate = c.BadCertificate
	if f = hook.Finding(server, "the API server refuses writes"); c.Kind == logscan.ConversionDown {
		kind := schema.FromAPIVersionAndKind(c.APIVersion, c.TypeKind).GroupKind()
		crd := kind.String()
		if t := p.Graph.Catalog.Lookup(kind); t != nil {
			crd = t.String()
		}
		f = availability.Conversion(crd, server, "objects of kind "+kind.Kind+" cannot be read")
	}
	if !server.Down {
		f.Basis = analysis.Logged
	}
	return f
}

func collectorHalted(p *analysis.Pass) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.CollectorHalted, Basis: analysis.Logged, Summary: "the garbage collector cannot sync", Message: "it cannot list every type",
		Collector: analysis.Does("may delete nothing, in any namespace"),
		Remedies: []analysis.Remedy{
			sweep(`Find the type that cannot be listed: it is shown under "Not checked".`),
			analysis.Advice("start the server", "Start the conversion webhook or the API server of that type."),
		},
	}
	for _, gv := range p.Graph.Catalog.FailedVersions() {
		f.Message += fmt.Sprintf(". The API %s is unavailable", gv)
	}
	return f
}

func leaderLost(c *logscan.Clue) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.ControllerDown, Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller exited",
		Message:  "it could not renew its Lease in time, so it lost the leader election. Usually the API server was slow, or the Pod had too little CPU",
		Remedies: []analysis.Remedy{analysis.Advice("give it more time", "Check the API server's latency and the Pod's CPU limit. If it happens often, raise LeaseDuration and RenewDeadline.")},
	}
}
