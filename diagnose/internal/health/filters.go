package health

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// filtered returns the reason and the remedy if a label or a namespace probably keeps the controller from seeing the object.
func (e *exam) filtered(ctx context.Context) (f analysis.Finding) {
	f.Basis = analysis.Inferred
	for _, c := range e.found.Candidates {
		if setting := c.Deselects(e.status.Object); setting != "" && !c.Guess {
			f.Message = fmt.Sprintf("its labels do not match the selector of %s, which is %s", c.Located(), setting)
			f.Remedies = []analysis.Remedy{analysis.Advice("add the label", "Give the object labels that match, unless another instance of the controller should take it.")}
			return f
		}
	}
	if why := e.outsideScope(ctx); why != "" {
		f.Message, f.Remedies = fmt.Sprintf("%s probably does not watch namespace %s: %s", e.controller.Located(), e.node.Namespace, why), []analysis.Remedy{watchNamespace}
	} else if key, count := e.markOfSiblings(ctx); key != "" {
		f.Message = fmt.Sprintf("it lacks the label or annotation %s, which each reconciled object of its kind has (%d). The controller may select by it", text.Clip(key), count)
		f.Remedies = []analysis.Remedy{analysis.Advice("add the label", "Compare it with one of those, and set "+text.Clip(key)+" if the operator's manual asks for it.")}
	}
	return f
}

var watchNamespace = analysis.Advice("watch the namespace", "Add the namespace to those that the controller watches and has roles in, or create the object in one of them.")

// outsideScope returns a sign that the controller does not watch the namespace of an object that it has never touched.
func (e *exam) outsideScope(ctx context.Context) string {
	c := e.controller
	if !e.unmarked() || !e.node.Type.Namespaced || e.logs.Mentions(e.Pass, e.status.Object, time.Time{}) {
		return ""
	}
	reconciled := map[string]int{}
	for _, o := range inBrief(ctx, e.Pass, analysis.Optional, e.node.Type, "") {
		if !status.Read(o).Empty {
			reconciled[o.Namespace]++
		}
	}
	switch said := e.logs.ScopeWithout(e.Pass, e.node.Namespace); {
	case c.Excludes(e.node.Namespace) != "":
		return c.Excludes(e.node.Namespace)
	case reconciled[e.node.Namespace] > 0:
	case said != "":
		return said
	case len(reconciled) == 1 && reconciled[c.Namespace] > 0:
		return fmt.Sprintf("every %s that has a status is in its own namespace", e.node.Type.Kind)
	}
	return ""
}

// unnoticed is for a named object of which nothing shows that a controller has seen it. Many kinds are only read, so that alone is no finding.
func (e *exam) unnoticed(ctx context.Context) []analysis.Finding {
	c := e.controller
	if c == nil || !e.unmarked() || e.Now.Sub(e.status.Edited) < e.StuckAfter || e.logs.Mentions(e.Pass, e.status.Object, time.Time{}) {
		return nil
	}
	if f := e.filtered(ctx); f.Message != "" {
		f = e.notReconciled(f)
		f.Summary, f.Severity = "nothing shows that "+e.node.String()+" was reconciled", analysis.Warning
		return []analysis.Finding{f}
	}
	if len(e.logs.Current) > 0 {
		e.Facts.Note("Nothing shows that a controller has seen %s: it has no status, finalizer or dependent, and the log does not name it.%s", e.node, e.elsewhere())
	}
	return nil
}

// elsewhere returns a sentence, with a space before it, if the controller runs in another namespace than the object.
func (e *exam) elsewhere() string {
	if n := e.node; n.Type.Namespaced && e.controller.Namespace != n.Namespace {
		return fmt.Sprintf(" %s may watch only its own namespace, %s.", e.controller, e.controller.Namespace)
	}
	return ""
}

// selectingMark is a key that sounds like a choice of controller, and not like a record that one keeps.
var selectingMark = regexp.MustCompile(`(?i)(cluster|class|instance|instance-?id|shard|filter|controller|managed|tenant|release)$`)

// choosingMark can hardly be anything else, so one other object is enough to show it.
var choosingMark = regexp.MustCompile(`(?i)(class|instance-?id|shard)$`)

// markOfSiblings returns a key in the kind's own domain that the object lacks, and that all with a status have.
func (e *exam) markOfSiblings(ctx context.Context) (key string, count int) {
	if !e.unmarked() {
		return "", 0
	}
	siblings := slices.DeleteFunc(slices.Collect(maps.Values(inBrief(ctx, e.Pass, analysis.Optional, e.node.Type, ""))), func(o *object.Object) bool { return status.Read(o).Empty })
	if len(siblings) == 0 {
		return "", 0
	}
	own := e.status.Marks()
	for _, key := range slices.Sorted(maps.Keys(siblings[0].Marks())) {
		domain, _, _ := strings.Cut(key, "/")
		related := strings.HasSuffix("."+e.node.Type.Group, "."+domain) || strings.HasSuffix(domain, "."+e.node.Type.Group)
		if related && selectingMark.MatchString(key) && (len(siblings) > 1 || choosingMark.MatchString(key)) && own[key] == "" && !slices.ContainsFunc(siblings, func(o *object.Object) bool { return o.Marks()[key] == "" }) {
			return key, len(siblings)
		}
	}
	return "", 0
}
