package project

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/mod/semver"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Install is one way to install something: a chart, an OLM bundle, a kustomization, a file that has a workload
// and its roles, or the rest of a top-level folder. Its roles are taken together.
type Install struct {
	Name string
	// Module is the folder of the Go module that it is in, or "".
	Module string
	// Roles has the largest first.
	Roles []*Role
	// Images are the names of those that it is seen to run.
	Images []string
	// Elects is whether it turns on leader election. It is Unsure for a chart in which that is off by default.
	Elects Verdict
	// IsBundle marks one for OLM. It is made at a release, so it may be behind the source for a good reason.
	IsBundle bool
	// Variant marks a kustomization besides the main one of its folder. It may install only a part.
	Variant bool
	// Unread says why it may grant more than Roles.
	Unread []Problem
}

// Manifests is what the manifests of a project hold.
type Manifests struct {
	Installs []*Install
	// CRDs are all that any file has. Shipped leaves out those of past releases, samples and tests.
	CRDs    []kinds.Type
	Shipped []CRD
	// Unread holds the files that could not be read at all.
	Unread []Problem
}

func (all *Manifests) addCRDs(m *manifest, isShipped bool) {
	for _, crd := range m.crds {
		if all.CRDs = append(all.CRDs, crd.Type); isShipped {
			all.Shipped = append(all.Shipped, crd)
		}
	}
}

// Manifests reads those of the project.
func (p *Project) Manifests() *Manifests {
	all := &Manifests{}
	var files, bundles []*manifest
	for _, name := range p.Files {
		if !isManifest(name) {
			continue
		}
		data, err := p.Read(name)
		if err != nil {
			all.Unread = append(all.Unread, Problem{File: name, Reason: "the file cannot be read: " + err.Error()})
			continue
		}
		m := parseManifest(name, data)
		if files = append(files, m); m.bundle != "" && len(m.roles) > 0 {
			bundles = append(bundles, m)
		}
	}
	var names []string
	groups := map[string][]*manifest{}
	for _, m := range files {
		name := p.installOf(m, bundles)
		if all.addCRDs(m, name != ""); name != "" && groups[name] == nil {
			names = append(names, name)
		}
		groups[name] = append(groups[name], m)
	}
	var shared []*manifest
	for _, m := range files {
		if m.library {
			shared = append(shared, groups[path.Dir(m.name)]...)
			delete(groups, path.Dir(m.name))
		}
	}
	builder := newKustomizer(p, files)
	for _, name := range names {
		if groups[name] == nil {
			continue
		} else if p.isChart(name) {
			groups[name] = append(groups[name], shared...)
		}
		for _, install := range builder.installs(newInstall(name, groups[name], p.isChart(name)), groups[name]) {
			if install.Module = p.ModuleOf(groups[name][0].name); len(install.Roles)+len(install.Unread) > 0 {
				all.Installs = append(all.Installs, install)
			}
		}
	}
	all.Unread = append(all.Unread, builder.unread...)
	return all
}

// Rendered reads files that together are one install.
func Rendered(files iter.Seq2[string, io.Reader]) (*Manifests, error) {
	all := &Manifests{}
	var parsed []*manifest
	var names []string
	for name, in := range files {
		data, err := readText(in)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", name, err)
		}
		m := parseManifest(name, data)
		if parsed = append(parsed, m); len(m.roles) > 0 {
			names = append(names, name)
		}
		all.addCRDs(m, true)
	}
	if install := newInstall(strings.Join(names, ", "), parsed, true); len(install.Roles)+len(install.Unread) > 0 {
		all.Installs = []*Install{install}
	} else if len(all.CRDs) == 0 {
		return nil, errors.New("the manifests have no role and no CustomResourceDefinition")
	}
	return all, nil
}

var (
	pastRelease = regexp.MustCompile(`(^|[/_.-])v?\d+\.\d+`)
	notShipped  = regexp.MustCompile(`^(docs?|hack|website|site|scripts|tools|benchmarks?)/|(^|/)(samples?|tests?|testing|legacy|archived?|deprecated)/`)
)

// installOf names the install of a file. It returns "" for a file that is not meant for today's code.
func (p *Project) installOf(m *manifest, bundles []*manifest) string {
	name, version, _ := strings.Cut(m.bundle, ".")
	isReplaced := m.bundle != "" && slices.ContainsFunc(bundles, func(other *manifest) bool {
		otherName, otherVersion, _ := strings.Cut(other.bundle, ".")
		return otherName == name && semver.Compare(otherVersion, version) > 0
	})
	module := cmp.Or(p.ModuleOf(m.name), ".")
	inModule := strings.TrimPrefix(m.name, module+"/")
	switch chart := p.above(m.name, "Chart.yaml"); {
	case isReplaced || pastRelease.MatchString(m.name) || notShipped.MatchString(m.name) || notShipped.MatchString(inModule):
		return ""
	case chart != "" && chart != ".":
		return chart
	case slices.ContainsFunc(bundles, func(other *manifest) bool { return path.Dir(other.name) == path.Dir(m.name) }):
		return path.Dir(m.name)
	case m.runs && len(m.roles) > 0 && len(m.bound) > 0:
		return m.name
	}
	top, _, _ := strings.Cut(path.Dir(inModule), "/")
	return path.Join(module, top)
}

