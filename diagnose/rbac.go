package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Write says which write [RBAC] tests. With no Owner and no Dependent, it is that of the graph's
// named targets; if the graph is a sweep, RBAC audits the subject.
type Write struct {
	// Owner and Dependent need not exist. Their reference is a blocking controller reference, as
	// SetControllerReference makes. The namespace is that of the graph's query.
	Owner, Dependent ownergraph.Target
	// Adopt is whether the dependent exists without the references, and is updated.
	Adopt bool
}

// RBAC says which permissions a write needs, and whether opts.Subject has them.
func RBAC(ctx context.Context, g *ownergraph.Graph, w Write, opts Options) (*Report, error) {
	if opts.Subject == nil {
		return nil, errors.New("no subject to test")
	}
	p, err := newPass(g, opts)
	if err != nil {
		return nil, err
	}
	// Admission does not look for owners, so one that could not be read leaves nothing open.
	p.report.Unchecked = slices.DeleteFunc(p.report.Unchecked, func(u Unchecked) bool {
		return !slices.Contains(p.TargetGaps, source.Gap(u))
	})
	p.rbacOnly = true
	switch {
	case w.Owner.Type != "" || w.Dependent.Type != "":
		err = p.checkPair(ctx, w)
	case p.Query.Sweeps():
		p.auditReferences(ctx)
		p.auditStatusWriters(ctx)
	default:
		p.checkTargets(ctx, w.Adopt)
	}
	if err != nil {
		return nil, err
	}
	p.concludePermissions(ctx)
	return p.finish(ctx)
}

func (p *pass) subject() access.Subject { return access.Subject(*p.opts.Subject) }

// blockingRef returns the reference that SetControllerReference would make.
func blockingRef(t *kinds.Type, name string) *object.Ref {
	return &object.Ref{APIVersion: t.APIVersion(), Kind: t.Kind, Name: name, UID: "new", Controller: object.True, Block: object.True}
}

func (p *pass) typed(t *kinds.Type, name string) Object {
	o := Object{APIVersion: t.APIVersion(), Kind: t.Kind, Name: name}
	if t.Namespaced {
		o.Namespace = p.Query.Namespace
	}
	return o
}

func (p *pass) parseType(arg string) (*kinds.Type, error) {
	t, err := p.Catalog.Parse(arg)
	if err != nil && !p.Source.Info().Live {
		err = fmt.Errorf("%w in the files; add its CRD (helm template --include-crds)", err)
	}
	return t, err
}

func (p *pass) checkPair(ctx context.Context, w Write) error {
	a := attempt{subject: p.subject(), write: access.Write{Namespace: p.Query.Namespace, Name: w.Dependent.Name, Update: w.Adopt}}
	var owner *kinds.Type
	var err error
	if w.Owner.Type != "" {
		if owner, err = p.parseType(w.Owner.Type); err != nil {
			return err
		}
		a.write.Refs, a.about.Object = []*object.Ref{blockingRef(owner, w.Owner.Name)}, p.typed(owner, w.Owner.Name)
	} else { // Some reference is added; without its owner, only what the dependent needs is known.
		a.write.Refs = []*object.Ref{{}}
	}
	if w.Dependent.Type != "" {
		if a.write.Type, err = p.parseType(w.Dependent.Type); err != nil {
			return err
		}
		a.about.Object = p.typed(a.write.Type, w.Dependent.Name)
	}
	if t := a.write.Type; t != nil && owner != nil && owner.Namespaced && !t.Namespaced {
		p.add(Finding{
			Rule: ownerScope, Object: a.about.Object, Summary: "a cluster-scoped " + t.Kind + " cannot have a namespaced owner",
			Message:      fmt.Sprintf("%s is cluster-scoped, but %s is namespaced", t.Kind, owner.Kind),
			Consequences: Consequences{Collector: "never collects it (frozen)", Controller: "SetControllerReference returns an error"},
			Remedies:     []Remedy{{Summary: "Label the dependent, and have a finalizer on the owner delete it.", Risk: Safe}},
		})
	}
	if t := a.write.Type; t != nil && w.Adopt && w.Dependent.Name != "" && owner != nil {
		a.write.Before = p.alreadyHeld(ctx, source.Key{Type: t, Namespace: p.Query.Namespace, Name: w.Dependent.Name})
		a.write.Refs = slices.Concat(a.write.Before, a.write.Refs)
	}
	p.judge(ctx, a, p.access.Check(ctx, a.subject, a.write))
	return nil
}

// alreadyHeld returns the references of an object as the server holds it, if it can be read.
func (p *pass) alreadyHeld(ctx context.Context, key source.Key) []*object.Ref {
	if o, err := p.stored(ctx, key); err == nil {
		return o.Refs
	}
	return nil
}

func (p *pass) stored(ctx context.Context, key source.Key) (*object.Object, error) {
	if overlay, ok := p.Source.(*source.Overlay); ok {
		return overlay.Stored(ctx, key, object.Metadata)
	}
	return p.Source.Get(ctx, key, object.Metadata)
}

// checkTargets tests each target as the subject would write it.
func (p *pass) checkTargets(ctx context.Context, adopt bool) {
	var attempts []attempt
	for _, n := range p.Targets {
		attempts = append(attempts, p.claimAttempts(n)...)
		a := p.attemptOn(n)
		switch {
		case len(n.Owners) == 0 && p.Query.Named():
			a.write = access.Write{Namespace: n.Namespace, Refs: []*object.Ref{blockingRef(n.Type, n.Name)}}
		case len(n.Refs) == 0:
			continue
		case n.Planned && !n.IsNew():
			a.write.Update, a.write.Before = true, p.alreadyHeld(ctx, source.KeyOf(n.Object))
		default:
			a.write.Update = adopt
		}
		attempts = append(attempts, a)
	}
	for i, needs := range source.Each(attempts, func(a attempt) []access.Need { return p.access.Check(ctx, a.subject, a.write) }) {
		p.judge(ctx, attempts[i], needs)
	}
}

func (p *pass) attemptOn(n *graph.Node) attempt {
	return attempt{subject: p.subject(), about: about("", n), node: n, write: access.Write{Type: n.Type, Namespace: n.Namespace, Name: n.Name, Refs: n.Refs}}
}

// claimAttempts returns the writes that the StatefulSet controller makes from n's claim templates.
func (p *pass) claimAttempts(n *graph.Node) []attempt {
	var attempts []attempt
	for _, t := range n.Templates {
		a := p.attemptOn(n)
		a.subject, a.note = access.StatefulSetController(), "the StatefulSet controller writes the references in volumeClaimTemplates"
		a.write = access.Write{Type: p.Catalog.Lookup(kinds.Claim), Namespace: n.Namespace, Refs: t.Refs}
		attempts = append(attempts, a)
	}
	return attempts
}
