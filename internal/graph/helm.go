package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/helm"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var errNoRecord = errors.New("no Secret or ConfigMap holds it")

// release returns what "helm uninstall" deletes: the objects of the manifest that Helm has stored.
func (l *loader) release(ctx context.Context) ([]*object.Object, error) {
	name := l.Query.Release
	holder, err := l.latestRecord(ctx)
	if err != nil {
		marked := l.markedObjects(ctx)
		if errors.Is(err, errNoRecord) && len(marked)+len(l.HelmKeeps)+len(l.Gaps) == 0 {
			if l.Query.Namespace == "" {
				return nil, fmt.Errorf("no Helm release %q was found", name)
			}
			return nil, fmt.Errorf("no Helm release %q was found in namespace %q", name, l.Query.Namespace)
		}
		l.gap("Helm's record of the release, which decides what is deleted. Its marks on the objects were used instead", err)
		return marked, nil
	}
	record := holder.Release
	if record.Uninstalled {
		return nil, fmt.Errorf("the Helm release %q is uninstalled already", name)
	}
	if record.DeleteHooks > 0 {
		l.gap("what the chart's "+text.Count(record.DeleteHooks, "delete hook")+" would delete", errors.New("a hook can run any program"))
	}
	var deleted, left []listed
	for _, e := range record.Objects {
		if entry := (listed{e.GroupKind, cmp.Or(e.Namespace, holder.Namespace), e.Name}); e.Left {
			left = append(left, entry)
		} else {
			deleted = append(deleted, entry)
		}
	}
	l.HelmKeeps = l.readListed(ctx, left, object.Metadata)
	return l.readListed(ctx, deleted, object.Metadata), nil
}

// latestRecord returns the object that holds the release's last revision, with that record.
func (l *loader) latestRecord(ctx context.Context) (*object.Object, error) {
	ofRelease := labels.SelectorFromSet(labels.Set{"owner": "helm", "name": l.Query.Release})
	revision := func(o *object.Object) int {
		number, _ := strconv.Atoi(o.Marks()["version"]) // One with no number is the oldest.
		return number
	}
	for _, kind := range []schema.GroupKind{kinds.Secret, kinds.ConfigMap} {
		t := l.Catalog.Lookup(kind)
		if t == nil {
			continue
		}
		listing, err := l.Source.List(ctx, source.Selection{Type: t, Namespace: l.Query.Namespace, Labels: ofRelease, Depth: object.Brief})
		if err != nil {
			return nil, err
		} else if len(listing.Objects) == 0 {
			continue
		}
		latest := slices.MaxFunc(listing.Objects, func(a, b *object.Object) int { return revision(a) - revision(b) })
		if slices.ContainsFunc(listing.Objects, func(o *object.Object) bool { return o.Namespace != latest.Namespace }) {
			return nil, errors.New("several namespaces have a release of that name; choose one with -n")
		}
		holder, err := l.Source.Get(ctx, source.KeyOf(latest), object.WithRelease)
		switch {
		case err != nil:
			return nil, err
		case holder.Release == nil:
			return nil, errors.New("its data was removed")
		}
		return holder, holder.Release.Err
	}
	return nil, errNoRecord
}

// markedObjects guesses at a release by the marks that Helm puts on each object that it installs.
func (l *loader) markedObjects(ctx context.Context) (found []*object.Object) {
	name, home := l.Query.Release, l.Query.Namespace
	byHelm := labels.SelectorFromSet(labels.Set{"app.kubernetes.io/managed-by": "Helm"})
	var selections []source.Selection
	for _, t := range l.types(func(*kinds.Type) bool { return true }) {
		selections = append(selections, source.Selection{Type: t, Labels: byHelm, Depth: object.Brief})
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
			if marks := o.Marks(); marks[helm.ReleaseAnnotation] == name && (home == "" || marks[helm.NamespaceAnnotation] == home) {
				marked, isMarked[o.UID] = append(marked, o), true
			}
		}
	}
	for _, o := range marked {
		_, hasPolicy := o.Marks()[helm.PolicyAnnotation]
		switch {
		case slices.ContainsFunc(o.Refs, func(ref *object.Ref) bool { return ref.Controls() && isMarked[ref.UID] }): // It has only copied its owner's marks.
		case hasPolicy:
			l.HelmKeeps = append(l.HelmKeeps, o)
		default:
			found = append(found, o)
		}
	}
	return found
}
