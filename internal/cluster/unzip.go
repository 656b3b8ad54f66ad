package cluster

import (
	"bufio"
	"errors"
	"io"
	"net/http"

	"github.com/klauspost/compress/gzip"
)

// zippedBuffer is large because HTTP/2 answers each read of a body with a write of its own.
const zippedBuffer = 64 << 10

// unzipper stands in for net/http's own, which takes twice the time. Unzipping is the largest cost of a sweep.
type unzipper struct{ next http.RoundTripper }

func (u unzipper) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Accept-Encoding", "gzip")
	resp, err := u.next.RoundTrip(req)
	if err != nil || resp.Header.Get("Content-Encoding") != "gzip" {
		return resp, err
	}
	switch unzipped, err := gzip.NewReader(bufio.NewReaderSize(resp.Body, zippedBuffer)); {
	case err == nil:
		resp.Body = body{unzipped, resp.Body}
	case resp.StatusCode < http.StatusMultipleChoices: // Otherwise the status is the answer.
		return nil, errors.Join(err, resp.Body.Close())
	}
	return resp, nil
}

type body struct {
	io.Reader
	io.Closer
}
