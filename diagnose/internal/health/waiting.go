package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// excluded returns the reason and the remedy if the controller is meant to leave the object alone.
func (e *exam) excluded() (f analysis.Finding) {
	if e.status.Paused != "" {
		f.Message = "it is paused by " + e.status.Paused
		f.Remedies = []analysis.Remedy{{
			Title: "resume it", Risk: analysis.Deletes,
			Summary: "Find out why it was paused, and then remove that mark. The controller then applies every change that has waited, and may delete dependents.",
		}}
	} else if c := e.controller; c != nil && !c.Guess && c.Excludes(e.node.Namespace) != "" {
		f.Message = fmt.Sprintf("%s does not watch namespace %s: %s", c.Located(), e.node.Namespace, c.Excludes(e.node.Namespace))
		f.Remedies = []analysis.Remedy{watchNamespace}
	}
	return f
}

// notReconciled completes a finding that has a reason.
func (e *exam) notReconciled(f analysis.Finding) analysis.Finding {
	f.Rule, f.Place, f.Key = analysis.NotReconciled, analysis.At(e.node.Object), logs.Key(analysis.ObjectOf(e.node.Object))
	f.Summary, f.Cause = fmt.Sprintf("%s has not been reconciled for %s", e.node, e.Age(e.waitsSince())), f.Message
	if e.status.Lags() {
		f.Message += fmt.Sprintf(". Its generation is %d, and the controller has observed %d", e.status.Generation, *e.status.Observed)
	}
	if !e.overdue() {
		f.Severity = analysis.Info
	}
	return f
}

// skipped is for an object whose last change the controller has seen, and says that it leaves alone.
func (e *exam) skipped() []analysis.Finding {
	said := e.logs.Skipped(e.Pass, e.status.Object, e.status.Edited)
	if said.Text == "" || !e.troubled() || e.status.Terminating() {
		return nil
	}
	f := e.notReconciled(said.On(analysis.Finding{
		Message: "the controller skips it, and logs " + text.Quote(said.Text),
		Remedies: []analysis.Remedy{analysis.Advice("change that setting", "Change the field, label or class that the message is about. "+
			"If the object does not keep that field, apply the CRDs that belong to this release of the operator.")},
	}))
	if !e.symptom() { // Only the times of the spec and the status show that it waits.
		f.Summary, f.Severity = "the last change of "+e.node.String()+" was not applied", analysis.Warning
	}
	return []analysis.Finding{f}
}

// waiting is for an object that waits, with no error to say why.
func (e *exam) waiting(ctx context.Context) []analysis.Finding {
	s, c := e.status, e.controller
	neglected := s.Lags() || e.untouched()
	switch {
	case !e.symptom():
		if s.Paused != "" && e.node.IsTarget() {
			e.Facts.Note("%s is paused by %s, so a change to it has no effect.", e.node, s.Paused)
		}
		return nil
	case e.found.Missing() && (neglected || s.Terminating()) && len(e.logs.Current) == 0:
		return []analysis.Finding{e.missing(ctx)}
	case s.Terminating():
		return nil
	}
	if blocked := e.awaitedDeletions(ctx); blocked != nil {
		return blocked
	}
	for d := range e.unhealthy {
		if controls(e.node, d) && (!neglected || e.status.Observed != nil && len(s.Complaints) > 0) {
			return nil
		}
	}
	if !neglected {
		findings := e.fromStatusAlone()
		for i := range findings {
			findings[i] = e.withLastWords(ctx, findings[i])
		}
		return findings
	}
	f := analysis.Finding{Message: "the cause does not show, and its controller could not be found"}
	if c != nil {
		f.Message = c.Located() + " runs, but has not acted on it"
		if len(e.logs.Current) > 0 {
			f.Message += e.lastLogged()
		}
		if e.untouched() && !e.othersHaveStatus(ctx) {
			f.Message = strings.TrimSuffix(f.Message+"."+e.elsewhere(), ".")
		}
		f.Remedies = []analysis.Remedy{c.Restart("Restart the controller. If that helps, a Reconcile hung or an event was lost. If not, check its predicates and class or label filters.")}
		if filtered := e.filtered(ctx); filtered.Message != "" {
			f = filtered
		} else if err := e.logs.Unattributed(e.waitsSince()); err.Text != "" && !e.logs.Mentions(e.Pass, e.status.Object, e.waitsSince()) {
			f.Message += ". It has since logged an error that names no object, and may be the cause: " + text.Quote(err.Text)
			if advice := status.Advise(err.Text); !advice.Deletes() {
				f = advice.On(f)
			}
		}
	}
	f = e.notReconciled(f)
	switch {
	case e.untouched() && !e.othersHaveStatus(ctx) && (len(inBrief(ctx, e.Pass, analysis.Optional, e.node.Type, "")) > 1 || !e.node.IsTarget()):
		if e.node.IsTarget() {
			e.Facts.Note("No %s has a status, so its controller may write none.", e.node.Type.Kind)
		}
		return nil
	case c == nil && e.untouched() && !e.othersHaveStatus(ctx):
		return nil
	case c == nil || c.Guess || e.untouched() && c.Roles.Status != access.ByName && !e.othersHaveStatus(ctx):
		f = f.AtMost(analysis.Warning)
	}
	return []analysis.Finding{f}
}

