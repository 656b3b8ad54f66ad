package gosource

import (
	"cmp"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// verbs has the RBAC verb of each method of a client.
var verbs = map[string]string{
	"Get": "get", "List": "list", "Create": "create", "Update": "update", "UpdateStatus": "update", "Patch": "patch", "Apply": "patch",
	"Delete": "delete", "DeleteAllOf": "deletecollection", "DeleteCollection": "deletecollection",
}

// ofSubresource has the methods of a typed client that reach a subresource, each as "VERB SUBRESOURCE".
var ofSubresource = map[string]string{
	"UpdateStatus": "update status", "ApplyStatus": "patch status", "GetLogs": "get log", "Evict": "create eviction", "EvictV1": "create eviction",
	"GetScale": "get scale", "UpdateScale": "update scale", "CreateToken": "create token",
}

func isClientMethod(name string) bool {
	return verbs[name] != "" || name == "Status" || name == "SubResource"
}

func isClientType(t *goType) bool {
	return t != nil && t.decl == nil && strings.HasSuffix(t.pkg, "controller-runtime/pkg/client") &&
		slices.Contains([]string{"Client", "Reader", "Writer", "WithWatch", "StatusClient", "StatusWriter", "SubResourceWriter"}, t.name)
}

func isManager(v *value) bool {
	return v != nil && (v.form == result && v.name == "NewManager" || v.typ != nil && v.typ.name == "Manager" && strings.Contains(v.typ.pkg, "controller-runtime"))
}

// request returns what a client of controller-runtime says of each of its requests.
func request(client *value) (c Call, isClient bool) {
	switch {
	case client.form != result:
		return c, isClientType(client.typ)
	case client.of == nil && len(client.args) > 0 && strings.HasPrefix(client.name, "With") && len(client.args[0]) > 0: // As WithFieldOwner does.
		return request(client.args[0][0])
	case client.of == nil:
		return Call{Own: hasOwnAccount(client)}, strings.HasSuffix(client.pkg, "controller-runtime/pkg/client") && strings.HasPrefix(client.name, "New")
	case client.name == "Status" || client.name == "SubResource":
		c, isClient = request(client.of)
		name, _ := site{args: client.args}.arg(0).text()
		c.Subresource, c.Cached = cmp.Or(name, "status"), false
		return c, isClient && (name != "" || client.name == "Status")
	case client.name == "GetClient" || client.name == "GetCache" || client.name == "GetAPIReader":
		return Call{Own: hasOwnAccount(client.of), Cached: client.name != "GetAPIReader"}, true
	}
	return c, false
}

// clientMethod models a request. It returns nil for a call that is none.
func (in *interpreter) clientMethod(client *value, name string, s site) values {
	if verbs[name] == "" && ofSubresource[name] == "" && name != "Watch" || len(s.args) == 0 {
		return nil
	}
	hasOptions := slices.ContainsFunc(s.from(0), func(v *value) bool { return v.typ != nil && v.typ.is("apis/meta/v1", v.typ.name) })
	if k := in.typedKind(client, hasOptions); k != nil {
		return in.typedRequest(Call{Kind: k, Own: hasOwnAccount(client)}, name, s)
	}
	if served := in.dynamicKinds(client); served != nil {
		return in.dynamicRequest(served, hasOwnAccount(client), name, s)
	}
	if verbs[name] == "" || s.arg(1).isNull() {
		return nil
	}
	objects := s.arg(1)
	if name == "Get" || name == "List" && len(s.args) == 3 && in.listedKinds(objects)[0] == nil && in.listedKinds(s.arg(2))[0] != nil { // List had its options first in v0.1.
		objects = s.arg(2)
	}
	found := in.kindsOf(objects)
	if name == "List" {
		found = in.listedKinds(objects)
	}
	call, isClient := request(client)
	if len(objects) == 0 || !isClient && (len(found) == 1 && found[0] == nil || client.typ != nil && !importedInterface(client.typ) && !client.typ.isInterface()) {
		return nil
	}
	call.Cached = call.Cached && (name == "Get" || name == "List") && !slices.ContainsFunc(objects, func(o *value) bool { return isUnstructured(o.typ) })
	if name == "Apply" || name == "Patch" && len(s.arg(2)) == 1 && s.arg(2)[0].form == imported && s.arg(2)[0].name == "Apply" {
		call.Via = applying(objects)
	}
	if slices.ContainsFunc(objects, func(o *value) bool { return o.model.origin().guessed }) {
		defer in.guessing()()
	}
	for _, call.Kind = range found {
		in.addCall(call, verbs[name], s.at())
	}
	if name == "Get" {
		in.got(s.arg(1), objects)
	}
	return values{unknown}
}

// applying returns Client for an apply of what was read from the cluster, which so creates nothing.
func applying(objects values) Via {
	if slices.ContainsFunc(objects, func(o *value) bool { return o.model.origin().read }) {
		return Client
	}
	return Apply
}

func (in *interpreter) listedKinds(lists values) []*Kind {
	return in.kindsOf(lists.each(func(list *value) values {
		if list.model.origin().kind != nil {
			return values{list}
		}
		return values{instance(in.itemType(list.typ))}
	}))
}

func (in *interpreter) addCall(c Call, verb string, pos token.Pos) {
	c.Site, c.Verb, c.command = in.site(pos), verb, in.command
	if c.Via == Informer || c.Via == Election {
		in.serving[in.command] = true
	}
	if (verb == "update" || verb == "patch") && c.Subresource == "" {
		in.sent(c.Kind)
	}
	if !in.seenCalls[c] && !in.trace.probing {
		in.seenCalls[c], in.program.Calls = true, append(in.program.Calls, c)
	}
}

// got notes that objects were read by a key.
func (in *interpreter) got(keys, objects values) {
	for _, o := range objects {
		o.modelled().from.read = true
	}
	c := in.trace.controller
	if c == nil || !slices.Contains(in.kindsOf(objects), c.For) {
		return
	}
	for _, key := range keys {
		ofRequest := func(name string) bool {
			part := in.field(key, name)
			return len(part) == 1 && part[0].form == member && part[0].of.model != nil && part[0].of.model.request
		}
		c.UsesName = c.UsesName || ofRequest("Name")
		c.GetsByRequest = c.GetsByRequest || ofRequest("Name") && ofRequest("Namespace")
	}
}

var groupClient = regexp.MustCompile(`^([A-Z]\w*?)V\d+((alpha|beta)\d+)?(Interface|Client)?$`)

// typedKind returns the kind of a client such as clientset.AppsV1().Deployments(namespace), or nil.
// isSure is whether the call shows that the client is for Kubernetes, and not for some other API.
func (in *interpreter) typedKind(client *value, isSure bool) *Kind {
	if client.form != result || client.of == nil || len(client.args) > 1 {
		return nil
	}
	name := client.of.name
	if client.of.typ != nil {
		name = client.of.typ.name
	}
	if !in.matching(groupClient, name) {
		return nil
	}
	m := groupClient.FindStringSubmatch(name)
	if k := in.kindByLabel(m[1], client.name); k != nil || !isSure {
		return k
	}
	return in.foreignKind(m[1], client.name)
}

var pluralEnding = regexp.MustCompile(`(ss|x|ch|sh)es$|s$`)

// foreignKind is for a client of another module. The project's roles and CRDs give its group later.
func (in *interpreter) foreignKind(label, plural string) *Kind {
	name := pluralEnding.ReplaceAllString(plural, "$1")
	if stem, ok := strings.CutSuffix(plural, "ies"); ok {
		name = stem + "y"
	}
	pkg := "client/" + strings.ToLower(label) + "/v1"
	k := in.intern(typeKey{pkg, name}, guessedKind("", &goType{pkg: pkg, name: name}))
	k.Resource, in.foreign[k] = strings.ToLower(plural), pkg
	return k
}

// kindByLabel takes the names that generated code has for a group and a resource, such as Apps and Deployments. It may return nil.
func (in *interpreter) kindByLabel(label, resource string) *Kind {
	label, resource = strings.ToLower(label), strings.ToLower(resource)
	if group, ok := groupOfLabel(label); ok {
		if t := kinds.Builtin().ByResource(schema.GroupResource{Group: group, Resource: resource}); t != nil {
			return in.builtinKind(t.GroupKind, nil)
		}
	}
	var found *Kind
	for _, k := range in.kinds {
		if k.Resource == resource && k.GroupKnown && strings.HasPrefix(strings.ReplaceAll(k.Group, "-", ""), label) && (found == nil || k.Group < found.Group) {
			found = k
		}
	}
	return found
}

// noteStream models RESTClient().Post().Resource("pods").SubResource("exec"), with any calls between them.
func (in *interpreter) noteStream(v *value, name string, s site) {
	if name != "SubResource" {
		return
	}
	isPod, isPost := false, false
	for step := v; step != nil; step = step.of {
		resource, _ := site{args: step.args}.arg(0).text()
		isPod, isPost = isPod || step.name == "Resource" && resource == "pods", isPost || step.name == "Post"
	}
	if subresource, ok := s.arg(0).text(); ok && isPod && isPost {
		in.addCall(Call{Kind: in.builtinKind(kinds.Pod, nil), Subresource: subresource, Own: hasOwnAccount(v)}, "create", s.at())
	}
}

// addTyped takes a method of a generated client, or of the dynamic one.
func (in *interpreter) addTyped(call Call, name string, s site) {
	verb := cmp.Or(verbs[name], "watch")
	if named := ofSubresource[name]; named != "" {
		verb, call.Subresource, _ = strings.Cut(named, " ")
	} else if last, _ := s.arg(len(s.args) - 1).text(); last == "status" && verb != "get" && verb != "delete" {
		call.Subresource = "status"
	} else if name == "Apply" {
		call.Via = Apply
	}
	in.addCall(call, verb, s.at())
}

func (in *interpreter) typedRequest(call Call, name string, s site) values {
	in.addTyped(call, name, s)
	if call.Subresource != "" && call.Subresource != "status" || name == "Watch" {
		return values{unknown}
	}
	object := &value{model: &model{from: origin{kind: call.Kind, read: true, typed: true}}}
	if name == "List" {
		object = &value{fields: map[string]values{"Items": {{form: composite, elems: values{object}}}}}
	}
	return tupleOf(values{object}, values{unknown})
}
