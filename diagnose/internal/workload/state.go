package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// State says whether a workload can reconcile.
type State struct {
	// Detail is a few words, such as "1/1 running, leader".
	Detail string
	// Problem, if set, says why it cannot, as a sentence with no full stop.
	Problem  string
	Remedies []analysis.Remedy
	// Err says why its Pods could not be read, and LockErr why its lock could not.
	Err, LockErr error
	// Unelected is whether it asks for leader election, and holds no Lease.
	Unelected bool
	// Pods are its own, those that run first.
	Pods []Pod
}

type states map[source.Key]*State

// State reads the workload's Pods and its lock.
func (w *Workload) State(ctx context.Context, p *analysis.Pass) *State {
	return analysis.Memo[states](p, source.KeyOf(w.Object), func() *State {
		pods, err := w.pods(ctx, p)
		running := len(slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool { return !isRunning(pod) }))
		wanted := *cmp.Or(w.View.Spec.Replicas, new(max(len(pods), 1)))
		s := &State{Err: err, Pods: pods, Detail: fmt.Sprintf("%d/%d running", running, wanted)}
		switch {
		case wanted == 0 && running == 0:
			s.Err, s.Detail, s.Problem = nil, "scaled to zero", w.Located()+" is scaled to zero"
			s.Remedies = []analysis.Remedy{{
				Title: "scale it up", Risk: analysis.Safe, Action: &action.Action{Verb: action.Scale, Target: action.TargetOf(w.Object)},
				Summary: "Scale it up, unless it was stopped on purpose. It then applies every change and deletion that has waited.",
			}}
		case err != nil:
			s.Detail = fmt.Sprintf("%d/%d ready", w.View.Status.ReadyReplicas, wanted)
		case len(pods) == 0:
			s.Problem = w.Located() + " has no Pod" + w.whyNoPod(ctx, p)
			s.Remedies = []analysis.Remedy{analysis.LookFurther("Find out why no Pod is created.", append([]string{"describe"}, action.TargetOf(w.Object).Args()...)...)}
		case running == 0:
			w.explainPod(ctx, p, s, pods[0])
		default:
			w.checkLock(ctx, p, s, pods)
			for _, c := range pods[0].View.Status.Containers {
				if c.Restarts > 0 && ownIn(pods[0])(c.Name) {
					s.Detail += ", " + text.Count(c.Restarts, "restart")
				}
			}
		}
		if s.Problem != "" {
			if namespace, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.Namespace, "", w.Namespace), object.Metadata); err == nil && namespace.Terminating() {
				s.Problem += ". That namespace is being deleted, so no Pod can start in it"
				s.Remedies = []analysis.Remedy{analysis.Advice("run it elsewhere", "Run the controller in another namespace until its objects are cleaned up.")}
			}
		}
		return s
	})
}

func (w *Workload) whyNoPod(ctx context.Context, p *analysis.Pass) string {
	for _, c := range w.Conditions() {
		if c.Type == "ReplicaFailure" && c.Status == "True" {
			return ": " + text.Quote(c.Message)
		}
	}
	if events, _ := status.Warnings(ctx, p, w.Object); len(events) > 0 {
		return ": " + text.Quote(events[0].Text)
	}
	return ""
}

func (w *Workload) explainPod(ctx context.Context, p *analysis.Pass, s *State, pod Pod) {
	trouble, state := status.PodTrouble(pod, ownIn(pod))
	if events, _ := status.Warnings(ctx, p, pod.Object); trouble == "" && len(events) > 0 {
		trouble = "does not start: " + text.Quote(events[0].Text)
	} else if trouble == "" && pod.Terminating() {
		trouble = "is terminating"
	}
	s.Problem = fmt.Sprintf("%s %s. %s has no running Pod", pod, cmp.Or(trouble, "is "+text.Clip(cmp.Or(string(pod.View.Status.Phase), "Pending"))), w.Located())
	s.Remedies = []analysis.Remedy{analysis.LookFurther("Fix what keeps the Pod from running.", append([]string{"describe"}, action.TargetOf(pod.Object).Args()...)...)}
	if strings.Contains(trouble, "OOMKilled") {
		s.Remedies = []analysis.Remedy{analysis.Advice("raise the limit", "Raise the memory limit of its container. A controller's cache grows with "+
			"the number of objects of each type that it reads, in all the namespaces that it watches.")}
	} else if state == status.Crashes {
		w.addLastWords(ctx, p, s, pod)
	}
}

