package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// mostRows is how many outcomes fit a screen below the answer.
const mostRows = 14

// Deletion returns the printer of a deletion's outcomes.
func Deletion(cascade string) Printer {
	return func(w io.Writer, clean Report, style Style) error {
		r := clean.Value()
		p := newPage(w, style)
		if len(r.Outcomes) > 0 {
			what := text.Count(len(r.Targets), "object")
			if len(r.Targets) == 1 {
				what = r.Targets[0].String()
			}
			p.wrap(nil, bold(fmt.Sprintf("Deleting %s (%s): %s.", what, cascade, countOutcomes(r.Outcomes))))
			p.answer(r)
		} else {
			p.wrap(nil, yellow("Nothing was found that would be deleted"+map[bool]string{true: ", but not everything could be checked"}[len(r.Unchecked) > 0]+"."))
		}
		p.notes(r.Notes)
		if len(r.Outcomes) > 0 {
			p.outcomes(r.Outcomes)
		}
		p.unchecked(r.Unchecked)
		return p.flush()
	}
}

// answer says what is lost, what does not go through, and what breaks.
func (p *page) answer(r *diagnose.Report) {
	var refused, hung, broken []string
	for _, o := range r.Outcomes {
		for list, applies := range map[*[]string]bool{&refused: o.Refused, &hung: o.Hangs} {
			if applies {
				*list = append(*list, o.Object.String()+": "+o.Reason)
			}
		}
		if o.Breaks {
			broken = append(broken, o.Object.String())
		}
	}
	most := healthyRun
	if p.Wide {
		most = len(r.Outcomes)
	}
	line := func(label string, paint func(string) span, items []string, most int) {
		if items != nil {
			p.wrap([]span{paint(label)}, paint(text.List(items, most)))
		}
	}
	volumes, secrets := losses(r.Outcomes)
	line("DATA LOSS: ", red, volumes, most)
	line("DATA LOSS: ", red, secrets, most)
	line("REFUSED: ", red, refused, 1)
	line("HANGS: ", red, hung, 1)
	line("BREAKS: ", yellow, broken, most)
	if len(r.Finalizers) > 0 {
		p.wrap(nil, yellow("Operators' finalizers will run, and may delete more: "+text.ClipTo(text.List(r.Finalizers, 2*most), 2000)+"."))
	}
	if len(volumes)+len(secrets) == 0 && len(r.Unchecked)+len(r.UnattendedFinalizers) == 0 {
		p.wrap(nil, green("No volume's data and no Secret is deleted."))
	}
}

// losses names a PVC and its volume together, because they are one disk.
func losses(outcomes []diagnose.Outcome) (volumes, secrets []string) {
	claimed := map[string]bool{}
	for _, o := range outcomes {
		claimed[o.Volume] = claimed[o.Volume] || o.LosesData
	}
	for _, o := range outcomes {
		switch detail := o.Size; {
		case !o.LosesData || o.Object.Kind == "PersistentVolume" && claimed[o.Object.Name]:
		case o.Object.Kind == "Secret":
			secrets = append(secrets, o.Object.String())
		default:
			if o.Volume != "" {
				detail = joinNonEmpty([]string{detail, "PersistentVolume/" + text.Clip(o.Volume)}, ", ")
			}
			volumes = append(volumes, strings.TrimSuffix(o.Object.String()+" ("+detail+")", " ()"))
		}
	}
	return volumes, secrets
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

func outcomeCell(o diagnose.Outcome) cell {
	word := cell{map[string]span{"deleted": red("deleted"), "held": yellow("held"), "leaked": yellow("leaked"), "kept": green("kept")}[o.Outcome]}
	if o.Racy {
		word = append(word, yellow(" (racy)"))
	}
	return word
}

// outcomes prints a table. Where that would not fit a screen, it counts the objects of each kind.
func (p *page) outcomes(outcomes []diagnose.Outcome) {
	home := cmp.Or(outcomes[0].Object.Namespace, outcomes[0].Object.Name)
	outcomes = slices.Clone(outcomes)
	slices.SortStableFunc(outcomes[1:], func(a, b diagnose.Outcome) int {
		return cmp.Or(slices.Index(outcomeWords(), a.Outcome)-slices.Index(outcomeWords(), b.Outcome), cmp.Compare(a.Object.Kind, b.Object.Kind))
	})
	single := func(o diagnose.Outcome) row {
		name := cell{plain(o.Object.String())}
		if o.LosesData {
			name = cell{red("! " + o.Object.String())}
		}
		if namespace := o.Object.Namespace; namespace != "" && namespace != home {
			name = append(name, faint(" -n "+namespace))
		}
		return row{[]cell{outcomeCell(o), name}, o.Reason}
	}
	p.section()
	if len(outcomes) <= mostRows || p.Wide {
		rows := make([]row, len(outcomes))
		for i, o := range outcomes {
			rows[i] = single(o)
		}
		p.table(p.withHeader(rows, "OUTCOME", "OBJECT", "REASON"))
		return
	}
	var rows []row
	for _, word := range outcomeWords() {
		like := slices.DeleteFunc(slices.Clone(outcomes), func(o diagnose.Outcome) bool { return o.Outcome != word })
		if len(like) > 2 {
			rows = append(rows, row{[]cell{outcomeCell(diagnose.Outcome{Outcome: word}), {plain(text.Count(len(like), "object"))}}, countKinds(like)})
			like = like[:map[bool]int{true: 1}[word != "deleted"]] // One example shows why.
		}
		for _, o := range like {
			rows = append(rows, single(o))
		}
	}
	p.table(p.withHeader(rows, "OUTCOME", "OBJECT", "REASON"))
	p.wrap(nil, faint("-o wide lists each object."))
}

func countKinds(outcomes []diagnose.Outcome) string {
	const most = 8
	counts := map[string]int{}
	for _, o := range outcomes {
		counts[o.Object.Kind]++
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d %s", counts[kind], text.Clip(kind))
	}
	return text.List(kinds, most)
}
