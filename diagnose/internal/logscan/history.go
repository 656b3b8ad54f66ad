package logscan

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
)

const (
	// maxHistories bounds the objects that are followed without being asked for.
	maxHistories = 5000
	// A loop is at least loopRuns reconciles in loopSpan or more, at about one a second or faster.
	loopRuns, loopSpan, loopRate, loopPause = 20, 2 * time.Second, 0.8, 3 * time.Second
	// Errors that are closer than sameReconcile are taken for those of one reconcile.
	sameReconcile = 100 * time.Millisecond
)

// Line is something that a log says, with its repeats.
type Line struct {
	File   string
	Number int
	Text   string
	Count  int
	// First is the time of the first of a repeated message. Notable is whether that may tell a cause.
	First   time.Time
	Notable bool
	// Detail follows the Text of a repeated message: the field that says why, in brackets. It may be empty.
	Detail string
	// Time is that of the latest. It may be zero, or have no real year.
	Time time.Time
}

// Dated reports whether Time can be compared with the times in a cluster.
func (l Line) Dated() bool { return l.Time.Year() > 2000 }

// Failure is the latest of an object's errors. Count is how many came with no clean reconcile between them.
type Failure struct {
	Line
	// Before is another error just before it. A controller often logs the cause, and returns a general error.
	Before string
	// Pause is the time since the error before it.
	Pause time.Duration
	// Known is whether it gave a Clue. Soft is whether it was logged below the level of an error.
	Known, Soft bool
	// Retries counts the reconciles that began since, and logged no error.
	Retries int
}

// Loop is a run of reconciles.
type Loop struct {
	Line
	Span time.Duration
	// Trigger is the object whose events caused them, if the log says.
	Trigger string
}

// History is what a log says of one object.
type History struct {
	Subject
	// Hint is a word that may be the kind, for a line that names none.
	Hint string
	// Loose is whether its name only stood in messages, which may have been about another object. Such a history may have no namespace.
	Loose   bool
	Failure Failure
	// Loop is the latest run that was fast enough for one. Its Count is 0 if there was none.
	Loop Loop
	// Skipped is the line with which its last reconcile was given up on purpose, or is zero.
	Skipped Line
	// BackedOff is its last line that puts off the next try, or is zero.
	BackedOff Line
	// Last is the time of its last line.
	Last time.Time

	latest        Line
	latestMessage []byte
	latestHash    uint64
	pauses        [2]time.Duration // between the starts of its last reconciles

	id         []byte
	opener     uint64 // the message with which each reconcile begins
	runs       int
	began, ran time.Time
	recent     [10]repeat
	writes     writes
}

type repeat struct {
	hash, detailHash uint64
	Line
}

// Repeats returns the messages that the controller keeps logging about the object, the latest first.
func (h *History) Repeats() (all []Line) {
	for _, r := range h.recent {
		isRoutine := knowledge.Routine.Match(r.Text) && r.Detail == ""
		if r.Count >= 3 && !isRoutine && (r.hash != h.opener || !strings.HasPrefix(strings.ToLower(r.Text), "reconcil")) {
			all = append(all, r.Line)
		}
	}
	return all
}

type place struct{ namespace, name string }

// At returns the histories of the objects of a name in a namespace. With "", it returns those whose lines give none.
func (s *Scanner) At(namespace, name string) []*History { return s.byPlace[place{namespace, name}] }

// Elsewhere reports whether the log also has that name in another namespace.
func (s *Scanner) Elsewhere(namespace, name string) bool {
	return slices.ContainsFunc(s.namespaces[name], func(other string) bool { return other != namespace })
}

// history returns that of the entry's object, or nil.
func (s *Scanner) history(e *entry) *History {
	if len(e.name) == 0 || len(e.name) > maxValue || e.namespace == nil && e.kind == nil && e.controller == nil && e.hint == nil && e.request == nil && !e.loose {
		return nil
	}
	hint := e.controller
	if e.kind != nil {
		hint = nil
	} else if hint == nil && len(e.hint) > 0 && (e.request != nil || e.hint[0] < 'a') {
		hint = e.hint
	}
	s.key = s.key[:0]
	for _, part := range [...][]byte{e.group, e.kind, hint, e.namespace, e.name} {
		s.key = append(append(s.key, part[:min(len(part), maxValue)]...), 0)
	}
	h := s.bySubject[string(s.key)]
	if h == nil && (len(s.Histories) < maxHistories || len(s.Histories) < 2*maxHistories && s.Followed[string(e.name)]) {
		if s.bySubject == nil {
			s.bySubject, s.byPlace, s.namespaces = map[string]*History{}, map[place][]*History{}, map[string][]string{}
		}
		h = &History{Subject: e.subject(), Hint: string(hint), Loose: true}
		s.bySubject[string(s.key)], s.Histories = h, append(s.Histories, h)
		at := place{h.Namespace, h.Name}
		if s.byPlace[at] == nil && h.Namespace != "" {
			s.namespaces[h.Name] = append(s.namespaces[h.Name], h.Namespace)
		}
		s.byPlace[at] = append(s.byPlace[at], h)
	}
	s.Overflow = s.Overflow || h == nil && e.level == failure && !e.loose
	return h
}

// trigger is how kube-rs says which object's event caused a reconcile.
var trigger = regexp.MustCompile(`related object updated: (\w+)[^/\s]*/([a-z0-9.-]+?)(?:\.[a-z0-9-]+)?[}\s:]`)

