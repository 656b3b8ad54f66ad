package logscan

import (
	"slices"
	"strings"
	"sync"
)

// Kind is what a log line says.
type Kind uint8

// The kinds.
const (
	FinalizersRefused Kind = iota
	DeleteRefused
	AdmissionUnmapped
	CollectorUnmapped
	Unmapped
	InvalidNamespace // the garbage collector's Event
	CrossNamespace
	WrongScope
	InvalidReference
	AlreadyOwned
	EmptyNamespace
	NotFound
	WatchRefused
	CollectorHalted
	APIDown
	WebhookDown
	ConversionDown
	NamespaceStuck
	CreateWhileDeleting
	FinalizerWhileDeleting
	Refused // by RBAC, of the verb in Detail
	Undecodable
	Unsynced // a cache
	EmptyRequest
	Orphaning
	Unlisted // its type is not served
	Escalation
	LeaderLost
	UncachedNamespace
	ordinary // it only starts like another
)

type slot uint8

const (
	ignored slot = iota
	apiVersionSlot
	kindSlot
	gvkSlot
	groupSlot
	resourceSlot
	namespaceSlot
	nameSlot
	ownerSlot
	uidSlot
	otherSlot
	detailSlot
	slotCount
)

var slotNames = [slotCount]string{"_", "apiVersion", "kind", "gvk", "group", "resource", "namespace", "name", "owner", "uid", "other", "detail"}

type values [slotCount][]byte

type wording struct {
	kind   Kind
	text   string
	detail string
}

const (
	forbidden     = "is forbidden: "
	noMapping     = "cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion {apiVersion} Kind {kind}"
	noMatch       = "no matches for kind {_} in version {_}"
	noGroup       = "failed to find API group {group}"
	unsynced      = "unable to sync caches"
	incompleteAPI = "unable to retrieve the complete list of server APIs: {apiVersion}"
)

