package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/explain"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/gather"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/lint"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/rank"
)

// explain gathers the evidence about the pass's targets, and adds all that it supports to the run.
func (run *run) explain(ctx context.Context, p *analysis.Pass) {
	c := gather.Case(ctx, p)
	run.cases = append(run.cases, c)
	for _, h := range explain.Hypotheses(c) {
		if !slices.Contains(run.Ignore, h.Rule) {
			run.hypotheses = append(run.hypotheses, h)
		}
	}
}

// addFindings ranks all that was found, and returns it in that order.
func (run *run) addFindings(r *Report) []*rank.Ranked {
	var subjects []*evidence.Subject
	for _, c := range run.cases {
		subjects = append(subjects, c.Subjects...)
	}
	ranked := rank.Order(subjects, run.results.Findings(), run.hypotheses)
	places := map[*rank.Ranked]int{}
	for i, f := range ranked {
		places[f] = i + 1
	}
	sorted := slices.SortedStableFunc(slices.Values(ranked), func(a, b *rank.Ranked) int {
		return cmp.Or(a.Impact()-b.Impact(), cmp.Compare(a.Rule, b.Rule), analysis.CompareObjects(a.Object, b.Object), cmp.Compare(a.Identity, b.Identity))
	})
	taken := map[string]int{}
	for _, f := range sorted {
		if taken[idOf(f.Finding)]++; taken[idOf(f.Finding)] > 1 {
			f.Identity += fmt.Sprint(" ", taken[idOf(f.Finding)])
		}
	}
	r.Findings = make([]Finding, len(sorted))
	for i, f := range sorted {
		r.Findings[i] = run.finding(lint.Locate(f.Finding, run.inSource))
		if r.Findings[i].Rank = places[f]; f.Follows != nil {
			r.Findings[i].Follows = idOf(f.Follows.Finding)
		}
	}
	if slices.ContainsFunc(ranked, func(f *rank.Ranked) bool { return f.Waited }) && !run.isTimed() {
		r.Notes = append(r.Notes, "The files do not show when they were saved. So a wait is of unknown length, and is taken to be longer than --stuck-after.")
	}
	r.Verdict = rootCause(r.Findings)
	return ranked
}

func (run *run) isTimed() bool {
	return run.Timed || slices.ContainsFunc(run.cases, func(c *evidence.Case) bool { return c.Timed })
}

// addStory adds what is known of the named objects besides the findings.
func (run *run) addStory(r *Report, c *evidence.Case, ranked []*rank.Ranked) {
	for _, s := range c.Subjects {
		if s.Role != evidence.Named {
			continue
		}
		if s.Type.Custom() {
			r.Statuses = append(r.Statuses, Status{s.Place.Object, s.Summary()})
		}
		r.Stages = append(r.Stages, stagesOf(c, s, ranked)...)
		if reach := explain.Reach(c, s); reach != "" {
			r.Histories = append(r.Histories, History{s.Place.Object, s.Past.Since, reach})
		}
		if !slices.ContainsFunc(ranked, func(f *rank.Ranked) bool { return f.Severity != analysis.Info && f.Depth != evidence.Aside }) {
			r.Notes = append(r.Notes, explain.Differences(s)...)
		}
		for _, words := range explain.Managers(s) {
			r.Managers = append(r.Managers, Manager{s.Place.Object, words})
		}
	}
	for _, m := range explain.Timeline(c) {
		r.Timeline = append(r.Timeline, Moment(m))
	}
	if c.Timed {
		r.Time = c.Now.Truncate(time.Second)
	}
}

func stagesOf(c *evidence.Case, s *evidence.Subject, ranked []*rank.Ranked) (stages []Stage) {
	failing := rank.ByStage(s, ranked)
	for _, seen := range explain.Stages(c, s) {
		stage := Stage{Object: s.Place.Object, Name: seen.String(), Result: NotSeen, Detail: seen.Detail}
		for _, f := range failing[seen.Stage] {
			stage.Findings = append(stage.Findings, idOf(f.Finding))
		}
		switch {
		case stage.Findings != nil || seen.Fails:
			stage.Result = Fails
		case seen.Stage == evidence.AtStatus && s.Ready && (len(failing) > 0 || s.Lags()):
			stage.Result = Stale
		case seen.Works:
			stage.Result = Works
		}
		if stage.Findings != nil || stage.Detail != "" {
			stages = append(stages, stage)
		}
	}
	return stages
}