// addLastWords quotes why a container of pod ended.
func (w *Workload) addLastWords(ctx context.Context, p *analysis.Pass, s *State, pod Pod) {
	logs := w.Logs(ctx, p)
	for _, log := range slices.Concat(logs.Previous, logs.Current) {
		if last := log.LastWords().Text; last != "" {
			s.Problem = "it crashed with " + text.Quote(last) + ". " + s.Problem
			s.Remedies = []analysis.Remedy{analysis.LookFurther("Fix that error. The rest of the log is here.", "logs", "pod/"+pod.Name, "-n", pod.Namespace, "--all-containers", "--previous")}
			if o := log.Panicked; o.Name != "" && log.Panic.Text != "" {
				name := text.Clip(strings.TrimPrefix(o.Kind+"/"+o.Name, "/"))
				s.Problem = strings.Replace(s.Problem, "it crashed with", "it crashed in a reconcile of "+name+", with", 1)
				s.Remedies[0].Summary = "Correct " + name + ": it may lack a field that this function reads. The stack trace is here."
			}
			return
		}
	}
}

// Finding returns controller-down for a state with a problem.
func (c *Candidate) Finding(s *State, t *kinds.Type) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.ControllerDown, Place: analysis.At(c.Object), Key: analysis.Key(analysis.ObjectOf(c.Object)), Message: s.Problem, Remedies: s.Remedies,
		Summary: "the controller of " + t.Kind + " is not working", Controller: analysis.Does("reconciles nothing, and removes no finalizer"),
	}
	if c.Guess {
		f.Severity, f.Basis = analysis.Warning, analysis.Inferred
		f.Message += ". It is only a guess that this is the controller: " + text.List(c.Signs, 3)
	}
	return f
}

// Record adds the answer for a kind to the report.
func (f Found) Record(ctx context.Context, p *analysis.Pass, t *kinds.Type) {
	var rows []analysis.Controller
	for _, c := range f.Candidates {
		s := c.State(ctx, p)
		row := analysis.Controller{
			For: t.GroupKind, Workload: analysis.ObjectOf(c.Object), Account: c.Namespace + ":" + c.account, State: "running",
			Detail: s.Detail, Basis: text.List(c.Signs, len(c.Signs)),
		}
		if s.Problem != "" {
			row.State = "down"
		} else if s.Err != nil {
			row.State = "unknown"
		}
		if c.Guess {
			row.Basis = "a guess: " + row.Basis
		}
		if logs := analysis.Cache[logsByWorkload](p)[source.KeyOf(c.Object)]; logs != nil {
			row.LogBytes = logs.bytes
			if started := logs.Controller(t); started != nil {
				row.Watches = started.Watches
			}
		}
		rows = append(rows, row)
	}
	if f.Missing() {
		rows = []analysis.Controller{{For: t.GroupKind, State: "missing", Basis: "no workload runs as an account whose roles name " + t.Resource}}
	} else if rows == nil {
		rows = []analysis.Controller{{For: t.GroupKind, State: "unknown", Basis: source.Reason(f.Err)}}
	}
	for _, row := range rows {
		if !slices.ContainsFunc(p.Facts.Controllers, func(c analysis.Controller) bool { return c.For == row.For && c.Workload == row.Workload }) {
			p.Facts.Controllers = append(p.Facts.Controllers, row)
		}
	}
}

// Install is the remedy for a controller that is missing. namespace is that of the object that needs it.
func Install(ctx context.Context, p *analysis.Pass, namespace string) analysis.Remedy {
	summary := "Install the operator, or start it if it runs outside the cluster."
	if o, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.Namespace, "", namespace), object.Metadata); namespace != "" && err == nil && o.Terminating() {
		summary = fmt.Sprintf("Run the operator outside namespace %s, which is being deleted and takes no new objects. It must watch that namespace.", namespace)
	}
	return analysis.Advice("install the operator", summary)
}
