package gosource

import (
	"go/token"
	"slices"
	"strings"
)

// wiring is a controller while it is built.
type wiring struct {
	pos  token.Pos
	main string
	// bare marks one from controller.New, which has no For.
	bare        bool
	open        bool
	knative     bool
	guessed     bool
	watches     []*watch
	filters     values
	reconcilers values
}

// watch is a Watch with the values that it was given.
type watch struct {
	Watch
	object     *value
	owner      *Kind // of an owner handler
	handlers   values
	predicates values
	// unfiltered is whether the predicates of WithEventFilter leave it out.
	unfiltered bool
}

func (in *interpreter) newWiring(s site, bare bool) *value {
	w := &wiring{pos: s.at(), main: in.main, bare: bare}
	if !in.trace.probing {
		in.wirings, in.serving[in.command] = append(in.wirings, w), true
	}
	return &value{form: result, model: &model{wiring: w}}
}

// wire models a method of a builder or a controller.
func (in *interpreter) wire(v *value, name string, s site) values {
	in.facts++
	switch w := v.model.wiring; name {
	case "For":
		in.addWatch(w, watch{Watch: Watch{Method: For, Handler: ForObject}}, s.arg(0), s.from(1), s)
	case "Owns":
		handler := ForController
		if slices.ContainsFunc(s.from(1), func(option *value) bool { return option.name == "MatchEveryOwner" }) {
			handler = ForEveryOwner
		}
		in.addWatch(w, watch{Watch: Watch{Method: Owns, Handler: handler}}, s.arg(0), s.from(1), s)
	case "Watches", "WatchesMetadata", "WatchesRawSource", "Watch":
		for _, source := range orUnknown(s.arg(0)) {
			in.addSource(w, source, name == "WatchesRawSource", s)
		}
	case "WithEventFilter":
		w.filters = union(w.filters, s.arg(0))
	case "Complete", "Build":
		w.reconcilers = union(w.reconcilers, s.arg(0))
		return tupleOf(values{v}, values{unknown})
	}
	return values{v}
}

// addSource adds a watch of an object, or of a source in any of the forms that the library has had.
func (in *interpreter) addSource(w *wiring, source *value, isRaw bool, s site) {
	objects, handlers, options := values{source}, s.arg(1), s.from(2)
	switch inner := (site{args: source.args}); {
	case source.typ.is("/source", "Kind"):
		objects = source.fields["Type"]
	case source.form == result && strings.HasSuffix(source.pkg, "/source") && (strings.HasSuffix(source.name, "Kind") || source.name == "NewKindWithCache"):
		objects, handlers, options = inner.arg(1), union(handlers, inner.arg(2)), union(options, inner.from(3))
		if source.name == "NewKindWithCache" {
			objects = inner.arg(0)
		}
	case source.typ.is("/source", "Channel") || strings.HasSuffix(source.name, "Channel"):
		return
	}
	// From v0.18, a raw source is the only argument, and has its own predicates.
	added := watch{Watch: Watch{Method: Watches}, handlers: handlers, unfiltered: isRaw && len(s.args) == 1}
	if len(handlers) == 1 {
		in.classify(&added, handlers[0])
	}
	in.addWatch(w, added, objects, options, s)
}

func (in *interpreter) classify(w *watch, handler *value) {
	name, args := handler.name, site{args: handler.args}
	if handler.form == composite && handler.typ != nil && handler.typ.decl == nil {
		name = handler.typ.name
	}
	switch strings.TrimPrefix(name, "Typed") {
	case "EnqueueRequestForObject", "InstrumentedEnqueueRequestForObject":
		w.Handler = ForObject
	case "EnqueueRequestsFromMapFunc":
		w.Handler, w.handlers = FromMapFunction, union(args.arg(0), handler.fields["ToRequests"])
	case "EnqueueRequestForOwner":
		w.Handler, w.owner = ForEveryOwner, in.kindsOf(union(args.arg(2), handler.fields["OwnerType"]))[0]
		if handler.fields["IsController"].truth() == Yes || len(args.from(3)) > 0 {
			w.Handler = ForController
		}
	}
}

