package render

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// longTable is the number of checks past which only those that did not pass are printed.
const longTable = 30

// Permissions returns the printer of an RBAC report. scope says where the writes were looked for.
func Permissions(scope string) Printer {
	return func(w io.Writer, clean Report, style Style) error {
		r := clean.Value()
		p := newPage(w, style)
		groups := p.fold(r.Findings)
		if len(r.Permissions)+len(groups) == 0 {
			p.wrap(nil, yellow(strings.TrimSpace("No permission was checked "+scope)+"."))
		} else {
			p.verdict(r, groups, strings.TrimSpace("in "+text.Count(len(r.Permissions), "check")+" "+scope))
		}
		p.wrap(nil, plain("OwnerReferencesPermissionEnforcement "+map[string]string{
			"on": "is on in this cluster.", "off": "is off in this cluster. These answers are for a cluster that has it on.",
			"unknown": "may be on or off. These answers are for a cluster that has it on.",
		}[r.Enforcement]))
		p.notes(r.Notes)
		p.permissions(r.Permissions)
		p.findings(groups)
		p.unchecked(r.Unchecked)
		return p.flush()
	}
}

func (p *page) permissions(all []diagnose.Permission) {
	if !p.Wide { // Few subjects have the wildcard, and none needs it.
		all = slices.DeleteFunc(slices.Clone(all), func(c diagnose.Permission) bool { return c.Result == "not-held" })
	}
	shown := all
	if len(all) > longTable && !p.Wide {
		shown = slices.DeleteFunc(slices.Clone(all), func(c diagnose.Permission) bool { return c.Result == "allowed" })
	}
	var subjects []string
	for _, c := range shown {
		if !slices.Contains(subjects, c.Subject) {
			subjects = append(subjects, c.Subject)
		}
	}
	for _, subject := range subjects {
		var rows []row
		for _, c := range shown {
			if c.Subject == subject {
				rows = append(rows, row{p.permissionRow(c), strings.TrimSuffix(c.Why+" in "+text.Clip(c.APIVersion), " in ")})
			}
		}
		p.section()
		p.line(faint("As "), plain(subject), faint(":"))
		header := []string{"RESULT", "VERB", "RESOURCE", "NAME", "NAMESPACE"}
		if p.Wide {
			header = append(header, "GROUP")
		}
		p.table(p.withHeader(rows, append(header, "WHY")...))
	}
	if hidden := len(all) - len(shown); hidden > 0 {
		p.line(faint(text.Count(hidden, "more check") + " passed; -o wide lists them."))
	}
}

func (p *page) permissionRow(c diagnose.Permission) []cell {
	result := map[string]span{"allowed": green("allowed"), "denied": red("denied"), "unchecked": yellow("unchecked"), "not-held": faint("not held")}[c.Result]
	verb, resource, name, namespace := c.Verb, c.Resource, cmp.Or(c.Name, "(any)"), cmp.Or(c.Namespace, "(cluster)")
	if c.Check == "mapping" {
		verb, resource, name, namespace = "-", c.Kind, "-", "-"
	}
	row := cells(result, plain(verb), plain(text.Clip(resource)), plain(text.Clip(name)), plain(namespace))
	if p.Wide {
		row = append(row, cell{plain(text.Clip(cmp.Or(c.Group, c.APIVersion, "core")))})
	}
	return row
}

// Grants prints the roles and bindings that fix the report's findings, as one manifest.
func Grants(w io.Writer, clean Report) error {
	r := clean.Value()
	var manifests []string
	for _, f := range r.Findings {
		for _, remedy := range f.Remedies {
			if remedy.Manifest != "" && !slices.Contains(manifests, remedy.Manifest) {
				manifests = append(manifests, remedy.Manifest)
			}
		}
	}
	_, err := io.WriteString(w, cmp.Or(strings.Join(manifests, ""), "# No permission was found to be missing.\n"))
	return err
}
