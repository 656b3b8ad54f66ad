package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file says what is wrong with an object of a built-in kind.

// trouble is zero for an object that works.
type trouble struct {
	// words are the rest of a sentence that starts with "it", and sort is equal for like troubles.
	words, sort string
	fact        *fact
	// mayPass is whether Kubernetes often gets over it by itself, soon after the object's creation.
	mayPass bool
	// isMild is whether the object may do its work all the same.
	isMild bool
	// onlyWaits is whether it says no more than that the object is not ready.
	onlyWaits bool
	remedy    analysis.Remedy
}

func quoting(words string, f *fact) trouble {
	if f == nil {
		return trouble{}
	}
	return trouble{words: words + ": " + f.Quote.Quoted(), sort: words, fact: f}
}

func notRunning(c *evidence.Case, s *subject) []hypothesis {
	if s.Type.Custom() || s.Unread || s.Terminating() {
		return nil
	}
	t := troubleOf(c, s)
	isYoung := t.mayPass && !c.Outlasted(time.Unix(s.Created, 0))
	if t.words == "" || isYoung && s.Role == evidence.Chosen {
		return nil
	}
	if t.fact != nil && slices.ContainsFunc(t.fact.Checked, stands) {
		f := t.fact.Checked[slices.IndexFunc(t.fact.Checked, stands)]
		return one(seenIn(hypothesis{Finding: f, Stage: stageOf(f.Rule)}, t.fact))
	}
	h := about(s, analysis.DependentUnhealthy, s.String()+" is not working")
	h.Depth, h.Message, h.Cause = evidence.Failure, "it "+t.words, fmt.Sprint(t.sort, s.Owner)
	describe := analysis.LookFurther("Fix what keeps it from running.", append([]string{"describe"}, action.TargetOf(s.Object).Args()...)...)
	if !s.IsWorkload() && s.Type.GroupKind != kinds.Pod {
		describe.Summary = "Fix what the message names."
	}
	h.Remedies = []analysis.Remedy{cmp.Or(t.remedy, describe)}
	if t.fact != nil {
		h = seenIn(h, t.fact)
	}
	if advice := status.Advise(t.words); advice.Remedies != nil {
		h.Finding, h.Depth = advice.On(h.Finding), evidence.Cause
	}
	if t.onlyWaits {
		h.Depth = evidence.Symptom
	}
	if t.isMild {
		h.Summary = s.String() + " may not be working"
	}
	if isYoung || t.isMild {
		h.Severity = analysis.Warning
	}
	return one(withContext(c, s, h))
}

// event returns the latest Event with one of the reasons, or nil.
func event(s *subject, reasons ...string) *fact {
	for e := range s.Of(evidence.Event) {
		if slices.Contains(reasons, e.Field) {
			return e
		}
	}
	return nil
}

func troubleOf(c *evidence.Case, s *subject) trouble {
	switch {
	case s.Type.GroupKind == kinds.Pod:
		return podTrouble(c, s)
	case s.Type.GroupKind == kinds.PVC:
		return claimTrouble(c, s)
	case s.IsWorkload():
		return workloadTrouble(c, s)
	case s.Type.Kind == "HorizontalPodAutoscaler":
		return autoscalerTrouble(c, s)
	case s.Type.GroupKind == kinds.Ingress && isAwaited(c, s):
		return ingressTrouble(c, s)
	case s.Role != evidence.Named && !isAwaited(c, s):
		return trouble{}
	}
	return cmp.Or(conditionTrouble(s), warningTrouble(c, s), addressTrouble(c, s), ingressTrouble(c, s))
}

// isAwaited reports whether the status of a named object lists s as not yet well.
func isAwaited(c *evidence.Case, s *subject) bool {
	return s.Role == evidence.Input && slices.ContainsFunc(c.Subjects, func(other *subject) bool {
		return slices.ContainsFunc(other.Links, func(link *evidence.Link) bool { return link.Relation == evidence.Awaits && link.To == s })
	})
}

// autoscalerTrouble waits for a dependent, because new Pods have no metrics at first.
func autoscalerTrouble(c *evidence.Case, s *subject) trouble {
	if s.Role == evidence.Named {
		return cmp.Or(conditionTrouble(s), warningTrouble(c, s))
	}
	if s.Role != evidence.Dependent || !s.Fails() || !c.Outlasted(s.Complaints[0].Time) {
		return trouble{}
	}
	return conditionTrouble(s)
}

