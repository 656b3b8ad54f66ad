package logs

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var (
	goField  = regexp.MustCompile(`cannot unmarshal (\w+)[^"]*? into Go struct field (\S+) of type (\S+)`)
	badValue = regexp.MustCompile(`(?:duration|parsing time) \\*"([^"\\]+)`)
	// quantity is what resource.ParseQuantity takes.
	quantity = regexp.MustCompile(`^[+-]?[\d.]+([eE][+-]?\d+|[numkMGTPE]|[KMGTPE]i)?$`)
)

// goKind returns the kind of a Go type such as *v1.Widget.
func goKind(goType string) string { return goType[strings.LastIndexByte(goType, '.')+1:] }

// undecodable looks for the object that keeps its whole kind from being listed.
func undecodable(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	kind := goKind(c.TypeKind)
	_, cause, _ := strings.Cut(c.Text, "ailed to list "+c.TypeKind+": ") // The first letter may be a capital.
	f := analysis.Finding{
		Rule: analysis.InformerStuck, Place: analysis.Place{Object: analysis.Object{Kind: kind}}, Key: kind, Basis: analysis.Logged,
		Summary: "the controller cannot list " + kind, Message: "one object does not fit its Go type: " + text.Quote(cmp.Or(cause, c.Text)),
		Controller: analysis.Does("never syncs its cache, so it reconciles no object"),
		Remedies: []analysis.Remedy{
			analysis.Advice("correct the object", "Correct that field of the object."),
			analysis.CodeChange("Give the field a type in the CRD's schema, so that the API server refuses such a value.", ""),
		},
	}
	misfits := misfitTest(c.Text)
	var objects []*object.Object
	for _, t := range p.Graph.Catalog.Types { // A Go type does not name its API group.
		if t.Kind == kind && t.Custom() && misfits != nil {
			listing, _ := p.Read.List(ctx, analysis.Need{Rule: analysis.InformerStuck, What: "which " + kind + " does not decode"}, source.Selection{Type: t, Depth: object.Summary})
			objects = append(objects, listing.Objects...)
		}
	}
	var culprits []string
	for _, o := range objects {
		fields := slices.AppendSeq(slices.Collect(o.Fields("spec")), o.Fields("status"))
		if i := slices.IndexFunc(fields, misfits); i >= 0 {
			if culprits == nil {
				f.Place, f.Basis = analysis.At(o), analysis.Proved
			}
			culprits = append(culprits, strings.TrimSuffix(fmt.Sprintf("%s of %s in namespace %s", text.Clip(fields[i].Path()), o, o.Namespace), " in namespace "))
		}
	}
	if culprits != nil {
		f.Message = fmt.Sprintf("%s does not fit its Go type. The error is %s", text.List(culprits, 3), text.Quote(cmp.Or(cause, c.Text)))
	}
	return f
}

// misfitTest returns a test for the fields that would give a decoder's error, or nil.
func misfitTest(message string) func(object.Field) bool {
	if m := badValue.FindStringSubmatch(message); m != nil {
		return func(f object.Field) bool { return f.Value == m[1] }
	}
	if strings.Contains(message, "quantit") {
		return func(f object.Field) bool {
			return (slices.Contains([]string{"cpu", "memory", "storage"}, f.Name) || strings.HasSuffix(strings.ToLower(f.Name), "size")) && !quantity.MatchString(f.Value)
		}
	}
	m := goField.FindStringSubmatch(message)
	if m == nil {
		return nil
	}
	// The path starts with the name of a Go struct, and leaves out the indexes of lists and embedded structs' names.
	steps := slices.DeleteFunc(strings.Split(m[2], ".")[1:], func(step string) bool { return step == "items" || step == "" || unicode.IsUpper(rune(step[0])) })
	wanted, indexes := "."+strings.Join(steps, "."), regexp.MustCompile(`\.\d+\b`)
	return func(f object.Field) bool {
		at := "." + f.Path()
		plain := indexes.ReplaceAllString(at, "")
		switch m[1] {
		case "object":
			return strings.Contains(plain, wanted+".")
		case "array":
			return strings.Contains(at, wanted+".0")
		case "number":
			_, err := strconv.ParseInt(f.Value, 10, 32)
			return strings.HasSuffix(plain, wanted) && f.Kind == '0' && (err != nil || !strings.Contains(m[3], "int"))
		}
		fits := m[1] == "string" && f.Kind == '"' || m[1] == "bool" && (f.Kind == 't' || f.Kind == 'f')
		return fits && (strings.HasSuffix(plain, wanted) || strings.HasSuffix(path.Dir(strings.ReplaceAll(plain, ".", "/")), strings.ReplaceAll(wanted, ".", "/")))
	}
}

