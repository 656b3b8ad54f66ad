package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/tree"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

type treeFlags struct {
	input     inputFlags
	output    outputFlags
	direction string
	links     bool
	options   tree.Options
	columns   render.Columns
}

func newTree(a *app) *cobra.Command {
	var f treeFlags
	cmd := &cobra.Command{
		Use:   "tree TYPE/NAME",
		Short: "Draw an object's owners and dependents, and broken references",
		Long: `Draw an object's owners above it and its dependents below.

REF shows whether a reference is the controller (ctrl), and whether it blocks a
foreground deletion (block). The dependents of a namespaced object are looked
for in its namespace and at the cluster scope. A dependent in another namespace
is a fault: -A, or diagnose, finds those too.`,
		Example: `  kubectl owners tree deployment/web -n shop
  kubectl owners tree deployment/web -n shop --condition-types Available -L app
  kubectl owners tree deployment/web -n shop -o dot | dot -Tsvg > web.svg`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(a, cmd)
	f.output.add(cmd, "dot", "mermaid")
	addDirection(cmd, &f.direction)
	flags := cmd.Flags()
	flags.IntVar(&f.options.Depth, "depth", 0, "Most levels to draw in each direction; 0 for all")
	flags.StringSliceVar(&f.options.ConditionTypes, "condition-types", []string{"Ready"}, "Conditions that count as readiness; the first that an object has is shown")
	flags.StringSliceVarP(&f.columns.Labels, "label-columns", "L", nil, "Labels to show as columns")
	flags.BoolVar(&f.links, "links", false, "Also draw what is related but not owned: volumes, tokens, Endpoints, the Pods on a Node, and what needs or is needed by an object")
	flags.BoolVar(&f.columns.AllLabels, "show-labels", false, "Show all labels")
	return cmd
}

func (f *treeFlags) run(ctx context.Context, a *app, args []string) error {
	targets, err := oneTarget(args)
	if f.options.Depth < 0 {
		err = errors.New("--depth must not be negative")
	}
	if err := cmp.Or(err, f.input.needFiles()); err != nil {
		return err
	}
	in, err := f.input.open(ctx, a, object.Summary)
	if err != nil {
		return err
	}
	q := in.query
	q.Targets, q.Direction, q.Near = targets, direction(f.direction), !f.input.allNamespaces && !f.input.local
	q.Namespace = cmp.Or(*a.config.Namespace, q.Namespace) // With -A too, -n says where the target is.
	q.Links, q.Needs = f.links, f.links
	f.options.Labels = f.columns.AllLabels || len(f.columns.Labels) > 0
	listing := a.startListing(&q)
	t, err := tree.Build(ctx, in.source, q, f.options)
	listing.stop()
	if err != nil {
		return err
	}
	t.Notes = a.notes
	clean := redact.All(t)
	switch f.output.format {
	case "json":
		err = render.JSON(a.Out, clean)
	case "yaml":
		err = render.YAML(a.Out, clean)
	case "dot":
		err = render.DOT(a.Out, clean)
	case "mermaid":
		err = render.Mermaid(a.Out, clean)
	default:
		err = render.Tree(a.Out, clean, f.columns, f.output.style(a.Out))
	}
	return cmp.Or(err, f.output.exit(&diagnose.Report{Unchecked: t.Unchecked}))
}
