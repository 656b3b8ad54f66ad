package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

type diagnoseFlags struct {
	input     inputFlags
	output    outputFlags
	selector  string
	direction string
	ignore    []string
	account   string
}

func newDiagnose(a *app) *cobra.Command {
	var f diagnoseFlags
	cmd := &cobra.Command{
		Use:   "diagnose [TYPE[/NAME]... | TYPE NAME...]",
		Short: "Find what is wrong, what will come of it, and how to mend it",
		Long: `Walk the owner graph and report each broken reference: its cause, what the garbage collector,
admission and the controller's queue will do about it, and remedies, safest first.

With no target, every object in the namespace is checked.`,
		Example: `  # One object, with its owners and dependents
  kubectl owners diagnose pod/web-5d8f-x2k4 -n shop

  # A namespace, or the whole cluster
  kubectl owners diagnose -n shop
  kubectl owners diagnose -A

  # Would the collector delete anything in this backup once it is applied?
  kubectl owners diagnose -f backup.yaml

  # Files only, with no cluster
  kubectl owners diagnose --local -R -f must-gather/`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(cmd)
	f.output.add(cmd)
	f.output.addFailOn(cmd)
	addDirection(cmd, &f.direction)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Choose targets by label")
	addIgnore(cmd, &f.ignore)
	addServiceAccount(cmd, &f.account)
	return cmd
}

func (f *diagnoseFlags) run(ctx context.Context, a *app, args []string) error {
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	selector, err := parseSelector(f.selector, targets)
	if err != nil {
		return err
	}
	opts := diagnose.Options{Ignore: f.ignore, KubectlFlags: a.kubectlFlags()}
	if opts.Subject, err = parseServiceAccount(f.account); err != nil {
		return err
	}
	if err := cmp.Or(checkIgnored(f.ignore), f.input.needFiles()); err != nil {
		return err
	}
	in, err := f.input.open(ctx, a, object.Summary)
	if err != nil {
		return err
	}
	q := in.query
	q.Targets, q.Selector, q.Direction = targets, selector, direction(f.direction)
	if len(targets) == 0 && selector == nil {
		q.Objects = in.manifests
	}
	g, err := in.load(ctx, q)
	if err != nil {
		return err
	}
	report, err := diagnose.Run(ctx, public(g), opts)
	if err != nil {
		return err
	}
	return f.output.print(a.Out, report, render.Diagnosis)
}

func parseSelector(selector string, targets []graph.Target) (labels.Selector, error) {
	if selector == "" {
		return nil, nil
	}
	if slices.ContainsFunc(targets, func(t graph.Target) bool { return t.Name != "" }) {
		return nil, errors.New("give names or -l, not both")
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("-l: %w", err)
	}
	return parsed, nil
}
