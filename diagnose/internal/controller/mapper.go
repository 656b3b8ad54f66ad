package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// mapperIsStatic follows the release's default only where there is a start time to compare with.
func mapperIsStatic(p *analysis.Pass) bool {
	if p.StaticMapper != nil {
		return *p.StaticMapper
	}
	return p.Release.Before("v0.3.0") && p.Subject != nil
}

type staleTypes map[*kinds.Type]string

// checkMapper reports, once, that a static mapper does not know t, and returns why.
func checkMapper(ctx context.Context, p *analysis.Pass, t *kinds.Type) (why string) {
	if !mapperIsStatic(p) || !t.Custom() || t.Resource == "" {
		return ""
	}
	return analysis.Memo[staleTypes](p, t, func() string {
		f, stale, _ := StaleMapper(ctx, p, analysis.Need{Rule: analysis.MapperStale, What: "whether a static mapper knows " + t.String()}, t)
		if !stale {
			return ""
		}
		p.Report(f)
		return f.Message
	})
}

// unusedLateKinds warns of the late kinds that no reference in scope shows the controller to use.
func unusedLateKinds(ctx context.Context, p *analysis.Pass) (findings []analysis.Finding) {
	need := analysis.Need{Rule: analysis.MapperStale, What: "which kinds a static mapper knows"}
	pods, err := runningPods(ctx, p, need)
	if err != nil {
		return nil
	}
	crds, _ := p.Read.List(ctx, need, source.Selection{Type: p.Read.Type(kinds.CRD)})
	for _, crd := range crds.Objects {
		t := p.Graph.Defines(&graph.Node{Object: crd})
		late := slices.ContainsFunc(pods, func(pod runningPod) bool { return pod.last.Unix() < crd.Created })
		if _, checked := analysis.Cache[staleTypes](p)[t]; t == nil || checked || !late {
			continue
		}
		if f, stale, _ := StaleMapper(ctx, p, need, t); stale {
			f.Severity, f.Cause, f.Message = analysis.Warning, "unused", f.Message+". This matters only if the controller uses the kind"
			findings = append(findings, f)
		}
	}
	return findings
}

// StaleMapper compares the creation of t's CRD with the start of the subject's containers. The
// finding has no message unless stale. An error, which need records, says why that cannot be told.
func StaleMapper(ctx context.Context, p *analysis.Pass, need analysis.Need, t *kinds.Type) (f analysis.Finding, stale bool, err error) {
	f = analysis.Finding{
		Rule: analysis.MapperStale, Place: analysis.Place{Object: analysis.Named(p.Read.Type(kinds.CRD), "", t.String())},
		Summary:    "the controller's RESTMapper does not know " + t.Kind,
		Controller: analysis.Does(`fails with "no matches for kind" until it restarts`),
		Remedies:   []analysis.Remedy{analysis.Advice(restartTitle, "Restart the controller."), dynamicMapper},
	}
	pods, err := runningPods(ctx, p, need)
	if err != nil {
		return f, false, err
	}
	crd, err := p.Read.Get(ctx, need, p.Read.Key(kinds.CRD, "", t.String()), object.Metadata)
	if err == nil && crd.Created == 0 && !crd.Planned || errors.Is(err, source.ErrAbsent) {
		err = undecided(p, need, "when its CRD was created is not known")
	}
	if err != nil {
		return f, false, err
	}
	created := time.Unix(crd.Created, 0).UTC()
	if crd.IsNew() {
		created = p.Now
	}
	old := slices.DeleteFunc(slices.Clone(pods), func(pod runningPod) bool { return !pod.last.Before(created) })
	if len(old) > 0 {
		f.Message = fmt.Sprintf("%s started before the CRD was created, and a static mapper never learns a new kind. It started at %s, and the CRD was created at %s",
			text.Names(old, 3), old[0].last.Format(time.RFC3339), created.Format(time.RFC3339))
		f.Remedies[0] = restart(ctx, p, old[0].Object)
	} else if i := slices.IndexFunc(pods, func(pod runningPod) bool { return pod.first.Before(created) }); i >= 0 {
		err = undecided(p, need, fmt.Sprintf("only some containers of %s started before the CRD was created", pods[i]))
	}
	return f, len(old) > 0, err
}

// undecided records a question that the objects do not answer.
func undecided(p *analysis.Pass, need analysis.Need, reason string) error {
	err := errors.New(reason)
	if need != analysis.Optional {
		p.Unchecked(need.Rule, need.What, err)
	}
	return err
}

var dynamicMapper = analysis.CodeChange("Give the cache the manager's own mapper. cache.BuilderWithOptions makes a static one in controller-runtime "+
	"v0.14.0 to v0.14.6, and so does cache.New with no Mapper before v0.17.0.", "cache.Options{Mapper: mgr.GetRESTMapper()}")

// runningPod has the first and last start of its running containers.
type runningPod struct {
	*object.Object
	first, last time.Time
}

func runningPods(ctx context.Context, p *analysis.Pass, need analysis.Need) (pods []runningPod, err error) {
	namespace, account, ok := cmp.Or(p.Subject, &access.Subject{}).Account()
	if !ok {
		return nil, undecided(p, need, "when the controller started is not known; give --serviceaccount")
	}
	all, _, err := analysis.ListAs[object.Pod](ctx, p.Read, need, source.Selection{Type: p.Read.Type(kinds.Pod), Namespace: namespace, Fields: "spec.serviceAccountName=" + account})
	for _, pod := range all {
		var starts []time.Time
		for _, container := range pod.View.Status.Containers {
			if running := container.State.Running; running != nil {
				starts = append(starts, running.StartedAt.UTC())
			}
		}
		if starts != nil && cmp.Or(pod.View.Spec.ServiceAccountName, "default") == account {
			pods = append(pods, runningPod{pod.Object, slices.MinFunc(starts, time.Time.Compare), slices.MaxFunc(starts, time.Time.Compare)})
		}
	}
	if err == nil && pods == nil {
		err = undecided(p, need, fmt.Sprintf("no running Pod of %s was found", p.Subject))
	}
	return pods, err
}

const restartTitle = "restart the controller"

// restart has an action only for a Pod that something will recreate.
func restart(ctx context.Context, p *analysis.Pass, pod *object.Object) analysis.Remedy {
	r := analysis.Advice(restartTitle, fmt.Sprintf("Restart %s, so that it discovers the kind.", pod))
	at := pod
	for range 2 { // A ReplicaSet may lie between.
		i := slices.IndexFunc(at.Refs, func(ref *object.Ref) bool { return ref.Controls() && ref.APIVersion == "apps/v1" })
		if i < 0 {
			break
		}
		owner, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(schema.GroupKind{Group: "apps", Kind: at.Refs[i].Kind}, at.Namespace, at.Refs[i].Name), object.Metadata)
		if err != nil {
			break
		}
		if at = owner; at.Type.Kind != "ReplicaSet" {
			r.Action = &action.Action{Verb: action.Restart, Target: action.TargetOf(at)}
			break
		}
	}
	return r
}
