package health

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// otherFramework is a field manager of one that follows any owner reference, or none.
var otherFramework = regexp.MustCompile(`^(ansible-operator|helm-operator|kopf|fabric8|okhttp|strimzi|OpenAPI-Generator)`)

// mayUseOwns reports whether a controller whose watches are not known may be built with controller-runtime's builder.
func (e *exam) mayUseOwns(started *logscan.Controller) bool {
	if e.controller == nil || slices.ContainsFunc(e.status.Writers, func(w object.Writer) bool { return otherFramework.MatchString(w.Manager) }) {
		return false
	}
	return started != nil || len(e.logs.Current) == 0 || slices.ContainsFunc(e.logs.Current, func(log *workload.Log) bool {
		return slices.ContainsFunc(log.Histories, func(h *logscan.History) bool { return h.Kind == e.node.Type.Kind })
	})
}

// checkWatches reports the dependents whose changes trigger no reconcile of the object.
func (e *exam) checkWatches() (findings []analysis.Finding) {
	started := e.logs.Controller(e.node.Type)
	known := started != nil && started.Started && !started.Opaque && slices.Contains(started.Watches, e.node.Type.Kind)
	for _, edge := range e.node.SortedDependents() {
		d := edge.Dependent
		// Operators own these only to have them deleted.
		if edge.State != graph.Found || edge.Template() != nil || d.Type.GroupKind == kinds.PVC || d.Type.Kind == "ControllerRevision" || e.Wiring != nil ||
			slices.ContainsFunc(e.Wirings, func(w *analysis.Wiring) bool { return w.For == edge.Owner.Type && !w.Open }) {
			continue
		}
		f := analysis.Finding{Place: analysis.At(d.Object), Cause: d.Type.String(), Summary: fmt.Sprintf("a change to %s triggers no reconcile", d)}
		switch watched := known && slices.Contains(started.Watches, d.Type.Kind); {
		case known && !watched && edge.Controls():
			f.Rule, f.Key, f.Remedies = analysis.WatchMissing, fmt.Sprint(e.node.Type, d.Type), []analysis.Remedy{controller.AddWatch(d.Type)}
			f.Message = fmt.Sprintf("the controller of %s does not watch %s. At its start it logged watches for %s", e.node.Type.Kind, d.Type.Kind, text.List(started.Watches, 8))
		case len(d.Refs) == 1 && !edge.Controls() && (watched || !known && e.mayUseOwns(started)):
			f.Rule, f.Remedies = analysis.OwnerNotController, []analysis.Remedy{controller.MatchEveryOwner(e.Pass, e.node.Type, d.Type)}
			f.Summary = fmt.Sprintf("a change to %s may trigger no reconcile", d)
			f.Message = fmt.Sprintf("its reference to %s is not a controller reference, and by default Owns follows only that", e.node)
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}
