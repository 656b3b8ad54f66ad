package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file says where the trail ends when a change reaches no reconcile, and no reason shows.

func neglected(c *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if !s.Neglected() || s.Terminating() || !s.Type.Custom() {
		return nil
	}
	isSure := s.Lags() || s.ExpectsStatus()
	if !isSure && (!k.Found() || !k.WritesStatus || len(s.Siblings) > 0 || isRead(s) || s.Role != evidence.Named) {
		return nil // A kind can need no status.
	}
	h := notReconciled(c, s, "the cause does not show, and its controller could not be found")
	h.Depth, h.For = evidence.Symptom, present(lastWrite(s, "spec"))
	if !isSure || !k.Found() || k.Guess {
		h.Finding = h.AtMost(analysis.Warning)
	}
	if !k.Found() {
		return one(h)
	}
	sentences, remedies := silence(c, s, s.WaitsSince())
	switch isSeen := s.MentionedSince(s.WaitsSince()); {
	case isSeen && s.Log.Repeated != nil:
		h.Message = "its controller gets no further, and keeps logging " + s.Log.Repeated.Quote.Quoted()
	case isSeen && knowledge.Notable.Match(s.Log.Latest.Quote.String()):
		h.Message = "its controller got no further than " + s.Log.Latest.Quote.Quoted()
	default:
		h.Message, h.Because = k.String()+" runs, but has not acted on it", append(h.Because, sentences...)
	}
	h.Remedies = remedies
	h.Cause = h.Message
	if len(s.Siblings) == 0 && mayBeOutOfScope(s) {
		h.Because = append(h.Because, fmt.Sprintf("%s may watch only its own namespace, %s.", k.Workload, k.Workload.Namespace))
	}
	if k.Stray != nil && !s.MentionedSince(s.WaitsSince()) {
		h.Message += ". It has logged an error that names no object, and may be the cause: " + k.Stray.Quote.Quoted()
		if advice := status.Advise(k.Stray.Quote.String()); !advice.Deletes() {
			h.Finding = advice.On(h.Finding)
		}
	}
	return one(h)
}

// mayBeOutOfScope reports whether nothing shows that a controller which works sees the namespace of s.
func mayBeOutOfScope(s *subject) bool {
	k := s.Controller
	isWorking := k.Found() && k.Runs && k.Blockers == nil
	return isWorking && s.Unmarked() && s.Owner == nil && s.Log.Latest == nil && s.Type.Namespaced && k.Workload.Namespace != s.Namespace
}

// silence says what the log shows since a change, and gives the remedy that fits. A restart helps only a controller that does nothing at all.
func silence(c *evidence.Case, s *subject, since time.Time) (sentences []string, remedies []analysis.Remedy) {
	k := s.Controller
	restart := k.Restart
	filters := analysis.Advice("check its filters", "Check the controller's predicates, and its class or label filters. "+trigger(s))
	if k.QueueUnread != "" {
		defer func() { sentences = append(sentences, "Its metrics could not be read: "+k.QueueUnread+".") }()
	}
	switch {
	case !s.KnowsEdit() && s.Log.Latest != nil && s.Log.Repeated == nil && isIdle(s):
		return []string{"Its metrics show that it answers and is idle."}, []analysis.Remedy{filters}
	case !s.KnowsEdit() && s.Log.Latest != nil && s.Log.Repeated == nil:
		return []string{"Its log names the object, but nothing shows whether that was after the last change."}, []analysis.Remedy{filters}
	case isIdle(s) && s.MentionedSince(since) && s.Log.Repeated == nil:
		return []string{"It reconciled the object after the last change, and its metrics show that it is idle now. So Reconcile returned early."},
			[]analysis.Remedy{
				analysis.Advice("read its log", "Read the last lines about the object, to see on which condition Reconcile returns. A restart does not help."),
			}
	case isIdle(s) && !s.MentionedSince(since):
		return []string{"Its metrics show that it answers and is idle, so the change gave it no request."}, []analysis.Remedy{filters}
	case k.Queue != nil && k.Queue.Depth > 0 && k.Queue.Reconciles > 0:
		return []string{"Its metrics show " + describeQueue(k.Queue) + "."},
			[]analysis.Remedy{
				analysis.Advice("give it more workers", "Wait for the queue to empty. If it does not, raise the controller's concurrency or its rate limit."),
			}
	case !k.HasLog:
		return nil, []analysis.Remedy{analysis.Advice("read its log", "Read the controller's log since that change. "+trigger(s))}
	case s.MentionedSince(since) && s.Log.Repeated != nil:
		return []string{"It keeps logging " + s.Log.Repeated.Quote.Quoted() + "."}, []analysis.Remedy{endTheWait}
	case s.MentionedSince(since) && knowledge.Notable.Match(s.Log.Latest.Quote.String()):
		return []string{"Its last line about the object is " + s.Log.Latest.Quote.Quoted() + "."},
			[]analysis.Remedy{analysis.Advice("read that line", "Read that line in the log, and change what it is about. A restart does not help.")}
	case s.MentionedSince(since):
		restart.Summary = "If the log has no later line about the object, Reconcile hangs. Restart the controller."
		return []string{"It began a reconcile after the last change, and logged no error. Reconcile may hang, or return early."}, []analysis.Remedy{restart}
	case k.Start != nil && !k.Start.Started:
		return []string{"Its log shows that the controller began to start, but not that its caches synced."}, []analysis.Remedy{restart}
	case k.LogEnds.Year() > 2000 && k.LogEnds.After(since):
		return []string{"Its log goes on, and has nothing about this object since the last change."}, []analysis.Remedy{filters}
	}
	restart.Summary = "Restart the controller. If that helps, a Reconcile hung or a watch had ended. If not, check its predicates and class or label filters."
	if k.LogEnds.Year() > 2000 {
		sentences = []string{fmt.Sprintf("%s last logged a line %s.", k.Workload, c.Ago(k.LogEnds))}
	}
	return append(sentences, "Its log has nothing about this object since the last change."), []analysis.Remedy{restart}
}

