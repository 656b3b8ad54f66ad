package logs

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Reconciled is the object that an error is about.
type Reconciled struct {
	Place analysis.Place
	// Type and Status are nil if they are not known.
	Type   *kinds.Type
	Status *status.Status
	// Account is the user that its controller runs as, or "".
	Account string
}

var (
	gaveUp = regexp.MustCompile(`(?i)exhausted retries|retries (are |were )?exhausted|dropping .* (out of|from) the queue|max(imum)? (number of )?retries`)
	// unservedWrite is a 404 as older clients and servers word it.
	unservedWrite = regexp.MustCompile(`(?i)status.*could not find the requested resource|could not find the requested resource \((put|patch) `)
)

// Explain names the cause of the object's errors, which come latest first. The most specific wins.
func (r Reconciled) Explain(ctx context.Context, p *analysis.Pass, errs []workload.Evidence) []analysis.Finding {
	var cleared []analysis.Finding
	var unknown []workload.Evidence
	for _, e := range errs {
		findings := r.specific(ctx, p, e)
		for i := range findings {
			if findings[i] = e.On(findings[i]); findings[i].Basis == analysis.Resolved && cleared == nil {
				cleared = findings[i : i+1]
			}
		}
		if slices.ContainsFunc(findings, func(f analysis.Finding) bool { return f.Basis != analysis.Resolved }) {
			return findings
		} else if findings == nil {
			unknown = append(unknown, e)
		}
	}
	if unknown != nil {
		return one(r.failing(ctx, p, unknown))
	}
	if cleared != nil && cleared[0].Remedies == nil {
		cleared[0].Remedies = []analysis.Remedy{r.Touch("The controller may wait up to 17 minutes before it retries.")}
	}
	return cleared
}

func (r Reconciled) specific(ctx context.Context, p *analysis.Pass, e workload.Evidence) (findings []analysis.Finding) {
	for _, c := range logscan.Parse(e.Text) {
		o := r.Place.Object
		c.Reconciled, c.User = logscan.Subject{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}, cmp.Or(c.User, r.Account)
		if r.Type != nil {
			c.Reconciled.Group = r.Type.Group
		}
		for _, f := range Explain(ctx, p, c) {
			if refused := c.Kind == logscan.Refused || c.Kind == logscan.WatchRefused; refused && r.Account != "" && c.User != r.Account && f.Basis != analysis.Resolved {
				f = r.impersonated(ctx, p, f, c.User)
			}
			findings = append(findings, f)
		}
	}
	if t := r.Type; findings == nil && t != nil && t.Custom() && !t.Inferred && !t.HasStatus() && unservedWrite.MatchString(e.Text) {
		return one(statusNotServed(p, r))
	}
	if findings != nil || r.Status == nil {
		return findings
	}
	switch m := status.Mentioned(ctx, p, e.Text, r.Place.Object.Namespace); {
	case m.Object == nil:
	case m.NotFound && m.Object.UID == r.Status.UID && !m.Type.HasStatus() && !m.Type.Inferred && m.Type.Custom() && m.Spelled != m.Type.Kind+"."+m.Type.Group:
		return one(statusNotServed(p, r))
	case !m.NotFound && (e.Count == 0 || e.Count >= 3) && !m.Object.Terminating() && !strings.Contains(e.Text, "being deleted") && status.Advise(e.Text).Remedies == nil:
		return one(r.cacheFiltered(m.Object))
	}
	return nil
}

func statusNotServed(p *analysis.Pass, r Reconciled) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.StatusNotServed, Place: r.Place, Key: r.Type.String(), Basis: analysis.Inferred,
		Summary: "the controller cannot write the status of " + r.Place.Object.String(),
		Message: fmt.Sprintf(`the CRD %s has no status subresource. A write to it gets "not found", although the object exists`, r.Type),
		Remedies: []analysis.Remedy{
			analysis.LookFurther("Apply the CRD that belongs to this release of the operator. Helm does not upgrade CRDs. Each served version needs subresources.status.",
				"get", action.Target{Type: p.Read.Type(kinds.CRD).Arg(), Name: r.Type.String()}.Args()[0], "-o", "yaml"),
			analysis.CodeChange("If you write the operator, add this marker to the type, and run `make manifests`.", "// +kubebuilder:subresource:status"),
		},
	}
}

func (r Reconciled) cacheFiltered(existing *object.Object) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.CacheFiltered, Place: r.Place, Key: fmt.Sprint(source.KeyOf(existing)), Basis: analysis.Inferred, Cause: existing.Type.String(),
		Summary: r.Place.Object.String() + " is not reconciled",
		Message: fmt.Sprintf("the controller keeps creating %s, which exists. Its cache probably holds only objects with some label, or of some namespaces", existing),
		Remedies: []analysis.Remedy{
			analysis.Advice("add the label", fmt.Sprintf("Give %s the label that the cache selects, as set in cache.Options. Make the controller set it too.", existing)),
			analysis.CodeChange("Read this type past the cache. If the controller creates without a Get, use controllerutil.CreateOrPatch.",
				fmt.Sprintf("client.CacheOptions{DisableFor: []client.Object{\n\t&%s{},\n}}", existing.Type.Kind)),
		},
	}
	if !slices.ContainsFunc(existing.Refs, func(ref *object.Ref) bool { return ref.UID == r.Status.UID }) {
		f.Message += ". The existing object does not have it as an owner, so something else may have created it"
	}
	return f
}

