package logscan

import (
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
)

const (
	// A write is repeated if it is logged writeRuns times over writeSpan, with no pause longer than writePause.
	// Twice as many at one a second also count.
	writeRuns, writeSpan, writePause = 12, 45 * time.Second, 15 * time.Second
)

// writes follows the first message that says that the controller writes, for as long as it is repeated.
type writes struct {
	Loop
	hash, other    uint64
	began, counted time.Time
}

func (w *writes) add(e *entry, hash uint64, at Line) {
	lapsed := w.Count == 0 || at.Time.Sub(w.Time).Abs() > writePause
	switch {
	case hash == w.hash && !lapsed:
		if at.Time.Sub(w.counted) >= time.Second/2 { // One reconcile may write several objects.
			w.Count, w.counted = w.Count+1, at.Time
		}
		w.Time, w.Number, w.Span = at.Time, at.Number, at.Time.Sub(w.began)
	case !lapsed || hash == w.other:
	case knowledge.Writing.MatchBytes(e.message[:min(len(e.message), maxValue)]):
		at.Text, at.Count = e.said(), 1
		*w = writes{Loop: Loop{Line: at}, hash: hash, began: at.Time, counted: at.Time}
	default:
		w.other = hash
	}
}

// Writes returns a write that the controller still logged every few seconds at a time. Its Count is 0 if there is none.
func (h *History) Writes(now time.Time) Loop {
	w := h.writes
	isFast := w.Count >= 2*writeRuns && w.Span <= time.Duration(w.Count)*time.Second
	if (isFast || w.Count >= writeRuns && w.Span >= writeSpan) && now.Sub(w.Time) <= writePause {
		return w.Loop
	}
	return Loop{}
}
