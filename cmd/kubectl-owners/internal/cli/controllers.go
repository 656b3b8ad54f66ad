package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

type controllersFlags struct {
	input     inputFlags
	output    outputFlags
	noPodLogs bool
}

func addNoPodLogs(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "no-pod-logs", false, "Do not read the logs of a controller's Pods")
}

func newControllers(a *app) *cobra.Command {
	var f controllersFlags
	cmd := &cobra.Command{
		Use:   "controllers [TYPE]...",
		Short: "List each custom kind with its controller, and say if that runs",
		Long: `List each custom kind, the workload that reconciles it, and whether that works.

No field says who reconciles a kind, so it is found by signs: roles that name
the kind, the names of workloads, and their logs. -o wide shows the signs.`,
		Example: `  kubectl owners controllers
  kubectl owners controllers certificates -o wide`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(a, cmd)
	f.output.add(cmd)
	f.output.addFailOn(cmd)
	addNoPodLogs(cmd, &f.noPodLogs)
	return cmd
}

func (f *controllersFlags) run(ctx context.Context, a *app, types []string) error {
	if err := f.input.needFiles(); err != nil {
		return err
	}
	in, err := f.input.open(ctx, a, object.Summary)
	if err != nil {
		return err
	}
	a.unusedIf(true, f.input.flags, "controllers are always looked for in all namespaces", "namespace")
	g, err := in.load(ctx, graph.Query{NoSweep: true, Filter: in.query.Filter})
	if err != nil {
		return err
	}
	searching := a.startProgress("finding controllers", unknownTotal)
	report, err := diagnose.Controllers(ctx, public(g), types, diagnose.Options{NoPodLogs: f.noPodLogs, KubectlFlags: a.kubectlFlags()})
	if searching.stop(); err != nil {
		return err
	}
	return f.output.print(a, report, render.Controllers)
}
