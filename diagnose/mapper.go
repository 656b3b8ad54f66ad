package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var errNoAccount = errors.New("when the controller started is not known; give its ServiceAccount")

// mapperIsStatic follows the release's default only where there is a start time to compare with.
func (p *pass) mapperIsStatic() bool {
	mapper := p.opts.Controller.Mapper
	return mapper == StaticMapper || mapper == "" && p.release().Before("v0.3.0") && p.opts.Subject != nil
}

// checkMapper reports, once, that a static mapper does not know t, and returns why.
func (p *pass) checkMapper(ctx context.Context, t *kinds.Type) (why string) {
	why, checked := p.staleTypes[t]
	if checked || kinds.Builtin().HasGroup(t.Group) || t.Resource == "" {
		return why
	}
	f, stale, err := p.staleMapper(ctx, t)
	if err != nil {
		p.unchecked("whether a static mapper knows "+t.String(), err)
	} else if stale {
		why = f.Message
		p.add(f)
	}
	p.staleTypes[t] = why
	return why
}

// checkOtherCRDs warns of the late kinds that no reference in scope shows the controller to use.
func (p *pass) checkOtherCRDs(ctx context.Context) {
	pods, err := p.controllerPods(ctx)
	var crds source.Listing
	if t := p.Catalog.Lookup(kinds.CRD); t != nil && err == nil {
		crds, err = p.Source.List(ctx, source.Selection{Type: t})
	}
	if err != nil {
		p.unchecked("which kinds a static mapper knows", err)
	}
	for _, crd := range crds.Objects {
		t := p.Defines(&graph.Node{Object: crd})
		late := slices.ContainsFunc(pods, func(pod runningPod) bool { return pod.last.Unix() < crd.Created })
		if _, checked := p.staleTypes[t]; t == nil || checked || !late {
			continue
		}
		if f, stale, _ := p.staleMapper(ctx, t); stale {
			f.Severity, f.Cause, f.Message = Warning, "unused", f.Message+"; this matters only if the controller uses the kind"
			p.add(f)
		}
	}
}

// staleMapper compares the creation of t's CRD with the start of the subject's containers.
// The finding is usable whatever the result.
func (p *pass) staleMapper(ctx context.Context, t *kinds.Type) (f Finding, stale bool, err error) {
	f = Finding{
		Rule: mapperStale, Object: Object{APIVersion: "apiextensions.k8s.io/v1", Kind: kinds.CRD.Kind, Name: t.String()},
		Summary:      fmt.Sprintf("the controller's RESTMapper does not know %s", t.Kind),
		Consequences: Consequences{Controller: `fails with "no matches for kind" and drops its requests, until it restarts`},
		Remedies:     []Remedy{{Summary: "Restart the controller.", Risk: Safe}, dynamicMapper},
	}
	pods, err := p.controllerPods(ctx)
	if err != nil {
		return f, false, err
	}
	crd, err := p.get(ctx, kinds.CRD, "", t.String(), object.Metadata)
	if err != nil {
		return f, false, fmt.Errorf("its CRD: %w", err)
	}
	if crd.Created == 0 && !crd.Planned {
		return f, false, errors.New("its CRD has no creationTimestamp")
	}
	created := time.Unix(crd.Created, 0).UTC()
	if crd.IsNew() {
		created = p.now
	}
	var old []string
	for _, pod := range pods {
		switch {
		case pod.last.Before(created):
			if old = append(old, pod.String()); len(old) == 1 {
				f.Message = fmt.Sprintf("since %s, but the CRD was created at %s", pod.last.Format(time.RFC3339), created.Format(time.RFC3339))
				f.Remedies[0] = p.restart(ctx, pod.Object)
			}
		case pod.first.Before(created):
			err = fmt.Errorf("only some containers of %s started before its CRD was created", pod)
		}
	}
	if old == nil {
		return f, false, err
	}
	f.Message = fmt.Sprintf("%s has run %s, and a static mapper never learns a later kind", text.List(old, 3), f.Message)
	return f, true, nil
}

var dynamicMapper = Remedy{
	Summary: "Give the cache the manager's own mapper. cache.BuilderWithOptions makes a static one in controller-runtime " +
		"v0.14.0 to v0.14.6 (mended in v0.14.7), as does cache.New with no Mapper before v0.17.0.",
	Code: "cache.Options{Mapper: mgr.GetRESTMapper()}", Risk: Safe,
}

// runningPod has the first and last start of its running containers.
type runningPod struct {
	*object.Object
	first, last time.Time
}

func (p *pass) controllerPods(ctx context.Context) ([]runningPod, error) {
	if p.opts.Subject == nil {
		return nil, errNoAccount
	}
	namespace, account, ok := p.subject().Account()
	if !ok {
		return nil, errNoAccount
	}
	listing, err := p.list(ctx, kinds.Pod, namespace, "spec.serviceAccountName="+account)
	var pods []runningPod
	for _, o := range listing.Objects {
		pod, err := object.Body[corev1.Pod](o)
		if err != nil {
			return nil, err
		}
		var starts []time.Time
		for _, container := range pod.Status.ContainerStatuses {
			if running := container.State.Running; running != nil {
				starts = append(starts, running.StartedAt.UTC())
			}
		}
		if runsAs := pod.Spec.ServiceAccountName; starts != nil && (runsAs == account || runsAs == "" && account == "default") {
			pods = append(pods, runningPod{o, slices.MinFunc(starts, time.Time.Compare), slices.MaxFunc(starts, time.Time.Compare)})
		}
	}
	if err == nil && pods == nil {
		err = fmt.Errorf("no running Pod of %s was found", p.subject())
	}
	return pods, err
}

// restart has a command only for a Pod that something will make again.
func (p *pass) restart(ctx context.Context, pod *object.Object) Remedy {
	at := pod
	for range 2 { // A ReplicaSet may lie between.
		i := slices.IndexFunc(at.Refs, func(ref *object.Ref) bool { return ref.Controls() && ref.APIVersion == "apps/v1" })
		if i < 0 {
			break
		}
		owner, err := p.get(ctx, schema.GroupKind{Group: "apps", Kind: at.Refs[i].Kind}, at.Namespace, at.Refs[i].Name, object.Metadata)
		if err != nil {
			break
		}
		if at = owner; at.Type.Kind != "ReplicaSet" {
			command := p.kubectl(append([]string{"rollout", "restart"}, named(&graph.Node{Object: at})...)...)
			return Remedy{Summary: "Restart the controller, so that it discovers the kind.", Command: command, Risk: Safe}
		}
	}
	return Remedy{Summary: fmt.Sprintf("Restart %s, so that it discovers the kind.", pod), Risk: Safe}
}
