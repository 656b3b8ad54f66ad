package explain

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a dependent that is missing, or that a rollout has not reached.

// isSettled reports whether the controller takes the object for done, so that what is lacking now will stay so.
func isSettled(c *evidence.Case, s *subject) bool {
	k := s.Controller
	isStopped := s.Paused != "" || s.Readiness != "" && !s.Ready && !s.HasSymptom() || k != nil && (k.Down != nil || k.Missing != nil)
	return isAskedAbout(s) && s.Type.Custom() && !s.Unmarked() && !s.Lags() && !isStopped && len(s.Errors()) == 0 && c.Outlasted(s.Edited)
}

func dependentMissing(s *subject, missing analysis.Object, message string) hypothesis {
	h := inferred(s, analysis.DependentMissing, s.String()+" lacks a dependent")
	h.Key, h.Identity, h.Message, h.For = h.Key+missing.String(), missing.String(), message, present(s.Log.Repeated)
	h.Remedies = []analysis.Remedy{
		retry(s, "The controller may not notice that a dependent is deleted. If a reconcile does not bring it back, report that to its authors."),
	}
	return h
}

// missingOutputs is for an object that the spec, the status or a StatefulSet names, and that the controller should have made.
func missingOutputs(c *evidence.Case, s *subject) (all []hypothesis) {
	if !isSettled(c, s) || s.HasSymptom() {
		return nil
	}
	for _, link := range s.Links {
		sibling := siblingThatOwnsIts(s, link)
		isRecorded := link.Relation == evidence.Records && link.Object.APIVersion == "apps/v1" && link.Near == nil
		isWritten := link.Relation == evidence.Names && (sibling != nil || link.Output && s.Ready && link.Presence == evidence.Absent)
		if !link.Presence.Missing() || !isRecorded && !isWritten {
			continue
		}
		h := dependentMissing(s, link.Object, absence(s, link))
		if sibling != nil {
			h.Because = []string{fmt.Sprintf("%s owns the %s that it names in that field.", sibling, link.Object.Kind)}
		}
		all = append(all, h)
	}
	hasService := slices.ContainsFunc(s.Owned, func(o analysis.Object) bool { return o.Kind == kinds.Service.Kind })
	for _, set := range s.Dependents {
		for _, link := range set.Links {
			// Some operators name a Service that they never create. One that makes no Service at all is not among them.
			if link.Output && link.Presence == evidence.Absent && link.Pruned == nil && !hasService && set.Type.GroupKind == kinds.StatefulSet {
				all = append(all, dependentMissing(s, link.Object, fmt.Sprintf("%s, which %s names in %s, does not exist", link.Object, set, link.Field)))
			}
		}
	}
	return all
}

// pausedWorkloads is for an object that waits, above a suspended Job or a paused Deployment that shows no trouble of its own.
func pausedWorkloads(c *evidence.Case, s *subject) (all []hypothesis) {
	if !s.Type.Custom() || !overdue(c, s) || s.Fails() || s.Neglected() || s.Terminating() || s.Paused != "" {
		return nil
	}
	for _, d := range s.Dependents {
		if !d.IsWorkload() || !strings.HasPrefix(d.Paused, "spec.") || d.HasSymptom() || !c.Outlasted(d.Edited) {
			continue
		}
		h := inferred(d, analysis.DependentUnhealthy, fmt.Sprintf("%s probably waits for %s", s, d))
		h.Message, h.Began, h.For = "that has "+d.Paused+", so Kubernetes creates no new Pods for it", d.Edited, present(lastWrite(d, "spec"))
		if d.Type.Kind == "Deployment" {
			h.Message = "that has " + d.Paused + ", so Kubernetes rolls out no change of it"
		}
		h.Remedies = []analysis.Remedy{analysis.Advice("find out why", "Find out who set that field, and why. A queue or a rollout may have done so on purpose.")}
		all = append(all, h)
	}
	return all
}

