package deletion

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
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
		return askRemover(ctx, p, f, b.node, detail, b.finalizer)
	}
	if b.finalizer == pvcProtection {
		switch m := mountsOf(ctx, p, b.node); {
		case m.scheduled != nil:
			f.Message = "the PVC is in use by " + text.Names(m.scheduled, 3) + ", so it keeps the finalizer " + pvcProtection
			f.Remedies[0] = analysis.Remedy{Title: "delete the Pods", Risk: analysis.Deletes, Summary: "Delete the Pods that use it, finished ones too. The PVC is then DELETED, and its volume may be too."}
		case m.pending != nil:
			f.Message += " It is mounted by " + text.Names(m.pending, 3) + ", but a Pod that is on no node does not count."
		}
	}
	return f
}

// askRemover returns f with why the finalizer's controller does not remove it, if that shows.
func askRemover(ctx context.Context, p *analysis.Pass, f analysis.Finding, n *graph.Node, o *object.Object, finalizer string) analysis.Finding {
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
	switch paused := status.Read(o).Paused; {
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
		} else if m := status.Mentioned(p.Graph.Catalog, errs[0].Text, o.Namespace); m.NotFound && m.Absent(ctx, p) {
			f.Message += ". " + m.Absence(ctx, p)
			f.Remedies[0] = supply(ctx, p, n, m)
		} else if advice := status.Advise(errs[0].Text); len(advice.Remedies) == 1 && advice.Remedies[0].Risk == analysis.Safe {
			f = advice.On(f)
		}
	case known && found.Missing():
		f.Message = fmt.Sprintf("no workload in the cluster could remove %s. The operator of %s was probably uninstalled first", held, t.Kind)
		if o.ManagerOf(finalizer) != "" {
			f.Message += ". " + whoRemoves(finalizer, o)
		}
		f.Remedies[0] = workload.Install(ctx, p, o.Namespace)
		f.Remedies[0].Summary += " It then cleans up, and removes the finalizer."
	case paused != "":
		f.Message = fmt.Sprintf("it is paused by %s, so its controller does not remove %s", paused, held)
		f.Remedies[0] = analysis.Remedy{
			Title: "resume it", Risk: analysis.Deletes, Summary: "Find out why it was paused, and then remove that mark. The controller then DELETES what the object stands for.",
		}
	case c != nil && !c.Guess && c.Excludes(o.Namespace) != "":
		f.Message = fmt.Sprintf("%s should remove %s, but does not watch this namespace: %s", c.Located(), held, c.Excludes(o.Namespace))
		f.Remedies[0] = analysis.Advice("watch the namespace", "Make the controller watch the namespace until the object is deleted.")
	case c != nil && !c.Guess && len(logs.Current) > 0:
		f.Remedies[0] = c.Restart("Restart the controller, so that it reconciles the object again.")
		f = withoutError(ctx, p, f, n, c, logs, finalizer, t.Group)
	case c != nil && !c.Guess:
		f.Message = fmt.Sprintf("%s has not been removed. %s should remove it", held, c.Located())
	case c != nil && c.State(ctx, p).Problem != "":
		f.Message += fmt.Sprintf(" As a guess, that is %s, because %s. %s", c, text.List(c.Signs, 3), text.Sentence(c.State(ctx, p).Problem))
	}
	return f
}

// supply returns the remedy for a cleanup that needs an object that no longer exists.
func supply(ctx context.Context, p *analysis.Pass, n *graph.Node, m status.Mention) analysis.Remedy {
	const byHand = "do by hand what is left of the cleanup, before you take the next step. Next time, delete this object first."
	switch {
	case m.Type.Namespaced && inTerminatingNamespace(ctx, p, n.Object):
		return analysis.Advice("clean up by hand", "Nothing can be created in a namespace that is being deleted. So "+byHand)
	case slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Owner != nil && e.Owner.Terminating() }):
		return analysis.Advice("clean up by hand", fmt.Sprintf("The deletion of its owner has probably removed %s. If you cannot create that again, %s", m, byHand))
	}
	return analysis.Advice("create what it needs", fmt.Sprintf("Create %s again, and keep it until the cleanup has finished. If the cleanup only deletes it, the controller should ignore this error.", m))
}

func inTerminatingNamespace(ctx context.Context, p *analysis.Pass, o *object.Object) bool {
	if o.Namespace == "" {
		return false
	}
	namespace, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.Namespace, "", o.Namespace), object.Metadata)
	return err == nil && namespace.Terminating()
}

var deleteDependents = analysis.Remedy{Title: "delete the dependents", Risk: analysis.Deletes, Summary: "If it waits for them, DELETE those dependents yourself."}

