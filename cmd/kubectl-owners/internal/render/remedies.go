package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

// numbered is one remedy, for each of the findings that a row shows.
type numbered struct {
	diagnose.Remedy
	commands []string
	more     int // commands that are not shown
}

// remedyList numbers remedies. Rows that share one share its number.
type remedyList struct {
	entries []numbered
	numbers map[string]int
}

// add returns the numbers of g's remedies.
func (l *remedyList) add(g group) string {
	var numbers []string
	for i, remedy := range g[0].Remedies {
		entry := numbered{Remedy: remedy}
		seen := map[string]bool{"": true}
		for _, f := range g {
			if i >= len(f.Remedies) || f.Remedies[i].Risk != remedy.Risk || seen[f.Remedies[i].Command] {
				continue
			}
			if seen[f.Remedies[i].Command] = true; len(entry.commands) < shownPerCause {
				entry.commands = append(entry.commands, f.Remedies[i].Command)
			} else {
				entry.more++
			}
		}
		key := strings.Join(slices.Concat([]string{remedy.Summary, remedy.Code}, entry.commands), "\n")
		if l.numbers[key] == 0 {
			if l.numbers == nil {
				l.numbers = map[string]int{}
			}
			l.entries = append(l.entries, entry)
			l.numbers[key] = len(l.entries)
		}
		numbers = append(numbers, strconv.Itoa(l.numbers[key]))
	}
	if numbers == nil {
		return "-"
	}
	return strings.Join(numbers, ",")
}

func (p *page) remedies(l remedyList) {
	for i, entry := range l.entries {
		p.section()
		number := fmt.Sprintf("%d. ", i+1)
		indent := plain(strings.Repeat(" ", len(number)))
		risk := red("[" + string(entry.Risk) + "] ")
		if entry.Risk == diagnose.Safe {
			risk = green(risk.text)
		}
		p.wrap([]span{bold(number), risk}, plain(entry.Summary))
		for _, command := range entry.commands {
			p.line(indent, plain(command)) // Never wrapped: it must paste whole.
		}
		for line := range strings.Lines(entry.Code) {
			p.line(indent, plain(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
		}
		if entry.more > 0 {
			p.line(indent, faint(fmt.Sprintf("# %d more like these: -o wide and -o json list them all", entry.more)))
		}
	}
}
