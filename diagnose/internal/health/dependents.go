package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// checkDependents reports the built-in objects among the targets and below them that do not run.
func checkDependents(ctx context.Context, p *analysis.Pass, below []*graph.Node) (unhealthy map[*graph.Node]bool) {
	var nodes []*graph.Node
	for _, n := range slices.Concat(p.Graph.Targets, below) {
		runs := n.Type.GroupKind == kinds.Pod || n.Type.GroupKind == kinds.PVC || isWorkload(n.Type) || n.IsTarget() && reportsByEvents(n.Type)
		if runs && n.Stored() && !n.Terminating() {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) > mostRead {
		p.Facts.Note("Of %d Pods, PVCs and workloads, the first %d were checked for crashes.", len(nodes), mostRead)
		nodes = nodes[:mostRead]
	}
	unhealthy = map[*graph.Node]bool{}
	stalled := slices.ContainsFunc(p.Graph.Targets, func(n *graph.Node) bool {
		return n.WaitsForOthers() || slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.State == graph.Missing })
	})
	if stalled {
		p.Report(availability.OfCollector(ctx, p)...)
	}
	for i, s := range readAll(ctx, p, nodes) {
		if s == nil {
			continue
		}
		findings := checkBuiltin(ctx, p, nodes[i], s)
		if len(findings) > 0 {
			unhealthy[nodes[i]] = true
		}
		p.Report(findings...)
		stalled = stalled || isWorkload(s.Type) && (s.Lags() || s.Empty)
	}
	if stalled {
		p.Report(workload.ControlPlane(ctx, p)...)
	}
	return unhealthy
}

// checkLabelled reports the Pods of a failing object whose operator ties them to it by a label, with no owner reference.
func (e *exam) checkLabelled(ctx context.Context) (findings []analysis.Finding) {
	const most = 20
	if !e.symptom() || len(e.unhealthy) > 0 {
		return nil
	}
	var nodes []*graph.Node
	for n := range e.Graph.Loaded() {
		if (n.Type.GroupKind == kinds.Pod || n.Type.GroupKind == kinds.StatefulSet) && n.Namespace == e.node.Namespace && strings.Contains("-"+n.Name+"-", "-"+e.node.Name+"-") &&
			!n.InScope() && !n.Terminating() && len(nodes) < most {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, graph.Compare)
	for i, s := range readAll(ctx, e.Pass, nodes) {
		if s == nil {
			continue
		}
		marks := s.Marks()
		keys := slices.Sorted(maps.Keys(marks))
		if at := slices.IndexFunc(keys, func(key string) bool { return marks[key] == e.node.Name }); at >= 0 {
			for _, f := range checkBuiltin(ctx, e.Pass, nodes[i], s) {
				f.Message = fmt.Sprintf("%s. It probably belongs to %s, because it has the label %s=%s", strings.TrimSuffix(f.Message, "."), e.node, text.Clip(keys[at]), text.Clip(e.node.Name))
				findings = append(findings, f.AtMost(analysis.Warning))
			}
		}
	}
	return findings
}

func isWorkload(t *kinds.Type) bool {
	return t.Group == "apps" && t.Kind != "ControllerRevision" || t.Group == "batch" && t.Kind == "Job"
}

// reportsByEvents reports whether a built-in kind's controller says in Warning Events that it fails.
func reportsByEvents(t *kinds.Type) bool {
	return !t.Custom() && slices.Contains([]string{"Service", "Ingress", "HorizontalPodAutoscaler", "CronJob"}, t.Kind)
}

func checkBuiltin(ctx context.Context, p *analysis.Pass, n *graph.Node, s *status.Status) []analysis.Finding {
	trouble, evidence := troubleOf(ctx, p, n, s)
	if trouble == "" {
		return nil
	}
	if evidence.Text != "" && len(logscan.Parse(evidence.Text)) > 0 {
		about := logs.Reconciled{Place: analysis.At(n.Object), Type: n.Type, Status: s}
		if findings := about.Explain(ctx, p, []workload.Evidence{evidence}); len(findings) > 0 && findings[0].Rule != analysis.ReconcileFailing {
			return findings
		}
	}
	f := evidence.On(analysis.Finding{
		Rule: analysis.DependentUnhealthy, Place: analysis.At(n.Object), Summary: n.String() + " is not working", Message: "it " + trouble,
		Remedies: []analysis.Remedy{analysis.LookFurther("Fix what keeps it from running.", append([]string{"describe"}, action.TargetOf(n.Object).Args()...)...)},
	})
	words := strings.FieldsFunc(trouble, func(r rune) bool { return r == ':' || r == '.' })[0]
	switch f.Cause = fmt.Sprint(words, controllerOf(n)); {
	case words == "crashes":
		f.Remedies[0] = analysis.LookFurther("Read why it ends.", "logs", "pod/"+n.Name, "-n", n.Namespace, "--all-containers", "--previous")
	case words == "has failed" && (n.Type.Kind == "Job" || !strings.Contains(trouble, "Evicted")):
		f.Remedies[0] = analysis.LookFurther("Read why it failed.", slices.Concat([]string{"logs"}, action.TargetOf(n.Object).Args(), []string{"--all-containers"})...)
	case strings.HasPrefix(words, "never completes"):
		f.Remedies[0] = analysis.Advice("end the sidecar", "Stop that container, so that the Job completes. For later Pods, turn its injection off, or make it an init container with restartPolicy: Always.")
	case strings.HasPrefix(words, "has no address"):
		f.Remedies[0] = analysis.Advice("check its controller", "Check that a load balancer controller is installed, that it takes this Service, and that it has a free address and eligible Nodes.")
	}
	if advice := status.Advise(trouble); advice.Remedies != nil {
		f = advice.On(f)
	}
	f = outdated(ctx, p, f, n, s)
	for _, owner := range controllersOf([]*graph.Node{n}) {
		if said := lastWords(ctx, p, owner); said != "" {
			f.Message += ". " + said
		}
	}
	return []analysis.Finding{f}
}

// lastWords returns a sentence with what the controller of a custom resource keeps logging about it, or "".
func lastWords(ctx context.Context, p *analysis.Pass, owner *graph.Node) string {
	var w *workload.Workload
	if c := workload.OfKind(ctx, p, owner.Type, owner.Namespace).Best(ctx, p); c != nil {
		w = c.Workload
	}
	return keepsLogging(p, w.Logs(ctx, p), owner.Object)
}
