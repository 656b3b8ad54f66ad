package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file holds an object against its CRD.

func schemaOf(s *subject) *object.Schema {
	if s.Definition == nil {
		return nil
	}
	return s.Definition.Schema.Root
}

// follow returns the schema of a field, or nil if the schema says nothing of it. dropped is whether the API server does not store it.
func follow(schema *object.Schema, f object.Field) (_ *object.Schema, dropped bool) {
	for step := range strings.SplitSeq(strings.TrimPrefix(f.Parent+"/"+f.Name, "/"), "/") {
		switch {
		case schema == nil:
			return nil, false
		case schema.Type == "array":
			schema = schema.Items
		case schema.Properties[step] == nil:
			return nil, len(schema.Properties) > 0 && !schema.KeepsUnknown
		default:
			schema = schema.Properties[step]
		}
	}
	return schema, false
}

// lackedFields returns the fields that the schema requires, and the stored object does not have.
func lackedFields(s *subject) (lacked []string) {
	for _, member := range []string{"spec", "status"} {
		parts, has := slices.Collect(s.Parts(member)), map[string]bool{}
		for _, f := range parts {
			steps := strings.Split(f.Parent+"/"+f.Name, "/")
			for i := range steps {
				has[strings.Join(steps[:i+1], "/")] = true
			}
		}
		for _, f := range parts {
			schema, _ := follow(schemaOf(s), f)
			for i := 0; f.Kind == '{' && schema != nil && i < len(schema.Required); i++ {
				name := schema.Required[i]
				mayBeEmptyList := schema.Properties[name] != nil && schema.Properties[name].Type == "array"
				if !has[f.Parent+"/"+f.Name+"/"+name] && !mayBeEmptyList {
					lacked = append(lacked, text.Clip(f.Path()+"."+name))
				}
			}
		}
	}
	return lacked
}

// storedAgainstSchema is for an object that was valid when it was stored. Each update must pass the schema of today.
func storedAgainstSchema(_ *evidence.Case, s *subject) []hypothesis {
	errs, lacked := s.Errors(), lackedFields(s)
	refused := slices.IndexFunc(errs, func(f *fact) bool {
		return slices.ContainsFunc(lacked, func(field string) bool { return strings.Contains(f.Quote.String(), field) })
	})
	if refused < 0 {
		return nil
	}
	h := seenIn(about(s, analysis.ReconcileFailing, "the API server refuses each update of "+s.String()), errs[refused])
	h.Key, h.Identity, h.Basis, h.Explains, h.Replaces = h.Key+" schema", "schema", analysis.Proved, errs, true
	h.Message = fmt.Sprintf("the stored object lacks %s, which its CRD now requires", text.List(lacked, 3))
	if s.Definition.ChangedBy != "" {
		h.For = append(h.For, changeOfCRD(s.Definition))
	}
	h.Remedies = []analysis.Remedy{
		analysis.Advice("add the fields", "Add those fields to the stored object with one patch, using --subresource=status for the status. "+
			"Or make them optional in the CRD. Applying the same CRD again does not help."),
	}
	return one(h)
}

func droppedFromStatus(_ *evidence.Case, s *subject) []hypothesis {
	if s.Controller == nil || s.Controller.Dropped == nil || !isAskedAbout(s) {
		return nil
	}
	line := s.Controller.Dropped
	h := seenIn(about(s, analysis.ReconcileFailing, "a field that the controller writes is not stored"), line)
	h.Key, h.Identity, h.Severity, h.Basis = h.Key+line.Field, line.Field, analysis.Warning, analysis.Logged
	h.Message = "the API server drops " + text.Clip(line.Field) + ", because the schema lacks it. The CRD is probably older than the operator"
	h.Remedies = []analysis.Remedy{analysis.Advice("match the CRD", status.ApplyCRDs)}
	if hasCurrentCRD(s) {
		h.Message = "the API server drops " + text.Clip(line.Field) + ", because the schema lacks it, although the CRD was applied with the operator"
		h.Remedies = []analysis.Remedy{analysis.CodeChange("Generate the CRD again from the operator's types, as with `make manifests`.", "")}
	}
	return one(h)
}

// droppedFromSpec holds what was last applied against what is stored. The API server drops what the schema lacks.
func droppedFromSpec(_ *evidence.Case, s *subject) []hypothesis {
	if !isAskedAbout(s) || schemaOf(s) == nil {
		return nil
	}
	var lost []string
	for f := range s.Applied("spec") {
		if _, dropped := follow(schemaOf(s), f); dropped && len(lost) < 10 {
			lost = append(lost, text.Clip(f.Path()))
		}
	}
	if lost == nil {
		return nil
	}
	h := inferred(s, analysis.ChangeNotApplied, "part of what was applied to "+s.String()+" is not stored")
	h.Basis, h.Identity, h.Key = analysis.Proved, "dropped", h.Key+" dropped"
	h.Message, h.For = fmt.Sprintf("the API server dropped %s, which the schema of its CRD lacks", text.List(lost, 3)), present(lastWrite(s, "spec"))
	h.Remedies = []analysis.Remedy{analysis.Advice("correct the field", "Correct the name or the indentation of that field. "+
		"If it belongs to a newer release, apply the CRDs of that release, and then the object again.")}
	return one(h)
}
