package explain

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file compares an object, and its inputs, with others of their kinds that work.

// mostDifferences is how many two objects may have, and still be alike enough for those to mean something.
const mostDifferences = 3

// Differences returns a sentence on how s differs from the working sibling that is most like it, and one for an input. It may return none.
func Differences(s *evidence.Subject) (sentences []string) {
	if !s.Type.Custom() || s.Terminating() {
		return nil
	}
	var nearest *subject
	var fewest []string
	for _, other := range s.Siblings {
		if !other.Works() || other.Readiness != "" && !other.Ready {
			continue
		}
		if found := differences(s, other); nearest == nil || len(found) < len(fewest) {
			nearest, fewest = other, found
		}
	}
	if len(fewest) > 0 && len(fewest) <= mostDifferences {
		sentences = []string{fmt.Sprintf("Unlike %s, which shows no trouble, %s %s.", nameBeside(nearest, s), s, text.List(fewest, mostDifferences))}
	}
	for _, link := range s.Links {
		if link.Counterpart == nil {
			continue
		}
		if found := differences(link.To, link.Counterpart); len(found) > 0 && len(found) <= mostDifferences {
			return append(sentences, fmt.Sprintf("Unlike %s, which a working %s names, %s %s.",
				nameBeside(link.Counterpart, link.To), s.Type.Kind, link.To, text.List(found, mostDifferences)))
		}
	}
	return sentences
}

// nameBeside names an object so that it is not taken for the one that it is compared with.
func nameBeside(other, s *subject) string {
	if other.Namespace != s.Namespace {
		return other.String() + " in namespace " + text.Clip(other.Namespace)
	}
	return other.String()
}

