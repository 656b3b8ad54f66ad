package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

type deleteFlags struct {
	input                      inputFlags
	output                     outputFlags
	cascade, selector, release string
	failOnLoss                 bool
}

func newSimulateDelete(a *app) *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete (TYPE/NAME... | -l LABELS | -f FILE)",
		Short: "Show what a deletion would delete, lose, hold up and break",
		Long: `Show what Kubernetes would do if the objects were deleted: what data is lost,
whether it would be refused or hang, and what would break. Nothing is deleted.

Each object is deleted, held (it stays terminating), kept, or leaked (it stays
because an owner reference cannot be resolved). An outcome that depends on the
timing of the garbage collector is marked racy.

With no other target, -f previews kubectl delete -f.`,
		Example: `  kubectl owners simulate delete namespace/shop
  kubectl owners simulate delete database/orders -n shop --cascade foreground
  kubectl owners simulate delete -l app=web -n shop
  kubectl owners simulate delete --helm-release web --fail-on-data-loss`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(a, cmd)
	f.output.add(cmd)
	addChoice(cmd, &f.cascade, "cascade", "", "The deletion's policy, as in kubectl delete", "background", "foreground", "orphan")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Choose targets by label")
	cmd.Flags().StringVar(&f.release, "helm-release", "", "Take the objects that helm uninstall would delete")
	cmd.Flags().BoolVar(&f.failOnLoss, "fail-on-data-loss", false, "Exit 1 if a Secret, a snapshot or the data of a volume would be deleted")
	return cmd
}

func (f *deleteFlags) run(ctx context.Context, a *app, args []string) error {
	targets, err := parseTargets(args)
	if err := cmp.Or(err, f.input.needFiles()); err != nil {
		return err
	}
	selector, err := parseSelector(f.selector, targets)
	chosen := len(targets) > 0 || selector != nil
	switch {
	case err != nil:
		return err
	case f.release != "" && chosen:
		return errors.New("give --helm-release or other targets, not both")
	case f.release == "" && selector == nil && (len(targets)+len(f.input.files) == 0 || slices.ContainsFunc(targets, func(t graph.Target) bool { return t.Name == "" })):
		return errors.New("name one object or more as TYPE/NAME, or give -l, -f or --helm-release")
	}
	depth := object.Summary
	if f.release != "" {
		depth = object.WithRelease
	}
	in, err := f.input.open(ctx, a, depth)
	if err != nil {
		return err
	}
	q := in.query
	q.Targets, q.Selector, q.Release, q.Contents, q.Links = targets, selector, f.release, true, true
	if !chosen && f.release == "" {
		if q.Objects, err = in.stored(ctx); err != nil {
			return err
		}
		q.NoSweep = true
	}
	g, err := in.load(ctx, q)
	if err != nil {
		return err
	}
	policy := metav1.DeletionPropagation(strings.ToUpper(f.cascade[:1]) + f.cascade[1:])
	report, err := diagnose.SimulateDelete(ctx, public(g), policy, diagnose.Options{})
	if err != nil {
		return err
	}
	if f.failOnLoss { // A gate must also hold against a controller that was not found.
		for _, finalizer := range report.UnattendedFinalizers {
			report.Unchecked = append(report.Unchecked, diagnose.Unchecked{
				What: "what the finalizer " + text.Clip(finalizer) + " deletes", Reason: "its controller was not found",
			})
		}
	}
	err = f.output.print(a, report, render.Deletion(f.cascade))
	if _, isCode := errors.AsType[exitCode](err); f.failOnLoss && (err == nil || isCode) && slices.ContainsFunc(report.Outcomes, func(o diagnose.Outcome) bool { return o.LosesData }) {
		return exitFindings
	}
	return err
}

// stored returns the objects that the files name, as the cluster has them, and makes the cluster alone the source.
func (in *input) stored(ctx context.Context) (objects []*object.Object, err error) {
	if in.cluster == nil {
		return in.local, nil
	}
	catalog, err := in.cluster.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var keys []source.Key
	for _, o := range in.manifests {
		if t := catalog.Lookup(o.Type.GroupKind); t != nil {
			keys = append(keys, source.Key{Type: t, Namespace: o.Namespace, Name: o.Name})
		}
	}
	for i, got := range source.GetAll(ctx, in.cluster, keys, object.Metadata, in.cluster.Get) {
		if got.Err == nil {
			objects = append(objects, got.Object)
		} else if !errors.Is(got.Err, source.ErrAbsent) {
			return nil, fmt.Errorf("reading %s %q: %w", keys[i].Type, keys[i].Name, got.Err)
		}
	}
	if absent := len(in.manifests) - len(objects); absent > 0 {
		in.app.notes = append(in.app.notes, "The cluster does not have "+text.Count(absent, "object")+" of the files.")
	}
	in.source = in.cluster
	return objects, nil
}
