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

// progress shows work on standard error, if that is a terminal and takes no log.
type progress struct {
	now         atomic.Pointer[step]
	quit, ended chan struct{}
}

// step is what is being done. A full bar ends itself, so done must stay below total.
type step struct {
	what        string
	done, total int
}

// unknownTotal shows a spinner. A total of 0 shows nothing yet, which leaves the terminal to a
// credential plugin's prompt until the server has answered.
const unknownTotal = -1

func (a *app) startProgress(what string, total int) *progress {
	p := &progress{quit: make(chan struct{}), ended: make(chan struct{})}
	p.now.Store(&step{what: what, total: total})
	go func() {
		defer close(p.ended)
		var bar *progressbar.ProgressBar
		erase := func() {
			if bar != nil {
				_ = bar.Clear() // A terminal that has gone needs no clearing.
			}
		}
		defer erase()
		shown := &step{}
		for wait := progressDelay; terminalWidth(a.ErrOut) > 0 && a.verbosity <= 0; wait = progressTick {
			select {
			case <-time.After(wait):
			case <-p.quit:
				return
			}
			now := p.now.Load()
			if now.total == 0 {
				continue
			}
			if now.total != shown.total || now.what != shown.what {
				erase()
				bar = progressbar.NewOptions(now.total, progressbar.OptionSetWriter(a.ErrOut), progressbar.OptionSetDescription(now.what),
					progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false), progressbar.OptionSetSpinnerChangeInterval(0))
			}
			_ = bar.Set(now.done)
			_ = bar.RenderBlank() // Set draws only when the percentage changes, and a spinner has none.
			shown = now
		}
	}()
	return p
}

// listed takes graph.Query's progress. After the lists, broken references are confirmed.
func (p *progress) listed(done, total int) {
	if done < total {
		p.now.Store(&step{"listing types", done, total})
	} else {
		p.now.Store(&step{what: "confirming", total: unknownTotal})
	}
}

// stop clears the line.
// counted returns the function that shows how much of some work is done.
func (p *progress) counted(what string) func(done, total int) {
	return func(done, total int) { p.now.Store(&step{what, done, total}) }
}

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
