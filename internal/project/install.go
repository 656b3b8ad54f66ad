package project

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Install is one way to install something: a chart, an OLM bundle, a file that has a workload and its
// roles, or the rest of a top-level folder. Its roles are taken together.
type Install struct {
	Name  string
	Roles []*Role
	// Unread says why it may grant more than Roles.
	Unread []Problem
}

// Manifests is what the manifests of a project hold.
type Manifests struct {
	Installs []*Install
	CRDs     []kinds.Type
	// Unread holds the files that could not be read at all.
	Unread []Problem
}

// Manifests reads those of the project.
func (p *Project) Manifests() *Manifests {
	all := &Manifests{}
	var files []*manifest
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
		files, all.CRDs = append(files, m), append(all.CRDs, m.crds...)
	}
	var names []string
	groups := map[string][]*manifest{}
	for _, m := range files {
		if len(m.roles)+len(m.bound)+len(m.broken)+len(m.includes) == 0 {
			continue
		}
		if name := p.installOf(m, files); name != "" {
			if groups[name] == nil {
				names = append(names, name)
			}
			groups[name] = append(groups[name], m)
		}
	}
	var shared []*manifest
	for _, m := range files {
		if m.library {
			shared = append(shared, groups[path.Dir(m.name)]...)
			delete(groups, path.Dir(m.name))
		}
	}
	for _, name := range names {
		if groups[name] != nil && p.isChart(name) {
			groups[name] = append(groups[name], shared...)
		}
		if install := newInstall(name, groups[name]); len(install.Roles)+len(install.Unread) > 0 {
			all.Installs = append(all.Installs, install)
		}
	}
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
		parsed, all.CRDs = append(parsed, m), append(all.CRDs, m.crds...)
		if len(m.roles) > 0 {
			names = append(names, name)
		}
	}
	if install := newInstall(strings.Join(names, ", "), parsed); len(install.Roles)+len(install.Unread) > 0 {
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
func (p *Project) installOf(m *manifest, all []*manifest) string {
	if m.bundle != "" {
		name, version, _ := strings.Cut(m.bundle, ".")
		if slices.ContainsFunc(all, func(other *manifest) bool {
			otherName, otherVersion, _ := strings.Cut(other.bundle, ".")
			return otherName == name && len(other.roles) > 0 && semver.Compare(otherVersion, version) > 0
		}) {
			return ""
		}
	}
	if pastRelease.MatchString(m.name) || notShipped.MatchString(m.name) {
		return ""
	}
	for dir := path.Dir(m.name); dir != "."; dir = path.Dir(dir) {
		if p.isChart(dir) {
			return dir
		}
	}
	if slices.ContainsFunc(all, func(other *manifest) bool {
		return other.bundle != "" && len(other.roles) > 0 && path.Dir(other.name) == path.Dir(m.name)
	}) {
		return path.Dir(m.name)
	}
	if m.runs && len(m.roles) > 0 && len(m.bound) > 0 {
		return m.name
	}
	top, _, _ := strings.Cut(path.Dir(m.name), "/")
	return top
}

func (p *Project) isChart(dir string) bool {
	_, found := slices.BinarySearch(p.Files, path.Join(dir, "Chart.yaml"))
	return found
}

func newInstall(name string, files []*manifest) *Install {
	install := &Install{Name: name}
	var bound []string
	var includes []Problem
	hasFragments := false
	for _, m := range files {
		bound, includes, install.Unread = append(bound, m.bound...), append(includes, m.includes...), append(install.Unread, m.broken...)
	}
	for _, m := range files {
		for _, role := range m.roles {
			if !role.forUsers || slices.Contains(bound, role.Name) {
				install.Roles, hasFragments = append(install.Roles, role), hasFragments || role.Name == ""
			}
		}
		for _, builtin := range m.bound {
			switch builtin {
			case "cluster-admin":
				every := []string{rbacv1.ResourceAll}
				install.Roles = append(install.Roles, &Role{File: m.name, Name: builtin, Rules: []rbacv1.PolicyRule{{APIGroups: every, Resources: every, Verbs: every}}})
			case "admin", "edit", "view":
				install.Unread = append(install.Unread, Problem{File: m.name, Reason: "it binds the cluster's own role " + builtin})
			}
		}
	}
	// The rules that a template includes are the chart's own, if it has any outside its roles.
	if !hasFragments {
		install.Unread = append(install.Unread, includes...)
	}
	slices.SortStableFunc(install.Roles, func(a, b *Role) int { return cmp.Compare(len(b.Rules), len(a.Rules)) })
	return install
}
