package gosource

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var events = []string{"create", "update", "delete", "generic"}

func predicateName(p *value) string {
	if p.form == result && strings.HasSuffix(p.pkg, "/predicate") {
		return strings.Replace(p.name, "Typed", "", 1)
	}
	if p.typ != nil && p.typ.decl == nil && strings.HasSuffix(p.typ.pkg, "/predicate") {
		return strings.Replace(p.typ.name, "Typed", "", 1)
	}
	return ""
}

func isPredicate(p *value) bool { return predicateName(p) != "" }

// event returns an event of an object. old is its earlier state, for an update.
func (in *interpreter) event(o, old *value) *value {
	return in.record("Event", map[string]values{"Object": {o}, "Meta": {o}, "ObjectNew": {o}, "MetaNew": {o}, "ObjectOld": {old}, "MetaOld": {old}})
}

// ask returns whether all of the predicates pass an event.
func (in *interpreter) ask(predicates values, name string, event *value) values {
	return in.combine(predicates, No, name, event)
}

// combine returns decisive if one of the predicates does.
func (in *interpreter) combine(predicates values, decisive Answer, name string, event *value) values {
	answer := boolValue(decisive == No)
	for _, p := range predicates {
		switch in.nested(func() values { return in.askOne(p, name, event) }).decided() {
		case decisive:
			return boolValue(decisive == Yes)
		case Unknown:
			answer = values{unknown}
		default:
		}
	}
	return answer
}

func (in *interpreter) askOne(p *value, name string, event *value) values {
	method, args := strings.ToUpper(name[:1])+name[1:], site{args: p.args}
	call := func(functions values, arg values) values {
		return functions.each(func(f *value) values { return in.apply(f, site{&ast.CallExpr{}, []values{arg}}) })
	}
	changed := func(field string) values {
		if name != "update" || event.fields["Object"][0].model.content != nil {
			return truthy
		}
		return operate(in.fieldOfAll(event.fields["ObjectNew"], field), token.NEQ, in.fieldOfAll(event.fields["ObjectOld"], field))
	}
	if event.fields["Object"] == nil { // The source made the event itself.
		return values{unknown}
	}
	switch predicateName(p) {
	case "And":
		return in.combine(args.from(0), No, name, event)
	case "Or":
		return in.combine(args.from(0), Yes, name, event)
	case "Not":
		return operate(in.ask(args.arg(0), name, event), token.EQL, falsy)
	case "NewPredicateFuncs":
		return call(args.arg(0), event.fields["Object"])
	case "Funcs":
		if p.form == composite && len(p.fields[method+"Func"]) == 0 {
			return truthy
		}
		return call(in.field(p, method+"Func"), values{event})
	case "GenerationChangedPredicate":
		return changed("Generation")
	case "LabelChangedPredicate":
		return changed("Labels")
	case "AnnotationChangedPredicate":
		return changed("Annotations")
	case "ResourceVersionChangedPredicate":
		return changed("ResourceVersion")
	case "LabelSelectorPredicate":
		in.fieldOfAll(event.fields["Object"], "Labels")
		return values{unknown}
	case "":
		if p.typ.isStruct() {
			return in.method(p, method, site{&ast.CallExpr{}, []values{{event}}})
		}
	}
	in.fieldOfAll(event.fields["Object"], "")
	return values{unknown}
}

// probe asks predicates about an object of which only the kind is known, and whose generation is 0.
func (in *interpreter) probe(predicates values, name string, like *value) (answer Answer, reads map[string]bool, t *trace) {
	reads = map[string]bool{}
	object := func() *value { return &value{typ: like.typ, model: &model{from: like.model.origin(), reads: reads}} }
	t = in.run(&trace{probing: true}, func() { answer = in.ask(predicates, name, in.event(object(), object())).decided() })
	return answer, reads, t
}

// onlyMetadata names the fields that do not change with the content of an object.
var onlyMetadata = setOf("Generation Name Namespace UID Labels Annotations Finalizers OwnerReferences DeletionTimestamp APIVersion Kind")

func (in *interpreter) judgePredicates(c *Controller, done *Watch, added *watch, predicates values) {
	if done.Filtered = len(added.predicates) > 0; len(predicates) == 0 {
		return
	}
	done.ByGeneration = slices.ContainsFunc(predicates, func(p *value) bool { return predicateName(p) == "GenerationChangedPredicate" })
	answer, reads, _ := in.probe(predicates, "update", added.object)
	switch {
	case !reads["Generation"] || answer == Yes || done.Kind.HasGeneration() || !done.Kind.GroupKnown || done.Kind.Kind == "Pod": // A Pod has one since Kubernetes 1.33.
	case answer == No:
		done.Updates = AllDropped
	case !slices.ContainsFunc(sortedKeys(reads), func(name string) bool { return !onlyMetadata[name] }):
		done.Updates = ContentDropped
	}
	c.SeesDeletion = c.SeesDeletion || done.Method == For && reads["DeletionTimestamp"]
	like := added.object
	done.Passes = func(event string, o *unstructured.Unstructured) (passes, known bool) {
		in.mu.Lock()
		defer in.mu.Unlock()
		var answer Answer
		in.run(&trace{probing: true}, func() {
			object := &value{typ: like.typ, model: &model{from: like.model.origin(), content: o.Object, reads: map[string]bool{}}}
			answer = in.ask(predicates, event, in.event(object, instance(like.typ))).decided()
		})
		return answer == Yes, answer != Unknown
	}
}

// skips reports whether the predicates of For pick some objects, by a test that neither a map
// function nor the start of Reconcile repeats. A test is known by the names that it uses.
func (in *interpreter) skips(predicates values, primary *Kind, mapping, reconcile *trace) bool {
	if len(predicates) == 0 {
		return false
	}
	answer, reads, t := in.probe(predicates, "create", &value{model: &model{from: origin{kind: primary}}})
	if answer != Unknown || !reads["Labels"] && !reads["Annotations"] && !reads["Spec"] && !reads["Namespace"] && !reads[""] {
		return false
	}
	const nearStart = 2
	tested := false
	for body := range t.entered {
		for name := range in.namesIn(body) {
			tested = true
			for _, other := range []*trace{mapping, reconcile} {
				for otherBody, depth := range other.entered {
					if (other == mapping || depth <= nearStart) && (otherBody == body || in.namesIn(otherBody)[name]) {
						return false
					}
				}
			}
		}
	}
	return tested
}

// everyday names say nothing of what a predicate tests.
var everyday = setOf(`Object ObjectNew ObjectOld Meta MetaNew MetaOld ObjectMeta Spec Status Name Namespace Labels Annotations GetName GetNamespace
	GetLabels GetAnnotations Log Logger Info Error Errorf Sprintf V FromContext Background TODO Client Get List Items Type Kind "" "true" "false"`)

// namesIn returns the strings, and the fields, methods and constants, that the conditions and results of a function use.
func (in *interpreter) namesIn(body *ast.BlockStmt) map[string]bool {
	if in.names[body] != nil {
		return in.names[body]
	}
	names := map[string]bool{}
	ast.Inspect(body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.TypeAssertExpr, *ast.Field:
			return false
		case *ast.CallExpr:
			return !logging[baseName(n.Fun)]
		case *ast.BasicLit:
			names[n.Value] = n.Kind == token.STRING
		case *ast.Ident:
			const shortest = 8 // A shorter name is likely that of a variable or a package.
			names[n.Name] = len(n.Name) >= shortest || n.IsExported()
		}
		return true
	})
	for name, counts := range names {
		if !counts || everyday[name] {
			delete(names, name)
		}
	}
	in.names[body] = names
	return names
}
