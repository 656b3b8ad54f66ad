// Package kinds knows which types a cluster serves, and maps references and arguments to them.
package kinds

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"
)

// The kinds that get special treatment somewhere.
var (
	APIService     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Event          = schema.GroupKind{Kind: "Event"}
	Ingress        = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	Lease          = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	Pod            = schema.GroupKind{Kind: "Pod"}
	Project        = schema.GroupKind{Group: "project.openshift.io", Kind: "Project"} // OpenShift serves each Namespace again as one
	PV             = schema.GroupKind{Kind: "PersistentVolume"}
	PVC            = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	Service        = schema.GroupKind{Kind: "Service"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	StatefulSet    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// Type is one kind of one group. Within a Catalog, types compare by pointer.
type Type struct {
	schema.GroupKind
	Version      string   // the preferred version
	Versions     []string // every served version
	Resource     string
	Singular     string
	ShortNames   []string
	Categories   []string
	Subresources []string
	Namespaced   bool
	// Collected is whether the garbage collector watches the type. References on other objects
	// have no effect.
	Collected bool
	// Inferred marks a type known only from its objects: Resource is a guess, and other versions
	// may be served.
	Inferred bool
}

// APIVersion returns the preferred group and version, as a manifest spells them.
func (t *Type) APIVersion() string {
	return schema.GroupVersion{Group: t.Group, Version: t.Version}.String()
}

// GroupResource returns the name that RBAC and URLs use.
func (t *Type) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: t.Group, Resource: t.Resource}
}

// String returns "deployments.apps".
func (t *Type) String() string { return t.GroupResource().String() }

// HasStatus reports whether the status subresource is known to be served.
func (t *Type) HasStatus() bool { return slices.Contains(t.Subresources, "status") }

// Arg returns a name that kubectl resolves to this type alone, even if Resource is a guess.
func (t *Type) Arg() string {
	return schema.GroupResource{Group: t.Group, Resource: strings.ToLower(t.Kind)}.String()
}

// ErrNoDiscovery is the failure of a version whose server is known to be down.
var ErrNoDiscovery = errors.New("its API server does not answer discovery")

// Discovery is what a Catalog is made from.
type Discovery struct {
	// Lists come in order of preference, as a server gives them.
	Lists []*metav1.APIResourceList
	// Inferred holds the kinds that were guessed from objects.
	Inferred map[schema.GroupKind]bool
	// Failed holds the versions that are registered but did not answer.
	Failed map[schema.GroupVersion]error
	// Opaque holds the versions that are registered, and whose kinds are not known.
	Opaque map[schema.GroupVersion]bool
	// Complete is whether a kind that is not listed does not exist.
	Complete bool
}

// Catalog is safe for concurrent use.
type Catalog struct {
	Discovery
	Types []*Type // in order of preference

	byKind     map[schema.GroupKind]*Type
	byResource map[schema.GroupResource]*Type
	bySpelling map[string][]*Type
	mappers    map[string]func() meta.RESTMapper // by group
}

// New indexes d.
func New(d Discovery) *Catalog {
	c := &Catalog{
		Discovery: d, byKind: map[schema.GroupKind]*Type{}, byResource: map[schema.GroupResource]*Type{},
		bySpelling: map[string][]*Type{}, mappers: map[string]func() meta.RESTMapper{},
	}
	listsOf := map[string][]*metav1.APIResourceList{}
	for _, list := range d.Lists {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		listsOf[gv.Group] = append(listsOf[gv.Group], list)
		byResource := map[string]*Type{}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				byResource[r.Name] = c.add(gv, r)
			}
		}
		for _, r := range list.APIResources {
			if name, sub, ok := strings.Cut(r.Name, "/"); ok && byResource[name] != nil {
				byResource[name].Subresources = append(byResource[name].Subresources, sub)
			}
		}
	}
	for _, t := range c.Types {
		c.byResource[t.GroupResource()] = cmp.Or(c.byResource[t.GroupResource()], t)
		c.mappers[t.Group] = sync.OnceValue(func() meta.RESTMapper { return newMapper(t.Group, listsOf[t.Group]) })
		lower := strings.ToLower(t.Kind)
		for _, word := range slices.Compact([]string{lower, t.Resource, lower + "s", lower + "list"}) {
			c.bySpelling[word] = append(c.bySpelling[word], t)
		}
	}
	return c
}

func (c *Catalog) add(gv schema.GroupVersion, r metav1.APIResource) *Type {
	gk := schema.GroupKind{Group: gv.Group, Kind: r.Kind}
	t := c.byKind[gk]
	if t == nil {
		t = &Type{GroupKind: gk, Version: gv.Version, Inferred: c.Inferred[gk]}
		c.byKind[gk] = t
		c.Types = append(c.Types, t)
	}
	// Two resources may share a kind (OpenShift's templates and processedtemplates): the one that
	// stores objects wins.
	if stored := hasAll(r.Verbs, "list", "watch", "delete"); t.Resource == "" || stored && !t.Collected && !isEvent(gk) {
		t.Resource, t.Singular, t.ShortNames, t.Categories = r.Name, r.SingularName, r.ShortNames, r.Categories
		t.Namespaced, t.Collected = r.Namespaced, stored && !isEvent(gk)
	}
	if !slices.Contains(t.Versions, gv.Version) {
		t.Versions = append(t.Versions, gv.Version)
	}
	return t
}

func isEvent(gk schema.GroupKind) bool {
	return gk.Kind == Event.Kind && (gk.Group == "" || gk.Group == "events.k8s.io")
}

func hasAll(verbs []string, wanted ...string) bool {
	return !slices.ContainsFunc(wanted, func(verb string) bool { return !slices.Contains(verbs, verb) })
}

func newMapper(name string, lists []*metav1.APIResourceList) meta.RESTMapper {
	group := &restmapper.APIGroupResources{Group: metav1.APIGroup{Name: name}, VersionedResources: map[string][]metav1.APIResource{}}
	for _, list := range lists {
		version := path.Base(list.GroupVersion)
		if _, known := group.VersionedResources[version]; !known {
			group.Group.Versions = append(group.Group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: list.GroupVersion, Version: version})
		}
		group.VersionedResources[version] = slices.Concat(group.VersionedResources[version], list.APIResources)
	}
	group.Group.PreferredVersion = group.Group.Versions[0]
	return restmapper.NewDiscoveryRESTMapper([]*restmapper.APIGroupResources{group})
}

// RESTMappings asks the kind of RESTMapper that the garbage collector and admission use. It returns
// nothing for a kind that does not map.
func (c *Catalog) RESTMappings(gvk schema.GroupVersionKind) []*meta.RESTMapping {
	if !c.HasGroup(gvk.Group) {
		return nil
	}
	mappings, _ := c.mappers[gvk.Group]().RESTMappings(gvk.GroupKind(), gvk.Version)
	return mappings
}

// Lookup returns the type of exactly that group and kind, or nil.
func (c *Catalog) Lookup(gk schema.GroupKind) *Type { return c.byKind[gk] }

// HasGroup reports whether any type is in the group.
func (c *Catalog) HasGroup(group string) bool { return c.mappers[group] != nil }

// ByResource returns the type that a CRD of that name would define, or nil.
func (c *Catalog) ByResource(gr schema.GroupResource) *Type { return c.byResource[gr] }

// FailedVersions returns the keys of Failed, sorted.
func (c *Catalog) FailedVersions() []schema.GroupVersion {
	return slices.SortedFunc(maps.Keys(c.Failed), func(a, b schema.GroupVersion) int {
		return strings.Compare(a.String(), b.String())
	})
}
