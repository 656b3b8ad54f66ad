// Package logs holds each error that a log or a status shows against the objects, and names its cause.
package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Analyzer scans the caller's logs. A log can show a fault of almost any rule.
var Analyzer = &analysis.Analyzer{Name: "logs", Rules: slices.Collect(maps.Keys(analysis.Pages())), Run: run}

func run(ctx context.Context, p *analysis.Pass) error {
	log, err := workload.Given(ctx, p)
	if log == nil {
		return err
	}
	if log.End.Number == 0 { // As when the command before the pipe failed.
		p.Unchecked("", "the log", errors.New("it is empty"))
	}
	if log.Overflow {
		p.Unchecked("", "some errors in the log", fmt.Errorf("only the first %d distinct ones of each kind are followed", logscan.MaxClues))
	}
	for _, c := range log.Clues {
		if c.Kind == logscan.Unsynced && slices.ContainsFunc(log.Clues, StallsCache) {
			continue
		}
		for _, f := range Explain(ctx, p, c) {
			f.File, f.Line, f.Count = c.File, log.InFile(c.File, c.Line), c.Count
			p.Report(f)
		}
	}
	unknown := log.Unknown
	for _, h := range log.Histories {
		if !h.Loose && !h.Failure.Soft && !h.Failure.Known && h.Failure.Count > 0 && !isExplained(ctx, p, log, h) {
			count := unknown.Count + h.Failure.Count
			if unknown.Count == 0 || h.Failure.Number > unknown.Number {
				unknown = h.Failure.Line
			}
			unknown.Count = count
		}
	}
	// An error that names no object may be about any, so it is no finding about one that was named.
	if advice := status.Advise(unknown.Text); advice.Remedies != nil && !p.Graph.Query.Named() && unknown == log.Unknown {
		p.Report(advice.On(log.Cite(log.Unknown).On(analysis.Finding{
			Rule: analysis.ReconcileFailing, Basis: analysis.Logged, Summary: "the controller fails", Message: text.Quote(unknown.Text),
		})))
	} else if unknown.Count > 0 {
		p.Facts.Note("No finding covers %s in the log. The last is at %s:%d: %s",
			text.Count(unknown.Count, "error line"), unknown.File, log.InFile(unknown.File, unknown.Number), text.Quote(unknown.Text))
	}
	if log.Dropped.Field != "" && !p.Graph.Query.Named() {
		p.Report(log.Cite(log.Dropped.Line).On(dropped(log)))
	}
	if log.Panic.Text != "" {
		p.Facts.Note("The program crashed at %s:%d: %s", log.Panic.File, log.InFile(log.Panic.File, log.Panic.Number), text.Quote(log.Panic.Text))
	}
	return nil
}

// dropped returns the finding for the field that the API server last dropped.
func dropped(log *workload.Log) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.ReconcileFailing, Severity: analysis.Warning, Basis: analysis.Logged, Summary: "a field that the controller writes is not stored",
		Message:  "the API server drops " + text.Clip(log.Dropped.Field) + ", because the schema lacks it. The CRD is probably older than the operator",
		Remedies: []analysis.Remedy{analysis.Advice("match the CRD", status.ApplyCRDs)},
	}
}

// isExplained reports whether an error stands, and its object is in the case. The explainers then report it.
func isExplained(ctx context.Context, p *analysis.Pass, log *workload.Log, h *logscan.History) bool {
	isAbout := func(n *graph.Node) bool {
		return n.Name == h.Name && n.Type.Custom() && slices.Contains(log.About(ctx, p, n.Object), h)
	}
	return log.Stands(h, nil, true) && (!p.Graph.Query.Named() || slices.ContainsFunc(p.Graph.Scope, isAbout))
}

// StallsCache reports whether a clue says why an informer cannot sync.
func StallsCache(c *logscan.Clue) bool {
	return slices.Contains([]logscan.Kind{logscan.WatchRefused, logscan.Undecodable, logscan.Unlisted, logscan.Unmapped, logscan.ConversionDown}, c.Kind)
}

// Explain returns the findings for one message.
func Explain(ctx context.Context, p *analysis.Pass, c *logscan.Clue) []analysis.Finding {
	findings := explain(ctx, p, c)
	for i, f := range findings { // Two wordings of one fault are one finding.
		findings[i].Key, findings[i].Basis = cmp.Or(f.Key, f.Message), cmp.Or(f.Basis, analysis.Proved)
	}
	return findings
}

func explain(ctx context.Context, p *analysis.Pass, c *logscan.Clue) []analysis.Finding {
	switch c.Kind {
	case logscan.FinalizersRefused, logscan.DeleteRefused:
		return one(admissionRefusal(ctx, p, c))
	case logscan.WatchRefused, logscan.Refused:
		return one(refusal(ctx, p, c))
	case logscan.Undecodable:
		return one(undecodable(ctx, p, c))
	case logscan.Unsynced:
		return one(unsynced(c))
	case logscan.Unlisted:
		return one(unlisted(p, c))
	case logscan.UncachedNamespace:
		return one(uncachedNamespace(c))
	case logscan.Escalation:
		return one(escalation(c))
	case logscan.LeaderLost:
		return one(leaderLost(c))
	case logscan.EmptyRequest:
		return one(emptyRequest(c))
	case logscan.Orphaning:
		return one(orphaning(c))
	case logscan.AlreadyOwned:
		return one(alreadyOwned(ctx, p, c))
	case logscan.AdmissionUnmapped, logscan.CollectorUnmapped, logscan.Unmapped:
		return one(unmapped(ctx, p, c))
	case logscan.NotFound:
		return notFound(ctx, p, c)
	case logscan.InvalidNamespace:
		return one(invalidNamespace(ctx, p, c))
	case logscan.APIDown:
		return one(apiDown(ctx, p, c))
	case logscan.WebhookDown, logscan.ConversionDown:
		return one(webhookDown(ctx, p, c))
	case logscan.CollectorHalted:
		return one(collectorHalted(p))
	case logscan.NamespaceStuck:
		return stuckNamespace(ctx, p, c)
	case logscan.CreateWhileDeleting, logscan.FinalizerWhileDeleting:
		return one(ignoredDeletion(ctx, p, c))
	}
	return one(refusedReference(p, c))
}

func one(f analysis.Finding) []analysis.Finding { return []analysis.Finding{f} }

// resolved returns the finding for a logged fault that no longer holds.
func resolved(f analysis.Finding, why string) analysis.Finding {
	return analysis.Finding{Rule: f.Rule, Severity: analysis.Info, Basis: analysis.Resolved, Place: f.Place, Summary: "a logged error no longer applies", Message: why}
}

func reconciled(c *logscan.Clue) analysis.Place {
	return analysis.Place{Object: analysis.Object{Kind: c.Reconciled.Kind, Namespace: c.Reconciled.Namespace, Name: c.Reconciled.Name}}
}

// named returns the object that a message names by its resource, and its type if that is known.
func named(p *analysis.Pass, resource, namespace, name string) (analysis.Place, *kinds.Type) {
	t, err := p.Graph.Catalog.Parse(resource)
	if err != nil {
		return analysis.Place{Object: analysis.Object{Kind: resource, Namespace: namespace, Name: name}}, nil
	}
	return analysis.Place{Object: analysis.Named(t, namespace, name)}, t
}

func sweep(summary string) analysis.Remedy {
	return analysis.LookFurther(summary, "owners", "diagnose", "-A")
}
