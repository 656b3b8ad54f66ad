package dump

import (
	"errors"
	"io"
	"regexp"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// podLogPaths are those of must-gather, of a support bundle, and of kubectl cluster-info dump, which
// puts all containers in one file. Each gives the namespace, the Pod, the container and "previous".
var podLogPaths = []*regexp.Regexp{
	regexp.MustCompile(`/namespaces/([^/]+)/pods/([^/]+)/([^/]+)/[^/]+/logs/(?:current|(previous))\.log$`),
	regexp.MustCompile(`/pods/logs/([^/]+)/([^/]+)/([^/]+?)(?:-(previous))?\.log$`),
	regexp.MustCompile(`/([^/]+)/([^/]+)/()()logs\.txt$`),
}

// notePodLog remembers where a Pod's log is, and reports whether e is one. It is read only if it is needed.
func (r *reader) notePodLog(e entry) bool {
	for _, pattern := range podLogPaths {
		if m := pattern.FindStringSubmatch(e.path); m != nil {
			r.dump.Logs[source.Log{Namespace: m[1], Pod: m[2], Container: m[3], Previous: m[4] != ""}] = e.reread
			return true
		}
	}
	return false
}

// reread opens the entry's file or archive again.
func (e entry) reread(read func(io.Reader) error) error {
	if e.file == "" {
		return errors.New("standard input cannot be read twice; give the archive as a file")
	}
	result := errors.New("it is no longer in " + e.file)
	w := walker{wanted: func(string) bool { return true }, failed: func(_ string, err error) error {
		if errors.Is(err, errStopped) {
			return err
		}
		return nil
	}}
	w.visit = func(found entry, in io.Reader) error {
		if found.member != e.member {
			return nil
		}
		result = read(in)
		return errStopped
	}
	if err := w.open(e.file, true); err != nil && !errors.Is(err, errStopped) {
		return err
	}
	return result
}
