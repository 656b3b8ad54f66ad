package saved

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var errNotSaved = errors.New("it was not read when the file was saved")

// Source serves a saved file as the cluster would have answered then. What was not read then cannot be read now.
type Source struct {
	file    file
	catalog *kinds.Catalog
	objects map[name]stored
	byType  map[string][]name
	lists   map[selection]list
	misses  map[missKey]*failure

	mu sync.Mutex
	// now moves on to the time of each log and history that is read, as the server's clock did.
	now time.Time
}

// Open takes the content of the archive's [Member].
func Open(content []byte) (*Source, error) {
	var header struct {
		Version string `json:"version"`
	}
	s := &Source{objects: map[name]stored{}, byType: map[string][]name{}, lists: map[selection]list{}, misses: map[missKey]*failure{}}
	err := json.Unmarshal(content, &header, object.Lenient)
	if err == nil && header.Version != version {
		return nil, fmt.Errorf("it has the format %q, and this release reads %s. Upgrade the plugin", text.Clip(header.Version), version)
	}
	if err := cmp.Or(err, json.Unmarshal(content, &s.file, object.Lenient), s.index()); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return s, nil
}

func (s *Source) index() error {
	var err error
	if s.catalog, err = s.file.Discovery.catalog(); err != nil {
		return err
	}
	s.now = s.file.Time
	for _, o := range s.file.Objects {
		var id struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			Metadata   name   `json:"metadata"`
		}
		if err := json.Unmarshal(o.Object, &id, object.Lenient); err != nil {
			return err
		}
		key := id.Metadata
		key.Type = schema.FromAPIVersionAndKind(id.APIVersion, id.Kind).GroupKind().String()
		s.objects[key], s.byType[key.Type] = o, append(s.byType[key.Type], key)
	}
	for _, l := range s.file.Lists {
		s.lists[l.selection] = l
	}
	for _, m := range s.file.Misses {
		s.misses[missKey{m.name, m.Version}] = m.Error
	}
	return nil
}

// Question returns what was asked when the file was saved.
func (s *Source) Question() Question { return s.file.Question }

// Time returns when that was, by the server's clock.
func (s *Source) Time() time.Time { return s.file.Time }

// Catalog implements source.Source.
func (s *Source) Catalog(context.Context) (*kinds.Catalog, error) { return s.catalog, nil }

func decode(raw jsontext.Value, t *kinds.Type, depth object.Depth) (*object.Object, error) {
	decoder := object.Decoder{Depth: depth}
	doc, err := decoder.Decode(jsontext.NewDecoder(bytes.NewReader(raw), object.Lenient))
	if err != nil {
		return nil, err
	}
	return decoder.Finish(doc, t)
}

// Get implements source.Source.
func (s *Source) Get(_ context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
	asked := nameOf(key.Type, key.Namespace, key.Name)
	o, has := s.objects[asked]
	why, missed := s.misses[missKey{asked, key.Version}]
	switch _, isListed := s.covering(asked, object.Metadata); {
	case missed && why == nil:
		return nil, source.ErrAbsent
	case missed:
		return nil, why.err()
	case has && (!o.MetadataOnly || depth == object.Metadata):
		return decode(o.Object, key.Type, depth)
	case !has && isListed:
		return nil, source.ErrAbsent
	}
	return nil, errNotSaved
}

// covering returns a list with no selector that had every object of a name, or of a type in a namespace.
func (s *Source) covering(asked name, depth object.Depth) (_ list, ok bool) {
	for _, wider := range []name{asked, {asked.Type, asked.Namespace, ""}, {Type: asked.Type}} {
		if l, ok := s.lists[selection{name: wider}]; ok && l.Error == nil && (l.Whole || depth == object.Metadata) {
			return l, true
		}
	}
	return list{}, false
}

