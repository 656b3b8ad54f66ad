package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// This file reads the rhythm of a controller's log.

// lineFact returns nil for a line that is not there.
func lineFact(s *evidence.Subject, log *workload.Log, line logscan.Line) *evidence.Fact {
	if line.Text == "" && line.Count == 0 && line.Number == 0 {
		return nil
	}
	f := factOf(s, log.Cite(line))
	f.Kind = evidence.Line
	return f
}

func factOf(s *evidence.Subject, e workload.Evidence) *evidence.Fact {
	return &evidence.Fact{
		Kind: evidence.Error, About: s.Place.Object, Last: e.Time, Count: e.Count, Quote: redact.Message(e.Text),
		From: evidence.Origin{Where: e.Where, File: e.File, Line: e.Line, InLog: e.InLog},
	}
}

func (g *gatherer) readLog(ctx context.Context, s *evidence.Subject) {
	c := g.controllers[s]
	if c == nil {
		return
	}
	s.Log = g.rhythm(ctx, s, c.logs)
}

// confirmLoop reads the log again after a short run of reconciles. A rollout also gives one, which ends by itself.
func (g *gatherer) confirmLoop(ctx context.Context, s *evidence.Subject) {
	const secondLook = 3 * time.Second
	loop, c := s.Log.Loop, g.controllers[s]
	isShort := loop != nil && loop.From.File == "" && loop.Last.Sub(loop.First) < time.Minute
	if isShort && g.Read.Info().Live && s.Role == evidence.Named && s.Log.Awaited == nil && c != nil {
		select {
		case <-time.After(secondLook):
		case <-ctx.Done():
		}
		if s.Log.Loop = g.rhythm(ctx, s, c.best.Reread(ctx, g.Pass)).Loop; s.Log.Loop != nil {
			g.Facts.Note("The log showed a run of reconciles, so it was read again after %s.", secondLook)
		}
	}
}

func (g *gatherer) rhythm(ctx context.Context, s *evidence.Subject, all *workload.Logs) (r evidence.Log) {
	for _, log := range all.Current {
		for _, h := range log.About(ctx, g.Pass, s.Object) {
			if latest := lineFact(s, log, h.Latest()); r.Latest == nil || latest != nil && latest.Last.After(r.Latest.Last) {
				r.Latest, r.Unfinished = latest, log.Unfinished(h) && !h.Loose
			}
			r.BackedOff, r.Pause = cmp.Or(r.BackedOff, lineFact(s, log, h.BackedOff)), max(r.Pause, h.Failure.Pause)
			if line := mostTelling(h.Repeats()); r.Repeated == nil || line.Notable && !r.IsNotable {
				r.Repeated, r.IsNotable = lineFact(s, log, line), line.Notable
			}
			for _, line := range h.Repeats() {
				if r.Replacing == nil && knowledge.Replacing.Match(line.Text) && line.Dated() {
					r.Replacing = lineFact(s, log, line)
					r.Replacing.First = line.First
				}
			}
			if run := h.Writes(log.Now); run.Count > 0 {
				r.Writes = runFact(s, log, run)
			}
			if h.Loose {
				continue
			}
			r.Period, r.Skipped = cmp.Or(r.Period, h.Period()), cmp.Or(r.Skipped, lineFact(s, log, h.Skipped))
			r.Awaited = cmp.Or(r.Awaited, lineFact(s, log, awaited(log, h)))
			if g.stillLoops(log, h) {
				r.Loop = runFact(s, log, h.Loop)
			}
		}
	}
	return r
}

// mostTelling prefers the repeated message that gives the reason for a write, and then any reason or wait, to the latest.
func mostTelling(repeats []logscan.Line) logscan.Line {
	const longestReconcile = 15 * time.Minute
	latest := cmp.Or(repeats...).Time
	repeats = slices.DeleteFunc(repeats, func(line logscan.Line) bool {
		return knowledge.Success.Match(line.Text) || knowledge.NoChange.Match(line.Text) || latest.Sub(line.Time) > longestReconcile
	})
	for _, tells := range []func(logscan.Line) bool{
		func(line logscan.Line) bool {
			return line.Detail != "" && knowledge.Writing.Match(line.Text) || line.Notable && knowledge.GivesReason.Match(line.Text)
		},
		func(line logscan.Line) bool { return line.Notable || knowledge.Waiting.Match(line.Text) },
		func(line logscan.Line) bool { return knowledge.Writing.Match(line.Text) },
	} {
		if i := slices.IndexFunc(repeats, tells); i >= 0 {
			return repeats[i]
		}
	}
	return cmp.Or(repeats...)
}

