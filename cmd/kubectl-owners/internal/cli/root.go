// Package cli is the command line: one file a command, and one for each group of shared flags.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// exitCode is a result that needs no message.
type exitCode int

const (
	exitFindings  exitCode = 1
	exitFailure   exitCode = 2
	exitUnchecked exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams
	config    *genericclioptions.ConfigFlags
	kuberc    string
	verbosity int
	inputs    map[*cobra.Command]*inputFlags // for completion
	// notes are about the command line and its files. They go into the report.
	notes []string
}

// unusedIf tells the user of each given flag that has no effect.
func (a *app) unusedIf(unused bool, flags *pflag.FlagSet, why string, names ...string) {
	for _, name := range names {
		if unused && flags.Changed(name) {
			a.notes = append(a.notes, fmt.Sprintf("--%s was not used, because %s.", name, why))
		}
	}
}

// Run runs a command line, whose first word is the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	root := newRoot(&app{IOStreams: streams, config: genericclioptions.NewConfigFlags(true), inputs: map[*cobra.Command]*inputFlags{}})
	root.SetArgs(commandLine(args))
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	message := strings.Replace(err.Error(), "\n\nDid you mean this?", "; did you mean:", 1) // cobra's takes three lines.
	_ = render.Error(streams.ErrOut, redact.Message(message), render.Style{Width: terminalWidth(streams.ErrOut)})
	return int(exitFailure)
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-owners",
		Short: "Say why ownership or reconciliation is failing, and how to fix it",
		Long: `Say why Kubernetes ownership or reconciliation is failing, and how to fix it
without losing data. Only the command fix writes to a cluster.

Exit codes: 0 clean, 1 findings, 2 could not run, 3 no findings but something
could not be checked.`,
		Example: `  # Why is this object ignored, failing or stuck?
  kubectl owners diagnose database/orders -n shop

  # Check the whole cluster
  kubectl owners diagnose -A

  # Explain the errors in a controller's log
  kubectl logs deploy/operator -n shop | kubectl owners diagnose --logs -`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl owners"},
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       versionLine(),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.Flags().Bool("version", false, "Print the plugin's version") // cobra's own would take -v, which is kubectl's verbosity.
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	a.config.CacheDir = nil // Discovery is never cached.
	a.config.AddFlags(root.PersistentFlags())
	root.AddCommand(newDiagnose(a), newFix(a), newWatch(a), newControllers(a), newLint(a), newRBAC(a), newSimulate(a), newTree(a), newRules(a), newMCP(a), newVersion(a))
	root.PersistentFlags().StringVar(&a.kuberc, "kuberc", "", "Path to the kuberc file, whose credentialPluginPolicy applies")
	root.PersistentFlags().IntVarP(&a.verbosity, "v", "v", 0, "Log level, as in kubectl")
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return a.startLogging() }
	root.SetUsageTemplate(usage)
	a.registerConnectionCompletion(root)
	for cmd, input := range a.inputs {
		completer{a, input}.register(cmd)
	}
	return root
}

// usage names the connection flags instead of listing them: they would bury a command's own.
const usage = `Usage:
  {{if .HasParent}}{{.UseLine}}{{else}}{{.CommandPath}} COMMAND [flags]{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{end}}

Examples:
{{.Example}}
{{- if not .HasAvailableSubCommands}}

Flags:
{{.LocalFlags.FlagUsagesWrapped 80 | trimTrailingWhitespaces}}{{end}}

kubectl's connection flags also apply: -n, --context, --kubeconfig and the rest.
As in kubectl, -v=6 shows each request on standard error.
`
