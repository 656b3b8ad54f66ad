package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// loggedMapping tells the causes of "no matches for kind" apart by what is served.
func (p *pass) loggedMapping(ctx context.Context, c *logscan.Clue) {
	m := p.mappingOf(c)
	written := strings.TrimSpace(cmp.Or(c.APIVersion, c.Group) + " " + cmp.Or(c.TypeKind, c.Resource))
	f := Finding{Object: Object{APIVersion: c.APIVersion, Kind: cmp.Or(c.TypeKind, c.Group, c.APIVersion)}, Summary: written + " cannot be mapped"}
	switch c.Kind {
	case logscan.AdmissionUnmapped:
		f.Consequences.Admission = "refuses each blocking reference to it"
	case logscan.CollectorUnmapped:
		f.Consequences.Collector = "never collects an object that refers to it (frozen)"
	default:
		f.Consequences.Controller = "cannot watch, read or write it"
	}
	sweep := p.next("Find the objects that already carry such a reference.", "diagnose", "-A")
	correct := func(rule, message string) {
		t := m.Types[0]
		f.Rule, f.Message = rule, message
		f.Remedies = []Remedy{{Summary: fmt.Sprintf("Have the controller use apiVersion %s and kind %s.", t.APIVersion(), t.Kind), Risk: Safe}, sweep}
	}
	if !p.Catalog.Complete {
		f.Basis = inferred
	}
	switch {
	case m.Fit == kinds.Unreachable:
		p.reportDeadAPI(ctx, m.Written.GroupVersion(), written+" cannot be mapped")
		return
	case m.Fit == kinds.WrongGroup:
		correct(ownerWrongGroup, p.wrongGroup(m))
	case m.Fit == kinds.WrongVersion:
		correct(ownerVersionUnserved, unserved(m))
	case m.Fit == kinds.Misspelled:
		correct(ownerKindMisspelled, fmt.Sprintf("there is no kind %q; it is spelled %s", text.Clip(c.TypeKind), m.Types[0].Kind))
	case m.Fit == kinds.NoSuchKind && !p.Catalog.Complete:
		f.Rule, f.Message = ownerWrongGroup, fmt.Sprintf("the core group has no kind %s, so its group was probably left out of the apiVersion", c.TypeKind)
		f.Remedies = []Remedy{{Summary: "Find the kind's group, and have the controller use it.", Command: p.kubectl("api-resources"), Risk: Safe}, sweep}
	case m.Fit == kinds.NoSuchKind:
		f.Rule, f.Message = ownerKindUnknown, fmt.Sprintf("%s is not served, and no group has such a kind: its CRD is not installed", written)
		f.Remedies = []Remedy{sweep, {Summary: "Install the CRD. The collector then deletes objects that still refer to owners of that kind.", Risk: Deletes}}
	case m.Maps() && (p.Catalog.Complete || !kinds.Builtin().HasGroup(m.Written.Group)):
		p.loggedStaleMapper(ctx, c, m.Types[0], f.Consequences)
		return
	default:
		f.Rule, f.Basis = kindUnmapped, logged
		f.Message = written + " was not known: most likely its CRD is missing or newer than the controller, or that version is not served"
		f.Remedies = []Remedy{
			{Summary: "Give this log to diagnose again with the cluster, without --local.", Risk: Safe},
			{Summary: "Or see what the group serves.", Command: p.kubectl("api-resources", "--api-group="+m.Written.Group), Risk: Safe},
		}
	}
	p.add(f)
}

// mappingOf also maps the messages that name no kind, or no version.
func (p *pass) mappingOf(c *logscan.Clue) kinds.Mapping {
	gvk := schema.FromAPIVersionAndKind(c.APIVersion, c.TypeKind)
	gvk.Group = cmp.Or(c.Group, gvk.Group)
	for _, t := range p.Catalog.Types {
		if t.Group == gvk.Group && (t.Kind == gvk.Kind || gvk.Kind == "" && (c.Resource == "" || c.Resource == t.Resource)) {
			gvk.Kind, gvk.Version = t.Kind, cmp.Or(gvk.Version, t.Version)
		}
	}
	return p.Catalog.Map(gvk.Group+"/"+cmp.Or(gvk.Version, "v1"), gvk.Kind)
}

func (p *pass) loggedStaleMapper(ctx context.Context, c *logscan.Clue, t *kinds.Type, consequences Consequences) {
	f, stale, err := p.staleMapper(ctx, t)
	served := fmt.Sprintf("%s %s is served", t.APIVersion(), t.Kind)
	switch {
	case c.Kind != logscan.Unmapped:
		f.Basis, f.Consequences, f.Summary = inferred, consequences, "the control plane's RESTMapper did not know "+t.Kind
		f.Message = served + ", so the mapper was behind; it catches up within 30 seconds of a new CRD"
		f.Remedies = []Remedy{{Summary: "Retry. If the error does not come again, it no longer holds. Install CRDs some time before they are used.", Risk: Safe}}
	case stale:
		f.Message = served + "; " + f.Message
	case err == nil:
		p.over(f, served+", and the controller's containers all started after its CRD was created")
		return
	default:
		f.Basis = inferred
		f.Message = fmt.Sprintf("%s now, so the controller's mapper is stale, or the line is older than the CRD (%s)", served, source.Reason(err))
	}
	p.add(f)
}
