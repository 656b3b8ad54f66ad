package gather

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file follows each link to its end, and finds the nearest miss of one that leads nowhere.

func (g *gatherer) readLinks(ctx context.Context, subjects []*evidence.Subject) {
	leads := make([][]lead, len(subjects))
	var keys []source.Key
	at := map[source.Key]int{}
	for i, s := range subjects {
		leads[i] = append(g.leadsOf(s), g.settingsOf(ctx, s)...)
		for _, l := range leads[i] {
			if _, listed := at[l.key]; !listed && l.isReadable() && g.byKey[l.key] == nil {
				at[l.key], keys = len(keys), append(keys, l.key)
			}
		}
	}
	answers := g.Read.GetAll(ctx, keys)
	for i, s := range subjects {
		for _, l := range leads[i] {
			switch {
			case l.key.Type == nil:
			case !l.isReadable():
				g.lookAnywhere(s, l)
			case g.byKey[l.key] != nil:
				l.To, l.Presence = g.byKey[l.key], evidence.Present
			case answers[at[l.key]].Err == nil:
				l.To, l.Presence = g.add(answers[at[l.key]].Object, evidence.Input), evidence.Present
			default:
				l.Presence, l.Near = g.absence(ctx, l.key, answers[at[l.key]].Err), g.nearMiss(l.key)
			}
			s.Links = append(s.Links, l.Link)
		}
		if g.isStudied(s) {
			g.readSelectors(ctx, s)
			g.readLabelled(ctx, s)
		}
	}
}

// isReadable is false for an object of a namespaced kind that a cluster-scoped one names, which may be in any namespace.
func (l lead) isReadable() bool {
	return l.key.Type != nil && (l.key.Namespace != "" || !l.key.Type.Namespaced)
}

func (g *gatherer) leadsOf(s *evidence.Subject) (leads []lead) {
	switch {
	case s.Type.GroupKind == kinds.Pod || s.IsWorkload():
		return g.needsOfPod(s)
	case !g.isStudied(s) || s.Type.Kind == "CronJob":
		return nil
	}
	leads = g.namesIn(s)
	for _, err := range s.Errors() {
		if slices.ContainsFunc(err.Checked, func(f analysis.Finding) bool { return f.Rule == analysis.APIUnavailable }) {
			continue // What it misses is the Service of a webhook, and no input.
		}
		message := err.Quote.String()
		if m := status.Mentioned(g.Graph.Catalog, message, s.Namespace); m.Type != nil {
			l := newLead(evidence.Mentions, "", m.Key())
			i := slices.IndexFunc(leads, func(old lead) bool { return old.key == l.key })
			if i < 0 {
				i, leads = len(leads), append(leads, l)
			}
			if leads[i].Error == nil {
				leads[i].Error, leads[i].NotFound = err, m.NotFound
			}
		}
		for _, l := range leads {
			if l.Error == nil && l.Relation == evidence.Names && l.Object.Name != s.Name && hasWord(message, l.Object.Name) && knowledge.Absence.Match(message) {
				l.Error, l.NotFound = err, true
			}
		}
	}
	return leads
}

func hasWord(message, name string) bool {
	isSeparator := func(r rune) bool { return r != '-' && r != '.' && (r < '0' || r > '9') && (r < 'a' || r > 'z') }
	return slices.ContainsFunc(strings.FieldsFunc(message, isSeparator), func(word string) bool { return strings.TrimRight(word, ".") == name })
}

func (g *gatherer) absence(ctx context.Context, key source.Key, err error) evidence.Presence {
	if errors.Is(err, source.ErrAbsent) {
		return evidence.Absent
	}
	if !g.Read.Info().Live {
		others, _ := g.Read.List(ctx, analysis.Optional, source.Selection{Type: key.Type, Namespace: key.Namespace})
		if slices.ContainsFunc(others.Objects, (*object.Object).Stored) {
			return evidence.SeemsAbsent
		}
	}
	return evidence.Unseen
}

// lookAnywhere is for a namespaced object that a cluster-scoped one names. Controllers look in their own namespace as a rule.
func (g *gatherer) lookAnywhere(s *evidence.Subject, l lead) {
	for _, n := range g.index().byName[l.key.Name] {
		switch {
		case n.Type != l.key.Type:
		case !l.NotFound || s.Controller.Found() && n.Namespace == s.Controller.Workload.Namespace:
			l.Presence, l.Near = evidence.Present, nil
			return
		default:
			l.Near = &evidence.Miss{Object: analysis.ObjectOf(n.Object), Differs: evidence.InNamespace}
		}
	}
}

// nearMiss returns a namesake of a like kind, an object with a like name, or a namesake in another namespace. It may return nil.
func (g *gatherer) nearMiss(key source.Key) *evidence.Miss {
	namesakes := g.index().byName[key.Name]
	for _, n := range namesakes {
		a, b := n.Type.Kind, key.Type.Kind
		isLike := strings.HasSuffix(a, b) || strings.HasSuffix(b, a) || a+b == "SecretConfigMap" || a+b == "ConfigMapSecret"
		if n.Type != key.Type && n.Type.Group == key.Type.Group && isLike && (n.Namespace == "" || n.Namespace == key.Namespace || key.Namespace == "") {
			return &evidence.Miss{Object: analysis.ObjectOf(n.Object), Differs: evidence.InKind}
		}
	}
	isSlip := func(n *graph.Node) bool { return n.Type == key.Type && len(n.Refs) == 0 && resembles(n.Name, key.Name) }
	for _, n := range g.nearby(key.Namespace, 1, isSlip) {
		return &evidence.Miss{Object: analysis.ObjectOf(n.Object), Differs: evidence.InName}
	}
	if i := slices.IndexFunc(namesakes, func(n *graph.Node) bool { return n.Type == key.Type }); i >= 0 {
		return &evidence.Miss{Object: analysis.ObjectOf(namesakes[i].Object), Differs: evidence.InNamespace}
	}
	return nil
}
