// Package orphans finds the objects that nothing will delete, because they have lost their owner or never had one.
package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Analyzer says why nothing deletes a named object and, if the caller asks, finds what was left behind. Each
// finding needs a sign that the object once had an owner: that nothing uses it is none.
var Analyzer = &analysis.Analyzer{Name: "orphans", Rules: []analysis.Rule{analysis.Orphaned, analysis.NoOwner}, Run: run}

func run(ctx context.Context, p *analysis.Pass) error {
	if p.Orphans {
		findOrphans(ctx, p)
	}
	for i := 0; p.Graph.Query.Named() && i < len(p.Graph.Targets); i++ {
		checkOwnership(ctx, p, p.Graph.Targets[i])
	}
	return nil
}

func findOrphans(ctx context.Context, p *analysis.Pass) {
	type likeness struct {
		typ             *kinds.Type
		namespace, stem string
	}
	piles := map[likeness][]*graph.Node{}
	for _, n := range slices.SortedFunc(slices.Values(p.Graph.Scope), graph.Compare) {
		if len(n.Refs) > 0 || !n.Stored() || n.Terminating() || !n.Type.Namespaced {
			continue
		}
		f := orphanFinding(n.Object)
		switch {
		case n.Type.GroupKind == kinds.PVC:
			f = leftByStatefulSet(ctx, p, f, inFull(ctx, p, n))
		case slices.ContainsFunc(controllerMarks, func(m controllerMark) bool { return m.kind == n.Type.Kind }) && !n.Type.Custom():
			f = byMarks(f, inFull(ctx, p, n))
		}
		if stem := generatedSuffix.ReplaceAllString(n.Name, ""); f.Message != "" {
			reportOrphan(p, f, n.Object)
		} else if stem != n.Name && !n.HasDependents() && n.Type.GroupKind != kinds.Lease && n.Type.GroupKind != kinds.PVC {
			key := likeness{n.Type, n.Namespace, stem}
			piles[key] = append(piles[key], n)
		}
	}
	for key, like := range piles {
		if len(like) >= pile {
			oldest := slices.MinFunc(like, func(a, b *graph.Node) int { return cmp.Compare(a.Created, b.Created) })
			f := piling(orphanFinding(oldest.Object), len(like), key.stem)
			reportOrphan(p, f, oldest.Object)
		}
	}
	releasedVolumes(ctx, p)
}

type briefs map[source.Key]map[string]*object.Object

// inFull returns the object with its labels and its writers. One list serves all of a type in a namespace.
func inFull(ctx context.Context, p *analysis.Pass, n *graph.Node) *object.Object {
	byName := analysis.Memo[briefs](p, source.Key{Type: n.Type, Namespace: n.Namespace}, func() map[string]*object.Object {
		need := analysis.Need{Rule: analysis.Orphaned, What: n.Type.String() + " in namespace " + n.Namespace}
		listing, _ := p.Read.List(ctx, need, source.Selection{Type: n.Type, Namespace: n.Namespace, Depth: object.Brief})
		all := map[string]*object.Object{}
		for _, o := range listing.Objects {
			all[o.Name] = o
		}
		return all
	})
	return cmp.Or(byName[n.Name], n.Object)
}

func reportOrphan(p *analysis.Pass, f analysis.Finding, o *object.Object) {
	if !p.Outlasted(time.Unix(o.Created, 0)) {
		p.Facts.Note("Some orphans are younger than --stuck-after, and are left out: a controller may be about to adopt them.")
		return
	}
	if f.Cause = cmp.Or(f.Cause, f.Message); o.Created != 0 && p.Timed {
		f.Message += ". It is " + p.Age(time.Unix(o.Created, 0)) + " old"
	}
	p.Report(f)
}

func orphanFinding(o *object.Object) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.Orphaned, Place: analysis.At(o), Key: analysis.Key(analysis.ObjectOf(o)), Basis: analysis.Inferred, Summary: o.String() + " will never be garbage collected",
		Remedies: []analysis.Remedy{{Title: "delete it", Risk: analysis.Deletes, Summary: "If you no longer need it, delete it."}},
	}
}

var ordinal = regexp.MustCompile(`^(.+-.+)-\d+$`)

// claimUsers is what uses the PVCs of a namespace.
type claimUsers struct {
	// stems are the names of the PVCs of StatefulSets, without their ordinal.
	stems, mounted sets.Set[string]
	whole          bool
	err            error
}

