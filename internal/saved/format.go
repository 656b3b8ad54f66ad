// Package saved records what a diagnosis reads from a cluster, and serves it again with no cluster.
//
// The file is a stored format: docs/saving.md describes it, and compat/ has one of each version. It holds objects and
// what is known of their lists, not requests, so a later release can ask other questions of it.
package saved

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const (
	// Member is the name of the one file in the archive.
	Member = "kubectl-owners-diagnosis.json"
	// MaxSize bounds that file.
	MaxSize = 256 << 20

	version = "v1"
)

// Question is what was asked, as the words of a command line.
type Question struct {
	Targets []string `json:"targets,omitempty"`
	// Flags has the values of each flag, by its name.
	Flags map[string][]string `json:"flags,omitempty"`
}

type file struct {
	Version string `json:"version"`
	// Plugin is the release that wrote it.
	Plugin   string   `json:"plugin"`
	Question Question `json:"question"`
	// Time is the server's, when the diagnosis began.
	Time       time.Time `json:"time"`
	Kubernetes string    `json:"kubernetes,omitempty"`
	Discovery  discovery `json:"discovery"`
	// Rediscovery is set if discovery was asked again, and its answer was another.
	Rediscovery *discovery `json:"rediscovery,omitempty"`

	Lists     []list     `json:"lists"`
	Misses    []miss     `json:"misses,omitempty"`
	Objects   []stored   `json:"objects"`
	Reviews   []review   `json:"reviews,omitempty"`
	Histories []history  `json:"histories,omitempty"`
	Metrics   []endpoint `json:"metrics,omitempty"`
	Logs      []log      `json:"logs,omitempty"`
}

type discovery struct {
	Lists []*metav1.APIResourceList `json:"lists"`
	// Unavailable has why an API version did not answer.
	Unavailable map[string]*failure `json:"unavailable,omitempty"`
	Error       *failure            `json:"error,omitempty"`
}

func discoveryOf(catalog *kinds.Catalog, err error) discovery {
	if err != nil {
		return discovery{Error: failureOf(err)}
	}
	d := discovery{Lists: catalog.Lists, Unavailable: map[string]*failure{}}
	for gv, err := range catalog.Failed {
		d.Unavailable[gv.String()] = failureOf(err)
	}
	return d
}

func (d discovery) catalog() (*kinds.Catalog, error) {
	if d.Error != nil {
		return nil, d.Error.err()
	} else if len(d.Lists) == 0 || slices.Contains(d.Lists, nil) {
		return nil, errors.New("it has no discovery")
	}
	served := kinds.Discovery{Lists: d.Lists, Complete: true, Failed: map[schema.GroupVersion]error{}}
	for gv, why := range d.Unavailable {
		served.Failed[schema.FromAPIVersionAndKind(gv, "").GroupVersion()] = cmp.Or(why.err(), kinds.ErrNoDiscovery)
	}
	return kinds.New(served), nil
}

// name names an object, or with no Name all of a type. Type is Kind.group.
type name struct {
	Type      string `json:"type"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func nameOf(t *kinds.Type, namespace, object string) name {
	if !t.Namespaced {
		namespace = ""
	}
	return name{t.GroupKind.String(), namespace, object}
}

// includes reports whether an object of the type is in the namespace and has the name, where n gives those.
func (n name) includes(o name) bool {
	return cmp.Or(n.Namespace, o.Namespace) == o.Namespace && cmp.Or(n.Name, o.Name) == o.Name
}

func (n name) member() string { return n.Namespace + "/" + n.Name }

// selection is what a list asked for.
type selection struct {
	name   `json:",inline"`
	Labels string `json:"labels,omitempty"`
	Fields string `json:"fields,omitempty"`
}

func selectionOf(s source.Selection) selection {
	asked := selection{name: nameOf(s.Type, s.Namespace, s.Name), Fields: s.Fields}
	if s.Labels != nil {
		asked.Labels = s.Labels.String()
	}
	return asked
}

// list says that Objects has all of a selection, or why it has not.
type list struct {
	selection `json:",inline"`
	// Members are the objects that a selector matched, as NAMESPACE/NAME.
	Members []string `json:"members,omitempty"`
	// Except are the objects that were read at another time, and were not in a list with no selector.
	Except []string `json:"except,omitempty"`
	// Whole is whether more than their metadata was read.
	Whole bool     `json:"whole,omitzero"`
	Error *failure `json:"error,omitempty"`
}

// miss is a read of one object that gave none. With no Error, the object does not exist.
type miss struct {
	name `json:",inline"`
	// Version is set if the read was not at the preferred one.
	Version string   `json:"version,omitempty"`
	Error   *failure `json:"error,omitempty"`
}

// stored is an object, with the fields that were read of it.
type stored struct {
	Object jsontext.Value `json:"object"`
	// MetadataOnly is whether nothing else was read, so that a missing field proves nothing.
	MetadataOnly bool `json:"metadataOnly,omitzero"`
}

type review struct {
	Question string   `json:"question"`
	Allowed  bool     `json:"allowed"`
	Error    *failure `json:"error,omitempty"`
}

type history struct {
	name    `json:",inline"`
	Time    time.Time `json:"time"`
	From    uint64    `json:"from,omitzero,string"`
	Cut     bool      `json:"cut,omitzero"`
	Changes []change  `json:"changes,omitempty"`
	Error   *failure  `json:"error,omitempty"`
}

// change is an event of a watch.
type change struct {
	Type   string         `json:"type"`
	Object jsontext.Value `json:"object"`
}

var changeTypes = []string{source.Created: "ADDED", source.Written: "MODIFIED", source.Deleted: "DELETED"}

type endpoint struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Port      int      `json:"port"`
	Lines     []string `json:"lines,omitempty"`
	Error     *failure `json:"error,omitempty"`
}

type log struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Previous  bool   `json:"previous,omitzero"`
	// Tail is whether these are the last lines of a long log, whose start is another entry.
	Tail  bool      `json:"tail,omitzero"`
	Time  time.Time `json:"time"`
	Lines []string  `json:"lines,omitempty"`
	Error *failure  `json:"error,omitempty"`
}

func (l log) source() source.Log {
	return source.Log{Namespace: l.Namespace, Pod: l.Pod, Container: l.Container, Previous: l.Previous}
}

// failure is an error. Code is the server's, if it answered.
type failure struct {
	Code    int32  `json:"code,omitzero"`
	Message string `json:"message"`
	// Waited is set if the server did not answer. It is in seconds.
	Waited float64 `json:"waited,omitzero"`
}

// refusedUser is who RBAC says that it refuses.
var refusedUser = regexp.MustCompile(`User "[^"]*"`)

// failureOf returns nil for nil.
func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: text.ClipTo(redact.String(err.Error()), 1000)}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		f.Code = status.ErrStatus.Code
	}
	if silence, ok := errors.AsType[*cluster.DeadlineError](err); ok {
		f.Waited = silence.After.Seconds()
	}
	f.Message = refusedUser.ReplaceAllString(f.Message, `User "`+redact.Mask+`"`)
	return f
}

func (f *failure) err() error {
	switch {
	case f == nil:
		return nil
	case f.Waited > 0:
		return &cluster.DeadlineError{After: time.Duration(f.Waited * float64(time.Second))}
	case f.Message == kinds.ErrNoDiscovery.Error():
		return kinds.ErrNoDiscovery
	case f.Code == 0:
		return errors.New(f.Message)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: f.Code, Message: f.Message}}
}
