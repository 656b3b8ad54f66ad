package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// The values of Finding.Basis.
const (
	proved   = "proved"
	inferred = "inferred"
	logged   = "logged"
	resolved = "resolved"
)

// checkLogs scans the logs, and holds each clue against the objects.
func (p *pass) checkLogs(ctx context.Context) error {
	if p.opts.Logs == nil {
		return nil
	}
	scanner := logscan.Scanner{ClusterScoped: func(typ string) bool {
		t, err := p.Catalog.Parse(typ)
		return err == nil && !t.Namespaced
	}}
	for name, log := range p.opts.Logs {
		if err := cmp.Or(scanner.Scan(name, log), ctx.Err()); err != nil {
			if strings.Contains(err.Error(), name) {
				return err
			}
			return fmt.Errorf("%s: %w", name, err)
		}
		p.report.Checked.Logs++
	}
	if scanner.Bytes == 0 { // As when the command before the pipe failed.
		p.unchecked("the log", errors.New("it is empty"))
	}
	if scanner.Overflow {
		p.unchecked("some errors in the log", fmt.Errorf("only the first %d distinct ones of each kind are followed", logscan.MaxClues))
	}
	start := len(p.report.Findings)
	for _, c := range scanner.Clues {
		first := len(p.report.Findings)
		p.followClue(ctx, c)
		for i := range p.report.Findings[first:] {
			f := &p.report.Findings[first+i]
			f.File, f.Line, f.Count, f.Basis = c.File, c.Line, c.Count, cmp.Or(f.Basis, proved)
		}
	}
	// Two wordings of one fault are one finding.
	kept := p.report.Findings[:start]
	for _, f := range p.report.Findings[start:] {
		if i := slices.IndexFunc(kept[start:], func(g Finding) bool { return g.Rule == f.Rule && g.Message == f.Message }); i >= 0 {
			kept[start+i].Count += f.Count
		} else {
			kept = append(kept, f)
		}
	}
	p.report.Findings = kept
	return nil
}

func (p *pass) followClue(ctx context.Context, c *logscan.Clue) {
	switch c.Kind {
	case logscan.FinalizersRefused, logscan.DeleteRefused:
		p.loggedRefusal(ctx, c)
	case logscan.WatchRefused:
		p.loggedWatch(ctx, c)
	case logscan.AdmissionUnmapped, logscan.CollectorUnmapped, logscan.Unmapped:
		p.loggedMapping(ctx, c)
	case logscan.NotFound:
		p.loggedNotFound(ctx, c)
	case logscan.InvalidNamespace:
		p.loggedInvalidNamespace(ctx, c)
	case logscan.APIDown, logscan.WebhookDown, logscan.ConversionDown:
		p.loggedOutage(ctx, c)
	case logscan.NamespaceStuck:
		p.loggedStuckNamespace(ctx, c)
	case logscan.CreateWhileDeleting, logscan.FinalizerWhileDeleting:
		p.loggedIgnoredDeletion(ctx, c)
	default:
		f := p.selfEvident(c)
		f.Basis = logged
		p.add(f)
	}
}

// over records that a logged fault no longer holds.
func (p *pass) over(f Finding, why string) {
	p.add(Finding{Rule: f.Rule, Severity: Info, Basis: resolved, Object: f.Object, Summary: "a logged fault no longer holds", Message: "no longer holds: " + why})
}

// next suggests a command of ours that looks further.
func (p *pass) next(summary string, args ...string) Remedy {
	return Remedy{Summary: summary, Command: p.kubectl(append([]string{"owners"}, args...)...), Risk: Safe}
}

func reconciledObject(c *logscan.Clue) Object {
	return Object{Kind: c.Reconciled.Kind, Namespace: c.Reconciled.Namespace, Name: c.Reconciled.Name}
}

// loggedObject returns the object that a message names by its resource, and its type if that is known.
func (p *pass) loggedObject(c *logscan.Clue, namespace string) (Object, *kinds.Type) {
	t, err := p.Catalog.Parse(c.Resource)
	if err != nil {
		return Object{Kind: c.Resource, Namespace: namespace, Name: c.Name}, nil
	}
	if !t.Namespaced {
		namespace = ""
	}
	return Object{APIVersion: t.APIVersion(), Kind: t.Kind, Namespace: namespace, Name: c.Name}, t
}

