package saved

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Recorder is a live source that remembers its answers. Of two answers to one question, it keeps the later.
type Recorder struct {
	live source.Source

	mu         sync.Mutex
	began      time.Time
	kubernetes *utilversion.Version
	// rediscovered is the last answer to Rediscover, or nil.
	rediscovered *discovery
	objects      map[name]read
	lists        map[selection]list
	misses       map[missKey]*failure
	reviews      map[string]review
	histories    map[name]replayed
	metrics      map[source.Endpoint]endpoint
	logs         map[logKey]log
}

type read struct {
	*object.Object
	depth object.Depth
}

type missKey struct {
	name
	version string
}

type replayed struct {
	source.History
	at  time.Time
	err error
}

type logKey struct {
	source.Log
	tail bool
}

// Record wraps a cluster.
func Record(live source.Source) *Recorder {
	return &Recorder{
		live: live, objects: map[name]read{}, lists: map[selection]list{}, misses: map[missKey]*failure{}, reviews: map[string]review{},
		histories: map[name]replayed{}, metrics: map[source.Endpoint]endpoint{}, logs: map[logKey]log{},
	}
}

func (r *Recorder) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// Catalog implements source.Source.
func (r *Recorder) Catalog(ctx context.Context) (*kinds.Catalog, error) { return r.live.Catalog(ctx) }

// keep holds the deepest read of each object.
func (r *Recorder) keep(o *object.Object, depth object.Depth) {
	key := nameOf(o.Type, o.Namespace, o.Name)
	if old, seen := r.objects[key]; !seen || depth >= old.depth || old.UID != o.UID {
		r.objects[key] = read{o, depth}
	}
}

// Get implements source.Source.
func (r *Recorder) Get(ctx context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
	o, err := r.live.Get(ctx, key, depth)
	r.locked(func() {
		asked := missKey{nameOf(key.Type, key.Namespace, key.Name), key.Version}
		switch {
		case err == nil:
			r.keep(o, depth)
			delete(r.misses, asked)
		case errors.Is(err, source.ErrAbsent):
			r.misses[asked] = nil
		case ctx.Err() == nil:
			r.misses[asked] = failureOf(err)
		}
	})
	return o, err
}

// List implements source.Source.
func (r *Recorder) List(ctx context.Context, s source.Selection) (source.Listing, error) {
	listing, err := r.live.List(ctx, s)
	if ctx.Err() != nil { // A read ahead of need was called off.
		return listing, err
	}
	r.locked(func() {
		l := list{selection: selectionOf(s), Error: failureOf(err)}
		l.Whole = s.Depth != object.Metadata || r.lists[l.selection].Whole
		for _, o := range listing.Objects {
			r.keep(o, s.Depth)
			l.Members = append(l.Members, o.Namespace+"/"+o.Name)
		}
		r.lists[l.selection] = l
	})
	return listing, err
}

// Info implements source.Source.
func (r *Recorder) Info() source.Info {
	live := r.live.Info()
	info := live
	info.Now = func() time.Time {
		now := live.Now()
		r.locked(func() {
			if r.began.IsZero() {
				r.began = now
			}
		})
		return now
	}
	info.Rediscover = func(ctx context.Context) (*kinds.Catalog, error) {
		catalog, err := live.Rediscover(ctx)
		r.locked(func() { r.rediscovered = new(discoveryOf(catalog, err)) })
		return catalog, err
	}
	info.Version = func(ctx context.Context) *utilversion.Version {
		v := live.Version(ctx)
		r.locked(func() { r.kubernetes = v })
		return v
	}
	info.Review = func(ctx context.Context, asked source.Review) (bool, error) {
		allowed, err := live.Review(ctx, asked)
		r.locked(func() { r.reviews[questionOf(asked)] = review{questionOf(asked), allowed, failureOf(err)} })
		return allowed, err
	}
	info.Replay = func(ctx context.Context, asked source.Replay) (source.History, error) {
		past, err := live.Replay(ctx, asked)
		r.locked(func() { r.histories[nameOf(asked.Type, asked.Namespace, asked.Name)] = replayed{past, live.Now(), err} })
		return past, err
	}
	info.Metrics = func(ctx context.Context, e source.Endpoint) (string, error) {
		series, err := live.Metrics(ctx, e)
		r.locked(func() { r.metrics[e] = endpoint{e.Namespace, e.Pod, e.Port, linesOf(series), failureOf(err)} })
		return series, err
	}
	info.ReadLog = r.readLog
	return info
}

func (r *Recorder) readLog(ctx context.Context, asked source.Log, part source.LogPart, read func(io.Reader) error) error {
	var content strings.Builder
	live := r.live.Info()
	err := live.ReadLog(ctx, asked, part, func(in io.Reader) error {
		content.Reset()
		return read(io.TeeReader(in, &content))
	})
	kept := log{
		Namespace: asked.Namespace, Pod: asked.Pod, Container: asked.Container, Previous: asked.Previous, Tail: part.LastLines > 0,
		Time: live.Now().UTC(), Lines: linesOf(content.String()), Error: failureOf(err),
	}
	r.locked(func() { r.logs[logKey{asked, kept.Tail}] = kept })
	return err
}

func questionOf(r source.Review) string {
	body, _ := json.Marshal(r.Body, json.Deterministic(true)) // It has just been sent.
	return strings.Join(append([]string{r.Resource, r.Namespace, r.As, string(body)}, r.Groups...), " ")
}

func linesOf(content string) []string {
	if content == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(content, "\n"), "\n")
}
