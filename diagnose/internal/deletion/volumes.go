package deletion

import (
	"context"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// mounts are the Pods that mount one PVC. Only those that are on a node keep it.
type mounts struct{ scheduled, pending []*object.Object }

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