var (
	namedAfterOperator = regexp.MustCompile(`/([a-z0-9-]+-operator)$`)
	mentionsPods       = regexp.MustCompile(`(?i)\bpods?\b|deployment|statefulset|replica`)
)

// withoutError returns f with what shows of a controller that runs, logs no error about n, and keeps its finalizer.
func withoutError(ctx context.Context, p *analysis.Pass, f analysis.Finding, n *graph.Node, c *workload.Candidate, logs *workload.Logs, finalizer, group string) analysis.Finding {
	since, held := time.Unix(n.Deleted, 0), "the finalizer "+text.Clip(finalizer)
	repeated, skipped, seen := logs.Repeated(ctx, p, n.Object, since), logs.Skipped(ctx, p, n.Object, since), logs.Mentions(ctx, p, n.Object, since)
	var awaited, living []*graph.Node
	for _, e := range n.SortedDependents() {
		if e.Dependent.Terminating() && e.Dependent != n {
			awaited = append(awaited, e.Dependent)
		} else if t := e.Dependent.Type; (t.Custom() || t.Group == "apps" && mentionsPods.MatchString(repeated)) && e.Dependent != n {
			living = append(living, e.Dependent)
		}
	}
	lost := slices.IndexFunc(n.References(), func(e graph.Edge) bool {
		return e.State == graph.Missing && e.Controls() && strings.HasPrefix(e.APIVersion, group+"/")
	})
	other := namedAfterOperator.FindStringSubmatch(finalizer)
	f.Message = fmt.Sprintf("%s has not removed %s", c.Located(), held)
	switch users := usersOf(ctx, p, n, finalizer, group); {
	case awaited != nil:
		f.Message = fmt.Sprintf("its controller probably waits for %s, whose deletion has not finished either. Until then, %s keeps %s", text.Names(awaited, 3), c.Located(), held)
		f.Remedies[0] = analysis.Advice("fix the dependent", fmt.Sprintf("First end the wait of %s.", awaited[0]))
	case skipped.Text != "":
		f.Message += ", because it skips the object. It logs " + text.Quote(skipped.Text)
		f.Remedies[0] = analysis.Advice("change that setting", "Change the field, label or class that the message is about, so that the controller cleans up.")
	case len(users) > 0:
		f.Message = fmt.Sprintf("its controller probably waits for the objects that still name this one: %s. %s", text.List(users, 3), f.Message)
		if repeated != "" {
			f.Message += ". It keeps logging " + text.Quote(repeated)
		}
		f.Remedies[0] = analysis.Remedy{Title: "release it", Risk: analysis.Deletes,
			Summary: "Run diagnose on those objects. Let them finish, or make them name another. If you DELETE them instead, what they stand for may be deleted too."}
	case repeated != "":
		f.Message += ", and keeps logging " + text.Quote(repeated)
		f.Remedies[0] = analysis.Advice("end that wait", "If that message says what it waits for, look at that.")
		if living != nil {
			f.Message += fmt.Sprintf(". If it waits for %s, it waits without end: the garbage collector deletes a dependent only after its owner", text.Names(living, 3))
			f.Remedies = slices.Insert(f.Remedies, 1, deleteDependents)
		}
	case lost >= 0:
		f.Message = fmt.Sprintf("its owner %s no longer exists, and %s probably removes %s only while it reconciles that owner", n.References()[lost].Ref, c.Located(), held)
		f.Remedies[0] = analysis.Advice("clean up by hand", "Do by hand what the finalizer stands for, before you take the next step. Next time, let the operator delete such objects before you delete their owner.")
	case !seen && other != nil && !c.IsCalled(other[1]):
		f.Message = fmt.Sprintf("%s is named after %s, and no such workload was found. It was probably deleted before this object. %s has rights on the kind, but logs nothing about the object",
			held, other[1], c.Located())
		f.Remedies[0] = analysis.Advice("start that operator", fmt.Sprintf("If %s can run again, start it. Next time, delete its objects before it.", other[1]))
	case !seen && inTerminatingNamespace(ctx, p, n.Object):
		f.Message += ", and has logged nothing about the object since. A controller that watches each namespace by itself, or has a Role in it, loses sight of one that is deleted"
		f.Remedies[0].Summary += " If that does not help, make it watch all namespaces, with a ClusterRole."
	case living != nil:
		f.Message += fmt.Sprintf(", and logs no error. It may wait for its dependent %s, but the garbage collector deletes that only after the owner", text.Names(living, 3))
		f.Remedies = slices.Insert(f.Remedies, 1, deleteDependents)
	default:
		f.Message += ". It runs, and logs no error about this object. It may wait for something, or its predicates may drop the update"
	}
	if err := logs.Unattributed(since); err.Text != "" && !seen {
		f.Message += ". It has since logged an error that names no object: " + text.Quote(err.Text)
	}
	return f
}
