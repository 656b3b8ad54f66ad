package graph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// release returns what "helm uninstall" deletes, by the marks that Helm puts on each object that it
// installs. Its own record of the release is in a Secret's data, which is never read.
func (l *loader) release(ctx context.Context) (found []*object.Object, err error) {
	name, home := l.Query.Release, l.Query.Namespace
	var selections []source.Selection
	for _, t := range l.types(func(*kinds.Type) bool { return true }) {
		selections = append(selections, source.Selection{Type: t, Labels: labels.SelectorFromSet(labels.Set{"app.kubernetes.io/managed-by": "Helm"}), Depth: object.Brief})
	}
	l.noteFailedGroups()
	var marked []*object.Object
	isMarked := map[types.UID]bool{}
	for i, a := range source.Each(selections, func(s source.Selection) answer {
		a := l.fetch(ctx, s)
		if s.Namespace = home; apierrors.IsForbidden(a.err) && s.Type.Namespaced && home != "" {
			a.Listing = l.fetch(ctx, s).Listing
		}
		return a
	}) {
		if a.err != nil && l.Source.Info().Live {
			l.gap(describe(selections[i]), a.err)
		}
		for _, o := range a.Objects {
			if marks := o.Marks(); marks[object.HelmRelease] == name && (home == "" || marks[object.HelmNamespace] == home) {
				marked, isMarked[o.UID] = append(marked, o), true
			}
		}
	}
	for _, o := range marked {
		switch {
		case slices.ContainsFunc(o.Refs, func(ref *object.Ref) bool { return ref.Controls() && isMarked[ref.UID] }): // It has only copied its owner's marks.
		case strings.EqualFold(strings.TrimSpace(o.Marks()[object.HelmPolicy]), "keep"):
			l.HelmKeeps = append(l.HelmKeeps, o)
		default:
			found = append(found, o)
		}
	}
	if len(found)+len(l.HelmKeeps)+len(l.Gaps) == 0 {
		return nil, fmt.Errorf("no object is marked as part of the Helm release %q in namespace %q", name, home)
	}
	return found, nil
}
