package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/assistant"
)

type mcpFlags struct {
	input     inputFlags
	noPodLogs bool
}

func newMCP(a *app) *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the commands that only read to an AI assistant",
		Long: `Serve diagnose, the owner graph, controllers and the preview of a deletion as
tools of the Model Context Protocol, on standard input and output.

The tools only read, with your credentials or from the files of -f. The plugin
calls no model. The assistant that starts it gets the reports, with credentials
removed, and may send them to its model.`,
		Example: `  kubectl owners mcp --context staging
  kubectl owners mcp --local -R -f must-gather/`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), a, cmd.Flags()) },
	}
	f.input.add(a, cmd)
	addNoPodLogs(cmd, &f.noPodLogs)
	return cmd
}

func (f *mcpFlags) run(ctx context.Context, a *app, flags *pflag.FlagSet) error {
	if err := f.check(); err != nil {
		return err
	}
	var own []string
	flags.Visit(func(flag *pflag.Flag) {
		for _, value := range given(flag) {
			if flag.Name != "v" && flag.Name != "no-pod-logs" { // The level of the log is already set.
				own = append(own, "--"+flag.Name+"="+value)
			}
		}
	})
	return assistant.Serve(ctx, a.In, a.Out, version(), func(ctx context.Context, c assistant.Command) (string, int) {
		if f.noPodLogs && (c.Words[0] == "diagnose" || c.Words[0] == "controllers") {
			c.Flags = append(c.Flags, "--no-pod-logs")
		}
		var report, notices strings.Builder
		streams := genericiooptions.IOStreams{In: strings.NewReader(""), Out: &report, ErrOut: &notices}
		code := Run(ctx, slices.Concat([]string{"kubectl-owners"}, c.Words, own, c.Flags, []string{"--"}, c.Targets), streams)
		return report.String() + notices.String(), code
	})
}

func (f *mcpFlags) check() error {
	if len(f.input.files) > 0 && !f.input.local {
		return errors.New("-f needs --local here")
	}
	for _, name := range f.input.files {
		if name == "-" {
			return errors.New("standard input carries the protocol, so -f cannot read it")
		} else if _, err := os.Stat(name); err != nil {
			return err
		}
	}
	return f.input.needFiles()
}
