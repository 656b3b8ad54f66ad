package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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

// statuses prints what the named objects say, and the controllers that were looked for.
func (p *page) statuses(r *diagnose.Report) {
	if len(r.Targets) == 0 || len(r.Statuses)+len(r.Controllers) == 0 {
		return
	}
	p.section()
	for _, s := range r.Statuses {
		p.wrap(nil, bold(s.Object.String()+":"), plain(s.Summary))
	}
	label := func(word string) []span { return []span{faint(fmt.Sprintf("%-12s", word))} }
	for i, c := range r.Controllers {
		var of string
		if slices.ContainsFunc(r.Controllers[:i], func(shown diagnose.ControllerStatus) bool {
			return shown.Workload == c.Workload && c.Workload.Name != ""
		}) {
			continue
		}
		if slices.ContainsFunc(r.Controllers, func(other diagnose.ControllerStatus) bool {
			return other.For != c.For && (other.Workload != c.Workload || c.Workload.Name == "")
		}) ||
			len(r.Controllers) == 1 && r.Targets[0].Kind != c.For.Kind {
			of = "(for " + c.For.Kind + ")"
		}
		if i > 0 && r.Controllers[i-1].For == c.For {
			of = "(equally likely)"
		}
		if c.Workload.Name == "" {
			p.wrap(label("Controller:"), yellow(map[string]string{"missing": "none was found", "unknown": "could not be looked for"}[c.State]), plain(of))
			continue
		}
		p.wrap(label("Controller:"), plain(locate(c.Workload)+","), stateSpan(c), plain(of))
		p.wrap(label("Signs:"), faint(c.Basis))
	}
}
