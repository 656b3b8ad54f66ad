package gather

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file reads what the API server remembers of the named objects, and of those around them.

// mostRecalled bounds the objects whose history is read. Each costs two requests.
const mostRecalled = 24

// worthRecalling returns the named objects, their custom owners, and what those control or name.
func (g *gatherer) worthRecalling() (subjects []*evidence.Subject) {
	for _, s := range g.subjects {
		isAskedAbout := func(s *evidence.Subject) bool {
			return s != nil && (s.Role == evidence.Named || s.Role == evidence.Owner && s.Type.Custom())
		}
		isControlled := isAskedAbout(s.Owner) && s.Owner.Type.Custom() && s.Type.GroupKind != kinds.Pod
		isInput := s.Role == evidence.Input && g.Within(24*time.Hour, s.Edited) && slices.ContainsFunc(g.subjects, func(user *evidence.Subject) bool {
			return isAskedAbout(user) && slices.ContainsFunc(user.Links, func(l *evidence.Link) bool { return l.To == s }) && !cameWith(s, user)
		})
		if (isAskedAbout(s) || isControlled || isInput) && s.Stored() && !history.IsChatty(s.Type.Group, s.Type.Resource) && len(subjects) < mostRecalled {
			subjects = append(subjects, s)
		}
	}
	return subjects
}

// cameWith reports whether an input is as it was when a Pod that works was made. Its history then explains nothing.
func cameWith(input, user *evidence.Subject) bool {
	isUnedited := input.Edited.Unix() == input.Created
	return user.Type.GroupKind == kinds.Pod && user.Ready && isUnedited && input.Edited.Before(time.Unix(user.Created, 0).Add(time.Minute))
}

func (g *gatherer) hasHistory() bool {
	return g.Read.Info().Replay != nil && g.Graph.Query.Named() && g.AuditLogs == nil
}

// recallEarly starts the replays, so that they share their round trips with the other reads.
func (g *gatherer) recallEarly(ctx context.Context) {
	if !g.hasHistory() {
		return
	}
	for _, s := range g.worthRecalling() {
		go history.Recall(ctx, g.Pass, source.KeyOf(s.Object), s.Object)
	}
}

// readHistory gives the subjects the facts of their pasts. It reports whether one shows a loop or a conflict that goes on.
func (g *gatherer) readHistory(ctx context.Context) (unsettled bool) {
	if !g.hasHistory() {
		return false
	}
	subjects := g.worthRecalling()
	pasts, recalled := g.recallUntilDecided(ctx, subjects)
	for i, s := range subjects {
		past, findings := pasts[i], findingsAbout(recalled.Findings, s.Place.Object)
		if s.Role == evidence.Named {
			s.Past = reachOf(past)
		}
		g.addLives(s, past, findings)
		if !slices.ContainsFunc(findings, func(f analysis.Finding) bool { return f.Rule == analysis.ReconcileLoop }) {
			s.Facts = append(s.Facts, editsOf(s, past)...)
		}
	}
	g.readVanishedLinks(ctx)
	return slices.ContainsFunc(recalled.Findings, history.IsUnsettled)
}

