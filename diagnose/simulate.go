package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/helm"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Trigger is the event that [SimulateReconcile] follows.
type Trigger struct {
	// Event defaults to Update.
	Event EventType
	// OwnerType and MatchEveryOwner describe a controller that Owns the object, where
	// Options.Controller has no For. With no OwnerType, there is one for each kind of owner.
	OwnerType       string
	MatchEveryOwner bool
}

// SimulateReconcile follows an event on the graph's one target through predicate, handler and
// mapper to the requests that it causes. It also reports the faults of that object's references.
func SimulateReconcile(ctx context.Context, g *ownergraph.Graph, trigger Trigger, opts Options) (*Report, error) {
	run, err := newRun(ctx, g, opts)
	event := cmp.Or(trigger.Event, Update)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]EventType{Create, Update, Delete}, event):
		return nil, fmt.Errorf("unknown event %q", event)
	case run.Wiring != nil && trigger.OwnerType != "" || len(run.Wired()) > 0 && trigger.MatchEveryOwner:
		return nil, errors.New("the wiring already gives the owner's type and matchEveryOwner")
	}
	r := &Report{Requests: []Request{}, Steps: []Step{}}
	return run.onOneTarget(ctx, r, func(n *graph.Node) error {
		r.Checked = Checked{Objects: 1, References: len(n.Owners)}
		followed := controller.Trigger{Event: string(event), OwnerType: trigger.OwnerType, MatchEveryOwner: trigger.MatchEveryOwner}
		if run.Subject != nil {
			for _, f := range permissions.Unwatchable(ctx, run.Pass, permissions.Attempt{Subject: *run.Subject, Place: analysis.At(n.Object)}, n.Type, n.Namespace) {
				followed.Refusal = strings.TrimSuffix(strings.SplitAfter(f.Message, ". ")[0], ". ")
				run.Report(f)
			}
		}
		steps, requests, err := controller.Simulate(ctx, run.Pass, n, followed)
		for _, step := range steps {
			r.Steps = append(r.Steps, Step(step))
		}
		for _, request := range requests {
			r.Requests = append(r.Requests, Request(request))
		}
		return err
	})
}

// SimulateDelete says what deleting the graph's targets would do, with Kubernetes' own controllers running.
// It deletes nothing, and reports outcomes rather than findings. An empty policy is background.
func SimulateDelete(ctx context.Context, g *ownergraph.Graph, policy metav1.DeletionPropagation, opts Options) (*Report, error) {
	modelled, ok := map[metav1.DeletionPropagation]collector.Policy{
		"": collector.Background, metav1.DeletePropagationBackground: collector.Background,
		metav1.DeletePropagationForeground: collector.Foreground, metav1.DeletePropagationOrphan: collector.Orphan,
	}[policy]
	if !ok {
		return nil, fmt.Errorf("unknown propagation policy %q", policy)
	}
	run, err := newRun(ctx, g, opts)
	if err != nil {
		return nil, err
	}
	// The deletion reaches further than a graph loaded for another purpose.
	q, targets := run.Graph.Query, run.Graph.Targets
	if len(targets) > 0 && !q.Sweeps() && (!q.Contents || !q.Links) {
		q.Contents, q.Links, q.Direction, q.Near = true, true, graph.Both, false
		wider, err := run.Read.Load(ctx, analysis.Optional, q)
		if err != nil {
			return nil, err
		}
		return SimulateDelete(ctx, (*ownergraph.Graph)(wider.Handle()), policy, opts)
	}
	r := &Report{Outcomes: []Outcome{}}
	switch {
	case q.Sweeps() && len(targets) != 1:
		return nil, errors.New("choose the objects to delete")
	case q.Named() && len(targets) > len(q.Targets):
		return nil, fmt.Errorf("%d objects match; name the namespace", len(targets))
	case len(targets) == 0 && len(run.gaps)+len(run.Graph.HelmKeeps) == 0:
		return nil, errors.New("no object matches")
	case len(targets) > 0:
		run.gaps = slices.Concat(run.gaps, run.Graph.TypesNotInFiles())
		outcomes, finalizers := deletion.Preview(ctx, run.Pass, modelled)
		r.Finalizers, r.UnattendedFinalizers = finalizers.All, finalizers.Unattended
		for _, outcome := range outcomes {
			r.Outcomes = append(r.Outcomes, Outcome(outcome))
		}
	}
	for _, n := range targets {
		r.Targets = append(r.Targets, analysis.ObjectOf(n.Object))
	}
	for _, o := range run.Graph.HelmKeeps {
		if kept := analysis.ObjectOf(o); !slices.ContainsFunc(r.Outcomes, func(other Outcome) bool { return other.Object == kept }) {
			r.Outcomes = append(r.Outcomes, Outcome{Object: kept, Outcome: "kept", Reason: "Helm leaves it, because of its " + helm.PolicyAnnotation})
		}
	}
	r.Checked.Objects = len(r.Outcomes)
	return run.finish(ctx, r)
}

// onOneTarget does not simulate if the target could not be read, which is then unchecked.
func (run *run) onOneTarget(ctx context.Context, r *Report, simulate func(*graph.Node) error) (*Report, error) {
	switch targets := run.Graph.Targets; {
	case len(targets) == 1:
		r.Targets = []Object{analysis.ObjectOf(targets[0].Object)}
		if err := simulate(targets[0]); err != nil {
			return nil, err
		}
	case len(targets) > 1 || len(run.gaps) == 0:
		return nil, fmt.Errorf("%d objects match, and a simulation takes one; name it and its namespace", len(targets))
	}
	return run.finish(ctx, r)
}