func (p *Project) isChart(dir string) bool { return p.has(path.Join(dir, "Chart.yaml")) }

// newInstall takes files together. isWhole is whether nothing else is installed with them.
func newInstall(name string, files []*manifest, isWhole bool) *Install {
	install := &Install{Name: name}
	var includes []Problem
	for _, m := range files {
		includes, install.Unread = append(includes, m.includes...), append(install.Unread, m.broken...)
		if install.Images = append(install.Images, m.images...); m.elects {
			install.Elects = Allowed
		}
		install.IsBundle = install.IsBundle || m.bundle != "" && len(m.roles) > 0
		for _, bound := range m.bound {
			if rules := access.BuiltinRules(bound); rules != nil {
				install.Roles = append(install.Roles, &Role{File: m.name, Name: bound, Rules: rules, Builtin: true})
			}
			if bound == "admin" || bound == "edit" || bound == "view" { // Other roles add to these.
				install.Unread = append(install.Unread, Problem{File: m.name, Reason: "it binds the cluster's own role " + bound})
			}
		}
	}
	if slices.ContainsFunc(files, func(m *manifest) bool { return m.electionIsOff }) {
		install.Elects = min(install.Elects, Unsure)
	}
	install.Roles = append(rolesOf(files, isWhole && slices.ContainsFunc(files, func(m *manifest) bool { return m.runs })), install.Roles...)
	// The rules that a template includes are the chart's own, if it has any outside its roles.
	if !slices.ContainsFunc(install.Roles, func(role *Role) bool { return role.Name == "" }) {
		install.Unread = append(install.Unread, includes...)
	}
	size := func(role *Role) int {
		if role.Builtin {
			return 0
		}
		return len(role.Rules)
	}
	slices.SortStableFunc(install.Roles, func(a, b *Role) int { return size(b) - size(a) })
	return install
}

// rolesOf marks the roles that no binding names, and leaves out those of them that are for people. If the files
// bind no role at all, and do not have to, their bindings are taken to be elsewhere.
func rolesOf(files []*manifest, mustBind bool) (kept []*Role) {
	var roles []*Role
	var bound []string
	var bindings [][]byte
	aggregates := false
	for _, m := range files {
		roles, bound, aggregates = append(roles, m.roles...), append(bound, m.bound...), aggregates || m.aggregates
		bindings = append(bindings, slices.DeleteFunc(slices.Clone(m.rbac), func(doc []byte) bool {
			return !bytes.Contains(doc, []byte("roleRef")) || !bytes.Contains(doc, []byte("subjects"))
		})...)
	}
	isNamed := func(name string) bool {
		return slices.ContainsFunc(roles, func(role *Role) bool { return role.Name == name })
	}
	isUnsure := aggregates || !mustBind && !slices.ContainsFunc(bound, isNamed) ||
		slices.ContainsFunc(bound, func(name string) bool { return name == Templated || name == Templated+"_FILE" && !isNamed(name) })
	for _, role := range roles {
		if !role.inBundle && !slices.Contains(bound, role.Name) {
			if role.forUsers {
				continue
			}
			role = new(*role) // A library chart's role is in several installs.
			role.Unbound = !isUnsure && role.Name != "" && !slices.ContainsFunc(bindings, func(doc []byte) bool { return mayName(doc, role.Name) })
		} else if !isUnsure && isBoundAsOtherKind(role, files) {
			role = new(*role)
			role.Unbound = true
		}
		kept = append(kept, role)
	}
	return kept
}

// isBoundAsOtherKind reports whether each binding that names a Role asks for a ClusterRole, or the other way round.
// The API server stores such a binding, which grants nothing.
func isBoundAsOtherKind(role *Role, files []*manifest) bool {
	mayBind := func(r rbacv1.RoleRef) bool { return r.Name == role.Name && (r.Kind == "" || r.Kind == role.kind) }
	return role.kind != "" && !slices.ContainsFunc(files, func(m *manifest) bool {
		// A namesake of the other kind is as a rule the other branch of a template.
		hasNamesake := slices.ContainsFunc(m.roles, func(other *Role) bool { return other.Name == role.Name && other.kind != role.kind })
		return hasNamesake || slices.ContainsFunc(m.references, mayBind)
	})
}

// mayName reports whether the reference of a binding may name a role. A template can give it several names, or keep it from parsing.
func mayName(binding []byte, role string) bool {
	_, reference, _ := bytes.Cut(binding, []byte("roleRef"))
	reference, _, _ = bytes.Cut(reference, []byte("subjects"))
	words := strings.FieldsFunc(string(reference), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',{}`, r) })
	plain := strings.NewReplacer(Templated+"_FILE", "", Templated, "")
	isMade := func(name string) bool { return strings.Contains(name, Templated) }
	return slices.ContainsFunc(words, func(word string) bool {
		return word == role || isMade(word) && isMade(role) && plain.Replace(word) == plain.Replace(role) ||
			isMade(word) != isMade(role) && (strings.HasSuffix(role, plain.Replace(word)) || strings.HasSuffix(word, plain.Replace(role)))
	})
}
