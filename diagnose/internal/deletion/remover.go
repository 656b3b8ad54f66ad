package deletion

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

func (b blocker) finalizerFinding(ctx context.Context, p *analysis.Pass, detail *object.Object) analysis.Finding {
	if b.finalizer == pvProtection {
		if f, bound := boundVolume(ctx, p, b.node); bound {
			return f
		}
	}
	f := analysis.Finding{
		Message:   fmt.Sprintf("the finalizer %s has not been removed. %s", text.Clip(b.finalizer), whoRemoves(b.finalizer, detail)),
		Collector: analysis.AsUsual("waits, because it never removes another controller's finalizer"),
		Remedies: []analysis.Remedy{
			analysis.Advice("check the controller", "Check that this controller runs. If it does, its log says why the cleanup fails."),
			removeFinalizer(ctx, p, b.node, b.finalizer, "The object is deleted, and the finalizer's cleanup never runs."),
		},
	}
	if _, builtin := builtinFinalizers[b.finalizer]; !builtin && detail != nil {
		return askRemover(ctx, p, f, detail, b.finalizer)
	}
	if b.finalizer == pvcProtection {
		switch m := mountsOf(ctx, p, b.node); {
		case m.scheduled != nil:
			f.Message = "the PVC is in use by " + text.Names(m.scheduled, 3) + ", so it keeps the finalizer " + pvcProtection
			f.Remedies[0] = analysis.Remedy{Title: "stop the Pods", Risk: analysis.Deletes, Summary: "Stop the Pods that use it. The PVC is then DELETED, and its volume may be too."}
		case m.pending != nil:
			f.Message += " It is mounted by " + text.Names(m.pending, 3) + ", but a Pod that is on no node does not count."
		}
	}
	return f
}

// askRemover returns f with why the finalizer's controller does not remove it, if that shows.
func askRemover(ctx context.Context, p *analysis.Pass, f analysis.Finding, o *object.Object, finalizer string) analysis.Finding {
	found, t, known := workload.OfFinalizer(ctx, p, o, finalizer)
	if !known {
		found = workload.Found{}
	}
	c, held := found.Best(ctx, p), "the finalizer "+text.Clip(finalizer)
	var w *workload.Workload
	if c != nil {
		w = c.Workload
	}
	logs := w.Logs(ctx, p)
	errs := workload.Errors(ctx, p, status.Read(o), logs, true)
	if known && p.Graph.Query.Named() {
		found.Record(ctx, p, t)
	}
	switch {
	case c != nil && !c.Guess && c.State(ctx, p).Problem != "":
		f.Message = fmt.Sprintf("the controller that should remove %s is not working. %s", held, text.Sentence(c.State(ctx, p).Problem))
		f.Remedies[0] = analysis.Advice("fix the controller", fmt.Sprintf("Make %s work again. It then cleans up, and removes the finalizer.", c.Located()))
	case len(errs) > 0 && (!known || !found.Missing() || errs[0].Time.Unix() >= o.Deleted || errs[0].File != ""):
		f = errs[0].On(f)
		f.Message, f.Cause = fmt.Sprintf("the cleanup for %s fails with %s", held, text.Quote(errs[0].Text)), strings.ReplaceAll(errs[0].Text, o.Name, "")
		f.Remedies[0] = analysis.Advice("fix the error", "Fix what the error names. The controller then finishes its cleanup, and removes the finalizer.")
		if strings.Contains(errs[0].Text, "denied the request") {
			f.Message += ". That webhook may refuse your own change of the object too"
			f.Remedies = []analysis.Remedy{analysis.Advice("satisfy the webhook", "Make the object acceptable to the webhook, or make the webhook allow updates of an object that is being deleted.")}
		}
	case known && found.Missing():
		f.Message = fmt.Sprintf("no workload in the cluster could remove %s. The operator of %s was probably uninstalled first", held, t.Kind)
		if o.ManagerOf(finalizer) != "" {
			f.Message += ". " + whoRemoves(finalizer, o)
		}
		f.Remedies[0] = workload.Install(ctx, p, o.Namespace)
		f.Remedies[0].Summary += " It then cleans up, and removes the finalizer."
	case c != nil && !c.Guess && c.Excludes(o.Namespace) != "":
		f.Message = fmt.Sprintf("%s should remove %s, but does not watch this namespace: %s", c.Located(), held, c.Excludes(o.Namespace))
		f.Remedies[0] = analysis.Advice("watch the namespace", "Make the controller watch the namespace until the object is deleted.")
	case c != nil && !c.Guess && len(logs.Current) > 0:
		f.Message = fmt.Sprintf("%s should remove %s. It runs, and logs no error about this object. It may wait for something, or its predicates may drop the update", c.Located(), held)
		f.Remedies[0] = c.Restart("Restart the controller, so that it reconciles the object again.")
	case c != nil && !c.Guess:
		f.Message = fmt.Sprintf("%s has not been removed. %s should remove it", held, c.Located())
	case c != nil && c.State(ctx, p).Problem != "":
		f.Message += fmt.Sprintf(" As a guess, that is %s, because %s. %s", c, text.List(c.Signs, 3), text.Sentence(c.State(ctx, p).Problem))
	}
	return f
}