// withLastWords adds what else hints at why an object is not ready, when its status says only that.
func (e *exam) withLastWords(ctx context.Context, f analysis.Finding) analysis.Finding {
	if e.status.Fails() {
		return f
	}
	for _, edge := range e.node.SortedDependents() {
		if d := edge.Dependent; edge.Controls() && d.Type.Custom() && d.InScope() {
			if s := readAll(ctx, e.Pass, []*graph.Node{d})[0]; s != nil && newExam(e.Pass, d, s, nil).untouched() {
				f.Message += fmt.Sprintf(". Its dependent %s has no status, so the controller of %s may be missing", d, d.Type)
				break
			}
		}
	}
	if said := e.heldBack(ctx); said != "" {
		f.Message += ". " + said
	}
	if events := status.Normals(ctx, e.Pass, e.status.Object); len(events) > 0 && !strings.Contains(f.Message, events[0].Text) {
		f.Message += ". Its last Event says " + text.Quote(events[0].Text)
	}
	if err := e.logs.Persistent(); err.Text != "" {
		f.Message += ". The controller keeps logging an error that names no object, and may be the cause: " + text.Quote(err.Text)
	}
	return f
}

// controls reports whether n is below owner by controller references.
func controls(owner, n *graph.Node) bool {
	for steps := 0; n != nil && steps < 10; steps++ {
		if n = controllerOf(n); n == owner {
			return true
		}
	}
	return false
}

// lastLogged says what the logs have on the object, to follow a sentence with no full stop.
func (e *exam) lastLogged() string {
	for _, log := range e.logs.Previous {
		if log.Panic.Text != "" {
			return ". It crashed earlier with " + text.Quote(log.Panic.Text)
		} else if log.Error.Text != "" && log.End.Number-log.Error.Number < 60 {
			return ". It restarted earlier after " + text.Quote(log.Error.Text)
		}
	}
	if said := e.logs.Repeated(e.Pass, e.status.Object, e.waitsSince()); said != "" {
		return ". It keeps logging " + text.Quote(said)
	}
	if e.logs.Mentions(e.Pass, e.status.Object, e.waitsSince()) {
		return ". It began a reconcile after the last change, and logged no error. Reconcile may hang, or return early"
	}
	if started := e.logs.Controller(e.kind); started != nil && !started.Started {
		return ". Its log shows that the controller began to start, but not that its caches synced"
	}
	return ". Its log has nothing about this object since the last change"
}