func unsynced(c *logscan.Clue) analysis.Finding {
	kind := goKind(c.TypeKind)
	return analysis.Finding{
		Rule: analysis.InformerStuck, Place: analysis.Place{Object: analysis.Object{Kind: cmp.Or(kind, c.Reconciled.Kind)}}, Key: kind, Basis: analysis.Logged,
		Summary: "a cache of the controller does not sync", Message: text.Quote(c.Text),
		Remedies: []analysis.Remedy{analysis.Advice("find the list error", `Look for "failed to list" earlier in the log. `+
			"The usual causes are a missing CRD, a missing list or watch permission, and a list that takes longer than CacheSyncTimeout.")},
	}
}

func emptyRequest(c *logscan.Clue) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.RequestEmpty, Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller gets a request with no name",
		Message:    "a map function probably returns an empty request, or a slice that was made with a length and then appended to",
		Controller: analysis.Does("fails, and retries that request without end"),
		Remedies:   []analysis.Remedy{analysis.CodeChange("Return no request where there is no object to reconcile.", "if name == \"\" {\n\treturn nil\n}")},
	}
}

// unlisted is for a list of a type that the server does not have, or not at that version.
func unlisted(p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	version, kind, _ := strings.Cut(strings.TrimPrefix(c.TypeKind, "*"), ".")
	typ := kind
	if gv, err := schema.ParseGroupVersion(c.APIVersion); c.APIVersion != "" && err == nil { // A reflector of unstructured objects.
		version, kind = gv.Version, cmp.Or(c.TypeKind, c.Resource)
		typ = strings.TrimSuffix(kind+"."+gv.Group, ".")
	}
	f := analysis.Finding{
		Rule: analysis.InformerStuck, Place: analysis.Place{Object: analysis.Object{Kind: kind}}, Key: kind, Summary: "the controller cannot list " + kind,
		Message: "the API server does not serve that kind. Its CRD is not installed", Controller: analysis.Does("never syncs its cache, so it reconciles no object"),
		Remedies: []analysis.Remedy{analysis.Advice("install the CRDs", "Apply the CRDs that belong to this release of the operator. Helm does not add CRDs in an upgrade.")},
	}
	switch t, err := p.Graph.Catalog.Parse(typ); {
	case err != nil && !p.Graph.Catalog.Complete:
		f.Basis, f.Message = analysis.Logged, "the API server does not serve that kind. Its CRD is probably not installed"
	case err != nil:
	case slices.Contains(t.Versions, version):
		return resolved(f, fmt.Sprintf("%s %s is served now", t.APIVersion(), kind))
	default:
		f.Message = fmt.Sprintf("it seems to ask for version %s, which is not served. %s", text.Clip(version), references.ServedAs(t))
		f.Basis, f.Remedies = analysis.Inferred, []analysis.Remedy{analysis.Advice("match the versions", "Use a release of the operator, and CRDs, that have the same version of this API.")}
	}
	return f
}

func uncachedNamespace(c *logscan.Clue) analysis.Finding {
	return analysis.Finding{
		Rule: analysis.CacheFiltered, Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller reads from a namespace that it does not watch",
		Message: "its cache holds only some namespaces. The error is " + text.Quote(c.Text),
		Remedies: []analysis.Remedy{
			analysis.Advice("watch the namespace", "Add that namespace to those that the controller watches, or remove what refers to it."),
			analysis.CodeChange("Read such objects past the cache.", "mgr.GetAPIReader().Get(ctx, key, &object)"),
		},
	}
}
