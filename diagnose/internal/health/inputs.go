package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file looks at the objects that a spec names.

// input is an object that a field of the spec names.
type input struct {
	source.Key
	field string
}

var referenceSuffix = regexp.MustCompile(`(Ref|Reference|Name)s?$`)

// inputs goes by the API conventions: a field xRef, xName or x.name names an object of kind X, unless a field beside it gives the kind.
func (e *exam) inputs() (all []input) {
	const most = 10
	fields := slices.Collect(e.status.Fields("spec"))
	beside := func(f object.Field, name string) string {
		if i := slices.IndexFunc(fields, func(other object.Field) bool { return other.Parent == f.Parent && other.Name == name }); i >= 0 && f.Name == "name" {
			return fields[i].Value
		}
		return ""
	}
	for _, f := range fields {
		word := f.Name
		if f.Name == "name" {
			word = path.Base(strings.TrimRight(f.Parent, "/0123456789"))
		} else if !referenceSuffix.MatchString(word) {
			continue
		}
		if f.Kind != '"' || f.Value == "" || len(all) == most || outputField.MatchString(f.Path()) || beside(f, "optional") == "true" {
			continue
		}
		if t := e.kindNamed(beside(f, "kind"), strings.ToLower(referenceSuffix.ReplaceAllString(word, ""))); t != nil {
			in := input{source.Key{Type: t, Name: f.Value}, text.Clip(f.Path())}
			if t.Namespaced {
				in.Namespace = cmp.Or(beside(f, "namespace"), e.node.Namespace)
			}
			if t.Namespaced == (in.Namespace != "") && !slices.ContainsFunc(all, func(other input) bool { return other.Key == in.Key }) {
				all = append(all, in)
			}
		}
	}
	return append(all, e.namesakes(slices.AppendSeq(fields, e.status.Fields("status")), all)...)
}

// namesakes returns the objects of the same API group and namespace whose name is the value of a field, whatever that is called.
func (e *exam) namesakes(fields []object.Field, known []input) (all []input) {
	const most = 5
	byName := map[string][]*graph.Node{}
	for n := range e.Graph.Loaded() {
		if n.Type.Group == e.node.Type.Group && n.Type != e.node.Type && n.Namespace == e.node.Namespace && n.Name != e.node.Name && n.Stored() {
			byName[n.Name] = append(byName[n.Name], n)
		}
	}
	for _, f := range fields {
		if named := byName[f.Value]; len(named) == 1 && len(all) < most && strings.ContainsAny(f.Value, "-.") {
			if key := source.KeyOf(named[0].Object); !named[0].InScope() && !slices.ContainsFunc(known, func(in input) bool { return in.Key == key }) {
				all = append(all, input{key, text.Clip(f.Path())})
			}
			delete(byName, f.Value)
		}
	}
	return all
}

// kindNamed returns the one type that a reference can mean, or nil. Without a kind, that is a Secret, a ConfigMap or one of the same operator.
func (e *exam) kindNamed(kind, word string) *kinds.Type {
	_, domain, _ := strings.Cut(e.node.Type.Group, ".")
	var fits []*kinds.Type
	for _, t := range e.Graph.Catalog.Types {
		lower := strings.ToLower(t.Kind)
		related := t.Group == e.node.Type.Group || strings.Count(domain, ".") > 0 && domain != "k8s.io" && strings.HasSuffix(t.Group, "."+domain)
		data := t.GroupKind == kinds.Secret || t.GroupKind == kinds.ConfigMap
		if kind != "" && t.Kind == kind && (t.Custom() || data) ||
			kind == "" && (related && t != e.node.Type && len(word) > 3 && strings.HasSuffix(lower, word) || data && strings.HasSuffix(strings.TrimSuffix(word, "key"), lower)) {
			fits = append(fits, t)
		}
	}
	if len(fits) != 1 {
		return nil
	}
	return fits[0]
}

// withInputs completes a finding that says only that the object waits or fails, with what is wrong with the objects that it names.
func (e *exam) withInputs(ctx context.Context, findings []analysis.Finding) []analysis.Finding {
	if len(findings) != 1 || findings[0].Rule != analysis.NotReconciled && findings[0].Rule != analysis.ReconcileFailing {
		return findings
	}
	f := findings[0]
	for _, in := range e.inputs() {
		name := fmt.Sprintf("%s/%s, which %s names,", in.Type.Kind, text.Clip(in.Name), in.field)
		depth := object.Metadata
		if in.Type.Custom() {
			depth = object.Summary
		}
		o, err := e.Read.Get(ctx, analysis.Optional, in.Key, depth)
		if errors.Is(err, source.ErrAbsent) && !e.status.Fails() && f.Count == 0 && f.Basis == "" {
			f.Message += ". " + name + " does not exist"
			f.Remedies = slices.Insert(f.Remedies, 0, analysis.Advice("create what it needs", fmt.Sprintf("If the controller waits for it, create it, or correct %s.", in.field)))
			return []analysis.Finding{f}
		} else if err != nil {
			continue
		}
		if e.predates(o) {
			f.Message += fmt.Sprintf(". But %s was created after that, and no reconcile shows since. %s", name, strings.TrimSuffix(watchOf(e.logs, e.node.Type, o.Type), "."))
			f.Remedies = []analysis.Remedy{e.reconciled().Touch("The error is probably out of date.")}
			return []analysis.Finding{f}
		} else if !in.Type.Custom() {
			continue
		}
		s := status.Read(o)
		if causes := e.errorsOf(ctx, s, in); causes != nil {
			if f.Severity == analysis.Info {
				causes[0] = causes[0].AtMost(analysis.Warning)
			}
			if !e.status.Fails() && f.Count == 0 {
				causes[0].Message += ", and probably waits for it"
				return causes
			}
			return append(causes, f)
		}
		if len(s.Complaints) > 0 || s.Terminating() || s.Paused != "" {
			f.Message += fmt.Sprintf(". %s is not working either (%s)", name, cmp.Or(s.Paused, s.Summary()))
			f.Remedies = slices.Insert(f.Remedies, 0, analysis.LookFurther("Find out why.", append([]string{"owners", "diagnose"}, action.TargetOf(o).Args()...)...))
			return []analysis.Finding{f}
		}
	}
	return findings
}

