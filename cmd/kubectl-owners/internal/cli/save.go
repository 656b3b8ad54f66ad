package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubectl-owners/kubectl-owners/internal/saved"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file holds diagnose --save, and the reading of what it wrote.

// questionFlags decide what is found. A saved file has them, so that it needs none.
var questionFlags = []string{
	"namespace", "all-namespaces", "selector", "direction", "resources", "api-groups", "ignore", "stuck-after", "serviceaccount", "no-pod-logs", "orphans",
}

// given returns the values of a flag that is on the command line, or nil.
func given(flag *pflag.Flag) []string {
	if flag == nil || !flag.Changed {
		return nil
	}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

func (f *diagnoseFlags) writeSaved(ctx context.Context, a *app, in *input, targets []string) error {
	q := saved.Question{Targets: targets, Flags: map[string][]string{}}
	for _, name := range questionFlags {
		if values := given(f.input.flags.Lookup(name)); values != nil {
			q.Flags[name] = values
		}
	}
	if in.query.Namespace != "" { // It may be the context's.
		q.Flags["namespace"] = []string{in.query.Namespace}
	}
	if err := in.recorder.Save(ctx, f.save, version(), q); err != nil {
		return fmt.Errorf("--save %s: %w", f.save, err)
	}
	_, _ = fmt.Fprintf(a.ErrOut, "Saved to %s. It has no Secret data. It does have names, specs and logs,\nso look at it before you share it.\n", f.save)
	if len(f.logs)+len(f.auditLogs) > 0 {
		_, _ = fmt.Fprintln(a.ErrOut, "The files of --logs and --audit-log are not in it.")
	}
	return nil
}

// askAgain sets each flag that is not on the command line as it was for the saved diagnosis, and returns the targets.
func (f *diagnoseFlags) askAgain(q saved.Question, targets []string) ([]string, error) {
	for name, values := range q.Flags {
		flag := f.input.flags.Lookup(name)
		choosesTargets := name == "selector" && len(targets) > 0 || name == "all-namespaces" && f.input.flags.Changed("namespace")
		if !slices.Contains(questionFlags, name) || flag == nil || flag.Changed || choosesTargets {
			continue
		}
		for _, value := range values {
			if err := flag.Value.Set(value); err != nil {
				return nil, fmt.Errorf("the saved --%s: %w", name, err)
			}
		}
	}
	if len(targets) == 0 && !f.input.flags.Changed("selector") {
		return q.Targets, nil
	}
	return targets, nil
}

func (f *inputFlags) openSaved(a *app, files source.Dump) (*saved.Source, error) {
	switch {
	case !f.local:
		return nil, errors.New("that file was written by diagnose --save, and holds no manifests. Add --local to read it")
	case len(files.Objects) > 0:
		return nil, errors.New("a file of diagnose --save cannot be read together with other objects. Give it alone")
	}
	s, err := saved.Open(files.Saved)
	if err != nil {
		return nil, fmt.Errorf("cannot read the saved diagnosis: %w", err)
	}
	a.unusedIf(true, f.flags, "the file says what did not exist", "assume-complete")
	_, _ = fmt.Fprintf(a.ErrOut, "This is the cluster as it was at %s UTC.\n", s.Time().UTC().Format(time.DateTime))
	return s, nil
}
