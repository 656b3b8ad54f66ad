package health

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// filtered returns the reason and the remedy if a label probably keeps the controller from seeing the object.
func (e *exam) filtered(ctx context.Context) (f analysis.Finding) {
	f.Basis = analysis.Inferred
	for _, c := range e.found.Candidates {
		if setting := c.Deselects(e.status.Object); setting != "" && !c.Guess {
			f.Message = fmt.Sprintf("its labels do not match the selector of %s, which is %s", c.Located(), setting)
			f.Remedies = []analysis.Remedy{analysis.Advice("add the label", "Give the object labels that match, unless another instance of the controller should take it.")}
			return f
		}
	}
	if key, count := e.markOfSiblings(ctx); key != "" {
		f.Message = fmt.Sprintf("it lacks the label or annotation %s, which all %d reconciled objects of its kind have. The controller may select by it", text.Clip(key), count)
		f.Remedies = []analysis.Remedy{analysis.Advice("add the label", "Compare it with one of those, and set "+text.Clip(key)+" if the operator's manual asks for it.")}
	}
	return f
}

// selectingMark is a key that sounds like a choice of controller, and not like a record that one keeps.
var selectingMark = regexp.MustCompile(`(?i)(cluster|class|instance|instance-?id|shard|filter|controller|managed|tenant|release)$`)

// markOfSiblings returns a key in the kind's own domain that the object lacks, and that two or more with a status all have.
func (e *exam) markOfSiblings(ctx context.Context) (key string, count int) {
	if !e.untouched() {
		return "", 0
	}
	siblings := slices.DeleteFunc(slices.Collect(maps.Values(inBrief(ctx, e.Pass, analysis.Optional, e.node.Type, ""))), func(o *object.Object) bool { return status.Read(o).Empty })
	if len(siblings) < 2 {
		return "", 0
	}
	own := e.status.Marks()
	for _, key := range slices.Sorted(maps.Keys(siblings[0].Marks())) {
		domain, _, _ := strings.Cut(key, "/")
		related := strings.HasSuffix("."+e.node.Type.Group, "."+domain) || strings.HasSuffix(domain, "."+e.node.Type.Group)
		if related && selectingMark.MatchString(key) && own[key] == "" && !slices.ContainsFunc(siblings, func(o *object.Object) bool { return o.Marks()[key] == "" }) {
			return key, len(siblings)
		}
	}
	return "", 0
}
