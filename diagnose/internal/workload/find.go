// Package workload finds the controller of a kind: its workload, account, Pods, lock and logs. No field
// says who reconciles a kind, so it weighs signs. All its reads are optional: a result holds the error
// that limited it, and a caller with a symptom reports that as unchecked.
package workload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Candidate is a workload that may reconcile a kind.
type Candidate struct {
	*Workload
	// Signs say why. Guess is whether they are all weak.
	Signs []string
	Guess bool
	// Roles is zero if they could not be read.
	Roles access.Holder

	score int
}

func (c *Candidate) sign(weight int, strong bool, words string) {
	c.score, c.Guess, c.Signs = c.score+weight, c.Guess && !strong, append(c.Signs, words)
}

// Found is the answer for a kind.
type Found struct {
	// Candidates are equally likely. There are none if no workload could reconcile the kind.
	Candidates []*Candidate
	// Unused are accounts whose roles name the kind, and that no workload runs as.
	Unused []access.Subject
	// Err says why there may be a better candidate.
	Err error
	// Inferred is whether only a role that nothing uses shows that there is none. Files seldom prove that they have every workload.
	Inferred bool
}

// Missing reports whether nothing in the cluster could reconcile the kind.
func (f Found) Missing() bool { return len(f.Candidates) == 0 && f.Err == nil }

// Best returns a candidate that can work if there is one, and otherwise the first, or nil.
func (f Found) Best(ctx context.Context, p *analysis.Pass) *Candidate {
	for _, c := range f.Candidates {
		if len(f.Candidates) == 1 || c.State(ctx, p).Problem == "" {
			return c
		}
	}
	return cmp.Or(f.Candidates...)
}

// hints are what one object shows of its controller.
type hints struct {
	typ                          *kinds.Type
	namespace, manager, reporter string
	// domain is that of a finalizer on a built-in kind.
	domain string
}

type answers map[hints]Found

// OfKind finds the controller of a custom kind, for objects in a namespace or, with "", in any.
func OfKind(ctx context.Context, p *analysis.Pass, t *kinds.Type, namespace string) Found {
	return find(ctx, p, hints{typ: t, namespace: namespace})
}

// Of finds the controller of a custom resource. reporter is the sender of one of its Events, if any.
func Of(ctx context.Context, p *analysis.Pass, o *object.Object, reporter string) Found {
	h := hints{typ: o.Type, namespace: o.Namespace, reporter: reporter}
	for _, w := range o.Writers {
		if !object.IsApplier(w.Manager) && (w.Status || h.manager == "" && len(w.Finalizers) > 0 && !w.Content) {
			h.manager = w.Manager
		}
	}
	return find(ctx, p, h)
}

type finalizerKinds map[string]*kinds.Type

// OfFinalizer finds who should remove a finalizer. It is named after its controller's API group as a rule.
// ok is false if nothing points to a controller.
func OfFinalizer(ctx context.Context, p *analysis.Pass, o *object.Object, finalizer string) (f Found, t *kinds.Type, ok bool) {
	domain, _, _ := strings.Cut(finalizer, "/")
	fits := func(t *kinds.Type) bool {
		return t.Custom() && strings.Contains(domain, ".") && (strings.HasSuffix("."+domain, "."+t.Group) || strings.HasSuffix(t.Group, "."+domain))
	}
	t = analysis.Memo[finalizerKinds](p, domain, func() *kinds.Type {
		if i := slices.IndexFunc(p.Graph.Catalog.Types, fits); i >= 0 {
			return p.Graph.Catalog.Types[i]
		}
		return nil
	})
	switch {
	case fits(o.Type) || t == nil && o.Type.Custom():
		return Of(ctx, p, o, ""), o.Type, true
	case t == nil: // Many roles name a built-in kind, so only a name or being alone makes a candidate.
		f = find(ctx, p, hints{typ: o.Type, namespace: o.Namespace, manager: o.ManagerOf(finalizer), domain: domain})
		return f, o.Type, len(f.Candidates) == 1
	}
	f = find(ctx, p, hints{typ: t, namespace: o.Namespace, manager: o.ManagerOf(finalizer)})
	// A company's bare domain fits all its API groups, so it does not show which operator is gone.
	return f, t, !f.Missing() || strings.HasSuffix("."+domain, "."+t.Group)
}

func find(ctx context.Context, p *analysis.Pass, h hints) Found {
	return analysis.Memo[answers](p, h, func() (f Found) {
		holders, err := p.Read.Access.Holders(ctx, h.typ)
		if p.Subject != nil {
			i := slices.IndexFunc(holders, func(h *access.Holder) bool { return h.User == p.Subject.User })
			holders, err = append(holders[max(i, 0):i+1], &access.Holder{Subject: *p.Subject})[:1], nil
		}
		f.Err = err
		var all []*Candidate
		for _, wildcards := range []bool{false, true} { // Roles that name the kind come first.
			if !slices.ContainsFunc(all, isSure) {
				all = append(all, f.fromRoles(ctx, p, h, holders, wildcards)...)
			}
		}
		if f.Candidates = choose(ctx, p, h, all); p.Subject == nil && h.typ.Custom() && !slices.ContainsFunc(f.Candidates, isSure) {
			// Where all roles are known, a workload with none needs a strong sign: it may have lost its binding.
			if named := choose(ctx, p, h, fromNames(ctx, p, h, all)); slices.ContainsFunc(named, isSure) || err != nil && len(f.Candidates) == 0 {
				f.Candidates = named
			}
		}
		if len(f.Candidates) == 0 && f.Err != nil && f.Unused != nil && !p.Read.Info().Live {
			f.Err, f.Inferred = nil, true
		}
		for _, c := range f.Candidates {
			c.readSettings(ctx, p)
		}
		if _, _, isAccount := cmp.Or(p.Subject, &access.Subject{}).Account(); p.Subject != nil && !isAccount {
			f.Err = errors.New("the subject is not a ServiceAccount")
		}
		return f
	})
}

