package status

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// readPhases looks at the fields beside the conditions. They count only if no condition says that the object is ready.
func (s *Status) readPhases(parts []part, top map[string]string) {
	const deepest = 3
	if s.Ready {
		return
	}
	for _, p := range parts {
		isPast := strings.Contains(strings.ToLower(p.pointer), "history")
		if !strings.Contains(p.pointer, "/conditions") && !isPast && strings.Count(p.pointer, "/") <= deepest {
			s.readPart(p)
		}
	}
	if (top["ready"] == "false" || top["isReady"] == "false") && s.Readiness == "" {
		s.Complaints = append(s.Complaints, Complaint{Text: "ready: false", Where: "its status", Time: s.Written, Waits: true, Phase: true})
	}
	if knowledge.RestingPhase.Match(cmp.Or(top["phase"], top["state"])) {
		s.Complaints = slices.DeleteFunc(s.Complaints, func(c Complaint) bool { return c.Waits })
	}
	if s.Ready && slices.ContainsFunc(s.Complaints, func(c Complaint) bool { return !c.Waits }) {
		s.Ready = false
	}
}

func (s *Status) readPart(p part) {
	isTop := p.pointer == "/status"
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		value, field := p.values[name], object.Field{Parent: p.pointer, Name: name}.Path()
		complaint := Complaint{Text: value, Where: text.Clip(field), Time: s.Written}
		isText := name == "message" || name == "description" || name == "0"
		inErrorField := knowledge.ErrorField.Match(name) || knowledge.ErrorField.Match(path.Base(p.pointer)) && isText
		switch {
		case !isWords(value):
		case knowledge.PhaseField.Match(field):
			s.readPhase(p, name, complaint)
		case inErrorField, isTop && (name == "message" || name == "reason") && readsAsError(value):
			s.Complaints = append(s.Complaints, complaint)
		}
	}
}

func (s *Status) readPhase(p part, name string, c Complaint) {
	phase, v, isTop := c.Text, p.values, p.pointer == "/status" || p.pointer == "/status/health"
	if p.pointer == "/status/health" {
		// Argo CD before 3.0 does not say since when. It may have changed in the last reconcile.
		name, c.Time = "health", later(c.Time, s.latestTime())
	}
	if isTop && (name == "phase" || name == "state") {
		s.Phase = phase
	}
	if changed, err := time.Parse(time.RFC3339, v["lastTransitionTime"]); err == nil {
		c.Time = changed
	}
	if s.Readiness == "" && isTop {
		s.Ready, s.Readiness = knowledge.GoodPhase.Match(phase), text.Clip(name+" "+phase)
	}
	switch {
	case isTop && (readsAsError(phase) || strings.Contains(strings.ToLower(phase), " not ")):
	case knowledge.BadPhase.Match(phase):
		c.Text = cmp.Or(v["message"], v["errorMessage"], v["error"], v["statusMessage"], v["reason"], s.anyError(), phase)
	case isTop && knowledge.PassingPhase.Match(phase) && !knowledge.SuccessMessage.Match(v["message"]):
		c.Waits, c.Phase = true, true
	default:
		return
	}
	s.Complaints = append(s.Complaints, c)
}

// latestTime returns the latest that the top of the status has, or the zero time.
func (s *Status) latestTime() (latest time.Time) {
	for f := range s.Fields("status") {
		if at, err := time.Parse(time.RFC3339, f.Value); err == nil && f.Parent == "/status" {
			latest = later(latest, at)
		}
	}
	return latest
}

func isWords(value string) bool {
	return strings.ContainsFunc(value, unicode.IsLetter) && !slices.Contains([]string{"false", "true", "none", "null", "<nil>"}, strings.ToLower(value))
}

func readsAsError(sentence string) bool {
	return strings.Contains(sentence, " ") && knowledge.ErrorWords.Match(sentence)
}

// anyError returns the first message at any depth of the status, for a phase that says only "Failed".
func (s *Status) anyError() string {
	for f := range s.Fields("status") {
		if (f.Name == "message" || knowledge.ErrorField.Match(f.Name)) && f.Kind == '"' && f.Value != "" && !strings.Contains(f.Parent, "/conditions/") {
			return f.Value
		}
	}
	return ""
}
