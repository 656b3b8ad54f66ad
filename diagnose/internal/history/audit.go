package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/auditlog"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Audit applies the rules to the caller's audit logs. A refused request can show a fault of many rules.
var Audit = &analysis.Analyzer{Name: "audit", Rules: slices.Collect(maps.Keys(analysis.Pages())), Run: runAudit}

// name is an object as an audit log names it.
type name struct {
	schema.GroupResource
	namespace, name string
}

var kindOfNamespaces = schema.GroupResource{Resource: "namespaces"}

// audit is the state of one reading.
type audit struct {
	*analysis.Pass
	targets []*target
	// below are the loaded dependents of the targets.
	below map[name]bool
	// kinds are those that bodies have shown.
	kinds map[schema.GroupResource]string
	scan  *auditlog.Scanner

	ledger
	writes
	refusals
	deletions map[name]analysis.Finding
	orphans   int
	// ordinary counts the deletions that are no fault.
	ordinary int
}

// target is what the user asked about.
type target struct {
	graph.Target
	// resource is empty until the type is known.
	resource schema.GroupResource
	absent   bool
	node     *graph.Node
	// mentioned is whether any request of the log found the object, and explained whether a finding is about it.
	mentioned, explained bool
}

func runAudit(ctx context.Context, p *analysis.Pass) error {
	if p.AuditLogs == nil {
		return nil
	}
	a := &audit{Pass: p, below: map[name]bool{}, kinds: map[schema.GroupResource]string{}, deletions: map[name]analysis.Finding{}, writes: newWrites(), refusals: newRefusals()}
	a.aim()
	a.scan.Visit = func(e *auditlog.Event) { a.visit(ctx, e) }
	if err := a.readAll(ctx); err != nil {
		return err
	}
	a.judgeRequests(ctx, len(a.requests))
	for _, f := range a.deletions {
		p.Report(f)
	}
	a.reportWrites()
	a.reportRefusals(ctx)
	a.reportSilence()
	if a.isFull || a.orphans > mostFindings {
		p.Unchecked("", "later findings in the audit log", fmt.Errorf("only the first %d of a kind are kept. Name a namespace or an object", mostFindings))
	}
	return nil
}

func (a *audit) aim() {
	g := a.Graph
	a.scan = &auditlog.Scanner{Namespace: g.Query.Namespace}
	for _, asked := range g.Query.Targets {
		t := &target{Target: asked}
		if served, err := g.Catalog.Parse(asked.Type); err == nil {
			t.resource = served.GroupResource()
		}
		i := slices.IndexFunc(g.Targets, func(n *graph.Node) bool { return n.Name == t.Name && n.Type.GroupResource() == t.resource })
		if t.absent = i < 0 && t.Name != ""; i >= 0 {
			t.node = g.Targets[i]
		}
		a.targets, a.scan.Names = append(a.targets, t), append(a.scan.Names, t.Name)
	}
	for _, n := range g.Scope {
		a.below[name{n.Type.GroupResource(), n.Namespace, n.Name}] = true
	}
}

