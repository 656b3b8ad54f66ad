package gosource

import (
	"go/constant"
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file models the calls into packages that are not read.

var (
	// passThrough names the functions and the conversions whose result is their argument.
	passThrough = setOf(`To ToPtr Ptr PtrTo Of Bool BoolPtr String StringPtr UID Clone Values
		Func TypedFunc MapFunc TypedMapFunc ToRequestsFunc RunnableFunc ObjectKey NamespacedName Object ObjectList ApplyConfigurationFromUnstructured`)
	// sameElements names the functions whose result has some of the elements of their first argument.
	sameElements = setOf("Filter Reject DeleteFunc Compact CompactFunc Collect Sorted SortedFunc ToSlicePtr Uniq UniqBy Reverse Backward Insert")
	// harmless matches the packages that neither keep an object, nor save it, nor judge it.
	harmless = regexp.MustCompile(`^[a-z/]+$|^k8s\.io/(apimachinery|klog|utils|api/)|^` + ControllerRuntime + `(/pkg/(client|log|controller/controllerutil))?|log|zap|/errors$`)
	// logging names the methods of loggers and of event recorders.
	logging = setOf("Info Infof Error Errorf Debug Debugf Warn Warnf WithValues Event Eventf V")
)

func isEventPackage(pkg string) bool {
	return strings.Contains(pkg, "controller-runtime/pkg/") && slices.Contains([]string{"handler", "predicate", "source", "builder", "reconcile"}, path.Base(pkg))
}

func isSource(v *value) bool {
	return strings.HasSuffix(v.pkg, "/source") || v.typ.is("/source", "Kind")
}

// matching remembers whether a name matches, since the same few are asked about often.
func (in *interpreter) matching(pattern *regexp.Regexp, name string) bool {
	key := match{pattern, name}
	if _, ok := in.matched[key]; !ok {
		in.matched[key] = pattern.MatchString(name)
	}
	return in.matched[key]
}

type match struct {
	pattern *regexp.Regexp
	name    string
}

func (in *interpreter) record(name string, fields map[string]values) *value {
	return &value{form: composite, typ: in.namedType("k8s.io/apimachinery/pkg/runtime/schema", name), fields: fields}
}

// importedValue returns a variable or a constant that is known, or nil.
func (in *interpreter) importedValue(pkg, name string) values {
	switch group, isBuiltin := builtinGroup(pkg); {
	case isBuiltin && name == "SchemeGroupVersion":
		return values{in.record("GroupVersion", map[string]values{"Group": stringValue(group), "Version": stringValue(path.Base(pkg))})}
	case isBuiltin && name == "GroupName":
		return stringValue(group)
	case name == "NamespaceAll" || name == "NamespaceNone":
		return stringValue("")
	}
	return nil
}

func (in *interpreter) importedFunc(pkg, name string, s site) values {
	made := &value{form: result, pkg: pkg, name: name, args: s.args, pos: s.at()}
	if strings.Contains(pkg, "controller-runtime") || strings.Contains(pkg, "multicluster-runtime") {
		if results := in.controllerRuntime(made, s); results != nil {
			return results
		}
	}
	if results := in.carryFunc(pkg, name, s); results != nil {
		return results
	}
	if name == "InClusterConfig" {
		in.inCluster[in.command] = true
	}
	in.noteInformerFunc(made, s)
	switch {
	case strings.HasSuffix(pkg, "/resourcelock") && strings.HasPrefix(name, "New") && len(s.arg(0)) == 1 && s.arg(0)[0].name == "LeasesResourceLock":
		in.elect(s.at(), false)
	case sameElements[name] && len(s.arg(0)) > 0 && (pkg == "slices" || strings.HasSuffix(pkg, "/lo")):
		in.escape("slices", s)
		return s.arg(0)
	case name == "NewControllerRef" && len(s.args) == 2:
		return in.newControllerRef(s)
	case name == "NewImpl" && in.knative(s):
		return values{made}
	case pkg == "fmt" && name == "Sprintf":
		return sprintf(s)
	case pkg == "strings" && len(s.args) == 2:
		return compareStrings(name, s)
	case pkg == "slices" && name == "Concat":
		return values{{form: composite, elems: s.from(0).elements()}}
	case path.Base(pkg) == "maps" && name == "Copy":
		for _, to := range s.arg(0) {
			to.put("", s.arg(1).elements())
		}
		return nil
	case name == "FromAPIVersionAndKind":
		return values{in.record("GroupVersionKind", map[string]values{"APIVersion": s.arg(0), "Kind": s.arg(1)})}
	case name == "Accessor" && strings.HasSuffix(pkg, "/meta"):
		return tupleOf(s.arg(0), values{unknown})
	case passThrough[name] && len(s.args) == 1 && pkg != "flag":
		return s.arg(0).stored()
	case !isEventPackage(pkg):
		if in.escape(pkg, s); !strings.Contains(pkg, ".") || strings.HasSuffix(pkg, "/errors") { // Nothing is asked of such a result.
			return values{unknown}
		}
	}
	return values{made}
}

// controllerRuntime returns nil for a function that has no model.
func (in *interpreter) controllerRuntime(made *value, s site) values {
	switch pkg, name := path.Base(made.pkg), made.name; {
	case strings.HasSuffix(name, "ControllerManagedBy"):
		return values{in.newWiring(s, false)}
	case pkg == "controller" && strings.HasPrefix(name, "New"):
		c := in.newWiring(s, true)
		c.model.wiring.reconcilers = in.fieldOfAll(s.arg(len(s.args)-1), "Reconciler")
		return tupleOf(values{c}, values{unknown})
	case name == "SetControllerReference" || name == "SetOwnerReference":
		in.setReference(name, s)
	case name == "AddFinalizer" || name == "RemoveFinalizer":
		for _, o := range orUnknown(s.arg(0)) {
			in.changeFinalizer(o, s.arg(1), name == "RemoveFinalizer", s.at())
		}
	case name == "CreateOrUpdate" || name == "CreateOrPatch":
		in.createOr(strings.ToLower(strings.TrimPrefix(name, "CreateOr")), s)
	case name == "ObjectKeyFromObject":
		return s.arg(0).each(func(o *value) values {
			return values{in.record("NamespacedName", map[string]values{"Name": in.field(o, "Name"), "Namespace": in.field(o, "Namespace")})}
		})
	case name == "NewManager" || pkg == "manager" && name == "New":
		made.name = "NewManager"
		in.newManager(s)
		return values{made}
	case pkg == "cache" && (name == "New" || name == "BuilderWithOptions"):
		in.newCache(name, s)
	default:
		return nil
	}
	return values{unknown}
}

func (in *interpreter) importedMethod(v *value, name string, s site) values {
	if v.model != nil && v.model.wiring != nil {
		return in.wire(v, name, s)
	}
	if results := in.carryMethod(v, name, s); results != nil {
		return results
	}
	if results := in.objectMethod(v, name, s); results != nil {
		return results
	}
	if results := in.clientMethod(v, name, s); results != nil {
		return results
	}
	if results := in.schemaMethod(v, name, s); results != nil {
		return results
	}
	in.noteInformerMethod(v, name, s)
	in.noteEvent(v, name, s)
	in.noteStream(v, name, s)
	switch event := strings.ToLower(name); {
	case in.trace.probing && len(s.args) == 1 && len(s.args[0]) == 1 && isPredicate(v) && slices.Contains(events, event):
		return in.ask(values{v}, event, s.args[0][0])
	case name == "Owns" || name == "Watches" || name == "Watch" && slices.ContainsFunc(s.arg(0), isSource):
		in.gap(s.at(), "it is not known to which controller a watch is added")
		in.strayWatch = true
	case name == "Add" && isManager(v):
		for _, runnable := range s.arg(0) {
			in.callBack(in.field(runnable, "Start"))
		}
	}
	if logging[name] {
		return values{unknown}
	}
	in.escape("", s)
	return values{{form: result, of: v, name: name, args: s.args, pos: s.at()}}
}

// metaFields are those that metav1.Object has a getter and a setter for.
var metaFields = setOf("Name Namespace UID Labels Annotations Generation ResourceVersion Finalizers OwnerReferences DeletionTimestamp APIVersion Kind")

// objectMethod models the methods that every object has. It returns nil for any other.
func (in *interpreter) objectMethod(v *value, name string, s site) values {
	switch field := name[min(len(name), 3):]; {
	case metaFields[field] && strings.HasPrefix(name, "Get") && len(s.args) == 0:
		return in.field(v, field)
	case metaFields[field] && strings.HasPrefix(name, "Set") && len(s.args) == 1:
		in.setField(v, field, s.arg(0), s.at())
	case name == "GetObjectMeta" || name == "GetObjectKind":
		return values{v}
	case name == "DeepCopy" || name == "DeepCopyObject":
		if v.form == composite && in.kindOf(v) != nil && !v.model.unique() { // So that a read into the copy leaves v as it is.
			return values{v.clone()}
		}
		return values{v}
	case name == "GroupVersionKind" && len(s.args) == 0:
		return values{in.record(name, map[string]values{"APIVersion": in.field(v, "APIVersion"), "Kind": in.field(v, "Kind")})}
	case name == "SetGroupVersionKind":
		for _, gvk := range s.arg(0) {
			in.setField(v, "Kind", in.field(gvk, "Kind"), s.at())
			in.setField(v, "APIVersion", groupVersionString(gvk), s.at())
			if isUntyped(v.typ) {
				in.setKind(v, gvk)
			}
		}
	default:
		if v.model != nil && v.model.reads != nil {
			v.model.reads[""] = true
		}
		return nil
	}
	return values{unknown}
}

func groupVersionString(v *value) values {
	if gv, ok := groupVersionOf(v); ok {
		return stringValue(gv.String())
	}
	return orUnknown(v.fields["APIVersion"])
}

// schemaMethod models the methods of a GroupVersion and a GroupVersionKind. It returns nil for any other.
func (in *interpreter) schemaMethod(v *value, name string, s site) values {
	isGV := v.typ.is("/schema", "GroupVersion")
	if !isGV && !v.typ.is("/schema", "GroupVersionKind") {
		return nil
	}
	with := func(typ string, kind values) values {
		group := v.fields["Group"]
		if v.model.origin().kind != nil { // So that kindIn finds the kind that it came from.
			group = in.field(v, "Group")
		}
		return values{in.record(typ, map[string]values{"Group": group, "Version": v.fields["Version"], "APIVersion": v.fields["APIVersion"], "Kind": kind})}
	}
	switch {
	case name == "WithResource":
		resource := with("GroupVersionResource", nil)
		resource[0].store("Resource", s.arg(0))
		return resource
	case name == "WithKind":
		return with("GroupVersionKind", s.arg(0))
	case name == "GroupVersion":
		return with("GroupVersion", nil)
	case name == "ToAPIVersionAndKind":
		return tupleOf(groupVersionString(v), in.field(v, "Kind"))
	case isGV && (name == "String" || name == "Identifier"):
		return groupVersionString(v)
	}
	return nil
}

// escape accounts for what code that is not read may do with the arguments of a call.
func (in *interpreter) escape(pkg string, s site) {
	judges := !in.matching(harmless, pkg)
	for _, arg := range s.args {
		for _, v := range arg {
			if v.model != nil && v.model.reads != nil && (judges || !strings.Contains(pkg, "log") && pkg != "fmt") {
				v.model.reads[""] = true
			}
			if call, isClient := request(v); isClient && call.Own == Yes && judges && pkg != "" && !slices.Contains(in.program.HandedTo, pkg) {
				in.program.HandedTo = append(in.program.HandedTo, pkg)
			}
			if v.model != nil && v.model.wiring != nil && judges {
				v.model.wiring.open = true
				in.gap(s.at(), "a controller is handed to code that is not read, which may add watches")
			}
			if k, c := in.kindOf(v), in.trace.controller; k != nil && (judges || strings.HasSuffix(pkg, "/finalizer")) {
				if in.saved(k); c != nil && c.For == k {
					c.SeesDeletion = true
				}
			}
		}
		in.callBack(arg)
	}
}

// sprintf folds a format of strings, as an apiVersion is often made.
func sprintf(s site) values {
	format, ok := s.arg(0).text()
	parts := strings.Split(strings.ReplaceAll(format, "%v", "%s"), "%s")
	if !ok || len(parts) != len(s.args) || strings.Count(format, "%") != len(parts)-1 {
		return values{unknown}
	}
	for i := 1; i < len(parts); i++ {
		word, ok := s.arg(i).text()
		if !ok {
			return values{unknown}
		}
		parts[i] = word + parts[i]
	}
	return stringValue(strings.Join(parts, "")).stored()
}

func compareStrings(name string, s site) values {
	compare := map[string]func(a, b string) bool{"HasPrefix": strings.HasPrefix, "HasSuffix": strings.HasSuffix, "Contains": strings.Contains, "EqualFold": strings.EqualFold}[name]
	a, knowsA := s.arg(0).text()
	b, knowsB := s.arg(1).text()
	if compare == nil || !knowsA || !knowsB {
		return values{unknown}
	}
	return values{{form: known, constant: constant.MakeBool(compare(a, b)), firm: s.arg(0).firm() && s.arg(1).firm()}}
}