func (e *exam) missing(ctx context.Context) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.ControllerMissing, Place: analysis.At(e.node.Object), Key: e.kind.String(), Summary: "nothing reconciles " + e.node.String(),
		Message:  fmt.Sprintf("no workload in the cluster runs as an account whose roles name %s", e.kind),
		Remedies: []analysis.Remedy{workload.Install(ctx, e.Pass, e.node.Namespace)},
	}
	if unused := e.found.Unused; unused != nil {
		f.Message += fmt.Sprintf(". %s has such a role, but nothing runs as it", text.Names(unused, 2))
	}
	f.Message += ". The operator may be uninstalled, have lost its role binding, or run outside the cluster"
	return f
}

// fromStatusAlone quotes what the object says, and reads nothing.
func (e *exam) fromStatusAlone() []analysis.Finding {
	if len(e.status.Complaints) == 0 {
		return e.unlessDeletionSaysIt(e.notReconciled(analysis.Finding{Message: "its controller has not acted on it"}))
	}
	c := e.status.Complaints[0]
	f := analysis.Finding{
		Rule: analysis.ReconcileFailing, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)), SeenIn: c.Where,
		Summary: e.node.String() + " fails to reconcile", Message: text.Quote(c.Text), Cause: strings.ReplaceAll(c.Text, e.node.Name, ""),
		Remedies: []analysis.Remedy{analysis.LookFurther("See which of its dependents are not ready.", append([]string{"owners", "tree"}, action.TargetOf(e.node.Object).Args()...)...)},
	}
	if c.Waits {
		f.Summary, f.Message = fmt.Sprintf("%s has not been ready for %s", e.node, e.Age(e.waitsSince())), "it says "+f.Message
		if said := keepsLogging(e.Pass, e.logs, e.status.Object); said != "" {
			f.Message += ". " + said
		}
		if !e.overdue() {
			f.Severity = analysis.Info
		} else if c.Phase {
			f.Severity = analysis.Warning
		}
	}
	return e.unlessDeletionSaysIt(f)
}

// keepsLogging returns a sentence with what a controller repeats about o, or "".
func keepsLogging(p *analysis.Pass, all *workload.Logs, o *object.Object) string {
	if said := all.Repeated(p, o, time.Time{}); said != "" {
		return fmt.Sprintf("The controller of %s keeps logging %s", o, text.Quote(said))
	}
	return ""
}

// awaitedDeletions returns what blocks the deletion of an object that the examined one manages by a
// label, or names in its status. A GitOps tool waits for such a deletion.
func (e *exam) awaitedDeletions(ctx context.Context) []analysis.Finding {
	const most = 50
	var terminating []*graph.Node
	for n := range e.Graph.Loaded() {
		if n.Terminating() && !n.InScope() && e.Now.Sub(time.Unix(n.Deleted, 0)) >= e.StuckAfter && len(terminating) < most {
			terminating = append(terminating, n)
		}
	}
	var awaited []*object.Object
	for _, s := range readAll(ctx, e.Pass, terminating) {
		if s == nil {
			continue
		}
		ours := slices.ContainsFunc(e.status.Complaints, func(c status.Complaint) bool {
			return strings.Contains(c.Text, s.Type.Kind) && strings.Contains(c.Text, s.Name)
		})
		marks := s.Marks()
		for key, value := range marks {
			domain, _, _ := strings.Cut(key, "/")
			ours = ours || value == e.node.Name && domain == e.node.Type.Group && cmp.Or(marks[domain+"/namespace"], s.Namespace) == e.node.Namespace
		}
		if ours {
			awaited = append(awaited, s.Object)
		}
	}
	if awaited == nil {
		return nil
	}
	g, err := e.Read.Load(ctx, analysis.Need{Rule: analysis.DeletionBlocked, What: "what blocks " + text.Names(awaited, 3)}, graph.Query{Objects: awaited, Direction: graph.Down, Near: true})
	if err != nil {
		return nil
	}
	e.Facts.Note("%s manages %s, and probably waits for that deletion.", e.node, text.Names(awaited, 3))
	return deletion.Blockers(ctx, e.On(g), e.Now.Unix())
}
