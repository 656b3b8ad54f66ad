package gosource

import (
	"go/token"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// attachment is a reference that the source builds itself. Its fields are read last, since they may be set later.
type attachment struct {
	Reference
	value *value
}

func isReference(v *value) bool { return v.form == composite && v.typ.is("meta/v1", "OwnerReference") }

// onto returns what a dependent says of a reference that is set on it.
func (in *interpreter) onto(dependent *value, pos token.Pos) Reference {
	// An object that is given a namespace passes a test of its scope, whatever its kind.
	hasNamespace := slices.ContainsFunc(dependent.fields["Namespace"], func(v *value) bool { return v.form == member })
	at := in.site(pos)
	at.Guessed = at.Guessed || dependent.model.origin().guessed
	return Reference{
		Site: at, Dependent: in.kindOf(dependent), Existing: dependent.model.origin().read,
		Guarded: in.guard || dependent.model.origin().tested && !hasNamespace, HasNamespace: dependent.fields["Namespace"] != nil,
		Generated: dependent.fields["GenerateName"] != nil,
	}
}

// setReference models controllerutil's SetControllerReference and SetOwnerReference.
func (in *interpreter) setReference(helper string, s site) {
	if in.trace.probing || s.arg(1).isNull() {
		return
	}
	controls := map[bool]Answer{true: Yes, false: No}[helper == "SetControllerReference"]
	blocks := controls
	for _, option := range s.from(3) {
		if blocks = Unknown; option.name == "WithBlockOwnerDeletion" {
			blocks = site{args: option.args}.arg(0).truth()
		}
	}
	for _, dependent := range orUnknown(s.arg(1)) {
		r := in.onto(dependent, s.at())
		r.Controls, r.Blocks, r.Helper = controls, blocks, helper
		for _, r.Owner = range in.kindsOf(s.arg(0)) {
			in.attachments = append(in.attachments, attachment{Reference: r})
		}
		if in.kindOf(dependent) == nil && dependent.typ != nil && isMeta(dependent.typ.name) { // It is copied into an object later.
			dependent.store("OwnerReferences", values{{form: composite, elems: in.controllerRefs(s.arg(0), s.at(), map[string]values{
				"Controller": boolValue(controls == Yes), "BlockOwnerDeletion": boolValue(blocks == Yes),
			})}})
		}
	}
}

func (in *interpreter) controllerRefs(owners values, pos token.Pos, fields map[string]values) values {
	return orUnknown(owners).each(func(owner *value) values {
		ref := &value{form: composite, typ: in.namedType("k8s.io/apimachinery/pkg/apis/meta/v1", "OwnerReference"), pos: pos, of: owner}
		for name, vs := range fields {
			ref.store(name, vs)
		}
		in.attach(unknown, values{ref}, pos)
		return values{ref}
	})
}

func (in *interpreter) newControllerRef(s site) values {
	return in.controllerRefs(s.arg(0), s.at(), map[string]values{"APIVersion": s.arg(1).each(groupVersionString), "Kind": in.fieldOfAll(s.arg(1), "Kind")})
}

// attach notes the references among refs as set on an object.
func (in *interpreter) attach(dependent *value, refs values, pos token.Pos) {
	for _, ref := range refs {
		if isReference(ref) && !in.trace.probing {
			r := in.onto(dependent, pos)
			if r.Attached = pos != ref.pos; r.Dependent == nil {
				r.Position = in.position(ref.pos)
			}
			in.attachments = append(in.attachments, attachment{r, ref})
		}
	}
}

func (in *interpreter) finishReferences() {
	placed := map[*value]bool{}
	for _, a := range in.attachments {
		placed[a.value] = placed[a.value] || a.Dependent != nil
	}
	type key struct {
		Site
		owner, dependent *Kind
		answers          [2]Answer
		flags            [3]bool
		spelled          string
	}
	seen := map[key]bool{}
	for _, a := range in.attachments {
		refs := []Reference{a.Reference}
		if a.value != nil {
			if refs = in.spelledOut(a); a.Dependent == nil && placed[a.value] {
				continue
			}
		}
		for _, r := range refs {
			k := key{r.Site, r.Owner, r.Dependent, [2]Answer{r.Controls, r.Blocks}, [3]bool{r.Existing, r.Guarded, r.Attached}, r.APIVersion + r.Kind + r.Built.String() + strings.Join(r.Emptied, "")}
			if !seen[k] {
				seen[k], in.program.References = true, append(in.program.References, r)
			}
		}
	}
}

// spelledOut reads the fields of a reference. It returns one Reference for each kind of owner.
func (in *interpreter) spelledOut(a attachment) (refs []Reference) {
	r, fields, made := a.Reference, a.value.fields, a.value.of != nil
	if len(fields) == 0 && !made { // An empty literal is a zero value, as for an error.
		return nil
	}
	flag := func(name string) Answer {
		if vs, isSet := fields[name]; len(vs) > 0 {
			return vs.truth()
		} else if made && !isSet {
			return Yes
		}
		return No
	}
	r.Built, r.Controls, r.Blocks = in.position(a.value.pos), flag("Controller"), flag("BlockOwnerDeletion")
	r.APIVersion, _ = fields["APIVersion"].text()
	r.Kind, _ = fields["Kind"].text()
	for _, name := range []string{"APIVersion", "Kind", "Name", "UID"} {
		if _, isSet := fields[name]; !isSet && !made {
			r.Missing = append(r.Missing, name)
		}
		if vs := fields[name]; name != "Name" && name != "UID" && len(vs) == 1 && vs[0].form == member && vs[0].of.model.origin().typed && vs[0].of.fields[name] == nil {
			r.Emptied = append(r.Emptied, name)
		}
	}
	owners := fields["UID"].each(func(uid *value) values {
		if uid.form == member && uid.name == "UID" {
			return values{uid.of}
		}
		return values{unknown}
	})
	if made {
		owners = values{a.value.of}
	}
	for _, r.Owner = range in.kindsOf(owners) {
		if r.Owner == nil {
			r.Owner = in.kindByName(r.APIVersion, r.Kind)
		}
		refs = append(refs, r)
	}
	return refs
}

// kindByName returns the kind that a reference means, even if its apiVersion is wrong, or nil.
func (in *interpreter) kindByName(apiVersion, name string) *Kind {
	gv, err := schema.ParseGroupVersion(apiVersion)
	if k := in.builtinKind(gv.WithKind(name).GroupKind(), nil); k != nil || name == "" || err != nil {
		return k
	}
	if strings.Contains(gv.Group, ".") {
		return in.namedKind(gv.WithKind(name))
	}
	var found []*Kind
	for _, k := range in.kinds {
		if k.Kind == name {
			found = append(found, k)
		}
	}
	if len(found) == 1 {
		return found[0]
	}
	return nil
}
