package cli

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/wiring"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// controllerFlags describe the controller: who it is, and its inside.
type controllerFlags struct {
	account, release, mapper, wiringPath, source string
	wiring                                       *wiring.File
}

func (f *controllerFlags) add(cmd *cobra.Command) {
	addServiceAccount(cmd, &f.account)
	cmd.Flags().StringVar(&f.release, "controller-runtime", "", "The controller's version of controller-runtime, or the path of its go.mod or binary")
	cmd.Flags().StringVar(&f.source, "source", "", "The folder of the operator's Go source, from which its watches are read")
	cmd.Flags().StringVar(&f.wiringPath, "wiring", "", "A file that describes the controller's watches and predicates; it overrides --source")
	addChoice(cmd, &f.mapper, "mapper", "", "The controller's RESTMapper; auto is the release's default", "auto", "dynamic", "static")
}

// options reads the files that the flags name.
func (f *controllerFlags) options(a *app) (opts diagnose.Options, err error) {
	opts.KubectlFlags = a.kubectlFlags()
	if opts.Subject, err = parseServiceAccount(f.account); err != nil {
		return opts, err
	}
	if f.wiringPath != "" {
		if f.wiring, err = wiring.Read(f.wiringPath); err != nil {
			return opts, err
		}
		opts.Controller = f.wiring.Controller
	}
	if f.source != "" {
		if opts.Source, err = readSource(a, f.source, nil); err != nil {
			return opts, fmt.Errorf("--source: %w", err)
		}
	}
	if f.mapper != "auto" {
		opts.Controller.Mapper = diagnose.Mapper(f.mapper)
	}
	if opts.Controller.Release, err = releaseOf(f.release); err != nil {
		return opts, fmt.Errorf("--controller-runtime: %w", err)
	}
	return opts, nil
}

// describesInside reports whether a flag asks for checks on objects that no log points to.
func (f *controllerFlags) describesInside() bool { return f.wiringPath != "" || f.mapper == "static" }

// depth is how much of each object in a file to keep: expressions may read any field.
func (f *controllerFlags) depth() object.Depth {
	if f.wiringPath != "" || f.source != "" {
		return object.Full
	}
	return object.Summary
}

func (f *controllerFlags) checkTypes(catalog *kinds.Catalog) error {
	if f.wiring == nil {
		return nil
	}
	return f.wiring.CheckTypes(catalog)
}

// releaseOf takes a version, or reads one from a Go binary or a go.mod.
func releaseOf(value string) (string, error) {
	if version := "v" + strings.TrimPrefix(value, "v"); value == "" || semver.IsValid(version) {
		if value != "" && semver.Major(version) != "v0" {
			return "", fmt.Errorf("%s is no release of controller-runtime, whose versions start with v0", value)
		}
		return semver.Canonical(version), nil
	}
	data, err := os.ReadFile(value)
	if err != nil {
		return "", fmt.Errorf("neither a version such as v0.14.6 nor a file: %w", err)
	}
	version := ""
	if info, err := buildinfo.Read(bytes.NewReader(data)); err == nil {
		for _, dep := range info.Deps {
			if dep.Path == gosource.ControllerRuntime {
				if version = dep.Version; dep.Replace != nil && dep.Replace.Path == gosource.ControllerRuntime {
					version = dep.Replace.Version
				}
			}
		}
	} else if mod, err := modfile.Parse(value, data, nil); err == nil {
		version = gosource.Required(mod)
	} else {
		return "", fmt.Errorf("%s is neither a Go binary nor a go.mod", value)
	}
	if version == "" {
		return "", fmt.Errorf("%s does not depend on %s", value, gosource.ControllerRuntime)
	}
	return version, nil
}
