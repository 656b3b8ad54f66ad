package gather

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file reads what Events, and the objects that act on a subject, say of it.

func (g *gatherer) readEvents(ctx context.Context, s *evidence.Subject) {
	const most = 10
	if g.Graph.Query.Named() {
		g.readMetricsAPI(ctx, s)
	}
	if s.Unread || !hasHealth(s.Type) && s.Role != evidence.Named {
		return
	}
	warnings, _ := status.Warnings(ctx, g.Pass, s.Object) // noteGaps says if they matter.
	for _, e := range warnings[:min(len(warnings), most)] {
		f := eventFact(s, e)
		f.Warns = true
		if !s.Type.Custom() && g.Within(time.Hour, e.Time) && !s.Ready {
			f.Checked = g.check(ctx, s, e.Text)
		}
		s.Facts = append(s.Facts, f)
	}
	if g.needsNormalEvents(s) {
		normals := status.Normals(ctx, g.Pass, s.Object)
		for _, e := range normals[:min(len(normals), most)] {
			s.Facts = append(s.Facts, eventFact(s, e))
		}
	}
	if g.Graph.Query.Named() {
		g.readRecreations(ctx, s)
		g.readAutoscalers(ctx, s)
	}
	if s.Role == evidence.Named {
		g.readPruning(ctx, s)
	}
	for _, c := range s.Conditions() {
		if c.Type == "ReplicaFailure" && c.Status == "True" && s.IsWorkload() {
			s.Facts = append(s.Facts, &evidence.Fact{
				Kind: evidence.Error, About: s.Place.Object, Quote: redact.Message(c.Message), From: evidence.Origin{Where: "the ReplicaFailure condition"},
				Checked: g.check(ctx, s, c.Message),
			})
		}
	}
}

// needsNormalEvents is narrow, because a namespace has many.
func (g *gatherer) needsNormalEvents(s *evidence.Subject) bool {
	const restless = 20
	isRestless := s.Type.Kind == "Deployment" && s.Generation >= restless && g.Within(2*time.Minute, s.Edited)
	isUnbound := s.Type.GroupKind == kinds.PVC && !s.Ready
	isRewritten := s.Role == evidence.Named && s.Type.Custom() && slices.ContainsFunc(s.Dependents, func(d *evidence.Subject) bool {
		return d.Edited.Unix() > d.Created+60 && g.Within(10*time.Second, d.Edited)
	})
	return !g.brief[s] && (isUnbound || isRewritten || s.Type.Custom() && s.HasSymptom() || s.Role == evidence.Named && isRestless)
}

func eventFact(s *evidence.Subject, e status.Event) *evidence.Fact {
	return &evidence.Fact{
		Kind: evidence.Event, About: s.Place.Object, First: e.First, Last: e.Time, Count: e.Count, Actor: e.Reporter, Field: e.Reason,
		Quote: redact.Message(e.Text), From: evidence.Origin{Where: e.Where},
	}
}

// readRecreations counts the lives of a young object under an old owner. Events outlive their object.
func (g *gatherer) readRecreations(ctx context.Context, s *evidence.Subject) {
	const young, window = 3 * time.Minute, 30 * time.Minute
	created := time.Unix(s.Created, 0)
	if s.Owner == nil || s.Created == 0 || !g.Within(young, created) || s.Created-s.Owner.Created < 60 {
		return
	}
	since := g.Now.Add(-window)
	if lives := status.Lives(ctx, g.Pass, s.Object, since); lives > 1 {
		s.Facts = append(s.Facts, &evidence.Fact{
			Kind: evidence.Recreation, About: s.Place.Object, First: since, Last: created, Count: lives, From: evidence.Origin{Where: "its Events"},
		})
	}
}

var autoscaler = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}

func (g *gatherer) readAutoscalers(ctx context.Context, s *evidence.Subject) {
	isAutoscaler := func(n *graph.Node) bool { return n.Type.GroupKind == autoscaler }
	if s.Type.Group != "apps" || s.Type.Kind == "ReplicaSet" || len(g.nearby(s.Namespace, 1, isAutoscaler)) == 0 {
		return
	}
	all, _, _ := analysis.ListAs[object.Autoscaler](ctx, g.Read, analysis.Optional, source.Selection{Type: g.Read.Type(autoscaler), Namespace: s.Namespace})
	for _, a := range all {
		if target := a.View.Spec.Target; target.Kind == s.Type.Kind && target.Name == s.Name {
			s.Facts = append(s.Facts, &evidence.Fact{
				Kind: evidence.Scaling, About: s.Place.Object, Last: a.View.Status.LastScale, Actor: a.String(), Is: strconv.Itoa(a.View.Status.Desired),
			})
		}
	}
}

