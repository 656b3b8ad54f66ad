package status

import (
	"context"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var applicationKind = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}

// StopPruning is the remedy for an object that Argo CD takes for its own.
var StopPruning = analysis.Advice("stop the pruning", "If it belongs in Git, add it there. If a controller creates it, keep that from copying Argo CD's "+
	"tracking label to it, give it an owner reference, or make Argo CD track by annotation.")

// Pruner returns the Argo CD Application whose status says that it pruned an object of that name in its last sync. With a name, it reads only that Application.
func Pruner(ctx context.Context, p *analysis.Pass, o analysis.Object, name string) *object.Object {
	t := p.Graph.Catalog.Lookup(applicationKind)
	if t == nil {
		return nil
	}
	listing, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: t, Name: name, Depth: object.Brief})
	for _, application := range listing.Objects {
		for _, e := range resourcesOf(application) {
			if e["kind"] == o.Kind && e["name"] == o.Name && e["namespace"] == o.Namespace && e["status"] == "Pruned" {
				return application
			}
		}
	}
	return nil
}

// resourcesOf returns the entries of an Application's lists of resources: those of its last sync, and those that it sees now.
func resourcesOf(application *object.Object) (entries []map[string]string) {
	parent := ""
	for f := range application.Fields("status") {
		if strings.HasSuffix(path.Dir(f.Parent), "/resources") {
			if f.Parent != parent {
				parent, entries = f.Parent, append(entries, map[string]string{})
			}
			entries[len(entries)-1][f.Name] = f.Value
		}
	}
	return entries
}

// OutOfSync returns, as Kind/name, the resources of an Argo CD Application that differ from Git, and those of them that are back after it pruned them.
func OutOfSync(o *object.Object) (differ, back []string) {
	if o.Type.GroupKind != applicationKind {
		return nil, nil
	}
	entries, pruned := resourcesOf(o), map[[3]string]bool{}
	key := func(e map[string]string) [3]string { return [3]string{e["kind"], e["namespace"], e["name"]} }
	for _, e := range entries {
		pruned[key(e)] = pruned[key(e)] || e["status"] == "Pruned"
	}
	for _, e := range entries {
		if e["status"] != "OutOfSync" {
			continue
		}
		name := text.Clip(e["kind"] + "/" + e["name"])
		if differ = append(differ, name); e["requiresPruning"] == "true" && pruned[key(e)] {
			back = append(back, name)
		}
	}
	return differ, back
}
