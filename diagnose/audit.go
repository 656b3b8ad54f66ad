package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// auditReferences tests each pair of owner and dependent types that is seen on objects that the
// subject may write. A manifest that no server has stored is one that it would write.
func (p *pass) auditReferences(ctx context.Context) {
	var groups [][]attempt
	index := map[string]int{}
	for _, n := range p.Scope {
		if !n.Checked() || len(n.Owners) == 0 {
			continue
		}
		attempts := p.claimAttempts(n)
		if len(n.Refs) > 0 {
			attempts = append(attempts, p.attemptOn(n))
		}
		for _, a := range attempts {
			key := fmt.Sprint(a.subject.User, n.Type, n.Namespace, n.UID == "")
			for _, ref := range a.write.Refs {
				key += fmt.Sprint(" ", ref.APIVersion, ref.Kind, ref.Blocks())
			}
			if _, ok := index[key]; !ok {
				index[key], groups = len(groups), append(groups, nil)
			}
			groups[index[key]] = append(groups[index[key]], a)
		}
	}
	for _, v := range source.Each(groups, func(group []attempt) verdict { return p.audit(ctx, group) }) {
		p.judge(ctx, v.attempt, v.needs)
	}
}

type verdict struct {
	attempt attempt
	needs   []access.Need
}

// audit returns the first of like writes that would be refused, or else one that stands for all.
func (p *pass) audit(ctx context.Context, group []attempt) verdict {
	slices.SortFunc(group, func(a, b attempt) int { return graph.Compare(a.node, b.node) })
	general := group[0]
	general.write.Type, general.write.Name = general.node.Type, ""
	if create := p.access.MayWrite(ctx, p.subject(), general.write); create.Verdict == access.Unchecked {
		return verdict{general, []access.Need{create}}
	} else if create.Verdict == access.Denied && (general.node.UID != "" || !p.rbacOnly) {
		if general.write.Update = true; p.access.MayWrite(ctx, p.subject(), general.write).Verdict != access.Allowed {
			return verdict{}
		}
	}
	if group[0].write.Type == general.node.Type && general.write.Update {
		general.severity, general.note = Warning, "inferred: it may change these objects but not create them, so this matters only if it adopts them"
	} else {
		general.write.Update = false
	}
	general.write.Type, general.write.Refs = group[0].write.Type, nil
	for _, ref := range group[0].write.Refs {
		anyName := *ref
		anyName.Name = ""
		general.write.Refs = append(general.write.Refs, &anyName)
	}
	all := verdict{general, p.access.Check(ctx, general.subject, general.write)}
	if !slices.ContainsFunc(all.needs, refuses) {
		return all
	}
	// Rules with resourceNames may still cover the objects that exist.
	var one verdict
	for _, a := range group {
		a.write.Update, a.severity, a.note = general.write.Update, general.severity, general.note
		if one = (verdict{a, p.access.Check(ctx, a.subject, a.write)}); slices.ContainsFunc(one.needs, refuses) {
			one.attempt.anyName = len(group) > 1 || !p.Query.Named()
			break
		}
	}
	return one
}

func refuses(n access.Need) bool { return n.Verdict == access.Denied && n.Purpose != access.ForWatch }

// auditStatusWriters takes a custom resource whose status the subject may update for one that it
// reconciles, and so for a likely owner. This finds the fault before any dependent exists.
func (p *pass) auditStatusWriters(ctx context.Context) {
	s := p.subject()
	named, namespaces := p.access.StatusWriters(ctx, s)
	if namespaces = append([]string{""}, namespaces...); p.Query.Namespace != "" {
		namespaces = []string{p.Query.Namespace}
	}
	types := slices.Clone(p.Catalog.Types)
	for _, status := range named { // A rendered chart often lacks its CRDs.
		known := slices.ContainsFunc(types, func(t *kinds.Type) bool { return t.Group == status.Group && t.Resource == status.Resource })
		if t := (&kinds.Type{Resource: status.Resource, Namespaced: true}); !known && !p.Source.Info().Live {
			t.Group = status.Group
			types = append(types, t)
		}
	}
	types = slices.DeleteFunc(types, func(t *kinds.Type) bool { return kinds.Builtin().HasGroup(t.Group) })
	for _, verdicts := range source.Each(types, func(t *kinds.Type) (found []verdict) {
		for _, namespace := range slices.Compact(slices.Clone(namespaces)) {
			if !t.Namespaced {
				namespace = ""
			}
			if needs := p.access.CheckReconciler(ctx, s, t, namespace); len(needs) > 0 {
				a := attempt{subject: s, severity: Warning, note: "inferred: it may update " + t.Resource + "/status, so it probably reconciles them and makes them owners"}
				a.about.Object = Object{Kind: cmp.Or(t.Kind, t.String()), Namespace: namespace}
				if found = append(found, verdict{a, needs}); namespace == "" {
					break
				}
			}
		}
		return found
	}) {
		for _, v := range verdicts {
			p.judge(ctx, v.attempt, v.needs)
		}
	}
}
