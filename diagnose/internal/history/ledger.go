package history

import (
	"context"
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/auditlog"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// mostRequests bounds a ledger. When it is full, its older half is judged and dropped.
const mostRequests = 30_000

// act is what a request did to an object.
type act uint8

const (
	saw act = iota // it shows the object's references
	created
	deleted
	deletedAll
	stripped // the garbage collector removed a reference
)

// request is one that tells of an object's life.
type request struct {
	name
	act act
	at  time.Time
	// user sent it, through the program agent. controller is set for one of kube-controller-manager's.
	user, agent, controller string
	uid                     types.UID
	// refs are known only if hasRefs. born is then the object's creation time.
	refs    []*object.Ref
	hasRefs bool
	born    int64
	// policy is empty if none was given, or if hasOptions is false because the level does not record it.
	policy                        metav1.DeletionPropagation
	hasOptions, evicts, selective bool
	atOnce                        bool // whether the answer says that the object is gone, with no wait
	linkIsSure                    bool // whether a reference shows which deletion led to this one
	file                          string
	line                          int
}

// ledger is the creations and the deletions in a log. Files may come in any order, so it is sorted before it is judged.
type ledger struct {
	requests []*request
	byName   map[name][]*request
	// holder has the first request that shows each UID, and deletedUID its first deletion.
	holder, deletedUID map[types.UID]*request
	// took has the deletions that each one led the garbage collector to.
	took map[*request][]*request
	// removals are the deletions in each namespace.
	removals map[string][]*request
}

func shared(s string) string { return unique.Make(s).Value() }

func (a *audit) noteRequest(e *auditlog.Event, n name, body *auditlog.Body) {
	r := request{act: saw, at: e.Time, controller: e.Controller()}
	byCollector := r.controller == auditlog.GarbageCollector
	switch sub := e.Object.Subresource; {
	case byCollector && n.Resource == "events" && e.Verb == "create": // It is kept under the name of its object, with no type.
		n = name{namespace: n.namespace, name: n.name[:max(strings.LastIndex(n.name, "."), 0)]}
		body = nil
	case IsChatty(n.Group, n.Resource) && a.asked(n) == nil || strings.HasSuffix(n.Resource, "reviews"):
		return
	case sub == "eviction" && e.Verb == "create":
		r.act, r.evicts = deleted, true
	case sub != "":
		return
	case e.Verb == "delete":
		r.act, r.hasOptions = deleted, len(e.Request)+len(e.Response) > 0
		r.uid, r.policy = e.Deletion(body)
		r.atOnce = e.Status.Details.UID != ""
	case e.Verb == "deletecollection":
		r.act, r.selective = deletedAll, e.Query("labelSelector")+e.Query("fieldSelector") != ""
	case e.Verb == "create" || e.Status.Code == 201:
		r.act = created
	case e.Verb == "patch" && byCollector:
		r.act = stripped
	case a.asked(n) == nil && (body == nil || len(body.Meta.OwnerReferences) == 0 || !byCollector && isRoutine(e) || a.repeats(n)):
		return
	}
	if !a.inNamespace(n) && (r.act != created || body == nil) { // An object elsewhere matters only as the holder of a UID.
		return
	}
	if body != nil {
		r.hasRefs, r.born = true, body.Meta.CreationTimestamp.Unix()
		if len(e.Response) > 0 || r.act != created { // The server replaces the UID in a request to create.
			r.uid = body.Meta.UID
		}
		for _, ref := range body.Meta.OwnerReferences {
			r.refs = append(r.refs, new(object.RefOf(ref)))
		}
	}
	if last := len(a.requests) - 1; r.act == saw && last >= 0 && a.requests[last].name == n && a.requests[last].act == saw && a.requests[last].hasRefs == r.hasRefs {
		a.requests = a.requests[:last] // Of many like requests in a row, the latest says all.
	}
	agent, _, _ := strings.Cut(e.Agent, "/")
	n.Group, n.Resource, n.namespace = shared(n.Group), shared(n.Resource), shared(n.namespace)
	r.name, r.user, r.agent, r.controller, r.file, r.line = n, shared(e.User.Name), shared(agent), shared(r.controller), e.File, e.Line
	if e.Impersonated.Name != "" {
		r.user = shared(e.Impersonated.Name + " (impersonated by " + e.User.Name + ")")
	}
	a.requests = append(a.requests, &r)
}

// judgeRequests reports on the oldest requests, with all of them as evidence, and then drops them.
func (a *audit) judgeRequests(ctx context.Context, count int) {
	slices.SortStableFunc(a.requests, func(x, y *request) int { return x.at.Compare(y.at) })
	a.requests = slices.CompactFunc(a.requests, func(x, y *request) bool { return x.at.Equal(y.at) && x.name == y.name && x.act == y.act }) // Files may overlap.
	a.dropDryRuns()
	count = min(count, len(a.requests))
	a.byName, a.removals = map[name][]*request{}, map[string][]*request{}
	a.holder, a.deletedUID = map[types.UID]*request{}, map[types.UID]*request{}
	for _, r := range a.requests {
		if a.byName[r.name] = append(a.byName[r.name], r); r.uid != "" && a.holder[r.uid] == nil {
			a.holder[r.uid] = r
		}
		if r.uid != "" && r.act == deleted && a.deletedUID[r.uid] == nil {
			a.deletedUID[r.uid] = r
		}
		if r.act == deleted && (r.Resource != "pods" || r.controller == "") { // Kubernetes' many deletions of Pods would hide the owners.
			a.removals[r.namespace] = append(a.removals[r.namespace], r)
		}
	}
	a.link()
	for _, r := range a.requests[:count] {
		a.judge(ctx, r)
	}
	// What is known of a target's creation is still needed for a later deletion.
	kept := slices.DeleteFunc(slices.Clone(a.requests[:count]), func(r *request) bool { return a.asked(r.name) == nil || r.act != created && r.act != saw })
	a.ledger = ledger{requests: slices.Concat(kept[max(len(kept)-mostKept, 0):], a.requests[count:])}
}

// dropDryRuns takes out the deletions that later facts refute. kubectl sends dryRun only in the body, so at the
// Metadata level a dry run looks like a deletion. The requests must be sorted.
func (a *audit) dropDryRuns() {
	next, refuted := map[name]*request{}, map[*request]bool{}
	for _, r := range slices.Backward(a.requests) {
		if r.act == deleted && !r.hasOptions && r.controller == "" {
			refuted[r] = a.outlived(r, next[r.name])
		}
		if !refuted[r] {
			next[r.name] = r
		}
	}
	a.requests = slices.DeleteFunc(a.requests, func(r *request) bool { return refuted[r] })
}

// outlived reports whether an object is seen not to have been deleted by r. next is the next request for its name, or nil.
func (a *audit) outlived(r, next *request) bool {
	if t := a.asked(r.name); t != nil && t.node != nil && a.Read.Info().Live && !t.node.Terminating() {
		if t.node.UID == r.uid || t.node.Created < r.at.Unix() {
			return true
		}
	}
	if !r.atOnce || next == nil || next.act == created {
		return false
	}
	return next.uid == r.uid || next.uid == "" && next.at.Sub(r.at) > time.Second
}

// life is what the log shows of an object up to a time.
type life struct {
	// created is nil if that is not in the log.
	created *request
	seen    bool
	// deleted is its first deletion, if that came before the time.
	deleted *request
	uid     types.UID
	refs    []*object.Ref
	hasRefs bool
	// since is when it got its references, as far as the log shows.
	since time.Time
}

// lifeBefore returns what was known of the object of a name when a request came.
func (l *ledger) lifeBefore(n name, end *request) (life life) {
	const most = 200 // An object in a loop has many lives.
	all := l.byName[n]
	stop, _ := slices.BinarySearchFunc(all, end.at, func(r *request, at time.Time) int { return r.at.Compare(at) })
	if stop < len(all) && all[stop] == end {
		stop++
	}
	for _, r := range all[max(stop-most, 0):stop] {
		if r.act == created || r.uid != "" && life.uid != "" && r.uid != life.uid {
			life.created, life.deleted, life.uid, life.refs, life.hasRefs = nil, nil, "", nil, false
		}
		if r.act == created {
			life.created, life.since = r, r.at
		}
		if r.act == deleted && life.deleted == nil && r != end {
			life.deleted = r
		}
		if life.seen = true; r.uid != "" {
			life.uid = r.uid
		}
		if !r.hasRefs || r == end && r.act == stripped {
			continue
		}
		switch changed := !slices.EqualFunc(life.refs, r.refs, func(a, b *object.Ref) bool { return a.UID == b.UID }); {
		case life.hasRefs && changed:
			life.since = r.at
		case !life.hasRefs && life.created == nil:
			life.since = time.Unix(r.born, 0)
		}
		life.refs, life.hasRefs = r.refs, true
	}
	return life
}

// before returns the deletions in a namespace and at the cluster scope within some time before a request, the latest first.
func (l *ledger) before(r *request, within time.Duration) (found []*request) {
	const most = 300
	for _, namespace := range slices.Compact([]string{r.namespace, ""}) {
		all := l.removals[namespace]
		stop, _ := slices.BinarySearchFunc(all, r.at, func(r *request, at time.Time) int { return r.at.Compare(at) })
		for i := stop - 1; i >= max(stop-most, 0) && r.at.Sub(all[i].at) <= within; i-- {
			found = append(found, all[i])
		}
	}
	slices.SortStableFunc(found, func(a, b *request) int { return b.at.Compare(a.at) })
	return found
}
