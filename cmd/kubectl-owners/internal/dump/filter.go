package dump

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// redaction is what Troubleshoot writes over a value, whether or not that was in quotes.
const redaction = "***HIDDEN***"

var (
	logsStart  = []byte("==== START logs for ")
	logsEnd    = []byte("==== END logs for ")
	helmNotice = regexp.MustCompile(`^(Pulled: |Digest: sha256:)\S+\s*$`)
	// terminalLine is a warning, a prompt or a Markdown fence. No object starts a line like that.
	terminalLine  = regexp.MustCompile("^(Warning: |WARNING: |[IWE]\\d{4} \\d\\d:|No resources found|```|((\\S.{0,100})?[$#%>❯➜] +)?(kubectl|oc|k|helm|kustomize|cat) +[a-z-][^:]*$|(\\S{0,100})?\\$\\s*$|\\$ )")
	refusal       = regexp.MustCompile(`^(Error from server|error: |Error: |Unable to connect to the server)`)
	bareRedaction = regexp.MustCompile(`(^\s*|": *)(\*\*\*HIDDEN\*\*\*)(,?\s*)$`)
	errOpenLog    = errors.New("cut short inside a Pod's log")
)

// filter blanks the lines that are not part of any document: the Pod logs that kubectl
// cluster-info dump prints between its lists, Helm's notice about a chart that it pulled,
// what else a terminal showed, and separators in JSON. Line numbers stay right.
type filter struct {
	in       *bufio.Reader
	json     bool
	pending  []byte
	err      error
	midLine  bool
	inLog    bool
	tail     []byte // of a log's line so far: its end marker follows the last byte with no newline
	line     int
	refusals []string
}

func (f *filter) Read(p []byte) (n int, err error) {
	for n < len(p) && (len(f.pending) > 0 || f.err == nil) {
		if len(f.pending) == 0 {
			f.next()
		}
		copied := copy(p[n:], f.pending)
		f.pending, n = f.pending[copied:], n+copied
	}
	if n > 0 {
		return n, nil
	}
	if f.inLog {
		return 0, &lineError{f.line, errOpenLog}
	}
	return 0, f.err
}

// next reads a line, or as much of a long one as the buffer holds.
func (f *filter) next() {
	piece, err := f.in.ReadSlice('\n')
	starts, ends := !f.midLine, !errors.Is(err, bufio.ErrBufferFull)
	if f.midLine = !ends; ends {
		f.err = err
		f.line++
	}
	f.pending, f.inLog = piece, f.inLog || starts && bytes.HasPrefix(piece, logsStart)
	switch {
	case f.inLog:
		const markerLength = 1 << 10
		f.tail, f.pending = append(f.tail[max(len(f.tail)-markerLength, 0):], piece...), nil
		if ends {
			f.inLog, f.tail, f.pending = !bytes.Contains(f.tail, logsEnd), f.tail[:0], newline
		}
	case starts && ends && f.line <= 2 && helmNotice.Match(piece):
		f.pending = newline
	case starts && ends && len(piece) > 1 && strings.IndexByte(" \t{}\"-#", piece[0]) < 0 && f.isForeign(piece):
		f.pending = newline
	case !f.json || !starts || !ends || len(piece) == 0:
	case piece[0] == '-' && documentMarker.Match(piece):
		f.pending = piece[len("---"):]
	case bytes.IndexByte(piece, '*') >= 0:
		f.pending = bareRedaction.ReplaceAll(piece, []byte(`$1"$2"$3`))
	}
}

func (f *filter) isForeign(line []byte) bool {
	const mostRefusals = 20
	refused := refusal.Match(line)
	if refused && len(f.refusals) < mostRefusals {
		f.refusals = append(f.refusals, text.Clip(string(bytes.TrimSpace(line))))
	}
	for _, key := range [...]string{"apiVersion:", "kind:", "metadata:", "spec:", "status:", "data:"} {
		if bytes.HasPrefix(line, []byte(key)) {
			return false
		}
	}
	return refused || terminalLine.Match(line)
}
