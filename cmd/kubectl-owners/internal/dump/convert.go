package dump

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// Aliases may grow a piece of YAML to aliasFactor times its size, plus aliasAllowance bytes.
const (
	aliasFactor    = 10
	aliasAllowance = 4 << 20
	maxNesting     = 10000 // as in the JSON and YAML parsers
)

var errAliases = fmt.Errorf("YAML aliases expand past the limit of %d times the document and %d MiB", aliasFactor, aliasAllowance>>20)

// converter writes YAML as JSON with each object on its original line, so that one decoder serves
// both and findings point into the file. Library converters lose the lines.
type converter struct {
	out    []byte
	line   int
	budget int
}

func (c *converter) value(n *yaml.Node, depth int) error {
	if c.budget--; len(c.out) > c.budget {
		return errAliases
	}
	if depth > maxNesting {
		return fmt.Errorf("nested deeper than the limit of %d", maxNesting)
	}
	for ; c.line < n.Line; c.line++ {
		c.out = append(c.out, '\n')
	}
	switch n.Kind {
	case yaml.AliasNode:
		return c.value(n.Alias, depth+1)
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		err := c.members(n, map[string]bool{}, depth)
		c.out = append(c.out, '}')
		return err
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for i, item := range n.Content {
			if i > 0 {
				c.out = append(c.out, ',')
			}
			if err := c.value(item, depth+1); err != nil {
				return err
			}
		}
		c.out = append(c.out, ']')
	default:
		c.scalar(n)
	}
	return nil
}

// members writes the keys that are not yet written: of a repeated key the last, and merged ones
// only where the mapping has none of its own.
func (c *converter) members(n *yaml.Node, written map[string]bool, depth int) error {
	last := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		last[n.Content[i].Value] = i
	}
	var merged []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		c.budget--
		switch {
		case key.Kind != yaml.ScalarNode:
			return errors.New("a key is not a string; is this a template that was not rendered?")
		case depth == 0 && last[key.Value] != i && (key.Value == "kind" || key.Value == "items" || key.Value == "metadata"):
			c.line = n.Content[last[key.Value]].Line
			return fmt.Errorf("a second %q would hide the first; is a --- missing between two objects?", key.Value)
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case last[key.Value] == i && !written[key.Value]:
			if len(written) > 0 {
				c.out = append(c.out, ',')
			}
			written[key.Value] = true
			c.quote(key.Value)
			c.out = append(c.out, ':')
			if err := c.value(value, depth+1); err != nil {
				return err
			}
		}
	}
	for _, source := range merged {
		if source.Kind == yaml.AliasNode {
			source = source.Alias
		}
		if c.budget--; len(c.out) > c.budget || depth > maxNesting {
			return errAliases
		}
		if source.Kind != yaml.MappingNode {
			return errors.New("<< merges something that is not a mapping")
		}
		if err := c.members(source, written, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) scalar(n *yaml.Node) {
	var (
		truth  bool
		number float64
		whole  int64
	)
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		c.out = append(c.out, "null"...)
	case (tag == "!!bool" || n.Style == 0 && isOldBool(n.Value)) && n.Decode(&truth) == nil:
		c.out = strconv.AppendBool(c.out, truth)
	case tag == "!!int" && n.Decode(&whole) == nil:
		c.out = strconv.AppendInt(c.out, whole, 10)
	case tag == "!!float" && n.Decode(&number) == nil && number-number == 0: // JSON has no NaN or infinity.
		c.out = strconv.AppendFloat(c.out, number, 'g', -1, 64)
	default:
		c.quote(n.Value)
	}
}

// isOldBool reports whether kubectl, which reads YAML 1.1, takes the word for a bool.
func isOldBool(word string) bool {
	return len(word) <= 3 && slices.Contains([]string{"yes", "Yes", "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF"}, word)
}

func (c *converter) quote(s string) {
	c.out, _ = jsontext.AppendQuote(c.out, strings.ReplaceAll(s, plainRedaction, redaction)) // Invalid UTF-8 is replaced, which is all the error says.
}