// wordings are the messages of Kubernetes and controller-runtime, old and new. Of those that start
// alike, the first that matches wins.
func wordings() []wording {
	var all []wording
	add := func(kind Kind, texts ...string) {
		for _, text := range texts {
			all = append(all, wording{kind: kind, text: text})
		}
	}
	for _, prefix := range []string{forbidden, ""} {
		const blocking = "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't "
		add(FinalizersRefused, prefix+blocking+"set finalizers on", prefix+blocking+"delete")
		add(DeleteRefused, prefix+"cannot set an ownerRef on a resource you can't delete")
		add(AdmissionUnmapped, prefix+noMapping+noMatch, prefix+noMapping)
	}
	add(CollectorUnmapped, "unable to get REST mapping for {gvk}")
	add(Unmapped, "no matches for kind {kind} in version {apiVersion}", "no matches for kind {kind} in versions {apiVersion}",
		"no matches for kind {kind} in group {group}", "no matches for {apiVersion} Resource={resource}",
		"no matches for {apiVersion} Kind={kind}", noGroup, incompleteAPI+"no matches for {_} Resource={resource}", incompleteAPI+"the server could not find the requested resource")
	add(ordinary, incompleteAPI+"Get http", incompleteAPI+"Unauthorized", incompleteAPI+"the server has asked")
	add(APIDown, "the server is currently unable to handle the request")
	add(APIDown, incompleteAPI+"stale GroupVersion discovery {_}", incompleteAPI, "stale GroupVersion discovery: {apiVersion}",
		"couldn't get resource list for {apiVersion} the server is currently unable")
	add(InvalidNamespace, "ownerRef [{gvk}, namespace: {_}, name: {owner}, uid: {uid}] does not exist in namespace {namespace}")
	add(CrossNamespace, "cross-namespace owner references are disallowed, owner's namespace {detail}, obj's namespace {namespace}")
	add(WrongScope, "cluster-scoped resource must not have a namespace-scoped owner", "cluster-scoped objects cannot refer to namespaced owners",
		"cluster-scoped, but refers to a namespaced owner")
	for _, field := range []string{"apiVersion", "kind", "name", "uid"} {
		for _, complaint := range []string{"Invalid value", "Required value"} {
			all = append(all, wording{InvalidReference, "ownerReferences." + field + ": " + complaint, "a reference's " + field + " is empty or malformed"})
		}
	}
	const oneController, twoControllers = "Only one reference can have Controller set to true", "two references have controller: true"
	all = append(all, wording{InvalidReference, oneController + ". Found {_} in references for {owner} and {other}", twoControllers},
		wording{InvalidReference, oneController, twoControllers},
		wording{InvalidReference, "is disallowed from being an owner", "an Event may not be an owner"})
	add(AlreadyOwned, "is already owned by another {kind} controller {owner}")
	add(EmptyNamespace, "an empty namespace may not be set when a resource name is provided", "an empty namespace may not be set during creation")
	add(NotFound, "not found")
	for _, verb := range []string{"list", "watch"} {
		for _, what := range []string{" resource {resource} in API group {group}", " {resource}"} {
			add(WatchRefused, "cannot "+verb+what+" at the cluster scope", "cannot "+verb+what+" in the namespace {namespace}")
		}
	}
	for _, verb := range []string{"get", "create", "update", "patch", "deletecollection", "delete"} {
		for _, where := range []string{" at the cluster scope", " in the namespace {namespace}"} {
			all = append(all, wording{Refused, "cannot " + verb + " resource {resource} in API group {group}" + where, verb})
		}
	}
	for _, typ := range []string{"{kind}", "{apiVersion} Kind={kind}", "{apiVersion} Resource={resource}"} {
		add(Unlisted, "failed to list "+typ+" the server could not find the requested resource")
	}
	add(Undecodable, "failed to list {kind}")
	add(Escalation, "is attempting to grant RBAC permissions not currently held")
	add(LeaderLost, "leader election lost", "leaderelection lost")
	add(UncachedNamespace, "because of unknown namespace for the cache")
	add(Unsynced, "failed waiting for {kind} Informer to sync", "timed out waiting for cache to be synced for Kind {kind}", "timed out waiting for cache to be synced")
	add(Orphaning, "child pods are preserved by default")
	add(CollectorHalted, unsynced+" for garbage collector", unsynced, "timed out waiting for dependency graph builder sync")
	add(WebhookDown, "failed calling webhook {name}", "failed calling admission webhook {name}")
	add(ConversionDown, "conversion webhook for {apiVersion} Kind={kind}")
	add(NamespaceStuck, "Some content in the namespace has finalizers remaining: {detail}", "Some resources are remaining: {resource}")
	add(CreateWhileDeleting, "unable to create new content in namespace {namespace} because it is being terminated",
		"create not allowed while custom resource definition is terminating")
	add(FinalizerWhileDeleting, "no new finalizers can be added if the object is being deleted")
	return all
}

type pattern struct {
	wording
	phrase
	namesObject bool // `RESOURCE "NAME"` stands before it
}

// anchorLength is the number of letters, one byte each, that the scanner's rolling window holds.
const anchorLength = 8

type index struct {
	maybe    [1 << 12]bool // by hash of the anchor
	patterns map[uint64][]pattern
}

func hash(anchor uint64) uint64 { return anchor * 0x9e3779b97f4a7c15 >> (64 - 12) }

var anchors = sync.OnceValue(func() *index {
	ix := &index{patterns: map[uint64][]pattern{}}
	for _, w := range wordings() {
		p := pattern{wording: w, namesObject: strings.HasPrefix(w.text, forbidden) || w.kind == NotFound}
		for i, part := range strings.Split(strings.ReplaceAll(w.text, "}", "{"), "{") {
			if i%2 == 1 {
				p.slots = append(p.slots, slot(slices.Index(slotNames[:], part)))
				continue
			}
			p.letters = append(p.letters, string(slices.DeleteFunc([]byte(strings.ToLower(part)), func(c byte) bool { return !isLetter(c) })))
		}
		var anchor uint64
		for _, c := range []byte(p.letters[0][:anchorLength]) {
			anchor = anchor<<8 | uint64(c)
		}
		ix.maybe[hash(anchor)], ix.patterns[anchor] = true, append(ix.patterns[anchor], p)
	}
	return ix
})
