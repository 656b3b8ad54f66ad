package gather

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file resolves label selectors, in both directions.

// selector is a field whose name ends in Selector.
type selector struct {
	field string
	// noun is the rest of its name, in lower case. It may say which kind is meant.
	noun string
	metav1.LabelSelector
	// anywhere is whether another field lets it reach into other namespaces.
	anywhere bool
}

// selectorsOf takes both forms: a LabelSelector, and a plain map of labels.
func selectorsOf(o *object.Object) (all []*selector) {
	byPointer, parents := map[string]*selector{}, map[string]bool{}
	for f := range o.Parts("spec") {
		noun, isSelector := strings.CutSuffix(strings.ToLower(f.Name), "selector")
		switch {
		case f.Kind == '{' && isSelector && strings.Contains(noun, "namespace"):
			parents[f.Parent+"/"+strings.TrimSuffix(noun, "namespace")] = true
		case f.Kind == '{' && isSelector && noun != "node" && !strings.Contains(strings.ToLower(f.Parent), "affinity") && !strings.Contains(f.Parent, "topology"):
			byPointer[f.Parent+"/"+f.Name] = &selector{field: f.Path(), noun: strings.TrimSuffix(noun, "label")}
			all = append(all, byPointer[f.Parent+"/"+f.Name])
		case f.Kind != '{':
			addTerm(byPointer, f)
		}
	}
	for pointer, s := range byPointer {
		s.anywhere = parents[path.Dir(pointer)+"/"+s.noun] || parents[path.Dir(pointer)+"/"]
	}
	return all
}

func addTerm(byPointer map[string]*selector, f object.Field) {
	pointer, inner, isExpression := strings.Cut(f.Parent, "/matchExpressions/")
	s := byPointer[strings.TrimSuffix(pointer, "/matchLabels")]
	switch {
	case s == nil:
	case !isExpression:
		s.MatchLabels = labels.Merge(s.MatchLabels, labels.Set{f.Name: f.Value})
	default:
		index, _ := strconv.Atoi(strings.TrimSuffix(inner, "/values")) // It is the index of a list.
		for len(s.MatchExpressions) <= index {
			s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{})
		}
		switch term := &s.MatchExpressions[index]; f.Name {
		case "key":
			term.Key = f.Value
		case "operator":
			term.Operator = metav1.LabelSelectorOperator(f.Value)
		default:
			term.Values = append(term.Values, f.Value)
		}
	}
}

// isFor reports whether the name of a selector says that it is for objects of type t.
func (s *selector) isFor(t *kinds.Type) bool {
	return len(s.noun) > 2 && strings.HasSuffix(strings.ToLower(t.Kind), s.noun)
}

func (g *gatherer) readSelectors(ctx context.Context, s *evidence.Subject) {
	const most = 8
	if s.Role != evidence.Named || !s.Type.Custom() && s.Type.GroupKind != kinds.Service {
		return
	}
	all := selectorsOf(s.Object)
	for _, link := range source.Each(all[:min(len(all), most)], func(sel *selector) *evidence.Link { return g.resolve(ctx, s, sel) }) {
		if link != nil {
			s.Links = append(s.Links, link)
		}
	}
	if s.Unmarked() {
		g.readSelecting(ctx, s)
	}
}

// typesFor returns what a selector may be for: the kind that it names, or else what its owner's operator or Kubernetes has.
func (g *gatherer) typesFor(s *evidence.Subject, sel *selector) (types []*kinds.Type) {
	isRelated := func(t *kinds.Type) bool { return t.Custom() && t.Group == s.Type.Group && t != s.Type }
	isCommon := func(t *kinds.Type) bool {
		return slices.Contains([]schema.GroupKind{kinds.Pod, kinds.Service, kinds.Secret, kinds.ConfigMap}, t.GroupKind)
	}
	for _, fits := range []func(*kinds.Type) bool{
		func(t *kinds.Type) bool { return !s.Type.Custom() && t.GroupKind == kinds.Pod },
		func(t *kinds.Type) bool { return (isRelated(t) || isCommon(t)) && sel.isFor(t) },
		func(t *kinds.Type) bool { return isRelated(t) || isCommon(t) && sel.noun == "" },
	} {
		if types = slices.DeleteFunc(slices.Clone(g.Graph.Catalog.Types), func(t *kinds.Type) bool { return !fits(t) }); len(types) > 0 {
			break
		}
	}
	return types
}

