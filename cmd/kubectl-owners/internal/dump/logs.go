package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

var errStopped = errors.New("stopped")

// isLog leaves out what has another purpose. People give logs any name.
func isLog(name string) bool {
	return !slices.Contains([]string{".yaml", ".yml", ".html", ".md", ".go"}, path.Ext(strings.TrimSuffix(name, ".gz")))
}

// holdsText reports whether a file in a folder is neither binary, nor a part of a dump other than its logs.
func holdsText(e entry, in *bufio.Reader) bool {
	raw, _ := in.Peek(1 << 10) // A read error comes again.
	start, _ := io.ReadAll(asUTF8(bytes.NewReader(raw)))
	if path.Ext(e.path) == ".json" && (manifestKey.Match(start) || strings.Contains(e.path, "/cluster-resources/")) {
		return false
	}
	return strings.Contains(path.Base(e.path), ".log") || bytes.IndexByte(start, 0) < 0
}

// Logs yields each named file, standard input for "-", or each log in a folder or an archive.
// A failure is yielded as a log that cannot be read.
func Logs(paths []string, stdin io.Reader) iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		found, stopped := false, false
		send := func(name string, in io.Reader) error {
			if found, stopped = true, stopped || !yield(name, in); stopped {
				return errStopped
			}
			return nil
		}
		w := walker{recursive: true, stdin: stdin, wanted: isLog}
		w.failed = func(name string, err error) error { return send(name, part{failing{err}}) }
		w.visit = func(e entry, in io.Reader) error {
			if buffered := bufio.NewReader(in); e.named {
				return send(e.name, buffered)
			} else if holdsText(e, buffered) {
				return send(e.name, part{buffered})
			}
			return nil
		}
		for _, name := range paths {
			found = false
			err := w.walk(name)
			if err == nil && !found {
				err = errors.New("it holds no log")
			}
			if stopped || err != nil && !yield(name, failing{err}) {
				return
			}
		}
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// part is a log whose failure does not stop the others.
type part struct{ io.Reader }

func (p part) Read(buffer []byte) (int, error) {
	n, err := p.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", source.ErrPart, err)
	}
	return n, err
}
