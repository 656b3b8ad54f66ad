package dump

import (
	"archive/tar"
	"bufio"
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
	// file is the path on disk of the entry or its archive, and member its name in that. stdin has no file.
	file, member string
}

// walker visits files. Archives are read as streams, and never unpacked.
type walker struct {
	recursive bool
	stdin     io.Reader
	// wanted says which files inside a folder or an archive to visit.
	wanted func(name string) bool
	visit  func(entry, io.Reader) error
	// passed, if set, gets the other files.
	passed func(entry, io.Reader)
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
		case !d.IsDir():
			if info, statErr := os.Stat(name); statErr != nil || info.Mode().IsRegular() { // A named pipe would hang.
				if err = w.open(name, false); !w.wants(d.Name()) && !isArchive(name) {
					err = nil
				}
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
	e := entry{name: name, path: filepath.ToSlash(absolute), named: named, file: name}
	if named || isArchive(name) {
		return w.stream(e, in)
	}
	return w.inner(e, in)
}

// otherPackers are known by their first bytes, so that a refusal can name them.
var otherPackers = map[string]string{"xz": "\xfd7zXZ", "zstd": "\x28\xb5\x2f\xfd", "bzip2": "BZh91AY", "zip": "PK\x03\x04"}

func startsWith(in *bufio.Reader, offset int, magic string) bool {
	start, _ := in.Peek(offset + len(magic)) // A read error comes again.
	return len(start) > offset && string(start[offset:]) == magic
}

// stream visits a file, which may be gzipped, or the files of a tar archive.
func (w *walker) stream(e entry, in io.Reader) error {
	packed := &counter{in: in}
	buffered := bufio.NewReader(packed)
	for packer, magic := range otherPackers {
		if startsWith(buffered, 0, magic) {
			return fmt.Errorf("%s is compressed with %s, and only gzip can be read; unpack it first", e.name, packer)
		}
	}
	content := &expansion{counter: counter{in: buffered}, packed: packed}
	if startsWith(buffered, 0, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		content.in = unzipped
	}
	switch buffered = bufio.NewReader(content); {
	case !isArchive(e.name) && !startsWith(buffered, 257, "ustar"):
		e.path = strings.TrimSuffix(e.path, ".gz")
		return w.visit(e, buffered)
	case strings.HasSuffix(strings.ToLower(e.name), ".zip"):
		return fmt.Errorf("%s: only tar archives can be read; unpack it first", e.name)
	case e.member != "":
		return fmt.Errorf("%s is an archive inside an archive; unpack the outer one first", e.name)
	}
	return w.archive(e, buffered, content)
}

func (w *walker) archive(outer entry, in io.Reader, content *expansion) error {
	name, entries := outer.name, tar.NewReader(in)
	last := ""
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, content.err = io.Copy(io.Discard, in) // gzip's checksum is at the end.
			break
		}
		if content.err = err; err != nil {
			break
		}
		if last = ", at " + header.Name; header.Size > content.allowance()*maxRatio || header.PAXRecords["GNU.sparse.major"] != "" {
			content.err = errExpansion
		} else if header.Typeflag == tar.TypeReg {
			e := entry{name: name + "/" + path.Clean(header.Name), path: path.Join("/", header.Name), file: outer.file, member: header.Name}
			if err := w.inner(e, entries); err != nil && content.err == nil {
				content.err = w.failed(e.name, err)
			}
		}
		if content.err != nil {
			break
		}
	}
	if errors.Is(content.err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: the archive is cut short after %d bytes%s", name, content.packed.n, last)
	} else if content.err != nil {
		return fmt.Errorf("%s%s: %w", name, last, content.err)
	}
	return nil
}

// inner takes a file that was found in a folder or an archive.
func (w *walker) inner(e entry, in io.Reader) error {
	if w.wants(path.Base(e.path)) || isArchive(e.name) {
		return w.stream(e, in)
	}
	if w.passed != nil {
		w.passed(e, in)
	}
	return nil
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
