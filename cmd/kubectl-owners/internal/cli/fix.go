package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/apply"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

type fixFlags struct {
	diagnoseFlags
	rules          []string
	dryRun, yes    bool
	undo, undoFile string
}

func newFix(a *app) *cobra.Command {
	f := fixFlags{diagnoseFlags: diagnoseFlags{filesOnlyChoose: true}}
	cmd := &cobra.Command{
		Use:   "fix [TYPE[/NAME]... | --undo FILE]",
		Short: "Apply the safe fixes of broken owner references, or undo them",
		Long: `Apply the fixes that diagnose rates safe, for the same targets. This is the only
command that writes. It shows its plan, and asks once.

It corrects or removes owner references. It grants a permission only if --rule
names that finding's rule. It lists whatever else it leaves, and why.

Before the first write, the way back is saved in an undo file. An object or an
owner that has changed since the plan is skipped.`,
		Example: `  kubectl owners fix -n shop --dry-run
  kubectl owners fix -n shop --undo-file undo.json
  kubectl owners fix --undo undo.json`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.addTargets(a, cmd)
	addChoice(cmd, &f.output.format, "output", "o", "Output format", "text", "wide", "json", "yaml")
	f.output.addStyle(cmd)
	flags := cmd.Flags()
	flags.Lookup("filename").Usage = "Fix the objects that these files name, as the cluster has them. The files are not applied"
	flags.StringSliceVar(&f.rules, "rule", nil, "Fix only the findings of these rules")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Have the server check each change, and store none")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Do not ask")
	flags.StringVar(&f.undoFile, "undo-file", "", "Where to save the way back; by default, a new file in this folder")
	flags.StringVar(&f.undo, "undo", "", "Take back the changes in an undo file")
	_ = cmd.RegisterFlagCompletionFunc("rule", completeRules) // The flag exists.
	_, _ = cmd.MarkFlagFilename("undo"), cmd.MarkFlagFilename("undo-file")
	return cmd
}

func (f *fixFlags) run(ctx context.Context, a *app, args []string) error {
	switch {
	case f.input.local:
		return errors.New("fix changes a cluster, so it cannot be --local. diagnose --local shows the fixes")
	case f.undo != "" && (len(args)+len(f.rules)+len(f.input.files) > 0 || f.selector+f.undoFile != ""):
		return errors.New("--undo takes back all of its file, so give no target, --rule or --undo-file")
	}
	for _, rule := range f.rules {
		if !slices.ContainsFunc(diagnose.Rules(), func(r diagnose.Rule) bool { return r.ID == rule }) {
			return fmt.Errorf("--rule: no rule %q (see 'kubectl owners rules')", rule)
		}
	}
	out, writer, err := f.plan(ctx, a, args)
	if err != nil {
		return err
	}
	if apply.Count(out.Fixes, apply.Planned) > 0 {
		if err := f.confirm(a, out); err != nil {
			return err
		}
		writing := a.startProgress("writing", 0)
		writer.DryRun, writer.Progress = f.dryRun, writing.counted("writing")
		if f.undo != "" {
			writer.Undo(ctx, out.Fixes)
		} else {
			out.UndoFile, err = writer.Run(ctx, out.Fixes, f.undoFile)
		}
		if out.UndoFile != "" {
			out.UndoCommand = text.Command(slices.Concat([]string{"kubectl", "owners", "fix", "--undo", out.UndoFile}, a.kubectlFlags())...)
		}
		if writing.stop(); err != nil {
			return err
		}
	}
	switch out.Notes = append(out.Notes, a.notes...); f.output.format {
	case "json":
		err = render.JSON(a.Out, redact.All(out))
	case "yaml":
		err = render.YAML(a.Out, redact.All(out))
	default:
		err = render.Fixed(a.Out, redact.All(out), f.output.style(a.Out))
	}
	if err == nil && slices.ContainsFunc(out.Fixes, func(s *apply.Step) bool {
		return s.Result == apply.Skipped || s.Result == apply.Failed || s.Result == apply.Unknown || s.Result == apply.Left && s.Severity == diagnose.Error
	}) {
		return exitFindings
	}
	return cmp.Or(err, f.output.exit(&diagnose.Report{Unchecked: out.Unchecked}))
}

// plan only reads.
func (f *fixFlags) plan(ctx context.Context, a *app, args []string) (*render.Fix, *apply.Writer, error) {
	out := &render.Fix{Report: &diagnose.Report{Version: "v1", Findings: []diagnose.Finding{}, Unchecked: []diagnose.Unchecked{}}, Fixes: []*apply.Step{}}
	var in *input
	var err error
	if f.undo != "" {
		in, err = f.input.open(ctx, a, object.Metadata)
	} else {
		if out.Report, in, err = f.diagnose(ctx, a, args); err == nil {
			out.Fixes = append(out.Fixes, apply.Plan(out.Report, f.rules)...)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	catalog, err := in.cluster.Catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, nil, err
	}
	writer, err := apply.NewWriter(config, catalog)
	if err == nil && f.undo != "" {
		var steps []*apply.Step
		steps, err = writer.PlanUndo(ctx, in.cluster, f.undo)
		out.Fixes = append(out.Fixes, steps...)
	}
	return out, writer, err
}

// confirm shows the plan and asks, unless the flags have answered. The question goes to standard error, which a pipe does not take.
func (f *fixFlags) confirm(a *app, out *render.Fix) error {
	if f.yes || f.dryRun {
		return nil
	}
	if err := render.FixPlan(a.ErrOut, redact.All(out), f.output.style(a.ErrOut)); err != nil {
		return err
	}
	if in, ok := a.In.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return errors.New("nothing was changed, because there is no terminal to ask on. Add --yes to go ahead")
	}
	_, _ = fmt.Fprintf(a.ErrOut, "\nMake %s? [y/N] ", text.Count(apply.Count(out.Fixes, apply.Planned), "change")) // No answer is a no.
	answer, _ := bufio.NewReader(a.In).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
