package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file replays the past: a watch from an old resourceVersion gets all that the server's watch cache still holds.

const (
	// A replay keeps its last changes, up to these limits.
	mostReplayed      = 300
	mostReplayedBytes = 8 << 20
	// replayTries is how often it follows the start of the cache, which moves on a busy type.
	replayTries = 4
)

var (
	// oldestKept is in the server's refusal of a version. The wording is no API, but has not changed since Kubernetes 1.21.
	oldestKept = regexp.MustCompile(`too old resource version: \d+ \((\d+)\)`)
	operations = map[watch.EventType]source.Op{watch.Added: source.Created, watch.Modified: source.Written, watch.Deleted: source.Deleted}

	errNoHistory = errors.New("the server keeps none for this type")
)

func (c *Client) replay(ctx context.Context, r source.Replay) (source.History, error) {
	from := uint64(1)
	for range replayTries {
		history, err := c.replayFrom(ctx, r, from)
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			return history, err
		}
		oldest := oldestKept.FindStringSubmatch(err.Error())
		if oldest == nil {
			break
		}
		if from, _ = strconv.ParseUint(oldest[1], 10, 64); r.Until != 0 && r.Until <= from { // The pattern admits only digits.
			return source.History{From: from}, nil
		}
	}
	return source.History{}, errNoHistory
}

func (c *Client) replayFrom(ctx context.Context, r source.Replay, from uint64) (history source.History, err error) {
	path, err := objectPath(source.Key{Type: r.Type, Namespace: r.Namespace})
	if err != nil {
		return history, err
	}
	query := url.Values{"watch": {"true"}, "resourceVersion": {strconv.FormatUint(from, 10)}, "timeoutSeconds": {"1"}}
	if r.Until != 0 { // It ends as soon as it gets there.
		query.Set("timeoutSeconds", "3")
	}
	if r.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", r.Name).String())
	}
	var replayed replayedEvents
	err = c.do(ctx, request{path: path, query: query, accept: accept(r.Type, object.Full, "PartialObjectMetadata")}, func(resp *http.Response) (err error) {
		replayed, err = readEvents(resp.Body, r)
		return err
	})
	if err != nil {
		return history, err
	} else if replayed.refusal != nil {
		return history, &apierrors.StatusError{ErrStatus: *replayed.refusal}
	}
	history = source.History{From: from, Cut: replayed.cut}
	decoder := object.Decoder{Depth: object.Full}
	for _, event := range replayed.events {
		doc, err := decoder.Decode(jsontext.NewDecoder(bytes.NewReader(event.Object), object.Lenient))
		if err != nil {
			return source.History{}, err
		}
		o, err := decoder.Finish(doc, r.Type)
		if err != nil {
			return source.History{}, err
		}
		history.Changes = append(history.Changes, source.PastChange(operations[event.Type], o))
	}
	return history, nil
}

type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Object jsontext.Value  `json:"object"`
}

// replayedEvents is one answer. refusal is the error that a server sends inside a successful response.
type replayedEvents struct {
	events  []watchEvent
	cut     bool
	refusal *metav1.Status
}

func readEvents(body io.Reader, r source.Replay) (got replayedEvents, err error) {
	for in, size := jsontext.NewDecoder(body, object.Lenient), 0; ; {
		var event watchEvent
		if err := json.UnmarshalDecode(in, &event); errors.Is(err, io.EOF) {
			got.cut = got.cut || r.Until != 0
			return got, nil
		} else if err != nil {
			return got, err
		}
		if event.Type == watch.Error {
			got.refusal = &metav1.Status{}
			return got, json.Unmarshal(event.Object, got.refusal)
		}
		var seen struct {
			Metadata struct {
				Version uint64 `json:"resourceVersion,string"`
			} `json:"metadata"`
		}
		if err := json.Unmarshal(event.Object, &seen, object.Lenient); err != nil {
			return got, err
		}
		got.events, size = append(got.events, event), size+len(event.Object)
		for len(got.events) > mostReplayed || size > mostReplayedBytes && len(got.events) > 1 {
			got.events, got.cut, size = got.events[1:], true, size-len(got.events[0].Object)
		}
		if r.Name == "" || r.Until != 0 && seen.Metadata.Version >= r.Until {
			return got, nil
		}
	}
}
