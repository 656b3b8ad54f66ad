package deletion

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var referenceField = regexp.MustCompile(`(?i)(?:^|\.)(\w*?)(?:Refs?|References?)?(?:\.\d+)?(?:\.name|Name|Ref)$`)

// usersOf returns the custom resources of a finalizer's operator whose spec names n, each with its field. Many
// finalizers protect an object for as long as it is in use.
func usersOf(ctx context.Context, p *analysis.Pass, n *graph.Node, finalizer, group string) []string {
	const mostRead = 100
	product, _, _ := strings.Cut(finalizer, ".")
	var nodes []*graph.Node
	for other := range p.Graph.Loaded() {
		ours := other.Type.Group == group || strings.HasPrefix(other.Type.Group, product+".")
		if other.Type.Custom() && ours && other.Type != n.Type && (other.Namespace == n.Namespace || n.Namespace == "") && len(nodes) < mostRead {
			nodes = append(nodes, other)
		}
	}
	slices.SortFunc(nodes, graph.Compare)
	users := source.Each(nodes, func(other *graph.Node) string {
		o, err := p.Read.Get(ctx, analysis.Optional, source.KeyOf(other.Object), object.Summary)
		if err != nil {
			return ""
		}
		for f := range o.Fields("spec") {
			if m := referenceField.FindStringSubmatch(f.Path()); f.Value == n.Name && m != nil && m[1] != "" && strings.HasSuffix(strings.ToLower(n.Type.Kind), strings.ToLower(m[1])) {
				return fmt.Sprintf("%s (%s)", o, text.Clip(f.Path()))
			}
		}
		return ""
	})
	return slices.DeleteFunc(users, func(user string) bool { return user == "" })
}