func (in *interpreter) addWatch(w *wiring, added watch, objects, options values, s site) {
	added.Position, w.guessed = in.position(s.at()), w.guessed || in.guesses > 0
	added.Always = in.main != "" && !in.conditional && in.guesses == 0 && len(objects) == 1
	for _, option := range options {
		switch {
		case option.form == result && option.name == "WithPredicates":
			added.predicates = union(added.predicates, site{args: option.args}.from(0))
		case option.form != imported && option.name != "WithProjection":
			added.predicates = union(added.predicates, values{option})
		}
	}
	for _, o := range orUnknown(objects) {
		added.object, added.Kind = o, in.kindOf(o)
		if added.Kind == nil {
			w.open = true
			in.gap(s.at(), "the kind of a watch is not known")
		} else if !slices.ContainsFunc(w.watches, func(old *watch) bool {
			return old.Position == added.Position && old.Kind == added.Kind && old.Handler == added.Handler
		}) {
			w.watches = append(w.watches, new(added))
		}
	}
}

// knative models the constructor that Knative generates for a reconciler. It reports whether the call is one.
func (in *interpreter) knative(s site) bool {
	for _, r := range s.arg(1) {
		for _, method := range in.field(r, "ReconcileKind") {
			if method.form != function || len(fieldTypes(method.fn.typ.Params)) != 2 {
				continue
			}
			w := in.newWiring(s, false).model.wiring
			w.knative, w.open, w.reconcilers = true, true, values{r}
			in.addWatch(w, watch{Watch: Watch{Method: For, Handler: ForObject}}, values{instance(in.resolve(fieldTypes(method.fn.typ.Params)[1], method.fn.env))}, nil, s)
			in.callBack(s.from(2))
			return true
		}
	}
	if r := s.arg(0); len(r) == 1 && in.has(r[0].typ, "Reconcile", 0) { // An older form, which takes keys.
		w := in.newWiring(s, false).model.wiring
		w.knative, w.open, w.reconcilers = true, true, r
		return true
	}
	return false
}

// primaries returns the kinds that a controller reconciles. There are several if one builder serves several.
func (w *wiring) primaries() (found []*Kind) {
	for _, added := range w.watches {
		if added.Method == For && !slices.Contains(found, added.Kind) {
			found = append(found, added.Kind)
		}
	}
	if len(found) > 1 && w.guessed { // It is not known which watches go together.
		return []*Kind{nil}
	} else if found != nil {
		return found
	}
	for _, added := range w.watches { // With no For, the first watch that asks for its own object stands for it.
		if added.Handler == ForObject && !slices.ContainsFunc(w.watches, func(other *watch) bool { return other.owner != nil && other.owner != added.Kind }) {
			return []*Kind{added.Kind}
		}
	}
	for _, added := range w.watches {
		if added.owner != nil {
			return []*Kind{added.owner}
		}
	}
	return []*Kind{nil}
}

// traceControllers follows each controller that was built since the last call.
func (in *interpreter) traceControllers() {
	for len(in.wirings) > 0 {
		w := in.wirings[0]
		in.wirings = in.wirings[1:]
		for _, primary := range w.primaries() {
			c := &Controller{Position: in.position(w.pos), Main: w.main, For: primary, Open: w.open || in.strayWatch || primary == nil, SeesDeletion: w.knative}
			known := slices.IndexFunc(in.program.Controllers, func(old *Controller) bool {
				return old.Position == c.Position && (old.For == primary && len(old.Watches) >= len(w.watches) || len(w.watches) == 0)
			})
			if known < 0 {
				in.program.Controllers = append(in.program.Controllers, c)
				in.traceController(c, w)
			}
		}
	}
}