// readMetricsAPI finds who answers an autoscaler that gets no metrics. A cluster has one server for each of the three APIs.
func (g *gatherer) readMetricsAPI(ctx context.Context, s *evidence.Subject) {
	if s.Type.GroupKind != autoscaler {
		return
	}
	for _, c := range s.Conditions() {
		for _, name := range metricsAPIs[c.Reason] {
			api, err := g.Read.Get(ctx, analysis.Optional, g.Read.Key(kinds.APIService, "", name), object.Full)
			if err != nil {
				continue
			}
			if view, _ := object.Body[object.Service](api); view.Spec.Service != nil { // One that does not decode names none.
				server := analysis.Named(g.Read.Type(kinds.Service), view.Spec.Service.Namespace, view.Spec.Service.Name)
				s.Facts = append(s.Facts, &evidence.Fact{Kind: evidence.Backend, About: server, Field: name})
				return
			}
		}
	}
}

// metricsAPIs are the APIServices behind each reason of the ScalingActive condition.
var metricsAPIs = map[string][]string{
	"FailedGetResourceMetric": {"v1beta1.metrics.k8s.io"},
	"FailedGetExternalMetric": {"v1beta1.external.metrics.k8s.io"},
	"FailedGetPodsMetric":     {"v1beta2.custom.metrics.k8s.io", "v1beta1.custom.metrics.k8s.io"},
	"FailedGetObjectMetric":   {"v1beta2.custom.metrics.k8s.io", "v1beta1.custom.metrics.k8s.io"},
}

// readPruning finds the Argo CD Application whose last sync deleted an earlier object of this name.
func (g *gatherer) readPruning(ctx context.Context, s *evidence.Subject) {
	if len(s.Refs) > 0 {
		return
	}
	if f := g.pruningOf(ctx, s.Place.Object, s.Marks()); f != nil {
		s.Facts = append(s.Facts, f)
	}
}

// readPrunedInputs does the same for what s needs, and is gone. A controller copies the tracking label from its custom resource.
func (g *gatherer) readPrunedInputs(ctx context.Context, s *evidence.Subject) {
	for _, link := range s.Links {
		if link.Presence.Missing() && link.Object.Name != "" && g.Graph.Query.Named() {
			marks := cmp.Or(s.CustomOwner(), s).Marks()
			link.Pruned = cmp.Or(g.pruningOf(ctx, link.Object, marks), g.pruningByFlux(ctx, link.Object, marks))
		}
	}
}

var kustomization = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}

// pruningByFlux goes by the Event in which a Kustomization lists what it has deleted. It may return nil.
func (g *gatherer) pruningByFlux(ctx context.Context, o analysis.Object, marks map[string]string) *evidence.Fact {
	key := source.Key{Type: g.Graph.Catalog.Lookup(kustomization), Namespace: marks[kustomization.Group+"/namespace"], Name: marks[kustomization.Group+"/name"]}
	if key.Type == nil || key.Name == "" || key.Namespace == "" {
		return nil
	}
	pruner, err := g.Read.Get(ctx, analysis.Optional, key, object.Metadata)
	if err != nil {
		return nil
	}
	for _, e := range status.Normals(ctx, g.Pass, pruner) {
		if strings.Contains("\n"+e.Text, "\n"+path.Join(o.Kind, o.Namespace, o.Name)+" deleted") {
			return &evidence.Fact{
				Kind: evidence.Pruning, About: o, Actor: pruner.String(), Last: e.Time, Field: kustomization.Group + "/name", Is: key.Name,
				From: evidence.Origin{Where: e.Where + " of " + pruner.String()},
			}
		}
	}
	return nil
}

// pruningOf returns nil unless the Application that the marks name says that it pruned o.
func (g *gatherer) pruningOf(ctx context.Context, o analysis.Object, marks map[string]string) *evidence.Fact {
	for _, key := range []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "app.kubernetes.io/instance"} {
		name, _, _ := strings.Cut(marks[key], ":")
		if name == "" {
			continue
		}
		if application := status.Pruner(ctx, g.Pass, o, name); application != nil {
			return &evidence.Fact{
				Kind: evidence.Pruning, About: o, Actor: application.String(), Field: key, Is: marks[key],
				From: evidence.Origin{Where: "the status of " + application.String()},
			}
		}
	}
	return nil
}
