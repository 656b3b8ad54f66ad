package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/lint"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// Source is an operator's Go source and the manifests that it ships, as read. It is never built or run.
type Source struct {
	source lint.Source
	folder string // below the root
	// outside is a folder of the repository that may have installs, and is not in the module. It may be empty.
	outside string
}

// SourceOptions adjusts [ReadSource].
type SourceOptions struct {
	// Manifests yields rendered YAML or JSON, each with a name for findings to cite. If it has roles,
	// they replace those in the folder. Its CustomResourceDefinitions are added to the folder's.
	Manifests iter.Seq2[string, io.Reader]
	// ModuleCache is the folder of Go's module cache, from which the kinds of other modules are read. It may be empty.
	ModuleCache string
	// Only narrows the report to some files and folders, given as paths below the folder that is read.
	Only []string
}

// ReadSource reads the operator in a folder. If that is inside a Go module, all of the module is
// read, and only the folder is reported on. A file that cannot be read is unchecked, and no error.
func ReadSource(dir string, opts SourceOptions) (*Source, error) {
	root, below, err := moduleRoot(dir)
	if err != nil {
		return nil, err
	}
	p, err := project.Open(os.DirFS(root), below)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", dir, err)
	}
	shipped := p.Manifests()
	s := lint.Source{
		Installs: shipped.Installs, CRDs: shipped.Shipped, ModuleOf: p.ModuleOf, Covers: covering(below, opts.Only),
		Path: func(file string) string { return filepath.Join(root, file) },
	}
	hints := gosource.Hints{CRDs: shipped.CRDs}
	if opts.Manifests != nil {
		given, err := project.Rendered(opts.Manifests)
		if err != nil {
			return nil, err
		}
		s.CRDs = append(s.CRDs, given.Shipped...)
		if hints.CRDs = append(hints.CRDs, given.CRDs...); len(given.Installs) > 0 {
			s.Installs, s.Rendered = given.Installs, true
		}
	}
	if opts.ModuleCache != "" {
		hints.ModuleCache = os.DirFS(opts.ModuleCache)
	}
	hints.Resources = resourcesOf(s.Installs)
	s.Program = gosource.Read(p, hints)
	for _, problem := range slices.Concat(p.Unread, shipped.Unread) {
		s.Gaps = append(s.Gaps, gosource.Gap{Position: gosource.Position{File: problem.File, Line: problem.Line}, Reason: problem.Reason})
	}
	return &Source{s, below, chartsOutside(root)}, nil
}

// chartsOutside returns "" unless the module is a part of a repository that has a folder for charts.
func chartsOutside(root string) string {
	const deepest = 4
	exists := func(name ...string) bool {
		_, err := os.Stat(filepath.Join(name...))
		return err == nil
	}
	dir := root
	for i := 0; i < deepest && !exists(dir, ".git"); i++ {
		dir = filepath.Join(dir, "..")
		for _, name := range []string{"charts", "helm", "deploy"} {
			if exists(dir, name) {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}

func covering(folder string, only []string) func(file string) bool {
	if len(only) == 0 {
		only = []string{"."}
	}
	return func(file string) bool {
		return slices.ContainsFunc(only, func(part string) bool {
			part = path.Join(folder, filepath.ToSlash(part))
			return part == "." || strings.HasPrefix(file+"/", part+"/")
		})
	}
}

// moduleRoot returns the folder of the go.mod that dir is under, or else dir, and the path from there to dir.
func moduleRoot(dir string) (root, below string, err error) {
	if info, err := os.Stat(dir); err != nil {
		return "", "", err
	} else if !info.IsDir() {
		return "", "", &fs.PathError{Op: "read", Path: dir, Err: fmt.Errorf("it is a file. Name the operator's folder, such as %s", filepath.Dir(dir))}
	}
	absolute, err := filepath.Abs(dir)
	root, below = dir, "."
	for at := absolute; err == nil && at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, "go.mod")); err == nil {
			return root, filepath.ToSlash(below), nil
		}
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil || filepath.Base(at) == "testdata" {
			break
		}
		root, below = filepath.Join(root, ".."), filepath.Join(filepath.Base(at), below)
	}
	return dir, ".", err
}

func resourcesOf(installs []*project.Install) (all []schema.GroupResource) {
	for _, install := range installs {
		for _, role := range install.Roles {
			for _, rule := range role.Rules {
				for _, group := range rule.APIGroups {
					for _, resource := range rule.Resources {
						all = append(all, schema.GroupResource{Group: group, Resource: resource})
					}
				}
			}
		}
	}
	return all
}

// describe tells a pass what the caller has not, and returns what is wrong in the source.
func (s *Source) describe(ctx context.Context, p *analysis.Pass) []analysis.Finding {
	p.Release = cmp.Or(p.Release, enqueue.Release(s.source.Release))
	if p.StaticMapper == nil && slices.ContainsFunc(s.source.Mappers, func(m gosource.Mapper) bool { return m.Call == "NewDiscoveryRESTMapper" }) {
		p.StaticMapper = new(true)
	}
	if p.Wiring == nil {
		p.Wirings = lint.Wirings(p, s.source)
	}
	alone, results := analysis.NewPass(ctx, nil, analysis.Options{})
	lint.Run(alone, s.source)
	return results.Findings()
}
