package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains an object by the other objects of its operator.

func failingNeighbour(c *evidence.Case, s *subject) (all []hypothesis) {
	for f := range s.Of(evidence.Neighbour) {
		if !c.Outlasted(s.Edited) {
			continue
		}
		h := seenIn(inferred(s, analysis.ReconcileFailing, s.String()+" may have no effect"), f)
		h.Depth, h.Key, h.Identity = evidence.Failure, h.Key+" neighbour", "neighbour"
		h.Message = fmt.Sprintf("its operator keeps failing on %s with %s. The log shows no reconcile of any %s, so they are probably read in that one",
			f.About, f.Quote.Quoted(), s.Type.Kind)
		if f.Is != "" {
			h.Because = []string{"That name is in the spec of " + f.Is + "."}
		}
		h.Remedies = []analysis.Remedy{analysis.Advice("fix the error", "Fix what the error names. One object that is not valid can hold up all the others.")}
		all = append(all, h)
	}
	return all
}

// referrersOf returns a sentence on the objects that name s and are not done, or none.
func referrersOf(s *subject) []string {
	all := slices.Collect(s.Of(evidence.Referrer))
	switch len(all) {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("%s names %s, and is not done: it has %s.", all[0].About, s, all[0].Quote)}
	}
	oldest := all[len(all)-1]
	return []string{fmt.Sprintf("%s name %s, and are not done. The oldest, %s, has %s.", text.Count(len(all), "object"), s, oldest.About, oldest.Quote)}
}

// lostToCollector is for what the controller keeps making while it works on s.
func lostToCollector(c *evidence.Case, s *subject) (all []hypothesis) {
	for f := range s.Of(evidence.Loss) {
		if f.Count < 3 || !c.Within(10*time.Minute, f.Last) {
			continue
		}
		h := inferred(s, analysis.OwnerCrossNamespace, fmt.Sprintf("the garbage collector keeps deleting %s in namespace %s", f.About, f.About.Namespace))
		h.Key, h.Identity, h.SeenIn, h.Count = analysis.Key(f.About), analysis.Key(f.About), "an OwnerRefInvalidNamespace Event", f.Count
		h.Message = fmt.Sprintf("its owner %s is in another namespace. An owner reference cannot cross namespaces", f.Is)
		h.Because = []string{fmt.Sprintf("%s names that owner in %s.", s, f.Field)}
		h.Remedies = []analysis.Remedy{analysis.CodeChange("Set no owner reference on it. Delete it from a finalizer of the owner.", "")}
		all = append(all, h)
	}
	return all
}

// sharedOutput is for two objects that write one, while this one is in trouble.
func sharedOutput(_ *evidence.Case, s *subject) []hypothesis {
	if !s.HasSymptom() || s.Terminating() || !s.Type.Custom() || s.Fails() {
		return nil
	}
	other, field := rival(s)
	isRestless := slices.ContainsFunc(slices.Collect(s.Of(evidence.Event)), func(e *fact) bool {
		return e.Count >= 10 && e.Last.Sub(e.First) < time.Duration(e.Count)*time.Minute
	})
	if other == nil || !isRestless {
		return nil
	}
	h := inferred(s, analysis.WritersConflict, s.String()+" never settles")
	rivalry, remedy := describeRival(other, field)
	h.Message, h.For, h.Remedies = rivalry, hints(s), []analysis.Remedy{remedy}
	return one(h)
}

func takenOver(_ *evidence.Case, s *subject) (all []hypothesis) {
	for f := range s.Of(evidence.Takeover) {
		h := inferred(s, analysis.WritersConflict, fmt.Sprintf("two objects named %s share %s", text.Clip(s.Name), f.About))
		h.Key, h.Identity = analysis.Key(f.About), analysis.Key(f.About)
		h.Message = fmt.Sprintf(
			"it was created with the %s in namespace %s, and now refers only to namespace %s, which has a newer one",
			s.Type.Kind,
			s.Namespace,
			f.Is,
		)
		h.Remedies = []analysis.Remedy{analysis.CodeChange("Put the namespace into the name of each cluster-scoped object. "+
			"Until then, each "+s.Type.Kind+" needs a name that is unique in the cluster.", "")}
		all = append(all, h)
	}
	return all
}

