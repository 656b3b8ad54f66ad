package evidence

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// Role says why an object is in a case.
type Role uint8

// The roles.
const (
	Named     Role = iota // the user named it
	Chosen                // a sweep, a type or a label chose it, and it has a symptom
	Owner                 // it controls a named object of a built-in kind
	Dependent             // it is below another subject
	Input                 // another subject names it
	Labelled              // only a label ties it to another subject
	Logged                // a log has an error or a loop about it
	Sibling               // it is of the same kind, and only compared with
)

// Subject is an object, with all that is known about it.
type Subject struct {
	*status.Status
	Place analysis.Place
	Role  Role
	// Unread is whether only a log shows it. Status then has nothing but its name.
	Unread bool
	// Cleanup is the finalizer of an operator that its deletion waits for, or "".
	Cleanup string

	// Owner is its controlling owner, and Dependents are those that it owns, as far as they are in the case.
	Owner      *Subject
	Dependents []*Subject
	// Owned identifies all its direct dependents, read or not. SawAll is whether no type that could hold one was left out.
	Owned  []analysis.Object
	SawAll bool
	Links  []*Link
	// Siblings are a few others of its kind.
	Siblings []*Subject

	// Controller is nil if it was not looked for.
	Controller *Controller
	Definition *Definition
	Webhooks   []Webhook
	// Mutators are read only for a Pod that is new, or asks for a sidecar.
	Mutators []Mutator
	Log      Log
	// Past is nil if no history was asked for.
	Past  *Past
	Facts []*Fact
}

// Of yields the facts of one kind.
func (s *Subject) Of(kind Kind) iter.Seq[*Fact] {
	return func(yield func(*Fact) bool) {
		for _, f := range s.Facts {
			if f.Kind == kind && !yield(f) {
				return
			}
		}
	}
}

// Errors returns those that have not been superseded, the latest first.
func (s *Subject) Errors() []*Fact { return slices.Collect(s.Of(Error)) }

// Below returns its dependents and theirs, nearest first.
func (s *Subject) Below() []*Subject {
	all, seen := []*Subject{s}, map[*Subject]bool{s: true}
	for i := 0; i < len(all); i++ { // all grows.
		for _, d := range all[i].Dependents {
			if !seen[d] {
				seen[d], all = true, append(all, d)
			}
		}
	}
	return all[1:]
}

// CustomOwner returns the nearest custom resource above s, whose controller so decides what s looks like. It may be nil.
func (s *Subject) CustomOwner() *Subject {
	const longest = 5
	for range longest {
		if s = s.Owner; s == nil || s.Type.Custom() {
			return s
		}
	}
	return nil
}

// Value returns that of a field, such as spec.replicas, or "".
func (s *Subject) Value(path string) string {
	member, _, _ := strings.Cut(path, ".")
	for f := range s.Fields(member) {
		if f.Path() == path {
			return f.Value
		}
	}
	return ""
}

// InjectionMark returns, as KEY=VALUE, the label or annotation with which a Pod asks for a sidecar. It may return "".
func (s *Subject) InjectionMark() string {
	if s.Type.GroupKind != kinds.Pod {
		return ""
	}
	marks := s.Marks()
	for _, key := range slices.Sorted(maps.Keys(marks)) {
		if mark := key + "=" + marks[key]; knowledge.InjectionMark.Match(mark) {
			return mark
		}
	}
	return ""
}

// IsWorkload reports whether it is a built-in kind that runs Pods.
func (s *Subject) IsWorkload() bool { return IsWorkload(s.Type) }

// IsWorkload reports whether t is a built-in kind that runs Pods.
func IsWorkload(t *kinds.Type) bool {
	return t.Group == "apps" && t.Kind != "ControllerRevision" || t.Group == "batch" && t.Kind == "Job"
}

// Unmarked reports whether nothing on the object shows that a controller has ever seen it.
func (s *Subject) Unmarked() bool {
	return s.Type.Custom() && s.Empty && !s.Cleared() && s.Created != 0 && len(s.Finalizers) == 0 && len(s.Owned) == 0
}

// Untouched is Unmarked for a kind that can have a status. Some such kinds never get one.
func (s *Subject) Untouched() bool { return s.Unmarked() && s.Type.HasStatus() }

