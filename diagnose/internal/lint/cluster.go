package lint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// This file applies a source to the objects of a cluster.

// served returns the type of a catalog that a kind is, or nil.
func served(catalog *kinds.Catalog, k *gosource.Kind) (found *kinds.Type) {
	if k == nil {
		return nil
	}
	if k.GroupKnown {
		return catalog.Lookup(k.GroupKind)
	}
	for _, t := range catalog.Types {
		if t.Kind == k.Kind && t.Custom() {
			if found != nil {
				return nil
			}
			found = t
		}
	}
	return found
}

// Wirings returns one wiring for each served type that the source reconciles.
func Wirings(p *analysis.Pass, source Source) (wirings []*analysis.Wiring) {
	for _, c := range source.Controllers {
		primary := served(p.Graph.Catalog, c.For)
		if primary == nil || !source.Covers(c.File) {
			continue
		}
		// A controller that sets no reference to its kind is not the one that makes that kind's dependents.
		makes := slices.ContainsFunc(source.References, func(r gosource.Reference) bool { return r.Owner == c.For || r.Owner == nil })
		i := slices.IndexFunc(wirings, func(w *analysis.Wiring) bool { return w.For == primary })
		if i < 0 {
			i, wirings = len(wirings), append(wirings, &analysis.Wiring{For: primary, Watches: []analysis.Watch{{Method: analysis.For, Type: primary}}})
		}
		w := wirings[i]
		w.Open = w.Open || c.Open || !makes && !primary.Custom()
		alone := !slices.ContainsFunc(source.Controllers, func(other *gosource.Controller) bool { return other != c && other.For == c.For })
		for _, watch := range c.Watches {
			switch t := served(p.Graph.Catalog, watch.Kind); {
			case t == nil:
				w.Open = w.Open || !watch.Kind.GroupKnown
			case watch.Method != gosource.For:
				w.Watches = append(w.Watches, convert(c, watch, t))
			case alone: // Of several controllers, no one predicate says which objects are wanted.
				w.Watches[0] = convert(c, watch, t)
			}
		}
	}
	if len(wirings) == 0 {
		p.Unchecked("", "the watches in the source", errors.New("none of its controllers reconciles a kind that is known here"))
	}
	return wirings
}

func convert(c *gosource.Controller, w *gosource.Watch, t *kinds.Type) analysis.Watch {
	converted := analysis.Watch{
		Method: analysis.Method(w.Method), Type: t, MatchEveryOwner: w.Handler == gosource.ForEveryOwner,
		GenerationChanged: w.ByGeneration || w.Updates == gosource.AllDropped, SkipsFilter: w.SkipsFilter,
	}
	if w.Passes != nil {
		converted.Predicate = func(event string, o *unstructured.Unstructured) (bool, error) {
			passes, known := w.Passes(event, o)
			if !known {
				return true, analysis.ErrUnsure
			}
			return passes, nil
		}
	}
	if w.Method == gosource.Watches && w.Handler == gosource.ForObject && c.GetsByRequest {
		converted.Map = func(_ context.Context, o *unstructured.Unstructured, _ []*unstructured.Unstructured) ([]types.NamespacedName, error) {
			return []types.NamespacedName{{Namespace: o.GetNamespace(), Name: o.GetName()}}, nil
		}
	}
	return converted
}

// Locate adds to a finding in a cluster the change to the source that lint proposes for the same fault.
func Locate(f analysis.Finding, inSource []analysis.Finding) analysis.Finding {
	rules := []analysis.Rule{f.Rule}
	if f.Rule == analysis.RequestNotSent {
		rules = []analysis.Rule{analysis.WatchMissing, analysis.OwnerNotController, analysis.UpdatesFiltered}
	}
	words := strings.FieldsFunc(strings.ToLower(f.Object.Kind+" "+f.Summary+" "+f.Message), func(r rune) bool { return r < 'a' || r > 'z' })
	for _, cause := range inSource {
		kind := strings.ToLower(cause.Object.Kind)
		if slices.Contains(rules, cause.Rule) && (kind == "" || slices.Contains(words, kind) || slices.Contains(words, kind+"s")) {
			remedy := cause.Remedies[0]
			remedy.Summary = fmt.Sprintf("The source has this fault at %s:%d. %s", cause.File, cause.Line, remedy.Summary)
			f.Remedies = append(slices.DeleteFunc(slices.Clone(f.Remedies), func(r analysis.Remedy) bool { return r.Code != "" && r.Action == nil }), remedy)
			slices.SortStableFunc(f.Remedies, func(a, b analysis.Remedy) int { return btoi(a.Risk != analysis.Safe) - btoi(b.Risk != analysis.Safe) })
			break
		}
	}
	return f
}
