package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file says what was seen of each stage of a named object's reconcile, apart from the findings.

// Seen is one stage. Works is true only if it was seen to.
type Seen struct {
	evidence.Stage
	Works bool
	// Fails is whether the object itself says so.
	Fails bool
	// Detail is empty for a stage that does not apply to a built-in kind.
	Detail string
}

// Stages returns each stage of s.
func Stages(c *evidence.Case, s *evidence.Subject) (all []Seen) {
	for stage, see := range []func(*evidence.Case, *subject) (bool, string){
		evidence.AtController: seeController, evidence.AtWatch: seeWatch, evidence.AtReconcile: seeReconcile, evidence.AtInputs: seeInputs,
		evidence.AtWrites: seeWrites, evidence.AtDependents: seeDependents, evidence.AtStatus: seeStatus,
	} {
		if see == nil {
			continue
		}
		seen := Seen{Stage: evidence.Stage(stage)}
		if seen.Works, seen.Detail = see(c, s); !s.Type.Custom() && !seen.Works && seen.Stage < evidence.AtInputs {
			seen.Detail = ""
		}
		complains := seen.Stage == evidence.AtStatus && !s.Ready && len(s.Complaints) > 0
		seen.Fails = s.Type.Custom() && (complains || seen.Stage == evidence.AtReconcile && len(s.Errors()) > 0)
		all = append(all, seen)
	}
	return all
}

func seeController(_ *evidence.Case, s *subject) (bool, string) {
	switch k := s.Controller; {
	case k.Found() && k.Others != nil:
		return k.Runs && !k.Guess, fmt.Sprintf("%s -n %s, %s; equally likely: %s", k.Workload, k.Workload.Namespace, k.State, text.List(k.Others, 2))
	case k.Found() && k.Guess:
		return false, fmt.Sprintf("%s -n %s (a guess), %s", k.Workload, k.Workload.Namespace, k.State)
	case k.Found():
		return k.Runs, fmt.Sprintf("%s -n %s, %s", k.Workload, k.Workload.Namespace, k.State)
	case k != nil && k.Missing != nil:
		return false, "none was found"
	}
	return false, "could not be looked for"
}

func seeWatch(c *evidence.Case, s *subject) (bool, string) {
	switch {
	case s.Paused != "":
		return false, "it is paused by " + s.Paused + ", so a change to it has no effect"
	case s.Lags():
		return false, fmt.Sprintf("it saw generation %d of %d", *s.Observed, s.Generation)
	case s.Observed != nil && !s.Terminating():
		return true, fmt.Sprintf("it saw generation %d", *s.Observed)
	case !s.Type.Custom():
		return false, ""
	case s.MentionedSinceEdit():
		return true, "its log names the object since the last change"
	case !s.Written.IsZero() && !s.Written.Before(s.Edited) && s.KnowsEdit():
		return true, "the status was written after the last change"
	}
	for _, link := range s.Links {
		if link.Relation == evidence.SelectedBy && link.Presence == evidence.Present {
			return true, link.Object.String() + " selects it"
		}
	}
	if k := s.Controller; mayBeOutOfScope(s) && c.Outlasted(s.Edited) {
		return false, fmt.Sprintf("nothing shows that a controller has seen it. %s may watch only its own namespace, %s", k.Workload, k.Workload.Namespace)
	}
	return false, "nothing shows that a controller has seen its last change"
}

func seeReconcile(c *evidence.Case, s *subject) (works bool, detail string) {
	k, log := s.Controller, s.Log
	switch {
	case len(s.Errors()) > 0:
		return false, "it ends in an error"
	case k != nil && k.Queue != nil && (log.Latest == nil || !isIdle(s)):
		return false, "its metrics show " + describeQueue(k.Queue)
	case k == nil || !k.HasLog:
		return false, "no log was read"
	case log.Latest == nil:
		detail = "the log does not name it"
	case log.Latest.Last.IsZero():
		works, detail = true, "the log names it"
	default:
		works, detail = true, "last "+c.Ago(log.Latest.Last)
	}
	if works {
		detail += ", no error"
	}
	if log.Period > 0 {
		detail += ", every " + duration.HumanDuration(log.Period)
	}
	if run := log.Writes; run != nil {
		detail += fmt.Sprintf(". It has logged %s %d times in %s: kubectl owners watch shows whether that changes anything",
			run.Quote.Quoted(), run.Count, duration.HumanDuration(run.Last.Sub(run.First)))
	}
	if log.IsNotable && log.Writes == nil && log.Latest != nil && log.Latest.Last.Sub(log.Repeated.Last) < 5*time.Minute {
		detail += ". It keeps logging " + log.Repeated.Quote.Quoted()
	}
	if k.Stray != nil && k.Blockers == nil && !s.Ready {
		works, detail = false, detail+". An error that names no object may not concern this one: "+k.Stray.Quote.Quoted()
	}
	return works, detail
}

