package status

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// StopPruning is the remedy for an object that Argo CD takes for its own.
var StopPruning = analysis.Advice("stop the pruning", "If it belongs in Git, add it there. If a controller creates it, keep that from copying Argo CD's "+
	"tracking label to it, give it an owner reference, or make Argo CD track by annotation.")

// Pruner returns the Argo CD Application whose status says that it pruned an object of that name in its last sync. With a name, it reads only that Application.
func Pruner(ctx context.Context, p *analysis.Pass, o analysis.Object, name string) *object.Object {
	t := p.Graph.Catalog.Lookup(schema.GroupKind{Group: "argoproj.io", Kind: "Application"})
	if t == nil {
		return nil
	}
	listing, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: t, Name: name, Depth: object.Brief})
	for _, application := range listing.Objects {
		entries := map[string]map[string]string{}
		for f := range application.Fields("status") {
			if strings.Contains(f.Parent, "/resources/") {
				if entries[f.Parent] == nil {
					entries[f.Parent] = map[string]string{}
				}
				entries[f.Parent][f.Name] = f.Value
			}
		}
		for _, e := range entries {
			if e["kind"] == o.Kind && e["name"] == o.Name && e["namespace"] == o.Namespace && e["status"] == "Pruned" {
				return application
			}
		}
	}
	return nil
}