type usersByNamespace map[string]claimUsers

func usersIn(ctx context.Context, p *analysis.Pass, namespace string) claimUsers {
	return analysis.Memo[usersByNamespace](p, namespace, func() claimUsers {
		need := analysis.Need{Rule: analysis.Orphaned, What: "the StatefulSets and Pods of namespace " + namespace}
		listing, setsErr := p.Read.List(ctx, need, source.Selection{Type: p.Read.Type(kinds.StatefulSet), Namespace: namespace})
		pods, _, podsErr := analysis.ListAs[object.Pod](ctx, p.Read, need, source.Selection{Type: p.Read.Type(kinds.Pod), Namespace: namespace})
		users := claimUsers{sets.New[string](), sets.New[string](), listing.Whole, cmp.Or(setsErr, podsErr)}
		for _, set := range listing.Objects {
			for _, template := range set.Templates {
				users.stems.Insert(template.Name + "-" + set.Name)
			}
		}
		for _, pod := range pods {
			for kind, name := range pod.View.Needs() {
				if kind == kinds.PVC {
					users.mounted.Insert(name)
				}
			}
		}
		return users
	})
}

// leftByStatefulSet gives f a message if kube-controller-manager made the PVC, and no StatefulSet would now use it.
func leftByStatefulSet(ctx context.Context, p *analysis.Pass, f analysis.Finding, pvc *object.Object) analysis.Finding {
	parts := ordinal.FindStringSubmatch(pvc.Name)
	if parts == nil {
		return f
	}
	switch users := usersIn(ctx, p, pvc.Namespace); {
	case users.err != nil || users.stems.Has(parts[1]) || users.mounted.Has(pvc.Name):
	case len(pvc.Writers) == 0 || !users.whole:
		p.Unchecked(analysis.Orphaned, "whether a StatefulSet left "+pvc.String(), errors.New("the files have no managedFields, or not every StatefulSet"))
	case slices.ContainsFunc(pvc.Writers, func(w object.Writer) bool {
		return w.MadeClaim && (w.Manager == "kube-controller-manager" || w.Manager == "k3s")
	}):
		claim, _ := object.Body[object.Claim](pvc) // The size is only a detail.
		f.Cause, f.Message = "StatefulSet", "a StatefulSet created it, and no StatefulSet of that name is left. By default, its PVCs stay when it is deleted"+sized(claim.Size())
		f.Remedies[0].Summary = "A new StatefulSet of that name would use it again. If you no longer need the data, delete the PVC. Its volume may then be DELETED."
	}
	return f
}

func sized(size string) string {
	if size == "" {
		return ""
	}
	return ". Its size is " + text.Clip(size)
}

// releasedVolumes reports those of the namespace, or all. A named target needs them in its scope.
func releasedVolumes(ctx context.Context, p *analysis.Pass) {
	q, need := p.Graph.Query, analysis.Need{Rule: analysis.Orphaned, What: "PersistentVolumes"}
	if !q.Sweeps() && !slices.ContainsFunc(p.Graph.Scope, func(n *graph.Node) bool { return n.Type.GroupKind == kinds.PV }) || !q.Filter.Allows(p.Read.Type(kinds.PV)) {
		return
	}
	volumes, _, _ := analysis.ListAs[object.Volume](ctx, p.Read, need, source.Selection{Type: p.Read.Type(kinds.PV)})
	for _, v := range volumes {
		claim, phase, n := v.View.Spec.PVC, v.View.Status.Phase, p.Graph.Find(v.UID)
		if phase != corev1.VolumeReleased && phase != corev1.VolumeFailed || claim == nil || v.Terminating() ||
			q.Sweeps() && q.Namespace != "" && claim.Namespace != q.Namespace || !q.Sweeps() && (n == nil || !n.InScope()) {
			continue
		}
		f := orphanFinding(v.Object)
		f.Basis, f.Cause, f.Summary = "", string(phase), v.String()+" was left behind"
		f.Message = fmt.Sprintf("it is %s: its PVC %s/%s was deleted, and its reclaim policy is %s%s", phase, text.Clip(claim.Namespace), text.Clip(claim.Name),
			text.Clip(string(v.View.Spec.ReclaimPolicy)), sized(v.View.Spec.Capacity.String()))
		f.Remedies[0].Summary = "If you no longer need the data, delete the volume, and then its storage at the provider. To use it again, remove its spec.claimRef."
		reportOrphan(p, f, v.Object)
	}
}
