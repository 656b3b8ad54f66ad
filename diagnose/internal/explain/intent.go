package explain

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file holds the values of a spec against what the controller has made of them.

// value is one that a dependent holds.
type value struct {
	in *subject
	// path is its field. key is its name as a setting, without case or punctuation: of a field, a variable, a flag or a line of a file.
	path, key, text string
}

// made is all the values of an object's dependents.
type made struct {
	values    []value
	workloads []*subject
}

// mismatch is a value of a spec that a dependent has in another version, or not at all.
type mismatch struct {
	field object.Field
	// has is that other version. Its path is empty if there is none.
	has value
}

func valuesNotPassedOn(c *evidence.Case, s *subject) []hypothesis {
	if !isSettled(c, s) {
		return nil
	}
	all := mismatches(c, s)
	if len(all) == 0 {
		return nil
	}
	m, d := all[0], all[0].has.in
	h := inferred(d, analysis.ChangeNotApplied, fmt.Sprintf("the spec of %s has not reached %s", s, d))
	h.Identity, h.Began, h.Message = m.field.Path(), s.Edited, m.String()
	h.For = present(lastWrite(s, "spec"), lastWrite(d, "spec", "data"))
	if s.MentionedSinceEdit() && s.Generation > 1 {
		h.Because = []string{"The controller has reconciled it since, with no error."}
	}
	if len(all) > 1 {
		h.Because = append(h.Because, text.Sentence(all[1].String()))
	}
	h.Remedies = []analysis.Remedy{retry(s, "The controller may apply this field only when it creates "+d.String()+". Report that to its authors."), recreate(d)}
	return one(h)
}

func (m mismatch) String() string {
	show := func(name, v string) string {
		if _, _, isImage := cutImage(v); isImage {
			return shortImage(v)
		}
		return shortValue(redact.Value(name, v))
	}
	said := text.Clip(m.field.Path()) + " is " + show(m.field.Name+"_"+m.has.key, m.field.Value)
	if m.has.path == "" {
		return said + ", and no dependent has that value"
	}
	where := strings.TrimPrefix(strings.TrimPrefix(m.has.path, "spec.template."), "spec.")
	has := cmp.Or(show(m.field.Name+"_"+m.has.key, m.has.text), "nothing")
	return fmt.Sprintf("%s, but the %s has %s in %s", said, m.has.in.Type.Kind, has, text.Clip(where))
}

func recreate(d *subject) analysis.Remedy {
	remedy := analysis.Remedy{Title: "recreate it", Risk: analysis.Deletes}
	remedy.Summary = fmt.Sprintf("Delete %s, so that the controller creates it again. That DELETES what it holds and what it owns.", d)
	if d.Type.GroupKind == kinds.StatefulSet {
		remedy.Summary = fmt.Sprintf("Delete %s with --cascade=orphan, so that the controller creates it again. Save the data of its Pods first: "+
			"they are then replaced, and what is not in a PVC is DELETED.", d)
	}
	return remedy
}

func mismatches(c *evidence.Case, s *subject) (all []mismatch) {
	const mostFields = 500
	reality := madeOf(s)
	if len(reality.values) == 0 || !s.SawAll && c.Live {
		return nil
	}
	fields := slices.Collect(s.Fields("spec"))
	for i, f := range fields[:min(len(fields), mostFields)] {
		if f.Name == "value" && i > 0 && fields[i-1].Name == "name" { // A variable is known by its name.
			f.Name, f.Parent = fields[i-1].Value, strings.TrimRight(f.Parent, "/0123456789")
		}
		for _, compare := range []func(*subject, object.Field) (value, bool){reality.replicas, reality.image, reality.version, reality.setting, reality.podField} {
			if has, differs := compare(s, f); differs {
				all = append(all, mismatch{f, has})
				break
			}
		}
	}
	// Another version of a value says more than its absence.
	slices.SortStableFunc(all, func(a, b mismatch) int { return min(len(b.has.path), 1) - min(len(a.has.path), 1) })
	return all
}

var (
	setting = regexp.MustCompile(`(?m)^[\s-]*"?([\w.-]+)"?\s*[:=]\s*"?([^"\n]*?)"?[,;]?\s*$`)
	plainer = strings.NewReplacer("-", "", "_", "", ".", "")
)

func keyOf(name string) string { return strings.ToLower(plainer.Replace(name)) }

