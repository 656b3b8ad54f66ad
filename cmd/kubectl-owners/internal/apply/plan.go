// Package apply is the only code that writes to a cluster. It runs the safe remedies of a report,
// and takes them back.
package apply

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const referencesPath = "/metadata/ownerReferences"

// Result is what became of a step.
type Result string

// The results.
const (
	Planned   Result = "planned"
	Accepted  Result = "accepted" // by the server's dry run
	Applied   Result = "applied"
	Unchanged Result = "unchanged" // it was so already
	Skipped   Result = "skipped"   // something has changed since the plan, or it would get an object deleted
	Failed    Result = "failed"
	Unknown   Result = "unknown" // its answer was lost, and whether it is stored could not be found out
	Left      Result = "left"    // it is not for this command to do
)

// Step is one change, or one finding that is left. Its JSON is part of the command's output.
type Step struct {
	Object diagnose.Object `json:"object"`
	Rule   string          `json:"rule,omitempty"`
	// Change says what it does, and Detail why it did not.
	Change string `json:"change,omitempty"`
	Result Result `json:"result"`
	Detail string `json:"detail,omitempty"`
	// Severity is that of its finding.
	Severity diagnose.Severity `json:"severity,omitempty"`

	action *action.Action
	// wrote is whether a write of it is stored, or may be. A grant has two.
	wrote bool
	// after is a step that must succeed first.
	after *Step
	// records are its way back. creates are the role and the binding of a grant.
	records []record
	creates []*unstructured.Unstructured
	// restores are the references that an undo puts back.
	restores []metav1.OwnerReference
}

// Plan returns a step for each finding, or for all the findings of an object that one change fixes.
// With rules, it takes only their findings, and may grant permissions.
func Plan(r *diagnose.Report, rules []string) (steps []*Step) {
	seen := map[string]bool{}
	for _, f := range r.Findings {
		if f.Severity == diagnose.Info || len(rules) > 0 && !slices.Contains(rules, f.Rule) {
			continue
		}
		s := &Step{Object: f.Object, Rule: f.Rule, Severity: f.Severity, Result: Left, Detail: "it has no fix that a command can make"}
		if len(f.Remedies) > 0 {
			first := f.Remedies[0]
			if seen[first.Command] || seen[string(f.Object.UID)] && first.Command == "" && strings.HasPrefix(f.Rule, "owner-") {
				continue
			}
			s.choose(first, len(rules) > 0)
			if s.Result == Planned {
				seen[first.Command], seen[string(f.Object.UID)] = true, f.Object.UID != ""
			}
		}
		steps = append(steps, s)
	}
	keepOwners(steps)
	return steps
}

// StepFor returns what fix does about one finding if --rule names its rule.
func StepFor(f diagnose.Finding) *Step {
	s := &Step{Object: f.Object, Rule: f.Rule, Result: Left}
	if len(f.Remedies) > 0 && f.Severity != diagnose.Info {
		s.choose(f.Remedies[0], true)
	}
	return s
}

// Target returns the object that a planned step patches.
func (s *Step) Target() action.Target { return s.action.Target }

// MayHaveWritten reports whether the step has changed the cluster, or is not known to have left it as it was.
func (s *Step) MayHaveWritten() bool { return s.wrote }

// Rescues reports whether the step keeps the garbage collector from deleting its object. An undo skips such a step.
func (s *Step) Rescues() bool { return s.action != nil && s.action.Rescues }

// IsGrant reports whether the step grants a permission.
func (s *Step) IsGrant() bool { return s.creates != nil }

// keepOwners corrects a reference instead of removing it, where another step first makes the owner safe.
func keepOwners(steps []*Step) {
	patching := map[action.Target]*Step{}
	for _, s := range steps {
		if s.Result == Planned && !s.IsGrant() {
			patching[s.action.Target] = s
		}
	}
	for _, s := range steps {
		if s.Result != Planned || s.action.Instead == nil {
			continue
		}
		first := patching[s.action.After]
		top := first
		for top != nil && top != s {
			top = top.after
		}
		if kept := *s; first != nil && top == nil && kept.planPatch(s.action.Instead) == nil { // In a cycle, one reference is removed.
			*s = kept
			s.after = first
		}
	}
}

