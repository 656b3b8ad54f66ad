package workload

import (
	"context"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

// Witness is a workload whose log names an object that does not exist.
type Witness struct {
	*Workload
	*logscan.Trace
}

// Witnesses reads the logs of the workloads that may create objects of that type. Those that log a deletion come first.
func Witnesses(ctx context.Context, p *analysis.Pass, absent graph.Absent) (all []Witness) {
	const most = 15
	if absent.Served.Custom() { // Its own controller logs the cleanup, whoever deleted it.
		return nil
	}
	holders, _ := p.Read.Access.Holders(ctx, absent.Served) // They only add to "not found".
	var workloads []*Workload
	for _, holder := range holders {
		namespace, account, ok := holder.Account()
		if !ok || holder.Create == access.NotGranted || len(holder.Namespaces) > 0 && !slices.Contains(holder.Namespaces, p.Graph.Query.Namespace) {
			continue
		}
		in, _ := inNamespace(ctx, p, namespace)
		for _, w := range in {
			if w.account == account && len(workloads) < most {
				workloads = append(workloads, w)
			}
		}
	}
	for _, w := range workloads {
		for _, log := range w.podLogs(ctx, p).Current {
			for _, trace := range log.Traces {
				if trace.Name == absent.Name && trace.Kind == absent.Served.Kind && trace.Last.Count > 0 {
					all = append(all, Witness{w, trace})
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Witness) int { return b.Deletion.Count - a.Deletion.Count })
	return all
}
