package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// stream is the watch of one selection. It lists nothing: a deletion comes with the object's last state.
type stream struct {
	*Client
	rest      rest.Interface
	selection source.Selection
	path      string

	mu sync.Mutex
	// seen is the last time at which no change had been missed. down is whether it is not connected now.
	seen time.Time
	down bool
	// connected is whether the stream has been open since seen was set.
	connected bool
	started   func()
}

func (c *Client) watch(ctx context.Context, s source.Selection, w source.Watcher) error {
	path, err := objectPath(source.Key{Type: s.Type, Namespace: s.Namespace})
	if err != nil {
		return err
	}
	config := metadata.ConfigFor(c.config)
	config.QPS = -1
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, c.http)
	if err != nil {
		return err
	}
	st := &stream{Client: c, rest: client, selection: s, path: path, started: sync.OnceFunc(w.Started)}
	version, err := st.latest(ctx)
	st.seen = time.Now()
	for err == nil {
		if err = st.follow(ctx, version, w.Changed); !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			break
		}
		from, _ := st.state()
		version, err = st.resume(ctx)
		w.Missed(from, time.Now())
		st.mark(false)
	}
	if from, down := st.state(); ctx.Err() != nil && version != "" {
		if down {
			w.Missed(from, time.Now())
		}
		return nil
	}
	return err
}

func (st *stream) query() url.Values {
	query := url.Values{}
	if st.selection.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", st.selection.Name).String())
	}
	return query
}

// latest returns the version from which to watch.
func (st *stream) latest(ctx context.Context) (string, error) {
	query := url.Values{"limit": {"1"}}
	if st.selection.Name != "" { // A role may allow only this name.
		query.Set("fieldSelector", st.query().Get("fieldSelector"))
	}
	list, err := doJSON[struct {
		Metadata metav1.ListMeta `json:"metadata"`
	}](ctx, st.Client, request{path: st.path, query: query, accept: st.accept("PartialObjectMetadataList", false)})
	if hasCode(err, http.StatusNotFound) {
		return "", errTypeGone
	} else if err == nil && list.Metadata.ResourceVersion == "" {
		return "", errors.New("its server gives no resourceVersion")
	}
	return list.Metadata.ResourceVersion, err
}

// resume waits out a server that is starting.
func (st *stream) resume(ctx context.Context) (string, error) {
	for {
		select {
		case <-time.After(firstBackoff):
		case <-ctx.Done():
			return "", nil
		}
		if version, err := st.latest(ctx); err == nil || errors.Is(err, errTypeGone) {
			return version, err
		}
	}
}

func (st *stream) accept(as string, proto bool) string {
	partial := ";as=" + as + ";g=meta.k8s.io;v=v1"
	accept := runtime.ContentTypeJSON + partial
	if proto {
		accept = runtime.ContentTypeProtobuf + partial + "," + accept
	} else if st.selection.Type.GroupKind != kinds.Secret {
		accept += "," + runtime.ContentTypeJSON
	}
	return accept
}

func (st *stream) state() (seen time.Time, down bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.seen, st.down
}

// mark notes that nothing has been missed up to now.
func (st *stream) mark(connected bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.seen, st.connected, st.down = time.Now(), connected, false
}

// WatchWithContext opens the stream, or opens it again.
func (st *stream) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	st.mu.Lock()
	if st.connected { // It was open until now.
		st.seen = time.Now()
	}
	st.down, st.connected = st.connected || st.down, false
	st.mu.Unlock()
	r := st.rest.Get().AbsPath(st.path).SetHeader("Accept", st.accept("PartialObjectMetadata", true)).MaxRetries(0).
		Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", options.ResourceVersion)
	for name, values := range st.query() {
		r.Param(name, values[0])
	}
	opened, err := r.Watch(ctx)
	_, isStream := opened.(*watch.StreamWatcher) // For a lost connection, client-go returns an empty watch and no error.
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.connected, st.down = err == nil && isStream, err != nil || !isStream; st.connected {
		st.started()
	}
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err):
		return nil, apierrors.NewUnauthorized(errTypeGone.Error()) // RetryWatcher gives up on that.
	case apierrors.IsResourceExpired(err):
		expired := watch.NewFakeWithOptions(watch.FakeOptions{ChannelSize: 1})
		expired.Error(new(apierrors.NewResourceExpired(err.Error()).Status()))
		return expired, nil
	}
	return opened, err
}

// follow returns when ctx ends, or with the error that RetryWatcher cannot get past.
func (st *stream) follow(ctx context.Context, version string, changed func(source.Change)) error {
	if version == "" {
		return ctx.Err()
	}
	retrying, err := watchtools.NewRetryWatcherWithContext(ctx, version, st)
	if err != nil {
		return err
	}
	defer retrying.Stop()
	for event := range retrying.ResultChan() {
		partial, ok := event.Object.(*metav1.PartialObjectMetadata)
		if event.Type == watch.Error || !ok {
			return apierrors.FromObject(event.Object)
		}
		st.mark(true)
		// To a server's own selector, an object that loses its label looks deleted.
		if wanted := st.selection.Labels; wanted != nil && !wanted.Matches(labels.Set(partial.Labels)) {
			continue
		}
		c := source.Change{Op: operations[event.Type], IsLock: partial.Annotations[source.LeaderRecord] != "", At: time.Now()}
		c.Object, c.Managers = object.FromMeta(&partial.ObjectMeta)
		if c.Type = st.selection.Type; c.Type.GroupKind == kinds.Secret {
			c.Marks = map[string]string{}
			for field, marks := range map[string]map[string]string{"labels": partial.Labels, "annotations": partial.Annotations} {
				for key, value := range marks {
					c.Marks["metadata."+field+"."+key] = value
				}
			}
			delete(c.Marks, "metadata.annotations."+corev1.LastAppliedConfigAnnotation) // It holds the data.
		}
		changed(c)
	}
	return cmp.Or(ctx.Err(), errors.New("the watch ended"))
}
