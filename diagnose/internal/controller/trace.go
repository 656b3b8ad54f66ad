package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Step is diagnose.Step.
type Step struct{ Controller, Source, Stage, Result, Detail string }

// The results of a Step.
const (
	passed    = "passed"
	stopped   = "stopped"
	unchecked = "unchecked"
)

// eventTrace is one event on its way through a controller.
type eventTrace struct {
	pass     *analysis.Pass
	node     *graph.Node
	object   *object.Object // node, read in full if there are predicates
	event    string
	bypasses *bypasses
	refusal  string
	// simulated is whether the user asked about this one event, so that each doubt is a gap.
	simulated bool
	// onlyExcluded shows map functions only the objects that the For predicate excludes.
	onlyExcluded bool

	wiring *analysis.Wiring
	watch  analysis.Watch

	steps     []Step
	requests  []references.Request
	stop      stop // the most telling reason why a request was not sent
	uncertain bool
}

type stop struct {
	why        string
	remedy     analysis.Remedy
	intended   bool // the author's own predicate or map function
	generation bool
	unowned    bool
}

func (t *eventTrace) note(stage, result, detail string) {
	t.steps = append(t.steps, Step{t.wiring.For.Kind, t.watch.String(), stage, result, detail})
}

func (t *eventTrace) halt(stage string, s stop) {
	t.note(stage, stopped, s.why)
	if t.stop.why == "" || t.stop.remedy.Summary == "" && s.remedy.Summary != "" {
		t.stop = s
	}
}

// fail records an expression that gave no answer.
func (t *eventTrace) fail(stage, what string, err error) {
	t.note(stage, unchecked, what+": "+source.Reason(err))
	t.pass.Unchecked("", what, err)
	t.uncertain = true
}

// doubt records a part of the source that was not worked out.
func (t *eventTrace) doubt(stage, what string, err error) {
	if t.simulated {
		t.fail(stage, what, err)
	}
	t.uncertain = true
}

func (t *eventTrace) follow(ctx context.Context, w *analysis.Wiring) {
	t.wiring = w
	watched := false
	for _, t.watch = range w.Watches {
		if t.watch.Type != t.node.Type {
			continue
		}
		if watched = true; !t.source() {
			t.mapper(ctx) // A second cause is worth knowing now.
			continue
		}
		if !t.filter() || !t.mapper(ctx) {
			continue
		}
		switch t.watch.Method {
		case analysis.For:
			t.note("handler", passed, "EnqueueRequestForObject names the object itself")
			t.send(ctx, t.node.Namespace, t.node.Name)
		case analysis.Owns:
			t.owners(ctx)
		case analysis.Watches:
			t.mapFunction(ctx)
		}
	}
	if !watched {
		t.watch = analysis.Watch{Method: analysis.Owns, Type: t.node.Type}
		if w.Open {
			t.doubt("watch", "whether the controller of "+w.For.Kind+" watches "+t.node.Type.String(), errors.New("not all of its watches are known"))
			return
		}
		t.halt("watch", stop{why: "the controller does not watch " + t.node.Type.String(), remedy: AddWatch(t.node.Type)})
	}
}

// source says whether the controller gets the event at all.
func (t *eventTrace) source() bool {
	if t.refusal != "" {
		t.halt("watch", stop{why: t.refusal})
	} else if t.pass.Wiring == nil {
		t.note("watch", unchecked, "assumed: the controller calls "+t.watch.String())
	}
	return t.refusal == ""
}

