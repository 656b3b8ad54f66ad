package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

type reconcileFlags struct {
	input      inputFlags
	output     outputFlags
	controller controllerFlags
	event      string
	trigger    diagnose.Trigger
	ignore     []string
}

func newSimulateReconcile(a *app) *cobra.Command {
	var f reconcileFlags
	cmd := &cobra.Command{
		Use:   "reconcile TYPE/NAME",
		Short: "Show which reconciles an event on an object triggers, or why none",
		Long: `Follow an event on an object through predicate, handler and mapper to the
reconcile request, and see whether a Get of that request finds the owner.

Without --source or --wiring, the controller is assumed to call Owns for the
object's type.`,
		Example: `  # The controller does not react to this object
  kubectl owners simulate reconcile configmap/settings -n shop

  # With the controller's own release and watches
  kubectl owners simulate reconcile configmap/settings -n shop --source .`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(a, cmd)
	f.output.add(cmd)
	f.output.addFailOn(cmd)
	f.controller.add(cmd)
	addIgnore(cmd, &f.ignore)
	addChoice(cmd, &f.event, "event", "", "What happens to the object", "update", "create", "delete")
	cmd.Flags().StringVar(&f.trigger.OwnerType, "owner-type", "", "The type that the controller reconciles; by default, each owner's")
	cmd.Flags().BoolVar(&f.trigger.MatchEveryOwner, "match-every-owner", false, "Follow every reference, not only the controller reference")
	return cmd
}

func (f *reconcileFlags) run(ctx context.Context, a *app, args []string) error {
	targets, err := oneTarget(args)
	if err := cmp.Or(err, checkIgnored(f.ignore), f.input.needFiles()); err != nil {
		return err
	}
	opts, err := f.controller.options(a)
	if err != nil {
		return err
	}
	in, err := f.input.open(ctx, a, f.controller.depth())
	if err != nil {
		return err
	}
	in.query.Targets, in.query.Direction = targets, graph.Up
	g, err := in.load(ctx, in.query)
	if err != nil {
		return err
	}
	if err := f.controller.checkTypes(g.Catalog); err != nil {
		return err
	}
	opts.Ignore, f.trigger.Event = f.ignore, diagnose.EventType(f.event)
	report, err := diagnose.SimulateReconcile(ctx, public(g), f.trigger, opts)
	if err != nil {
		return err
	}
	return f.output.print(a, report, render.Reconcile(f.event))
}
