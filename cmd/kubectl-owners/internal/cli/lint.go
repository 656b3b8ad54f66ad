package cli

import (
	"cmp"
	"context"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/dump"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/markers"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

type lintFlags struct {
	output    outputFlags
	manifests []string
	ignore    []string
	fix       bool
}

func newLint(a *app) *cobra.Command {
	var f lintFlags
	cmd := &cobra.Command{
		Use:   "lint [PATH]...",
		Short: "Find these faults in an operator's Go source and roles",
		Long: `Find faults of ownership and reconciliation in an operator's Go source, and in
the roles that it ships: markers, YAML, kustomize, Helm charts and OLM bundles.

It needs no cluster and no Go toolchain, and never builds or runs the operator.
A PATH is a folder, a file or ./... Its whole module is read in any case.
To silence one finding, put "// owners:ignore RULE" on its line or above it.`,
		Example: `  kubectl owners lint
  kubectl owners lint ./... --fix
  helm template ./chart | kubectl owners lint -f -`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	cmd.Flags().StringSliceVarP(&f.manifests, "filename", "f", nil, "Rendered manifests, whose roles replace those of the project; - is standard input")
	cmd.Flags().BoolVar(&f.fix, "fix", false, "Add the missing RBAC markers to the Go files, and change nothing else")
	cmd.MarkFlagsMutuallyExclusive("fix", "filename")
	f.output.addForCI(cmd)
	addIgnore(cmd, &f.ignore)
	return cmd
}

func (f *lintFlags) run(ctx context.Context, a *app, paths []string) error {
	if err := cmp.Or(checkIgnored(f.ignore), f.output.prepare()); err != nil {
		return err
	}
	report, err := f.lint(ctx, a, paths)
	if err == nil && f.fix {
		report, err = f.addMarkers(ctx, a, paths, report)
	}
	if err != nil {
		return err
	}
	return f.output.print(a, report, render.Lint)
}

func (f *lintFlags) lint(ctx context.Context, a *app, paths []string) (*diagnose.Report, error) {
	dir, only, err := commonFolder(paths)
	if err != nil {
		return nil, err
	}
	source, err := readSource(a, dir, f.manifests, only...)
	if err != nil {
		return nil, err
	}
	report, err := diagnose.Lint(ctx, source, diagnose.Options{Ignore: f.ignore})
	if err == nil {
		f.output.hideKnown(report)
	}
	return report, err
}

// addMarkers returns the report on the files as they are afterwards.
func (f *lintFlags) addMarkers(ctx context.Context, a *app, paths []string, before *diagnose.Report) (*diagnose.Report, error) {
	added, err := markers.Add(before.Findings)
	if err != nil || len(added) == 0 {
		a.notes = append(a.notes, "No finding asks for a new marker, so no file was changed.")
		return before, err
	}
	for _, m := range added {
		_, _ = fmt.Fprintf(a.ErrOut, "Added to %s: %s\n", text.Safe(m.File), text.Safe(m.Marker))
	}
	a.notes = append(a.notes, "Added "+text.Count(len(added), "marker")+". Review the change, and run make manifests.")
	return f.lint(ctx, a, paths)
}

// commonFolder returns the deepest folder that has all the paths, and each path from there.
func commonFolder(paths []string) (dir string, below []string, err error) {
	if len(paths) == 0 {
		return ".", nil, nil
	}
	absolute := make([]string, len(paths))
	for i, path := range paths {
		path = filepath.Clean(strings.TrimSuffix(path, "..."))
		info, err := os.Stat(path)
		if err == nil {
			absolute[i], err = filepath.Abs(path)
		}
		if err != nil {
			return "", nil, err
		}
		if i == 0 && info.IsDir() {
			dir = path
		} else if i == 0 {
			dir = filepath.Dir(path)
		}
	}
	for ; ; dir = filepath.Join(dir, "..") {
		top, err := filepath.Abs(dir)
		below = make([]string, len(paths))
		for i := 0; i < len(paths) && err == nil; i++ {
			below[i], err = filepath.Rel(top, absolute[i])
		}
		if err != nil || !slices.ContainsFunc(below, func(path string) bool { return !filepath.IsLocal(path) }) {
			return dir, below, err
		}
	}
}

func readSource(a *app, dir string, manifests []string, only ...string) (*diagnose.Source, error) {
	opts := diagnose.SourceOptions{ModuleCache: os.Getenv("GOMODCACHE"), Only: only}
	if roots := filepath.SplitList(build.Default.GOPATH); len(roots) > 0 {
		opts.ModuleCache = cmp.Or(opts.ModuleCache, filepath.Join(roots[0], "pkg", "mod"))
	}
	if len(manifests) > 0 {
		opts.Manifests = dump.Manifests(manifests, a.In)
	}
	defer a.startProgress("reading the source", unknownTotal).stop()
	return diagnose.ReadSource(dir, opts)
}