func (a *audit) readAll(ctx context.Context) error {
	var others []string
	var first error
	for file, in := range a.AuditLogs {
		switch err := cmp.Or(a.scan.Scan(file, in), ctx.Err()); {
		case err == nil:
		case errors.Is(err, auditlog.ErrNotAudit):
			others, first = append(others, file), cmp.Or(first, fmt.Errorf("%s: %w", file, err))
		case errors.Is(err, source.ErrPart):
			a.Unchecked("", "the audit log "+file, err)
		case strings.Contains(err.Error(), file):
			return err
		default:
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	if a.Facts.AuditEvents = a.scan.Events; a.scan.Events == 0 {
		return cmp.Or(first, errors.New("the audit log has no event that could be read"))
	}
	if len(others) > 0 {
		a.Facts.Note("Left out, as no audit logs: %s.", text.List(others, 3))
	}
	if a.scan.BrokenCount > 0 {
		a.Unchecked("", text.Count(a.scan.BrokenCount, "line")+" of the audit log", errors.New(strings.Join(a.scan.Broken, ", ")))
	}
	return nil
}

// inNamespace reports whether an object is where the user looks.
func (a *audit) inNamespace(n name) bool {
	return a.Graph.Query.Namespace == "" || n.namespace == a.Graph.Query.Namespace || n.namespace == ""
}

// isOfType also takes a type that no catalog knows, by the names that kubectl would take for it.
func (t *target) isOfType(resource schema.GroupResource) bool {
	if t.resource.Empty() {
		word, group, _ := strings.Cut(strings.ToLower(t.Type), ".")
		if strings.HasPrefix(resource.Group, group) && slices.Contains([]string{word, word + "s", word + "es", strings.TrimSuffix(word, "y") + "ies"}, resource.Resource) {
			t.resource = resource
		}
	}
	return t.resource == resource
}

// asked returns the target that names an object, or nil.
func (a *audit) asked(n name) *target {
	for _, t := range a.targets {
		if t.Name == n.name && t.Name != "" && a.inNamespace(n) && t.isOfType(n.GroupResource) {
			return t
		}
	}
	return nil
}

// covers reports whether an object is one to report on.
func (a *audit) covers(n name) bool {
	return a.inNamespace(n) && (len(a.targets) == 0 && (n.namespace != "" || a.Graph.Query.Namespace == "") || a.below[n] ||
		slices.ContainsFunc(a.targets, func(t *target) bool { return (t.Name == "" || t.Name == n.name) && t.isOfType(n.GroupResource) }))
}

func (a *audit) object(n name) analysis.Object {
	if t := a.Graph.Catalog.ByResource(n.GroupResource); t != nil {
		return analysis.Named(t, n.namespace, n.name)
	}
	return analysis.Object{Kind: text.Clip(cmp.Or(a.kinds[n.GroupResource], n.Resource)), Namespace: n.namespace, Name: n.name}
}

func (a *audit) visit(ctx context.Context, e *auditlog.Event) {
	n := name{schema.GroupResource{Group: e.Object.Group, Resource: e.Object.Resource}, e.Object.Namespace, e.Object.Name}
	if n.Group == "" && n.Resource == "namespaces" { // The log gives it itself as its namespace.
		n.namespace = ""
	}
	if a.noteAnswer(e, n); !e.Succeeded() || e.Verb == "watch" || e.Verb == "list" {
		return
	}
	if t := a.asked(n); t != nil {
		t.mentioned = true
	}
	var body *auditlog.Body
	if sub := e.Object.Subresource; (sub == "" || sub == "status" && !isRoutine(e)) && e.Verb != "deletecollection" {
		body = e.Body()
	}
	if body != nil {
		if n.name = cmp.Or(n.name, body.Meta.Name); body.Kind != "PartialObjectMetadata" && len(a.kinds) < mostFindings {
			a.kinds[n.GroupResource] = body.Kind
		}
	}
	a.noteWrite(e, n, body)
	if a.noteRequest(e, n, body); len(a.requests) >= mostRequests {
		a.judgeRequests(ctx, mostRequests/2)
	}
}

// span says what time the log covers.
func (a *audit) span() string { return "from " + clock(a.scan.First) + " to " + clock(a.scan.Last) }

// reportSilence says what the log does not show of a target, which is never proof that nothing happened.
func (a *audit) reportSilence() {
	for _, t := range a.targets {
		what := text.Clip(t.Type + "/" + t.Name)
		switch {
		case t.explained || t.Name == "":
		case t.absent && !t.mentioned:
			a.Unchecked("", what, fmt.Errorf("the audit log, %s, never mentions it. Its policy may leave such requests out, or they were at another time", a.span()))
		case t.absent && a.Read.Info().Live:
			a.Unchecked("", "the deletion of "+what, fmt.Errorf("the audit log, %s, shows the object and not its deletion", a.span()))
		case !t.mentioned:
			a.Facts.Note("The audit log, %s, never mentions %s.", a.span(), what)
		default:
			a.Facts.Note("The audit log, %s, shows no deletion of %s.", a.span(), what)
		}
	}
}
