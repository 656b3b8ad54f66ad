package dump

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// An archive may expand to maxRatio times its size, or to freeExpansion bytes if that is more.
// Real dumps stay under 50 times.
const (
	maxRatio      = 200
	freeExpansion = 1 << 30
)

var errExpansion = fmt.Errorf("it expands past the limit of %d GiB or %d times its size", freeExpansion>>30, maxRatio)

// entry is one file, on disk or in an archive.
type entry struct {
	name  string // for people
	path  string // with slashes and all its folders, for layouts
	named bool   // by the user, and not found inside something
}

// walker visits files. Archives are read as streams, and never unpacked.
type walker struct {
	recursive bool
	stdin     io.Reader
	// wanted says which files inside a folder or an archive to visit.
	wanted func(name string) bool
	visit  func(entry, io.Reader) error
	// failed gets the error of a file that was not named. If it returns one, the walk ends.
	failed func(name string, err error) error
	// skipped are the folders that were left out for want of recursive.
	skipped []string
}

func (w *walker) walk(name string) error {
	if name == "-" {
		return w.stream(entry{name: "stdin", named: true}, w.stdin)
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return w.open(name, true)
	}
	top := name + string(filepath.Separator) // The separator makes WalkDir follow a symbolic link.
	return filepath.WalkDir(top, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil && name == top:
			return err
		case err != nil:
		case d.IsDir() && name != top && !w.recursive:
			w.skipped = append(w.skipped, name)
			return fs.SkipDir
		case !d.IsDir() && (w.wants(d.Name()) || isArchive(name)):
			if info, statErr := os.Stat(name); statErr != nil || info.Mode().IsRegular() { // A named pipe would hang.
				err = w.open(name, false)
			}
		}
		if err != nil {
			return w.failed(name, err)
		}
		return nil
	})
}

// wants leaves out the companions that macOS adds to each file.
func (w *walker) wants(base string) bool {
	return !strings.HasPrefix(base, "._") && w.wanted(strings.ToLower(base))
}

func isArchive(name string) bool {
	return slices.ContainsFunc([]string{".tar.gz", ".tgz", ".tar", ".zip"}, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(name), suffix) })
}

func (w *walker) open(name string, named bool) error {
	in, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	absolute, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	return w.stream(entry{name, filepath.ToSlash(absolute), named}, in)
}

func (w *walker) stream(e entry, in io.Reader) error {
	buffered := bufio.NewReader(in)
	if magic, _ := buffered.Peek(2); !bytes.Equal(magic, []byte{0x1f, 0x8b}) { // A read error comes again.
		if isArchive(e.name) {
			return fmt.Errorf("%s: only gzipped tar archives can be read; unpack it first", e.name)
		}
		return w.visit(e, buffered)
	}
	packed := &counter{in: buffered}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	content := &expansion{counter: counter{in: unzipped}, packed: packed}
	if strings.HasSuffix(e.name, ".gz") && !isArchive(e.name) {
		return w.visit(e, content)
	}
	return w.archive(e.name, content)
}

func (w *walker) archive(name string, content *expansion) error {
	entries := tar.NewReader(content)
	last := ""
	for content.err == nil {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, content.err = io.Copy(io.Discard, content) // gzip's checksum is at the end.
			break
		}
		if content.err = err; err != nil {
			break
		}
		if last = ", at " + header.Name; header.Size > content.allowance()*maxRatio || header.PAXRecords["GNU.sparse.major"] != "" {
			content.err = errExpansion
		} else if header.Typeflag == tar.TypeReg && w.wants(path.Base(header.Name)) {
			e := entry{name: name + "/" + path.Clean(header.Name), path: path.Join("/", header.Name)}
			if err := w.inner(e, entries); err != nil && content.err == nil {
				content.err = w.failed(e.name, err)
			}
		}
	}
	if errors.Is(content.err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: the archive is cut short after %d bytes%s", name, content.packed.n, last)
	} else if content.err != nil {
		return fmt.Errorf("%s%s: %w", name, last, content.err)
	}
	return nil
}

// inner visits a file in an archive. Rotated logs are zipped once more.
func (w *walker) inner(e entry, in io.Reader) error {
	if strings.HasSuffix(e.name, ".gz") && !isArchive(e.name) {
		return w.stream(e, in)
	}
	return w.visit(e, in)
}

type counter struct {
	in io.Reader
	n  int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.n += int64(n)
	return n, err
}

// expansion enforces the limit, and remembers a failure of the archive as opposed to a file in it.
type expansion struct {
	counter
	packed *counter
	err    error
}

func (e *expansion) allowance() int64 { return max(freeExpansion, maxRatio*e.packed.n) }

func (e *expansion) Read(p []byte) (int, error) {
	n, err := e.counter.Read(p)
	if e.n > e.allowance() {
		err = errExpansion
	}
	if err != nil && !errors.Is(err, io.EOF) {
		e.err = err
	}
	return n, err
}
