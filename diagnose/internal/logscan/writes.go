package logscan

import (
	"bytes"
	"regexp"
	"time"
)

const (
	// A write is repeated if it is logged writeRuns times over writeSpan, with no pause longer than writePause.
	writeRuns, writeSpan, writePause = 12, 45 * time.Second, 15 * time.Second
)

var (
	writing    = regexp.MustCompile(`(?i)\b(updat|patch|creat|recreat|delet|replac|restart)(e|ed|ing)?\b`)
	notWriting = regexp.MustCompile(`(?i)status|condition|\b(no|not|if|or|event|cache|metrics?)\b|skip|already|check|wait|unchanged`)
)

// writes follows the first message that says that the controller writes, for as long as it is repeated.
type writes struct {
	Loop
	hash, other uint64
	began       time.Time
}

func (w *writes) add(e *entry, hash uint64, at Line) {
	lapsed := w.Count == 0 || at.Time.Sub(w.Time).Abs() > writePause
	switch {
	case hash == w.hash && !lapsed:
		if at.Time.Sub(w.Time) >= time.Second/2 { // One reconcile may write several objects.
			w.Count++
		}
		w.Time, w.Number, w.Span = at.Time, at.Number, at.Time.Sub(w.began)
	case !lapsed || hash == w.other:
	case saysWrite(e.message):
		at.Text, at.Count = e.said(), 1
		*w = writes{Loop: Loop{Line: at}, hash: hash, began: at.Time}
	default:
		w.other = hash
	}
}

func saysWrite(message []byte) bool {
	message = message[:min(len(message), maxValue)]
	for _, stem := range [...]string{"pdat", "atch", "reat", "elet", "eplac", "estart"} { // The patterns are too slow for every line.
		if bytes.Contains(message, []byte(stem)) {
			return writing.Match(message) && !notWriting.Match(message)
		}
	}
	return false
}

// Writes returns a write that the controller still logged every few seconds at a time. Its Count is 0 if there is none.
func (h *History) Writes(now time.Time) Loop {
	if w := h.writes; w.Count >= writeRuns && w.Span >= writeSpan && now.Sub(w.Time) <= writePause {
		return w.Loop
	}
	return Loop{}
}
