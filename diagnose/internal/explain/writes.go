package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a write that the API server refuses.

func denials(_ *evidence.Case, s *subject) []hypothesis { return checked(s, evidence.Denial) }

func webhooksDown(c *evidence.Case, s *subject) (all []hypothesis) {
	isReported := func(hook evidence.Webhook) bool {
		return slices.ContainsFunc(s.Errors(), func(f *fact) bool {
			return slices.ContainsFunc(f.Checked, func(found analysis.Finding) bool { return found.Key == hook.Down.Key })
		})
	}
	for _, hook := range s.Webhooks {
		if hook.Down == nil || isReported(hook) || s.Terminating() && c.Outlasted(time.Unix(s.Deleted, 0)) { // The analyzer of deletions has those.
			continue
		}
		h := hypothesis{Finding: *hook.Down}
		h.Rule = analysis.WebhookDown
		if k := s.Controller; k != nil && k.Down != nil && k.Workload.Namespace == hook.Namespace { // An operator often serves its own.
			h.Depth = evidence.Failure
		}
		all = append(all, h)
	}
	return all
}

// mutatedUpdates is for an update that is refused for a change that its sender did not make.
func mutatedUpdates(_ *evidence.Case, s *subject) []hypothesis {
	errs := s.Errors()
	refused := slices.IndexFunc(errs, func(f *fact) bool {
		words := f.Quote.String()
		return knowledge.RefusedUpdate.Match(words) && strings.Contains(words, s.Type.Kind) && strings.Contains(words, `"`+s.Name+`"`)
	})
	hook := slices.IndexFunc(s.Webhooks, func(w evidence.Webhook) bool { return w.Mutating })
	if refused < 0 || hook < 0 {
		return nil
	}
	w := s.Webhooks[hook]
	h := seenIn(inferred(s, analysis.WriteForbidden, "the API server refuses each update of "+s.String()), errs[refused])
	h.Severity, h.Explains, h.Replaces = analysis.Error, errs, true
	h.Message = fmt.Sprintf("the mutating webhook %s of %s gets each UPDATE, and probably makes the change that is refused", text.Clip(w.Name), w.Configuration)
	h.Remedies = []analysis.Remedy{analysis.Advice("narrow the webhook", "Make that webhook leave such updates alone: take UPDATE out of its rules, "+
		"or exclude this object by its selectors. Until then, your own patch is refused too.")}
	return one(h)
}

// lacksPlannedStatus reports whether the CRD and the controller's role both provide for a status, and no object has got one.
func lacksPlannedStatus(c *evidence.Case, s *subject) bool {
	hasWorked := s.Controller.Found() && s.Controller.WritesStatus && len(s.Owned) > 0
	if !isAskedAbout(s) || !s.Empty || !hasWorked || s.Definition == nil || !c.Outlasted(s.Edited) {
		return false
	}
	root := s.Definition.Schema.Root
	isPlanned := root != nil && root.Properties["status"] != nil && len(root.Properties["status"].Properties) > 0
	return isPlanned && !slices.ContainsFunc(s.Siblings, func(other *subject) bool { return !other.Empty })
}

