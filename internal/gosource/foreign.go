package gosource

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	gomodule "golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// isKind reports whether a struct embeds what every object has.
func (d *typeDecl) isKind() bool {
	syntax, ok := d.Type.(*ast.StructType)
	embeds := func(name string) bool {
		return slices.ContainsFunc(syntax.Fields.List, func(f *ast.Field) bool {
			_, isPointer := f.Type.(*ast.StarExpr)
			return f.Names == nil && !isPointer && baseName(f.Type) == name
		})
	}
	return ok && embeds("TypeMeta") && embeds("ObjectMeta")
}

// finishKinds lists the kinds, and names those of other modules that the facts use.
func (in *interpreter) finishKinds() {
	p, used := in.program, map[*Kind]bool{}
	for _, c := range p.Controllers {
		used[c.For] = true
		for _, w := range c.Watches {
			used[w.Kind] = true
		}
	}
	for _, r := range p.References {
		used[r.Owner], used[r.Dependent] = true, true
	}
	for _, call := range p.Calls {
		used[call.Kind] = true
	}
	resources := slices.Clone(in.hints.Resources)
	for _, m := range p.Markers {
		for _, group := range m.Groups {
			for _, resource := range m.Resources {
				resources = append(resources, schema.GroupResource{Group: group, Resource: resource})
			}
		}
	}
	dependencies := map[string]*goPackage{}
	for _, key := range slices.SortedFunc(maps.Keys(in.kinds), func(a, b typeKey) int { return cmp.Or(cmp.Compare(a.pkg, b.pkg), cmp.Compare(a.name, b.name)) }) {
		k := in.kinds[key]
		pkg, isForeign := in.foreign[k]
		if isForeign && !used[k] {
			continue
		}
		if p.Kinds = append(p.Kinds, k); !isForeign {
			continue
		}
		if dependencies[pkg] == nil {
			dependencies[pkg] = in.readDependency(pkg)
		}
		if d := dependencies[pkg]; d.types[k.Kind] != nil {
			k.Group, k.GroupKnown = d.group, d.group != ""
			k.applyMarkers(d.types[k.Kind].markers)
		}
		if !k.GroupKnown {
			k.applyWellKnown(pkg)
		}
		if in.applyCRD(k); !k.GroupKnown {
			k.Group, k.GroupKnown = in.groupByRoles(k, pkg, resources)
		}
	}
}

// groupByRoles returns the group in which the project's roles name a resource. Of several, it takes
// the one that the import path names.
func (in *interpreter) groupByRoles(k *Kind, pkg string, resources []schema.GroupResource) (string, bool) {
	var groups, named []string
	for _, r := range resources {
		label, _, _ := strings.Cut(r.Group, ".")
		isNamed := strings.Contains(strings.ReplaceAll(pkg, "-", ""), strings.ReplaceAll(label, "-", ""))
		covers := r.Resource == k.Resource || r.Resource == "*" && strings.Contains(pkg, "/"+label+"/")
		if !covers || !strings.Contains(r.Group, ".") || in.kinds[typeKey{r.Group, k.Kind}] != nil || slices.Contains(groups, r.Group) {
			continue
		}
		if groups = append(groups, r.Group); isNamed {
			named = append(named, r.Group)
		}
	}
	if len(named) == 1 {
		return named[0], true
	}
	if len(groups) == 1 {
		return groups[0], true
	}
	return "", false
}

// readDependency parses the declarations of a package in vendor or in the module cache. It is empty if neither has it.
func (in *interpreter) readDependency(importPath string) *goPackage {
	pkg := newPackage(importPath, "")
	fsys, dir := in.fsys, "vendor/"+importPath
	if _, err := fs.Stat(fsys, dir); err != nil && in.hints.ModuleCache != nil {
		fsys, dir = in.hints.ModuleCache, in.cachedDir(importPath)
	}
	entries, _ := fs.ReadDir(fsys, dir) // The kind stays unknown, and the rules say so.
	for _, entry := range entries {
		name := entry.Name()
		if path.Ext(name) != ".go" || strings.Contains(name, "generated") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		data, _ := fs.ReadFile(fsys, path.Join(dir, name))
		if syntax, err := parser.ParseFile(token.NewFileSet(), name, data, parser.ParseComments|parser.SkipObjectResolution); err == nil {
			(&goFile{pkg: pkg}).declare(syntax)
		}
	}
	return pkg
}

// cachedDir returns where the module cache would have a package.
func (in *interpreter) cachedDir(importPath string) (dir string) {
	longest := 0
	for _, m := range in.modules {
		for _, r := range m.file.Require {
			rest, ok := strings.CutPrefix(importPath+"/", r.Mod.Path+"/")
			if escaped, err := gomodule.EscapePath(r.Mod.Path); ok && err == nil && len(r.Mod.Path) > longest {
				dir, longest = path.Join(escaped+"@"+r.Mod.Version, rest), len(r.Mod.Path)
			}
		}
	}
	return dir
}
