package graph

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Relation is a tie between objects that is not ownership.
type Relation string

// The relations. Each says what the linked object is to the other.
const (
	Volume    Relation = "volume"    // of a PVC
	Claim     Relation = "pvc"       // that a volume is bound to, or that a StatefulSet made
	Scheduled Relation = "scheduled" // a Pod on a Node
	Token     Relation = "token"     // of a ServiceAccount
	Endpoints Relation = "endpoints" // of a Service
	Waiting   Relation = "waiting"   // a terminating PVC that waits for a Pod
	User      Relation = "user"      // an object that needs it, or a webhook or an API that a Service serves
	Needed    Relation = "needed"    // by a Pod
	Listed    Relation = "listed"    // in the inventory that a finalizer deletes
	Content   Relation = "content"   // of a snapshot
)

// Link leads to a related object.
type Link struct {
	Relation
	To *Node
}

// Follows reports whether Kubernetes may delete the linked object after the other.
func (l Link) Follows() bool {
	return l.Relation != Claim && l.Relation != User && l.Relation != Needed
}

// Links returns those of a node in scope, if the query asked for them.
func (g *Graph) Links(n *Node) []Link { return g.links[n] }

// VolumeOf returns the spec and the status of a PersistentVolume that was read for its links.
func (g *Graph) VolumeOf(n *Node) (volume object.Volume, known bool) {
	volume, known = g.volumes[n]
	return volume, known
}

// linker reads each list that links need once.
type linker struct {
	lists   map[source.Selection][]*object.Object
	byClaim map[source.Key]*Node
	byName  map[*kinds.Type]map[source.Key]*Node
	tied    map[tie]bool
	groups  map[grouping]map[string][]*object.Object
	// byStem has the PVCs with no owner, by their name without its ordinal.
	byStem    map[source.Key][]*Node
	nodesRead int
}

type grouping struct {
	kind schema.GroupKind
	source.Selection
}

type tie struct {
	from *Node
	Link
}

// read lists more than metadata. Files that lack a type have no such links.
func (l *loader) read(ctx context.Context, kind schema.GroupKind, s source.Selection) []*object.Object {
	if s.Type, s.Depth = l.Catalog.Lookup(kind), object.Brief; s.Type == nil || !l.Query.Filter.Allows(s.Type) {
		return nil
	}
	objects, done := l.lists[s]
	if !done {
		listing, err := l.Source.List(ctx, s)
		if _, notInFiles := errors.AsType[*source.NotInFilesError](err); err != nil && !notInFiles {
			l.gap(describe(s), err)
		}
		objects = slices.SortedFunc(slices.Values(listing.Objects), object.Compare)
		l.lists[s] = objects
	}
	return objects
}

// grouped is read, with the objects by their keys. One selection of a kind must always be given the same keys.
func (l *loader) grouped(ctx context.Context, kind schema.GroupKind, s source.Selection, keys func(*object.Object) []string) map[string][]*object.Object {
	if l.groups == nil {
		l.groups = map[grouping]map[string][]*object.Object{}
	}
	byKey := l.groups[grouping{kind, s}]
	if byKey == nil {
		byKey = map[string][]*object.Object{}
		for _, o := range l.read(ctx, kind, s) {
			for _, key := range keys(o) {
				byKey[key] = append(byKey[key], o)
			}
		}
		l.groups[grouping{kind, s}] = byKey
	}
	return byKey
}

// podsOn asks a server for the Pods of each of the first few Nodes. For more, one list of all is lighter.
func (l *loader) podsOn(ctx context.Context, node string) []*object.Object {
	const few = 10
	s := source.Selection{Fields: "spec.nodeName!="}
	if l.nodesRead++; l.nodesRead <= few && l.Source.Info().Live {
		s.Fields = "spec.nodeName=" + node
	}
	return l.grouped(ctx, kinds.Pod, s, func(o *object.Object) []string {
		pod, _ := object.Body[object.Pod](o) // One that does not decode is on no Node.
		return []string{pod.Spec.NodeName}
	})[node]
}

func accountOf(secret *object.Object) []string {
	return []string{secret.Marks()[corev1.ServiceAccountNameKey]}
}

// claimsInUse returns the PVCs of a Pod that has been scheduled.
func claimsInUse(o *object.Object) (names []string) {
	pod, _ := object.Body[object.Pod](o) // One that does not decode uses none.
	for _, volume := range pod.Spec.Volumes {
		if volume.PVC != nil && pod.Spec.NodeName != "" {
			names = append(names, volume.PVC.Name)
		}
	}
	return names
}

// node returns the node of an object that was read again.
func (l *loader) node(o *object.Object) *Node {
	n := l.add(o)
	l.link()
	return n
}

func (l *loader) tie(from *Node, relation Relation, to *Node) {
	if t := (tie{from, Link{relation, to}}); to != nil && !l.tied[t] {
		l.tied[t], l.links[from] = true, append(l.links[from], t.Link)
	}
}

