// Package dump reads objects and logs from files, folders and archives, and works out what they cover.
package dump

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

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
	dump      source.Dump
	decoder   object.Decoder
	discovery savedDiscovery
	found     int // objects and lists
}

// Read reads each path: a file, a folder, an archive, or "-". A named file that cannot be read whole
// is an error; a broken one inside a folder or an archive becomes a gap.
func Read(paths []string, opts Options) (source.Dump, error) {
	r := &reader{decoder: object.Decoder{Depth: opts.Depth}, dump: source.Dump{Covered: map[source.Scope]bool{}}}
	for _, name := range paths {
		found, gaps := r.found, len(r.dump.Gaps)
		w := walker{recursive: opts.Recursive, stdin: opts.Stdin, wanted: isManifest, visit: r.entry, failed: r.broken}
		switch err := w.walk(name); {
		case err != nil:
			return source.Dump{}, err
		case r.found > found:
			r.noteSkippedDumps(w.skipped)
		case len(r.dump.Gaps) > gaps:
			return source.Dump{}, errors.New(r.dump.Gaps[gaps].Reason)
		case len(w.skipped) > 0:
			return source.Dump{}, fmt.Errorf("%s holds no Kubernetes object; add -R to read the folders in it", name)
		default:
			return source.Dump{}, fmt.Errorf("%s holds no Kubernetes object", name)
		}
	}
	r.dump.Discovery = r.discovery.result()
	return r.dump, nil
}

func isManifest(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name))
}

func (r *reader) entry(e entry, in io.Reader) error {
	p := placeOf(e.path)
	if p.special == nil {
		return r.file(file{entry: e, place: p}, in)
	}
	if err := p.special(r, e, in); err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	return nil
}

func (r *reader) broken(name string, err error) error {
	r.dump.Gaps = append(r.dump.Gaps, source.Gap{What: "the file " + name, Reason: source.Reason(err)})
	return nil
}

// noteSkippedDumps keeps the top folder of a dump from passing for all of it.
func (r *reader) noteSkippedDumps(folders []string) {
	for _, folder := range folders {
		absolute, _ := filepath.Abs(folder) // A folder that cannot be read matches nothing.
		files, _ := os.ReadDir(folder)
		if slices.ContainsFunc(layouts(), func(l layout) bool { return slices.Contains(l.folders, filepath.Base(folder)) }) ||
			slices.ContainsFunc(files, func(f os.DirEntry) bool { return placeOf(path.Join(filepath.ToSlash(absolute), f.Name())).listed }) {
			r.dump.Gaps = append(r.dump.Gaps, source.Gap{What: "the folder " + folder, Reason: "it looks like part of a dump; add -R to read it"})
		}
	}
}