// Neglected reports whether the controller seems not to have seen its present spec.
func (s *Subject) Neglected() bool { return s.Lags() || s.Untouched() }

// WaitsSince returns since when the object has waited for its controller, or the zero time.
func (s *Subject) WaitsSince() time.Time {
	isSpare := s.Role == Dependent && s.Owner != nil && s.Owner.Ready // Its owner does not need it to be ready.
	switch {
	case s.Cleanup != "":
		return time.Unix(s.Deleted, 0)
	case s.Terminating():
	case s.Neglected():
		return s.Edited
	case len(s.Complaints) == 0 || isSpare && !s.Fails():
	case s.Complaints[0].Time.After(s.Edited):
		return s.Complaints[0].Time
	default:
		return s.Edited
	}
	return time.Time{}
}

// HasSymptom reports whether the object itself shows that something may be wrong.
func (s *Subject) HasSymptom() bool { return !s.WaitsSince().IsZero() }

// Troubled also holds for an object that may just have a controller that reports little.
func (s *Subject) Troubled() bool {
	noStatus := s.Empty && s.Type.Custom() && s.Type.HasStatus() && !s.Cleared()
	statusIsOlder := s.Type.Custom() && s.Observed == nil && !s.Written.IsZero() && s.Edited.After(s.Written)
	return s.HasSymptom() || noStatus || statusIsOlder || !s.Ready && s.Readiness != ""
}

// Works reports whether a controller has seen the object, and it shows no trouble.
func (s *Subject) Works() bool { return !s.Unmarked() && !s.HasSymptom() && !s.Terminating() }

// MentionedSince reports whether the controller has logged a line about it since a time.
func (s *Subject) MentionedSince(t time.Time) bool {
	return s.Log.Latest != nil && (s.Log.Latest.Last.IsZero() || s.Log.Latest.Last.Unix() >= t.Unix())
}

// MentionedSinceEdit is false if nothing shows when the spec last changed, as in a dump with no managedFields.
func (s *Subject) MentionedSinceEdit() bool { return s.KnowsEdit() && s.MentionedSince(s.Edited) }

// KnowsEdit reports whether Edited is the time of the last change, and not only that of the creation.
func (s *Subject) KnowsEdit() bool {
	return s.Generation <= 1 || slices.ContainsFunc(s.Writers, func(w object.Writer) bool { return w.Content })
}

// ExpectsStatus reports whether something shows that its controller writes a status to each object of the kind.
func (s *Subject) ExpectsStatus() bool {
	if slices.ContainsFunc(s.Siblings, func(other *Subject) bool { return !other.Empty }) {
		return true
	}
	if len(s.Siblings) > 0 && (s.Controller == nil || s.Controller.Start == nil) {
		return false
	}
	if d := s.Definition; d != nil {
		for _, column := range d.Columns {
			if strings.HasPrefix(column.Path, ".status") {
				return true
			}
		}
	}
	return s.Controller != nil && s.Controller.Start != nil && len(s.Siblings) == 0
}

// FinalizerOfSiblings is for a built-in object that asks an operator for something, by a label or an annotation. It returns a
// finalizer that the others with that mark all have, and s lacks. Otherwise it returns "".
func (s *Subject) FinalizerOfSiblings() (finalizer, mark string) {
	if s.Type.Custom() || len(s.Siblings) == 0 || s.Terminating() {
		return "", ""
	}
	own := s.Marks()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		domain, _, hasDomain := strings.Cut(key, "/")
		if !hasDomain || strings.HasSuffix(domain, "kubernetes.io") || strings.HasSuffix(domain, "k8s.io") || knowledge.RecordMark.Match(key) {
			continue
		}
		like := slices.DeleteFunc(slices.Clone(s.Siblings), func(other *Subject) bool { return other.Marks()[key] != own[key] })
		for i := 0; len(like) > 1 && i < len(like[0].Finalizers); i++ {
			name := like[0].Finalizers[i]
			if !s.HasFinalizer(name) && !slices.ContainsFunc(like, func(other *Subject) bool { return !other.HasFinalizer(name) }) {
				return name, key + "=" + own[key]
			}
		}
	}
	return "", ""
}
