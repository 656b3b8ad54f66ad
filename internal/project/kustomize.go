package project

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// This file renders the roles of a kustomization. The library gets a copy in memory that has only roles, bindings and
// their patches. So it is quick, and has no address to fetch and no plugin to run.

type kustomizer struct {
	project *Project
	files   map[string]*manifest
	layers  map[string]*layer // by folder
	memory  filesys.FileSystem
	// unread has the kustomizations whose roles are not known.
	unread []Problem
}

// layer is one kustomization.
type layer struct {
	types.Kustomization
	file string
	// isPart is whether another takes it in.
	isPart bool
	// The rest is set when it is copied, and covers its parts too.
	copied, runs bool
	unread       []Problem
}

func newKustomizer(p *Project, files []*manifest) *kustomizer {
	k := &kustomizer{project: p, files: map[string]*manifest{}, layers: map[string]*layer{}, memory: filesys.MakeFsInMemory()}
	for _, m := range files {
		if k.files[m.name] = m; !strings.HasPrefix(path.Base(m.name), "kustomization.y") {
			continue
		}
		l := &layer{file: m.name}
		if data, err := p.Read(m.name); err == nil && yaml.Unmarshal(data, &l.Kustomization) == nil {
			l.FixKustomization()
			k.layers[path.Dir(m.name)] = l
		}
	}
	for dir, l := range k.layers {
		for _, entry := range slices.Concat(l.Resources, l.Components) {
			if part := k.layers[path.Join(dir, entry)]; part != nil && path.Base(entry) != "default" && !forDevelopers.MatchString(dir) {
				part.isPart = true
			}
		}
	}
	return k
}

var forDevelopers = regexp.MustCompile(`(^|[/_-])(dev|develop\w*|debug|e2e|ci|local|kind|tilt|tests?|testing|samples?|examples?|hack|scorecard)($|[/_-])`)

// installs returns one for each kustomization among the files that installs a workload with roles of its own.
// If there is none, or one does not render, it returns pooled, which has the roles of all the files.
func (k *kustomizer) installs(pooled *Install, files []*manifest) (all []*Install) {
	var roots []string
	var problems []Problem
	for _, m := range files {
		dir := path.Dir(m.name)
		if l := k.layers[dir]; l != nil && l.file == m.name && !l.isPart && l.Kind != types.ComponentKind && !forDevelopers.MatchString(dir) {
			roots = append(roots, dir)
		}
	}
	notDefault := func(dir string) bool { return path.Base(dir) != "default" }
	for _, dir := range slices.Concat(slices.DeleteFunc(slices.Clone(roots), notDefault), slices.DeleteFunc(roots, func(dir string) bool { return !notDefault(dir) })) {
		l := k.copy(dir)
		if !l.runs {
			continue
		}
		rendered, err := k.render(dir)
		if err != nil {
			return []*Install{pooled}
		}
		install := newInstall(dir, append(rendered, &manifest{runs: true}), true)
		if !notDefault(dir) {
			problems = append(l.unread, Problem{File: l.file, Reason: "the kustomization leaves out the largest role of its folder"})
		} else if problems == nil {
			problems = l.unread
		}
		install.Images, install.Elects, install.Unread = pooled.Images, pooled.Elects, append(install.Unread, l.unread...)
		if len(install.Roles) > 0 && !slices.ContainsFunc(all, install.grantsTheSame) {
			all = append(all, install)
		}
	}
	// The largest role may be applied by other means.
	isUsed := func(install *Install) bool {
		return slices.ContainsFunc(install.Roles, func(role *Role) bool {
			isVersionOfIt := !role.Builtin && !role.isForElection() && 4*len(role.Rules) >= 3*len(pooled.Roles[0].Rules)
			return role.File == pooled.Roles[0].File || isVersionOfIt
		})
	}
	if len(pooled.Roles) == 0 || !slices.ContainsFunc(all, isUsed) {
		if len(problems) > 1 || len(problems) == 1 && len(pooled.Roles) > 0 {
			k.unread = append(k.unread, Problem{File: problems[0].File, Reason: strings.TrimSuffix(problems[0].Reason, ",")})
		}
		return []*Install{pooled}
	}
	main := all[slices.IndexFunc(all, isUsed)]
	for _, install := range all {
		install.Variant = install != main
	}
	main.Name = pooled.Name
	return all
}

