package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

func newSimulate(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate (reconcile | delete) TYPE/NAME",
		Short: "Predict the reconciles of an event, or the result of a deletion",
		Example: `  kubectl owners simulate reconcile configmap/settings -n shop
  kubectl owners simulate delete deployment/web -n shop --cascade foreground`,
		SuggestionsMinimumDistance: 2,
		DisableFlagParsing:         true, // A mistyped subcommand must not be reported as an unknown flag.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "-h" || args[0] == "--help" {
				return cmd.Help()
			}
			if like := cmd.SuggestionsFor(args[0]); len(like) > 0 {
				return fmt.Errorf("cannot simulate %q; did you mean %s?", args[0], like[0])
			}
			return fmt.Errorf("the word after simulate must be reconcile or delete, not %q", args[0])
		},
	}
	cmd.AddCommand(newSimulateReconcile(a), newSimulateDelete(a))
	return cmd
}

// oneTarget takes TYPE/NAME or TYPE NAME.
func oneTarget(args []string) ([]graph.Target, error) {
	targets, err := parseTargets(args)
	if err == nil && (len(targets) != 1 || targets[0].Name == "") {
		err = errors.New("name one object, as TYPE/NAME")
	}
	return targets, err
}
