package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/rbaccheck"
)

type rbacFlags struct {
	input            inputFlags
	output           outputFlags
	owner, dependent string
	adopt            bool
	user, account    string
	groups           []string
	ignore           []string
}

func newRBAC(a *app) *cobra.Command {
	var f rbacFlags
	cmd := &cobra.Command{
		Use:   "rbac [TYPE/NAME] (--as USER | --serviceaccount NS:NAME)",
		Short: "Say which permission an owner reference needs, and print the rule",
		Long: `Say whether a subject may write owner references on a cluster that runs
OwnerReferencesPermissionEnforcement, which permission it lacks, and the
smallest role that fixes it.

Test the references of an object, a write that has not happened (--owner,
--dependent), or the manifests of -f. With none of these, audit the subject.
A write that has not happened, and an audit, are in a ServiceAccount's own
namespace unless you give -n or -A.`,
		Example: `  # "cannot set blockOwnerDeletion": name the types of the refused write
  kubectl owners rbac --owner widgets --dependent configmaps -n shop \
    --serviceaccount shop:operator

  # The references that an object carries
  kubectl owners rbac configmap/settings -n shop --serviceaccount shop:operator

  # A chart in CI, before any cluster has seen it
  helm template --include-crds ./chart |
    kubectl owners rbac --local -f - --serviceaccount shop:operator \
      --fail-on warning`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), a, args) },
	}
	f.input.add(a, cmd)
	f.output.add(cmd, "rbac")
	f.output.addFailOn(cmd)
	addServiceAccount(cmd, &f.account)
	addIgnore(cmd, &f.ignore)
	flags := cmd.Flags()
	flags.StringVar(&f.owner, "owner", "", "TYPE[/NAME] of the owner; it need not exist")
	flags.StringVar(&f.dependent, "dependent", "", "TYPE[/NAME] of the dependent; it need not exist")
	flags.BoolVar(&f.adopt, "adopt", false, "The dependent exists, and the subject adds the reference to it")
	// These hide the connection flags of the same names: reads use the caller's own identity.
	flags.StringVar(&f.user, "as", "", "The user to test")
	flags.StringArrayVar(&f.groups, "as-group", nil, "A further group of the subject; can be repeated")
	return cmd
}

func addServiceAccount(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "serviceaccount", "", "The controller's ServiceAccount, as NAMESPACE:NAME")
}

// parseServiceAccount returns nil for "".
func parseServiceAccount(value string) (*rbaccheck.Subject, error) {
	if value == "" {
		return nil, nil
	}
	namespace, name, _ := strings.Cut(strings.TrimPrefix(value, "system:serviceaccount:"), ":")
	subject := rbaccheck.ServiceAccount(namespace, name)
	if access.Subject(subject).Validate() != nil {
		return nil, fmt.Errorf("--serviceaccount %q is not NAMESPACE:NAME, as in shop:operator", value)
	}
	return &subject, nil
}

func (f *rbacFlags) subject() (*rbaccheck.Subject, error) {
	if (f.user == "") == (f.account == "") {
		return nil, errors.New("give one subject to test: --serviceaccount NAMESPACE:NAME, or --as USER (for an account, --as system:serviceaccount:NAMESPACE:NAME)")
	}
	subject, err := parseServiceAccount(f.account)
	if err != nil {
		return nil, err
	}
	subject = cmp.Or(subject, &rbaccheck.Subject{User: f.user})
	subject.Groups = f.groups
	return subject, access.Subject(*subject).Validate()
}

func (f *rbacFlags) write(targets []graph.Target) (w diagnose.Write, err error) {
	parse := func(arg string) (ownergraph.Target, error) {
		if arg == "" {
			return ownergraph.Target{}, nil
		}
		one, err := parseTargets([]string{arg})
		if err != nil {
			return ownergraph.Target{}, err
		}
		return ownergraph.Target(one[0]), nil
	}
	if w.Owner, err = parse(f.owner); err == nil {
		w.Dependent, err = parse(f.dependent)
	}
	switch w.Adopt = f.adopt; {
	case len(targets) > 0 && f.owner+f.dependent != "":
		err = errors.New("give TYPE/NAME, or --owner and --dependent, not both")
	case f.adopt && f.dependent == "" && len(targets) == 0:
		err = errors.New("--adopt needs --dependent or TYPE/NAME")
	}
	return w, err
}

func (f *rbacFlags) run(ctx context.Context, a *app, args []string) error {
	subject, err := f.subject()
	if err != nil {
		return err
	}
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	write, err := f.write(targets)
	if err := cmp.Or(err, checkIgnored(f.ignore), f.input.needFiles()); err != nil {
		return err
	}
	home, _, _ := access.Subject(*subject).Account()
	f.input.home = home
	in, err := f.input.open(ctx, a, object.Summary)
	if err != nil {
		return err
	}
	q, scope := in.query, ""
	q.Targets, q.Direction = targets, graph.Up
	unplaced := *a.config.Namespace == "" && !f.input.allNamespaces
	switch {
	case f.owner+f.dependent != "":
		if q.NoSweep = true; unplaced {
			q.Namespace = cmp.Or(home, q.Namespace, "default")
		}
	case len(targets) > 0:
	case q.NoSweep:
		q.Objects = in.manifests
	default:
		if unplaced && !f.input.local {
			q.Namespace = cmp.Or(home, q.Namespace)
		}
		if q.Namespace != "" {
			scope = "for namespace " + q.Namespace + " (-A audits all)"
		}
	}
	g, err := in.load(ctx, q)
	if err != nil {
		return err
	}
	report, err := diagnose.RBAC(ctx, public(g), write, diagnose.Options{Subject: subject, Ignore: f.ignore, KubectlFlags: a.kubectlFlags()})
	if err != nil {
		return err
	}
	return f.output.print(a, report, render.Permissions(scope))
}
