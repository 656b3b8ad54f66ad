package logs

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// unmapped tells the causes of "no matches for kind" apart by what is served.
func unmapped(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	m, complete := mappingOf(p.Graph.Catalog, c), p.Graph.Catalog.Complete
	written := strings.TrimSpace(cmp.Or(c.APIVersion, c.Group) + " " + cmp.Or(c.TypeKind, c.Resource))
	f := analysis.Finding{Place: analysis.Place{Object: analysis.Object{APIVersion: c.APIVersion, Kind: cmp.Or(c.TypeKind, c.Group, c.APIVersion)}}}
	switch c.Kind {
	case logscan.AdmissionUnmapped:
		f.Summary, f.Admission = "admission does not know "+written, analysis.Does("refuses each blocking reference to it")
	case logscan.CollectorUnmapped:
		f.Summary, f.Collector = "the garbage collector does not know "+written, analysis.Does("never deletes an object that has such an owner")
	default:
		f.Summary, f.Controller = "the controller cannot use "+written, analysis.AsUsual("cannot watch, read or write it")
	}
	find := sweep("Find the objects that already have such an owner reference.")
	correct := func(rule analysis.Rule, message string) {
		f.Rule, f.Message = rule, message
		f.Remedies = []analysis.Remedy{analysis.CodeChange(fmt.Sprintf("Make the controller use apiVersion %s and kind %s.", m.Types[0].APIVersion(), m.Types[0].Kind), ""), find}
	}
	if !complete {
		f.Basis = analysis.Inferred
	}
	switch {
	case m.Fit == kinds.Unreachable:
		return availability.API(ctx, p, m.Written.GroupVersion(), f.Summary)
	case m.Fit == kinds.WrongGroup:
		correct(analysis.OwnerWrongGroup, references.WrongGroup(p, m))
	case m.Fit == kinds.WrongVersion:
		correct(analysis.OwnerVersionUnserved, fmt.Sprintf("version %s is not served. %s", text.Clip(m.Written.Version), references.ServedAs(m.Types[0])))
		if c.Kind == logscan.Unmapped && m.Types[0].Custom() && version.CompareKubeAwareVersionStrings(m.Written.Version, m.Types[0].Version) > 0 {
			f.Message = "the CRD is older than the controller: " + f.Message
			f.Remedies = []analysis.Remedy{analysis.Advice("match the CRD", status.ApplyCRDs)}
		}
	case m.Fit == kinds.Misspelled:
		correct(analysis.OwnerKindMisspelled, fmt.Sprintf("the kind is spelled %s, not %q", m.Types[0].Kind, text.Clip(c.TypeKind)))
	case m.Fit == kinds.NoSuchKind && !complete:
		f.Rule, f.Message = analysis.OwnerWrongGroup, fmt.Sprintf("the core group has no kind %s, so the apiVersion probably lacks its group", c.TypeKind)
		f.Remedies = []analysis.Remedy{analysis.LookFurther("Find the kind's group, and make the controller use it.", "api-resources"), find}
	case m.Fit == kinds.NoSuchKind:
		f.Rule, f.Message = analysis.OwnerKindUnknown, fmt.Sprintf("no API group has %s, so its CRD is not installed", written)
		f.Remedies = []analysis.Remedy{find, {Title: "install the CRD", Risk: analysis.Deletes,
			Summary: "Install the CRD. The garbage collector then DELETES objects that still name an owner of that kind."}}
	case m.Maps() && (complete || m.Types[0].Custom()):
		return staleMapper(ctx, p, c, m.Types[0], f)
	default:
		f.Rule, f.Basis = analysis.KindUnmapped, analysis.Logged
		f.Message = "the CRD of " + written + " is probably missing or newer than the controller, or that version is not served"
		f.Remedies = []analysis.Remedy{
			analysis.Advice("look further", "Run diagnose on this log again with the cluster, without --local."),
			analysis.LookFurther("See what the group serves.", "api-resources", "--api-group="+m.Written.Group),
		}
	}
	return f
}

// mappingOf also maps the messages that name no kind, or no version.
func mappingOf(catalog *kinds.Catalog, c *logscan.Clue) kinds.Mapping {
	gvk := schema.FromAPIVersionAndKind(c.APIVersion, c.TypeKind)
	gvk.Group = cmp.Or(c.Group, gvk.Group)
	for _, t := range catalog.Types {
		if t.Group == gvk.Group && (t.Kind == gvk.Kind || gvk.Kind == "" && (c.Resource == "" || c.Resource == t.Resource)) {
			gvk.Kind, gvk.Version = t.Kind, cmp.Or(gvk.Version, t.Version)
		}
	}
	return catalog.Map(gvk.Group+"/"+cmp.Or(gvk.Version, "v1"), gvk.Kind)
}

// staleMapper explains why a kind that is served did not map. logged has the summary and the effects.
func staleMapper(ctx context.Context, p *analysis.Pass, c *logscan.Clue, t *kinds.Type, logged analysis.Finding) analysis.Finding {
	f, stale, err := controller.StaleMapper(ctx, p, analysis.Optional, t)
	served := fmt.Sprintf("%s %s is served", t.APIVersion(), t.Kind)
	switch {
	case c.Kind != logscan.Unmapped:
		logged.Rule, logged.Place, logged.Basis = f.Rule, f.Place, analysis.Inferred
		logged.Message = served + ", so the control plane had not learned it yet. That takes up to 30 seconds after a CRD is created"
		logged.Remedies = []analysis.Remedy{analysis.Advice("retry", "Retry. If the error does not return, it no longer applies. Install CRDs some time before you use them.")}
		return logged
	case c.Dynamic || p.StaticMapper != nil && !*p.StaticMapper:
		return resolved(f, served+" now, and a dynamic mapper learns a new kind by itself")
	case stale:
	case err == nil:
		return resolved(f, served+", and the controller's containers all started after its CRD was created")
	default:
		f.Basis = analysis.Inferred
		f.Message = fmt.Sprintf("%s now, so either the mapper is stale or the line is older than the CRD. %s", served, text.Sentence(source.Reason(err)))
	}
	return f
}
