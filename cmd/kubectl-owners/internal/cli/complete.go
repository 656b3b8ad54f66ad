package cli

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// completerName is the program that kubectl runs to complete this plugin's command line.
const completerName = "kubectl_complete-owners"

// completionDeadline keeps a dead cluster from hanging the shell.
const completionDeadline = 3 * time.Second

// commandLine returns the arguments for cobra, which completes under a hidden command.
func commandLine(args []string) []string {
	if strings.TrimSuffix(filepath.Base(args[0]), ".exe") == completerName {
		return append([]string{cobra.ShellCompRequestCmd}, args[1:]...)
	}
	return args[1:]
}

// offer keeps the words that start with prefix. A name that a shell could act on is left out.
func offer(words []string, prefix string) ([]string, cobra.ShellCompDirective) {
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) || text.Command(word) != word })
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

func completeRules(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var ids []string
	for _, rule := range diagnose.Rules() {
		ids = append(ids, rule.ID)
	}
	return offer(ids, prefix)
}

// completer offers what is in the cluster, or in the files, that the line so far chooses.
// Whatever fails offers nothing.
type completer struct {
	app   *app
	input *inputFlags
}

// listing is the source that a completion reads.
type listing struct {
	*input
	catalog *kinds.Catalog
}

func (c completer) with(words func(ctx context.Context, l listing, args []string, prefix string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionDeadline)
		defer cancel()
		if slices.Contains(c.input.files, "-") {
			return offer(nil, prefix)
		}
		in, err := c.input.open(ctx, c.app, object.Metadata)
		if err != nil {
			return offer(nil, prefix)
		}
		catalog, err := in.source.Catalog(ctx)
		if err != nil {
			return offer(nil, prefix)
		}
		return offer(words(ctx, listing{in, catalog}, args, prefix), prefix)
	}
}

func (l listing) objects(ctx context.Context, typ, namespace string, word func(*object.Object) string) (words []string) {
	t, err := l.catalog.Parse(typ)
	if err != nil {
		return nil
	}
	found, _ := l.source.List(ctx, source.Selection{Type: t, Namespace: namespace})
	for _, o := range found.Objects {
		words = append(words, word(o))
	}
	return words
}

// typeWords completes the last type of a list such as "cm,sec".
func typeWords(_ context.Context, l listing, _ []string, prefix string) (words []string) {
	for _, t := range l.catalog.Types {
		if t.Collected {
			words = append(words, prefix[:strings.LastIndexByte(prefix, ',')+1]+t.String())
		}
	}
	return words
}

func groupWords(_ context.Context, l listing, _ []string, prefix string) (words []string) {
	for _, t := range l.catalog.Types {
		words = append(words, prefix[:strings.LastIndexByte(prefix, ',')+1]+cmp.Or(t.Group, "core"))
	}
	return words
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// targetWords completes TYPE, TYPE/NAME, and a NAME after a TYPE.
func targetWords(ctx context.Context, l listing, args []string, prefix string) []string {
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		return l.objects(ctx, args[0], l.query.Namespace, func(o *object.Object) string { return o.Name })
	}
	if typ, _, ok := strings.Cut(prefix, "/"); ok {
		return l.objects(ctx, typ, l.query.Namespace, func(o *object.Object) string { return typ + "/" + o.Name })
	}
	return typeWords(ctx, l, args, prefix)
}

func namespaceWords(ctx context.Context, l listing, _ []string, _ string) []string {
	return l.objects(ctx, "namespaces", "", func(o *object.Object) string { return o.Name })
}

func accountWords(prefix string) func(context.Context, listing, []string, string) []string {
	return func(ctx context.Context, l listing, _ []string, _ string) []string {
		word := func(o *object.Object) string { return prefix + o.Namespace + ":" + o.Name }
		if all := l.objects(ctx, "serviceaccounts", "", word); all != nil {
			return all
		}
		return l.objects(ctx, "serviceaccounts", l.query.Namespace, word) // The caller may see only that one.
	}
}

// register sets up completion for whichever of these flags cmd has.
func (c completer) register(cmd *cobra.Command) {
	cmd.ValidArgsFunction = c.with(targetWords)
	oneTarget := c.with(func(ctx context.Context, l listing, _ []string, prefix string) []string {
		return targetWords(ctx, l, nil, prefix)
	})
	byFlag := map[string]cobra.CompletionFunc{
		"owner": oneTarget, "dependent": oneTarget, "owner-type": c.with(typeWords), "resources": c.with(typeWords), "ignore": completeRules,
		"serviceaccount": c.with(accountWords("")), "as": c.with(accountWords("system:serviceaccount:")),
		"api-groups": c.with(groupWords), "filename": completeFiles, "logs": completeFiles, "wiring": completeFiles, "controller-runtime": completeFiles,
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := byFlag[flag.Name]; complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only for a flag that does not exist.
		}
	})
}

// registerConnectionCompletion completes the flags that all commands inherit.
func (a *app) registerConnectionCompletion(root *cobra.Command) {
	_ = root.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if input := a.inputs[cmd]; input != nil {
			return completer{a, input}.with(namespaceWords)(cmd, args, prefix)
		}
		return offer(nil, prefix)
	})
	for _, name := range []string{"kubeconfig", "kuberc", "certificate-authority", "client-certificate", "client-key"} {
		_ = root.RegisterFlagCompletionFunc(name, completeFiles)
	}
	_ = root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.config.ToRawKubeConfigLoader().RawConfig()
		return offer(slices.Collect(maps.Keys(config.Contexts)), prefix)
	})
}