// List implements source.Source.
func (s *Source) List(_ context.Context, wanted source.Selection) (source.Listing, error) {
	asked := selectionOf(wanted)
	l, ok := s.lists[asked]
	if ok && l.Error != nil {
		return source.Listing{}, l.Error.err()
	}
	if !ok || !l.Whole && wanted.Depth != object.Metadata {
		if l, ok = s.covering(asked.name, wanted.Depth); !ok || asked.Labels != "" {
			return source.Listing{}, errNotSaved
		}
	}
	listing, members, except := source.Listing{Whole: true}, sets.New(l.Members...), sets.New(l.Except...)
	for _, key := range s.byType[asked.Type] {
		if !asked.includes(key) || except.Has(key.member()) || l.Labels+l.Fields != "" && !members.Has(key.member()) {
			continue
		}
		o, err := decode(s.objects[key].Object, wanted.Type, wanted.Depth)
		if err != nil {
			return source.Listing{}, err
		}
		listing.Objects = append(listing.Objects, o)
	}
	return listing, nil
}

// Info implements source.Source. The source is live in all but that it cannot be watched.
func (s *Source) Info() source.Info {
	return source.Info{
		Live: true, Now: func() time.Time { return s.reach(time.Time{}) },
		Rediscover: func(context.Context) (*kinds.Catalog, error) {
			return cmp.Or(s.file.Rediscovery, &s.file.Discovery).catalog()
		},
		Version: func(context.Context) *utilversion.Version {
			v, _ := utilversion.ParseGeneric(s.file.Kubernetes) // It is nil if the server did not say.
			return v
		},
		Review: s.review, ReadLog: s.readLog, Replay: s.replay, Metrics: s.metrics,
	}
}

// reach moves the clock on to a time, unless it is past that, and returns the present.
func (s *Source) reach(t time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.After(s.now) {
		s.now = t
	}
	return s.now
}

func (s *Source) review(_ context.Context, asked source.Review) (bool, error) {
	question := questionOf(asked)
	for _, r := range s.file.Reviews {
		if r.Question == question {
			return r.Allowed, r.Error.err()
		}
	}
	return false, errNotSaved
}

func (s *Source) replay(_ context.Context, asked source.Replay) (source.History, error) {
	i := slices.IndexFunc(s.file.Histories, func(h history) bool { return h.name == nameOf(asked.Type, asked.Namespace, asked.Name) })
	if i < 0 {
		return source.History{}, errNotSaved
	}
	h := s.file.Histories[i]
	s.reach(h.Time)
	past := source.History{From: h.From, Cut: h.Cut}
	for _, c := range h.Changes {
		o, err := decode(c.Object, asked.Type, object.Full)
		if err != nil {
			return source.History{}, err
		}
		past.Changes = append(past.Changes, source.PastChange(source.Op(max(slices.Index(changeTypes, c.Type), 0)), o))
	}
	return past, h.Error.err()
}

func (s *Source) metrics(_ context.Context, asked source.Endpoint) (string, error) {
	for _, e := range s.file.Metrics {
		if e.Namespace == asked.Namespace && e.Pod == asked.Pod && e.Port == asked.Port {
			return strings.Join(append(e.Lines, ""), "\n"), e.Error.err()
		}
	}
	return "", errNotSaved
}

func (s *Source) readLog(_ context.Context, asked source.Log, part source.LogPart, read func(io.Reader) error) error {
	find := func(tail bool) int {
		return slices.IndexFunc(s.file.Logs, func(l log) bool { return l.source() == asked && l.Tail == tail })
	}
	i, tail := find(false), find(true)
	if part.LastLines > 0 && tail >= 0 {
		i = tail
	}
	if i < 0 {
		return errNotSaved
	}
	l := s.file.Logs[i]
	if s.reach(l.Time); l.Error != nil {
		return l.Error.err()
	}
	content := strings.Join(append(l.Lines, ""), "\n")
	if tail >= 0 && i != tail { // Redaction has shortened the start, and only its length shows that the log goes on.
		content += strings.Repeat("\n", max(part.FirstBytes-len(content), 0))
	}
	return read(strings.NewReader(content))
}
