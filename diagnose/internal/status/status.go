// Package status reads what an object says of itself, in its status and in its Events. No schema says
// which fields mean trouble, so it goes by the conventions in package knowledge.
package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Complaint is an error, or a wait, that was reported for an object.
type Complaint struct {
	Text string
	// Where names its place, such as "the Ready condition".
	Where string
	// Time is zero if it is not known.
	Time  time.Time
	Count int
	// Waits is whether it says only that something is not ready yet.
	Waits bool
	// Phase is whether it is only a phase, which some objects stay in by design.
	Phase bool
}

// Status is what an object says.
type Status struct {
	*object.Object
	// Empty is whether its status has no value. Ready is whether its main condition or phase is good.
	Empty, Ready bool
	// Readiness is that condition or phase, for people.
	Readiness string
	// Phase is the state that the top of its status gives in one word, if no condition says that it is ready.
	Phase string
	// Unknown is the start of a status that follows no convention, as it is.
	Unknown string
	// Observed is the generation that its controller has seen, or nil. Oldest is the lowest that any condition has.
	Observed *int64
	Oldest   int64
	// Complaints have errors before waits.
	Complaints []Complaint
	// Paused names the mark, the field or the condition by which the controller leaves it alone.
	Paused string
	// Written and Edited are when its status and its spec last changed, as far as is known.
	Written, Edited time.Time
}

// Lags reports whether the controller has not seen the latest spec. The start of a deletion also raises the generation.
func (s *Status) Lags() bool {
	return s.Observed != nil && *s.Observed < s.Generation && !s.Terminating()
}

// Fails reports whether a complaint is an error.
func (s *Status) Fails() bool { return len(s.Complaints) > 0 && !s.Complaints[0].Waits }

// Cleared reports whether a client has written an empty status. With the subresource, only a controller does that.
func (s *Status) Cleared() bool {
	return s.Empty && len(s.Writers) > 0 && s.Type.HasStatus() && s.Has(`"status":{}`)
}

// Summary sums it up in a line.
func (s *Status) Summary() string {
	var parts []string
	if s.Observed != nil && !s.Terminating() {
		parts = append(parts, fmt.Sprintf("generation %d, observed %d", s.Generation, *s.Observed))
	}
	if s.Empty {
		parts = append(parts, "no status")
	} else if said := cmp.Or(s.Readiness, s.Unknown); said != "" {
		parts = append(parts, said)
	}
	if s.Terminating() {
		parts = append(parts, "terminating")
	}
	return strings.Join(parts, ", ")
}

// part is one JSON object of a status, with its plain values.
type part struct {
	pointer string
	values  map[string]string
}

// Read takes an object that was read at least in brief.
func Read(o *object.Object) *Status {
	s := &Status{Object: o, Edited: time.Unix(o.Created, 0), Oldest: o.Generation}
	for _, w := range o.Writers {
		at := time.Unix(w.Time, 0)
		if w.Status && w.Time != 0 {
			s.Written = later(s.Written, at)
		} else if w.Content {
			s.Edited = later(s.Edited, at)
		}
	}
	parts, top := partsOf(o)
	s.Empty, s.Paused = len(parts) == 0, pausedBy(o)
	conditions := conditionsIn(parts)
	s.readConditions(conditions)
	if observed, err := strconv.ParseInt(top["observedGeneration"], 10, 64); err == nil && o.Generation > 0 {
		s.observe(observed)
	}
	s.readPhases(parts, top)
	slices.SortStableFunc(s.Complaints, func(a, b Complaint) int { return a.rank() - b.rank() })
	if s.Readiness == "" {
		s.Unknown = asItIs(conditions, top)
	}
	return s
}

func (c Complaint) rank() int {
	if c.Waits {
		return 1
	}
	return 0
}

func (s *Status) observe(generation int64) {
	if s.Observed == nil || generation > *s.Observed {
		s.Observed = &generation
	}
}

// partsOf returns the parts in their order, and the values at the top.
func partsOf(o *object.Object) (parts []part, top map[string]string) {
	byPointer := map[string]map[string]string{}
	for f := range o.Fields("status") {
		if byPointer[f.Parent] == nil {
			byPointer[f.Parent] = map[string]string{}
			parts = append(parts, part{f.Parent, byPointer[f.Parent]})
		}
		byPointer[f.Parent][f.Name] = f.Value
	}
	return parts, byPointer["/status"]
}

func asItIs(conditions []condition, top map[string]string) string {
	const most = 4
	var shown []string
	for _, c := range conditions[:min(len(conditions), most)] {
		shown = append(shown, text.Clip(c.kind+"="+c.status))
	}
	for _, name := range slices.Sorted(maps.Keys(top)) {
		if name != "observedGeneration" && len(top[name]) <= 40 && top[name] != "" && len(shown) < most {
			shown = append(shown, text.Clip(name+"="+top[name]))
		}
	}
	return strings.Join(shown, ", ")
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func pausedBy(o *object.Object) string {
	marks := o.Marks()
	for _, key := range slices.Sorted(maps.Keys(marks)) {
		if mark := key + "=" + marks[key]; knowledge.PauseMark.Match(mark) {
			return text.Clip(strings.TrimSuffix(mark, "="))
		}
	}
	for f := range o.Fields("spec") {
		isOwn := f.Parent == "/spec" || strings.Contains(strings.ToLower(f.Name), "reconcil") // Deeper down, paused may be a Deployment's.
		isSwitch := f.Kind == 't' || f.Name == "managementState"
		if mark := f.Path() + "=" + f.Value; isOwn && isSwitch && knowledge.PauseMark.Match(mark) {
			return text.Clip(mark)
		}
	}
	return ""
}

// IsPerson reports whether a field manager is a tool that writes only when somebody runs it.
func IsPerson(manager string) bool {
	return object.IsApplier(manager) && !knowledge.RevertingWriter.Match(manager)
}
