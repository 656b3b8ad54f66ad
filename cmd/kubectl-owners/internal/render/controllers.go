package render

import (
	"cmp"
	"io"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

func stateSpan(c diagnose.ControllerStatus) span {
	words := cmp.Or(c.Detail, c.State)
	return cmp.Or(map[string]span{"running": green(words), "down": red(words)}[c.State], yellow(words))
}

// Controllers prints one line for each kind and workload.
func Controllers(w io.Writer, clean Report, style Style) error {
	r := clean.Value()
	p := newPage(w, style)
	groups, kinds := p.fold(r.Findings), map[diagnose.Kind]int{}
	missing := 0
	for _, c := range r.Controllers {
		if kinds[c.For]++; c.State == "missing" {
			missing++
		}
	}
	if len(kinds) == 0 {
		p.wrap(nil, yellow("No custom kind was found."))
	} else {
		p.verdict(r, groups, "in the controllers of "+text.Count(len(kinds), "kind"))
	}
	if missing > 0 {
		p.wrap(nil, yellow("No workload was found for "+text.Count(missing, "kind")+". Such a kind may need none, or its controller may run outside the cluster."))
	}
	p.notes(r.Notes)
	var rows []row
	for _, c := range r.Controllers {
		kind, name := c.For.Kind, "-"
		if c.Workload.Name != "" {
			name = c.Workload.Namespace + "/" + c.Workload.Name
		}
		if strings.HasPrefix(c.Basis, "a guess") {
			name += " (guess)"
		}
		if p.Wide {
			rows = append(rows, row{cells(plain(kind+"."+c.For.Group), plain(cmp.Or(locate(c.Workload), "-")), stateSpan(c), plain(cmp.Or(c.ServiceAccount, "-"))), c.Basis})
		} else {
			c.Detail = ""
			rows = append(rows, row{cells: cells(plain(kind), plain(name), stateSpan(c))})
		}
	}
	titles := []string{"KIND", "CONTROLLER", "STATE"}
	if p.Wide {
		titles = append(titles, "ACCOUNT", "FOUND BECAUSE")
	}
	if len(rows) > 0 {
		p.section()
		p.table(p.withHeader(rows, titles...))
	}
	p.findings(groups)
	p.unchecked(r.Unchecked)
	return p.flush()
}
