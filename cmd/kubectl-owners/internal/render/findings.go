package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// shownPerCause is how many findings of one cause are named and have their command printed.
const shownPerCause = 3

// group is findings of one cause.
type group []diagnose.Finding

// fold groups findings by cause, in rank.
func (p *page) fold(findings []diagnose.Finding) []group {
	var groups []group
	byCause := map[string]int{}
	for _, f := range slices.SortedStableFunc(slices.Values(findings), func(a, b diagnose.Finding) int { return a.Rank - b.Rank }) {
		key := string(f.Severity) + f.Cause
		if i, ok := byCause[key]; ok && !p.Wide {
			groups[i] = append(groups[i], f)
		} else {
			byCause[key], groups = len(groups), append(groups, group{f})
		}
	}
	return groups
}

// numbersOf returns the number that each finding is printed under, by its ID.
func numbersOf(groups []group) map[string]int {
	numbers := map[string]int{}
	for i, g := range groups {
		for _, f := range g {
			numbers[f.ID] = i + 1
		}
	}
	return numbers
}

// findings prints a table with one line a group, and then each group with its fixes.
func (p *page) findings(groups []group) {
	if len(groups) == 0 {
		return
	}
	p.section()
	p.table(p.overview(groups))
	numbers := numbersOf(groups)
	for i, g := range groups {
		p.section()
		if cause := numbers[g[0].Follows]; cause > 0 && cause != i+1 && !p.Wide && g[0].Rule != "deletion-blocked" {
			p.wrap([]span{bold(fmt.Sprintf("%d. ", i+1))}, bold(text.Sentence(g[0].Summary)), plain(text.Sentence(g[0].Message)), faint(fmt.Sprintf("That follows from %d.", cause)))
		} else {
			p.details(i+1, g)
		}
	}
}

// overview gives up detail until it fits: first the words of the fix, then the namespace, then the middle of long names.
func (p *page) overview(groups []group) []row {
	const objectColumn = 2
	spread := p.Wide || slices.ContainsFunc(groups, func(g group) bool {
		return g.namespace() != "-" && g.namespace() != groups[0].namespace() || strings.HasPrefix(g.namespace(), "(")
	})
	build := func(title, namespace bool, room int) []row {
		rows := make([]row, len(groups))
		for i, g := range groups {
			f, more := g[0], ""
			if len(g) > 1 {
				more = fmt.Sprintf(" +%d", len(g)-1)
			}
			name := shorten(cmp.Or(f.Object.String(), "-"), room-len(more)) + more
			rows[i].cells = cells(plain(strconv.Itoa(i+1)), severitySpan(f.Severity, string(f.Severity)), plain(name), plain(f.Rule))
			if rows[i].cells = append(rows[i].cells, fixCell(f, title)); namespace {
				rows[i].cells = slices.Insert(rows[i].cells, objectColumn, cell{plain(g.namespace())})
			}
		}
		titles := []string{"#", "SEVERITY", "OBJECT", "RULE", map[bool]string{true: "FIX", false: "RISK"}[title]}
		if namespace {
			titles = slices.Insert(titles, objectColumn, "NAMESPACE")
		}
		return p.withHeader(rows, titles...)
	}
	var widths []int
	for _, choice := range [][2]bool{{true, spread}, {false, spread}, {false, false}} {
		rows := build(choice[0], choice[1], math.MaxInt)
		if widths = columnWidths(rows); tableWidth(widths) <= p.Width || p.Wide {
			return rows
		}
	}
	return build(false, false, widths[objectColumn]-(tableWidth(widths)-p.Width))
}

// shorten keeps the start and the end of a name, which tell Pods apart.
func shorten(name string, room int) string {
	if widthOf(name) <= room {
		return name
	}
	const tail = 6
	runes := []rune(text.Safe(name))
	end := string(runes[max(len(runes)-tail, 0):])
	head, _ := cutAt(string(runes), room-widthOf(end)-1)
	return head + "…" + end
}

func fixCell(f diagnose.Finding, withTitle bool) cell {
	switch {
	case len(f.Remedies) == 0:
		return cell{faint("-")}
	case isOnlyAdvice(f.Remedies[0]):
		return cell{plain(map[bool]string{true: f.Remedies[0].Title, false: "-"}[withTitle])}
	case withTitle:
		return cell{plain(f.Remedies[0].Title + " "), riskSpan(f.Remedies[0].Risk, "(%s)")}
	}
	return cell{riskSpan(f.Remedies[0].Risk, "%s")}
}

// isOnlyAdvice reports whether a remedy runs nothing, and warns of nothing.
func isOnlyAdvice(r diagnose.Remedy) bool { return r.Command == "" && r.Risk == diagnose.Safe }