// addTo takes in a line about the object of h. at has its place and its time.
func (s *Scanner) addTo(h *History, e *entry, at Line, known bool) {
	h.Loose, h.Last = h.Loose && e.loose, at.Time
	f, hash := &h.Failure, hashWords(e.message)
	if h.opener == 0 && e.level != failure && mentionsWork(e.message) {
		h.opener = hash
	}
	begins := e.id != nil && !bytes.Equal(e.id, h.id) || e.id == nil && hash == h.opener
	if e.id != nil || h.opener != 0 {
		s.follow(h, begins)
	}
	message := e.message[:min(len(e.message), maxValue)]
	h.latest, h.latestHash, h.latestMessage = at, hash, append(h.latestMessage[:0], message...)
	if knowledge.BackingOff.MatchBytes(message) {
		h.BackedOff = at
		h.BackedOff.Text = unescape(message)
	}
	if begins {
		h.id = append(h.id[:0], e.id[:min(len(e.id), maxValue)]...)
		f.Retries, h.Skipped = f.Retries+1, Line{}
		h.run(e, at)
	}
	if e.id == nil && f.Count > 0 && e.level != failure && knowledge.Success.MatchBytes(e.message) {
		if at.Time.Sub(f.Time) > time.Second {
			f.Retries += 2
		} else if !begins { // Just after an error, it may only mark the end of that reconcile.
			f.Retries++
		}
	}
	hard := e.level == failure || known
	switch {
	case isConflict(e):
		f.Retries = min(f.Retries, 1)
	case hard || complains(e) && (f.Soft || f.Count == 0 || f.Retries > 1):
		before := ""
		if at.Text = e.said(); f.Count > 0 && f.Retries == 0 && !at.Time.IsZero() && at.Time.Sub(f.Time) < sameReconcile {
			before = cmp.Or(f.Before, f.Text)
		}
		if f.Retries > 1 || f.Soft && hard {
			*f = Failure{}
		}
		if f.Before, at.Count = before, f.Count+1; f.Count > 0 {
			f.Pause = max(at.Time.Sub(f.Time), f.Pause/2) // One reconcile may log its error twice.
		}
		f.Line, f.Known, f.Soft, f.Retries = at, known, !hard, 0
	default:
		h.writes.add(e, hash, at)
		if h.remember(e, hash, at); knowledge.Skipping.MatchBytes(message) {
			at.Text = e.said()
			h.Skipped = at
		} else if h.Skipped.Text != "" && at.Time.Sub(h.Skipped.Time) > loopPause {
			h.Skipped = Line{}
		}
	}
}

// complains reports whether a line below the level of an error holds one.
func complains(e *entry) bool {
	return e.err != nil || knowledge.Complaint.MatchBytes(e.message[:min(len(e.message), maxValue)]) || isRefusal(e.message)
}

// isRefusal reports whether text quotes the API server's validation.
func isRefusal(text []byte) bool {
	return len(text) > 40 && (bytes.Contains(text, []byte(" is invalid: ")) || bytes.Contains(text, []byte(": Forbidden: ")))
}

// isConflict reports whether the error is the one that every controller gets, and that a retry clears.
func isConflict(e *entry) bool {
	return (e.level >= warning || e.err != nil) && bytes.Contains(e.text, []byte("the object has been modified"))
}

// hashWords is FNV-1a without the digits, which count and time things.
func hashWords(message []byte) uint64 {
	hash := uint64(14695981039346656037)
	for _, c := range message[:min(len(message), 160)] {
		if !isDigit(c) {
			hash = (hash ^ uint64(c)) * 1099511628211
		}
	}
	return hash
}

// remember keeps the latest few messages, newest first. A notable one outlives the rest, which a long reconcile has many of.
func (h *History) remember(e *entry, hash uint64, at Line) {
	i := 0
	for i < len(h.recent) && h.recent[i].hash != hash {
		i++
	}
	if i < len(h.recent) {
		known := &h.recent[i]
		at.Text, at.Detail, at.Count, at.First, at.Notable = known.Text, known.Detail, known.Count+1, known.First, known.Notable
	} else {
		i = h.leastNeeded()
		at.Count, at.First = 1, at.Time
		at.Notable = e.level == warning || e.detail.key != nil || knowledge.Notable.MatchBytes(e.message[:min(len(e.message), maxValue)])
	}
	detailHash := hashWords(e.detail.value)
	if at.Count == 3 || at.Count > 3 && detailHash != h.recent[i].detailHash {
		at.Text, at.Detail = unescape(e.message[:min(len(e.message), maxValue)]), e.why()
		at.Notable = at.Notable && !knowledge.QuotesCredential.Match(at.Text)
	}
	copy(h.recent[1:i+1], h.recent[:i])
	h.recent[0] = repeat{hash, detailHash, at}
}

// leastNeeded returns the oldest of the recent messages that is not notable. The newest few always stay.
func (h *History) leastNeeded() int {
	const newest = 3
	for i := len(h.recent) - 1; i >= newest; i-- {
		if !h.recent[i].Notable {
			return i
		}
	}
	return len(h.recent) - 1
}

// run counts the start of a reconcile.
func (h *History) run(e *entry, at Line) {
	if !h.ran.IsZero() {
		h.pauses = [2]time.Duration{at.Time.Sub(h.ran), h.pauses[0]}
	}
	if pause := at.Time.Sub(h.ran); at.Time.IsZero() || pause > loopPause || pause < -loopPause {
		h.runs, h.began = 0, at.Time
	}
	h.runs, h.ran = h.runs+1, at.Time
	span := at.Time.Sub(h.began)
	if h.runs < loopRuns || span < loopSpan || float64(h.runs) < loopRate*span.Seconds() {
		return
	}
	at.Count, h.Loop.Span = h.runs, span
	if h.Loop.Line = at; h.Loop.Trigger == "" && bytes.Contains(e.text, []byte("related object")) {
		if m := trigger.FindSubmatch(e.text); m != nil {
			h.Loop.Trigger = string(m[1]) + "/" + string(m[2])
		}
	}
}