// resolve returns nil for a selector that takes everything, or is none. It is safe for concurrent use.
func (g *gatherer) resolve(ctx context.Context, s *evidence.Subject, sel *selector) *evidence.Link {
	parsed, err := metav1.LabelSelectorAsSelector(&sel.LabelSelector)
	types := g.typesFor(s, sel)
	if err != nil || parsed.Empty() || len(types) == 0 {
		return nil
	}
	link := &evidence.Link{Relation: evidence.Selects, Field: text.Clip(sel.field), Selector: text.Clip(parsed.String()), Presence: evidence.Absent}
	if len(types) == 1 {
		link.Object.Kind = types[0].Kind
	}
	namespace := s.Namespace
	if sel.anywhere {
		namespace = ""
	}
	list := func(by labels.Selector, depth object.Depth) (objects []*object.Object) {
		listings := source.Each(types, func(t *kinds.Type) *source.Listing {
			listing, err := g.Read.List(ctx, analysis.Optional, source.Selection{Type: t, Namespace: namespace, Labels: by, Depth: depth})
			if err != nil && g.Read.Info().Live {
				return nil
			}
			return &listing
		})
		for _, listing := range listings {
			if listing == nil {
				link.Presence = evidence.Unseen
			} else if objects = append(objects, listing.Objects...); !listing.Whole && link.Presence == evidence.Absent {
				link.Presence = evidence.SeemsAbsent
			}
		}
		return objects
	}
	if matched := list(parsed, object.Metadata); len(matched) > 0 {
		if link.Presence != evidence.Unseen {
			link.Port = g.lackedPort(ctx, s, matched)
		}
		link.Presence = evidence.Present
	} else if !sel.anywhere || !g.Read.Info().Live { // All the objects of a cluster are too many to read for a hint.
		link.Near = nearestByLabel(sel.MatchLabels, list(nil, object.Brief))
	}
	if link.Presence.Missing() && namespace != "" && !slices.ContainsFunc(types, func(t *kinds.Type) bool { return !t.Custom() }) {
		here := link.Presence
		namespace = ""
		if matched := list(parsed, object.Metadata); len(matched) > 0 {
			link.Elsewhere = new(analysis.ObjectOf(slices.MinFunc(matched, object.Compare)))
		}
		link.Presence = here
	}
	return link
}

// nearestByLabel returns an object that has all the labels but one, and a like one in its place. It may return nil.
func nearestByLabel(wanted map[string]string, candidates []*object.Object) *evidence.Miss {
	for _, o := range slices.SortedFunc(slices.Values(candidates), object.Compare) {
		has, _ := o.Labels() // Labels that cannot be read are no near miss.
		lacks := slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), func(key string) bool { return has[key] == wanted[key] })
		if len(lacks) != 1 {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(has)) {
			likeKey := key != lacks[0] && (path.Base(key) == path.Base(lacks[0]) || resembles(key, lacks[0]))
			if key == lacks[0] && resembles(has[key], wanted[key]) || likeKey && has[key] == wanted[lacks[0]] {
				return &evidence.Miss{Object: analysis.ObjectOf(o), Differs: evidence.InLabel, Label: text.Clip(key + "=" + has[key])}
			}
		}
	}
	return nil
}

// readSelecting finds the objects of the same operator that take objects of this kind by their labels.
func (g *gatherer) readSelecting(ctx context.Context, s *evidence.Subject) {
	const most = 20
	var near, far []*graph.Node
	for _, t := range g.Graph.Catalog.Types {
		if t.Group != s.Type.Group || t == s.Type {
			continue
		}
		for _, n := range g.index().byType[t] {
			if n.Namespace == s.Namespace || n.Namespace == "" {
				near = append(near, n)
			} else if n.HasDependents() {
				far = append(far, n)
			}
		}
	}
	slices.SortStableFunc(near, func(a, b *graph.Node) int { return cmp.Compare(len(b.SortedDependents()), len(a.SortedDependents())) })
	own, _ := s.Labels() // Labels that cannot be read match only a selector that takes everything.
	nodes := slices.Concat(near[:min(len(near), most)], far[:min(len(far), most)])
	for _, o := range g.readOptional(ctx, nodes) {
		for _, sel := range selectorsOf(o) {
			parsed, err := metav1.LabelSelectorAsSelector(&sel.LabelSelector)
			if err != nil || !sel.isFor(s.Type) || o.Namespace != s.Namespace && o.Namespace != "" && !sel.anywhere {
				continue
			}
			link := &evidence.Link{Relation: evidence.SelectedBy, Field: text.Clip(sel.field), Object: analysis.ObjectOf(o), Selector: text.Clip(parsed.String())}
			if link.Presence = evidence.Absent; parsed.Matches(labels.Set(own)) {
				link.Presence = evidence.Present
			}
			s.Links = append(s.Links, link)
		}
	}
}
