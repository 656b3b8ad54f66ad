package deletion

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// mounts are the Pods that mount one PVC. Only those that are on a node keep it.
type mounts struct {
	scheduled, pending []*object.Object
	// ephemeral is whether the PVC was made for its Pod, which then keeps it only until the containers have stopped.
	ephemeral bool
}

type mountsByNamespace map[string]map[string]mounts

func mountsOf(ctx context.Context, p *analysis.Pass, pvc *graph.Node) mounts {
	return analysis.Memo[mountsByNamespace](p, pvc.Namespace, func() map[string]mounts {
		pods, _, _ := analysis.ListAs[object.Pod](ctx, p.Read, need("the Pods that use PVCs in namespace "+pvc.Namespace),
			source.Selection{Type: p.Read.Type(kinds.Pod), Namespace: pvc.Namespace})
		byName := map[string]mounts{}
		for _, pod := range pods {
			for _, volume := range pod.View.Spec.Volumes {
				name := pod.Name + "-" + volume.Name
				if volume.PVC != nil {
					name = volume.PVC.Name
				} else if volume.Ephemeral == nil {
					continue
				}
				m := byName[name]
				m.ephemeral = m.ephemeral || volume.PVC == nil
				if pod.View.Spec.NodeName != "" {
					m.scheduled = append(m.scheduled, pod.Object)
				} else {
					m.pending = append(m.pending, pod.Object)
				}
				byName[name] = m
			}
		}
		return byName
	})[pvc.Name]
}

// boundVolume explains the deletion of a PersistentVolume that waits for its PVC.
func boundVolume(ctx context.Context, p *analysis.Pass, n *graph.Node) (f analysis.Finding, bound bool) {
	volume, _ := analysis.GetAs[object.Volume](ctx, p.Read, need("the PVC of "+n.String()), source.KeyOf(n.Object))
	spec := volume.View.Spec
	if spec.PVC == nil || volume.View.Status.Phase == corev1.VolumeReleased {
		return f, false
	}
	pvc := action.Target{Type: "pvc", Namespace: spec.PVC.Namespace, Name: spec.PVC.Name}
	f.Message = fmt.Sprintf("the volume is bound to the PVC %s/%s, so it keeps the finalizer %s", text.Clip(pvc.Namespace), text.Clip(pvc.Name), pvProtection)
	f.Remedies = []analysis.Remedy{analysis.LookFurther("The volume works until its PVC is deleted. See what uses that PVC.", append([]string{"describe"}, pvc.Args()...)...)}
	if spec.ReclaimPolicy == corev1.PersistentVolumeReclaimDelete && n.Stored() {
		f.Remedies = append(f.Remedies, analysis.Remedy{
			Title: "retain the data", Risk: analysis.Safe, Summary: "If the deletion was a mistake, keep the storage, so that you can create the volume again.",
			Action: &action.Action{
				Verb: action.Patch, Target: action.TargetOf(n.Object), Preconditions: []action.Precondition{action.SameObject(n.Object)},
				Patch: []action.Operation{{Op: "replace", Path: "/spec/persistentVolumeReclaimPolicy", Value: `"Retain"`}},
			},
		})
	}
	f.Remedies = append(f.Remedies, analysis.Remedy{
		Title: "delete the PVC", Risk: analysis.Deletes, Summary: "To finish the deletion, delete the PVC. Its data may then be DELETED.",
	})
	return f, true
}
