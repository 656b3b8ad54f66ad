// Package cluster reads from an API server. It sends only GETs, and POSTs of reviews, which
// store nothing.
package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

const (
	// DefaultChunkSize is large because each page costs a round trip, and the server a new read.
	DefaultChunkSize = 50000
	// ByVersion is DefaultChunkSize, or smallChunkSize on a server before Kubernetes 1.31. Such a server
	// reads a consistent list from etcd as whole objects, even if only their metadata is asked for.
	ByVersion      = -1
	smallChunkSize = 500
	// DefaultDeadline bounds a read with its retries. A list gets it anew after each full page.
	DefaultDeadline = 20 * time.Second

	attempts     = 4
	firstBackoff = 100 * time.Millisecond
)

// Client is a source.Source. It has no client-side rate limit: the server's fairness rules apply.
type Client struct {
	// ChunkSize is the most objects asked for at once; 0 asks for all.
	ChunkSize int

	config   *rest.Config
	http     *http.Client
	slots    *semaphore.Weighted // a request beyond the server's streams would dial again
	base     *url.URL
	deadline time.Duration

	catalogMu   sync.Mutex
	catalog     *kinds.Catalog
	versionMu   sync.Mutex
	versionRead bool
	version     *version.Version
	asked       chan struct{}
	markAsked   func()

	skew atomic.Int64 // of the server's clock, as a time.Duration

	silent sync.Map // the schema.GroupVersionResources that missed a deadline
}

// New makes no request. config.Timeout, if set, replaces DefaultDeadline.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	c := &Client{ChunkSize: ByVersion, config: config, deadline: cmp.Or(config.Timeout, DefaultDeadline), slots: semaphore.NewWeighted(source.Concurrency)}
	config.Timeout, config.UserAgent = 0, cmp.Or(config.UserAgent, "kubectl-owners")
	if !config.DisableCompression {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return unzipper{next} })
	}
	var err error
	if c.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	c.http, err = rest.HTTPClientFor(config)
	return c.Fresh(), err
}

// Fresh returns a client on the same connections that remembers neither discovery nor failures.
func (c *Client) Fresh() *Client {
	asked := make(chan struct{})
	return &Client{
		ChunkSize: c.ChunkSize, config: c.config, http: c.http, slots: c.slots, base: c.base, deadline: c.deadline,
		asked: asked, markAsked: sync.OnceFunc(func() { close(asked) }),
	}
}

type request struct {
	path    string
	query   url.Values
	accept  string
	header  http.Header
	review  []byte         // the body of a POST
	once    bool           // a failure is not worth another attempt
	fromPod bool           // a Pod writes the answer
	spent   *time.Duration // if set, the part of the deadline that is used up; do adds to it
}

// DeadlineError says that the server did not finish an answer in time.
type DeadlineError struct{ After time.Duration }

func (e *DeadlineError) Error() string { return fmt.Sprintf("no answer within %s", e.After) }

// do sends r and has read consume a successful response. It retries what may pass: 429, 5xx and
// a response that breaks off. read must therefore start afresh on each call.
func (c *Client) do(ctx context.Context, r request, read func(*http.Response) error) error {
	// The wait for a slot is not the server's fault, so it comes before the deadline.
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.slots.Release(1)
	spent, start := cmp.Or(r.spent, new(time.Duration)), time.Now()
	defer func() { *spent += time.Since(start) }()
	ctx, cancel := context.WithTimeoutCause(ctx, c.deadline-*spent, &DeadlineError{c.deadline})
	defer cancel()
	return Retry(ctx, func() (bool, error) {
		retry, err := c.attempt(ctx, r, read)
		return retry && !r.once, err
	})
}

// Retry calls try until it does not ask for another attempt, the attempts are used up, or ctx has no time for one.
func Retry(ctx context.Context, try func() (retry bool, err error)) error {
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, 2*backoff {
		retry, err := try()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		wait := backoff
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			wait = max(wait, time.Duration(seconds)*time.Second)
		}
		if deadline, _ := ctx.Deadline(); !retry || attempt == attempts || time.Until(deadline) < wait {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Client) attempt(ctx context.Context, r request, read func(*http.Response) error) (retry bool, err error) {
	target := *c.base
	target.Path, target.RawQuery = strings.TrimSuffix(target.Path, "/")+r.path, r.query.Encode()
	method := http.MethodGet
	if r.review != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(r.review))
	if err != nil {
		return false, err
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("Accept", r.accept)
	if r.review != nil {
		req.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	client := c.http
	if r.fromPod {
		client = withoutRedirects(client)
	}
	resp, err := client.Do(req)
	if err != nil {
		err = errors.Unwrap(err) // The URL adds nothing.
		return brokeOff(err), err
	}
	defer func() { _ = resp.Body.Close() }()
	if c.noteDate(resp); resp.StatusCode >= http.StatusMultipleChoices {
		err := statusError(resp)
		return MayPass(err), err
	}
	if err := read(resp); err != nil {
		return true, fmt.Errorf("reading the server's answer: %w", err)
	}
	return false, nil
}

// MayPass reports whether a failure is worth another attempt: 429, 5xx, or a connection that was lost.
func MayPass(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code == http.StatusTooManyRequests || status.ErrStatus.Code >= http.StatusInternalServerError
	}
	return err != nil && brokeOff(err)
}

// brokeOff tells a connection that was lost from one that cannot be made or authenticated.
func brokeOff(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "read" || op.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		strings.Contains(err.Error(), "http2:") || strings.Contains(err.Error(), "stream error")
}

func isProto(resp *http.Response) bool {
	return strings.HasPrefix(resp.Header.Get("Content-Type"), runtime.ContentTypeProtobuf)
}

// statusError returns the server's Status. Without one (a proxy answered, or the path is not
// served), the error has only the code and the text.
func statusError(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20)) // The code alone is still an answer.
	var status metav1.Status
	var envelope runtime.Unknown
	switch {
	case isProto(resp) && len(body) > 4 && envelope.Unmarshal(body[4:]) == nil && status.Unmarshal(envelope.Raw) == nil:
	case json.Unmarshal(body, &status) == nil && status.Message != "":
	default:
		status = metav1.Status{Message: strings.TrimSpace(resp.Status + " " + string(body))}
	}
	status.Code = int32(resp.StatusCode)
	if seconds, err := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func doJSON[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	err = c.do(ctx, r, func(resp *http.Response) error {
		answer = *new(T)
		return json.UnmarshalRead(resp.Body, &answer)
	})
	return answer, err
}
