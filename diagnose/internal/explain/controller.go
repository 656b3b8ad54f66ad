package explain

import (
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a controller that does no work at all.

func controllerDown(_ *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if k == nil || k.Down == nil || k.Guess && !s.Troubled() {
		return nil
	}
	h := hypothesis{Finding: *k.Down, For: slices.Clone(k.Blockers)} // A manager exits when its caches do not sync.
	if !s.Troubled() {
		h.Because = []string{s.String() + " shows no problem so far."}
	}
	return one(h)
}

func controllerMissing(c *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if k == nil || k.Missing == nil || !s.Neglected() && s.Cleanup == "" {
		return nil
	}
	h := hypothesis{Finding: *k.Missing}
	switch {
	case !isLeftToDeletion(c, s):
	case slices.ContainsFunc(s.Errors(), func(f *fact) bool { return f.Last.Unix() >= s.Deleted }):
		// Something has tried the cleanup, so the controller may run outside the cluster.
		h.Finding, h.Depth = h.AtMost(analysis.Warning), evidence.Aside
	case s.Role != evidence.Named:
		return nil // The finding about the deletion has this as its cause, and a namespace can hold many such objects.
	}
	return one(h)
}

func controllerBlocked(_ *evidence.Case, s *subject) (all []hypothesis) {
	k := s.Controller
	if k == nil || !s.Troubled() && !s.Empty && k.Down == nil {
		return nil
	}
	for _, blocker := range k.Blockers {
		for _, f := range blocker.Checked {
			h := seenIn(hypothesis{Finding: f, Explains: []*fact{blocker}}, blocker)
			// One of a manager's other controllers may be the one that is blocked.
			if !s.Troubled() && k.Down == nil && f.Object.Kind != s.Type.Kind {
				h.Finding = h.AtMost(analysis.Warning)
			}
			all = append(all, h)
		}
	}
	return all
}

func stoodDown(_ *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if !k.Found() || k.StoodDown == nil {
		return nil
	}
	h := seenIn(about(s, analysis.ControllerDown, "the controller of "+s.Type.Kind+" is not working"), k.StoodDown)
	h.Object, h.Key, h.Message = k.Workload, analysis.Key(k.Workload), "it has stopped in favour of a peer, and logged "+k.StoodDown.Quote.Quoted()
	h.Remedies = []analysis.Remedy{analysis.Advice("stop the peer", "Stop that other copy of the operator, or lower its priority. A restart does not help.")}
	return one(h)
}

// startedBeforeItsCRD is for an operator that starts a controller only for the kinds that it finds at its start.
func startedBeforeItsCRD(c *evidence.Case, s *subject) []hypothesis {
	k, crd := s.Controller, s.Definition
	if !k.Found() || crd == nil || !k.Runs || k.Started.IsZero() || !crd.Created.After(k.Started) || !s.Untouched() || !overdue(c, s) {
		return nil
	}
	if k.Start != nil || s.Log.Latest != nil || slices.ContainsFunc(s.Siblings, (*subject).Works) || isRead(s) {
		return nil
	}
	h := notReconciled(c, s, fmt.Sprintf("its CRD was installed after the controller started, so %s probably runs no controller for %s", k, s.Type.Kind))
	h.Basis, h.Remedies = analysis.Inferred, []analysis.Remedy{k.Restart}
	h.For = []*fact{{Kind: evidence.Start, About: k.Workload, Last: k.Started}, {Kind: evidence.Creation, About: crd.Object, Last: crd.Created}}
	return one(h)
}

func twoInstallations(_ *evidence.Case, s *subject) []hypothesis {
	if s.Controller == nil || s.Controller.Copies == nil {
		return nil
	}
	h := inferred(s, analysis.WritersConflict, "two installations of the operator reconcile "+s.String())
	h.Message = text.List(s.Controller.Copies, 3) + " both run, and both log about it"
	h.Remedies = []analysis.Remedy{analysis.Advice("keep one",
		"Scale one of them to zero, or make each watch its own namespaces. A Lease elects one leader only within its namespace.")}
	return one(h)
}

// outages are those of kube-controller-manager and of the garbage collector.
func outages(_ *evidence.Case, s *subject) []hypothesis { return checked(s, evidence.Outage) }

// checked returns the findings that came of holding the facts of a kind against the cluster.
func checked(s *subject, kind evidence.Kind) (all []hypothesis) {
	for f := range s.Of(kind) {
		for _, finding := range f.Checked {
			all = append(all, hypothesis{Finding: finding})
		}
	}
	return all
}
