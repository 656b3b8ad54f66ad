package permissions

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// auditReferences tests each pair of owner and dependent types that is seen on objects that the
// subject may write. With manifests, one that no server has stored is one that it would write.
func auditReferences(ctx context.Context, p *analysis.Pass, manifests bool) []Check {
	var groups [][]Attempt
	index := map[string]int{}
	for _, n := range p.Graph.Scope {
		if !n.Checked() || len(n.Owners) == 0 {
			continue
		}
		attempts := templateAttempts(p, n)
		if len(n.Refs) > 0 && !isWrittenByKubernetes(*p.Subject, n) {
			attempts = append(attempts, attemptOn(*p.Subject, n))
		}
		for _, a := range attempts {
			key := fmt.Sprint(a.Subject.User, n.Type, n.Namespace, n.UID == "")
			for _, ref := range a.Write.Refs {
				key += fmt.Sprint(" ", ref.APIVersion, ref.Kind, ref.Blocks())
			}
			if _, ok := index[key]; !ok {
				index[key], groups = len(groups), append(groups, nil)
			}
			groups[index[key]] = append(groups[index[key]], a)
		}
	}
	return source.Each(groups, func(group []Attempt) Check { return audit(ctx, p, group, manifests) })
}

// madeByKubernetes has, for a built-in dependent, the owners for which Kubernetes' own components create it.
var madeByKubernetes = map[string][]string{
	"Pod":                {"ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController", "Node"},
	"ReplicaSet":         {"Deployment"},
	"Job":                {"CronJob"},
	"ControllerRevision": {"StatefulSet", "DaemonSet"},
	"EndpointSlice":      {"Service"},
}

// isWrittenByKubernetes reports whether the references of n are another's work, even if the subject may write such objects too.
func isWrittenByKubernetes(s access.Subject, n *graph.Node) bool {
	home, _, _ := s.Account()
	return home != metav1.NamespaceSystem && n.Stored() && !n.Type.Custom() && !slices.ContainsFunc(n.References(), func(e graph.Edge) bool {
		return !e.Controls() || !slices.Contains(madeByKubernetes[n.Type.Kind], e.Kind) || e.OwnerType() == nil || e.OwnerType().Custom()
	})
}

// audit returns the first of like writes that would be refused, or else one that stands for all.
func audit(ctx context.Context, p *analysis.Pass, group []Attempt, manifests bool) Check {
	slices.SortFunc(group, func(a, b Attempt) int { return graph.Compare(a.node, b.node) })
	general := group[0]
	general.Write.Type, general.Write.Name = general.node.Type, ""
	if create := p.Read.Access.MayWrite(ctx, *p.Subject, general.Write); create.Verdict == access.Unchecked {
		return Check{general, []access.Need{create}}
	} else if create.Verdict == access.Denied && (general.node.UID != "" || !manifests) {
		if general.Write.Update = true; p.Read.Access.MayWrite(ctx, *p.Subject, general.Write).Verdict != access.Allowed {
			return Check{}
		}
	}
	if group[0].Write.Type == general.node.Type && general.Write.Update {
		general.Severity, general.Note = analysis.Warning, "This is inferred: it may change these objects but not create them, so it matters only if it adopts them."
	} else {
		general.Write.Update = false
	}
	general.Write.Type, general.Write.Refs = group[0].Write.Type, nil
	for _, ref := range group[0].Write.Refs {
		anyName := *ref
		anyName.Name = ""
		general.Write.Refs = append(general.Write.Refs, &anyName)
	}
	c := general.check(ctx, p)
	if !slices.ContainsFunc(c.Needs, refuses) {
		return c
	}
	// Rules with resourceNames may still cover the objects that exist.
	for _, a := range group {
		a.Write.Update, a.Severity, a.Note = general.Write.Update, general.Severity, general.Note
		if c = a.check(ctx, p); slices.ContainsFunc(c.Needs, refuses) {
			c.AnyName = len(group) > 1 || !p.Graph.Query.Named()
			break
		}
	}
	return c
}

func refuses(n access.Need) bool { return n.Verdict == access.Denied && n.Purpose != access.ForWatch }

// auditStatusWriters takes a custom resource whose status the subject may update for one that it
// reconciles, and so for a likely owner. This finds the fault before any dependent exists.
func auditStatusWriters(ctx context.Context, p *analysis.Pass) []Check {
	s := *p.Subject
	named, namespaces := p.Read.Access.StatusWriters(ctx, s)
	if namespaces = slices.Compact(append([]string{""}, namespaces...)); p.Graph.Query.Namespace != "" {
		namespaces = []string{p.Graph.Query.Namespace}
	}
	custom := slices.Clone(p.Graph.Catalog.Types)
	for _, status := range named { // A rendered chart often lacks its CRDs.
		known := slices.ContainsFunc(custom, func(t *kinds.Type) bool { return t.Group == status.Group && t.Resource == status.Resource })
		if !known && !p.Read.Info().Live {
			custom = append(custom, &kinds.Type{GroupKind: schema.GroupKind{Group: status.Group}, Resource: status.Resource, Namespaced: true})
		}
	}
	custom = slices.DeleteFunc(custom, func(t *kinds.Type) bool { return !t.Custom() })
	all := slices.Concat(source.Each(custom, func(t *kinds.Type) (checks []Check) {
		for _, namespace := range namespaces {
			if !t.Namespaced {
				namespace = ""
			}
			if needs := p.Read.Access.CheckReconciler(ctx, s, t, namespace); len(needs) > 0 {
				a := Attempt{Subject: s, Severity: analysis.Warning, Note: "This is inferred: it may update " + t.Resource + "/status, so it probably reconciles them and makes them owners."}
				a.Place.Object = analysis.Object{Kind: cmp.Or(t.Kind, t.String()), Namespace: namespace}
				checks = append(checks, Check{a, needs})
			}
			if namespace == "" && (checks != nil || !t.Namespaced) {
				break
			}
		}
		return checks
	})...)
	return withoutChosenGaps(p, all)
}

// withoutChosenGaps leaves out the kinds whose finalizers the role does not name, if it names those of several others in the
// API group. Its authors then know the rule, and the rest are kinds that the operator only reads. The references of the
// objects that exist are still audited.
func withoutChosenGaps(p *analysis.Pass, checks []Check) []Check {
	const several = 2
	granted := map[string]sets.Set[string]{}
	for _, c := range checks {
		for _, n := range c.Needs {
			if n.Purpose == access.ForFinalizers && n.Verdict == access.Allowed {
				granted[n.Group] = granted[n.Group].Union(sets.New(n.Resource))
			}
		}
	}
	left := sets.New[string]()
	for i := range checks {
		checks[i].Needs = slices.DeleteFunc(checks[i].Needs, func(n access.Need) bool {
			isChosen := n.Purpose == access.ForFinalizers && n.Verdict == access.Denied && granted[n.Group].Len() >= several
			if isChosen {
				left.Insert(n.Resource)
			}
			return isChosen
		})
	}
	if left.Len() > 0 {
		p.Facts.Note("It may not update the finalizers of %s, but may those of other kinds. That matters only if these become owners.", text.List(sets.List(left), 5))
	}
	return checks
}
