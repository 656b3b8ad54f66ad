package health

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// exam is the examination of one object.
type exam struct {
	*analysis.Pass
	node   *graph.Node
	status *status.Status
	// unhealthy are the objects that already have a finding.
	unhealthy map[*graph.Node]bool

	// writesTarget is whether the object controls a named one of a built-in kind.
	writesTarget bool
	// underReady is whether it is only a dependent, and its controlling owner is ready.
	underReady bool

	// kind is what the controller is known by: the object's own, or that of a finalizer's API group.
	kind       *kinds.Type
	found      workload.Found
	controller *workload.Candidate // nil if none was found
	logs       *workload.Logs
	named      *[]input // nil until they are first needed
}

func newExam(p *analysis.Pass, n *graph.Node, s *status.Status, unhealthy map[*graph.Node]bool) *exam {
	return &exam{Pass: p, node: n, status: s, unhealthy: unhealthy, kind: n.Type}
}

// unmarked reports whether nothing shows that a controller has ever seen the object.
func (e *exam) unmarked() bool {
	n := e.node
	return e.status.Empty && n.Created != 0 && len(n.Finalizers) == 0 && !n.HasDependents()
}

// untouched also needs a kind whose controller is expected to write a status.
func (e *exam) untouched() bool { return e.unmarked() && e.node.Type.HasStatus() }

// waitsSince returns since when the object has waited for its controller, or the zero time.
func (e *exam) waitsSince() time.Time {
	switch s := e.status; {
	case s.Terminating() && slices.ContainsFunc(s.Finalizers, deletion.IsOperators):
		return time.Unix(s.Deleted, 0)
	case s.Terminating():
	case s.Lags() || e.untouched():
		return s.Edited
	case e.underReady && !s.Fails(): // Its owner does not need it to be ready.
	case len(s.Complaints) > 0 && s.Complaints[0].Time.After(s.Edited):
		return s.Complaints[0].Time
	case len(s.Complaints) > 0:
		return s.Edited
	}
	return time.Time{}
}

// symptom reports whether the object itself shows that something is wrong.
func (e *exam) symptom() bool { return !e.waitsSince().IsZero() }

func (e *exam) overdue() bool { return e.symptom() && e.Now.Sub(e.waitsSince()) >= e.StuckAfter }

// troubled also holds for an object that may just have a controller that reports little.
func (e *exam) troubled() bool {
	s := e.status
	return e.symptom() || s.Empty && e.node.Type.HasStatus() || !s.Ready && s.Readiness != "" ||
		s.Observed == nil && !s.Written.IsZero() && s.Edited.After(s.Written)
}

func (e *exam) othersHaveStatus(ctx context.Context) bool {
	return analysis.Memo[kindsWithStatus](e.Pass, e.node.Type, func() bool {
		has := func(o *object.Object) bool { return o.Type == e.node.Type && !status.Read(o).Empty }
		if !e.Graph.Query.Sweeps() {
			return slices.ContainsFunc(slices.Collect(maps.Values(inBrief(ctx, e.Pass, analysis.Optional, e.node.Type, ""))), has)
		}
		return slices.ContainsFunc(e.Graph.Targets, func(n *graph.Node) bool { return has(n.Object) })
	})
}

type kindsWithStatus map[*kinds.Type]bool

func (e *exam) reconciled() logs.Reconciled {
	r := logs.Reconciled{Place: analysis.At(e.node.Object), Type: e.node.Type, Status: e.status}
	if e.controller != nil && (!e.controller.Guess || e.controller.Roles.Watch == access.ByName && len(e.found.Candidates) == 1) {
		r.Account = e.controller.Account().User
	}
	return r
}

// examine returns the one cause of the object's trouble, and what else its controller does wrong.
func (e *exam) examine(ctx context.Context) []analysis.Finding {
	asked := e.node.IsTarget() && e.Graph.Query.Named()
	if asked && e.node.Type.Custom() && e.status.Summary() != "" && (!e.status.Empty || e.node.Type.HasStatus()) {
		e.Facts.Statuses = append(e.Facts.Statuses, analysis.Status{Object: analysis.ObjectOf(e.node.Object), Summary: e.status.Summary()})
	}
	if !asked && !e.troubled() && !e.writesTarget && e.Logs == nil || !e.findController(ctx) {
		return nil
	}
	if e.controller != nil || e.symptom() {
		e.found.Record(ctx, e.Pass, e.kind)
	}
	findings := e.cause(ctx)
	if e.symptom() {
		e.noteGaps(ctx, findings)
	}
	if asked && !e.node.Terminating() {
		if findings = e.withInputs(ctx, findings); findings == nil {
			findings = e.quietFaults(ctx)
		}
		findings = slices.Concat(findings, e.missingInputs(ctx, findings), e.checkLabelled(ctx), e.checkWatches(), e.checkRewrites(ctx), e.checkCopies(ctx), e.checkDropped())
		e.noteChangedInputs(ctx)
	}
	return findings
}