func (i *Install) grantsTheSame(other *Install) bool {
	set := func(install *Install) map[Permission]bool {
		all := map[Permission]bool{}
		for _, role := range install.Roles {
			for _, p := range Permissions(role.Rules...) {
				p.ClusterScoped = !role.Namespaced
				all[p] = true
			}
		}
		return all
	}
	return maps.Equal(set(i), set(other))
}

var rbacKind = regexp.MustCompile(`(?m)(^|[{,] *)"?kind"?: *["']?(Cluster)?Role(Binding)?\b`)

// copy puts what concerns roles into memory.
func (k *kustomizer) copy(dir string) *layer {
	l := k.layers[dir]
	if l.copied {
		return l
	}
	l.copied = true
	small := types.Kustomization{
		TypeMeta: l.TypeMeta, NamePrefix: l.NamePrefix, NameSuffix: l.NameSuffix, Namespace: l.Namespace, BuildMetadata: []string{types.OriginAnnotations},
		Resources: k.copyParts(dir, l.Resources), Components: k.copyParts(dir, l.Components), Patches: k.rolePatches(dir),
	}
	data, _ := yaml.Marshal(small) // It has only strings.
	_ = k.memory.WriteFile("/"+path.Join(dir, "kustomization.yaml"), data)
	return l
}

func (k *kustomizer) copyParts(dir string, entries []string) (kept []string) {
	l := k.layers[dir]
	for _, entry := range entries {
		name := path.Join(dir, entry)
		switch m := k.files[name]; {
		case k.layers[name] != nil:
			part := k.copy(name)
			l.runs, l.unread, kept = l.runs || part.runs, append(l.unread, part.unread...), append(kept, "./"+path.Clean(entry))
		case m != nil:
			if l.runs = l.runs || m.runs; m.rbac != nil {
				_ = k.memory.WriteFile("/"+name, bytes.Join(m.rbac, []byte("\n---\n")))
				kept = append(kept, "./"+path.Clean(entry))
			}
		case !strings.Contains(entry, "crd") && (strings.Contains(entry, "//") || strings.Contains(entry, "role") || strings.Contains(entry, "rbac")):
			l.unread = append(l.unread, Problem{File: l.file, Reason: "a kustomization takes in " + path.Base(entry) + ", which is not among the files,"})
		}
	}
	return kept
}

// rolePatches returns them inline, in whichever of the three forms they were given.
func (k *kustomizer) rolePatches(dir string) (kept []types.Patch) {
	l := k.layers[dir]
	patches := slices.Concat(l.Patches, l.PatchesJson6902) //nolint:staticcheck // Operators still use the old fields.
	for _, merge := range l.PatchesStrategicMerge {        //nolint:staticcheck // As above.
		patches = append(patches, types.Patch{Path: string(merge), Patch: string(merge)})
	}
	for _, patch := range patches {
		content := []byte(patch.Patch)
		if name := path.Join(dir, patch.Path); k.files[name] != nil {
			content, _ = k.project.Read(name) // It has been read before.
		}
		for _, doc := range splitDocuments(content) {
			if patch.Target == nil && rbacKind.Match(doc) || patch.Target != nil && strings.Contains(patch.Target.Kind, "Role") {
				kept = append(kept, types.Patch{Patch: string(doc), Target: patch.Target, Options: patch.Options})
			}
		}
	}
	return kept
}

// render returns a manifest for each object. A role keeps the file and the line of the one that it was made from.
func (k *kustomizer) render(dir string) (rendered []*manifest, err error) {
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	objects, err := krusty.MakeKustomizer(options).Run(k.memory, path.Join("/", dir))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	for _, o := range objects.Resources() {
		origin, errOfOrigin := o.GetOrigin()
		data, err := o.AsYAML()
		if err = cmp.Or(errOfOrigin, err); err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		m := parseManifest(path.Join(dir, cmp.Or(origin, &resource.Origin{}).Path), data)
		for _, role := range m.roles {
			for _, source := range cmp.Or(k.files[m.name], m).roles {
				if strings.Contains(role.Name, source.Name) {
					role.Line = source.Line
				}
			}
		}
		rendered = append(rendered, m)
	}
	return rendered, nil
}
