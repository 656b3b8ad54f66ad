package logscan

import "time"

// This file follows where each reconcile begins and ends.

// ending counts how often a message was the last of its reconcile, and how often another line followed it.
type ending struct{ last, followed int }

// maxEndings bounds the distinct messages that are counted.
const maxEndings = 1 << 12

// follow takes in that a line of h has come after its latest. begins is whether it is the first of a reconcile.
func (s *Scanner) follow(h *History, begins bool) {
	e := s.endings[h.latestHash]
	if e == nil {
		if h.latestHash == 0 || len(s.endings) >= maxEndings {
			return
		}
		if s.endings == nil {
			s.endings = map[uint64]*ending{}
		}
		e = &ending{}
		s.endings[h.latestHash] = e
	}
	if begins {
		e.last++
	} else {
		e.followed++
	}
}

// Unfinished reports whether the last line about an object is one that no other reconcile has ended with, although several had it.
func (s *Scanner) Unfinished(h *History) bool {
	e := s.endings[h.latestHash]
	return e != nil && e.followed >= 2 && e.last == 0 && h.Failure.Number != h.latest.Number
}

// Latest returns the last line about the object, without its fields.
func (h *History) Latest() Line {
	line := h.latest
	line.Text = field.ReplaceAllString(unescape(h.latestMessage), "")
	return line
}

// Period returns the time between its reconciles if the last few were evenly spaced, and otherwise 0.
func (h *History) Period() time.Duration {
	if h.pauses[1] < loopPause || (h.pauses[0]-h.pauses[1]).Abs() > h.pauses[0]/5 {
		return 0
	}
	return h.pauses[0]
}