// lostRecords is for an object that waits, and whose status still refers to one that is gone.
func lostRecords(c *evidence.Case, s *subject) (all []hypothesis) {
	if !overdue(c, s) || s.Terminating() || s.Neglected() || len(s.Errors()) > 0 {
		return nil
	}
	for _, link := range s.Links {
		if link.Relation != evidence.Records || !link.Presence.Missing() || link.Guess {
			continue
		}
		h := dependentMissing(s, link.Object, absence(s, link))
		h.Summary, h.For = s.String()+" probably waits for an object that was deleted", present(link.Gone)
		h.Remedies = []analysis.Remedy{retry(s,
			"The controller may never replace an object that its status records. If it does not, its manual may say how to start over.")}
		all = append(all, h)
	}
	return all
}

// randomSuffix is what the API server adds to a generateName. It has no vowel.
var randomSuffix = regexp.MustCompile(`-[b-df-hj-np-tv-xz]{5,10}$`)

// shapes returns the direct dependents of s by kind and name, with the owner's own name taken out. Numbered ones follow a count.
func shapes(s *subject) map[string]analysis.Object {
	all := map[string]analysis.Object{}
	for _, o := range s.Owned {
		isNumbered := strings.ContainsFunc(strings.Replace(o.Name, s.Name, "", 1), unicode.IsDigit)
		if strings.Contains(o.Name, s.Name) && !isNumbered && !randomSuffix.MatchString(o.Name) && o.Kind != "Pod" && o.Kind != "Job" {
			all[o.Kind+"/"+strings.Replace(o.Name, s.Name, "*", 1)] = o
		}
	}
	return all
}

// options returns the parts of a spec that can turn a dependent on or off: which fields are set, its switches and its plain words.
func options(s *subject) map[string]string {
	all := map[string]string{}
	for f := range s.Parts("spec") {
		isWord := f.Kind == '"' && !strings.ContainsFunc(f.Value, func(r rune) bool { return !unicode.IsLetter(r) }) && !strings.Contains(f.Value, s.Name)
		if all[f.Path()] = ""; isWord || f.Kind == 't' || f.Kind == 'f' || f.Value == "0" || f.Value == "1" {
			all[f.Path()] = f.Value
		}
	}
	return all
}

// missingBySiblings is for a dependent that each working object with a like spec has.
func missingBySiblings(c *evidence.Case, s *subject) (all []hypothesis) {
	if !isSettled(c, s) || !s.SawAll && c.Live {
		return nil
	}
	own := options(s)
	like := slices.DeleteFunc(slices.Clone(s.Siblings), func(other *subject) bool { return !other.Works() || !maps.Equal(options(other), own) })
	if len(like) == 0 {
		return nil
	}
	has, theirs := shapes(s), shapes(like[0])
	for _, shape := range slices.Sorted(maps.Keys(theirs)) {
		kind, pattern, _ := strings.Cut(shape, "/")
		missing := analysis.Object{Kind: kind, Namespace: s.Namespace, Name: strings.Replace(pattern, "*", s.Name, 1)}
		isSeen := s.SawAll || like[0].Namespace == s.Namespace // A dump may have a type in one namespace only.
		lacks := func(other *subject) bool { return shapes(other)[shape].Name == "" }
		ownsThatKind := slices.ContainsFunc(s.Owned, func(o analysis.Object) bool {
			return o.Kind == kind && !slices.Contains(slices.Collect(maps.Values(has)), o)
		})
		if has[shape].Name == "" && isSeen && !ownsThatKind && !slices.ContainsFunc(like, lacks) && len(all) < 3 {
			all = append(all, dependentMissing(s, missing, fmt.Sprintf("it owns no %s, although %s has a like spec and owns %s", missing, like[0], theirs[shape])))
		}
	}
	return all
}

// serviceWithoutPods is for a selector with a key that none of the owner's Pods has. Another value, such as a role, is no fault.
func serviceWithoutPods(c *evidence.Case, s *subject) (all []hypothesis) {
	if !isSettled(c, s) {
		return nil
	}
	pods := slices.DeleteFunc(s.Below(), func(d *subject) bool { return d.Type.GroupKind != kinds.Pod })
	if slices.ContainsFunc(pods, func(pod *subject) bool {
		return !pod.Ready && pod.HasSymptom() || !c.Outlasted(time.Unix(pod.Created, 0))
	}) {
		return nil // A controller may label a Pod only once it works.
	}
	for _, service := range s.Dependents {
		if pod, lacked := nearestPod(service, pods); pod != nil && c.Outlasted(service.Edited) {
			h := inferred(service, analysis.InputMissing, fmt.Sprintf("%s selects no Pod of %s", service, s))
			h.Message = fmt.Sprintf("its selector has %s, and no Pod has that key. %s has all its other labels", lacked, pod)
			h.Began, h.For = service.Edited, present(lastWrite(service, "spec"))
			h.Remedies = []analysis.Remedy{
				analysis.Advice("check that label", "If the operator sets this label on one Pod, such as the leader, find out why it has chosen none. "+
					"If the key is left from an earlier release, remove it from the selector."),
			}
			all = append(all, h)
		}
	}
	return all
}

// nearestPod returns a Pod that a Service would select but for one label, whose key no Pod has. It may return nil.
func nearestPod(service *subject, pods []*subject) (nearest *subject, lacked string) {
	var terms []object.Field
	for f := range service.Fields("spec") {
		isUnused := !slices.ContainsFunc(pods, func(pod *subject) bool { return pod.Marks()[f.Name] != "" })
		switch {
		case f.Parent != "/spec/selector" || service.Type.GroupKind != kinds.Service:
		case !isUnused:
			terms = append(terms, f)
		case lacked != "":
			return nil, ""
		default:
			lacked = text.Clip(f.Name + "=" + f.Value)
		}
	}
	for _, pod := range pods {
		if lacked != "" && terms != nil && !slices.ContainsFunc(terms, func(f object.Field) bool { return pod.Marks()[f.Name] != f.Value }) {
			return pod, lacked
		}
	}
	return nil, ""
}

// podsOnOldRevision is for a StatefulSet that leaves it to its operator to replace its Pods.
func podsOnOldRevision(c *evidence.Case, s *subject) (all []hypothesis) {
	if !isAskedAbout(s) || !s.Type.Custom() || s.Paused != "" {
		return nil
	}
	for _, set := range s.Dependents {
		view, _ := object.Body[object.Workload](set.Object) // One that does not decode has no strategy.
		old := view.Status.Replicas - view.Status.UpdatedReplicas
		isHeld := view.Spec.Strategy.Type == string(appsv1.OnDeleteStatefulSetStrategyType) && view.Status.UpdateRevision != "" && old > 0
		isMoving := slices.ContainsFunc(set.Dependents, func(pod *subject) bool { return !c.Outlasted(time.Unix(pod.Created, 0)) })
		if set.Type.GroupKind != kinds.StatefulSet || !isHeld || isMoving || !c.Outlasted(set.Edited) {
			continue
		}
		h := inferred(set, analysis.ChangeNotApplied, "a change of "+s.String()+" has not reached its Pods")
		h.Message = fmt.Sprintf("%d of the %d Pods of %s have an old template. Its strategy is OnDelete, so they change only when they are deleted",
			old, view.Status.Replicas, text.Clip(set.String()))
		h.Began, h.For = set.Edited, present(s.Log.Repeated, lastWrite(set, "spec"), cmp.Or(slices.Collect(set.Of(evidence.Revision))...))
		h.Because = referrersOf(s)
		h.Remedies = []analysis.Remedy{retry(s, "See whether the operator goes on with the rollout. It may also wait for your approval."), {
			Title: "delete the Pods", Risk: analysis.Deletes,
			Summary: "Delete the old Pods one by one, in the order that the operator's manual gives. What they keep outside their PVCs is DELETED.",
		}}
		all = append(all, h)
	}
	return all
}