// differences returns phrases such as "has spec.mode=Merge". Names and sizes differ between any two objects, so they are left out.
func differences(s, other *subject) (phrases []string) {
	for _, path := range []string{"provisioner", "driver", "spec.storageClassName"} {
		if own, theirs := s.Value(path), other.Value(path); own != theirs && own != "" && theirs != "" {
			phrases = append(phrases, fmt.Sprintf("has %s=%s in place of %s", path, text.Clip(own), text.Clip(theirs)))
		}
	}
	if !s.Type.Custom() {
		return append(phrases, markDifferences(s, other)...)
	}
	own, theirs := options(s), options(other)
	for _, path := range slices.Sorted(maps.Keys(own)) {
		value, isShared := theirs[path]
		switch {
		case !isShared && isOutermost(path, theirs):
			phrases = append(phrases, "has "+settingOf(path, own[path]))
		case isShared && own[path] != value && isChoice(path, own[path]) && isChoice(path, value):
			phrases = append(phrases, fmt.Sprintf("has %s in place of %s", settingOf(path, own[path]), shortValue(redact.Value(path, value))))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(theirs)) {
		if _, isShared := own[path]; !isShared && isOutermost(path, own) {
			phrases = append(phrases, "lacks "+settingOf(path, theirs[path]))
		}
	}
	return append(phrases, markDifferences(s, other)...)
}

// isOutermost reports whether a part that an object lacks lies right inside one that it has. Another item of a list is no difference.
func isOutermost(path string, has map[string]string) bool {
	steps := strings.Split(path, ".")
	_, hasParent := has[strings.Join(steps[:len(steps)-1], ".")]
	if last := len(steps) - 1; isIndex(steps[last]) { // A list itself is no part, so its first item stands for it.
		_, hasParent = has[strings.Join(steps[:last-1], ".")]
		return steps[last] == "0" && (hasParent || len(steps) == 3)
	}
	return hasParent || len(steps) == 2
}

var (
	// constantField is one that holds a constant as a rule. Any other may hold a password.
	constantField = regexp.MustCompile(`(?i)(policy|mode|type|strategy|kind|method|protocol|state|level|scope|action)$`)
	// plainWords is the value of an annotation that is too simple to be a key.
	plainWords = regexp.MustCompile(`^([a-z]{1,12}(-[a-z]{1,12}){0,2}|\d{1,5})$`)
)

// isChoice reports whether a value is a switch, or a constant of the API. By the conventions, such a constant starts with a capital.
func isChoice(path, value string) bool {
	isFreeText := strings.HasSuffix(strings.ToLower(path), "name") || !constantField.MatchString(path)
	return value == "true" || value == "false" || value != "" && value[0] >= 'A' && value[0] <= 'Z' && !isFreeText
}

func settingOf(path, value string) string {
	if !isChoice(path, value) {
		return text.Clip(strings.TrimSuffix(path, ".0"))
	}
	return text.Clip(path) + "=" + shortValue(redact.Value(path, value))
}

// markDifferences returns the labels and annotations that only one has, if they have a domain: a program may act on those.
func markDifferences(s, other *subject) (phrases []string) {
	for verb, pair := range []struct{ in, notIn map[string]string }{{choices(s), other.Marks()}, {choices(other), s.Marks()}} {
		for _, key := range slices.Sorted(maps.Keys(pair.in)) {
			isDescriptive := !strings.Contains(key, "/") || strings.HasPrefix(key, "app.kubernetes.io/") && key != "app.kubernetes.io/managed-by"
			if _, isShared := pair.notIn[key]; !isShared && !isDescriptive {
				phrase := [...]string{"has ", "lacks "}[verb] + text.Clip(key)
				if plainWords.MatchString(pair.in[key]) {
					phrase += "=" + redact.Value(key, pair.in[key])
				}
				phrases = append(phrases, phrase)
			}
		}
	}
	return phrases
}

// withDifferences adds those of the named object to a hypothesis that does not say what to change.
func withDifferences(s *subject, h hypothesis) hypothesis {
	if !s.Type.Custom() {
		s = cmp.Or(s.CustomOwner(), s)
	}
	isOpen := h.Depth == evidence.Failure || h.Depth == evidence.Symptom || h.Rule == analysis.ReconcileLoop
	if isOpen && s.Role == evidence.Named {
		h.Because = slices.Concat(h.Because, Differences(s), referrersOf(s))
	}
	return h
}

// neverFinishes is for a kind that runs once, such as a backup. No phase says how long is too long, but the siblings do.
func neverFinishes(c *evidence.Case, s *subject) []hypothesis {
	const slower, atLeast = 10, 30 * time.Minute
	runs := slices.ContainsFunc(s.Below(), func(d *subject) bool { return d.Type.GroupKind == kinds.Pod })
	isOver := knowledge.FinalPhase.Match(s.Phase) || knowledge.RestingPhase.Match(s.Phase)
	mayAwaitPerson := s.Has(`"Suspend"`) || s.Has("pproval")
	isUnderWay := s.Phase != "" && !isOver && !runs && !mayAwaitPerson && s.Paused == "" && !s.Terminating()
	canCompare := c.Timed && !s.Written.IsZero() && len(s.Siblings) > 0
	if s.Role != evidence.Named || s.HasSymptom() || !isUnderWay || !canCompare {
		return nil
	}
	var longest time.Duration
	for _, other := range s.Siblings {
		if !knowledge.FinalPhase.Match(other.Phase) || other.Written.IsZero() {
			return nil
		}
		longest = max(longest, other.Written.Sub(time.Unix(other.Created, 0)))
	}
	if c.Within(max(slower*longest, atLeast), s.Written) || !c.Outlasted(s.Written) {
		return nil
	}
	h := inferred(s, analysis.ReconcileStuck, fmt.Sprintf("%s has been in the phase %s%s", s, text.Clip(s.Phase), c.For(s.Written)))
	h.Depth, h.Began, h.For = evidence.Symptom, s.Written, hints(s)
	h.Message = fmt.Sprintf("the others of its kind ended within %s", duration.HumanDuration(longest))
	h.Remedies = []analysis.Remedy{analysis.Advice("find what it waits for", "If it has no more work than the others, find what it waits for.")}
	return one(h)
}

// stalePhase is for an object that is called ready, and whose phase has said for long that it is on its way there.
func stalePhase(c *evidence.Case, s *subject) []hypothesis {
	const atLeast = 30 * time.Minute
	if !isAskedAbout(s) || !s.Type.Custom() || !s.Ready || !c.Timed || s.Written.IsZero() || c.Within(atLeast, s.Written) || !c.Outlasted(s.Written) {
		return nil
	}
	for f := range s.Fields("status") {
		if f.Parent != "/status" || !knowledge.PhaseField.Match(f.Path()) || !knowledge.PassingPhase.Match(f.Value) {
			continue
		}
		if i := slices.IndexFunc(s.Siblings, func(other *subject) bool { return knowledge.GoodPhase.Match(other.Value(f.Path())) }); i >= 0 {
			h := inferred(s, analysis.NotReconciled, "the status of "+s.String()+" is probably stale")
			h.Message = fmt.Sprintf("%s has been %s%s, although it has %s", f.Path(), text.Clip(f.Value), c.For(s.Written), s.Readiness)
			h.Began, h.Because = s.Written, []string{fmt.Sprintf("%s has %s there.", s.Siblings[i], text.Clip(s.Siblings[i].Value(f.Path())))}
			h.Remedies = []analysis.Remedy{retry(s, "The controller may look again only at its next resync.")}
			return one(h)
		}
	}
	return nil
}

// overwrittenInput is for a field that names the user's own ConfigMap or Secret, where that has the name of one that the controller makes.
func overwrittenInput(_ *evidence.Case, s *subject) (all []hypothesis) {
	if !isAskedAbout(s) || !s.Type.Custom() {
		return nil
	}
	for shape, own := range shapes(s) {
		for f := range s.Fields("spec") {
			if f.Value != own.Name || f.Value == s.Name || own.Kind != kinds.ConfigMap.Kind && own.Kind != kinds.Secret.Kind {
				continue
			}
			i := slices.IndexFunc(s.Siblings, func(other *subject) bool {
				named := other.Value(f.Path())
				isOwned := slices.ContainsFunc(other.Owned, func(o analysis.Object) bool { return o.Name == named })
				return named != "" && !isOwned && shapes(other)[shape].Name != ""
			})
			isTheUsers := slices.ContainsFunc(s.Dependents, func(d *subject) bool {
				return d.Place.Object == own && slices.ContainsFunc(d.Writers, func(w object.Writer) bool { return object.IsApplier(w.Manager) })
			})
			if i < 0 || !isTheUsers {
				continue
			}
			h := inferred(s, analysis.WritersConflict, "the controller overwrites an input of "+s.String())
			h.Key, h.Identity = h.Key+analysis.Key(own), analysis.Key(own)
			h.Message = fmt.Sprintf("%s names %s, and the controller generates an object of the same name", text.Clip(f.Path()), own)
			h.Because = []string{fmt.Sprintf("%s names another object in that field, and still owns %s.", s.Siblings[i], shapes(s.Siblings[i])[shape])}
			h.Remedies = []analysis.Remedy{analysis.Advice("use another name",
				fmt.Sprintf("Create your %s under another name, and put that into %s.", own.Kind, text.Clip(f.Path())))}
			all = append(all, h)
		}
	}
	slices.SortFunc(all, func(a, b hypothesis) int { return strings.Compare(a.Key, b.Key) })
	return all
}