func riskSpan(risk diagnose.Risk, format string) span {
	if risk == diagnose.Safe {
		return green(fmt.Sprintf(format, risk))
	}
	return red(fmt.Sprintf(format, risk))
}

// namespace returns the group's one namespace, "-", or how many it has.
func (g group) namespace() string {
	namespaces := map[string]bool{}
	for _, f := range g {
		namespaces[f.Object.Namespace] = true
	}
	if len(namespaces) > 1 {
		return "(" + strconv.Itoa(len(namespaces)) + ")"
	}
	return cmp.Or(g[0].Object.Namespace, "-")
}

// locate names an object as kubectl would be told of it.
func locate(o diagnose.Object) string {
	if o.Namespace == "" {
		return o.String()
	}
	return strings.TrimSpace(o.String() + " -n " + text.Clip(o.Namespace))
}

func (g group) objects() string {
	var names []string
	for i, f := range g {
		if i == 0 || f.Object != g[i-1].Object {
			names = append(names, locate(f.Object))
		}
	}
	if len(names) == 1 && len(g) > 1 {
		return fmt.Sprintf("%s (%d findings)", names[0], len(g))
	}
	return text.List(names, shownPerCause)
}

func seenIn(f diagnose.Finding) string {
	var said string
	if f.File != "" {
		said = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	said = cmp.Or(f.SeenIn, said)
	if f.SeenIn != "" && f.Basis == "logged" {
		f.Basis = ""
	}
	if f.Count > 1 {
		said += ", " + text.Count(f.Count, "time")
	}
	return strings.TrimLeft(said+map[string]string{"inferred": " (the cause is inferred)", "logged": " (only the log shows this)"}[f.Basis], ", ")
}

func (p *page) effects(f diagnose.Finding) string {
	var sentences []string
	for _, e := range [][3]string{
		{"collector", "The garbage collector ", f.Consequences.Collector},
		{"controller", "The controller ", f.Consequences.Controller},
		{"admission", "Admission ", f.Consequences.Admission},
	} {
		if e[2] != "" && (p.Wide || !slices.Contains(f.Usual, e[0])) {
			sentences = append(sentences, text.Sentence(e[1]+e[2]))
		}
	}
	return strings.Join(sentences, " ")
}

func (p *page) details(number int, g group) {
	f, heading := g[0], fmt.Sprintf("%d. ", number)
	label := func(word string) []span { return []span{faint(fmt.Sprintf("%*s%-9s", len(heading), "", word))} }
	p.wrap([]span{bold(heading)}, bold(text.Sentence(f.Summary)))
	for _, d := range [][2]string{{"Object:", g.objects()}, {"Seen in:", seenIn(f)}, {"Cause:", text.Sentence(f.Message)}} {
		if d[1] != "" {
			p.wrap(label(d[0]), plain(d[1]))
		}
	}
	for i, fact := range f.Because {
		p.wrap(label([...]string{"Because:", ""}[min(i, 1)]), plain(fact))
	}
	if effects := p.effects(f); effects != "" {
		p.wrap(label("Effect:"), plain(effects))
	}
	indent := plain(strings.Repeat(" ", cell(label("")).width()+2))
	for i, remedy := range f.Remedies {
		risk := riskSpan(remedy.Risk, "(%s)")
		if isOnlyAdvice(remedy) {
			risk = plain("")
		}
		p.wrap(label([...]string{"Fix:", "Or:"}[min(i, 1)]), risk, plain(remedy.Summary))
		commands := p.commands(g, i)
		for _, command := range commands[:min(len(commands), shownPerCause)] {
			p.verbatim(indent, cyan(command))
		}
		for line := range strings.Lines(remedy.Code) {
			p.verbatim(indent, cyan(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
		}
		if more := len(commands) - shownPerCause; more > 0 {
			p.line(indent, faint(fmt.Sprintf("# %d more like these: -o wide and -o json list them all", more)))
		}
	}
}

// commands returns the distinct commands of each finding's remedy i. Where fix can do the job, they are its short ones.
func (p *page) commands(g group, i int) (commands []string) {
	seen := map[string]bool{"": true}
	for _, f := range g {
		if i >= len(f.Remedies) || f.Remedies[i].Risk != g[0].Remedies[i].Risk || seen[f.Remedies[i].Command] {
			continue
		}
		command := f.Remedies[i].Command
		seen[command] = true
		if i == 0 && !p.Wide && p.fixes.One != nil && len(commands) < shownPerCause {
			command = cmp.Or(p.fixes.One(f), command)
		}
		if !slices.Contains(commands[:min(len(commands), shownPerCause)], command) {
			commands = append(commands, command)
		}
	}
	return commands
}