// madeOf leaves out what Kubernetes derives from the rest, and what has been replaced.
func madeOf(s *subject) (m made) {
	for _, d := range append(s.Below(), claimsOf(s)...) {
		isDerived := d.Owner != nil && d.Owner.IsWorkload() && d.Type.GroupKind != kinds.PVC || d.Type.Kind == "Job"
		if isDerived || d.Terminating() {
			continue
		}
		if d.IsWorkload() || d.Type.GroupKind == kinds.Pod {
			m.workloads = append(m.workloads, d)
		}
		for key, mark := range d.Marks() {
			m.values = append(m.values, value{in: d, path: "metadata", text: key + "=" + mark})
		}
		variable, fields := "", slices.AppendSeq(slices.Collect(d.Fields("spec")), d.Fields("data"))
		for i, f := range fields {
			v := value{in: d, path: f.Path(), text: f.Value}
			isFlag := strings.HasSuffix(f.Parent, "/args") || strings.HasSuffix(f.Parent, "/command")
			switch {
			case f.Name == "name":
				if variable = f.Value; isEmptyVariable(fields, i) {
					m.values = append(m.values, value{in: d, path: "variable " + variable, key: keyOf(variable)})
				}
			case f.Name == "value" && strings.Contains(f.Parent, "/env/"):
				v.key, v.path = keyOf(variable), "variable "+variable
			case f.Parent == "/data" && !strings.Contains(f.Value, "\n"):
				v.key = keyOf(f.Name)
			case f.Parent == "/data" || isFlag:
				for _, line := range setting.FindAllStringSubmatch(f.Value, 500) {
					m.values = append(m.values, value{d, "setting " + line[1], keyOf(line[1]), line[2]})
				}
			}
			m.values = append(m.values, v)
		}
	}
	return m
}

// isEmptyVariable reports whether a field is the name of a variable, with nothing beside it. The API server leaves out an empty value.
func isEmptyVariable(fields []object.Field, i int) bool {
	isBeside := func(j int) bool {
		return j >= 0 && j < len(fields) && strings.HasPrefix(fields[j].Parent+"/", fields[i].Parent+"/")
	}
	return strings.HasSuffix(path.Dir(fields[i].Parent), "/env") && !isBeside(i-1) && !isBeside(i+1)
}

// claimsOf returns the PVCs that the Pods of s mount. An operator often leaves those with no owner, so that the data stays.
func claimsOf(s *subject) (claims []*subject) {
	for _, pod := range s.Below() {
		for _, link := range pod.Links {
			if link.To != nil && link.To.Role == evidence.Input && link.To.Type.GroupKind == kinds.PVC {
				claims = append(claims, link.To)
			}
		}
	}
	return claims
}

// sameValue also takes two spellings of one quantity or one word for the same.
func sameValue(a, b string) bool {
	if strings.EqualFold(a, b) {
		return true
	}
	if a == "" || b == "" || len(a)+len(b) > 32 || a[0] > '9' || b[0] > '9' || strings.ContainsAny(a+b, "eE") {
		return false
	}
	x, errX := resource.ParseQuantity(a)
	y, errY := resource.ParseQuantity(b)
	return errX == nil && errY == nil && x.Equal(y)
}

// has reports whether any dependent holds the value, also inside a longer one.
func (m made) has(wanted string) bool {
	return slices.ContainsFunc(m.values, func(v value) bool {
		return sameValue(v.text, wanted) || len(wanted) > 2 && strings.Contains(v.text, wanted)
	})
}

// isBehind reports whether the spec was edited after the dependent was last written. With no times, any edit counts.
func isBehind(s, d *subject) bool {
	return s.Generation > 1 && (len(s.Writers) == 0 || len(d.Writers) == 0 || s.Edited.After(d.Edited))
}

// isEditedByHand reports whether a person's tool wrote the dependent last.
func isEditedByHand(d *subject) bool {
	last := lastWrite(d, "spec", "data")
	return last != nil && object.IsApplier(last.Actor) && len(contentWriters(d)) > 1
}

func (m made) replicas(s *subject, f object.Field) (value, bool) {
	if f.Path() != "spec.replicas" || len(m.workloads) != 1 || len(slices.Collect(m.workloads[0].Of(evidence.Scaling))) > 0 {
		return value{}, false
	}
	i := slices.IndexFunc(m.values, func(v value) bool { return v.in == m.workloads[0] && v.path == "spec.replicas" })
	if i < 0 {
		return value{}, false
	}
	v := m.values[i]
	return v, v.text != f.Value && (isBehind(s, v.in) || isEditedByHand(v.in))
}

// cutImage splits a reference with a tag or a digest. The version starts with ":" or "@".
func cutImage(image string) (name, version string, ok bool) {
	base := image[strings.LastIndexByte(image, '/')+1:]
	at := strings.IndexAny(base, ":@")
	if at <= 0 || strings.Contains(image, "://") || strings.ContainsAny(image, " \n=,") {
		return "", "", false
	}
	return base[:at], base[at:], true
}

