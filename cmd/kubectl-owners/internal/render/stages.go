package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// stages prints the stages of each named object, and who else has a hand in it.
func (p *page) stages(r *diagnose.Report, groups []group) {
	const nameWidth, resultWidth = 12, 10
	numbers := numbersOf(groups)
	stages, managers := map[diagnose.Object][]diagnose.Stage{}, map[diagnose.Object][]string{}
	objects := slices.Clone(r.Targets)
	for _, s := range r.Stages {
		if stages[s.Object] = append(stages[s.Object], s); !slices.Contains(objects, s.Object) {
			objects = append(objects, s.Object)
		}
	}
	for _, m := range r.Managers {
		managers[m.Object] = append(managers[m.Object], m.Summary)
	}
	for _, o := range objects {
		if len(stages[o])+len(managers[o]) == 0 {
			continue
		}
		if p.section(); len(objects) > 1 || len(r.Targets) == 0 {
			p.line(bold(locate(o)))
		}
		for _, s := range stages[o] {
			result := map[diagnose.StageResult]span{
				diagnose.Works: green("ok"), diagnose.Fails: red("FAILS"), diagnose.NotSeen: faint("not seen"), diagnose.Stale: yellow("stale"),
			}[s.Result]
			result.text = fmt.Sprintf("%-*s", resultWidth, result.text)
			p.wrap([]span{plain(fmt.Sprintf("%-*s", nameWidth, strings.ToUpper(s.Name[:1])+s.Name[1:])), result}, plain(stageDetail(s, numbers)))
		}
		for _, words := range managers[o] {
			p.wrap([]span{plain(fmt.Sprintf("%-*s", nameWidth, "Managed by"))}, plain(words))
		}
	}
}

// stageDetail points to the findings of a stage that fails. Which controller it is stays worth knowing then.
func stageDetail(s diagnose.Stage, numbers map[string]int) string {
	var shown []string
	for _, id := range s.Findings {
		if number := strconv.Itoa(numbers[id]); numbers[id] > 0 && !slices.Contains(shown, number) {
			shown = append(shown, number)
		}
	}
	if shown == nil {
		return s.Detail
	}
	words := "see " + text.List(shown, shownPerCause)
	if s.Name == "controller" {
		return joinNonEmpty([]string{s.Detail, words}, "; ")
	}
	return words
}

func (p *page) histories(r *diagnose.Report) {
	for i, h := range r.Histories {
		if i == 0 && len(r.Timeline) < 2 {
			p.section()
		}
		p.wrap(nil, faint(fmt.Sprintf("The API server's history of %s %s.", h.Object, h.Summary)))
	}
}

// timeline gives ages if the present is known, and otherwise times. It leaves out one that has only a creation.
func (p *page) timeline(r *diagnose.Report) {
	if len(r.Timeline) < 2 {
		return
	}
	when, width := make([]string, len(r.Timeline)), 0
	for i, m := range r.Timeline {
		if when[i] = m.Time.Format(time.DateTime); !r.Time.IsZero() {
			when[i] = duration.HumanDuration(max(r.Time.Sub(m.Time), 0)) + " ago"
		}
		width = max(width, len(when[i])+gutter)
	}
	p.section()
	for i, m := range r.Timeline {
		p.wrap([]span{faint(fmt.Sprintf("%-*s", width, when[i]))}, plain(m.Object.String()+" "+m.What))
	}
}
