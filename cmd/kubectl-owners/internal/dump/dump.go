// Package dump reads objects and logs from files, folders and archives, and works out what they cover.
package dump

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Options says how to read.
type Options struct {
	Recursive bool
	Stdin     io.Reader
	Depth     object.Depth
	// Near is that of [object.Decoder].
	Near string
}

type reader struct {
	dump      source.Dump
	decoder   object.Decoder
	discovery savedDiscovery
	found     int      // objects and lists
	unread    []string // files and folders that seem to hold manifests
}

// Read reads each path: a file, a folder, an archive, or "-". A named file that cannot be read whole
// is an error; a broken one inside a folder or an archive becomes a gap.
func Read(paths []string, opts Options) (source.Dump, error) {
	r := &reader{decoder: object.Decoder{Depth: opts.Depth, Near: opts.Near}, dump: source.Dump{
		Covered: map[source.Scope]bool{}, Logs: map[source.Log]func(func(io.Reader) error) error{},
	}}
	for _, name := range paths {
		found, gaps := r.found, len(r.dump.Gaps)
		w := walker{recursive: opts.Recursive, stdin: opts.Stdin, wanted: isManifest, visit: r.entry, passed: r.other, failed: r.broken}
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
	if r.unread != nil {
		r.dump.Notes = append(r.dump.Notes, fmt.Sprintf("Not read: %s. In a folder, only .yaml, .yml and .json files are read, and subfolders need -R.",
			text.List(r.unread, 5)))
	}
	r.dump.Discovery = r.discovery.result()
	return r.dump, nil
}

var manifestName = regexp.MustCompile(`\.(json|ya?ml)(\.(gz|xz|zst|bz2))?$`)

func isManifest(name string) bool { return manifestName.MatchString(name) }

// manifestKey is in the first lines of a manifest.
var manifestKey = regexp.MustCompile(`(?m)^\s*(- |\[?\{\s*)?"?(apiVersion|kind)"?: ?"?[A-Za-z]`)

// other takes a file that is not read for objects: it may be a Pod's log, or be misnamed.
func (r *reader) other(e entry, in io.Reader) {
	if r.notePodLog(e) || slices.Contains([]string{".md", ".go", ".html", ".log", ".sh", ".py", ".tpl"}, path.Ext(e.path)) {
		return
	}
	if looksLikeManifest(in) {
		r.unread = append(r.unread, e.name)
	}
}

func holdsManifests(folder string) (found bool) {
	w := walker{recursive: true, wanted: isManifest, failed: func(_ string, err error) error { return err }}
	w.visit = func(_ entry, in io.Reader) error {
		if looksLikeManifest(in) {
			return errStopped
		}
		return nil
	}
	return w.walk(folder) != nil // One that cannot be read may hold some too.
}

func looksLikeManifest(in io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(asUTF8(in), 4<<10))
	return manifestKey.Match(start)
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
		} else if !strings.HasPrefix(filepath.Base(folder), ".") && holdsManifests(folder) {
			r.unread = append(r.unread, folder+string(filepath.Separator))
		}
	}
}
