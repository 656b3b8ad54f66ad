package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains what keeps changing where the log shows no loop: it is too slow, or another program has a part in it.

// repeatedRollouts is for a Deployment that a program rolls out again and again, with no edit to ask for it.
func repeatedRollouts(c *evidence.Case, s *subject) (all []hypothesis) {
	const many, recent, slowest = 20, 10 * time.Minute, 30 * time.Minute
	if s.Role != evidence.Named || s.Terminating() || !c.Timed {
		return nil
	}
	near := append([]*subject{s}, s.Dependents...)
	for _, link := range s.Links {
		if link.To != nil && link.To.Role == evidence.Input {
			near = append(near, link.To)
		}
	}
	for _, d := range near {
		revision, _ := strconv.ParseInt(d.Marks()["deployment.kubernetes.io/revision"], 10, 64) // With none, it has not been rolled out.
		write, changes := lastWrite(d, "spec"), slices.Collect(d.Of(evidence.Revision))
		if d.Type.Kind != "Deployment" || revision < many || d.Generation < revision || write == nil || !c.Within(recent, lastRollout(d)) {
			continue
		}
		age := c.Now.Sub(time.Unix(d.Created, 0))
		isOften := age <= time.Duration(revision)*slowest
		turnsBack := len(changes) > 0 && changes[0].Count >= 5
		isRelease := object.IsApplier(write.Actor) || knowledge.RevertingWriter.Match(write.Actor) ||
			!turnsBack && slices.ContainsFunc(changes, func(f *fact) bool { return strings.HasSuffix(f.Field, ".image") })
		isAskedFor := isRelease || d != s && s.Generation > 1 && (revision < 10*s.Generation || c.Within(recent, s.Edited))
		isOnlyScaled := !writesTemplate(d, write.Actor)
		if !isOften && !turnsBack || isAskedFor || isOnlyScaled {
			continue
		}
		h := inferred(d, analysis.ReconcileLoop, d.String()+" keeps being rolled out")
		h.Message, h.For = fmt.Sprintf("it has had %d revisions in %s", revision, duration.HumanDuration(age)), []*fact{write}
		if d != s {
			h.Message += fmt.Sprintf(", and the generation of %s is only %d", s, s.Generation)
		}
		if turnsBack {
			h.Message += ". It switches between two templates, so two sources probably set one value"
		}
		for _, change := range changes {
			h.Because = append(h.Because, "The last rollout had "+changeOf(change)+".")
		}
		h.Remedies = []analysis.Remedy{analysis.Advice("find what changes it", "Find out why "+text.Clip(write.Actor)+" sees a change each time.")}
		all = append(all, h)
	}
	return all
}

// lastRollout returns when a Deployment last made progress with one, or the zero time.
func lastRollout(deployment *subject) time.Time {
	i := slices.IndexFunc(deployment.Conditions(), func(c object.Condition) bool { return c.Type == "Progressing" })
	at, _ := time.Parse(time.RFC3339, deployment.Value(fmt.Sprintf("status.conditions.%d.lastUpdateTime", i))) // It may have no such condition.
	return at
}

func writesTemplate(s *subject, manager string) bool {
	return slices.ContainsFunc(s.Managers, func(m object.Manager) bool { return m.Name == manager && m.Holds("template") })
}

var countField = regexp.MustCompile(`(?i)count|replicas|instances|members|\.(size|nodes)$`)

// pileOfPods is for a controller that keeps making Pods to replace others, far past the number that the spec asks for.
func pileOfPods(c *evidence.Case, s *subject) []hypothesis {
	const factor, many, turns, recent = 3, 10, 4, 5 * time.Minute
	said := s.Log.Replacing
	if !isAskedAbout(s) || !s.Type.Custom() || said == nil || !c.Timed {
		return nil
	}
	asked := 0
	for f := range s.Fields("spec") {
		if n, err := strconv.Atoi(f.Value); err == nil && countField.MatchString(f.Path()) {
			asked += n
		}
	}
	pods := slices.DeleteFunc(slices.Clone(s.Dependents), func(d *subject) bool { return d.Type.GroupKind != kinds.Pod || !d.Ready })
	if asked <= 0 || len(pods) < max(many, factor*asked) {
		return nil
	}
	slices.SortFunc(pods, func(a, b *subject) int { return cmp.Compare(b.Created, a.Created) })
	newest := pods[0]
	batches := slices.CompactFunc(slices.Clone(pods), func(a, b *subject) bool { return a.Created/30 == b.Created/30 })
	if len(batches) < turns || !c.Within(recent, time.Unix(newest.Created, 0)) {
		return nil
	}
	h := inferred(s, analysis.ReconcileLoop, s.String()+" keeps getting new Pods")
	h.Message, h.For = fmt.Sprintf("%d Pods run, and its spec asks for %d", len(pods), asked), []*fact{said}
	h.Because, h.Remedies = admissionOf(newest), []analysis.Remedy{compareWithStored}
	return one(h)
}