func podTrouble(c *evidence.Case, s *subject) trouble {
	pod, _ := object.Body[object.Pod](s.Object) // One that does not decode shows no trouble.
	failed, ofJob := pod.Status.Phase == corev1.PodFailed, s.Owner != nil && s.Owner.Type.Kind == "Job"
	if isReplaced := len(s.Refs) > 0 &&
		(s.Owner == nil || !s.Owner.Type.Custom()); failed && s.Role != evidence.Named &&
		(isReplaced || s.Role == evidence.Chosen) {
		return trouble{}
	}
	if sidecar, ended := status.Sidecar(pod); sidecar != "" && ofJob && c.Outlasted(ended) {
		return trouble{words: "never completes, because the sidecar " + sidecar + " still runs after the other containers have ended", sort: "sidecar",
			remedy: analysis.Advice("end the sidecar", "Stop that container, so that the Job completes. For later Pods, turn its injection off, "+
				"or make it an init container with restartPolicy: Always.")}
	}
	logs := func(summary string, more ...string) analysis.Remedy {
		return analysis.LookFurther(summary, append([]string{"logs", "pod/" + s.Name, "-n", s.Namespace, "--all-containers"}, more...)...)
	}
	switch words, state := status.PodTrouble(analysis.Item[object.Pod]{Object: s.Object, View: pod}, func(string) bool { return true }); {
	case state == status.Crashes:
		return trouble{words: words, sort: string(state), remedy: logs("Read why it ends.", "--previous")}
	case state == status.Failed && pod.Status.Reason != "Evicted":
		return trouble{words: words, sort: string(state), remedy: logs("Read why it failed.")}
	case words != "":
		return trouble{words: words, sort: string(state), mayPass: state != status.Failed}
	}
	if pod.Status.Phase == corev1.PodRunning && len(s.Complaints) > 0 && c.Outlasted(s.Complaints[0].Time) {
		if owner := s.CustomOwner(); owner == nil || !owner.Ready || s.Owner.IsWorkload() && hasNoReadyPod(owner) { // Some operators keep a standby unready.
			return quoting("runs, but is not ready", event(s, "Unhealthy"))
		}
	}
	if pod.Status.Phase != corev1.PodPending || pod.Spec.NodeName == "" && c.Live { // Only a kubelet sends these Events.
		return trouble{}
	}
	t := quoting("does not start", event(s, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"))
	t.mayPass = t.words != ""
	return t
}

// hasNoReadyPod is false for an owner whose other Pods were not read.
func hasNoReadyPod(owner *subject) bool {
	isReady := func(d *subject) bool { return d.Type.GroupKind == kinds.Pod && d.Ready }
	return owner.Role == evidence.Named && !slices.ContainsFunc(owner.Below(), isReady)
}

func claimTrouble(c *evidence.Case, s *subject) trouble {
	if claim, _ := object.Body[object.Claim](s.Object); claim.Status.Phase != corev1.ClaimPending {
		return trouble{}
	}
	f := event(s, "ProvisioningFailed", "FailedBinding")
	if f == nil && c.Outlasted(time.Unix(s.Created, 0)) {
		f = event(s, "ExternalProvisioning")
	}
	return quoting("gets no volume", f)
}

func workloadTrouble(c *evidence.Case, s *subject) trouble {
	isTold := s.Owner != nil && s.Owner.Type.Kind == "Deployment" // The Deployment has the same condition.
	if refusal := slices.IndexFunc(s.Errors(), func(f *fact) bool { return !f.From.InLog }); refusal >= 0 && !isTold {
		return quoting("cannot create Pods", s.Errors()[refusal])
	}
	for _, condition := range s.Conditions() {
		f := &fact{
			Kind:  evidence.Error,
			Quote: redact.Message(cmp.Or(condition.Message, condition.Reason)),
			From:  evidence.Origin{Where: "the " + text.Clip(condition.Type) + " condition"},
		}
		isPast := s.Role == evidence.Chosen && len(s.Refs) > 0 || s.Owner != nil && s.Owner.Type.Kind == "CronJob"
		switch {
		case condition.Type == "Failed" && condition.Status == "True" && !isPast:
			t := quoting("has failed", f)
			t.remedy = analysis.LookFurther("Read why it failed.", slices.Concat([]string{"logs"}, action.TargetOf(s.Object).Args(), []string{"--all-containers"})...)
			return t
		case condition.Reason == "ProgressDeadlineExceeded" && condition.Status == "False":
			t := quoting("does not finish its rollout", f)
			t.onlyWaits = true
			return t
		}
	}
	view, _ := object.Body[object.Workload](s.Object) // One that does not decode shows no trouble.
	lacksPods := s.Type.GroupKind == kinds.StatefulSet && view.Status.Replicas < *cmp.Or(view.Spec.Replicas, new(1))
	if f := event(s, "FailedCreate"); lacksPods || s.Type.Kind == "Job" && len(s.Owned) == 0 || s.Type.Kind == "DaemonSet" && isRepeated(c, f) {
		return quoting("cannot create Pods", f)
	}
	return trouble{}
}

// isRepeated reports whether an Event keeps coming. Kubernetes holds back a repeated one for up to five minutes.
func isRepeated(c *evidence.Case, f *fact) bool {
	return f != nil && f.Count >= 3 && c.Within(6*time.Minute, f.Last)
}

func conditionTrouble(s *subject) trouble {
	if !s.Fails() {
		return trouble{}
	}
	complaint := s.Complaints[0]
	return quoting(
		"reports an error",
		&fact{Kind: evidence.Error, Last: complaint.Time, Quote: redact.Message(complaint.Text), From: evidence.Origin{Where: complaint.Where}},
	)
}

// warningTrouble takes a Warning that keeps coming, or that answered the last change with nothing after it.
func warningTrouble(c *evidence.Case, s *subject) trouble {
	for e := range s.Of(evidence.Event) {
		if !e.Warns || s.Written.After(e.Last) {
			continue
		}
		if isRepeated(c, e) {
			return quoting("keeps getting a warning", e)
		}
		isAnswered := slices.ContainsFunc(slices.Collect(s.Of(evidence.Event)), func(later *fact) bool { return !later.Warns && !later.Last.Before(e.Last) })
		if edit := lastWrite(s, "spec", "data", "metadata"); edit != nil && e.Last.Sub(edit.Last) >= 0 && e.Last.Sub(edit.Last) < time.Minute && !isAnswered {
			return quoting("got a warning for its last change", e)
		}
	}
	return trouble{}
}
