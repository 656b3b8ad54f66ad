package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

func storedVerbs() metav1.Verbs { return metav1.Verbs{"get", "list", "watch", "delete"} }

// withCRDs returns d with the kinds that the CRDs among objects define, in place of what d says of them.
func withCRDs(d kinds.Discovery, objects []*object.Object) (kinds.Discovery, error) {
	var added []*metav1.APIResourceList
	defined := map[schema.GroupKind]bool{}
	for _, o := range objects {
		if o.Type.GroupKind != kinds.CRD {
			continue
		}
		crd, err := object.Body[object.CRD](o)
		if err != nil {
			return d, fmt.Errorf("%s: %w", o.Position(), err)
		}
		spec, names := crd.Spec, crd.Spec.Names
		if len(spec.Versions) == 0 && spec.Version != "" {
			spec.Versions = []object.CRDVersion{{Name: spec.Version, Served: true}}
		}
		slices.SortFunc(spec.Versions, func(a, b object.CRDVersion) int { return version.CompareKubeAwareVersionStrings(b.Name, a.Name) })
		defined[schema.GroupKind{Group: spec.Group, Kind: names.Kind}] = true
		for _, v := range spec.Versions {
			if !v.Served {
				continue
			}
			list := &metav1.APIResourceList{GroupVersion: spec.Group + "/" + v.Name, APIResources: []metav1.APIResource{{
				Name: names.Plural, SingularName: names.Singular, Kind: names.Kind, ShortNames: names.ShortNames,
				Categories: names.Categories, Namespaced: spec.Scope != "Cluster", Verbs: storedVerbs(),
			}}}
			for sub := range v.Subresources {
				list.APIResources = append(list.APIResources, metav1.APIResource{Name: names.Plural + "/" + sub})
			}
			added = append(added, list)
		}
	}
	var kept []*metav1.APIResourceList
	for _, list := range d.Lists {
		group, _, _ := strings.Cut(list.GroupVersion, "/")
		resources := slices.DeleteFunc(slices.Clone(list.APIResources), func(r metav1.APIResource) bool {
			return defined[schema.GroupKind{Group: group, Kind: r.Kind}]
		})
		kept = append(kept, &metav1.APIResourceList{GroupVersion: list.GroupVersion, APIResources: resources})
	}
	d.Lists = append(kept, added...)
	return d, nil
}

// withInferred returns d with the kinds and versions that only the objects themselves vouch for.
func withInferred(d kinds.Discovery, objects []*object.Object) kinds.Discovery {
	known := kinds.New(d)
	d.Lists, d.Inferred = slices.Clone(d.Lists), map[schema.GroupKind]bool{}
	seen := map[schema.GroupVersionKind]bool{}
	for _, o := range objects {
		gvk, t := o.Type.WithVersion(o.Type.Version), known.Lookup(o.Type.GroupKind)
		// An object at a version shows that it was served, unless discovery or a CRD says otherwise.
		if seen[gvk] || t != nil && (slices.Contains(t.Versions, gvk.Version) || o.UID == "" || kinds.Builtin().Lookup(t.GroupKind) == nil) {
			continue
		}
		seen[gvk] = true
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		// A server writes the namespace of a namespaced object; a manifest may leave it out.
		resource := metav1.APIResource{Name: plural.Resource, Kind: gvk.Kind, Namespaced: o.Namespace != "" || o.UID == "", Verbs: storedVerbs()}
		if t != nil {
			resource.Name, resource.Namespaced = t.Resource, t.Namespaced
		}
		d.Inferred[gvk.GroupKind()] = t == nil
		d.Lists = append(d.Lists, &metav1.APIResourceList{GroupVersion: gvk.GroupVersion().String(), APIResources: []metav1.APIResource{resource}})
	}
	return d
}

// withAPIServices returns d with what the APIServices among objects say of versions that it lacks.
func withAPIServices(d kinds.Discovery, objects []*object.Object) kinds.Discovery {
	failed := map[schema.GroupVersion]error{}
	maps.Copy(failed, d.Failed)
	d.Failed, d.Opaque = failed, map[schema.GroupVersion]bool{}
	for _, o := range objects {
		if o.Type.GroupKind != kinds.APIService {
			continue
		}
		version, group, _ := strings.Cut(o.Name, ".")
		gv := schema.GroupVersion{Group: group, Version: version}
		switch {
		case slices.ContainsFunc(d.Lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == gv.String() }):
		case slices.ContainsFunc(o.Conditions(), func(c object.Condition) bool { return c.Type == "Available" && c.Status == "False" }):
			d.Failed[gv] = kinds.ErrNoDiscovery
		default:
			d.Opaque[gv] = true
		}
	}
	return d
}
