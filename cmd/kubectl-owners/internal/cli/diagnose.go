package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/dump"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

type diagnoseFlags struct {
	input      inputFlags
	output     outputFlags
	selector   string
	direction  string
	ignore     []string
	controller controllerFlags
	noPodLogs  bool
	orphans    bool
	logs       []string
	auditLogs  []string
	stuckAfter time.Duration
	save       string
	// filesOnlyChoose is whether -f only names objects, which are then read as the cluster has them.
	filesOnlyChoose bool
}

func newDiagnose(a *app) *cobra.Command {
	var f diagnoseFlags
	cmd := &cobra.Command{
		Use:   "diagnose [TYPE[/NAME]... | TYPE NAME...]",
		Short: "Find what is wrong, what will happen, and how to fix it",
		Long: `Say why an object is ignored, failing, stuck or deleted, and how to fix that.

For a custom resource, it reads the status and the Events, finds the controller,
checks that it runs and has its permissions, and reads its Pods' logs. It also
reports each broken owner reference, and what blocks a deletion.

With no target, every object in the namespace is checked. With --logs alone, or
with --audit-log and no target, only what the log points to is checked.`,
		Example: `  # One object, with its controller, its owners and its dependents
  kubectl owners diagnose database/orders -n shop

  # A namespace, or the whole cluster
  kubectl owners diagnose -n shop
  kubectl owners diagnose -A

  # Would the garbage collector delete anything in this backup?
  kubectl owners diagnose -f backup.yaml

  # Start from a log
  kubectl logs deploy/operator -n shop |
    kubectl owners diagnose --logs - --serviceaccount shop:operator

  # Save the evidence for a bug report, and read it with no cluster
  kubectl owners diagnose database/orders -n shop --save orders.tar.gz
  kubectl owners diagnose --local -f orders.tar.gz

  # Who deleted it?
  kubectl owners diagnose secret/tls -n shop --audit-log audit.log

  # Files only, with no cluster
  kubectl owners diagnose --local -R -f must-gather/`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.addTargets(a, cmd)
	f.output.addForCI(cmd)
	cmd.Flags().BoolVar(&f.orphans, "orphans", false, "Also find what deleted owners left behind, and released volumes")
	cmd.Flags().StringVar(&f.save, "save", "", "Also write what was read to this .tar.gz, without credentials. --local -f gives the same report from it")
	_ = cmd.MarkFlagFilename("save") // The flag exists.
	return cmd
}

// addTargets adds the flags that choose what is diagnosed, which fix has too.
func (f *diagnoseFlags) addTargets(a *app, cmd *cobra.Command) {
	f.input.add(a, cmd)
	addDirection(cmd, &f.direction)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Choose targets by label")
	addIgnore(cmd, &f.ignore)
	f.controller.add(cmd)
	cmd.Flags().StringArrayVar(&f.logs, "logs", nil, "A log to diagnose, a dump with Pod logs in it, or - for standard input; can be repeated")
	cmd.Flags().StringArrayVar(&f.auditLogs, "audit-log", nil, "The API server's audit log, a folder or an archive of them, or - for standard input; can be repeated")
	cmd.Flags().DurationVar(&f.stuckAfter, "stuck-after", 5*time.Minute, "How long a deletion or a reconcile may take before it is an error")
	addNoPodLogs(cmd, &f.noPodLogs)
}

func (f *diagnoseFlags) run(ctx context.Context, a *app, args []string) error {
	if err := f.output.prepare(); err != nil {
		return err
	}
	report, _, err := f.diagnose(ctx, a, args)
	if err != nil {
		return err
	}
	f.output.hideKnown(report)
	return f.output.print(a, report, render.Diagnosis(f.offer(a, args, report)))
}

func (f *diagnoseFlags) diagnose(ctx context.Context, a *app, args []string) (*diagnose.Report, *input, error) {
	if f.auditLogs != nil { // A shell's wildcard gives the flag only the first of its files.
		args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
			info, err := os.Stat(arg)
			if err == nil && !info.IsDir() {
				f.auditLogs = append(f.auditLogs, arg)
			}
			return err == nil && !info.IsDir()
		})
	}
	targets, err := parseTargets(args)
	if err != nil {
		return nil, nil, err
	}
	if _, err := parseSelector(f.selector, targets); err != nil {
		return nil, nil, err
	}
	if err := f.check(); err != nil {
		return nil, nil, err
	}
	depth := f.controller.depth()
	if depth != object.Full && (graph.Query{Targets: targets}).Named() {
		depth, f.input.near = object.Full, *a.config.Namespace
	}
	f.input.records = f.save != ""
	in, err := f.input.open(ctx, a, depth)
	if err == nil && in.saved != nil {
		args, err = f.askAgain(in.saved.Question(), args)
		in.query = f.input.query(a)
	}
	if err != nil {
		return nil, nil, err
	}
	report, err := f.ask(ctx, a, in, args)
	if in.recorder != nil && (err == nil || errors.Is(err, source.ErrAbsent)) {
		err = cmp.Or(f.writeSaved(ctx, a, in, args), err)
	}
	return report, in, err
}