// failing quotes an error that no rule knows.
func (r Reconciled) failing(ctx context.Context, p *analysis.Pass, errs []workload.Evidence) analysis.Finding {
	e, name := errs[0], r.name()
	for _, other := range errs[1:] {
		if other.Where != "" && !strings.Contains(e.Where, other.Where) && sameError(e.Text, other.Text) {
			e.Where, e.Count = strings.TrimPrefix(e.Where+"; "+other.Where, "; "), max(e.Count, other.Count)
		}
	}
	f := e.On(analysis.Finding{
		Rule: analysis.ReconcileFailing, Place: r.Place, Key: Key(r.Place.Object), Summary: name + " fails to reconcile", Message: text.Quote(e.Text),
		Remedies: []analysis.Remedy{analysis.Advice("fix the error", "Fix what the error names. The controller then retries by itself.")},
	})
	if f.Cause = strings.ReplaceAll(e.Text, r.Place.Object.Name, ""); r.Status == nil {
		f.Basis = analysis.Logged
	}
	quoted := []string{e.Text}
	for _, other := range errs[1:] {
		if len(quoted) < 3 && !slices.ContainsFunc(quoted, func(said string) bool { return sameError(said, other.Text) }) {
			f.Message += fmt.Sprintf(". Also, %s has %s", cmp.Or(other.Where, "the log"), text.Quote(other.Text))
			quoted = append(quoted, other.Text)
		}
	}
	if gaveUp.MatchString(e.Text) {
		f.Rule, f.Summary = analysis.NotReconciled, name+" is no longer retried"
		f.Message = "the controller makes no more retries until the object changes. It says " + f.Message
		f.Remedies = []analysis.Remedy{r.Touch("Fix the error that came before it in the log.")}
	}
	if strings.Contains(e.Text, "terminal error: ") {
		f.Remedies = []analysis.Remedy{r.Touch("Fix what the error names. The controller does not retry a terminal error.")}
	}
	for i, said := range quoted { // The error before it in a log may be about another object.
		if advice := status.Advise(said); advice.Remedies != nil && (i == 0 || !advice.Deletes() || strings.Contains(said, `"`+r.Place.Object.Name)) {
			return advice.On(f)
		}
	}
	if m := status.Mentioned(ctx, p, strings.Join(quoted, "\n"), r.Place.Object.Namespace); m.Type != nil && m.NotFound {
		if f.Message += ". " + m.Existence(ctx, p); m.Object != nil {
			f.Remedies = []analysis.Remedy{r.Touch("See whether the error returns.")}
		} else if m.Absent() {
			f.Remedies = []analysis.Remedy{analysis.Advice("create what it needs", fmt.Sprintf("Create %s, or correct the name in the spec.", m))}
		}
	}
	return f
}

// sameError reports whether two messages wrap one error. Each caller puts its own words in front.
func sameError(a, b string) bool {
	end := func(s string) string { return s[max(len(s)-45, 0):] }
	return strings.Contains(a, end(b)) || strings.Contains(b, end(a))
}

func (r Reconciled) name() string {
	if r.Place.Object.Kind == "" {
		return "the object " + r.Place.Object.String()
	}
	return r.Place.Object.String()
}

// Key is equal on the findings of a rule about one object, however it was named.
func Key(o analysis.Object) string { return o.Kind + "/" + o.Namespace + "/" + o.Name }

// Touch returns the remedy that gives the controller a new event. first is a sentence to go before it.
func (r Reconciled) Touch(first string) analysis.Remedy {
	return analysis.Advice("trigger a reconcile", fmt.Sprintf("%s To trigger a reconcile, change an annotation or the spec of %s, or restart the controller.",
		first, r.name()))
}

// StopTheLoop is the remedy for a controller that triggers itself.
var StopTheLoop = analysis.CodeChange("Write only when something has changed. Put no time or random value into a status or a dependent, "+
	"and compare only the fields that you set, because the API server adds defaults.", "")

// Loop returns the finding for a run of reconciles.
func (r Reconciled) Loop(log *workload.Log, loop logscan.Loop) analysis.Finding {
	f := log.Cite(loop.Line).On(analysis.Finding{
		Rule: analysis.ReconcileLoop, Place: r.Place, Key: Key(r.Place.Object), Basis: analysis.Logged, Cause: r.Place.Object.Kind,
		Summary: r.name() + " is reconciled without end", Remedies: []analysis.Remedy{StopTheLoop},
		Message: fmt.Sprintf("the log shows %d reconciles in %s", loop.Count, duration.HumanDuration(loop.Span)),
	})
	if loop.Trigger != "" {
		f.Message += ", triggered by changes of " + text.Clip(loop.Trigger)
	} else {
		f.Message += ". Each write of the controller probably triggers the next, or it requeues at once"
	}
	return f
}