const labelAndFinalize = "Leave the reference out. Label the dependent, and have a finalizer on the owner delete it."

// selfEvident returns the finding for a message that leaves nothing in a cluster to check.
func (p *pass) selfEvident(c *logscan.Clue) Finding {
	f := Finding{Object: reconciledObject(c), Consequences: Consequences{Controller: "cannot write the dependent"}}
	advise := func(rule, summary, message, remedy string) Finding {
		f.Rule, f.Summary, f.Message, f.Remedies = rule, summary, message, append(f.Remedies, Remedy{Summary: remedy, Risk: Safe})
		return f
	}
	switch c.Kind {
	case logscan.CrossNamespace:
		return advise(ownerCrossNamespace, "an owner and its dependent are in different namespaces",
			fmt.Sprintf("the owner is in namespace %s and the dependent in %s", c.Detail, c.Namespace), labelAndFinalize)
	case logscan.WrongScope:
		return advise(ownerScope, "a cluster-scoped object was given a namespaced owner",
			"the dependent is cluster-scoped, or its namespace was not yet set, and the owner is namespaced",
			"If the dependent is namespaced, set its namespace before the reference. Otherwise: "+lowerFirst(labelAndFinalize))
	case logscan.InvalidReference:
		if c.Name != "" {
			f.Object, _ = p.loggedObject(c, c.Reconciled.Namespace)
		}
		return advise(referenceInvalid, "the API server refused a reference", c.Detail,
			"Build the reference with controllerutil.SetControllerReference, from an owner that was read from the server.")
	case logscan.AlreadyOwned:
		f.Object = Object{Namespace: c.Namespace, Name: c.Name}
		return advise(ownerConflict, "two controllers claim one object", fmt.Sprintf("%s/%s is already the controller of %s/%s", c.TypeKind, c.Owner, c.Namespace, c.Name),
			"Give each owner's dependent a name of its own or, to share the object, use controllerutil.SetOwnerReference.")
	case logscan.EmptyNamespace:
		f.Consequences.Controller = "cannot read the object"
		return advise(requestWrongNamespace, "a namespaced object was asked for with no namespace",
			"a key with no namespace was used for a namespaced object; the request of a cluster-scoped object has none to pass on",
			"Take the namespace from the dependent or from the owner's spec, not from the request.")
	}
	f.Consequences = Consequences{Collector: "may collect nothing, in any namespace"}
	f.Remedies = []Remedy{p.next("Find the type that cannot be listed: it is shown as not checked.", "diagnose", "-A")}
	message := "the garbage collector could not list every type"
	for _, gv := range p.Catalog.FailedVersions() {
		message += fmt.Sprintf("; %s does not answer now", gv)
	}
	return advise(collectorHalted, "the garbage collector cannot sync", message, "Bring that type's webhook or API server back, or remove its CRD or APIService.")
}

// loggedNotFound reports only on proof: most such lines are ordinary.
func (p *pass) loggedNotFound(ctx context.Context, c *logscan.Clue) {
	o, t := p.loggedObject(c, "")
	if t == nil || c.Reconciled.Kind != "" && c.Reconciled.Kind != t.Kind {
		return
	}
	if _, err := p.Source.Get(ctx, source.Key{Type: t, Name: c.Name}, object.Metadata); err != nil {
		if !errors.Is(err, source.ErrAbsent) && p.Source.Info().Live {
			p.unchecked(fmt.Sprintf("whether %s, logged as not found, exists", o), err)
		}
		return
	}
	p.add(Finding{
		Rule: requestWrongNamespace, Object: o, Summary: fmt.Sprintf("the controller looks for %s under the wrong key", o), Cause: t.String(),
		Message:      fmt.Sprintf("the request was %s/%s, but it exists and is cluster-scoped, so its key is /%[2]s", c.Namespace, c.Name),
		Consequences: Consequences{Controller: `logs "not found", and never reconciles it for that event`},
		Remedies: []Remedy{{Risk: Safe, Code: clearNamespace,
			Summary: "Leave the namespace out of the request. EnqueueRequestForOwner does so from controller-runtime v0.2.0."}},
	})
}