func (l *loader) claims(ctx context.Context) map[source.Key]*Node {
	if l.byClaim == nil {
		l.byClaim = map[source.Key]*Node{}
		for _, o := range l.read(ctx, kinds.PV, source.Selection{}) {
			volume, err := object.Body[object.Volume](o)
			if err != nil {
				l.gap(o.String(), err)
				continue
			}
			n := l.node(o)
			if l.volumes[n] = volume; volume.Spec.PVC != nil && volume.Status.Phase != corev1.VolumeReleased && volume.Status.Phase != corev1.VolumeFailed {
				l.byClaim[source.Key{Namespace: volume.Spec.PVC.Namespace, Name: volume.Spec.PVC.Name}] = n
			}
		}
	}
	return l.byClaim
}

// named returns a loaded object by its name, or nil.
func (l *loader) named(kind schema.GroupKind, namespace, name string) *Node {
	if l.contained == nil {
		l.indexContents()
	}
	t := l.Catalog.Lookup(kind)
	if l.byName[t] == nil {
		l.byName[t] = map[source.Key]*Node{}
		for _, n := range l.contained[scope{typ: t}] {
			l.byName[t][source.Key{Namespace: n.Namespace, Name: n.Name}] = n
		}
	}
	return l.byName[t][source.Key{Namespace: namespace, Name: name}]
}

// followers links n to what Kubernetes may delete after it, and returns those.
func (l *loader) followers(ctx context.Context, n *Node) (found []*Node) {
	switch n.Type.GroupKind {
	case kinds.PVC:
		if volume := l.claims(ctx)[source.Key{Namespace: n.Namespace, Name: n.Name}]; volume != nil && slices.Contains([]string{"", string(n.UID)}, string(l.volumes[volume].Spec.PVC.UID)) {
			l.tie(n, Volume, volume)
		}
	case kinds.PV:
		if l.claims(ctx); l.volumes[n].Spec.PVC != nil && l.volumes[n].Status.Phase != corev1.VolumeReleased {
			l.tie(n, Claim, l.named(kinds.PVC, l.volumes[n].Spec.PVC.Namespace, l.volumes[n].Spec.PVC.Name))
		}
	case schema.GroupKind{Kind: "Node"}:
		for _, o := range l.podsOn(ctx, n.Name) {
			l.tie(n, Scheduled, l.node(o))
		}
	case kinds.ServiceAccount:
		tokens := source.Selection{Namespace: n.Namespace, Fields: "type=" + string(corev1.SecretTypeServiceAccountToken)}
		for _, o := range l.grouped(ctx, kinds.Secret, tokens, accountOf)[n.Name] {
			if slices.Contains([]string{"", string(n.UID)}, o.Marks()[corev1.ServiceAccountUIDKey]) {
				l.tie(n, Token, l.node(o))
			}
		}
	case kinds.Service:
		l.tie(n, Endpoints, l.named(schema.GroupKind{Kind: "Endpoints"}, n.Namespace, n.Name))
	case kinds.StatefulSet:
		l.linkClaims(n)
	}
	if l.linkInventory(ctx, n); n.IsSnapshot() {
		l.linkSnapshot(ctx, n)
	}
	for _, link := range l.links[n] {
		if link.Follows() {
			found = append(found, link.To)
		}
	}
	return found
}

// linkClaims ties a StatefulSet to the PVCs that it retains. With the other policy, it owns them.
func (l *loader) linkClaims(set *Node) {
	if l.named(kinds.PVC, "", ""); l.byStem == nil {
		l.byStem = map[source.Key][]*Node{}
		for _, pvc := range l.contained[scope{typ: l.Catalog.Lookup(kinds.PVC)}] {
			if stem := strings.TrimRight(pvc.Name, "0123456789"); stem != pvc.Name && len(pvc.Refs) == 0 {
				key := source.Key{Namespace: pvc.Namespace, Name: stem}
				l.byStem[key] = append(l.byStem[key], pvc)
			}
		}
	}
	for _, template := range set.ClaimTemplateNames() {
		for _, pvc := range l.byStem[source.Key{Namespace: set.Namespace, Name: template + "-" + set.Name + "-"}] {
			l.tie(set, Claim, pvc)
		}
	}
}

// findWaitingPVCs adds the terminating PVCs that only the Pods in scope still keep.
func (l *loader) findWaitingPVCs(ctx context.Context) {
	namespaces := map[string]bool{}
	for _, n := range l.Scope {
		namespaces[n.Namespace] = namespaces[n.Namespace] || n.Type.GroupKind == kinds.Pod
	}
	for _, pvc := range slices.Clone(l.nodes) {
		if pvc.Type.GroupKind != kinds.PVC || !pvc.Terminating() || pvc.marks&markBelow != 0 || !namespaces[pvc.Namespace] {
			continue
		}
		var users []*Node
		for _, o := range l.grouped(ctx, kinds.Pod, source.Selection{Namespace: pvc.Namespace}, claimsInUse)[pvc.Name] {
			users = append(users, l.node(o))
		}
		if users != nil && !slices.ContainsFunc(users, func(pod *Node) bool { return pod.marks&markBelow == 0 }) {
			l.tie(users[0], Waiting, pvc)
			l.include(pvc)
			l.walkDown(ctx, []*Node{pvc}, l.include)
		}
	}
}
