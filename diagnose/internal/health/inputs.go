package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// This file says what is wrong with the objects that a spec names.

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
		if errors.Is(err, source.ErrAbsent) && !in.output && !e.status.Fails() && f.Count == 0 && f.Basis == "" {
			f.Message += ". " + in.absent()
			f.Remedies = slices.Insert(f.Remedies, 0, in.create())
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

// missingInputs names the inputs that do not exist, unless a finding does. A reference may be optional, so
// that is a finding only where the controller has made nothing of the object.
func (e *exam) missingInputs(ctx context.Context, findings []analysis.Finding) []analysis.Finding {
	for _, in := range e.inputs() {
		_, err := e.Read.Get(ctx, analysis.Optional, in.Key, object.Metadata)
		if !errors.Is(err, source.ErrAbsent) || in.output != e.status.Ready && e.status.Readiness != "" || slices.ContainsFunc(findings, func(f analysis.Finding) bool {
			return strings.Contains(f.Message, in.Type.Kind+"/"+in.Name)
		}) {
			continue
		}
		said := in.absent()
		if findings == nil && in.Type.Custom() && (!in.guess || e.node.Type.HasStatus()) && e.status.Empty && !e.node.HasDependents() && e.Now.Sub(e.status.Edited) >= e.StuckAfter {
			return []analysis.Finding{{
				Rule: analysis.NotReconciled, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
				Summary: e.node.String() + " has no status and no dependents", Message: said, Remedies: []analysis.Remedy{in.create()},
			}}
		}
		e.Facts.Note("%s.", said)
	}
	return nil
}

func (in input) absent() string {
	names := map[bool]string{false: "names", true: "seems to name"}[in.guess]
	return strings.TrimSuffix(fmt.Sprintf("%s/%s, which %s %s, does not exist in namespace %s", in.Type.Kind, text.Clip(in.Name), in.field, names, text.Clip(in.Namespace)), " in namespace ")
}

func (in input) create() analysis.Remedy {
	return analysis.Advice("create what it needs", fmt.Sprintf("If the controller waits for it, create it, or correct %s.", in.field))
}

var absence = regexp.MustCompile(`(?i)not ?found|does not exist|missing`)

// predates reports whether the object's status says that something is missing, and is older than an input.
func (e *exam) predates(input *object.Object) bool {
	created, s, ofKind := time.Unix(input.Created, 0), e.status, 0
	for _, in := range e.inputs() {
		if in.Type == input.Type {
			ofKind++
		}
	}
	return s.Fails() && absence.MatchString(s.Complaints[0].Text) && !s.Written.IsZero() && created.After(s.Written) && e.Now.Sub(created) > time.Minute &&
		(strings.Contains(strings.ToLower(s.Complaints[0].Text), strings.ToLower(input.Type.Kind)) && ofKind == 1 && !strings.ContainsAny(s.Complaints[0].Text, `"'/`) || strings.Contains(s.Complaints[0].Text, input.Name)) &&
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
