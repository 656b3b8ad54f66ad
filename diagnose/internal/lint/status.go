package lint

import (
	"fmt"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
)

// statuses reports a write to a status subresource that a shipped CRD does not serve.
func (c *check) statuses() {
	type fault struct {
		kind *gosource.Kind
		file string
	}
	seen := map[fault]bool{}
	for _, call := range c.Calls {
		if call.Subresource != "status" || !call.Live || !call.Kind.Own {
			continue
		}
		for _, crd := range c.CRDs {
			if crd.GroupKind != call.Kind.GroupKind || crd.HasStatus() || seen[fault{call.Kind, crd.File}] {
				continue
			}
			seen[fault{call.Kind, crd.File}] = true
			c.report(call.Site, call.Kind, analysis.Finding{
				Rule:       analysis.StatusNotServed,
				Summary:    "The operator cannot write the status of " + a(call.Kind),
				Identity:   crd.File,
				Cause:      call.Kind.String(),
				Message:    fmt.Sprintf("the CRD at %s has no status subresource", c.where(gosource.Position{File: crd.File, Line: crd.Line})),
				Controller: analysis.Does(`gets "not found", although the object exists`),
				Remedies: change(
					"// +kubebuilder:subresource:status",
					"Add this marker to the type, and run make manifests. Or add subresources.status to each version of the CRD.",
				),
			})
		}
	}
}
