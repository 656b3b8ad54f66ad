package logs

import (
	"cmp"
	"context"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Reconciled is the object that an error is about.
type Reconciled struct {
	Place  analysis.Place
	Type   *kinds.Type
	Status *status.Status
	// Account is the user that its controller runs as, or "".
	Account string
}

// Check holds the known errors in a message against the cluster. It returns nil if the message has none.
func (r Reconciled) Check(ctx context.Context, p *analysis.Pass, message string) (findings []analysis.Finding) {
	o := r.Place.Object
	for _, c := range logscan.Parse(message) {
		c.Reconciled, c.User = logscan.Subject{Group: r.Type.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}, cmp.Or(c.User, r.Account)
		isRefusal := c.Kind == logscan.Refused || c.Kind == logscan.WatchRefused
		for _, f := range Explain(ctx, p, c) {
			if isRefusal && r.Account != "" && c.User != r.Account && f.Basis != analysis.Resolved {
				f = r.impersonated(ctx, p, f, c.User)
			}
			findings = append(findings, f)
		}
	}
	return findings
}
