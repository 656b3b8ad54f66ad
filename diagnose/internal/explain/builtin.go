package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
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

// withContext adds what the owners of a broken object show.
func withContext(c *evidence.Case, s *subject, h hypothesis) hypothesis {
	if owner := s.CustomOwner(); owner != nil {
		h.For = append(h.For, present(owner.Log.Repeated)...)
	}
	for _, other := range c.Subjects[:min(len(c.Subjects), 10)] {
		for _, link := range other.Links {
			if link.Relation == evidence.Labels && link.To == s {
				h.Because = append(h.Because, fmt.Sprintf("It probably belongs to %s, because it has the label %s=%s.", other, link.Field, text.Clip(other.Name)))
			}
		}
	}
	for above, steps := s.Owner, 0; above != nil && steps < 2; above, steps = above.Owner, steps+1 {
		for change := range above.Of(evidence.Revision) {
			if time.Unix(s.Created, 0).Sub(change.Last) > -time.Minute {
				h.For = append(h.For, change)
			}
		}
	}
	h.Because = append(h.Because, nodesAskedFor(s)...)
	for f := range s.Of(evidence.Backend) {
		h.Because = append(h.Because, fmt.Sprintf("APIService/%s sends such requests to %s in namespace %s. A cluster has only one server for that API.",
			f.Field, f.About, f.About.Namespace))
	}
	for f := range s.Of(evidence.Confinement) {
		confined := fmt.Sprintf("%s ties it to Node/%s", f.Field, text.Clip(f.Actor))
		if f.Is == "" {
			h.Because = append(h.Because, text.Sentence(confined))
			continue
		}
		h.Because = append(h.Because, text.Sentence(h.Message))
		h.Message, h.Depth = confined+", which is "+f.Is, evidence.Cause
		h.Remedies = []analysis.Remedy{analysis.Advice("bring the Node back", "Find out why the Node is "+f.Is+", and bring it back into service.")}
	}
	if isOnOldRevision(s) {
		h.Message += fmt.Sprintf(". %s has a newer template, but has not replaced this Pod. By default, it replaces none while one is not ready", s.Owner)
		h.Remedies = append(h.Remedies, deletePod(s, "If the new template has the fix, delete the Pod."))
	}
	return h
}

// nodesAskedFor says which Nodes a Pod that finds none asks for, and which of those labels the spec of its custom resource does not have.
func nodesAskedFor(s *subject) (sentences []string) {
	if !s.Has("didn't match Pod's node affinity/selector") {
		return nil
	}
	asked := nodeLabels(s)
	if len(asked) > 0 {
		sentences = []string{"Its nodeSelector asks for " + text.List(asked, 4) + "."}
	}
	if owner := s.CustomOwner(); owner != nil {
		wanted := nodeLabels(owner)
		more := slices.DeleteFunc(asked, func(label string) bool {
			return slices.Contains(wanted, label) || strings.Contains(label, "kubernetes.io/")
		})
		if len(more) > 0 && owner.Generation > 1 {
			sentences = append(sentences, fmt.Sprintf("The spec of %s does not have %s. Its controller may keep a key that was removed.", owner, text.List(more, 2)))
		}
	}
	return sentences
}

func nodeLabels(s *subject) (labels []string) {
	for f := range s.Fields("spec") {
		if strings.HasSuffix(strings.ToLower(f.Parent), "nodeselector") {
			labels = append(labels, text.Clip(f.Name+"="+redact.Value(f.Name, f.Value)))
		}
	}
	return labels
}

func deletePod(pod *subject, first string) analysis.Remedy {
	return analysis.Remedy{
		Title: "delete the Pod", Risk: analysis.Deletes, Summary: first + " Its PVCs stay. What it keeps elsewhere, such as in an emptyDir, is DELETED.",
		Action: &action.Action{Verb: action.Delete, Target: action.TargetOf(pod.Object), Preconditions: []action.Precondition{action.SameObject(pod.Object)}},
	}
}

func isOnOldRevision(pod *subject) bool {
	if pod.Type.GroupKind != kinds.Pod || pod.Owner == nil || pod.Owner.Type.GroupKind != kinds.StatefulSet {
		return false
	}
	set, _ := object.Body[object.Workload](pod.Owner.Object) // One that does not decode has no revision.
	revision, latest := pod.Marks()[appsv1.StatefulSetRevisionLabel], set.Status.UpdateRevision
	return revision != "" && latest != "" && revision != latest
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

// ingressTrouble needs a sign that an address matters: many ingress controllers serve traffic, and never write one.
func ingressTrouble(c *evidence.Case, s *subject) trouble {
	hasAddress := func(ingress *subject) bool {
		view, _ := object.Body[object.Service](ingress.Object) // One that does not decode has none.
		return len(view.Status.LoadBalancer.Ingress) > 0
	}
	classOf := func(ingress *subject) string {
		return cmp.Or(ingress.Value("spec.ingressClassName"), ingress.Marks()["kubernetes.io/ingress.class"])
	}
	if s.Type.GroupKind != kinds.Ingress || hasAddress(s) || s.Created == 0 || !c.Outlasted(s.Edited) {
		return trouble{}
	}
	words := "has no address in status.loadBalancer"
	if i := slices.IndexFunc(s.Siblings, func(other *subject) bool { return hasAddress(other) && classOf(other) == classOf(s) }); i >= 0 {
		words += fmt.Sprintf(", although %s of the same class has one", nameBeside(s.Siblings[i], s))
	} else if !isAwaited(c, s) {
		return trouble{}
	}
	return trouble{words: words, sort: "address", isMild: true, remedy: analysis.Advice("check its controller",
		"Check that the controller of its class accepts it, and is set to publish an address.")}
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
		if owner := s.CustomOwner(); owner == nil || !owner.Ready { // Some operators keep a standby unready.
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

func addressTrouble(c *evidence.Case, s *subject) trouble {
	service, _ := object.Body[object.Service](s.Object) // One that does not decode shows no trouble.
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 || s.Created == 0 || !c.Outlasted(s.Edited) {
		return trouble{}
	}
	words := "has no address, because no controller has set up its load balancer"
	if service.Spec.Class != "" {
		words += " of class " + text.Clip(service.Spec.Class)
	}
	return trouble{words: words, sort: "address", remedy: analysis.Advice("check its controller",
		"Check that a load balancer controller is installed, that it takes this Service, and that it has a free address and eligible Nodes.")}
}