func (e *exam) findController(ctx context.Context) (ok bool) {
	if i := slices.IndexFunc(e.status.Finalizers, deletion.IsOperators); i >= 0 && e.status.Terminating() {
		if e.found, e.kind, ok = workload.OfFinalizer(ctx, e.Pass, e.status.Object, e.status.Finalizers[i]); !ok {
			return false
		}
	} else if e.node.Type.Custom() {
		events, _ := status.Warnings(ctx, e.Pass, e.status.Object)
		e.found = workload.Of(ctx, e.Pass, e.status.Object, cmp.Or(events...).Reporter)
	} else {
		return false
	}
	var w *workload.Workload
	if e.controller = e.found.Best(ctx, e.Pass); e.controller != nil {
		w = e.controller.Workload
	}
	e.logs = w.Logs(ctx, e.Pass)
	return true
}

// cause goes from what stops the whole controller to what concerns only this object.
func (e *exam) cause(ctx context.Context) []analysis.Finding {
	c, troubled := e.controller, e.troubled()
	var blockers []analysis.Finding
	if troubled || c != nil && c.State(ctx, e.Pass).Problem != "" {
		blockers = e.blockers(ctx)
	}
	if c != nil && c.State(ctx, e.Pass).Problem != "" {
		down := c.Finding(c.State(ctx, e.Pass), e.kind)
		switch {
		case !troubled:
			down.Message += ". " + e.node.String() + " shows no problem so far"
			if len(blockers) > 0 {
				blockers[0].Message = strings.TrimSuffix(blockers[0].Message, ".") + ". " + text.Sentence(down.Message)
				down = blockers[0]
			}
			return append(e.ownError(ctx, false), down.AtMost(analysis.Warning))
		case blockers != nil: // A manager exits when its caches do not sync.
			return blockers
		case !c.Guess:
			return []analysis.Finding{down}
		}
		return append(e.ownError(ctx, troubled), down)
	}
	if started := e.logs.Controller(e.kind); blockers != nil && (started == nil || !started.Started) && !e.status.Fails() {
		return blockers
	}
	if reason := e.excluded(); reason.Message != "" && (e.status.Lags() || e.untouched() || e.status.Terminating() || e.status.Paused != "" && e.symptom()) {
		return e.unlessDeletionSaysIt(e.notReconciled(reason))
	}
	for _, check := range []func() []analysis.Finding{
		func() []analysis.Finding {
			findings := e.ownError(ctx, troubled)
			if len(findings) == 1 && findings[0].Rule == analysis.ReconcileFailing { // An error that no rule knows may only follow from those.
				return append(findings, blockers...)
			}
			return findings
		},
		func() []analysis.Finding { return blockers },
		func() []analysis.Finding { return e.refusalsOfDependents(ctx) },
		func() []analysis.Finding { return e.checkPermissions(ctx) },
		func() []analysis.Finding { return e.checkLoop(ctx) },
		func() []analysis.Finding { return e.checkPile(ctx) },
		e.checkPruned,
		e.skipped,
		func() []analysis.Finding { return e.waiting(ctx) },
	} {
		if findings := check(); findings != nil {
			return findings
		}
	}
	return nil
}

// unlessDeletionSaysIt leaves out a general finding where deletion-blocked has the same words.
func (e *exam) unlessDeletionSaysIt(findings ...analysis.Finding) []analysis.Finding {
	if !e.status.Terminating() || !e.overdue() || slices.Contains(e.Ignore, analysis.DeletionBlocked) {
		return findings
	}
	return slices.DeleteFunc(findings, func(f analysis.Finding) bool {
		return f.Rule == analysis.ReconcileFailing || f.Rule == analysis.NotReconciled
	})
}

