package cli

import (
	"cmp"
	"context"
	"go/build"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/dump"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

type lintFlags struct {
	output    outputFlags
	manifests []string
	ignore    []string
}

func newLint(a *app) *cobra.Command {
	var f lintFlags
	cmd := &cobra.Command{
		Use:   "lint [DIR]",
		Short: "Find these faults in an operator's Go source and roles",
		Long: `Find faults of ownership and reconciliation in an operator's Go source, and in
the roles that it ships: markers, YAML, kustomize, Helm charts and OLM bundles.

It needs no cluster and no Go toolchain, and never builds or runs the operator.
To silence one finding, put "// owners:ignore RULE" on its line or above it.`,
		Example: `  kubectl owners lint
  helm template ./chart | kubectl owners lint -f -`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, append(args, ".")[0]) },
	}
	cmd.Flags().StringSliceVarP(&f.manifests, "filename", "f", nil, "Rendered manifests, whose roles replace those in DIR; - is standard input")
	f.output.addForCI(cmd)
	addIgnore(cmd, &f.ignore)
	return cmd
}

func (f *lintFlags) run(ctx context.Context, a *app, dir string) error {
	if err := cmp.Or(checkIgnored(f.ignore), f.output.prepare()); err != nil {
		return err
	}
	source, err := readSource(a, dir, f.manifests)
	if err != nil {
		return err
	}
	report, err := diagnose.Lint(ctx, source, diagnose.Options{Ignore: f.ignore})
	if err != nil {
		return err
	}
	f.output.hideKnown(report)
	return f.output.print(a, report, render.Lint)
}

func readSource(a *app, dir string, manifests []string) (*diagnose.Source, error) {
	opts := diagnose.SourceOptions{ModuleCache: os.Getenv("GOMODCACHE")}
	if roots := filepath.SplitList(build.Default.GOPATH); len(roots) > 0 {
		opts.ModuleCache = cmp.Or(opts.ModuleCache, filepath.Join(roots[0], "pkg", "mod"))
	}
	if len(manifests) > 0 {
		opts.Manifests = dump.Manifests(manifests, a.In)
	}
	defer a.startProgress("reading the source", unknownTotal).stop()
	return diagnose.ReadSource(dir, opts)
}