// filter applies the watch's predicates.
func (t *eventTrace) filter() bool {
	w := t.watch
	if w.GenerationChanged && t.event == Update {
		if !hasGeneration(t.object) {
			t.halt("predicate", stop{generation: true, remedy: dropGenerationPredicate(w),
				why: fmt.Sprintf("GenerationChangedPredicate drops every update, because a %s has no generation", w.Type.Kind)})
			return false
		}
		t.note("predicate", passed, "GenerationChangedPredicate passes a change of the spec; it drops changes of status, labels, finalizers and references")
	}
	if w.Predicate == nil {
		if !w.GenerationChanged || t.event != Update {
			t.note("predicate", passed, map[bool]string{true: "none is assumed", false: "none applies"}[t.pass.Wiring == nil])
		}
		return true
	}
	pass, err := evaluate(w, t.event, t.object)
	switch {
	case errors.Is(err, analysis.ErrUnsure): // The rest of the way is still worth knowing.
		uncertain := t.uncertain
		t.doubt("predicate", fmt.Sprintf("the predicate of %s on %s", w, t.node), err)
		t.uncertain = uncertain
		return true
	case err != nil:
		t.fail("predicate", fmt.Sprintf("the predicate of %s on %s", w, t.node), err)
	case !pass:
		t.halt("predicate", stop{why: fmt.Sprintf("the predicate of %s is false for it", w), intended: true})
	default:
		t.note("predicate", passed, "true for "+t.node.String())
	}
	return pass && err == nil
}

func evaluate(w analysis.Watch, event string, o *object.Object) (bool, error) {
	u, err := o.Unstructured()
	if err != nil {
		return false, err
	}
	return w.Predicate(event, u)
}

// hasGeneration goes by the type for a file, which may leave the field out.
func hasGeneration(o *object.Object) bool {
	if o.Generation > 0 || o.File == "" && o.Created != 0 {
		return o.Generation > 0
	}
	return o.Type.HasGeneration()
}

// mapper stops the event if the controller's RESTMapper does not know either type.
func (t *eventTrace) mapper(ctx context.Context) bool {
	known := true
	for _, typ := range slices.Compact([]*kinds.Type{t.watch.Type, t.wiring.For}) {
		if why := checkMapper(ctx, t.pass, typ); why != "" {
			t.halt("mapper", stop{why: why, intended: true})
			known = false
		}
	}
	return known
}

func (t *eventTrace) owners(ctx context.Context) {
	owner := t.wiring.For
	if len(t.node.Refs) == 0 {
		t.halt("handler", stop{why: "it has no ownerReferences", remedy: mapToReaders(t.node.Type), unowned: true})
	}
	ours := func(e graph.Edge) bool { return references.OwnerType(&e).GroupKind == owner.GroupKind }
	hasOurs := slices.ContainsFunc(t.node.References(), ours)
	for i := range t.node.References() {
		e := &t.node.Owners[i]
		if hasOurs && !ours(*e) { // Another controller's reference says nothing about this one, unless there is no other.
			continue
		}
		ref := text.Clip(e.APIVersion) + " " + references.Quoted(e)
		switch delivery := references.Deliver(t.pass, e, owner, !t.watch.MatchEveryOwner); delivery.Verdict {
		case enqueue.Sent:
			t.note("handler", passed, "EnqueueRequestForOwner matches the reference to "+ref)
			t.note("mapper", passed, t.scopeNote())
			t.send(ctx, delivery.Request.Namespace, delivery.Request.Name)
		case enqueue.NotController:
			t.halt("handler", stop{remedy: MatchEveryOwner(t.pass.Release, owner, t.node.Type),
				why: fmt.Sprintf("the reference to %s is not the controller reference, and Owns follows only that one", ref)})
		case enqueue.OtherKind:
			t.halt("handler", stop{why: fmt.Sprintf("the kind differs: the reference is to %s, and the handler looks for %s", ref, owner.Kind)})
		case enqueue.OtherGroup:
			t.halt("handler", stop{why: fmt.Sprintf("the group differs: the reference is to %s, and the handler looks for %s", ref, owner.APIVersion())})
		case enqueue.Unmapped:
			t.halt("mapper", stop{why: fmt.Sprintf("%s is not served, so the handler logs \"Could not retrieve rest mapping\" and drops this and the later references", ref)})
		case enqueue.Dropped:
			t.halt("handler", stop{why: fmt.Sprintf("the reference to %s is dropped with another that does not map", ref)})
		}
	}
}