// image finds the same image in another version. A mirror may have changed its registry, and a controller may have pinned its tag.
func (m made) image(s *subject, f object.Field) (value, bool) {
	name, version, ok := cutImage(f.Value)
	if !ok || !strings.Contains(strings.ToLower(f.Path()), "image") || m.has(name+version) {
		return value{}, false
	}
	for _, v := range m.values {
		other, otherVersion, isImage := cutImage(v.text)
		if isImage && strings.HasSuffix(v.path, "mage") && other == name && otherVersion[0] == version[0] {
			return v, s.Generation > 1 || isEditedByHand(v.in)
		}
	}
	return value{}, false
}

var versionNumber = regexp.MustCompile(`^:?v?(\d+(\.\d+)+)`)

// version holds a field such as spec.version against the tags, if the Pods run only one image with such a tag.
func (m made) version(s *subject, f object.Field) (found value, differs bool) {
	number := versionNumber.FindStringSubmatch(f.Value)
	if number == nil || !knowledge.VersionField.Match(f.Path()) {
		return value{}, false
	}
	for _, v := range m.values {
		_, tag, isImage := cutImage(v.text)
		switch {
		case !isImage || !strings.HasSuffix(v.path, ".image") || !versionNumber.MatchString(tag):
		case strings.Contains(tag, number[1]) || found.in != nil && found.text != v.text:
			return value{}, false
		default:
			found = v
		}
	}
	return found, found.in != nil && isBehind(s, found.in) && !m.has(number[1])
}

// setting finds a variable, a flag or a line of a ConfigMap that has the name of the field, and another value.
func (m made) setting(s *subject, f object.Field) (found value, differs bool) {
	const shortest = 6 // Shorter names, such as port and type, stand for many things.
	key := keyOf(f.Name)
	if len(key) < shortest || slices.Contains([]string{"enabled", "version", "replicas", "memory", "namespace", "storage"}, key) {
		return value{}, false
	}
	for _, v := range m.values {
		if v.key == key && (sameValue(v.text, f.Value) || strings.Contains(v.text, f.Value)) {
			return value{}, false
		} else if v.key == key && (v.text != "" || isAwaitedValue(m, f, v)) && !strings.ContainsAny(v.text, "${") {
			found = v
		}
	}
	return found, found.in != nil && (isBehind(s, found.in) || isEditedByHand(found.in))
}

// isAwaitedValue reports whether v is an empty variable, and no dependent has the text that it could stand for.
func isAwaitedValue(m made, f object.Field, v value) bool {
	return strings.HasPrefix(v.path, "variable ") && f.Kind == '"' && !m.has(f.Value)
}

// podField is for what an operator passes on as it is, such as resources or tolerations.
func (m made) podField(s *subject, f object.Field) (value, bool) {
	isTelling := f.Kind == '"' && f.Value != "" || strings.Contains(f.Parent, "/resources/")
	if len(m.workloads) == 0 || !isTelling || !knowledge.PodField.Match(f.Path()) {
		return value{}, false
	}
	steps := strings.Split(f.Path(), ".")
	tail := "." + strings.Join(steps[max(len(steps)-3, 0):], ".")
	var other value
	for _, v := range m.values {
		if strings.HasSuffix(v.path, tail) && strings.Contains(tail, ".resources.") {
			if other = v; sameValue(v.text, f.Value) {
				return value{}, false
			}
		}
	}
	if other.in != nil {
		return other, isBehind(s, other.in) || isEditedByHand(other.in)
	}
	// A field deep in the spec may be for a part that is turned off. One that was there from the start counts only at the top.
	isTop := knowledge.PodField.Match(strings.Join(steps[:min(len(steps), 2)], ".")) && len(steps) > 2
	return value{in: m.workloads[0]}, !m.has(f.Value) && !strings.ContainsAny(f.Value, "${") && (isTop || isBehind(s, m.workloads[0]) && !isTurnedOff(s, f))
}

// isTurnedOff reports whether a part of the spec that holds the field has enabled: false, or is suspended.
func isTurnedOff(s *subject, f object.Field) bool {
	for other := range s.Fields("spec") {
		isOff := other.Name == "enabled" && other.Kind == 'f' || (other.Name == "suspend" || other.Name == "paused") && other.Kind == 't'
		if isOff && strings.HasPrefix(f.Parent+"/", other.Parent+"/") {
			return true
		}
	}
	return false
}