func runFact(s *evidence.Subject, log *workload.Log, run logscan.Loop) *evidence.Fact {
	f := lineFact(s, log, run.Line)
	f.First, f.Actor = f.Last.Add(-run.Span), run.Trigger
	return f
}

// awaited returns the message with which the last reconcile said again that it waits.
func awaited(log *workload.Log, h *logscan.History) logscan.Line {
	const longestPoll = 17 * time.Minute
	for _, line := range h.Repeats() {
		if knowledge.Waiting.Match(line.Text+line.Detail) && log.Now.Sub(line.Time) < longestPoll && h.Last.Sub(line.Time) < time.Second {
			return line
		}
	}
	return logscan.Line{}
}

func (g *gatherer) stillLoops(log *workload.Log, h *logscan.History) bool {
	onlyRetries := 2*h.Failure.Count > h.Loop.Count
	if h.Loop.Count == 0 || onlyRetries {
		return false
	}
	// A dump's log may have ended long before the dump was taken.
	isCurrent := log.Now.Sub(h.Loop.Time) < 3*time.Second && (!h.Loop.Dated() || g.Within(analysis.DumpTakes, h.Loop.Time))
	return log.Where == "" || isCurrent
}

// strayError returns the controller's last error that names no object, if it keeps coming or came after the subject began to wait.
func strayError(s *evidence.Subject, all *workload.Logs) *evidence.Fact {
	e := all.Persistent()
	if e.Text == "" && s.HasSymptom() {
		e = all.Unattributed(s.WaitsSince())
	}
	for _, log := range all.Previous {
		if e.Text == "" && s.Neglected() {
			e = log.Cite(log.LastWords())
		}
	}
	if e.Text == "" {
		return nil
	}
	return factOf(s, e)
}

// droppedField returns the API server's warning about a field of the status that it does not store.
func droppedField(s *evidence.Subject, all *workload.Logs) *evidence.Fact {
	for _, log := range all.Current {
		d := log.Dropped
		if !strings.HasPrefix(d.Field, "status.") || d.Dated() && d.Time.Before(s.Written.Add(-time.Minute)) {
			continue
		}
		// The warning seldom names the kind, so the object must have the part that the field is in.
		parent := strings.NewReplacer("[", ".", "]", "").Replace(d.Field[:strings.LastIndexByte(d.Field, '.')])
		hasParent := false
		for f := range s.Fields("status") {
			hasParent = hasParent || strings.HasPrefix(f.Path(), parent+".") && parent != "status"
		}
		if d.Kind == s.Type.Kind || d.Kind == "" && hasParent {
			f := lineFact(s, log, d.Line)
			f.Field = d.Field
			return f
		}
	}
	return nil
}

type blockersOf struct {
	best *workload.Workload
	kind *kinds.Type
}

// readBlockers returns the errors in a controller's Pods' logs that stop all its work, and have not cleared.
func (g *gatherer) readBlockers(ctx context.Context, c *controller) []*evidence.Fact {
	if c.best == nil {
		return nil
	}
	key := blockersOf{c.best.Workload, c.kind}
	if facts, done := g.blockers[key]; done {
		return facts
	}
	var facts []*evidence.Fact
	started := c.logs.Controller(c.kind)
	for _, log := range c.logs.All() {
		isPrevious := slices.Contains(c.logs.Previous, log)
		if log.Where == "" || isPrevious && (facts != nil || started != nil && started.Started) { // The caller's logs have their own analyzer.
			continue
		}
		for _, clue := range log.Clues {
			const longestRetry = 3 * time.Minute // of a reflector
			if !stopsAllWork(log, clue) || !isPrevious && log.Now.Sub(clue.Last) > longestRetry {
				continue
			}
			f := &evidence.Fact{Kind: evidence.Error, Count: clue.Count, Quote: redact.Message(clue.Text), From: evidence.Origin{Where: log.Where, InLog: true}}
			for _, finding := range logs.Explain(ctx, g.Pass, clue) {
				if finding.Basis != analysis.Resolved {
					finding.Cause = fmt.Sprint(clue.Kind, clue.User, clue.Namespace, finding.Summary)
					f.Checked = append(f.Checked, finding)
				}
			}
			if f.Checked != nil {
				facts = append(facts, f)
			}
		}
	}
	g.blockers[key] = facts
	return facts
}

func stopsAllWork(log *workload.Log, c *logscan.Clue) bool {
	isOfOneObject := c.Reconciled.Name != "" && c.Reconciled.Kind != ""
	unsynced := c.Kind == logscan.Unsynced && !slices.ContainsFunc(log.Clues, logs.StallsCache)
	return !isOfOneObject && (logs.ForLock(c) || unsynced || logs.StallsCache(c))
}
