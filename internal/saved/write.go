package saved

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Save writes all that was read so far, without its credentials, to a file that only its owner can read.
func (r *Recorder) Save(ctx context.Context, path, plugin string, q Question) error {
	f, err := r.file(ctx)
	if err != nil {
		return err
	}
	f.Plugin, f.Question = plugin, q
	content, err := json.Marshal(f, object.Lenient, json.Deterministic(true), jsontext.Multiline(true), jsontext.WithIndent(""))
	if err != nil {
		return err
	} else if len(content) > MaxSize {
		return fmt.Errorf("it would be over %d MiB. Name an object or a namespace", MaxSize>>20)
	}
	// A new file has the right mode, whatever was at the path before.
	out, err := os.CreateTemp(filepath.Dir(path), ".kubectl-owners-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(out.Name()) }() // It is no longer there after the rename.
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	err = archive.WriteHeader(&tar.Header{Name: Member, Mode: 0o600, Size: int64(len(content)), ModTime: f.Time})
	if err == nil {
		_, err = archive.Write(content)
	}
	if err := errors.Join(err, archive.Close(), zipped.Close(), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), path)
}

func (r *Recorder) file(ctx context.Context) (*file, error) {
	catalog, err := r.live.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f := &file{Version: version, Time: r.began.UTC(), Discovery: discoveryOf(catalog, nil)}
	if r.kubernetes != nil {
		f.Kubernetes = r.kubernetes.String()
	}
	if r.rediscovered != nil && !reflect.DeepEqual(*r.rediscovered, f.Discovery) {
		f.Rediscovery = r.rediscovered
	}
	f.Lists, f.Reviews = r.shortLists(), inOrder(r.reviews)
	clean := scrubber{names: sets.New[string]()}
	for _, key := range keysOf(r.misses) {
		f.Misses = append(f.Misses, miss{key.name, key.version, r.misses[key]})
		clean.names.Insert(key.Name)
	}
	for key := range r.objects {
		clean.names.Insert(key.Name)
	}
	for _, o := range inOrder(r.objects) {
		raw, err := clean.object(o.Object)
		if err != nil {
			return nil, err
		}
		f.Objects = append(f.Objects, stored{raw, o.depth == object.Metadata})
	}
	for _, key := range keysOf(r.histories) {
		past := r.histories[key]
		changes, err := clean.changes(past.Changes)
		if err != nil {
			return nil, err
		}
		f.Histories = append(f.Histories, history{key, past.at.UTC(), past.From, past.Cut, changes, failureOf(past.err)})
	}
	for _, e := range inOrder(r.metrics) {
		e.Lines = withoutCredentials(e.Lines)
		f.Metrics = append(f.Metrics, e)
	}
	for _, l := range inOrder(r.logs) {
		l.Lines = withoutCredentials(l.Lines)
		f.Logs = append(f.Logs, l)
	}
	return f, nil
}

// shortLists names the members of a list only if it has a selector. The others have nearly every object of their type.
func (r *Recorder) shortLists() []list {
	byType := map[string][]name{}
	for _, key := range keysOf(r.objects) {
		byType[key.Type] = append(byType[key.Type], key)
	}
	lists := inOrder(r.lists)
	for i, l := range lists {
		if l.Labels+l.Fields != "" || l.Error != nil {
			continue
		}
		members := sets.New(l.Members...)
		for _, key := range byType[l.Type] {
			if l.includes(key) && !members.Has(key.member()) {
				lists[i].Except = append(lists[i].Except, key.member())
			}
		}
		lists[i].Members = nil
	}
	return lists
}

func (s scrubber) changes(all []source.Change) (changes []change, err error) {
	for _, c := range all {
		raw, err := s.object(c.Object)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change{changeTypes[c.Op], raw})
	}
	return changes, nil
}

// withoutCredentials redacts the lines together, because a key takes several.
func withoutCredentials(lines []string) []string {
	return linesOf(redact.String(strings.Join(lines, "\n")))
}

// keysOf returns the keys in an order that is the same in each run.
func keysOf[K comparable, V any](m map[K]V) []K {
	words := make(map[K]string, len(m))
	for key := range m {
		words[key] = fmt.Sprint(key)
	}
	return slices.SortedFunc(maps.Keys(m), func(a, b K) int { return cmp.Compare(words[a], words[b]) })
}

func inOrder[K comparable, V any](m map[K]V) (values []V) {
	for _, key := range keysOf(m) {
		values = append(values, m[key])
	}
	return values
}