func seeInputs(c *evidence.Case, s *subject) (bool, string) {
	var exist int
	var odd []string
	for _, link := range s.Links {
		switch to := link.To; {
		case link.Elsewhere != nil:
			odd = append(odd, link.Field+" matches only in other namespaces, such as "+link.Elsewhere.Namespace)
		case link.Relation == evidence.Selects && link.Presence.Missing():
			odd = append(odd, link.Field+" matches nothing")
		case link.Relation != evidence.Names || link.Output && link.Presence.Missing() && !s.Ready:
		case link.Presence.Missing():
			odd = append(odd, absence(s, link))
		case link.Presence == evidence.Unseen:
			odd = append(odd, link.Object.String()+" could not be read")
		case to != nil && to.Type.Custom() && (to.HasSymptom() && (!to.Untouched() || to.ExpectsStatus()) || len(to.Errors()) > 0):
			odd = append(odd, fmt.Sprintf("%s, which %s names, is not working", to, link.Field))
		case to != nil && isUnseenChange(c, s, to):
			odd = append(
				odd,
				fmt.Sprintf("%s, which %s names, changed %s, and no reconcile shows since. %s", to, link.Field, c.Ago(to.Edited), strings.TrimSuffix(watchOf(s, to), ".")),
			)
		default:
			exist++
		}
	}
	switch {
	case odd != nil:
		return false, strings.Join(odd[:min(len(odd), 3)], "; ")
	case exist == 1:
		return true, "1 named object exists"
	case exist > 0:
		return true, fmt.Sprintf("%d named objects exist", exist)
	case s.Type.Custom():
		return false, "it names no object that was recognized"
	}
	return false, ""
}

// isUnseenChange reports whether an input changed after all that the controller is seen to have done. Many such objects are only mounted.
func isUnseenChange(c *evidence.Case, s, input *subject) bool {
	isLater := !s.Written.IsZero() && input.Edited.Sub(s.Written) > time.Minute && input.Role == evidence.Input && !input.Type.Custom()
	isFresh := c.Timed && c.Within(time.Minute, input.Edited)
	return isLater && s.Controller.Found() && !isFresh && !s.MentionedSince(input.Edited)
}

func seeWrites(c *evidence.Case, s *subject) (works bool, detail string) {
	var parts []string
	if write := lastWrite(s, "status"); write != nil && s.Type.Custom() {
		works, parts = true, append(parts, "it wrote the status "+c.Ago(write.Last))
	}
	var up, unseen []string
	for _, hook := range s.Webhooks {
		if hook.Up {
			up = append(up, text.Clip(hook.Name))
		} else {
			unseen = append(unseen, text.Clip(hook.Name))
		}
	}
	if up != nil {
		works, parts = true, append(parts, "webhooks that are up: "+text.List(up, 2))
	}
	if unseen != nil {
		works, parts = false, append(parts, "webhooks that were not seen to be up: "+text.List(unseen, 2))
	}
	if parts == nil && s.Type.Custom() {
		return false, "no write of the controller shows"
	}
	return works, strings.Join(parts, "; ")
}

func seeDependents(_ *evidence.Case, s *subject) (bool, string) {
	if differ, _ := status.OutOfSync(s.Object); differ != nil {
		return false, "it is out of sync in " + text.List(differ, 3)
	}
	if len(slices.Collect(s.Of(evidence.Exclusion))) > 0 {
		return false, "every Node has the label " + corev1.LabelNodeExcludeBalancers + ", so a load balancer may send traffic to none"
	}
	switch count := len(s.Below()); {
	case count > 0:
		return true, text.Count(count, "object") + " below it"
	case s.Type.Custom():
		return false, "it has none"
	}
	return false, ""
}

func seeStatus(_ *evidence.Case, s *subject) (bool, string) {
	if !s.Type.Custom() && (s.Readiness == "" || s.Terminating()) {
		return false, ""
	}
	return s.Ready && !s.Lags(), s.Summary()
}

// Managers returns a sentence for each tool or writer that has a hand in s, besides its controller.
func Managers(s *evidence.Subject) (sentences []string) {
	marks := s.Marks()
	for _, key := range slices.Sorted(maps.Keys(marks)) {
		tool, known := knowledge.Tool(key, marks[key])
		if !known {
			continue
		}
		sentence := fmt.Sprintf("%s %s, by %s", tool.Tool, text.Clip(tool.Meaning), key)
		if tool.Reverts {
			sentence += ". It may undo a change by hand"
		}
		sentences = append(sentences, sentence)
	}
	own := slices.IndexFunc(s.Writers, func(w object.Writer) bool { return w.References })
	if own < 0 || len(s.Refs) == 0 {
		return sentences
	}
	others := slices.DeleteFunc(contentWriters(s), func(manager string) bool {
		return manager == s.Writers[own].Manager || strings.HasPrefix(manager, "kube-")
	})
	if len(others) > 0 {
		sentences = append(sentences, fmt.Sprintf("%s, through the field manager %s. But %s also wrote to it, and the controller may undo that",
			cmp.Or(s.Refs...), text.Clip(s.Writers[own].Manager), text.List(others, 3)))
	}
	return sentences
}