// keepsReplacing is for a controller that has said again and again, since the last edit, that it replaces Pods, which are indeed new.
func keepsReplacing(c *evidence.Case, s *subject) []hypothesis {
	const rounds, slowest, soon = 3, 2 * time.Hour, 5 * time.Minute
	said := s.Log.Replacing
	if said == nil || s.Role != evidence.Named || s.Terminating() || !c.Timed {
		return nil
	}
	mayBeAskedFor := !s.KnowsEdit() || s.Edited.Sub(said.First) > time.Minute
	if mayBeAskedFor || !c.Within(max(2*s.Log.Period, soon), said.Last) {
		return nil
	}
	pods := s.Below()
	for _, link := range s.Links {
		if link.Relation == evidence.Labels {
			pods = append(pods, link.To)
		}
	}
	pods = slices.DeleteFunc(pods, func(d *subject) bool { return d.Type.GroupKind != kinds.Pod })
	i := slices.IndexFunc(pods, func(pod *subject) bool {
		return time.Unix(pod.Created, 0).Sub(said.Last).Abs() < soon && time.Unix(pod.Created, 0).Sub(said.First) > soon
	})
	isCounted := slices.ContainsFunc(pods, func(pod *subject) bool { return len(slices.Collect(pod.Of(evidence.Recreation))) > 0 }) // Its Events show more.
	span := said.Last.Sub(said.First)
	older := slices.DeleteFunc(slices.Clone(pods), func(pod *subject) bool { return pod.Created > said.First.Unix() })
	if i < 0 || 2*len(older) > len(pods) || isCounted {
		return nil
	}
	turns := said.Count / len(pods)
	mayBeOneRollout := isRollingOut(s) && span < time.Hour
	if turns < rounds || span > time.Duration(turns)*slowest || mayBeOneRollout {
		return nil
	}
	h := seenIn(inferred(s, analysis.ReconcileLoop, "the Pods of "+s.String()+" keep being replaced"), said)
	h.Message = fmt.Sprintf("its controller has logged %s %d times in %s, with no change of the spec",
		said.Quote.Quoted(), said.Count, duration.HumanDuration(span))
	h.Began, h.For = said.First, append(h.For, present(s.Log.Repeated)...)
	h.Because, h.Remedies = admissionOf(pods[i]), []analysis.Remedy{compareWithStored}
	return one(h)
}

var compareWithStored = analysis.Advice("find what deletes it", "A controller recreates an object when it sees a difference that it cannot update. "+
	"Compare the spec of its owner with what the API server stores, which has defaults and the changes of admission.")

// loopInEvents is for a controller that sends an Event on each reconcile, and whose log does not name the object.
func loopInEvents(c *evidence.Case, s *subject) []hypothesis {
	const many, turn = 100, 5 * time.Second
	if s.Role != evidence.Named || !s.Type.Custom() || c.Watched || s.Log.Loop != nil || s.Log.Writes != nil || len(s.Errors()) > 0 {
		return nil
	}
	written := writtenSince(s, c.Now.Add(-2*turn))
	for e := range s.Of(evidence.Event) {
		span := e.Last.Sub(e.First)
		if written == nil || e.Warns || e.Count < many || span > time.Duration(e.Count)*turn || !isRepeated(c, e) || !c.Outlasted(s.Edited) {
			continue
		}
		h := seenIn(inferred(s, analysis.ReconcileLoop, s.String()+" is reconciled without end"), e)
		h.Message = fmt.Sprintf("it has had the Event %s %d times in %s, and %s has just changed again",
			e.Quote.Quoted(), e.Count, duration.HumanDuration(span), written[0].About)
		h.Remedies = []analysis.Remedy{analysis.StopTheLoop}
		return one(h)
	}
	return nil
}

// rivalWrites is for two programs that each keep logging a write about one object.
func rivalWrites(_ *evidence.Case, s *subject) []hypothesis {
	own, k := s.Log.Writes, s.Controller
	if own == nil || k == nil || k.Rival == nil || k.Copies != nil {
		return nil
	}
	h := seenIn(inferred(s, analysis.WritersConflict, "two controllers keep changing "+s.String()), own)
	h.Message = fmt.Sprintf("%s keeps logging %s, and %s keeps logging %s", k, own.Quote.Quoted(), k.Rival.Actor, k.Rival.Quote.Quoted())
	h.Remedies = []analysis.Remedy{analysis.Advice("keep them apart",
		"Let only one of them write that field, or give each a finalizer and annotations of its own.")}
	return one(h)
}
