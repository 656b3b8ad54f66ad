package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

type watchFlags struct {
	input    inputFlags
	output   outputFlags
	selector string
	ignore   []string
	duration time.Duration
}

func newWatch(a *app) *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch [TYPE[/NAME]]",
		Short: "Catch deletions, loops and conflicts as they happen",
		Long: `Watch for an object that is deleted by mistake, that is rewritten without end,
or that two writers keep changing back. Ordinary changes print nothing.

A named object need not exist, and its dependents are watched too. With no
target, every type in the namespace is. Ctrl-C ends it with a summary.`,
		Example: `  # This Secret keeps disappearing
  kubectl owners watch secret/tls -n shop

  # Does anything in this namespace never settle?
  kubectl owners watch -n shop --for 1m`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.addScope(a, cmd)
	f.output.add(cmd, "jsonl")
	f.output.addFailOn(cmd)
	addIgnore(cmd, &f.ignore)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Watch only objects with these labels")
	cmd.Flags().DurationVar(&f.duration, "for", 0, "How long to watch; by default, until Ctrl-C")
	return cmd
}

func (f *watchFlags) run(ctx context.Context, a *app, args []string) error {
	targets, err := parseTargets(args)
	if err := cmp.Or(err, checkIgnored(f.ignore)); err != nil {
		return err
	}
	if f.duration < 0 {
		return errors.New("--for must not be negative")
	}
	selector, err := parseSelector(f.selector, targets)
	if err != nil {
		return err
	}
	in, err := f.input.open(ctx, a, object.Metadata)
	if err != nil {
		return err
	}
	g, err := in.load(ctx, graph.Query{NoSweep: true, Namespace: in.query.Namespace, Filter: in.query.Filter})
	if err != nil {
		return err
	}
	g.Query.Selector = selector

	// After the first signal the defaults return, so that a second one ends the program at once.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	stream := render.NewStream(a.Out, f.output.style(a.Out))
	watching := diagnose.Watching{For: f.duration}
	for _, t := range targets {
		watching.Targets = append(watching.Targets, ownergraph.Target(t))
	}
	switch f.output.format {
	case "jsonl":
		watching.Found = func(f diagnose.Finding) { stream.JSON(redact.All(&f)) }
	case "text", "wide":
		watching.Found = func(f diagnose.Finding) { stream.Text(redact.All(&f)) }
		watching.Started = func(types int) { stream.Started(types, in.query.Namespace, f.duration) }
	}
	report, err := diagnose.WatchChanges(ctx, public(g), watching, diagnose.Options{Ignore: f.ignore, KubectlFlags: a.kubectlFlags()})
	if err != nil {
		return err
	}
	if f.output.format == "jsonl" {
		return f.output.print(a, report, stream.JSONEnd)
	}
	return f.output.print(a, report, stream.Summary)
}
