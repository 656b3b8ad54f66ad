package explain

import (
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// Moment is an entry of the timeline.
type Moment struct {
	Time   time.Time
	Object analysis.Object
	// What is the rest of a sentence that starts with the object's name.
	What string
}

// Timeline returns the last things that happened to the named objects and around them, the oldest first.
func Timeline(c *evidence.Case) (moments []Moment) {
	const most = 12
	var own, around []*fact
	for _, s := range c.Subjects {
		isNear := s.Role == evidence.Input || s.Role == evidence.Owner || s.Owner != nil && s.Owner.Role == evidence.Named
		switch {
		case s.Role == evidence.Named:
			own = append(own, lifeOf(s)...)
			around = append(around, surroundings(s)...)
		case isNear:
			around = append(around, laterChanges(s)...)
		}
	}
	newestFirst := func(a, b *fact) int { return b.Last.Compare(a.Last) }
	slices.SortStableFunc(own, newestFirst)
	slices.SortStableFunc(around, newestFirst)
	for _, f := range slices.Concat(own[:min(len(own), most/2)], around) {
		m := Moment{f.Last.UTC(), f.About, happened(f)}
		if !f.Last.IsZero() && len(moments) < most && !slices.Contains(moments, m) {
			moments = append(moments, m)
		}
	}
	slices.Reverse(moments)
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.Time.Compare(b.Time) })
	return moments
}

// lifeOf leaves out the writes that were part of the creation, and all but the last write of the status.
func lifeOf(s *subject) []*fact {
	facts := slices.Concat(present(lastWrite(s, "status")), laterChanges(s), slices.Collect(s.Of(evidence.Creation))) // Within a second, the newest first.
	for e := range s.Of(evidence.Event) {
		if e.Warns {
			return append(facts, e)
		}
	}
	return facts
}

func laterChanges(s *subject) (facts []*fact) {
	edits := slices.Collect(s.Of(evidence.Edit))
	for _, f := range slices.Backward(s.Facts) {
		isTold := slices.ContainsFunc(edits, func(edit *fact) bool { return edit.Actor == f.Actor && edit.Last.Equal(f.Last) })
		isLater := f.Last.Unix()-s.Created > 10 || f.Kind == evidence.Edit && object.IsApplier(f.Actor)
		isEdit := (f.Kind == evidence.Edit || f.Kind == evidence.Write && f.Field != "status" && !isTold) && isLater && !strings.HasPrefix(f.Actor, "kube-")
		isLate := f.Kind == evidence.Creation && s.Owner != nil && s.Created-s.Owner.Created > 60 && s.Role != evidence.Named
		if isEdit || isLate ||
			slices.Contains([]evidence.Kind{evidence.Deletion, evidence.Revision, evidence.Reordering, evidence.Scaling, evidence.Recreation}, f.Kind) {
			facts = append(facts, f)
		}
	}
	return facts
}

// surroundings are what happened to the controller and to the CRD.
func surroundings(s *subject) (facts []*fact) {
	if s.Controller != nil {
		facts = slices.Clone(s.Controller.History)
	}
	if d := s.Definition; d != nil && d.Changed.Unix() > s.Created {
		facts = append(facts, changeOfCRD(d))
	}
	return facts
}

func changeOfCRD(d *evidence.Definition) *fact {
	return &fact{Kind: evidence.Write, About: d.Object, Actor: d.ChangedBy, Field: "spec", Last: d.Changed}
}