func (t *eventTrace) scopeNote() string {
	switch owner := t.wiring.For; {
	case t.pass.Release.KeepsNamespace():
		return "before v0.2.0, the request always takes the dependent's namespace"
	case owner.Namespaced:
		return owner.Kind + " is namespaced, so the request takes the dependent's namespace"
	default:
		return owner.Kind + " is cluster-scoped, so the request has no namespace"
	}
}

func (t *eventTrace) mapFunction(ctx context.Context) {
	what := fmt.Sprintf("the map function of %s on %s", t.watch, t.node)
	if !t.watch.Followed() {
		t.doubt("handler", what, errors.New("a handler in the source is not run. A wiring file can describe it"))
		return
	}
	candidates := listFull(ctx, t.pass, analysis.Need{What: what}, t.wiring.For, t.node.Namespace)
	if t.onlyExcluded {
		candidates.all = candidates.excluded
	}
	u, err := t.object.Unstructured()
	var keys []types.NamespacedName
	if err = cmp.Or(candidates.err, err); err == nil {
		keys, err = t.watch.Map(ctx, u, candidates.all)
	}
	switch {
	case err != nil:
		t.fail("handler", what, err)
	case len(keys) == 0:
		t.halt("handler", stop{why: fmt.Sprintf("the map function picks none of %d %s", len(candidates.all), t.wiring.For.Resource), intended: true})
	default:
		t.note("handler", passed, "the map function returns "+text.Count(len(keys), "request"))
	}
	for _, key := range keys {
		t.send(ctx, key.Namespace, key.Name)
	}
}

// send queues a request, and does the reconciler's first Get.
func (t *eventTrace) send(ctx context.Context, namespace, name string) {
	owner := t.wiring.For
	request := references.Request{Kind: owner.Kind, Namespace: namespace, Name: name}
	if !slices.Contains(t.requests, request) { // The queue holds a key once.
		t.requests = append(t.requests, request)
	}
	t.note("request", passed, request.String())
	if owner.Namespaced == (namespace == "") {
		if t.node.Namespace != "" || t.watch.Method != analysis.Owns { // Otherwise owner-scope names the cause.
			t.pass.Report(t.wrongKey(request))
		}
		if owner.Namespaced || t.pass.Release.Before(cacheIgnoresNamespace) {
			t.note("get", stopped, fmt.Sprintf("finds nothing: no %s has the key %s", owner.Kind, request))
			return
		}
		namespace = ""
	}
	found, err := t.get(ctx, analysis.Need{What: fmt.Sprintf("a Get of %s %s", owner.Kind, request)}, source.Key{Type: owner, Namespace: namespace, Name: name})
	switch {
	case errors.Is(err, source.ErrAbsent):
		t.note("get", stopped, fmt.Sprintf("finds nothing: %s/%s does not exist", owner.Kind, text.Clip(name)))
	case err != nil:
		t.note("get", unchecked, source.Reason(err))
	default:
		t.note("get", passed, "finds "+found.String())
		t.checkBypass(found)
	}
}

func (t *eventTrace) get(ctx context.Context, need analysis.Need, key source.Key) (*object.Object, error) {
	if strings.ContainsAny(key.Name, "/%") || strings.Trim(key.Name, ".") == "" { // No cached object has such a name.
		return nil, source.ErrAbsent
	}
	if t.pass.Wiring != nil {
		if o := listFull(ctx, t.pass, analysis.Optional, key.Type, key.Namespace).byKey[key]; o != nil {
			return o, nil
		}
		return t.pass.Read.Get(ctx, need, key, object.Full)
	}
	for _, e := range t.node.References() {
		if e.Owner != nil && source.KeyOf(e.Owner.Object) == key {
			return e.Owner.Object, nil
		}
	}
	return t.pass.Read.Get(ctx, need, key, object.Metadata)
}
