package gather

import (
	"context"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// This file collects the errors of a subject that still stand, and holds each known one against the cluster.

// mostErrors bounds those of one object. It may have a condition for each Node.
const mostErrors = 8

func (g *gatherer) readErrors(ctx context.Context, s *evidence.Subject) {
	c := g.controllers[s]
	if c == nil && !s.Type.Custom() && s.Cleanup == "" || c == nil && !s.Troubled() {
		return
	}
	all := &workload.Logs{}
	if c != nil {
		all = c.logs
	}
	errs := workload.Errors(ctx, g.Pass, s.Status, all, s.Troubled() || s.Unread || s.Terminating())
	if len(errs) == 0 && s.Unmarked() { // A controller that does not retry logs its error once.
		errs = all.LastError(ctx, g.Pass, s.Status)
	}
	if len(errs) == 0 && !s.Ready && s.Type.Custom() {
		errs = refusalsOfDependents(s, all)
	}
	for _, e := range errs[:min(len(errs), mostErrors)] {
		f := factOf(s, e)
		f.Checked = g.check(ctx, s, e.Text)
		s.Facts = append(s.Facts, f)
	}
	for _, complaint := range s.Complaints[:min(len(s.Complaints), mostErrors)] {
		if complaint.Waits {
			s.Facts = append(s.Facts, &evidence.Fact{
				Kind: evidence.Wait, About: s.Place.Object, Last: complaint.Time, Quote: redact.Message(complaint.Text), From: evidence.Origin{Where: complaint.Where},
			})
		}
	}
}

// check returns what the cluster shows about the known errors in a message about s.
func (g *gatherer) check(ctx context.Context, s *evidence.Subject, message string) []analysis.Finding {
	about := logs.Reconciled{Place: s.Place, Type: s.Type, Status: s.Status}
	if c := g.controllers[s]; c != nil && c.best != nil && s.Type.Custom() {
		isAlone := c.best.Roles.Watch == access.ByName && len(c.found.Candidates) == 1
		if !c.best.Guess || isAlone {
			about.Account = c.best.Account().User
		}
	}
	return about.Check(ctx, g.Pass, message)
}

// refusalsOfDependents is for a controller that does not log which object it works on. The refused object must be named after s.
func refusalsOfDependents(s *evidence.Subject, all *workload.Logs) (errs []workload.Evidence) {
	for _, log := range all.Current {
		for _, c := range log.Clues {
			byAdmission := slices.Contains([]logscan.Kind{logscan.FinalizersRefused, logscan.DeleteRefused}, c.Kind)
			if byAdmission && log.Where != "" && c.Reconciled.Name == "" && strings.Contains("-"+c.Name+"-", "-"+s.Name+"-") {
				errs = append(errs, log.Cite(logscan.Line{Text: c.Text, Count: c.Count}))
			}
		}
	}
	return errs
}
