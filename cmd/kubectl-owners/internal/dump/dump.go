// Package dump reads objects from files and folders.
package dump

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Options says how to read.
type Options struct {
	Recursive bool
	Stdin     io.Reader
	Depth     object.Depth
}

type reader struct {
	Options
	dump    source.Dump
	decoder object.Decoder
	found   int // objects and lists
}

// Read reads each path: a file, a folder, or "-". A named file that cannot be read whole is an
// error; a broken one in a folder becomes a gap.
func Read(paths []string, opts Options) (source.Dump, error) {
	r := &reader{Options: opts, decoder: object.Decoder{Depth: opts.Depth}, dump: source.Dump{Covered: map[source.Scope]bool{}}}
	for _, path := range paths {
		if err := r.path(path); err != nil {
			return source.Dump{}, err
		}
	}
	return r.dump, nil
}

func (r *reader) path(path string) error {
	if path == "-" {
		return r.file(file{name: "stdin", named: true}, r.Stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return r.folder(path)
	}
	return r.open(file{name: path, named: true})
}

func (r *reader) open(f file) error {
	in, err := os.Open(f.name)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	return r.file(f, in)
}

func isManifest(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

func (r *reader) folder(root string) error {
	found, gaps := r.found, len(r.dump.Gaps)
	var skipped []string
	// The separator makes WalkDir follow a root that is a symbolic link.
	top := root + string(filepath.Separator)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && path == top:
			return err
		case err != nil:
			r.broken(path, err)
		case entry.IsDir() && path != top && !r.Recursive:
			skipped = append(skipped, path)
			return fs.SkipDir
		case !entry.IsDir() && isManifest(path):
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() { // A named pipe would hang.
				r.broken(path, r.open(file{name: path}))
			}
		}
		return nil
	})
	switch {
	case err != nil || r.found > found:
		return err
	case len(r.dump.Gaps) > gaps:
		return errors.New(r.dump.Gaps[gaps].Reason)
	case len(skipped) > 0:
		return fmt.Errorf("%s holds no Kubernetes object; add -R to read the folders in it", root)
	}
	return fmt.Errorf("%s holds no Kubernetes object", root)
}

// broken records a file of a dump that could not be read, if err says so.
func (r *reader) broken(name string, err error) {
	if err != nil {
		r.dump.Gaps = append(r.dump.Gaps, source.Gap{What: "the file " + name, Reason: source.Reason(err)})
	}
}
