package orphans

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

type controllerMark struct{ kind, mark, owner string }

// controllerMarks are what Kubernetes' controllers put on the objects that they create, and so own.
var controllerMarks = []controllerMark{
	{"Pod", "batch.kubernetes.io/job-name", "Job"},
	{"Pod", "job-name", "Job"},
	{"Pod", "pod-template-hash", "ReplicaSet"},
	{"Pod", "statefulset.kubernetes.io/pod-name", "StatefulSet"},
	{"Pod", "pod-template-generation", "DaemonSet"},
	{"ReplicaSet", "pod-template-hash", "Deployment"},
	{"Job", "batch.kubernetes.io/cronjob-scheduled-timestamp", "CronJob"},
}

// pile is the number of like objects with no owner that is taken for a leak.
const pile = 20

// generatedSuffix is the end of a name that a program made up: random letters, a hash or a number.
var generatedSuffix = regexp.MustCompile(`-([bcdf-hj-np-tv-z0-9]{5,10}|[0-9a-f]{6,}|\d{4,})$`)

// checkOwnership says of a named object why nothing deletes it.
func checkOwnership(ctx context.Context, p *analysis.Pass, n *graph.Node) {
	if !n.Stored() || n.Terminating() || !n.Type.Collected || !n.Checked() || n.IsContainer() || len(n.Owners) > 0 {
		return
	}
	o, err := p.Read.Get(ctx, analysis.Optional, source.KeyOf(n.Object), object.Summary)
	if err != nil {
		return
	}
	f := byMarks(orphanFinding(n.Object), o)
	runs := n.HasDependents() && n.Type.Group == "apps" // Numbered workloads are no leak.
	if like := countLike(p, n); f.Message == "" && like >= pile && !runs {
		f = piling(f, like, generatedSuffix.ReplaceAllString(n.Name, ""))
	}
	if f.Message != "" {
		p.Report(f)
		return
	}
	managers := []string{text.Clip(o.Marks()["app.kubernetes.io/managed-by"])}
	for _, w := range o.Writers {
		if w.Content {
			managers = append(managers, text.Clip(w.Manager))
		}
	}
	if i := slices.IndexFunc(managers, func(name string) bool { return strings.HasSuffix(name, "-operator") }); i >= 0 && evidence.IsWorkload(n.Type) {
		p.Facts.Note("%s is managed by %s, but has no owner reference. So it stays when the object that it was made for is deleted, unless that operator deletes it.", n, managers[i])
	}
	if n.HasDependents() || p.Graph.Query.Direction == graph.Up || n.Type.Custom() || evidence.IsWorkload(n.Type) || slices.Contains([]string{"CronJob", "Node", "PersistentVolume", "APIService"}, n.Type.Kind) {
		return
	}
	f.Rule, f.Basis, f.Remedies = analysis.NoOwner, "", nil
	if f.Message = "it has no owner reference, so only a person or a program deletes it"; !n.Type.Namespaced {
		f.Message += ". It is cluster-scoped, so it cannot have a namespaced owner: that owner's finalizer must delete it"
	}
	p.Report(f)
}

// byMarks gives f a message if an object with no owner has the mark of a controller.
func byMarks(f analysis.Finding, o *object.Object) analysis.Finding {
	marks := o.Marks()
	for _, m := range controllerMarks {
		if o.Type.Kind == m.kind && !o.Type.Custom() && marks[m.mark] != "" {
			f.Message = fmt.Sprintf("it has %s, which a %s sets, but no owner reference. Its owner was probably deleted with the orphan policy", m.mark, m.owner)
			if m.owner == "Job" {
				f.Message += ", which is the default for a Job in a client other than kubectl"
				f.Remedies = slices.Insert(f.Remedies, 0, deletion.PropagateDeletion)
			}
			break
		}
	}
	return f
}

func piling(f analysis.Finding, count int, stem string) analysis.Finding {
	f.Message = fmt.Sprintf("it is one of %d objects named %s-… that have no owner reference, so they pile up", count, text.Clip(stem))
	f.StableName = stem
	f.Remedies = slices.Insert(f.Remedies, 0, analysis.CodeChange("Make the program that creates them delete them, or reuse one name.", ""))
	return f
}

// countLike counts the objects with no owner whose name differs from n's only in a generated suffix.
func countLike(p *analysis.Pass, n *graph.Node) (count int) {
	stem := generatedSuffix.ReplaceAllString(n.Name, "")
	for other := range p.Graph.Loaded() {
		if other.Type == n.Type && other.Namespace == n.Namespace && len(other.Refs) == 0 && stem != n.Name && generatedSuffix.ReplaceAllString(other.Name, "") == stem {
			count++
		}
	}
	return count
}
