package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/helm"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file follows the lists by which Argo CD and Flux delete objects that they do not own.

// listed is an entry of such a list.
type listed struct {
	kind            schema.GroupKind
	namespace, name string
}

// pruner is a kind whose finalizer deletes what its status lists.
type pruner struct {
	finalizer string
	inventory func(*object.Object) ([]listed, error)
	spares    func(*object.Object) bool
}

var pruners = map[schema.GroupKind]pruner{
	{Group: "argoproj.io", Kind: "Application"}:                   {"resources-finalizer.argocd.argoproj.io", argoInventory, argoSpares},
	{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}: {"finalizers.fluxcd.io", fluxInventory, fluxSpares},
}

// Prunes reports whether a finalizer of n deletes the objects that are linked to n as [Listed], and no others.
func (n *Node) Prunes(finalizer string) bool {
	name, _, _ := strings.Cut(finalizer, "/") // Argo CD adds the propagation policy.
	p, ok := pruners[n.Type.GroupKind]
	return ok && name == p.finalizer
}

var (
	errRemote      = errors.New("they are in another cluster")
	errNoInventory = errors.New("its status does not list them")
)

func (l *loader) linkInventory(ctx context.Context, n *Node) {
	if !slices.ContainsFunc(n.Finalizers, n.Prunes) {
		return
	}
	p := pruners[n.Type.GroupKind]
	whole, err := l.Source.Get(ctx, source.KeyOf(n.Object), object.Summary)
	var entries []listed
	if err == nil {
		entries, err = p.inventory(whole)
	}
	if err != nil {
		l.gap("the objects that the finalizer of "+n.String()+" deletes", err)
	}
	for _, o := range l.readListed(ctx, entries, object.Brief) {
		if !p.spares(o) && source.KeyOf(o) != source.KeyOf(n.Object) {
			l.tie(n, Listed, l.node(o))
		}
	}
}

// readListed returns the objects that exist. One that could not be looked for is a gap.
func (l *loader) readListed(ctx context.Context, entries []listed, depth object.Depth) (found []*object.Object) {
	var keys []source.Key
	for _, e := range entries {
		switch t := l.Catalog.Lookup(e.kind); {
		case t == nil:
			l.gap(text.Clip(e.kind.Kind+"/"+e.name), fmt.Errorf("the kind %s is not known", text.Clip(e.kind.String())))
		case t.Namespaced:
			keys = append(keys, source.Key{Type: t, Namespace: e.namespace, Name: e.name})
		default:
			keys = append(keys, source.Key{Type: t, Name: e.name})
		}
	}
	for i, got := range source.GetAll(ctx, l.Source, keys, depth, l.Source.Get) {
		if got.Err == nil {
			found = append(found, got.Object)
		} else if key := keys[i]; !errors.Is(got.Err, source.ErrAbsent) {
			l.gap(describe(source.Selection{Type: key.Type, Namespace: key.Namespace, Name: text.Clip(key.Name)}), got.Err)
		}
	}
	return found
}

func argoInventory(o *object.Object) (entries []listed, err error) {
	application, err := object.Custom[struct {
		Spec struct {
			Destination struct {
				Server string `json:"server"`
				Name   string `json:"name"`
			} `json:"destination"`
		} `json:"spec"`
		Status struct {
			Resources []struct {
				Group     string `json:"group"`
				Kind      string `json:"kind"`
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
			} `json:"resources"`
		} `json:"status"`
	}](o)
	destination := cmp.Or(application.Spec.Destination.Server, application.Spec.Destination.Name)
	switch {
	case err != nil:
		return nil, err
	case destination != "in-cluster" && !strings.HasPrefix(destination, "https://kubernetes.default.svc"):
		return nil, errRemote
	case application.Status.Resources == nil:
		return nil, errNoInventory
	}
	for _, r := range application.Status.Resources {
		entries = append(entries, listed{schema.GroupKind{Group: r.Group, Kind: r.Kind}, r.Namespace, r.Name})
	}
	return entries, nil
}

func argoSpares(o *object.Object) bool {
	marks := o.Marks()
	options := strings.Split(strings.ReplaceAll(marks[object.ArgoSyncOptions], " ", ""), ",")
	return o.Type.GroupKind == kinds.CRD || slices.Contains(options, "Delete=false") || marks[helm.PolicyAnnotation] == "keep"
}

func fluxInventory(o *object.Object) (entries []listed, err error) {
	kustomization, err := object.Custom[struct {
		Spec struct {
			Prune      bool      `json:"prune"`
			Policy     string    `json:"deletionPolicy"`
			Suspend    bool      `json:"suspend"`
			KubeConfig *struct{} `json:"kubeConfig"`
		} `json:"spec"`
		Status struct {
			Inventory *struct {
				Entries []struct {
					ID string `json:"id"`
				} `json:"entries"`
			} `json:"inventory"`
		} `json:"status"`
	}](o)
	switch spec := kustomization.Spec; {
	case err != nil:
		return nil, err
	case spec.Suspend || spec.Policy == "Orphan" || cmp.Or(spec.Policy, "MirrorPrune") == "MirrorPrune" && !spec.Prune:
		return nil, nil
	case spec.KubeConfig != nil:
		return nil, errRemote
	case kustomization.Status.Inventory == nil:
		return nil, errNoInventory
	}
	for _, entry := range kustomization.Status.Inventory.Entries {
		// An ID is NAMESPACE_NAME_GROUP_KIND, with two underscores for a colon in the name.
		parts := strings.Split(entry.ID, "_")
		last := len(parts) - 1
		if last < 3 {
			return entries, errNoInventory
		}
		name := strings.ReplaceAll(strings.Join(parts[1:last-1], "_"), "__", ":")
		entries = append(entries, listed{schema.GroupKind{Group: parts[last-1], Kind: parts[last]}, parts[0], name})
	}
	return entries, nil
}

func fluxSpares(o *object.Object) bool {
	marks := o.Marks()
	return strings.EqualFold(marks[object.FluxPrune], "disabled") || strings.EqualFold(marks[object.FluxReconcile], "disabled")
}
