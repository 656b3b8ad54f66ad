package auditlog

import "slices"

// sorter passes events on in the order of their times, if a file has the newest first.
type sorter struct {
	visit func(*Event)
	held  []*Event
	bytes int
	// passes is whether the file has been seen to be in order, so that nothing needs to be held.
	passes bool
}

func (s *sorter) add(e *Event) {
	// A longer file is sorted in parts of this size. Only a loop that spans two of them is then missed.
	const trial, mostBytes, perEvent = 64, 128 << 20, 1 << 10
	if s.passes {
		s.visit(e)
		return
	}
	own := *e
	own.Request, own.Response = e.Request.Clone(), e.Response.Clone()
	s.held, s.bytes = append(s.held, &own), s.bytes+perEvent+len(e.Request)+len(e.Response)
	if s.passes = len(s.held) == trial && !s.isNewestFirst(); s.passes || s.bytes > mostBytes {
		s.flush()
	}
}

// isNewestFirst allows for some disorder: a server logs a request when it ends.
func (s *sorter) isNewestFirst() bool {
	steps := 0
	for i := 1; i < len(s.held); i++ {
		steps += s.held[i].Time.Compare(s.held[i-1].Time)
	}
	return steps < 0
}

func (s *sorter) flush() {
	if s.isNewestFirst() {
		slices.Reverse(s.held)
	}
	slices.SortStableFunc(s.held, func(a, b *Event) int { return a.Time.Compare(b.Time) })
	for _, e := range s.held {
		s.visit(e)
	}
	s.held, s.bytes = nil, 0
}
