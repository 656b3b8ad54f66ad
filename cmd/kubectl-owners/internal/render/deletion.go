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

// Deletion returns the printer of a deletion's outcomes.
func Deletion(cascade string) func(io.Writer, *diagnose.Report, Style) error {
	return func(w io.Writer, r *diagnose.Report, style Style) error {
		p := newPage(w, style)
		if len(r.Outcomes) > 0 {
			p.wrap(nil, bold(fmt.Sprintf("Deleting %s (%s): %s.", r.Targets[0], cascade, countOutcomes(r.Outcomes))))
			var lost []string
			for _, o := range r.Outcomes {
				if o.LosesData {
					lost = append(lost, o.Object.String())
				}
			}
			if lost != nil {
				p.wrap([]span{red("DATA LOSS: ")}, red(text.List(lost, healthyRun)))
			}
			p.notes(r.Notes)
			p.outcomes(r.Outcomes)
		}
		p.unchecked(r.Unchecked)
		return p.flush()
	}
}

func outcomeWords() []string { return []string{"deleted", "held", "leaked", "kept"} }

func countOutcomes(outcomes []diagnose.Outcome) string {
	counts, racy := map[string]int{}, 0
	for _, o := range outcomes {
		if counts[o.Outcome]++; o.Racy {
			racy++
		}
	}
	var parts []string
	for _, word := range outcomeWords() {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	if racy > 0 {
		return fmt.Sprintf("%s; %d racy", strings.Join(parts, ", "), racy)
	}
	return strings.Join(parts, ", ")
}

// outcomes prints a table in which long runs of one kind and outcome are counted.
func (p *page) outcomes(outcomes []diagnose.Outcome) {
	outcomes = slices.Clone(outcomes)
	slices.SortStableFunc(outcomes[1:], func(a, b diagnose.Outcome) int {
		return cmp.Or(slices.Index(outcomeWords(), a.Outcome)-slices.Index(outcomeWords(), b.Outcome), cmp.Compare(a.Object.Kind, b.Object.Kind))
	})
	var rows []row
	for i, run := 0, 0; i < len(outcomes); i++ {
		o := outcomes[i]
		alike := func(j int) bool {
			return j >= 0 && j < len(outcomes) && outcomes[j].Outcome == o.Outcome && outcomes[j].Object.Kind == o.Object.Kind && outcomes[j].Racy == o.Racy
		}
		if run++; !alike(i - 1) {
			run = 1
		}
		name := cell{plain(o.Object.String())}
		if o.LosesData {
			name = cell{red("! " + o.Object.String())}
		}
		if namespace := o.Object.Namespace; namespace != "" && namespace != cmp.Or(outcomes[0].Object.Namespace, outcomes[0].Object.Name) {
			name = append(name, faint(" -n "+namespace))
		}
		if run > healthyRun && !p.Wide {
			if alike(i + 1) {
				continue
			}
			if run > healthyRun+1 {
				name, o.Reason = cell{faint(fmt.Sprintf("%d more of kind %s", run-healthyRun, o.Object.Kind))}, "-o wide lists them"
			}
		}
		word := cell{map[string]span{"deleted": red("deleted"), "held": yellow("held"), "leaked": yellow("leaked"), "kept": green("kept")}[o.Outcome]}
		if o.Racy {
			word = append(word, yellow(" (racy)"))
		}
		rows = append(rows, row{[]cell{word, name}, o.Reason})
	}
	p.section()
	p.table(p.withHeader(rows, "OUTCOME", "OBJECT", "REASON"))
}