// sharedDependent is for an object that waits, and whose dependent has the setting of its other owner.
func sharedDependent(c *evidence.Case, s *subject) (all []hypothesis) {
	if !overdue(c, s) || s.Terminating() {
		return nil
	}
	for _, d := range s.Dependents {
		for _, other := range s.Siblings {
			if own, theirs := settingOfOther(s, other, d); own.Name != "" && slices.Contains(other.Owned, d.Place.Object) {
				h := inferred(s, analysis.WritersConflict, fmt.Sprintf("%s shares %s with %s", s, d, other))
				h.Key, h.Identity = h.Key+analysis.Key(d.Place.Object), analysis.Key(d.Place.Object)
				h.Message = fmt.Sprintf("that one has %s=%s, and so has the dependent, although this one asks for %s",
					text.Clip(own.Path()), shortValue(redact.Value(own.Name, theirs)), shortValue(redact.Value(own.Name, own.Value)))
				h.Because = []string{fmt.Sprintf("%s has %s.", d, d.Summary())}
				h.Remedies = []analysis.Remedy{analysis.Advice("make them agree", "Give both the same value, or keep them apart so that each gets its own dependent.")}
				return append(all, h)
			}
		}
	}
	return all
}

// settingOfOther returns a field of s that another owner sets otherwise, where a dependent has that other value under a like name.
func settingOfOther(s, other, dependent *subject) (own object.Field, theirs string) {
	values := map[string]string{}
	for f := range other.Fields("spec") {
		values[f.Path()] = f.Value
	}
	for own := range s.Fields("spec") {
		theirs, isSet := values[own.Path()]
		if !isSet || theirs == own.Value {
			continue
		}
		for f := range dependent.Fields("spec") {
			if f.Value == theirs && f.Name != "name" && !isIndex(f.Name) && strings.HasSuffix(keyOf(own.Name), keyOf(f.Name)) {
				return own, theirs
			}
		}
	}
	return object.Field{}, ""
}

// finalizerWithoutMark is for a controller that returns early on an object without its mark, also when that is being deleted.
func finalizerWithoutMark(c *evidence.Case, s *subject) []hypothesis {
	domain, _, hasDomain := strings.Cut(s.Cleanup, "/")
	if k := s.Controller; !hasDomain || s.Type.Custom() || !isLeftToDeletion(c, s) || !k.Found() || !k.Runs || len(s.Errors()) > 0 {
		return nil
	}
	like := slices.DeleteFunc(slices.Clone(s.Siblings), func(other *subject) bool { return !other.HasFinalizer(s.Cleanup) })
	if len(like) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(choices(like[0]))) {
		lacks := func(other *subject) bool { return other.Marks()[key] == "" }
		if !strings.HasPrefix(key, domain+"/") || !lacks(s) || slices.ContainsFunc(like, lacks) {
			continue
		}
		h := inferred(s, analysis.FinalizerNotRemoved, s.String()+" has been terminating"+c.For(s.WaitsSince()))
		h.Message = fmt.Sprintf("it lacks %s, which the others with the finalizer %s have. The controller probably skips it",
			text.Clip(key), text.Clip(s.Cleanup))
		h.Remedies = []analysis.Remedy{analysis.Advice("put the mark back",
			"Set "+text.Clip(key)+" to the value that it had, so that the controller does its cleanup.")}
		return one(h)
	}
	return nil
}

// finalizerOfOldRelease is for a finalizer that no object has got since the controller's last upgrade.
func finalizerOfOldRelease(c *evidence.Case, s *subject) []hypothesis {
	k := s.Controller
	if !isLeftToDeletion(c, s) || !k.Found() || !k.Runs || len(s.Errors()) > 0 {
		return nil
	}
	i := slices.IndexFunc(k.History, func(f *fact) bool { return f.Kind == evidence.Revision && f.Last.Unix() > s.Created })
	if i < 0 {
		return nil
	}
	newer := slices.DeleteFunc(slices.Clone(s.Siblings), func(other *subject) bool {
		return time.Unix(other.Created, 0).Before(k.History[i].Last) || !other.Works()
	})
	if len(newer) == 0 || slices.ContainsFunc(newer, func(other *subject) bool { return other.HasFinalizer(s.Cleanup) }) {
		return nil
	}
	h := inferred(s, analysis.FinalizerNotRemoved, s.String()+" has been terminating"+c.For(s.WaitsSince()))
	h.Message = fmt.Sprintf(
		"the controller probably no longer knows the finalizer %s. %s was created since its upgrade, and has none",
		text.Clip(s.Cleanup),
		newer[0],
	)
	h.For = k.History[i : i+1]
	h.Remedies = []analysis.Remedy{analysis.Advice("read the release notes", "See what the operator's release notes say of that finalizer. "+
		"Do its cleanup by hand, and then remove it. A restart does not help.")}
	return one(h)
}