// recallUntilDecided looks again, for a few seconds, at a run of writes that has only just begun.
func (g *gatherer) recallUntilDecided(ctx context.Context, subjects []*evidence.Subject) (pasts []*history.Past, recalled history.Recalled) {
	const pause, mostLooks = 2500 * time.Millisecond, 4
	for look := range mostLooks {
		pasts = source.Each(subjects, func(s *evidence.Subject) *history.Past {
			key, now := source.KeyOf(s.Object), s.Object
			if look > 0 {
				if again, err := g.Read.Again(ctx, key, object.Full); err == nil {
					now = again
				}
			}
			return history.Recall(ctx, g.Pass, key, now)
		})
		if recalled = history.Judge(ctx, g.Pass, pasts); !recalled.Undecided || g.Read.Info().Watch == nil || look == mostLooks-1 {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return pasts, recalled
}

func findingsAbout(all []analysis.Finding, o analysis.Object) []analysis.Finding {
	return slices.DeleteFunc(slices.Clone(all), func(f analysis.Finding) bool { return analysis.Key(f.Object) != analysis.Key(o) })
}

func reachOf(past *history.Past) *evidence.Past {
	if past.Err != nil {
		return &evidence.Past{Unread: source.Reason(past.Err)}
	}
	reach := &evidence.Past{Changes: len(past.Changes)}
	if len(past.Changes) > 0 {
		reach.Since, reach.FromCreation = past.Changes[0].At, past.Changes[0].Op == source.Created
	}
	return reach
}

// addLives adds the earlier objects of the name, and what the rules of a watch have found.
func (g *gatherer) addLives(s *evidence.Subject, past *history.Past, findings []analysis.Finding) {
	const window, lossMatters = 30 * time.Minute, 24 * time.Hour
	created := time.Unix(s.Created, 0).UTC()
	lives := &evidence.Fact{
		Kind:  evidence.Recreation,
		About: s.Place.Object,
		First: created,
		Last:  created,
		Count: 1,
		From:  evidence.Origin{Where: "the API server's history"},
	}
	for _, c := range slices.Backward(past.Changes) {
		if born := time.Unix(c.Created, 0).UTC(); c.Op == source.Deleted && c.UID != s.UID && (lives.Count == 1 || g.Within(window, born)) {
			lives.First, lives.Count = born, lives.Count+1
		}
	}
	if lives.Count > 1 {
		s.Facts = append(slices.DeleteFunc(s.Facts, func(f *evidence.Fact) bool { return f.Kind == evidence.Recreation && f.Count <= lives.Count }), lives)
	}
	findings = slices.DeleteFunc(findings, func(f analysis.Finding) bool {
		return f.Rule == analysis.ObjectDeleted && (f.Severity == "" || !g.Within(lossMatters, created))
	})
	if len(findings) > 0 {
		s.Facts = append(s.Facts, &evidence.Fact{Kind: evidence.Recollection, About: s.Place.Object, Last: created, Checked: findings})
	}
}

// readVanishedLinks asks what became of the missing objects that a subject in trouble names. That takes a second.
func (g *gatherer) readVanishedLinks(ctx context.Context) {
	const most = 4
	var links []*evidence.Link
	for _, s := range g.subjects {
		for _, l := range s.Links {
			if l.Presence == evidence.Absent && l.Object.Name != "" && !l.Guess && (s.HasSymptom() || len(s.Errors()) > 0) && len(links) < most {
				links = append(links, l)
			}
		}
	}
	pasts := source.Each(links, func(l *evidence.Link) *history.Past {
		mapped := g.Graph.Catalog.Map(l.Object.APIVersion, l.Object.Kind)
		if !mapped.Maps() {
			return &history.Past{}
		}
		return history.Recall(ctx, g.Pass, source.Key{Type: mapped.Types[0], Namespace: l.Object.Namespace, Name: l.Object.Name}, nil)
	})
	findings := history.Judge(ctx, g.Pass, pasts).Findings
	for _, l := range links {
		if own := findingsAbout(findings, l.Object); len(own) > 0 {
			l.Gone = &evidence.Fact{Kind: evidence.Recollection, About: l.Object, Checked: own}
		}
	}
}

// valuesOf returns what a person can set, by its path.
func valuesOf(o *object.Object) map[string]string {
	values := map[string]string{}
	for _, member := range []string{"spec", "data"} {
		maps.Copy(values, redactedFields(o, member))
	}
	for key, value := range o.Marks() {
		if !strings.HasPrefix(key, "kubectl.kubernetes.io/") && !strings.HasPrefix(key, "deployment.kubernetes.io/") {
			values["metadata."+key] = redact.Value(key, value)
		}
	}
	return values
}
