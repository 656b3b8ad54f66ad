package gosource

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

var (
	apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d*)?$`)
	// notAPI matches the versioned packages that hold no kinds.
	notAPI = regexp.MustCompile(`/(typed|listers?|informers|externalversions|applyconfigurations?|apimachinery|client-go)/|^(go\.|google\.|gopkg\.in)`)
	// partOfKind matches the names of an API package that are seldom kinds.
	partOfKind = regexp.MustCompile(`.(Spec|Status|List|Condition|Ref|Reference|Options|Interface|Type|Phase|Selector|Name|Reason)$`)
)

// removedKinds are no longer served. Operators still use them on old clusters.
var removedKinds = setOf("extensions.Ingress extensions.Deployment extensions.DaemonSet extensions.PodSecurityPolicy policy.PodSecurityPolicy")

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func isAPIPackage(pkg string) bool {
	base := path.Base(pkg)
	return apiVersion.MatchString(base) && (!notAPI.MatchString(pkg) || strings.HasPrefix(pkg, "istio.io/client-go/pkg/apis/")) && (!majorVersion.MatchString(base) || base == "v1" || strings.Contains(pkg, "api"))
}

// isPlainData reports whether t is a part of one of Kubernetes' own kinds, such as a Container.
func isPlainData(t *goType) bool {
	group, isBuiltin := builtinGroup(t.pkg)
	return isBuiltin && !strings.HasSuffix(t.name, "List") && !removedKinds[group+"."+t.name] && kinds.Builtin().Lookup(schema.GroupKind{Group: group, Kind: t.name}) == nil
}

// isUnstructured reports whether the manager's client reads objects of a type past its cache.
func isUnstructured(t *goType) bool { return isUntyped(t) && strings.HasPrefix(t.name, "Unstructured") }

func isUntyped(t *goType) bool {
	return t != nil && t.decl == nil && (strings.HasPrefix(t.name, "Unstructured") || strings.HasPrefix(t.name, "PartialObjectMetadata"))
}

// importedInterface reports whether t is one of the libraries' interfaces.
func importedInterface(t *goType) bool {
	if t == nil || t.decl != nil {
		return false
	}
	return isClientType(t) || t.name == "error" || slices.Contains([]string{"Object", "ObjectList", "Predicate", "EventHandler", "Reconciler", "Manager", "Controller", "Source"}, t.name)
}

func (in *interpreter) kindOf(v *value) *Kind {
	return cmp.Or(v.model.origin().kind, in.kindOfType(v.typ))
}

// kindsOf returns the kinds among vs. It has nil if there may be others.
func (in *interpreter) kindsOf(vs values) (found []*Kind) {
	for _, v := range orUnknown(vs) {
		if k := in.kindOf(v); !slices.Contains(found, k) {
			found = append(found, k)
		}
	}
	return found
}

// kindOfType returns nil for a type that is not a kind.
func (in *interpreter) kindOfType(t *goType) *Kind {
	if t == nil {
		return nil
	}
	if !t.resolved {
		t.resolved = true
		switch group, isBuiltin := builtinGroup(t.pkg); {
		case t.decl != nil:
			t.kind = in.localKind(t)
		case strings.HasSuffix(t.name, applyConfiguration):
			t.kind = in.appliedKind(t.pkg, strings.TrimSuffix(t.name, applyConfiguration))
		case isBuiltin && removedKinds[group+"."+t.name]:
			t.kind = in.intern(typeKey{group, t.name}, guessedKind(group, t))
			t.kind.ScopeKnown, t.kind.Namespaced = true, t.name != "PodSecurityPolicy"
		case isBuiltin:
			t.kind = in.builtinKind(schema.GroupKind{Group: group, Kind: t.name}, t)
		case isAPIPackage(t.pkg) && !strings.HasPrefix(t.pkg, "./") && !partOfKind.MatchString(t.name):
			t.kind = in.intern(typeKey{path.Dir(t.pkg), t.name}, guessedKind("", t))
			in.foreign[t.kind] = t.pkg
		}
	}
	return t.kind
}

// itemType returns the type of the items of a list of objects, or nil.
func (in *interpreter) itemType(list *goType) *goType {
	if list == nil || !strings.HasSuffix(list.name, "List") {
		return nil
	}
	if items, _ := in.declared(list, "Items"); items != nil {
		return items.elem
	}
	return in.namedType(list.pkg, strings.TrimSuffix(list.name, "List"))
}

func (in *interpreter) intern(key typeKey, k *Kind) *Kind {
	in.kinds[key] = cmp.Or(in.kinds[key], k)
	return in.kinds[key]
}

// builtinGroup returns the API group of one of Kubernetes' own packages.
func builtinGroup(pkg string) (group string, ok bool) {
	if !strings.HasPrefix(pkg, "k8s.io/api/") && !strings.HasPrefix(pkg, "k8s.io/apiextensions-apiserver/pkg/apis/") && !strings.HasPrefix(pkg, "k8s.io/kube-aggregator/pkg/apis/") {
		return "", false
	}
	return groupOfLabel(path.Base(path.Dir(pkg)))
}

// groupOfLabel returns the built-in group that starts with a word, as "rbac" starts "rbac.authorization.k8s.io".
func groupOfLabel(label string) (group string, ok bool) {
	for _, t := range kinds.Builtin().Types {
		if first, _, _ := strings.Cut(t.Group, "."); cmp.Or(first, "core") == label {
			return t.Group, true
		}
	}
	return label, label == "extensions"
}

func (in *interpreter) builtinKind(gk schema.GroupKind, spelled *goType) *Kind {
	t := kinds.Builtin().Lookup(gk)
	if t == nil {
		return nil
	}
	k := in.intern(typeKey{gk.Group, gk.Kind}, &Kind{Type: *t, GroupKnown: true, ScopeKnown: true})
	if label, _, _ := strings.Cut(gk.Group, "."); k.GoType == "" {
		k.GoType = cmp.Or(label, "core") + t.Version + "." + gk.Kind
		if spelled != nil {
			k.GoType = spelling(spelled)
		}
	}
	return k
}

func spelling(t *goType) string {
	if !apiVersion.MatchString(path.Base(t.pkg)) {
		return t.name
	}
	prefix := path.Base(path.Dir(t.pkg))
	if prefix, _, _ = strings.Cut(prefix, "."); prefix == "api" || prefix == "apis" || strings.Contains(prefix, "-") {
		prefix = ""
	}
	return prefix + path.Base(t.pkg) + "." + t.name
}

func guessedKind(group string, t *goType) *Kind {
	gvk := schema.GroupVersionKind{Group: group, Version: path.Base(t.pkg), Kind: t.name}
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	if strings.HasSuffix(t.name, "Constraints") { // Some kinds are plurals already.
		plural.Resource = strings.ToLower(t.name)
	}
	if stem, ok := strings.CutSuffix(strings.ToLower(t.name), "y"); ok && strings.ContainsAny(stem[max(len(stem)-1, 0):], "aeou") {
		plural.Resource = stem + "ys" // As in "gateways".
	}
	return &Kind{Type: kinds.Type{GroupKind: gvk.GroupKind(), Version: gvk.Version, Resource: plural.Resource, Inferred: true}, GroupKnown: group != "", GoType: spelling(t)}
}

// declareKinds finds the tree's own kinds, so that a name can be looked up among them.
func (in *interpreter) declareKinds() {
	for _, pkg := range in.packages {
		for _, name := range sortedKeys(pkg.types) {
			if pkg.types[name].isKind() {
				in.kindOfType(in.namedType("./"+pkg.dir, name))
			}
		}
	}
}

func (in *interpreter) localKind(t *goType) *Kind {
	if !t.decl.isKind() {
		return nil
	}
	pkg := t.decl.file.pkg
	group := pkg.group
	for _, name := range []string{"GroupVersion", "SchemeGroupVersion"} {
		if g := pkg.globals[name]; g != nil {
			if spelled, ok := in.fieldOfAll(in.global(g).values, "Group").text(); ok {
				group = spelled
			}
		}
	}
	k := guessedKind(group, t)
	k.Own = true
	k.applyMarkers(t.decl.markers)
	in.applyCRD(k)
	if !k.GroupKnown {
		in.foreign[k] = t.pkg
	}
	return in.intern(typeKey{cmp.Or(k.Group, t.pkg), t.name}, k)
}

var resourceMarker = regexp.MustCompile(`(?m)^\+kubebuilder:resource:(.*)`)

// applyMarkers takes the scope and the plural that a generator would give the kind.
func (k *Kind) applyMarkers(markers string) {
	k.ScopeKnown, k.Namespaced = markers != "", !strings.Contains(markers, "+genclient:nonNamespaced")
	for _, m := range resourceMarker.FindAllStringSubmatch(markers, -1) {
		args := markerArguments(m[1])
		if args["scope"] != nil {
			k.Namespaced = args["scope"][0] != "Cluster"
		}
		if args["path"] != nil {
			k.Resource, k.Inferred = args["path"][0], false
		}
	}
}

// applyCRD takes what the kind's CustomResourceDefinition says, if there is exactly one that fits.
func (in *interpreter) applyCRD(k *Kind) {
	var found *kinds.Type
	for i, crd := range in.hints.CRDs {
		if crd.Kind != k.Kind || k.GroupKnown && crd.Group != k.Group || !k.GroupKnown && in.kinds[typeKey{crd.Group, crd.Kind}] != nil {
			continue
		}
		if found != nil && found.Group != crd.Group {
			return
		}
		if found != nil && found.Namespaced != crd.Namespaced && k.ScopeKnown { // Two releases differ. The markers are of this one.
			return
		}
		found = &in.hints.CRDs[i]
	}
	if found != nil {
		k.Group, k.Resource, k.Namespaced = found.Group, found.Resource, found.Namespaced
		k.GroupKnown, k.ScopeKnown, k.Inferred = true, true, false
	}
}

// namedKind returns the kind that the source spells out in strings.
func (in *interpreter) namedKind(gvk schema.GroupVersionKind) *Kind {
	if k := cmp.Or(in.kinds[typeKey{gvk.Group, gvk.Kind}], in.builtinKind(gvk.GroupKind(), nil)); k != nil {
		return k
	}
	k := guessedKind(gvk.Group, &goType{pkg: gvk.Group + "/" + gvk.Version, name: gvk.Kind})
	for _, known := range wellKnown {
		if known.group == gvk.Group {
			k.applyWellKnown(known.in)
		}
	}
	in.applyCRD(k)
	return in.intern(typeKey{gvk.Group, gvk.Kind}, k)
}

// setKind gives an unstructured object the kind that from has, as a GroupVersionKind or a TypeMeta.
func (in *interpreter) setKind(o, from *value) {
	if k := in.kindIn(from, o.typ == nil || strings.HasSuffix(o.typ.name, "List")); k != nil {
		o.modelled().from.kind = k
	}
}

func groupVersionOf(v *value) (gv schema.GroupVersion, ok bool) {
	if spelled, ok := v.fields["APIVersion"].text(); ok {
		gv, err := schema.ParseGroupVersion(spelled)
		return gv, err == nil
	}
	group, hasGroup := v.fields["Group"].text()
	version, hasVersion := v.fields["Version"].text()
	return schema.GroupVersion{Group: group, Version: version}, hasVersion && (hasGroup || v.fields["Group"] == nil)
}

func (in *interpreter) fieldOfAll(vs values, name string) values {
	return vs.each(func(v *value) values { return in.field(v, name) })
}
