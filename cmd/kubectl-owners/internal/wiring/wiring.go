// Package wiring reads a wiring file: a controller's watches, with CEL for its predicates and map functions.
package wiring

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// version is the only format so far. Files that name it must open in every later release.
const version = "v1alpha1"

// File is a wiring file.
type File struct {
	// Controller has For, Owns and Watches.
	Controller diagnose.Controller
	path       string
	types      []*yaml.Node
}

// Read reads and compiles a file. Its errors have the file and line.
func Read(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var root, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s:%s", path, strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml:"), " line "))
	}
	f := &File{path: path}
	if decoder.Decode(&second) == nil && second.Content[0].ShortTag() != "!!null" {
		return nil, f.errorAt(&second, "a wiring file describes one controller, and this is a second document")
	}
	return f, f.read(root.Content[0])
}

func (f *File) errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.path, n.Line, fmt.Errorf(format, args...))
}

// members returns a mapping's values, and refuses keys that are unknown or repeated, and required ones that are missing.
func (f *File) members(n *yaml.Node, required []string, optional ...string) (map[string]*yaml.Node, error) {
	known := slices.Concat(required, optional)
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Kind != yaml.MappingNode {
		return nil, f.errorAt(n, "expected the keys %s", strings.Join(known, ", "))
	}
	found := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		if !slices.Contains(known, key.Value) {
			return nil, f.errorAt(key, "unknown key %q; the keys here are %s", key.Value, strings.Join(known, ", "))
		}
		if found[key.Value] != nil {
			return nil, f.errorAt(key, "the key %q is repeated", key.Value)
		}
		if found[key.Value] = value; value.Kind == yaml.AliasNode {
			found[key.Value] = value.Alias
		}
	}
	for _, key := range required {
		if found[key] == nil {
			return nil, f.errorAt(n, "the key %q is missing", key)
		}
	}
	return found, nil
}

func (f *File) read(root *yaml.Node) error {
	top, err := f.members(root, []string{"version", "for"}, "owns", "watches")
	if err != nil {
		return err
	}
	if v := top["version"]; v.Value != version {
		return f.errorAt(v, "unknown version %q; this release reads %s", v.Value, version)
	}
	c := &f.Controller
	if c.For, err = f.watch(top["for"], []string{"type"}); err != nil {
		return err
	}
	if c.Owns, err = f.watches(top["owns"], []string{"type"}, "matchEveryOwner"); err != nil {
		return err
	}
	c.Watches, err = f.watches(top["watches"], []string{"type", "maps"})
	return err
}

func (f *File) watches(list *yaml.Node, required []string, optional ...string) ([]diagnose.Watch, error) {
	if list == nil || list.ShortTag() == "!!null" {
		return nil, nil
	}
	if list.Kind != yaml.SequenceNode {
		return nil, f.errorAt(list, "expected a list")
	}
	watches := make([]diagnose.Watch, len(list.Content))
	for i, item := range list.Content {
		var err error
		if watches[i], err = f.watch(item, required, optional...); err != nil {
			return nil, err
		}
	}
	return watches, nil
}

func (f *File) watch(n *yaml.Node, required []string, optional ...string) (w diagnose.Watch, err error) {
	keys, err := f.members(n, required, append(optional, "when", "generationChanged")...)
	if err != nil {
		return w, err
	}
	w.Type, f.types = keys["type"].Value, append(f.types, keys["type"])
	for key, into := range map[string]*bool{"generationChanged": &w.GenerationChanged, "matchEveryOwner": &w.MatchEveryOwner} {
		if value := keys[key]; value != nil && value.Decode(into) != nil {
			return w, f.errorAt(value, "%s must be true or false", key)
		}
	}
	if when := keys["when"]; when != nil {
		if w.Predicate, err = predicate(when.Value); err != nil {
			return w, f.errorAt(when, "when: %w", err)
		}
	}
	if maps := keys["maps"]; maps != nil {
		if w.Map, err = mapFunction(maps.Value); err != nil {
			return w, f.errorAt(maps, "maps: %w", err)
		}
	}
	return w, nil
}

// CheckTypes reports the first type that the catalog lacks, with its line.
func (f *File) CheckTypes(catalog *kinds.Catalog) error {
	for _, n := range f.types {
		if _, err := catalog.Parse(n.Value); err != nil {
			return f.errorAt(n, "%w", err)
		}
	}
	return nil
}