func (p *pass) loggedInvalidNamespace(ctx context.Context, c *logscan.Clue) {
	o, t := p.loggedObject(c, c.Namespace)
	owner := c.TypeKind + "/" + c.Owner
	f := Finding{
		Rule: ownerCrossNamespace, Basis: logged, Object: o, Summary: "an owner and its dependent are in different namespaces",
		Message:      fmt.Sprintf("its owner %s is not in namespace %s", owner, c.Namespace),
		Consequences: Consequences{Collector: "deletes it"},
		Remedies:     []Remedy{{Summary: labelAndFinalize, Risk: Safe}, p.next("Find such references, and their remedies.", "diagnose", "-A")},
	}
	if c.Namespace == "" {
		f.Rule, f.Summary, f.Consequences.Collector = ownerScope, "a cluster-scoped object has a namespaced owner", "never collects it (frozen)"
		f.Message = fmt.Sprintf("it is cluster-scoped, but its owner %s is namespaced", owner)
	}
	if t != nil {
		switch now, err := p.Source.Get(ctx, source.Key{Type: t, Namespace: c.Namespace, Name: c.Name}, object.Metadata); {
		case errors.Is(err, source.ErrAbsent):
			f.Message += "; the object is gone"
		case err != nil:
		case !slices.ContainsFunc(now.Refs, func(ref *object.Ref) bool { return string(ref.UID) == c.UID }) && c.Count == 1:
			p.over(f, fmt.Sprintf("%s does not have the reference to %s any more", o, owner))
			return
		case c.Count == 1:
			f.Basis = proved
		}
	}
	p.add(f)
}

func (p *pass) loggedStuckNamespace(ctx context.Context, c *logscan.Clue) {
	f := Finding{
		Rule: deletionBlocked, Basis: logged, Object: Object{APIVersion: "v1", Kind: "Namespace"}, Summary: "a Namespace cannot finish deleting",
		Message:  "it still holds objects with the finalizer " + c.Detail,
		Remedies: []Remedy{p.next("Name the objects that block it.", "diagnose", "namespaces")},
	}
	if c.Detail == "" {
		f.Message = "it still holds " + c.Resource
	}
	listing, err := p.list(ctx, kinds.Namespace, "", "")
	terminating := slices.DeleteFunc(slices.Clone(listing.Objects), func(o *object.Object) bool { return !o.Terminating() })
	if err == nil && listing.Whole && len(terminating) == 0 {
		p.over(f, "no Namespace is being deleted")
		return
	}
	if len(terminating) > 0 {
		if g, err := graph.Load(ctx, p.Source, graph.Query{Objects: terminating, Direction: graph.Down}); err == nil && p.blockersIn(ctx, g) {
			return
		}
	}
	p.add(f)
}

func (p *pass) loggedIgnoredDeletion(ctx context.Context, c *logscan.Clue) {
	f := Finding{
		Rule: deletionIgnored, Basis: logged, Object: reconciledObject(c), Summary: "a controller keeps adding to something that is being deleted",
		Message:      "it adds a finalizer to an object that is being deleted",
		Consequences: Consequences{Controller: "fails and retries, and may never reach its clean-up"}, Remedies: []Remedy{stopWhenDeleting},
	}
	if c.Kind == logscan.CreateWhileDeleting {
		f.Message = "it creates objects of a CRD that is being deleted"
	}
	if c.Namespace != "" {
		f.Object, f.Message = Object{APIVersion: "v1", Kind: "Namespace", Name: c.Namespace}, "it creates objects in namespace "+c.Namespace+", which is being deleted"
		switch namespace, err := p.get(ctx, kinds.Namespace, "", c.Namespace, object.Metadata); {
		case errors.Is(err, source.ErrAbsent) || err == nil && !namespace.Terminating():
			p.over(f, "the deletion of namespace "+c.Namespace+" has ended")
			return
		case err == nil:
			f.Basis = proved
		}
		f.Remedies = append(f.Remedies, p.next("See what holds the namespace.", "diagnose", "namespace/"+c.Namespace))
	}
	p.add(f)
}
