package cluster

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// zippedBuffer is large because HTTP/2 answers each read of a body with a write of its own.
const zippedBuffer = 64 << 10

// link keeps every request on one HTTP/2 connection: each further one costs two round trips.
type link struct {
	http  *http.Client
	zip   bool
	slots *semaphore.Weighted // a request beyond the server's streams would dial again

	dialled   atomic.Bool
	connected chan struct{}
}

func newLink(config *rest.Config) (*link, error) {
	client, err := rest.HTTPClientFor(config)
	return &link{http: client, zip: !config.DisableCompression, slots: semaphore.NewWeighted(source.Concurrency), connected: make(chan struct{})}, err
}

// send holds the other requests back until the first has its connection, or has failed.
func (l *link) send(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if l.dialled.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(l.connected) })
		defer release()
		req = req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}))
	} else {
		select {
		case <-l.connected:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if l.zip { // Unzipping is the largest cost of a sweep, and net/http's takes twice the time.
		req.Header.Set("Accept-Encoding", "gzip")
	}
	resp, err := l.http.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // The URL adds nothing.
	}
	if resp.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(bufio.NewReaderSize(resp.Body, zippedBuffer))
		if err != nil {
			return nil, errors.Join(err, resp.Body.Close())
		}
		resp.Body = body{unzipped, resp.Body}
	}
	return resp, nil
}

type body struct {
	io.Reader
	io.Closer
}
