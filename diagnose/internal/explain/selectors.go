package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a selector that matches nothing that can be used.

// emptySelectors needs a symptom, or a near miss together with nothing that runs. Many selectors may match nothing.
func emptySelectors(c *evidence.Case, s *subject) (all []hypothesis) {
	runsNothing := !s.Ready && !slices.ContainsFunc(s.Below(), (*subject).IsWorkload)
	for _, link := range s.Links {
		if link.Relation != evidence.Selects || !link.Presence.Missing() || !c.Outlasted(s.Edited) || s.Terminating() {
			continue
		}
		if link.Elsewhere != nil && namespaceSwitch(s) != "" {
			continue
		}
		waits := overdue(c, s) && !s.Neglected() && link.Presence == evidence.Absent && link.Object.Kind != ""
		if !waits && (link.Near == nil || !runsNothing) {
			continue
		}
		h := inferred(s, analysis.InputMissing, fmt.Sprintf("a selector of %s matches nothing", s))
		h.Key, h.Identity = h.Key+link.Field, link.Field
		h.Message = fmt.Sprintf("%s asks for %s, which no %s has", link.Field, link.Selector, cmp.Or(link.Object.Kind, "object"))
		if link.Near != nil {
			h.Because = []string{fmt.Sprintf("The nearest is %s, with %s.", link.Near.Object, link.Near.Label)}
		} else if link.Elsewhere != nil {
			h.Because = []string{fmt.Sprintf("%s has those labels, but is in namespace %s.", link.Elsewhere, link.Elsewhere.Namespace)}
		}
		h.Remedies = []analysis.Remedy{analysis.Advice("match the labels", "Correct "+link.Field+", or the labels of the object that it should select.")}
		all = append(all, h)
	}
	return all
}

// matchesElsewhere is for a selector that reaches into other namespaces only if a switch is on. The CRD shows that there is one.
func matchesElsewhere(c *evidence.Case, s *subject) (all []hypothesis) {
	for _, link := range s.Links {
		if link.Relation != evidence.Selects || link.Elsewhere == nil || s.Ready || s.Terminating() || !c.Outlasted(s.Edited) {
			continue
		}
		if field := namespaceSwitch(s); field != "" && s.Value(field) != "true" {
			h := inferred(s, analysis.InputMissing, fmt.Sprintf("a selector of %s matches only in another namespace", s))
			h.Key, h.Identity = h.Key+link.Field, link.Field
			h.Message = fmt.Sprintf("%s matches %s in namespace %s, and %s is not set", link.Field, link.Elsewhere, link.Elsewhere.Namespace, field)
			h.Remedies = []analysis.Remedy{analysis.Advice("allow that namespace", "Set "+field+" to true, or create the object in that namespace.")}
			all = append(all, h)
		}
	}
	return all
}

// namespaceSwitch returns the path of a bool in the spec that allows other namespaces, or "".
func namespaceSwitch(s *subject) string {
	if s.Definition == nil || s.Definition.Schema.Root == nil || s.Definition.Schema.Root.Properties["spec"] == nil {
		return ""
	}
	fields := s.Definition.Schema.Root.Properties["spec"].Properties
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != nil && fields[name].Type == "boolean" && knowledge.NamespaceSwitch.Match(name) {
			return "spec." + text.Clip(name)
		}
	}
	return ""
}

func lackedPorts(c *evidence.Case, s *subject) (all []hypothesis) {
	for _, link := range s.Links {
		if port := link.Port; port != nil && !s.Ready && !s.Terminating() && c.Outlasted(s.Edited) {
			h := inferred(s, analysis.InputMissing, s.String()+" names a port that does not exist")
			h.Key, h.Identity = h.Key+port.Field, port.Field
			h.Message = fmt.Sprintf("%s is %s, and %s, which %s matches, has no port of that name", port.Field, port.Name, port.In, link.Field)
			if port.Has != nil {
				h.Message += ". It has " + text.List(port.Has, 4)
			}
			h.Remedies = []analysis.Remedy{analysis.Advice("match the port", "Correct "+port.Field+", or give the port that name.")}
			all = append(all, h)
		}
	}
	return all
}
