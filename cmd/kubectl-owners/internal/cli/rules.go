package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

func newRules(a *app) *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "rules [ID]",
		Short: "List the rules, or explain one",
		Example: `  kubectl owners rules
  kubectl owners rules owner-wrong-group`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRules,
		RunE: func(_ *cobra.Command, args []string) error {
			rules := diagnose.Rules()
			if len(args) == 1 {
				rule, err := findRule(args[0])
				if err != nil {
					return err
				}
				rules = []diagnose.Rule{rule}
			}
			switch {
			case output.format == "json":
				return render.JSON(a.Out, redact.All(&rules))
			case output.format == "yaml":
				return render.YAML(a.Out, redact.All(&rules))
			case len(args) == 1:
				return render.Rule(a.Out, rules[0], output.style(a.Out))
			}
			return render.Rules(a.Out, rules, output.style(a.Out))
		},
	}
	addChoice(cmd, &output.format, "output", "o", "Output format", "text", "json", "yaml")
	addChoice(cmd, &output.color, "color", "", "When to use colour", "auto", "always", "never")
	cmd.Flags().BoolVar(&output.noHeaders, "no-headers", false, "Print no header row")
	return cmd
}

func findRule(id string) (diagnose.Rule, error) {
	// As commands, the rules get cobra's own suggestions.
	known := &cobra.Command{SuggestionsMinimumDistance: 3}
	for _, rule := range diagnose.Rules() {
		if rule.ID == id {
			return rule, nil
		}
		known.AddCommand(&cobra.Command{Use: rule.ID, SuggestFor: []string{strings.TrimPrefix(rule.ID, "owner-")}, Run: func(*cobra.Command, []string) {}})
	}
	if like := known.SuggestionsFor(id); len(like) > 0 {
		return diagnose.Rule{}, fmt.Errorf("no rule %q; did you mean %s?", id, strings.Join(like, " or "))
	}
	return diagnose.Rule{}, fmt.Errorf("no rule %q; 'kubectl owners rules' lists them", id)
}

func addIgnore(cmd *cobra.Command, ids *[]string) {
	cmd.Flags().StringSliceVar(ids, "ignore", nil, "IDs of rules to leave out")
}

func checkIgnored(ids []string) error {
	for _, id := range ids {
		if _, err := findRule(id); err != nil {
			return fmt.Errorf("--ignore: %w", err)
		}
	}
	return nil
}