func (e *exam) ownError(ctx context.Context, troubled bool) []analysis.Finding {
	errs := workload.Errors(ctx, e.Pass, e.status, e.logs, troubled)
	for d := range e.unhealthy { // An owner that repeats the error of a dependent has no cause of its own.
		errs = slices.DeleteFunc(errs, func(err workload.Evidence) bool {
			return d.Type.Custom() && controllerOf(d) == e.node && strings.Contains(strings.ToLower(err.Text), strings.ToLower(d.Type.Kind))
		})
	}
	findings := e.reconciled().Explain(ctx, e.Pass, errs)
	if len(findings) > 0 && findings[0].Rule == analysis.InformerStuck && findings[0].Basis == analysis.Logged {
		if blockers := e.blockers(ctx); blockers != nil {
			return blockers
		}
	}
	if len(findings) > 0 && findings[0].Basis == analysis.Resolved && !e.symptom() {
		return nil
	}
	if len(findings) > 0 && e.found.Missing() && e.status.Terminating() && len(e.logs.Current) == 0 && errs[0].Time.Unix() < e.status.Deleted {
		return nil // It is from before the operator was removed.
	}
	if len(findings) == 1 && findings[0].Rule == analysis.ReconcileFailing && !slices.ContainsFunc(errs, func(err workload.Evidence) bool {
		return err.Time.IsZero() || e.Present().Sub(err.Time) < 20*time.Minute // Retries are at most 17 minutes apart.
	}) {
		findings[0] = e.ifOutlived(ctx, findings[0], errs[0])
	}
	return e.unlessDeletionSaysIt(findings...)
}

// blockers returns the errors in the logs that stop the whole controller, and have not cleared. It is
// empty but not nil if they are in the caller's logs, which have their own analyzer.
func (e *exam) blockers(ctx context.Context) (findings []analysis.Finding) {
	for _, log := range e.logs.All() {
		previous := !slices.Contains(e.logs.Current, log)
		started := e.logs.Controller(e.kind)
		if log.Where == "" || findings != nil || previous && started != nil && started.Started {
			break
		}
		for _, c := range log.Clues {
			unsynced := c.Kind == logscan.Unsynced && !slices.ContainsFunc(log.Clues, logs.StallsCache)
			// A reflector retries at least once a minute.
			if c.Reconciled.Name != "" && c.Reconciled.Kind != "" || !logs.ForLock(c) && !unsynced && !logs.StallsCache(c) || !previous && log.Now.Sub(c.Last) > 3*time.Minute {
				continue
			}
			for _, f := range logs.Explain(ctx, e.Pass, c) {
				if f.Basis != analysis.Resolved {
					f.SeenIn, f.Count, f.Cause = log.Where, c.Count, fmt.Sprint(c.Kind, c.User, c.Namespace, f.Summary)
					findings = append(findings, f)
				}
			}
		}
	}
	if findings == nil && slices.ContainsFunc(e.logs.Current, func(log *workload.Log) bool {
		return log.Where == "" && slices.ContainsFunc(log.Clues, logs.StallsCache)
	}) {
		return []analysis.Finding{}
	}
	return findings
}

// refusalsOfDependents explains the refused writes of a controller that does not log which object it works on. The refused object
// must be named after this one, and the permission must still be missing.
func (e *exam) refusalsOfDependents(ctx context.Context) (findings []analysis.Finding) {
	for _, log := range e.logs.Current {
		for _, c := range log.Clues {
			admission := c.Kind == logscan.FinalizersRefused || c.Kind == logscan.DeleteRefused
			if admission && log.Where != "" && c.Reconciled.Name == "" && strings.Contains("-"+c.Name+"-", "-"+e.node.Name+"-") && !e.status.Ready {
				evidence := log.Cite(logscan.Line{Text: c.Text, Count: c.Count})
				findings = append(findings, e.reconciled().Explain(ctx, e.Pass, []workload.Evidence{evidence})...)
			}
		}
	}
	if findings = slices.DeleteFunc(findings, func(f analysis.Finding) bool { return f.Basis == analysis.Resolved }); len(findings) == 0 {
		return nil
	}
	return findings
}

// noteGaps lists what might have shown the cause of a symptom, and could not be read.
func (e *exam) noteGaps(ctx context.Context, findings []analysis.Finding) {
	gap := func(what string, err error) {
		e.Read.Answered(analysis.Need{Rule: analysis.ControllerDown, What: what}, err)
	}
	if slices.ContainsFunc(findings, func(f analysis.Finding) bool { return f.Rule == analysis.ControllerDown && f.Basis == "" }) {
		return
	}
	if _, err := status.Warnings(ctx, e.Pass, e.status.Object); e.Read.Info().Live {
		gap("the Events of "+e.node.String(), err)
	}
	if e.controller == nil || e.controller.Guess {
		gap("the controller of "+e.kind.Kind+", which is found by roles and workloads", e.found.Err)
	}
	if c := e.controller; c != nil {
		gap("the Pods of "+c.Located(), c.State(ctx, e.Pass).Err)
		gap("the log of "+c.Located(), e.logs.Err)
		if e.Read.Info().Live {
			gap("the Lease of "+c.Located(), c.State(ctx, e.Pass).LockErr)
		}
	}
}
