package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// journey is one event on its way through a controller.
type journey struct {
	*pass
	node   *graph.Node
	object *object.Object // node, read whole if there are predicates
	event  EventType

	wiring *wiring
	source eventSource

	steps     []Step
	requests  []Request
	stop      stop // the most telling reason why a request was not sent
	uncertain bool
}

type stop struct {
	why        string
	remedy     Remedy
	intended   bool // the author's own predicate or map function
	generation bool
}

// The results of a Step.
const (
	passed  = "passed"
	stopped = "stopped"
	unknown = "unchecked"
)

func (j *journey) note(stage, result, detail string) {
	j.steps = append(j.steps, Step{Controller: j.wiring.owner.Kind, Source: j.source.String(), Stage: stage, Result: result, Detail: detail})
}

func (j *journey) halt(stage string, s stop) {
	j.note(stage, stopped, s.why)
	if j.stop.why == "" || j.stop.remedy.Summary == "" && s.remedy.Summary != "" {
		j.stop = s
	}
}

func (j *journey) fail(stage, what string, err error) {
	j.note(stage, unknown, what+": "+source.Reason(err))
	j.unchecked(what, err)
	j.uncertain = true
}

func (j *journey) follow(ctx context.Context, w *wiring) {
	j.wiring = w
	watched := false
	for _, j.source = range w.sources {
		if j.source.typ != j.node.Type {
			continue
		}
		if watched = true; !j.filter() || !j.mapper(ctx) {
			continue
		}
		switch j.source.verb {
		case "For":
			j.note("handler", passed, "EnqueueRequestForObject names the object itself")
			j.send(ctx, j.node.Namespace, j.node.Name)
		case "Owns":
			j.owners(ctx)
		default:
			j.mapFunction(ctx)
		}
	}
	if !watched {
		j.source = eventSource{verb: "Owns", typ: j.node.Type}
		j.halt("watch", stop{why: "the controller does not watch " + j.node.Type.String(), remedy: addWatch(j.node.Type)})
	}
}

// filter applies the source's predicates.
func (j *journey) filter() bool {
	s := j.source
	if s.GenerationChanged && j.event == Update {
		if !hasGeneration(j.object) {
			j.halt("predicate", stop{generation: true, remedy: dropGenerationPredicate(s),
				why: fmt.Sprintf("GenerationChangedPredicate drops every update, because a %s has no generation", s.typ.Kind)})
			return false
		}
		j.note("predicate", passed, "GenerationChangedPredicate passes a change of the spec; it drops changes of status, labels, finalizers and references")
	}
	if s.Predicate == nil {
		if !s.GenerationChanged || j.event != Update {
			j.note("predicate", passed, "none applies")
		}
		return true
	}
	pass, err := evaluate(s.Predicate, j.event, j.object)
	switch {
	case err != nil:
		j.fail("predicate", fmt.Sprintf("the predicate of %s on %s", s, j.node), err)
	case !pass:
		j.halt("predicate", stop{why: fmt.Sprintf("the predicate of %s is false for it", s), intended: true})
	default:
		j.note("predicate", passed, "true for "+j.node.String())
	}
	return pass && err == nil
}

func evaluate(predicate func(Event) (bool, error), event EventType, o *object.Object) (bool, error) {
	u, err := o.Unstructured()
	if err != nil {
		return false, err
	}
	return predicate(Event{event, u})
}

// hasGeneration goes by the type for a manifest, which may leave the field out.
func hasGeneration(o *object.Object) bool {
	if o.Generation > 0 || o.File == "" && o.Created != 0 {
		return o.Generation > 0
	}
	return !slices.Contains([]string{"", "rbac.authorization.k8s.io", "coordination.k8s.io", "storage.k8s.io"}, o.Type.Group) ||
		o.Type.Kind == "ReplicationController"
}

// mapper stops the event if the controller's RESTMapper has never heard of either type.
func (j *journey) mapper(ctx context.Context) bool {
	if !j.mapperIsStatic() {
		return true
	}
	for _, t := range []*kinds.Type{j.source.typ, j.wiring.owner} {
		if why := j.checkMapper(ctx, t); why != "" {
			j.halt("mapper", stop{why: why, intended: true})
			return false
		}
	}
	return true
}

