package render

import (
	"fmt"
	"io"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Reconcile returns the printer of an event's way through a controller.
func Reconcile(event string) Printer {
	return func(w io.Writer, clean Report, style Style) error {
		r := clean.Value()
		p := newPage(w, style)
		for _, target := range r.Targets {
			var keys []string
			for _, request := range r.Requests {
				keys = append(keys, request.String())
			}
			switch start := fmt.Sprintf("The %s event of %s sends ", event, target); {
			case keys != nil:
				p.wrap(nil, bold(start+text.Count(len(keys), "request")+": "+text.List(keys, 5)+"."))
			case len(r.Unchecked) > 0:
				p.wrap(nil, yellow(start+"no request, as far as could be checked."))
			default:
				p.wrap(nil, yellow(start+"no request."))
			}
		}
		groups := p.fold(r.Findings)
		if len(groups) > 0 && groups[0][0].Rule == "request-not-sent" { // The line above is its summary.
			p.wrap(nil, yellow(text.Sentence(text.FirstSentence(groups[0][0].Message))))
		} else if len(groups) > 0 {
			p.verdict(r, groups, "for this event")
		}
		p.notes(r.Notes)
		for i, step := range r.Steps {
			if i == 0 || step.Source != r.Steps[i-1].Source || step.Controller != r.Steps[i-1].Controller {
				p.section()
				p.line(bold(text.Clip(step.Controller)+" controller"), plain(", "+step.Source))
			}
			mark := map[string]span{"passed": green("  ✓ "), "stopped": red("  ✗ "), "unchecked": yellow("  ? ")}[step.Result]
			p.wrap([]span{mark, faint(fmt.Sprintf("%-11s", step.Stage))}, plain(step.Detail))
		}
		p.findings(groups)
		p.unchecked(r.Unchecked)
		return p.flush()
	}
}