var absence = regexp.MustCompile(`(?i)not ?found|does not exist|missing`)

// predates reports whether the object's status says that something is missing, and is older than an input.
func (e *exam) predates(input *object.Object) bool {
	created, s := time.Unix(input.Created, 0), e.status
	return s.Fails() && absence.MatchString(s.Complaints[0].Text) && !s.Written.IsZero() && created.After(s.Written) && e.Now.Sub(created) > time.Minute &&
		(strings.Contains(strings.ToLower(s.Complaints[0].Text), strings.ToLower(input.Type.Kind)) || strings.Contains(s.Complaints[0].Text, input.Name)) &&
		len(e.logs.Current) > 0 && !e.logs.Mentions(e.Pass, s.Object, created)
}

// errorsOf explains the errors of a custom resource that is an input, or returns nil.
func (e *exam) errorsOf(ctx context.Context, s *status.Status, in input) []analysis.Finding {
	about := logs.Reconciled{Place: analysis.At(s.Object), Type: s.Type, Status: s}
	causes := about.Explain(ctx, e.Pass, workload.Errors(ctx, e.Pass, s, e.logs, !s.Ready && (e.symptom() || s.Fails())))
	if len(causes) == 0 || causes[0].Basis == analysis.Resolved {
		return nil
	}
	causes[0].Message = strings.TrimSuffix(causes[0].Message, ".") + fmt.Sprintf(". %s names %s in %s", e.node, s.Object, in.field)
	return causes
}

// failingInputs is for an object that shows no symptom. If it says that it is ready, a failing input is only a note.
func (e *exam) failingInputs(ctx context.Context) []analysis.Finding {
	for _, in := range e.inputs() {
		if !in.Type.Custom() {
			continue
		}
		o, err := e.Read.Get(ctx, analysis.Optional, in.Key, object.Summary)
		if err != nil {
			continue
		}
		switch causes := e.errorsOf(ctx, status.Read(o), in); {
		case causes != nil && !e.status.Ready:
			return []analysis.Finding{causes[0].AtMost(analysis.Warning)}
		case causes != nil:
			e.Facts.Note("%s, which %s names, fails to reconcile. Run diagnose on it.", o, in.field)
		case status.LosesDependents(ctx, e.Pass, o):
			e.Facts.Note("The garbage collector deletes dependents of %s, which %s names, because they are in another namespace. Run diagnose on it.", o, in.field)
		}
	}
	return nil
}

var inputField = regexp.MustCompile(`(?i)secret|config|credential`)

// noteChangedInputs says so if a Secret or a ConfigMap that the spec names changed after all that the controller is seen to have done.
// It is no finding, because many such objects are only mounted.
func (e *exam) noteChangedInputs(ctx context.Context) {
	if e.controller == nil || e.status.Written.IsZero() {
		return
	}
	named := map[string]string{}
	for f := range e.status.Fields("spec") {
		if inputField.MatchString(f.Path()) && f.Kind == '"' {
			named[f.Value] = f.Path()
		}
	}
	var inputs []*graph.Node
	for n := range e.Graph.Loaded() {
		if (n.Type.GroupKind == kinds.Secret || n.Type.GroupKind == kinds.ConfigMap) && n.Namespace == e.node.Namespace && named[n.Name] != "" && !n.InScope() && len(inputs) < 10 {
			inputs = append(inputs, n)
		}
	}
	slices.SortFunc(inputs, graph.Compare)
	for _, input := range readAll(ctx, e.Pass, inputs) {
		if input != nil && input.Edited.After(e.status.Written.Add(time.Minute)) && e.Now.Sub(input.Edited) > time.Minute && !e.logs.Mentions(e.Pass, e.status.Object, input.Edited) {
			e.Facts.Note("%s, which %s names, changed %s ago, and no reconcile of %s shows since. %s To apply the change, edit an annotation of %[4]s, or restart the controller.",
				input.Object, text.Clip(named[input.Name]), e.Age(input.Edited), e.node, watchOf(e.logs, e.node.Type, input.Type))
		}
	}
}

func watchOf(all *workload.Logs, t, input *kinds.Type) string {
	if started := all.Controller(t); started != nil && !started.Opaque && len(started.Watches) > 0 && !slices.Contains(started.Watches, input.Kind) {
		return "The controller does not watch " + input.Resource + "."
	}
	return "The controller may watch only the objects that it owns."
}