func (j *journey) owners(ctx context.Context) {
	h := j.handler(j.wiring.owner)
	h.ControllerOnly = !j.source.MatchEveryOwner
	if len(j.node.Refs) == 0 {
		j.halt("handler", stop{why: "it has no ownerReferences", remedy: setReference})
	}
	for i, step := range h.Handle(j.node.Namespace, object.APIRefs(j.node.Refs)) {
		e := &j.node.Owners[i]
		ref := fmt.Sprintf("%s %s", text.Clip(e.APIVersion), quoted(e))
		// Another controller's reference says nothing about this one, unless there is no other.
		if j.ownerType(e).GroupKind != h.Owner && slices.ContainsFunc(j.node.References(), func(e graph.Edge) bool { return j.ownerType(&e).GroupKind == h.Owner }) {
			continue
		}
		switch step.Verdict {
		case enqueue.Sent:
			j.note("handler", passed, "EnqueueRequestForOwner matches the reference to "+ref)
			j.note("mapper", passed, j.scopeNote())
			j.send(ctx, step.Request.Namespace, step.Request.Name)
		case enqueue.NotController:
			j.halt("handler", stop{why: fmt.Sprintf("the reference to %s is not the controller reference, and Owns follows only that", ref), remedy: j.matchEveryOwner()})
		case enqueue.OtherKind:
			j.halt("handler", stop{why: fmt.Sprintf("the kind differs: the reference is to %s, and the handler looks for %s", ref, h.Owner.Kind)})
		case enqueue.OtherGroup:
			j.halt("handler", stop{why: fmt.Sprintf("the group differs: the reference is to %s, and the handler looks for %s", ref, j.wiring.owner.APIVersion())})
		case enqueue.Unmapped:
			j.halt("mapper", stop{why: fmt.Sprintf("%s is not served, so the handler logs \"Could not retrieve rest mapping\" and drops this and the later references", ref)})
		case enqueue.Dropped:
			j.halt("handler", stop{why: fmt.Sprintf("the reference to %s is dropped with another that does not map", ref)})
		}
	}
}

func (j *journey) scopeNote() string {
	switch kind := j.wiring.owner.Kind; {
	case j.release().KeepsNamespace():
		return "none is asked before v0.2.0: the key always takes the dependent's namespace"
	case j.wiring.owner.Namespaced:
		return kind + " is namespaced, so the key takes the dependent's namespace"
	default:
		return kind + " is cluster-scoped, so the key has no namespace"
	}
}

func (j *journey) mapFunction(ctx context.Context) {
	what := fmt.Sprintf("the map function of %s on %s", j.source, j.node)
	candidates := j.listWhole(ctx, j.wiring.owner, j.node.Namespace)
	u, err := j.object.Unstructured()
	if err := cmp.Or(candidates.err, err); err != nil {
		j.fail("handler", what, err)
		return
	}
	keys, err := j.source.Map(ctx, u, candidates.all)
	switch {
	case err != nil:
		j.fail("handler", what, err)
	case len(keys) == 0:
		j.halt("handler", stop{why: fmt.Sprintf("the map function picks none of %d %s", len(candidates.all), j.wiring.owner.Resource), intended: true})
	default:
		j.note("handler", passed, "the map function returns "+text.Count(len(keys), "request"))
	}
	for _, key := range keys {
		j.send(ctx, key.Namespace, key.Name)
	}
}

// send queues a request, and does the reconciler's first Get.
func (j *journey) send(ctx context.Context, namespace, name string) {
	t := j.wiring.owner
	request := Request{Kind: t.Kind, Namespace: namespace, Name: name}
	if !slices.Contains(j.requests, request) { // The queue holds a key once.
		j.requests = append(j.requests, request)
	}
	j.note("request", passed, request.String())
	if t.Namespaced == (namespace == "") {
		if j.node.Namespace != "" || j.source.verb != "Owns" { // Otherwise owner-scope names the cause.
			j.reportWrongKey(j.node, request)
		}
		if t.Namespaced || j.release().Before(cacheIgnoresNamespace) {
			j.note("get", stopped, fmt.Sprintf("finds nothing: no %s has the key %s", t.Kind, request))
			return
		}
	}
	found, err := j.getForReconcile(ctx, source.Key{Type: t, Namespace: namespace, Name: name})
	switch {
	case errors.Is(err, source.ErrAbsent):
		j.note("get", stopped, fmt.Sprintf("finds nothing: %s/%s does not exist", t.Kind, text.Clip(name)))
	case err != nil:
		j.note("get", unknown, source.Reason(err))
		j.unchecked(fmt.Sprintf("a Get of %s %s", t.Kind, request), err)
	default:
		j.note("get", passed, "finds "+found.String())
		j.checkBypass(found)
	}
}

func (j *journey) getForReconcile(ctx context.Context, key source.Key) (*object.Object, error) {
	if !key.Type.Namespaced {
		key.Namespace = ""
	}
	if key.Type.Resource == "" {
		return nil, fmt.Errorf("the kind %s is not known", text.Clip(key.Type.Kind))
	}
	if strings.ContainsAny(key.Name, "/%") || strings.Trim(key.Name, ".") == "" { // No cached object has such a name.
		return nil, source.ErrAbsent
	}
	if j.pass.wiring == nil {
		return j.Source.Get(ctx, key, object.Metadata)
	}
	if o := j.listWhole(ctx, key.Type, key.Namespace).byKey[key]; o != nil {
		return o, nil
	}
	return j.Source.Get(ctx, key, object.Whole)
}
