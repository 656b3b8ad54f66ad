package dump

import (
	"errors"
	"io"
	"iter"
	"path"
	"slices"
)

// Manifests yields each named file, standard input for "-", or each YAML and JSON file in a folder or
// an archive, as it is. A failure is yielded as a file that cannot be read.
func Manifests(paths []string, stdin io.Reader) iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		w := walker{recursive: true, stdin: stdin}
		w.wanted = func(name string) bool { return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) }
		w.failed = func(_ string, err error) error { return err }
		stopped := false
		w.visit = func(e entry, in io.Reader) error {
			if stopped = stopped || !yield(e.name, in); stopped {
				return errStopped
			}
			return nil
		}
		for _, name := range paths {
			if err := w.walk(name); stopped || err != nil && !errors.Is(err, errStopped) && !yield(name, failing{err}) {
				return
			}
		}
	}
}
