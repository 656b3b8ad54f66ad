package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds who reconciles each subject, and whether it can work.

// findControllers reads the logs of all the controllers at once, so that kubelets that do not answer cost one deadline.
func (g *gatherer) findControllers(ctx context.Context, subjects []*evidence.Subject) {
	var workloads []*workload.Workload
	for _, s := range subjects {
		if c := g.find(ctx, s); c != nil {
			g.controllers[s] = c
			if c.best = cmp.Or(ofItsClass(s, c.found), c.found.Best(ctx, g.Pass)); c.best != nil {
				workloads = append(workloads, c.best.Workload)
			}
		}
	}
	workload.ReadLogs(ctx, g.Pass, workloads)
	for _, s := range subjects {
		c := g.controllers[s]
		if c == nil {
			continue
		}
		var w *workload.Workload
		if c.best != nil {
			w = c.best.Workload
		}
		c.logs = w.Logs(ctx, g.Pass)
		s.Controller = g.describeController(ctx, s, c)
		if c.kind.Custom() && !s.Unread && s.Role != evidence.Logged && (c.best != nil || s.HasSymptom()) {
			c.found.Record(ctx, g.Pass, c.kind)
		}
	}
}

// ofItsClass returns the one of several candidates that has a setting for the class of s, or nil.
func ofItsClass(s *evidence.Subject, found workload.Found) *workload.Candidate {
	if len(found.Candidates) < 2 {
		return nil
	}
	for f := range s.Fields("spec") {
		if f.Parent != "/spec" || !knowledge.ClassField.Match(f.Path()) {
			continue
		}
		takes := slices.DeleteFunc(slices.Clone(found.Candidates), func(c *workload.Candidate) bool {
			return !slices.ContainsFunc(c.Settings(), func(setting string) bool {
				name, value, _ := strings.Cut(setting, "=")
				return value == f.Value && strings.Contains(strings.ToLower(name), "class")
			})
		})
		if len(takes) == 1 {
			return takes[0]
		}
	}
	return nil
}

// find returns nil for a subject whose controller is not worth looking for.
func (g *gatherer) find(ctx context.Context, s *evidence.Subject) *controller {
	isOfInterest := s.Role == evidence.Named || s.Role == evidence.Owner || s.Troubled() || g.Logs != nil
	switch {
	case s.Role == evidence.Logged:
		return &controller{kind: s.Type, found: workload.Found{Err: errOnlyLogged}}
	case s.Cleanup != "":
		if found, kind, ok := workload.OfFinalizer(ctx, g.Pass, s.Object, s.Cleanup); ok {
			return &controller{found: found, kind: kind}
		}
	case s.Type.Custom() && isOfInterest:
		events, _ := status.Warnings(ctx, g.Pass, s.Object) // They only add a sign.
		return &controller{found: workload.Of(ctx, g.Pass, s.Object, cmp.Or(events...).Reporter), kind: s.Type}
	case s.Role == evidence.Named && !s.Type.Custom() && (s.Terminating() || s.Lags()):
		if found := workload.ControllerManager(ctx, g.Pass); len(found.Candidates) > 0 {
			return &controller{found: found, kind: s.Type}
		}
	}
	return nil
}

var errOnlyLogged = errors.New("only a log names the object")

func (g *gatherer) describeController(ctx context.Context, s *evidence.Subject, c *controller) *evidence.Controller {
	out := &evidence.Controller{HasLog: len(c.logs.Current) > 0, Start: c.logs.Controller(c.kind), Blockers: g.readBlockers(ctx, c)}
	out.Release = g.Release
	out.WatchesKnown = g.Wiring != nil || slices.ContainsFunc(g.Wirings, func(w *analysis.Wiring) bool { return w.For == s.Type && !w.Open })
	for _, log := range c.logs.Current {
		out.LogEnds = later(out.LogEnds, log.End.Time)
		out.NamesKinds = out.NamesKinds || slices.ContainsFunc(log.At(s.Namespace, s.Name), func(h *logscan.History) bool { return h.Kind != "" })
		out.StoodDown = cmp.Or(out.StoodDown, lineFact(s, log, log.StoodDown))
	}
	out.Stray, out.Dropped = strayError(s, c.logs), droppedField(s, c.logs)
	if c.found.Missing() && !out.HasLog {
		out.Missing = new(g.missing(ctx, s, c))
	}
	if c.best == nil {
		return out
	}
	state := c.best.State(ctx, g.Pass)
	out.Workload, out.Guess, out.State = analysis.ObjectOf(c.best.Object), c.best.Guess, state.Detail
	out.Runs, out.WritesStatus = state.Problem == "" && state.Err == nil, c.best.Roles.Status == access.ByName
	out.Restart, out.Settings = c.best.Restart("Restart the controller."), c.best.Settings()
	for _, other := range c.found.Candidates {
		if other != c.best {
			out.Others = append(out.Others, other.Located())
		}
	}
	if state.Problem != "" {
		out.Down = new(c.best.Finding(state, c.kind))
	}
	if len(state.Pods) > 0 {
		out.Started = workload.Started(state.Pods[0])
	}
	out.Excludes = c.best.Excludes(s.Namespace)
	if setting, key, forbids := c.best.Deselects(s.Object); setting != "" && !slices.ContainsFunc(c.found.Candidates, selects(s)) {
		out.Selector = &evidence.Selector{Setting: setting, Key: key, Forbids: forbids}
	}
	if s.Unmarked() && s.Type.Namespaced {
		out.SeemsToExclude = c.logs.ScopeWithout(g.Pass, s.Namespace)
	}
	if s.Role == evidence.Named || s.Role == evidence.Owner {
		out.History, out.Copies = g.controllerHistory(ctx, c.best, state), g.copies(ctx, s, c)
		out.Rival = g.rival(ctx, s, c)
	}
	return out
}