var endTheWait = analysis.Advice("end that wait", "Look at what the message says that it waits for.")

// trigger returns a sentence on how to get a new reconcile.
func trigger(s *subject) string {
	return fmt.Sprintf("To trigger a reconcile of %s, %s.", s.Place.Object, knowledge.Trigger(s.Type.GroupKind.String()))
}

func retry(s *subject, first string) analysis.Remedy {
	return analysis.Advice("trigger a reconcile", first+" "+trigger(s))
}

// unwatchedDependents reports those whose changes trigger no reconcile of their owner.
func unwatchedDependents(_ *evidence.Case, s *subject) (all []hypothesis) {
	k := s.Controller
	if s.Role != evidence.Named || !s.Type.Custom() || s.Terminating() || k == nil || k.WatchesKnown {
		return nil
	}
	known := k.Start != nil && k.Start.Started && !k.Start.Opaque && slices.Contains(k.Start.Watches, s.Type.Kind)
	for _, d := range s.Dependents {
		if d.Type.GroupKind == kinds.PVC || d.Type.Kind == "ControllerRevision" { // Operators own these only to have them deleted.
			continue
		}
		h := hypothesis{Depth: evidence.Aside, Finding: analysis.Finding{Place: d.Place, Cause: d.Type.String()}}
		watched := known && slices.Contains(k.Start.Watches, d.Type.Kind)
		switch {
		case known && !watched && d.Owner == s:
			h.Rule, h.Key, h.Remedies = analysis.WatchMissing, fmt.Sprint(s.Type, d.Type), []analysis.Remedy{controller.AddWatch(d.Type)}
			h.Summary = fmt.Sprintf("a change to %s triggers no reconcile", d)
			h.Message = fmt.Sprintf(
				"the controller of %s does not watch %s. At its start it logged watches for %s",
				s.Type.Kind,
				d.Type.Kind,
				text.List(k.Start.Watches, 8),
			)
		case len(d.Refs) == 1 && d.Owner == nil && (watched || !known && mayUseOwns(s)):
			h.Rule, h.Remedies = analysis.OwnerNotController, []analysis.Remedy{controller.MatchEveryOwner(k.Release, s.Type, d.Type)}
			h.Summary = fmt.Sprintf("a change to %s may trigger no reconcile", d)
			h.Message = fmt.Sprintf("its reference to %s is not a controller reference, and by default Owns follows only that", s)
		default:
			continue
		}
		all = append(all, h)
	}
	return all
}

// mayUseOwns reports whether a controller whose watches are not known may be built with controller-runtime's builder.
func mayUseOwns(s *subject) bool {
	k := s.Controller
	isOther := slices.ContainsFunc(s.Writers, func(w object.Writer) bool { return knowledge.OtherFramework.Match(w.Manager) })
	return k.Found() && !isOther && (k.Start != nil || !k.HasLog || k.NamesKinds)
}
