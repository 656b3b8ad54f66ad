package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// maxValue bounds what must be in memory at once: a JSON string, or a YAML document or list item.
// A cluster stores objects of 1.5 MiB by default.
const maxValue = 64 << 20

var (
	errTooLarge = fmt.Errorf("one object is larger than the limit of %d MiB", maxValue>>20)
	// startsAsJSON tells JSON from YAML's flow style by the quoted key.
	startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)*(\{\s*["}]|\])`)
)

// documents passes on each top-level value of a JSON or YAML stream. It returns kubectl's errors among them.
func (r *reader) documents(in io.Reader, each func(*object.Document) error) (refusals []string, err error) {
	text := bufio.NewReaderSize(asUTF8(in), 64<<10)
	start, err := text.Peek(4 << 10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start, _ = io.ReadAll(&filter{in: bufio.NewReader(bytes.NewReader(start))}) // It may end inside a log.
	f := &filter{in: text, json: startsAsJSON.Match(start)}
	if f.json {
		err = r.json(f, 1, each)
	} else {
		err = r.yaml(f, each)
	}
	return f.refusals, err
}

func asUTF8(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

// json reads values that follow each other. firstLine is the number of in's first line.
func (r *reader) json(in io.Reader, firstLine int, each func(*object.Document) error) error {
	counter := &lineCounter{in: in, lines: firstLine}
	counter.decoder = jsontext.NewDecoder(counter, object.Lenient)
	r.decoder.Line = counter.line
	for {
		doc, err := r.decoder.Decode(counter.decoder)
		if err == io.EOF { //nolint:errorlint // Only the bare value means a clean end.
			return nil
		}
		if err != nil {
			return counter.explain(err)
		}
		if err := each(doc); err != nil {
			return err
		}
	}
}

// lineCounter turns the decoder's place into a line number.
type lineCounter struct {
	in      io.Reader
	decoder *jsontext.Decoder
	lines   int
	bytes   int64
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.bytes-c.decoder.InputOffset() > maxValue {
		return 0, errTooLarge
	}
	n, err := c.in.Read(p)
	c.lines, c.bytes = c.lines+bytes.Count(p[:n], newline), c.bytes+int64(n)
	return n, err
}

var newline = []byte{'\n'}

func (c *lineCounter) line() int { return c.lines - bytes.Count(c.decoder.UnreadBuffer(), newline) }

func (c *lineCounter) explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLarge):
		return &lineError{c.line(), errTooLarge}
	case !ok:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &lineError{c.lines, errors.New("the JSON is cut short")}
	}
	unread := c.decoder.UnreadBuffer()
	before := unread[:min(max(syntax.ByteOffset-c.decoder.InputOffset(), 0), int64(len(unread)))]
	return &lineError{c.line() + bytes.Count(before, newline), fmt.Errorf("malformed JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)}
}
