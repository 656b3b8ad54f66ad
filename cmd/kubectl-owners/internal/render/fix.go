package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/apply"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Fix is the output of the command fix: the report that it acted on, and what it did.
type Fix struct {
	*diagnose.Report
	Fixes       []*apply.Step `json:"fixes"`
	UndoFile    string        `json:"undoFile,omitempty" redact:"-"`
	UndoCommand string        `json:"-" redact:"-"`
}

// FixPlan prints what would be done.
func FixPlan(w io.Writer, clean redact.Clean[Fix], style Style) error {
	f := clean.Value()
	p := newPage(w, style)
	p.steps(f.Fixes)
	p.rescues(f.Fixes, apply.Planned)
	p.unchecked(f.Unchecked)
	return p.flush()
}

// rescues says how many steps with a result cannot be taken back.
func (p *page) rescues(steps []*apply.Step, result apply.Result) {
	count := 0
	for _, s := range steps {
		if s.Result == result && s.Rescues() {
			count++
		}
	}
	if count > 0 {
		p.section()
		p.wrap(nil, yellow(fmt.Sprintf("--undo will skip %s, because the garbage collector would delete %s with the old references.",
			text.Count(count, "object"), map[bool]string{true: "it", false: "them"}[count == 1])))
	}
}

// Fixed prints what was done.
func Fixed(w io.Writer, clean redact.Clean[Fix], style Style) error {
	f := clean.Value()
	p := newPage(w, style)
	var counts []string
	for _, result := range []apply.Result{apply.Applied, apply.Accepted, apply.Unchanged, apply.Skipped, apply.Failed, apply.Unknown, apply.Left} {
		if count := apply.Count(f.Fixes, result); count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, result))
		}
	}
	switch {
	case counts == nil && len(f.Unchecked) > 0:
		p.wrap(nil, yellow("Nothing to fix was found, but not everything could be checked."))
	case counts == nil:
		p.wrap(nil, green("There is nothing to fix."))
	case !slices.ContainsFunc(f.Fixes, (*apply.Step).MayHaveWritten):
		p.wrap(nil, bold("Nothing was changed: "+strings.Join(counts, ", ")+"."))
	default:
		p.wrap(nil, bold("Changes: "+strings.Join(counts, ", ")+"."))
	}
	p.notes(f.Notes)
	p.steps(f.Fixes)
	p.rescues(f.Fixes, apply.Applied)
	if apply.Count(f.Fixes, apply.Unknown) > 0 {
		p.section()
		p.wrap(nil, yellow("To see whether a change with no answer is stored, run the same command again. It does only what is left."))
	}
	canUndo := slices.ContainsFunc(f.Fixes, func(s *apply.Step) bool { return s.MayHaveWritten() && !s.Rescues() })
	if canUndo && f.UndoCommand != "" {
		p.offer("To take the changes back:", f.UndoCommand)
	}
	p.unchecked(f.Unchecked)
	return p.flush()
}

// steps prints a row for each. Of many alike, it names the first few.
func (p *page) steps(steps []*apply.Step) {
	type likeness struct{ result, rule, words string }
	var order []likeness
	alike := map[likeness][]*apply.Step{}
	for _, s := range steps {
		verb, _, _ := strings.Cut(s.Change, " ")
		key := likeness{string(s.Result), s.Rule, verb + strings.ReplaceAll(s.Detail, strconv.Quote(s.Object.Name), "")}
		if s.IsGrant() { // Each is shown.
			key.words += s.Change
		}
		if alike[key] = append(alike[key], s); len(alike[key]) == 1 {
			order = append(order, key)
		}
	}
	spread := slices.ContainsFunc(steps, func(s *apply.Step) bool { return s.Object.Namespace != steps[0].Object.Namespace })
	var rows []row
	for _, key := range order {
		result := map[apply.Result]func(string) span{apply.Failed: red, apply.Unknown: red, apply.Skipped: yellow, apply.Left: yellow}[apply.Result(key.result)]
		if result == nil {
			result = green
		}
		for i, s := range alike[key] {
			name := s.Object.String()
			if more := len(alike[key]) - i; i == healthyRun && more > 1 && !p.Wide {
				rows = append(rows, row{cells(result(key.result), faint(text.Count(more, "more object"))), "-o wide lists them"})
				break
			} else if spread {
				name = locate(s.Object)
			}
			rows = append(rows, row{cells(result(key.result), plain(name)), joinNonEmpty([]string{s.Rule, s.Change, s.Detail}, ": ")})
		}
	}
	if rows != nil {
		p.section()
		p.table(p.withHeader(rows, "RESULT", "OBJECT", "CHANGE"))
	}
}

func (p *page) offer(sentence, command string) {
	p.section()
	p.wrap(nil, plain(sentence))
	p.verbatim(plain("  "), cyan(command))
}

// Offer is the commands with which fix does what a report says. The zero value offers none.
type Offer struct {
	// One returns the command for the first remedy of a finding, or "".
	One func(diagnose.Finding) string
	// All fixes Count objects.
	All   string
	Count int
}