func (in *interpreter) traceController(c *Controller, w *wiring) {
	in.main = w.main
	defer func() { in.main = "" }()
	reconcile := in.run(&trace{controller: c, live: true}, func() {
		for _, r := range w.reconcilers {
			in.reconcile(c, r, 0)
		}
		if !c.Traced {
			in.gap(w.pos, "the controller's Reconcile was not found")
		}
	})
	if c.For == nil && w.guessed {
		in.gap(w.pos, "the kind of a controller is not known")
		return
	}
	var selects values
	for _, added := range w.watches {
		if added.Kind == c.For && added.Handler == ForObject {
			selects = union(selects, added.predicates)
		}
	}
	for _, added := range w.watches {
		if added.Method == For && added.Kind != c.For {
			continue
		}
		done := added.Watch
		switch {
		case added.Handler == ForObject && added.Kind == c.For && !slices.ContainsFunc(c.Watches, func(old *Watch) bool { return old.Method == For }):
			done.Method = For
		case added.owner != nil && added.owner == c.For:
			done.Method = Owns
		}
		c.Watches = append(c.Watches, &done)
		predicates := union(w.filters, added.predicates)
		if added.unfiltered {
			predicates = added.predicates
		}
		in.judgePredicates(c, &done, added, predicates)
		if done.Handler == FromMapFunction || done.Handler == OtherHandler {
			mapping := in.traceHandlers(c, &done, added)
			done.SkipsFilter = done.Handler == FromMapFunction && !done.Filtered && c.Traced && in.skips(selects, c.For, mapping, reconcile)
		}
	}
}

// reconcile follows a reconciler, through the wrappers of libraries.
func (in *interpreter) reconcile(c *Controller, r *value, depth int) {
	entries := values{r}
	if r.form != function {
		entries = union(in.field(r, "Reconcile"), union(in.field(r, "ReconcileKind"), in.field(r, "FinalizeKind")))
	}
	for _, entry := range entries {
		if entry.form != function {
			continue
		}
		var args []values
		for _, e := range fieldTypes(entry.fn.typ.Params) {
			arg := unknown
			if baseName(e) == "Request" {
				arg = &value{typ: in.resolve(e, entry.fn.env), model: &model{request: true}}
			}
			args = append(args, values{arg})
		}
		if !c.Traced {
			c.Traced, c.ReconcileAt = true, in.position(entry.pos)
		}
		for _, result := range in.invoke(entry.fn, args).nth(0) { // It may be a variable of a package.
			c.Requeues = c.Requeues || result.fields["RequeueAfter"] != nil || result.fields["Requeue"] != nil
		}
	}
	if inner := (site{args: r.args}).from(0); r.form == result && depth < 3 {
		for _, v := range inner {
			in.reconcile(c, v, depth+1)
		}
	}
}

// traceHandlers follows the functions of a handler, and takes the requests that a map function returns.
func (in *interpreter) traceHandlers(c *Controller, done *Watch, added *watch) *trace {
	sees, gets, uses := c.SeesDeletion, c.GetsByRequest, c.UsesName
	defer func() { c.SeesDeletion, c.GetsByRequest, c.UsesName = sees, gets, uses }()
	return in.run(&trace{controller: c, live: true}, func() {
		for _, handler := range added.handlers {
			if handler.form != function {
				for _, name := range []string{"Map", "Create", "Update", "Delete", "CreateFunc", "UpdateFunc", "DeleteFunc"} {
					in.callBack(in.field(handler, name))
				}
				continue
			}
			object := &value{typ: added.object.typ, model: &model{from: origin{kind: added.Kind}}}
			args := make([]values, len(fieldTypes(handler.fn.typ.Params)))
			for i, e := range fieldTypes(handler.fn.typ.Params) {
				if args[i] = (values{unknown}); baseName(e) == "MapObject" {
					args[i] = values{in.record("MapObject", map[string]values{"Meta": {object}, "Object": {object}})}
				} else if i == len(args)-1 {
					args[i] = values{object}
				}
			}
			for _, r := range in.invoke(handler.fn, args).elements() {
				if r.form == composite && r.typ != nil && r.typ.name == "Request" {
					in.addRequest(done, r, object)
				}
			}
		}
	})
}

func (in *interpreter) addRequest(w *Watch, literal, watched *value) {
	has := func(name string) bool {
		s, isText := literal.fields[name].text()
		return len(literal.fields[name]) > 0 && (!isText || s != "")
	}
	namespace := literal.fields["Namespace"]
	r := Request{in.position(literal.pos), has("Name"), has("Namespace"), len(namespace) == 1 && namespace[0].form == member && namespace[0].of == watched && namespace[0].name == "Namespace"}
	if !slices.Contains(w.Requests, r) {
		w.Requests = append(w.Requests, r)
	}
}
