package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/dump"
	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/saved"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// inputFlags say where objects come from.
type inputFlags struct {
	files          []string
	recursive      bool
	local          bool
	assumeComplete bool
	allNamespaces  bool
	chunkSize      int
	filter         kinds.Filter
	// home is the namespace of --local manifests that name none, if -n gives none either.
	home string
	// near, if set, is the one namespace whose objects are read whole.
	near string
	// records is whether to remember what is read from the cluster.
	records bool

	flags *pflag.FlagSet
}

// addScope adds the flags that need no files.
func (f *inputFlags) addScope(a *app, cmd *cobra.Command) {
	a.inputs[cmd] = f
	flags := cmd.Flags()
	f.flags = flags
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	flags.StringSliceVar(&f.filter.Resources, "resources", nil, "List only these types; takes globs, and ! to exclude")
	flags.StringSliceVar(&f.filter.Groups, "api-groups", nil, "List only these API groups (core for the group with no name); takes globs, and ! to exclude")
}

func (f *inputFlags) add(a *app, cmd *cobra.Command) {
	f.addScope(a, cmd)
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.files, "filename", "f", nil, "Manifests or dumps: a file, a folder or - for standard input. Read as if applied to the cluster, unless --local")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "Also read the folders inside those of -f")
	flags.BoolVar(&f.local, "local", false, "Use only the files; read no kubeconfig and contact no cluster")
	flags.BoolVar(&f.assumeComplete, "assume-complete", false, "With --local: what is not in the files does not exist")
	flags.IntVar(&f.chunkSize, "chunk-size", cluster.DefaultChunkSize, "Most objects to ask for in one request; 0 for no limit. Before Kubernetes 1.31, the default is 500")
}

// input is a source that is ready to read.
type input struct {
	app    *app
	source source.Source
	// query has the namespace and the filter.
	query graph.Query
	// manifests are the objects of -f, when they are laid over a cluster.
	manifests []*object.Object
	// cluster is the source without them, and local the objects of -f with --local.
	cluster source.Source
	local   []*object.Object
	// recorder is set if the flags ask for one, and saved if the source is what one wrote.
	recorder *saved.Recorder
	saved    *saved.Source
}

// open reads the files, to the given depth, and connects to the cluster unless --local.
func (f *inputFlags) open(ctx context.Context, a *app, depth object.Depth) (*input, error) {
	switch {
	case f.assumeComplete && !f.local:
		return nil, errors.New("--assume-complete needs --local")
	case f.chunkSize < 0:
		return nil, errors.New("--chunk-size must not be negative")
	}
	a.unusedIf(len(f.files) == 0, f.flags, "there is no -f", "recursive")
	a.unusedIf(f.local, f.flags, "--local contacts no cluster", "chunk-size", "request-timeout")
	reading := a.startProgress("reading files", spinnerFor(f.files...))
	files, err := dump.Read(f.files, dump.Options{Recursive: f.recursive, Stdin: a.In, Depth: depth, Near: f.near})
	reading.stop()
	if err != nil {
		return nil, err
	}
	a.notes = append(a.notes, files.Notes...)
	in := &input{app: a, query: f.query(a)}
	switch {
	case files.Saved != nil:
		in.saved, err = f.openSaved(a, files)
		in.source = in.saved
	case f.local:
		in.source, err = source.NewFiles(files, source.FilesOptions{Namespace: cmp.Or(*a.config.Namespace, f.home), Complete: f.assumeComplete})
		in.local = files.Objects
	default:
		err = f.connect(ctx, a, in, files)
	}
	if f.allNamespaces {
		in.query.Namespace = ""
	}
	return in, err
}

// query returns the scope that the flags give.
func (f *inputFlags) query(a *app) graph.Query {
	if f.allNamespaces {
		return graph.Query{Filter: f.filter}
	}
	return graph.Query{Namespace: *a.config.Namespace, Filter: f.filter}
}

func (f *inputFlags) connect(ctx context.Context, a *app, in *input, files source.Dump) error {
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	if in.query.Namespace, _, err = a.config.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	client, err := cluster.New(config)
	if err != nil {
		return err
	}
	if in.source, in.cluster = client, client; f.flags.Changed("chunk-size") {
		client.ChunkSize = f.chunkSize
	}
	if f.records {
		in.recorder = saved.Record(client)
		in.source = in.recorder
	}
	if len(f.files) == 0 {
		return nil
	}
	overlay, err := source.Apply(ctx, client, files, in.query.Namespace)
	if err != nil {
		return err
	}
	in.source, in.manifests = overlay, overlay.Info().Manifests
	in.query.NoSweep = true // The manifests stand in for a sweep, even if the cluster serves none of them.
	return nil
}

// needFiles rejects --local with nothing to read.
func (f *inputFlags) needFiles() error {
	if f.local && len(f.files) == 0 {
		return errors.New("--local needs files: add -f FILE")
	}
	return nil
}

func (in *input) load(ctx context.Context, q graph.Query) (*graph.Graph, error) {
	defer in.app.startListing(&q).stop()
	return graph.Load(ctx, in.source, q)
}

// startListing shows the progress of q's lists.
func (a *app) startListing(q *graph.Query) *progress {
	listing := a.startProgress("listing types", 0)
	q.Progress = listing.listed
	return listing
}

// public returns g as package diagnose takes it.
func public(g *graph.Graph) *ownergraph.Graph { return (*ownergraph.Graph)(g.Handle()) }

// parseTargets takes arguments as kubectl get does: TYPE/NAME..., or TYPE[,TYPE...] [NAME...].
func parseTargets(args []string) ([]graph.Target, error) {
	var targets []graph.Target
	if len(args) > 1 && !strings.Contains(strings.Join(args, ""), "/") {
		for _, name := range args[1:] {
			if name == "" {
				return nil, errors.New("a name must not be empty")
			}
			targets = append(targets, graph.Target{Type: args[0], Name: name})
		}
		return targets, nil
	}
	for _, arg := range args {
		typ, name, slash := strings.Cut(arg, "/")
		if info, err := os.Stat(arg); err == nil && !info.IsDir() && filepath.Ext(arg) != "" {
			return nil, fmt.Errorf("%q is a file: give it with -f, or a log with --logs", arg)
		}
		if typ == "" || slash && name == "" || !slash && len(args) > 1 {
			return nil, fmt.Errorf("%q is not TYPE/NAME: give TYPE/NAME for each object, or one TYPE and then names", arg)
		}
		targets = append(targets, graph.Target{Type: typ, Name: name})
	}
	return targets, nil
}

func addDirection(cmd *cobra.Command, value *string) {
	addChoice(cmd, value, "direction", "", "Which way to walk; up is toward owners", "both", "up", "down")
}

func direction(word string) graph.Direction {
	return map[string]graph.Direction{"both": graph.Both, "up": graph.Up, "down": graph.Down}[word]
}
