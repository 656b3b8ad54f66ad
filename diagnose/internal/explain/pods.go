package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file adds what the owners and the surroundings of a broken built-in object show. Most such objects are Pods.

// withContext adds what the owners of a broken object show.
func withContext(c *evidence.Case, s *subject, h hypothesis) hypothesis {
	if owner := s.CustomOwner(); owner != nil {
		h.For = append(h.For, present(owner.Log.Repeated)...)
	}
	for _, other := range c.Subjects[:min(len(c.Subjects), 10)] {
		for _, link := range other.Links {
			if link.Relation == evidence.Labels && link.To == s {
				h.Because = append(h.Because, fmt.Sprintf("It probably belongs to %s, because it has the label %s=%s.",
					other, link.Field, text.Clip(other.Name)))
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
	h.Because = slices.Concat(h.Because, nodesAskedFor(s), gatesOf(s), peersHeldUp(s))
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

// gatesOf names the scheduling gates of a Pod. Each belongs to a controller, which alone removes it.
func gatesOf(s *subject) []string {
	var gates []string
	for f := range s.Fields("spec") {
		if strings.HasPrefix(f.Parent, "/spec/schedulingGates/") {
			gates = append(gates, text.Clip(f.Value))
		}
	}
	if gates == nil {
		return nil
	}
	return []string{"It waits for a controller to remove the gate " + text.List(gates, 3) + "."}
}

// peersHeldUp is for the Pod of a StatefulSet that creates the next only once this one is ready.
func peersHeldUp(pod *subject) []string {
	set := pod.Owner
	isOrdered := set != nil && set.Type.GroupKind == kinds.StatefulSet && set.Value("spec.podManagementPolicy") == "OrderedReady"
	if !isOrdered || pod.Phase != string(corev1.PodRunning) {
		return nil
	}
	view, _ := object.Body[object.Workload](set.Object) // One that does not decode lacks no Pod.
	if view.Spec.Replicas == nil || view.Status.Replicas >= *view.Spec.Replicas {
		return nil
	}
	return []string{fmt.Sprintf("%s has %d of %d Pods. With podManagementPolicy OrderedReady it creates no more until this one is ready, "+
		"so a Pod that needs its peers waits without end.", set, view.Status.Replicas, *view.Spec.Replicas)}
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
			sentences = append(sentences, fmt.Sprintf("The spec of %s does not have %s. Its controller may keep a key that was removed.",
				owner, text.List(more, 2)))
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
