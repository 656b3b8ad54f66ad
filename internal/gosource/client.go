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
		return c, strings.HasSuffix(client.pkg, "controller-runtime/pkg/client")
	case client.name == "Status" || client.name == "SubResource":
		c, isClient = request(client.of)
		name, _ := site{args: client.args}.arg(0).text()
		c.Subresource, c.Cached = cmp.Or(name, "status"), false
		return c, isClient && (name != "" || client.name == "Status")
	case client.name == "GetClient" || client.name == "GetCache" || client.name == "GetAPIReader":
		return Call{OwnClient: isManager(client.of), Cached: client.name != "GetAPIReader"}, true
	}
	return c, false
}

// clientMethod models a request. It returns nil for a call that is none.
func (in *interpreter) clientMethod(client *value, name string, s site) values {
	if k := in.typedKind(client); k != nil && name == "Watch" {
		in.addCall(Call{Kind: k, Typed: true}, "watch", s.at())
	}
	if verbs[name] == "" || len(s.args) == 0 {
		return nil
	}
	if k := in.typedKind(client); k != nil {
		return in.typedRequest(k, name, s)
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
	call.Cached = call.Cached && (name == "Get" || name == "List") && !slices.ContainsFunc(objects, func(o *value) bool { return isUntyped(o.typ) })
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

func (in *interpreter) listedKinds(lists values) []*Kind {
	return in.kindsOf(lists.each(func(list *value) values {
		if list.model.origin().kind != nil {
			return values{list}
		}
		return values{instance(in.itemType(list.typ))}
	}))
}

func (in *interpreter) addCall(c Call, verb string, pos token.Pos) {
	c.Site, c.Verb = in.site(pos), verb
	if (verb == "update" || verb == "patch") && c.Subresource == "" {
		in.saved(c.Kind)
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

// createOr models controllerutil's CreateOrUpdate and CreateOrPatch.
func (in *interpreter) createOr(verb string, s site) {
	objects := s.arg(2)
	in.got(nil, objects)
	in.callBack(s.arg(3))
	for _, client := range orUnknown(s.arg(1)) {
		call, _ := request(client)
		cached := call.Cached && !slices.ContainsFunc(objects, func(o *value) bool { return isUntyped(o.typ) })
		for _, call.Kind = range in.kindsOf(objects) {
			for _, verb := range []string{"get", "create", verb} {
				call.Cached = cached && verb == "get"
				in.addCall(call, verb, s.at())
			}
		}
	}
}

var groupClient = regexp.MustCompile(`^([A-Z]\w*?)V\d+((alpha|beta)\d+)?(Interface|Client)?$`)

// typedKind returns the kind of a client such as clientset.AppsV1().Deployments(namespace), or nil.
func (in *interpreter) typedKind(client *value) *Kind {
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
	label, resource := strings.ToLower(m[1]), strings.ToLower(client.name)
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

func (in *interpreter) typedRequest(k *Kind, name string, s site) values {
	call := Call{Kind: k, Typed: true}
	if last, _ := s.arg(len(s.args) - 1).text(); name == "UpdateStatus" || name == "Patch" && last == "status" {
		call.Subresource = "status"
	}
	in.addCall(call, verbs[name], s.at())
	object := &value{model: &model{from: origin{kind: k, read: true, typed: true}}}
	if name == "List" {
		object = &value{fields: map[string]values{"Items": {{form: composite, elems: values{object}}}}}
	}
	return tupleOf(values{object}, values{unknown})
}

// newManager notes which RESTMapper a manager gets.
func (in *interpreter) newManager(s site) {
	for _, options := range s.arg(1) {
		call := ""
		if options.form == composite && options.fields["MapperProvider"] == nil {
			call = "NewManager"
		}
		for _, provider := range options.fields["MapperProvider"] {
			made := values{provider}
			if provider.form == function {
				made = in.invoke(provider.fn, nil).nth(0)
			}
			if len(made) == 1 && made[0].name == "NewDiscoveryRESTMapper" {
				call = made[0].name
			}
		}
		in.callBack(options.fields["NewCache"])
		in.addMapper(call, s)
	}
}

func (in *interpreter) newCache(name string, s site) {
	if options := s.arg(len(s.args) - 1); len(options) == 1 && options[0].form == composite && options[0].fields["Mapper"] == nil {
		in.addMapper(name, s)
	}
}

func (in *interpreter) addMapper(call string, s site) {
	if m := (Mapper{in.position(s.at()), call}); call != "" && in.trace.live && !slices.Contains(in.program.Mappers, m) {
		in.program.Mappers = append(in.program.Mappers, m)
	}
}