func statusNotServed(c *evidence.Case, s *subject) []hypothesis {
	t := s.Type
	if !t.Custom() || t.Inferred || t.HasStatus() {
		return nil
	}
	var cause *fact
	for _, err := range s.Errors() {
		words := err.Quote.String()
		// A client's cache spells the type as Kind.group, and the API server as resource.group.
		missesItself := !s.Unread && strings.Contains(strings.ReplaceAll(words, `\`, ""), fmt.Sprintf(`%s "%s" not found`, t, s.Name))
		if err.Checked == nil && (missesItself || knowledge.UnservedWrite.Match(words)) {
			cause = cmp.Or(cause, err)
		}
	}
	if cause == nil && !lacksPlannedStatus(c, s) {
		return nil
	}
	h := about(s, analysis.StatusNotServed, "the controller cannot write the status of "+s.Place.Object.String())
	if cause != nil {
		h = seenIn(h, cause)
	} else {
		h.Severity = analysis.Warning
		h.Because = []string{"The controller has made its dependents, and its role names " + t.Resource + "/status. But it has no status."}
	}
	h.Key, h.Basis, h.Explains, h.Replaces = t.String(), analysis.Inferred, s.Errors(), true
	h.Message = fmt.Sprintf(`the CRD %s has no status subresource. A write to it gets "not found", although the object exists`, t)
	h.Remedies = []analysis.Remedy{
		analysis.LookFurther(status.ApplyCRDs+" Each served version needs subresources.status.",
			"get", "customresourcedefinition.apiextensions.k8s.io/"+t.String(), "-o", "yaml"),
		analysis.CodeChange("If you write the operator, add this marker to the type, and run `make manifests`.", "// +kubebuilder:subresource:status"),
	}
	return one(h)
}

// filteredCache is for a controller that keeps creating what exists. It compares that object with the other dependents.
func filteredCache(_ *evidence.Case, s *subject) []hypothesis {
	for _, link := range s.Links {
		err, existing := link.Error, link.To
		if err == nil || link.NotFound || existing == nil || existing.Terminating() || err.Checked != nil || err.Count > 0 && err.Count < 3 {
			continue
		}
		if status.Advise(err.Quote.String()).Remedies != nil {
			continue
		}
		h := seenIn(about(s, analysis.CacheFiltered, s.String()+" is not reconciled"), err)
		h.Stage, h.Basis, h.Explains, h.Replaces = evidence.AtWatch, analysis.Inferred, s.Errors(), true
		h.Key, h.Cause = analysis.Key(link.Object), existing.Type.String()
		h.Message = fmt.Sprintf(
			"the controller keeps creating %s, which exists. Its cache probably holds only objects with some label, or of some namespaces",
			existing,
		)
		h.Remedies = []analysis.Remedy{
			analysis.Advice(
				"add the label",
				fmt.Sprintf("Give %s the label that the cache selects, as set in cache.Options. Make the controller set it too.", existing),
			),
			analysis.CodeChange("Read this type past the cache. If the controller creates without a Get, use controllerutil.CreateOrPatch.",
				fmt.Sprintf("client.CacheOptions{DisableFor: []client.Object{\n\t&%s{},\n}}", existing.Type.Kind)),
		}
		if label := labelOfTheOthers(s, existing); label != "" {
			h.Because = []string{fmt.Sprintf("The other dependents have the label %s, and %s does not.", label, existing)}
			h.Remedies[0].Summary = fmt.Sprintf("Give %s the label %s.", existing, label)
		}
		if !slices.Contains(s.Dependents, existing) {
			h.Because = append(h.Because, "The existing object does not have it as an owner, so something else may have created it.")
		}
		return one(h)
	}
	return nil
}

// unseenInput is for an error that says that an object is not found, although that was there before.
func unseenInput(_ *evidence.Case, s *subject) []hypothesis {
	for _, link := range s.Links {
		err, input := link.Error, link.To
		if err == nil || !link.NotFound || input == nil || input == s || input.Terminating() || err.Checked != nil {
			continue
		}
		if !err.Last.After(input.Edited.Add(time.Second)) { // A cache takes a moment.
			continue
		}
		if !strings.Contains(strings.ReplaceAll(err.Quote.String(), `\`, ""), `"`+input.Name+`" not found`) { // It may miss only a key.
			continue
		}
		label := labelOfCounterpart(link)
		if label == "" {
			continue // It may as well look in another namespace or cluster.
		}
		h := seenIn(about(s, analysis.CacheFiltered, fmt.Sprintf("the controller of %s does not see %s", s, input)), err)
		h.Stage, h.Basis, h.Explains, h.Replaces = evidence.AtWatch, analysis.Inferred, s.Errors(), true
		h.Key, h.Cause = analysis.Key(link.Object), input.Type.String()
		h.Message = fmt.Sprintf("that exists, but lacks the label %s, by which the controller's cache probably selects", label)
		h.Because = []string{fmt.Sprintf("%s has that label, and a working %s names it.", nameBeside(link.Counterpart, input), s.Type.Kind)}
		h.Remedies = []analysis.Remedy{analysis.Advice("add the label", fmt.Sprintf("Give %s the label %s.", input, label))}
		return one(h)
	}
	return nil
}

// labelOfCounterpart returns, as KEY=VALUE, the only label that an input lacks and its counterpart has. It may return "".
func labelOfCounterpart(link *evidence.Link) string {
	if link.Counterpart == nil {
		return ""
	}
	own, _ := link.To.Labels() // Labels that cannot be read are lacking.
	theirs, _ := link.Counterpart.Labels()
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(theirs)), func(key string) bool { return own[key] != "" || knowledge.RecordMark.Match(key) })
	if len(keys) != 1 {
		return ""
	}
	return text.Clip(keys[0] + "=" + redact.Value(keys[0], theirs[keys[0]]))
}

// labelOfTheOthers returns, as KEY=VALUE, a label that all dependents of s have but one. It may return "".
func labelOfTheOthers(s, odd *subject) string {
	others := slices.DeleteFunc(slices.Clone(s.Dependents), func(d *subject) bool { return d == odd || d.Owner != s })
	if len(others) == 0 {
		return ""
	}
	own, _ := odd.Labels() // Labels that cannot be read are lacking.
	shared, _ := others[0].Labels()
	for _, other := range others[1:] {
		theirs, _ := other.Labels()
		maps.DeleteFunc(shared, func(key, value string) bool { return theirs[key] != value })
	}
	for _, key := range slices.Sorted(maps.Keys(shared)) {
		if own[key] != shared[key] {
			return text.Clip(key + "=" + redact.Value(key, shared[key]))
		}
	}
	return ""
}
