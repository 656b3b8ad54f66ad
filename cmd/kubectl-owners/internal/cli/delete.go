package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

type deleteFlags struct {
	input   inputFlags
	output  outputFlags
	cascade string
}

func newSimulateDelete(a *app) *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete TYPE/NAME",
		Short: "Show what deleting an object would delete, hold, keep and leak",
		Long: `Show what the garbage collector would do if the object were deleted. Nothing is
deleted.

Each object is deleted, held (it stays terminating), kept, or leaked (it stays
because an owner reference cannot be resolved). An outcome that depends on the
timing of the garbage collector is marked racy.`,
		Example: `  kubectl owners simulate delete deployment/web -n shop
  kubectl owners simulate delete namespace/shop
  kubectl owners simulate delete database/orders -n shop --cascade foreground`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(a, cmd)
	f.output.add(cmd)
	addChoice(cmd, &f.cascade, "cascade", "", "The deletion's policy, as in kubectl delete", "background", "foreground", "orphan")
	return cmd
}

func (f *deleteFlags) run(ctx context.Context, a *app, args []string) error {
	targets, err := oneTarget(args)
	if err := cmp.Or(err, f.input.needFiles()); err != nil {
		return err
	}
	in, err := f.input.open(ctx, a, object.Summary)
	if err != nil {
		return err
	}
	in.query.Targets, in.query.Contents = targets, true
	g, err := in.load(ctx, in.query)
	if err != nil {
		return err
	}
	policy := metav1.DeletionPropagation(strings.ToUpper(f.cascade[:1]) + f.cascade[1:])
	report, err := diagnose.SimulateDelete(ctx, public(g), policy, diagnose.Options{})
	if err != nil {
		return err
	}
	return f.output.print(a, report, render.Deletion(f.cascade))
}