func selects(s *evidence.Subject) func(*workload.Candidate) bool {
	return func(c *workload.Candidate) bool {
		setting, _, _ := c.Deselects(s.Object)
		return setting == ""
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (g *gatherer) missing(ctx context.Context, s *evidence.Subject, c *controller) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.ControllerMissing, Place: s.Place, Key: c.kind.String(), Summary: "nothing reconciles " + s.String(),
		Message:  fmt.Sprintf("no workload in the cluster runs as an account whose roles name %s", c.kind),
		Remedies: []analysis.Remedy{workload.Install(ctx, g.Pass, s.Namespace)},
	}
	if unused := c.found.Unused; unused != nil {
		f.Message += fmt.Sprintf(". %s has such a role, but nothing runs as it", text.Names(unused, 2))
	}
	f.Message += ". The operator may be uninstalled, have lost its role binding, or run outside the cluster"
	if c.found.Inferred {
		f.Basis = analysis.Inferred
	}
	return f
}

// copies returns the installations of one operator that each log about s. Shards and classes do not.
func (g *gatherer) copies(ctx context.Context, s *evidence.Subject, c *controller) (active []string) {
	if len(c.found.Candidates) < 2 || g.Logs != nil || c.best.Guess {
		return nil
	}
	for _, other := range c.found.Candidates {
		if !other.SameProgram(c.best.Workload) || other.State(ctx, g.Pass).Problem != "" {
			continue
		}
		own := other.Logs(ctx, g.Pass)
		if own.Mentions(ctx, g.Pass, s.Object, s.Edited) && own.Skipped(ctx, g.Pass, s.Object, time.Time{}).Text == "" {
			active = append(active, other.Located())
		}
	}
	if len(active) < 2 {
		return nil
	}
	return active
}

// rival returns a write about s that another likely controller keeps logging, or nil.
func (g *gatherer) rival(ctx context.Context, s *evidence.Subject, c *controller) *evidence.Fact {
	if len(c.found.Candidates) < 2 || g.Logs != nil || g.rhythm(ctx, s, c.logs).Writes == nil {
		return nil
	}
	for _, other := range c.found.Candidates {
		if other == c.best {
			continue
		}
		if writes := g.rhythm(ctx, s, other.Logs(ctx, g.Pass)).Writes; writes != nil {
			writes.Actor = other.Located()
			return writes
		}
	}
	return nil
}

// noteGaps lists what might have shown the cause of a symptom, and could not be read.
func (g *gatherer) noteGaps(ctx context.Context, s *evidence.Subject) {
	c := g.controllers[s]
	if c == nil || s.Role == evidence.Logged || !s.HasSymptom() || s.Controller.Down != nil && !s.Controller.Guess {
		return
	}
	gap := func(what string, err error) {
		g.Read.Answered(analysis.Need{Rule: analysis.ControllerDown, What: what}, err)
	}
	if _, err := status.Warnings(ctx, g.Pass, s.Object); g.Read.Info().Live {
		gap("the Events of "+s.String(), err)
	}
	if c.best == nil || c.best.Guess {
		gap("the controller of "+c.kind.Kind+", which is found by roles and workloads", c.found.Err)
	}
	if c.best == nil {
		return
	}
	gap("the Pods of "+c.best.Located(), c.best.State(ctx, g.Pass).Err)
	gap("the log of "+c.best.Located(), c.logs.Err)
	gap("part of the log of "+c.best.Located(), c.logs.Cut)
	if g.Read.Info().Live {
		gap("the Lease of "+c.best.Located(), c.best.State(ctx, g.Pass).LockErr)
	}
}
