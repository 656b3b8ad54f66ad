package dump

import (
	"io"
	"iter"
	"os"
)

// Logs yields the log at path, or standard input for "-".
func Logs(path string, stdin io.Reader) (iter.Seq2[string, io.Reader], error) {
	if path == "-" {
		return func(yield func(string, io.Reader) bool) { yield("stdin", stdin) }, nil
	}
	file, err := os.Open(path)
	return func(yield func(string, io.Reader) bool) {
		defer func() { _ = file.Close() }()
		yield(path, file)
	}, err
}
