package gather

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// This file reads what a write of the subject must pass: its CRD, and the webhooks.

func (g *gatherer) readDefinition(ctx context.Context, s *evidence.Subject) {
	if !s.Type.Custom() {
		return
	}
	crd, err := g.Read.Get(ctx, analysis.Optional, g.Read.Key(kinds.CRD, "", s.Type.String()), object.Full)
	if err != nil {
		return
	}
	s.Definition = analysis.Memo[definitions](g.Pass, s.Type, func() *evidence.Definition {
		d := &evidence.Definition{Object: analysis.ObjectOf(crd), Served: crd.ServedAs(s.Type.Version)}
		if crd.Created != 0 {
			d.Created = time.Unix(crd.Created, 0).UTC()
		}
		d.Changed = d.Created
		for _, w := range crd.Writers {
			if w.Content && w.Time != 0 && w.Time >= d.Changed.Unix() {
				d.Changed, d.ChangedBy = time.Unix(w.Time, 0).UTC(), w.Manager
			}
		}
		return d
	})
}

type definitions map[*kinds.Type]*evidence.Definition

// readMutators is for a Pod that asks for a sidecar, or that an operator has just made.
func (g *gatherer) readMutators(ctx context.Context, s *evidence.Subject) {
	isNew := s.Type.GroupKind == kinds.Pod && s.CustomOwner() != nil && g.Within(5*time.Minute, time.Unix(s.Created, 0))
	if !g.Graph.Query.Named() || !isNew && s.InjectionMark() == "" {
		return
	}
	for _, hook := range availability.KnownWebhooks(ctx, g.Pass) {
		if hook.Mutating && hook.Matches(s.Type, admissionv1.Create) {
			s.Mutators = append(s.Mutators, evidence.Mutator{
				Name: hook.Name, Configuration: hook.Configuration,
				Selects: hook.MaySelect(ctx, g.Pass, s.Object), Optional: hook.FailurePolicy == admissionv1.Ignore,
			})
		}
	}
}

func (g *gatherer) readWebhooks(ctx context.Context, s *evidence.Subject) {
	for _, hook := range availability.KnownWebhooks(ctx, g.Pass) {
		if !hook.Matches(s.Type, admissionv1.Update) || !hook.MaySelect(ctx, g.Pass, s.Object) {
			continue
		}
		server := availability.ServerAt(ctx, g.Pass, hook.ClientConfig)
		w := evidence.Webhook{Name: hook.Name, Configuration: hook.Configuration, Mutating: hook.Mutating, Up: server.Ready}
		if service := hook.ClientConfig.Service; service != nil {
			w.Namespace = service.Namespace
		}
		if server.Down && hook.FailurePolicy != admissionv1.Ignore && len(hook.MatchConditions) == 0 && s.Type.Group != admissionv1.GroupName {
			w.Down = new(hook.Finding(server, "the API server refuses each update of "+s.String()))
		}
		s.Webhooks = append(s.Webhooks, w)
	}
}
