package cluster

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzip"
)

// A server sends a zipped answer in pieces of 4 KiB, and HTTP/2 acknowledges each read of a body with a
// write, which wakes the server as it zips. So reads are large, and a long answer gets time to fill them.
const (
	zippedBuffer = 64 << 10
	longAnswer   = 4 * zippedBuffer
	fillPause    = 5 * time.Millisecond
)

// unzipper stands in for net/http's own, which takes twice the time. Unzipping is the largest cost of a sweep.
type unzipper struct{ next http.RoundTripper }

func (u unzipper) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Accept-Encoding", "gzip")
	resp, err := u.next.RoundTrip(req)
	if err != nil || resp.Header.Get("Content-Encoding") != "gzip" {
		return resp, err
	}
	var zipped io.Reader = resp.Body
	if resp.ProtoMajor == 2 { // Over HTTP/1, a short read does not mean that nothing more has come.
		zipped = &unhurried{Reader: zipped}
	}
	switch unzipped, err := gzip.NewReader(bufio.NewReaderSize(zipped, zippedBuffer)); {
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

// unhurried pauses when it has caught up with a long answer.
type unhurried struct {
	io.Reader
	total    int
	caughtUp bool
}

func (u *unhurried) Read(p []byte) (int, error) {
	if u.caughtUp && u.total > longAnswer {
		time.Sleep(fillPause)
	}
	n, err := u.Reader.Read(p)
	u.total, u.caughtUp = u.total+n, n < len(p)/2
	return n, err
}
