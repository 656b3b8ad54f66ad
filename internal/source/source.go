// Package source defines where objects come from, and implements it for files and for files laid
// over a cluster.
package source

import (
	"context"
	"errors"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// ErrAbsent is proof that an object does not exist. Every other error means "could not look".
var ErrAbsent = errors.New("not found")

// ErrPart marks the failure to read one file of a folder or an archive, which does not stop the rest.
var ErrPart = errors.New("it could not be read")

// Source is a cluster or a dump. Implementations are safe for concurrent use.
type Source interface {
	Catalog(ctx context.Context) (*kinds.Catalog, error)
	Get(ctx context.Context, key Key, depth object.Depth) (*object.Object, error)
	// List returns no objects with an error: half a list is not a list.
	List(ctx context.Context, s Selection) (Listing, error)
	Info() Info
}

// Key names an object.
type Key struct {
	Type      *kinds.Type
	Version   string // empty for the preferred one
	Namespace string // ignored for a cluster-scoped type
	Name      string
}

// KeyOf returns the key of o.
func KeyOf(o *object.Object) Key { return Key{Type: o.Type, Namespace: o.Namespace, Name: o.Name} }

// Selection says what to list.
type Selection struct {
	Type      *kinds.Type
	Namespace string          // empty for all
	Name      string          // empty for all
	Labels    labels.Selector // nil for all
	// Fields is a field selector that saves transfer. A source may ignore it.
	Fields string
	Depth  object.Depth
}

// Listing is the answer to a Selection.
type Listing struct {
	Objects []*object.Object
	// Whole is whether no other object matches. Files seldom prove that.
	Whole bool
}

// Info describes a source, and declares what it can do. A source is never downcast.
type Info struct {
	// Live is whether objects may change between two reads.
	Live bool
	// Now returns the present, if the source knows it.
	Now func() time.Time
	// Asked, for a live source, is closed once Catalog has sent its requests. A read that starts then
	// overlaps discovery, and finds the login done and the connection made.
	Asked <-chan struct{}
	// Rediscover, for a live source, returns what is served now. Catalog's answer stays as it was.
	Rediscover func(context.Context) (*kinds.Catalog, error)
	// Review, for a live source, asks the server about a permission.
	Review func(context.Context, Review) (allowed bool, err error)
	// Version, for a live source, returns the server's version, or nil if it does not say.
	Version func(context.Context) *version.Version
	// ReadLog, if the source has Pod logs, gives one to read. It may call read again, to start afresh.
	ReadLog func(ctx context.Context, log Log, part LogPart, read func(io.Reader) error) error
	// Watch, Replay and Metrics are set for a cluster. A saved diagnosis has the last two.
	Watch   WatchFunc
	Replay  ReplayFunc
	Metrics MetricsFunc
	// Manifests are the objects that are laid over a cluster. Stored then reads what the cluster holds without them.
	Manifests []*object.Object
	Stored    func(context.Context, Key, object.Depth) (*object.Object, error)
	// Sample is whether the objects were taken from a cluster that may have held others.
	Sample bool
	// Latest is the newest time of a creation or a write in files, in Unix seconds: they were not made before it.
	Latest int64
	// Gaps are the parts of the source that could not be read.
	Gaps []Gap
}

// Review is a question to authorization.k8s.io/v1, a group that stores nothing.
type Review struct {
	Resource  string
	Namespace string // for localsubjectaccessreviews
	Body      runtime.Object
	// As and Groups are impersonated if As is set.
	As     string
	Groups []string
}

// Log names the log of a container.
type Log struct {
	Namespace, Pod, Container string
	Previous                  bool
}

// LogPart limits how much of a log a live source sends. The zero value is all of it.
type LogPart struct{ FirstBytes, LastLines int }

// Gap is something that could not be checked.
type Gap struct{ What, Reason string }

// Reason words a failed read. Like failures get the same words, so that output can fold them.
func Reason(err error) string {
	if apierrors.IsForbidden(err) {
		return "forbidden: you may not read this"
	}
	return text.ClipTo(err.Error(), 400)
}