func (f *diagnoseFlags) options(a *app) (diagnose.Options, error) {
	opts, err := f.controller.options(a)
	opts.Ignore, opts.StuckAfter, opts.NoPodLogs, opts.Orphans = f.ignore, &f.stuckAfter, f.noPodLogs, f.orphans
	if f.logs != nil {
		opts.Logs = dump.Logs(f.logs, a.In)
	}
	if f.auditLogs != nil {
		opts.AuditLogs = dump.Logs(f.auditLogs, a.In)
	}
	return opts, err
}

// ask diagnoses the targets in a source that is open.
func (f *diagnoseFlags) ask(ctx context.Context, a *app, in *input, args []string) (*diagnose.Report, error) {
	targets, errOfTargets := parseTargets(args)
	selector, errOfSelector := parseSelector(f.selector, targets)
	opts, err := f.options(a)
	if err := cmp.Or(errOfTargets, errOfSelector, err); err != nil {
		return nil, err
	}
	if f.filesOnlyChoose && len(f.input.files) > 0 {
		if in.manifests, err = in.stored(ctx); err != nil {
			return nil, err
		}
		a.notes = append(a.notes, "The files are not applied. Their objects were read as the cluster has them.")
	}
	q := in.query
	q.Symptoms, q.AllowAbsent, q.AllowUnknown = true, true, f.input.local && f.auditLogs != nil
	q.Targets, q.Selector, q.Direction = targets, selector, direction(f.direction)
	q.NoSweep = q.NoSweep || f.readsOnlyLogs(a)
	if len(targets) == 0 && selector == nil {
		q.Objects = in.manifests
		logsOnly := q.NoSweep && len(q.Objects) == 0 && f.logs != nil
		a.unusedIf(len(q.Objects) == 0, f.input.flags, "there is no target", "direction")
		a.unusedIf(logsOnly, f.input.flags, "only what the log points to is checked. Add -n or -A to check the objects", "resources", "api-groups")
	}
	g, err := in.load(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := f.controller.checkTypes(g.Catalog); err != nil {
		return nil, err
	}
	scanning := a.startProgress("diagnosing", spinnerFor(slices.Concat(f.logs, f.auditLogs, []string{""})...))
	defer scanning.stop()
	return diagnose.Run(ctx, public(g), opts)
}

// readsOnlyLogs reports whether logs were given, and nothing that asks for a sweep too. With an audit log, -n and -A choose its events.
func (f *diagnoseFlags) readsOnlyLogs(a *app) bool {
	switch {
	case f.controller.describesInside():
		return false
	case f.auditLogs != nil:
		return true
	case f.input.local:
		return f.logs != nil && len(f.input.files) == 0
	}
	return f.logs != nil && *a.config.Namespace == "" && !f.input.allNamespaces
}

func (f *diagnoseFlags) check() error {
	switch {
	case f.stuckAfter < 0:
		return errors.New("--stuck-after must not be negative")
	case f.save != "" && (f.input.local || len(f.input.files) > 0):
		return errors.New("--save writes what is read from a cluster, so it cannot be used with --local or -f")
	case slices.Contains(f.logs, "-") && slices.Contains(f.input.files, "-"):
		return errors.New("--logs and -f cannot both read standard input")
	case slices.Contains(f.auditLogs, "-") && slices.Contains(slices.Concat(f.logs, f.input.files), "-"):
		return errors.New("--audit-log and another flag cannot both read standard input")
	case f.logs == nil && f.auditLogs == nil:
		return cmp.Or(checkIgnored(f.ignore), f.input.needFiles())
	}
	return checkIgnored(f.ignore)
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
