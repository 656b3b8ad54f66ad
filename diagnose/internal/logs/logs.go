// Package logs holds each error that a log shows against the objects, and names its cause.
package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Analyzer scans the caller's logs. A log can show a fault of almost any rule.
var Analyzer = &analysis.Analyzer{Name: "logs", Rules: slices.Collect(maps.Keys(analysis.Pages())), Run: run}

func run(ctx context.Context, p *analysis.Pass) error {
	if p.Logs == nil {
		return nil
	}
	scanner := logscan.Scanner{ClusterScoped: func(typ string) bool {
		t, err := p.Graph.Catalog.Parse(typ)
		// A custom type that the files do not define may be cluster-scoped.
		return err == nil && !t.Namespaced || err != nil && !p.Graph.Catalog.Complete && strings.Count(typ, ".") > 1
	}}
	for name, log := range p.Logs {
		if err := cmp.Or(scanner.Scan(name, log), ctx.Err()); errors.Is(err, source.ErrPart) {
			p.Unchecked("", "the log "+name, err)
		} else if err != nil {
			if strings.Contains(err.Error(), name) {
				return err
			}
			return fmt.Errorf("%s: %w", name, err)
		}
		p.Facts.Logs++
	}
	if scanner.End.Number == 0 { // As when the command before the pipe failed.
		p.Unchecked("", "the log", errors.New("it is empty"))
	}
	if scanner.Overflow {
		p.Unchecked("", "some errors in the log", fmt.Errorf("only the first %d distinct ones of each kind are followed", logscan.MaxClues))
	}
	if last := scanner.Unknown; last.Count > 0 {
		p.Facts.Notes = append(p.Facts.Notes, fmt.Sprintf("No rule knows %s in the log. The last is at %s:%d: %s",
			text.Count(last.Count, "error line"), last.File, last.Number, text.Quote(last.Text)))
	}
	for _, c := range scanner.Clues {
		for _, f := range Explain(ctx, p, c) {
			f.File, f.Line, f.Count, f.Basis = c.File, c.Line, c.Count, cmp.Or(f.Basis, analysis.Proved)
			f.Key = cmp.Or(f.Key, f.Message) // Two wordings of one fault are one finding.
			p.Report(f)
		}
	}
	return nil
}

// Explain returns the findings for one message.
func Explain(ctx context.Context, p *analysis.Pass, c *logscan.Clue) []analysis.Finding {
	switch c.Kind {
	case logscan.FinalizersRefused, logscan.DeleteRefused:
		return one(admissionRefusal(ctx, p, c))
	case logscan.WatchRefused, logscan.Refused:
		return one(refusal(ctx, p, c))
	case logscan.Undecodable, logscan.Unsynced, logscan.EmptyRequest, logscan.Orphaning:
		return nil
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
