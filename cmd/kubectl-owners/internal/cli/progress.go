package cli

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	progressDelay = 700 * time.Millisecond // quick work shows nothing
	progressTick  = 100 * time.Millisecond
)

// progress is one phase of work, shown on standard error if that is a terminal.
type progress struct {
	done, total atomic.Int64
	quit, ended chan struct{}
}

// unknownTotal shows a spinner. A total of 0 shows nothing yet, which leaves the terminal to a
// credential plugin's prompt until the server has answered.
const unknownTotal = -1

func (a *app) startProgress(what string, total int) *progress {
	p := &progress{quit: make(chan struct{}), ended: make(chan struct{})}
	p.set(0, total)
	go func() {
		defer close(p.ended)
		var bar *progressbar.ProgressBar
		for wait := progressDelay; terminalWidth(a.ErrOut) > 0; wait = progressTick {
			select {
			case <-time.After(wait):
			case <-p.quit:
				if bar != nil {
					_ = bar.Clear() // A terminal that has gone needs no clearing.
				}
				return
			}
			total := p.total.Load()
			if total == 0 {
				continue
			}
			if bar == nil || bar.GetMax64() != total && total > 0 {
				bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(a.ErrOut), progressbar.OptionSetDescription(what),
					progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false), progressbar.OptionSetSpinnerChangeInterval(0))
			}
			// A full bar would end itself, and more lists may follow.
			_ = bar.Set64(max(min(p.done.Load(), total-1), 0))
		}
	}()
	return p
}

func (p *progress) set(done, total int) {
	p.done.Store(int64(done))
	p.total.Store(int64(total))
}

// stop clears the line.
func (p *progress) stop() {
	close(p.quit)
	<-p.ended
}

// spinnerFor returns the total for reading paths: no spinner runs while someone may be typing.
func spinnerFor(paths ...string) int {
	if len(paths) == 0 || slices.Contains(paths, "-") {
		return 0
	}
	return unknownTotal
}
