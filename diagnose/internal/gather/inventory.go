package gather

import (
	"cmp"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file follows the objects that a status lists with a state, as an Argo CD Application does.

// awaitedIn returns a lead for each of the first few whose state is not good.
func (g *gatherer) awaitedIn(s *evidence.Subject, status fieldSet) (leads []lead) {
	const most = 5
	for _, f := range status.all {
		isEntry := f.Name == "name" && strings.Count(f.Parent, "/") == 3 && strings.Trim(path.Base(f.Parent), "0123456789") == ""
		if !isEntry || len(leads) == most {
			continue
		}
		state := cmp.Or(status.byPath[f.Parent+"/health/status"], status.beside(f, "phase"), status.beside(f, "state"), status.beside(f, "status"))
		if !knowledge.BadPhase.Match(state) && !knowledge.PassingPhase.Match(state) {
			continue
		}
		if t := g.Graph.Catalog.Lookup(schema.GroupKind{Group: status.group(f), Kind: status.beside(f, "kind")}); t != nil {
			l := newLead(evidence.Awaits, f.Path(), source.Key{Type: t, Namespace: cmp.Or(status.beside(f, "namespace"), s.Namespace), Name: f.Value})
			leads = append(leads, l)
		}
	}
	return leads
}