// choose plans the first remedy of a finding, or says why not. The later ones are alternatives that need a person's judgement.
func (s *Step) choose(remedy diagnose.Remedy, mayGrant bool) {
	a := (*action.Handle)(remedy.Change).Action()
	var err error
	switch {
	case remedy.Risk != diagnose.Safe:
		s.Detail = "its fix is rated " + string(remedy.Risk)
	case a == nil || a.Verb == action.Inspect:
		s.Detail = "a person must " + remedy.Title
	case a.Verb == action.Grant && !mayGrant:
		s.Detail = "it grants a permission. To do that, add --rule " + s.Rule
	case a.Verb == action.Grant:
		s.Result, err = Planned, s.planGrant(a)
	case a.Verb == action.Patch && !slices.ContainsFunc(a.Patch, func(o action.Operation) bool { return !strings.HasPrefix(o.Path, referencesPath) }):
		s.Result, err = Planned, s.planPatch(a)
	default:
		s.Detail = "its fix cannot be undone. Run the command that diagnose prints"
	}
	if err != nil {
		s.Result, s.Detail = Left, err.Error()
	} else if s.Result == Planned {
		s.Detail = ""
	}
}

// planPatch works out the references before and after, from what the patch tests and does.
func (s *Step) planPatch(a *action.Action) error {
	r := record{Type: a.Target.Type, Namespace: a.Target.Namespace, Name: a.Target.Name, Kind: s.Object.Kind}
	var before string
	for _, p := range a.Preconditions {
		if p.Object == a.Target && p.Path == referencesPath {
			before = p.Value
		} else if p.Object == a.Target && p.Path == "/metadata/uid" {
			_ = json.Unmarshal([]byte(p.Value), &r.UID) // An empty UID is refused below.
		}
	}
	if before == "" || r.UID == "" {
		return errors.New("its patch does not test the UID and the references")
	}
	patch, err := jsonpatch.DecodePatch([]byte(a.JSONPatch()))
	if err != nil {
		return err
	}
	patched, err := patch.Apply(fmt.Appendf(nil, `{"metadata":{"uid":%q,"ownerReferences":%s}}`, r.UID, before))
	if err != nil {
		return err
	}
	var after metav1.PartialObjectMetadata
	if err := json.Unmarshal(patched, &after); err != nil {
		return err
	}
	r.After = after.OwnerReferences
	err = json.Unmarshal([]byte(before), &r.Before)
	s.action, s.records, s.Change = a, []record{r}, r.change()
	return err
}

// change names the owners that an object gets or, if there are none, those that it loses.
func (r record) change() string {
	missing := func(from, of []metav1.OwnerReference) (names []string) {
		for _, ref := range of {
			if !slices.ContainsFunc(from, func(other metav1.OwnerReference) bool { return reflect.DeepEqual(ref, other) }) {
				names = append(names, text.Clip(ref.Kind+"/"+ref.Name))
			}
		}
		return names
	}
	gained, removed := missing(r.Before, r.After), len(r.Before)-len(r.After)
	switch {
	case gained == nil:
		return "remove its reference to " + cmp.Or(text.List(missing(r.After, r.Before), 3), "an owner that it names twice")
	case removed > 0:
		return fmt.Sprintf("fix its reference to %s, and remove %d more", text.List(gained, 3), removed)
	}
	return "fix its reference to " + text.List(gained, 3)
}

func (s *Step) planGrant(a *action.Action) error {
	s.action = a
	for _, grant := range a.Grants {
		s.Change = strings.TrimPrefix(s.Change+"; "+grant.String(), "; ")
		for _, document := range grant.JSON() {
			u := &unstructured.Unstructured{}
			if err := u.UnmarshalJSON([]byte(document)); err != nil {
				return err
			}
			s.creates = append(s.creates, u)
		}
	}
	return nil
}

// Count returns how many steps have a result.
func Count(steps []*Step, result Result) (count int) {
	for _, s := range steps {
		if s.Result == result {
			count++
		}
	}
	return count
}
