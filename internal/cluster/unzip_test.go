package cluster

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// trickle is an answer that arrives at 10 kB a millisecond, and counts its reads.
type trickle struct {
	rest  *bytes.Reader
	last  time.Time
	reads int
}

func (s *trickle) Read(p []byte) (int, error) {
	time.Sleep(time.Until(s.last.Add(time.Millisecond)))
	arrived := int(time.Since(s.last).Milliseconds()) * 10_000
	s.last, s.reads = time.Now(), s.reads+1
	return s.rest.Read(p[:min(len(p), arrived)])
}

func TestOnlyALongAnswerIsReadInFewerPieces(t *testing.T) {
	for size, wantReads := range map[int]int{100_000: 11, 5_000_000: 200} {
		synctest.Test(t, func(t *testing.T) { // The clock is fake.
			start := time.Now()
			answer := &trickle{rest: bytes.NewReader(make([]byte, size)), last: start}
			n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, &unhurried{Reader: answer}, make([]byte, zippedBuffer))
			if err != nil || n != int64(size) || answer.reads > wantReads {
				t.Errorf("%d of %d bytes in %d reads: %v", n, size, answer.reads, err)
			}
			allowed := time.Millisecond
			if size > longAnswer {
				allowed += 2 * fillPause
			}
			if late := time.Since(start) - time.Duration(size/10_000)*time.Millisecond; late > allowed {
				t.Errorf("%d bytes: %s late", size, late)
			}
		})
	}
}
