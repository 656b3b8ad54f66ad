package availability

import (
	"context"
	"errors"
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Server is what serves an APIService or a webhook. The zero value is one that is not known.
type Server struct {
	Name, State string
	// Down and Ready are both false if its endpoints could not be checked.
	Down, Ready bool
	// BadCertificate is whether a client refused its certificate.
	BadCertificate bool

	// elsewhere is the one other namespace that has a Service of the missing one's name.
	elsewhere string
	// homeless is whether the namespace of the Service is being deleted.
	homeless bool
}

// Sentence returns what is known of s, to follow another sentence that has no full stop.
func (s Server) Sentence() string {
	said := ""
	if s.BadCertificate {
		said = ", because its certificate was not accepted"
	}
	if s.Name != "" {
		said += ". " + s.Name + " " + s.State
	}
	if s.elsewhere != "" {
		said += ", but namespace " + s.elsewhere + " has one of that name"
	}
	return said
}

// Start returns the remedy that makes s available.
func (s Server) Start() analysis.Remedy {
	switch {
	case s.BadCertificate:
		return analysis.Advice("fix the certificate", "Renew its certificate, or put the issuing CA into the caBundle that points to it.")
	case s.homeless && s.Down:
		return analysis.Advice("run it elsewhere", "Its namespace is being deleted, so run the server in another, and name that Service instead.")
	case s.elsewhere != "":
		return analysis.Advice("correct the namespace", fmt.Sprintf("If the Service in namespace %s is the one that is meant, correct the namespace where it is named.", s.elsewhere))
	case s.State == missing:
		return analysis.Advice("start the server", fmt.Sprintf("Create %s, and start its Pods.", s.Name))
	case s.Down:
		return analysis.Advice("start its Pods", fmt.Sprintf("Start the Pods of %s.", s.Name))
	}
	return analysis.Advice("check the server", "Check that its server runs, what it logs, and that the API server can reach it.")
}

const missing = "does not exist"

type servers map[object.ServiceRef]Server

// ServerAt looks at the Service that a client configuration names.
func ServerAt(ctx context.Context, p *analysis.Pass, config object.ClientConfig) Server {
	switch {
	case config.Service != nil:
		return analysis.Memo[servers](p, *config.Service, func() Server {
			s := readService(ctx, p, *config.Service)
			if s.Down {
				namespace, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.Namespace, "", config.Service.Namespace), object.Metadata)
				s.homeless = err == nil && namespace.Terminating()
			}
			return s
		})
	case config.URL != "":
		return Server{Name: "It", State: "is at " + text.Clip(config.URL)}
	}
	return Server{}
}

// readService's reads are optional, because the finding that needs them says that they failed.
func readService(ctx context.Context, p *analysis.Pass, ref object.ServiceRef) Server {
	s := Server{Name: "Service " + text.Clip(ref.Namespace+"/"+ref.Name), State: "could not be checked"}
	key := func(kind string) source.Key { return p.Read.Key(schema.GroupKind{Kind: kind}, ref.Namespace, ref.Name) }
	service, err := analysis.GetAs[object.Service](ctx, p.Read, analysis.Optional, key("Service"))
	if errors.Is(err, source.ErrAbsent) {
		s.State, s.Down = missing, true
		if others, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: key("Service").Type, Name: ref.Name}); len(others.Objects) == 1 {
			s.elsewhere = others.Objects[0].Namespace
		}
		return s
	}
	if err != nil || service.View.Spec.ExternalName != "" {
		return s
	}
	// Old clusters and most dumps have no EndpointSlices.
	endpoints, err := analysis.GetAs[object.Endpoints](ctx, p.Read, analysis.Optional, key("Endpoints"))
	all, whole := []analysis.Item[object.Endpoints]{endpoints}, true
	if err != nil {
		all, whole, _ = analysis.ListAs[object.Endpoints](ctx, p.Read, analysis.Optional, source.Selection{
			Type: p.Read.Type(schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}), Namespace: ref.Namespace,
			Labels: labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: ref.Name}),
		})
	}
	for _, item := range all {
		for _, subset := range item.View.Subsets {
			s.Ready = s.Ready || len(subset.Addresses) > 0
		}
		for _, endpoint := range item.View.Endpoints {
			s.Ready = s.Ready || endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
		}
	}
	if s.Ready {
		s.State = "has ready endpoints"
	} else if whole || len(all) > 0 { // A dump that has one slice of a Service has them all.
		s.State, s.Down = "has no ready endpoints", true
	}
	return s
}
