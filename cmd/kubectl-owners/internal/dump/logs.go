package dump

import (
	"errors"
	"io"
	"iter"
	"strings"
)

var errStopped = errors.New("stopped")

func isLog(name string) bool {
	return name == "logs.txt" || strings.HasSuffix(name, ".log") || strings.Contains(name, ".log.")
}

// Logs yields each named file, standard input for "-", or each log in a folder or an archive.
// A failure is yielded as a log that cannot be read.
func Logs(paths []string, stdin io.Reader) iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		found, stopped := false, false
		w := walker{recursive: true, stdin: stdin, wanted: isLog, failed: func(_ string, err error) error { return err }}
		w.visit = func(e entry, in io.Reader) error {
			if found, stopped = true, !yield(e.name, in); stopped {
				return errStopped
			}
			return nil
		}
		for _, path := range paths {
			found = false
			err := w.walk(path)
			if err == nil && !found {
				err = errors.New("it holds no *.log or logs.txt")
			}
			if stopped || err != nil && !yield(path, failing{err}) {
				return
			}
		}
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }
