package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains what the mutating webhooks did to a Pod, or did not do.

// admissionOf returns a sentence on the webhooks that may have changed a new Pod, or none.
func admissionOf(pod *subject) []string {
	var names []string
	for _, hook := range pod.Mutators {
		if name := hook.Configuration.String(); hook.Selects && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	return []string{"Each new Pod may be changed by " + text.List(names, 2) + "."}
}

// notInjected is for a Pod that asks an injector for a sidecar, and is just what its template has.
func notInjected(c *evidence.Case, s *subject) []hypothesis {
	mark := s.InjectionMark()
	if mark == "" || s.Owner == nil || !s.Owner.IsWorkload() || s.Terminating() || !c.Outlasted(time.Unix(s.Created, 0)) {
		return nil
	}
	pod, _ := object.Body[object.Pod](s.Object) // One that does not decode has no sidecar.
	hasSidecar := slices.ContainsFunc(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), func(container object.PodContainer) bool {
		return knowledge.Sidecar.Match(container.Name)
	})
	// A mesh leaves out a Pod of the host's network, and Istio's ambient mode needs no sidecar.
	if hasSidecar || pod.Spec.HostNetwork || s.Marks()["ambient.istio.io/redirection"] != "" {
		return nil
	}
	hook, isKnown := injectorFor(s, mark)
	if !isKnown || injectable(s, "/spec/") != injectable(s.Owner, "/spec/template/spec/") {
		return nil
	}
	h := inferred(s, analysis.NotReconciled, "nothing was injected into "+s.String())
	h.Key, h.Cause = analysis.Key(s.Owner.Place.Object), mark
	h.Message = fmt.Sprintf("it has %s, and only the containers and variables of its template", text.Clip(mark))
	restart := restartPods(s)
	restart.Summary = "Once the injector works, restart the Pods. A webhook changes a Pod only when it is created."
	h.Remedies = []analysis.Remedy{restart}
	name := fmt.Sprintf("The webhook %s of %s", text.Clip(hook.Name), hook.Configuration)
	switch {
	case !hook.Selects:
		h.Because = []string{name + " does not select the Pod or its namespace."}
		h.Remedies = []analysis.Remedy{analysis.Advice("match the labels", "Set the label that the webhook's selectors ask for. Then restart the Pods.")}
	case hook.Optional:
		h.Because = []string{name + " has failurePolicy Ignore, so a Pod that is created before its server is ready stays as it is."}
	default:
		h.Because = []string{name + " selects it. It may not have existed then, or its log may say why it left the Pod alone."}
	}
	return one(h)
}

// injectorFor finds the webhook that is named after the domain of a mark, as in sidecar.istio.io/inject. One that selects the Pod comes first.
func injectorFor(pod *subject, mark string) (found evidence.Mutator, ok bool) {
	domain, _, _ := strings.Cut(mark, "/")
	words := strings.Split(domain, ".")
	for _, hook := range pod.Mutators {
		isNamedAfter := slices.ContainsFunc(words[:len(words)-1], func(word string) bool {
			return len(word) > 4 && word != "sidecar" && strings.Contains(hook.Name+" "+hook.Configuration.Name, word)
		})
		if isNamedAfter && (!ok || hook.Selects && !found.Selects) {
			found, ok = hook, true
		}
	}
	return found, ok
}

// injectable counts the containers and the variables in a Pod's spec, which is where an injector adds its own.
func injectable(s *subject, spec string) (count int) {
	for f := range s.Fields("spec") {
		steps := strings.Split(strings.TrimPrefix(f.Parent, spec), "/")
		isContainer := steps[0] == "containers" || steps[0] == "initContainers"
		if isContainer && f.Name == "name" && (len(steps) == 2 || len(steps) == 4 && steps[2] == "env") {
			count++
		}
	}
	return count
}