func isSure(c *Candidate) bool { return !c.Guess }

func (f *Found) fromRoles(ctx context.Context, p *analysis.Pass, h hints, holders []*access.Holder, wildcards bool) (candidates []*Candidate) {
	for _, holder := range holders {
		namespace, account, ok := holder.Account()
		if names := p.Subject != nil || max(holder.Watch, holder.Status, holder.Finalizers) > access.Everything; !ok || names == wildcards {
			continue
		}
		workloads, err := inNamespace(ctx, p, namespace)
		f.Err = cmp.Or(f.Err, err)
		used := false
		for _, w := range workloads {
			// What an operator deploys for an object may have rights on it too.
			if w.account != account || slices.ContainsFunc(w.Refs, func(ref *object.Ref) bool { return ref.Kind == h.typ.Kind }) {
				continue
			}
			c := &Candidate{Workload: w, Roles: *holder, Guess: true}
			if c.weighRoles(p, h.typ); !h.typ.Custom() {
				c.Guess = p.Subject == nil
			}
			if c.weighNames(h) || !c.Guess || holder.Update > access.Everything {
				candidates = append(candidates, c)
			}
			used = true
		}
		if !used && (err == nil || hasAllOf(ctx, p, namespace)) && max(holder.Status, holder.Update) > access.Everything {
			f.Unused = append(f.Unused, holder.Subject)
		}
	}
	return candidates
}

// hasAllOf reports whether files seem to have the workloads of a namespace: they have its Namespace, and some workload of another.
func hasAllOf(ctx context.Context, p *analysis.Pass, namespace string) bool {
	if p.Read.Info().Live {
		return false
	}
	_, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.Namespace, "", namespace), object.Metadata)
	others, _ := inNamespace(ctx, p, "")
	return err == nil && len(others) > 0
}

// ControllerManager finds the Pods of kube-controller-manager. A managed cluster hides them.
func ControllerManager(ctx context.Context, p *analysis.Pass) (f Found) {
	pods, _, _ := analysis.ListAs[object.Pod](ctx, p.Read, analysis.Optional, source.Selection{
		Type: p.Read.Type(kinds.Pod), Namespace: metav1.NamespaceSystem, Labels: labels.SelectorFromSet(labels.Set{"component": "kube-controller-manager"}),
	})
	// Only the leader's log says anything. Its identity starts with the name of its Node.
	l, _ := analysis.GetAs[object.Lease](ctx, p.Read, analysis.Optional, p.Read.Key(kinds.Lease, metav1.NamespaceSystem, "kube-controller-manager"))
	for _, pod := range pods {
		if len(pods) == 1 || strings.HasPrefix(l.View.Spec.Holder, pod.View.Spec.NodeName+"_") {
			f.Candidates = []*Candidate{{Workload: &Workload{Item: analysis.Item[object.Workload]{Object: pod.Object}}, Signs: []string{"it is kube-controller-manager"}}}
		}
	}
	return f
}

// choose returns the likeliest. Where the other signs leave a doubt, the logs decide.
func choose(ctx context.Context, p *analysis.Pass, h hints, all []*Candidate) []*Candidate {
	rank := func() {
		slices.SortStableFunc(all, func(a, b *Candidate) int { return b.score - a.score })
	}
	if rank(); h.typ.Custom() && (len(all) > 1 && all[1].score+3 >= all[0].score || len(all) > 0 && all[0].Guess) {
		most := 8
		if !p.Read.Info().Live {
			most = 30
		}
		var first *Candidate
		var likely []*Workload
		for _, c := range all[:min(len(all), most)] {
			if p.Read.Info().Live && c.score+3 >= all[0].score {
				likely = append(likely, c.Workload)
			}
		}
		ReadLogs(ctx, p, likely)
		for _, c := range all[:min(len(all), most)] {
			if first != nil && (!c.SameProgram(first.Workload) || c.score+10 < first.score) { // Only a second installation can match it.
				continue
			}
			if runs, known := c.podLogs(ctx, p).reconciles(h.typ); runs {
				c.sign(10, true, "its log shows a controller for "+h.typ.Kind)
				first = cmp.Or(first, c)
			} else if known && c.Guess {
				c.Signs = nil
			} else if known {
				c.score -= 4
			}
		}
	}
	all = slices.DeleteFunc(slices.Clone(all), func(c *Candidate) bool { return c.Signs == nil })
	rank()
	if i := slices.IndexFunc(all, func(c *Candidate) bool { return c.score < all[0].score }); i >= 0 {
		return all[:i]
	}
	return all
}
