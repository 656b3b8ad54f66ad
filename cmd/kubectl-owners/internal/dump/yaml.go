package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// batchSize is how much of a YAML list is parsed at once. The parser needs many times its input in
// memory, so a longer list is cut between items, and an alias cannot reach across a cut.
const batchSize = 1 << 20

// plainRedaction stands for a redaction while YAML is parsed, which would take a leading * for an
// alias. Its brackets are from the private use area.
const plainRedaction = "\ue000HIDDEN\ue001"

var (
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	itemsKey       = regexp.MustCompile(`^items:\s*(#.*)?\s*$`)
	yamlPosition   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
)

// yamlSplitter cuts a stream into pieces that parse alone.
type yamlSplitter struct {
	piece     []byte
	firstLine int
	// itemStart is how an item of the document's top-level list starts, such as "- ". It is nil
	// outside that list, and empty before its first item.
	itemStart []byte
	underKey  bool
	whole     *object.Document // the pieces of this document so far
}

func (r *reader) yaml(in io.Reader, each func(*object.Document) error) error {
	s := yamlSplitter{firstLine: 1}
	parse := func() error { return r.yamlPiece(&s) }
	finish := func() error {
		if err := parse(); err != nil || s.whole == nil {
			return err
		}
		return each(s.whole)
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxValue)
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		switch {
		case len(line) >= 3 && (line[0] == '-' || line[0] == '.') && documentMarker.Match(line):
			if err := finish(); err != nil {
				return err
			}
			s, line = yamlSplitter{piece: s.piece[:0], firstLine: number}, line[3:]
		case len(s.piece) == 0 && bytes.HasPrefix(line, []byte("%")): // A directive.
			line = nil
		case s.startsItem(line) && len(s.piece) > batchSize:
			if err := parse(); err != nil {
				return err
			}
			s.piece, s.firstLine = s.piece[:0], number
			if s.underKey {
				s.piece, s.firstLine = append(s.piece, "items:\n"...), number-1
			}
		case len(s.piece) > maxValue:
			return &lineError{number, errTooLarge}
		}
		if bytes.Contains(line, []byte(redaction)) {
			line = bytes.ReplaceAll(line, []byte(redaction), []byte(plainRedaction))
		}
		s.piece = append(append(s.piece, line...), '\n')
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &lineError{number, errTooLarge}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return finish()
}

// startsItem follows the document line by line, and reports whether line starts an item of its
// top-level list other than the first.
func (s *yamlSplitter) startsItem(line []byte) bool {
	content := bytes.TrimLeft(line, " ")
	if len(content) == 0 || content[0] == '#' {
		return false
	}
	indent, dash := len(line)-len(content), bytes.HasPrefix(content, []byte("- "))
	switch {
	case len(s.itemStart) > 0 && bytes.HasPrefix(line, s.itemStart):
		return true
	case dash && (s.itemStart != nil && len(s.itemStart) == 0 || len(bytes.TrimSpace(s.piece)) == 0):
		s.itemStart = bytes.Clone(line[:indent+2])
	case indent == 0 && itemsKey.Match(line):
		s.itemStart, s.underKey = []byte{}, true
	case indent == 0 || len(s.itemStart) == 0:
		s.itemStart = nil
	}
	return false
}

// yamlPiece parses the piece, and merges it into the document.
func (r *reader) yamlPiece(s *yamlSplitter) error {
	var root yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(s.piece))
	if err := parser.Decode(&root); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return yamlError(err, s.firstLine)
	}
	if err := parser.Decode(new(yaml.Node)); err == nil {
		return &lineError{s.firstLine, errors.New("its lines end in neither LF nor CRLF; convert them, as with tr '\\r' '\\n'")}
	} else if !errors.Is(err, io.EOF) {
		return yamlError(err, s.firstLine)
	}
	if len(root.Content) == 0 || root.Content[0].ShortTag() == "!!null" {
		return nil
	}
	converter := converter{line: 1, budget: aliasAllowance + aliasFactor*len(s.piece)}
	if err := converter.value(root.Content[0], 0); err != nil {
		return &lineError{s.firstLine + converter.line - 1, err}
	}
	return r.json(bytes.NewReader(converter.out), s.firstLine, func(doc *object.Document) error {
		if s.whole == nil {
			s.whole = doc
			return nil
		}
		w := s.whole
		w.APIVersion, w.Kind, w.Continue = cmp.Or(w.APIVersion, doc.APIVersion), cmp.Or(w.Kind, doc.Kind), cmp.Or(w.Continue, doc.Continue)
		w.Items = append(w.Items, doc.Items...)
		return nil
	})
}

// yamlError moves the parser's line number from the piece to the file.
func yamlError(err error, firstLine int) error {
	m := yamlPosition.FindStringSubmatch(err.Error())
	if m == nil {
		return &lineError{firstLine, err}
	}
	line, _ := strconv.Atoi(cmp.Or(m[1], "1")) // The pattern admits only digits.
	return &lineError{firstLine + line - 1, errors.New("malformed YAML: " + m[2])}
}
