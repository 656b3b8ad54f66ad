package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// longRollout is how long a rollout may excuse the writes of a status whose fields are not known.
const longRollout = 5 * time.Minute

func lasted(d time.Duration) string {
	return duration.HumanDuration(max(d.Round(time.Second), time.Second))
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func fieldList(paths []string) string {
	clipped := make([]string, len(paths))
	for i, path := range paths {
		clipped[i] = text.ClipTo(path, 120)
	}
	return text.List(clipped, 4)
}

// who names a user, or a field manager.
func who(writer string, isUser bool) string {
	switch {
	case writer == "":
		return "something"
	case isUser:
		return access.Subject{User: text.Clip(writer)}.String()
	}
	return fmt.Sprintf("the field manager %q", text.Clip(writer))
}

// isProgress reports whether a run only follows work that is going on.
func isProgress(r run, c change) bool {
	if len(c.paths) > 0 {
		return c.progress && (r.status || !slices.ContainsFunc(c.paths, func(path string) bool { return !strings.HasPrefix(path, "status.") }))
	}
	return (r.status || r.writer == "") && r.busy > 0 && r.span() < longRollout
}

func loopFinding(o analysis.Object, r run, c change, byUser bool) analysis.Finding {
	what := map[bool]string{true: "its status", false: "it"}[r.status]
	if own := slices.DeleteFunc(slices.Clone(c.paths), func(path string) bool { return strings.HasPrefix(path, "status.") != r.status }); len(own) > 0 {
		c.paths = own // The rest is another writer's answer.
	}
	f := analysis.Finding{
		Rule: analysis.ReconcileLoop, Place: analysis.Place{Object: o}, Key: analysis.Key(o), Time: r.last, Cause: fmt.Sprint(o.Kind, r.writer, c.paths),
		Summary: o.String() + " is rewritten without end", Remedies: []analysis.Remedy{analysis.StopTheLoop},
		Message: fmt.Sprintf("%s wrote %s %d times in %s", who(r.writer, byUser), what, r.count, lasted(r.span())),
	}
	if len(c.paths) > 0 {
		f.Message += ", and changed " + fieldList(c.paths)
	}
	return f
}

func settle(fields string) []analysis.Remedy {
	return []analysis.Remedy{analysis.Advice("choose one writer", "Decide which of the two sets "+fields+
		". Remove it from the other's manifest or policy, or make that one ignore it. If one is the object's controller, set the value in the owner's spec.")}
}

// conflictFinding words a takeover. accounts has the user of each field manager, where that is known.
func conflictFinding(o analysis.Object, t takeover, isFight bool, accounts map[string]string) analysis.Finding {
	name := func(manager string) string {
		if account := accounts[manager]; account != "" {
			return fmt.Sprintf("%q (%s)", text.Clip(manager), who(account, true))
		}
		return fmt.Sprintf("%q", text.Clip(manager))
	}
	pair := []string{t.from, t.by}
	slices.Sort(pair)
	fields := fieldList(t.fields)
	f := analysis.Finding{
		Rule: analysis.WritersConflict, Place: analysis.Place{Object: o}, Key: analysis.Key(o), Time: t.last, Cause: fmt.Sprint(o.Kind, pair, t.fields),
		Summary: "two writers keep undoing each other in " + o.String(), Remedies: settle(fields),
		Message: fmt.Sprintf("the field managers %s and %s changed %s in turn, %d times in %s", name(pair[0]), name(pair[1]), fields, t.count, lasted(t.last.Sub(t.first))),
	}
	if t.removes {
		f.Basis = analysis.Inferred
		f.Message = fmt.Sprintf("the field manager %s set %s, and it was removed again, %s in %s. That was probably %s, which controls the object",
			name(t.from), fields, text.Count(t.count, "time"), lasted(t.last.Sub(t.first)), name(t.by))
	}
	if isFight {
		return f
	}
	f.Severity, f.Summary = analysis.Warning, "a change to "+o.String()+" was undone at once"
	if !t.removes {
		f.Message = fmt.Sprintf("the field manager %s set %s, and %s, which controls the object, then changed it", name(t.from), fields, name(t.by))
	}
	f.Remedies = []analysis.Remedy{analysis.Advice("change the owner", "Make the change in the spec of the object's owner. The controller puts back what differs from that.")}
	if strings.Contains(fields, "restartedAt") && object.IsApplier(t.from) {
		f.Remedies = []analysis.Remedy{analysis.Advice("use the operator", "Restart it in the operator's own way, such as an annotation on the owner. The controller undoes kubectl rollout restart.")}
	}
	return f
}

// rivalsFinding is for two loops at once, where no field manager shows whose field it is.
func rivalsFinding(o analysis.Object, a, b run, c change, byUser bool) analysis.Finding {
	fields := cmp.Or(fieldList(c.paths), "the field")
	f := analysis.Finding{
		Rule: analysis.WritersConflict, Place: analysis.Place{Object: o}, Key: analysis.Key(o), Time: a.last, Basis: analysis.Inferred, Cause: fmt.Sprint(o.Kind, a.writer, b.writer),
		Summary: "two writers keep undoing each other in " + o.String(), Remedies: settle(fields),
		Message: fmt.Sprintf("%s wrote it %d times, and %s %d times, in the same %s", who(a.writer, byUser), a.count, who(b.writer, byUser), b.count, lasted(max(a.span(), b.span()))),
	}
	if len(c.paths) > 0 {
		f.Message += ". They changed " + fields
	}
	return f
}

// cycle counts the deletions of objects of one name, each soon after its creation.
type cycle struct {
	first, last time.Time
	count       int
}

const cycleLimit, cycleSpan = 5, time.Minute

// add reports whether the object now counts as being in a loop.
func (c *cycle) add(at time.Time) bool {
	if at.Sub(c.last).Abs() > cycleSpan/(cycleLimit-1) {
		*c = cycle{first: at}
	}
	c.last, c.count = at, c.count+1
	return c.count >= cycleLimit
}

func cycleFinding(o analysis.Object, c cycle, by string) analysis.Finding {
	o.UID = ""
	return analysis.Finding{
		Rule: analysis.ReconcileLoop, Place: analysis.Place{Object: o}, Key: analysis.Key(o), Time: c.last, Cause: o.Kind + by,
		Summary: o.String() + " is created and deleted without end",
		Message: fmt.Sprintf("%s deleted it %d times in %s, and it was created again each time", by, c.count, lasted(c.last.Sub(c.first))),
		Remedies: []analysis.Remedy{analysis.Advice("choose one writer",
			"One program wants the object and another, or the same one, does not. A tool that prunes by label does this to objects that copy their owner's labels.")},
	}
}
