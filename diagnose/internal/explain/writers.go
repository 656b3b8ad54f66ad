package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a write that another writer undoes.

// againstAutoscaler is for replicas that were set back after the autoscaler's last decision. The two take turns only
// every 15 seconds, which a short watch would miss.
func againstAutoscaler(c *evidence.Case, s *subject) []hypothesis {
	for scaling := range s.Of(evidence.Scaling) {
		w, err := object.Body[object.Workload](s.Object)
		if err != nil || w.Spec.Replicas == nil || strconv.Itoa(*w.Spec.Replicas) == scaling.Is || !c.Within(10*time.Minute, scaling.Last) {
			continue
		}
		// The autoscaler's write took the field over, so whoever has it now wrote later.
		i := slices.IndexFunc(s.Writers, func(w object.Writer) bool { return w.Replicas && w.Time >= scaling.Last.Unix() })
		if i < 0 {
			continue
		}
		h := about(s, analysis.WritersConflict, "two writers set the replicas of "+s.String())
		h.Basis = analysis.Inferred
		h.Message = fmt.Sprintf("%s scaled it to %s, and the field manager %q set spec.replicas back to %d",
			scaling.Actor, scaling.Is, text.Clip(s.Writers[i].Manager), *w.Spec.Replicas)
		h.For = present(scaling, lastWrite(s, "spec"))
		h.Remedies = []analysis.Remedy{analysis.Advice("choose one writer", "Leave replicas out of what that writer applies. "+
			"Or point the autoscaler at the custom resource, if that has a scale subresource.")}
		return one(h)
	}
	return nil
}

// scaledUpAndDown goes by a Deployment's Events. An autoscaler alone waits five minutes before it scales down.
func scaledUpAndDown(c *evidence.Case, s *subject) []hypothesis {
	const often, turn = 10, 2 * time.Minute
	repeated := func(start string) *fact {
		for e := range s.Of(evidence.Event) {
			if strings.HasPrefix(e.Quote.String(), start) && e.Count >= often && c.Within(3*turn, e.Last) && e.Last.Sub(e.First) <= time.Duration(e.Count)*turn {
				return e
			}
		}
		return nil
	}
	up, down := repeated("Scaled up"), repeated("Scaled down")
	if up == nil || down == nil {
		return nil
	}
	h := inferred(s, analysis.WritersConflict, s.String()+" keeps being scaled up and down")
	h.SeenIn, h.Message = "its Events", fmt.Sprintf("it was scaled down %d times in %s", down.Count, duration.HumanDuration(down.Last.Sub(down.First)))
	if writers := contentWriters(s); writers != nil {
		h.Because = []string{"Its spec is written by " + text.List(writers, 4) + "."}
	}
	h.Remedies = []analysis.Remedy{analysis.Advice("choose one writer",
		"Let only one program set its replicas. Two Pods of one controller share a field manager, so check its leader election too.")}
	return one(h)
}

// undoneRevision is for a change by hand that a program has put back. A return to an older revision in Git looks the same, so
// the change must be one that no manifest has.
func undoneRevision(c *evidence.Case, s *subject) []hypothesis {
	writer := lastWrite(s, "spec")
	for change := range s.Of(evidence.Revision) {
		isPutBack := change.Undoes && knowledge.ByHandField.Match(change.Field) && c.Within(time.Hour, change.Last)
		if !isPutBack || writer == nil || object.IsApplier(writer.Actor) && !knowledge.RevertingWriter.Match(writer.Actor) {
			continue
		}
		h := inferred(s, analysis.WritersConflict, "a change of "+s.String()+" was undone")
		h.Message = fmt.Sprintf("%s took %s out again, which replaced the Pods a second time", text.Clip(writer.Actor), text.Clip(change.Field))
		h.For, h.Began = []*fact{writer, change}, change.Last
		h.Remedies = []analysis.Remedy{analysis.Advice("change the source", "Make the change where "+text.Clip(writer.Actor)+" takes the object from. "+
			"To restart the Pods only once, delete them one by one, or give kubectl a --field-manager that this writer leaves alone.")}
		return one(h)
	}
	return nil
}

func prunedInputs(_ *evidence.Case, s *subject) (all []hypothesis) {
	for _, link := range s.Links {
		if f := link.Pruned; f != nil && (s.HasSymptom() || link.Output && s.IsWorkload()) && !s.Terminating() {
			h := about(s, analysis.InputMissing, fmt.Sprintf("%s needs %s", s, link.Object))
			h.Key, h.Identity = analysis.Key(link.Object), analysis.Key(link.Object)
			h.Message, h.SeenIn = f.Actor+" pruned that, because it is not in Git", f.From.Where
			if h.Explains = present(link.Error); !s.HasSymptom() {
				h.Severity = analysis.Warning
			}
			h.Because = []string{fmt.Sprintf("A controller may have copied the label %s to it.", f.Field)}
			h.Remedies = []analysis.Remedy{analysis.Advice("stop the pruning",
				"If it belongs in Git, add it there. If a controller creates it, keep that from copying the labels of the GitOps tool.")}
			all = append(all, h)
		}
	}
	return all
}

// prunedAndBack is for an object that Argo CD deletes and something creates again, seen from the object or from the Application.
func prunedAndBack(_ *evidence.Case, s *subject) []hypothesis {
	if f := cmp.Or(slices.Collect(s.Of(evidence.Pruning))...); f != nil {
		h := about(s, analysis.WritersConflict, "Argo CD deletes "+s.String()+", and something creates it again")
		h.Severity, h.SeenIn, h.Remedies = analysis.Warning, f.From.Where, []analysis.Remedy{status.StopPruning}
		h.Message = fmt.Sprintf("it has the mark %s=%s and is not in Git, so %s pruned it in its last sync", f.Field, text.Clip(f.Is), f.Actor)
		return one(h)
	}
	_, back := status.OutOfSync(s.Object)
	if back == nil || s.Role != evidence.Named || s.HasSymptom() {
		return nil
	}
	h := inferred(s, analysis.WritersConflict, s.String()+" does not stay in sync")
	h.SeenIn, h.Remedies = "its status", []analysis.Remedy{status.StopPruning}
	h.Message = fmt.Sprintf("its last sync pruned %s, which it now finds again. Something creates that again, or a finalizer holds it", text.List(back, 3))
	return one(h)
}
