package explain

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a wait by the controller's metrics. No series names an object, so each finding is inferred.

const inMetrics = "the controller's metrics"

func queueOf(s *subject) *evidence.Queue {
	if s.Controller == nil {
		return nil
	}
	return s.Controller.Queue
}

// isIdle reports whether the controller is seen to have nothing to do.
func isIdle(s *subject) bool {
	q := queueOf(s)
	return q != nil && q.Depth == 0 && q.Active == 0 && q.Longest < time.Second
}

func describeQueue(q *evidence.Queue) string {
	words := text.Count(q.Depth, "request") + " in the queue"
	if q.Workers > 0 {
		words = fmt.Sprintf("%d of %s busy, %s", q.Active, text.Count(q.Workers, "worker"), words)
	}
	return words
}

func workerHangs(c *evidence.Case, s *subject) []hypothesis {
	q := queueOf(s)
	if q == nil || q.Longest < min(max(c.Patience, 2*time.Second), time.Minute) {
		return nil
	}
	h := inferred(s, analysis.ReconcileStuck, s.String()+" waits for a reconcile that has not ended")
	h.SeenIn, h.Began, h.For = inMetrics, c.Now.Add(-q.Longest), present(s.Log.Latest)
	h.Message = fmt.Sprintf("one reconcile of %s has run for %s", s.Controller.Workload, duration.HumanDuration(q.Longest))
	if q.Workers > 0 && q.Active >= q.Workers {
		h.Message += ", and no worker is free"
	} else {
		h.Message += ", and may be that of this object"
	}
	h.Because = []string{"Its metrics show " + describeQueue(q) + "."}
	restart := s.Controller.Restart
	restart.Summary = "Restart the controller. It hangs again if what it waits for still does not answer."
	h.Remedies = []analysis.Remedy{
		analysis.Advice("find what it waits for", "Find the object whose last line in the log has no end, and check the server or the API that its spec names. "+
			"The controller goes on when that answers, or when the call is cut off."),
		restart, analysis.CodeChange("Give each call in Reconcile a deadline.", ""),
	}
	return one(h)
}

// neverStarted is for requests that are queued, with no worker to take them. Workers start once every cache has synced.
func neverStarted(c *evidence.Case, s *subject) []hypothesis {
	q, k := queueOf(s), s.Controller
	if q == nil || q.Depth == 0 || q.Active+q.Reconciles > 0 || q.Longest > 0 || k.Blockers != nil || c.Within(min(c.Patience, time.Minute), k.Started) {
		return nil
	}
	h := inferred(s, analysis.InformerStuck, "the controller of "+s.Type.Kind+" has not started")
	h.SeenIn, h.Message = inMetrics, fmt.Sprintf("it has %s, and has reconciled nothing. One of its caches has probably not synced", describeQueue(q))
	h.Remedies = []analysis.Remedy{analysis.Advice("find the list error",
		"Check that each type that it watches is installed, and that it may list and watch it. A restart does not help.")}
	return one(h)
}
