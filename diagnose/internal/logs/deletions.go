package logs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

func stuckNamespace(ctx context.Context, p *analysis.Pass, c *logscan.Clue) []analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.DeletionBlocked, Basis: analysis.Logged, Place: analysis.Place{Object: analysis.Named(p.Read.Type(kinds.Namespace), "", "")},
		Summary: "a Namespace cannot finish deleting", Message: "it still has objects with the finalizer " + c.Detail,
		Remedies: []analysis.Remedy{analysis.LookFurther("Find the objects that block it.", "owners", "diagnose", "namespaces")},
	}
	if c.Detail == "" {
		f.Message = "it still has " + c.Resource
	}
	listing, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.Namespace)})
	terminating := slices.DeleteFunc(slices.Clone(listing.Objects), func(o *object.Object) bool { return !o.Terminating() })
	if listing.Whole && len(terminating) == 0 {
		return one(resolved(f, "no Namespace is being deleted"))
	}
	if len(terminating) > 0 {
		if g, err := p.Read.Load(ctx, analysis.Optional, graph.Query{Objects: terminating, Direction: graph.Down}); err == nil {
			// The line names no Namespace, so it is taken for the oldest that it fits.
			for _, age := range []time.Duration{p.StuckAfter, 0} {
				blockers := slices.DeleteFunc(deletion.Blockers(ctx, p.On(g), age), func(f analysis.Finding) bool {
					return f.Rule == analysis.DeletionBlocked && !strings.Contains(f.Message, c.Detail)
				})
				if len(blockers) > 0 {
					return blockers
				}
			}
		}
	}
	return one(f)
}

func ignoredDeletion(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.DeletionIgnored, Basis: analysis.Logged, Place: reconciled(c), Summary: "the controller ignores a deletion",
		Message:    "it adds a finalizer to an object that is being deleted",
		Controller: analysis.Does("fails and retries, and may never reach its cleanup"), Remedies: []analysis.Remedy{deletion.StopWhenDeleting},
	}
	if c.Kind == logscan.CreateWhileDeleting {
		f.Message = "it creates objects of a CRD that is being deleted"
	}
	if c.Kind == logscan.CreateWhileDeleting && cleansUp(ctx, p, c) {
		f.Summary = "the cleanup of " + f.Object.String() + " cannot run"
		f.Controller = analysis.Does("never removes its finalizer, because the cleanup needs a new object")
		f.Remedies = []analysis.Remedy{analysis.CodeChange("Make the cleanup create that object in another namespace, or skip it when the namespace is being deleted. "+
			"Until then, delete such objects before their namespace.", "")}
	}
	if c.Namespace == "" {
		return f
	}
	key := p.Read.Key(kinds.Namespace, "", c.Namespace)
	f.Object, f.Message = analysis.Named(key.Type, "", c.Namespace), "it creates objects in namespace "+c.Namespace+", which is being deleted"
	switch namespace, err := p.Read.Get(ctx, analysis.Optional, key, object.Metadata); {
	case errors.Is(err, source.ErrAbsent) || err == nil && !namespace.Terminating():
		return resolved(f, "the deletion of namespace "+c.Namespace+" has finished")
	case err == nil:
		f.Basis = analysis.Proved
	}
	f.Remedies = append(f.Remedies, analysis.LookFurther("See what the namespace waits for.", "owners", "diagnose", "namespace/"+c.Namespace))
	return f
}

// cleansUp reports whether the object that was reconciled is terminating too.
func cleansUp(ctx context.Context, p *analysis.Pass, c *logscan.Clue) bool {
	t := workload.TypeOf(p, c.Reconciled, c.Controller)
	if t == nil || c.Reconciled.Name == "" {
		return false
	}
	o, err := p.Read.Get(ctx, analysis.Optional, source.Key{Type: t, Namespace: c.Reconciled.Namespace, Name: c.Reconciled.Name}, object.Metadata)
	return err == nil && o.Terminating()
}

func orphaning(c *logscan.Clue) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.Orphaned, Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller leaves Pods behind",
		Message: "it deletes a Job with no propagation policy, and the default for a Job orphans its Pods", Remedies: []analysis.Remedy{deletion.PropagateDeletion},
	}
}
