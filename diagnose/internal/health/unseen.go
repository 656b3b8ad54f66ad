package health

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds faults that leave a named object looking healthy.

// checkCopies reports two installations of one operator that both work on the object. Shards and classes do not, so both logs must show it.
func (e *exam) checkCopies(ctx context.Context) []analysis.Finding {
	if len(e.found.Candidates) < 2 || e.Logs != nil || e.controller.Guess {
		return nil
	}
	var active []string
	for _, c := range e.found.Candidates {
		own := c.Logs(ctx, e.Pass)
		if c.SameProgram(e.controller.Workload) && c.State(ctx, e.Pass).Problem == "" && own.Mentions(e.Pass, e.status.Object, e.status.Edited) &&
			own.Skipped(e.Pass, e.status.Object, time.Time{}).Text == "" {
			active = append(active, c.Located())
		}
	}
	if len(active) < 2 {
		return nil
	}
	return []analysis.Finding{{
		Rule: analysis.WritersConflict, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
		Summary: "two installations of the operator reconcile " + e.node.String(), Message: text.List(active, 3) + " both run, and both log about it",
		Remedies: []analysis.Remedy{analysis.Advice("keep one", "Scale one of them to zero, or make each watch its own namespaces. A Lease elects one leader only within its namespace.")},
	}}
}

// checkDropped reports a field of the object that the API server drops when the controller writes it.
func (e *exam) checkDropped() []analysis.Finding {
	for _, log := range e.logs.Current {
		d := log.Dropped
		// The warning seldom names the kind, so the object must have the part that the field is in.
		parent := d.Field[:max(strings.LastIndexByte(d.Field, '.'), 0)]
		parent = strings.NewReplacer("[", ".", "]", "").Replace(parent)
		ours := d.Kind == e.node.Type.Kind || d.Kind == "" && strings.Contains(parent, ".") && slices.ContainsFunc(
			slices.AppendSeq(slices.Collect(e.status.Fields("spec")), e.status.Fields("status")), func(f object.Field) bool { return strings.HasPrefix(f.Path(), parent+".") })
		if ours && strings.HasPrefix(d.Field, "status.") && (!d.Dated() || !d.Time.Before(e.status.Written.Add(-time.Minute))) {
			f := logs.Dropped(log)
			f.Place, f.Key = analysis.At(e.node.Object), logs.Key(analysis.ObjectOf(e.node.Object))+d.Field
			return []analysis.Finding{log.Cite(d.Line).On(f)}
		}
	}
	return nil
}

var inputField = regexp.MustCompile(`(?i)secret|config|credential`)

// noteChangedInputs says so if a Secret or a ConfigMap that the spec names changed after all that the controller is seen to have done.
// It is no finding, because many such objects are only mounted.
func (e *exam) noteChangedInputs(ctx context.Context) {
	if e.controller == nil || e.status.Written.IsZero() {
		return
	}
	named := map[string]string{}
	for f := range e.status.Fields("spec") {
		if inputField.MatchString(f.Path()) && f.Kind == '"' {
			named[f.Value] = f.Path()
		}
	}
	var inputs []*graph.Node
	for n := range e.Graph.Loaded() {
		if (n.Type.GroupKind == kinds.Secret || n.Type.GroupKind == kinds.ConfigMap) && n.Namespace == e.node.Namespace && named[n.Name] != "" && !n.InScope() && len(inputs) < 10 {
			inputs = append(inputs, n)
		}
	}
	slices.SortFunc(inputs, graph.Compare)
	for _, input := range readAll(ctx, e.Pass, inputs) {
		if input != nil && input.Edited.After(e.status.Written.Add(time.Minute)) && e.Now.Sub(input.Edited) > time.Minute && !e.logs.Mentions(e.Pass, e.status.Object, input.Edited) {
			e.Facts.Note("%s, which %s names, changed %s ago, and no reconcile of %s shows since. %s To apply the change, edit an annotation of %[4]s, or restart the controller.",
				input.Object, text.Clip(named[input.Name]), e.Age(input.Edited), e.node, watchOf(e.logs, e.node.Type, input.Type))
		}
	}
}

func watchOf(all *workload.Logs, t, input *kinds.Type) string {
	if started := all.Controller(t); started != nil && !started.Opaque && len(started.Watches) > 0 && !slices.Contains(started.Watches, input.Kind) {
		return "The controller does not watch " + input.Resource + "."
	}
	return "The controller may watch only the objects that it owns."
}
