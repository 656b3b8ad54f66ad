package gather

import (
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// index finds objects among those that the graph has listed.
type index struct {
	byName      map[string][]*graph.Node
	byType      map[*kinds.Type][]*graph.Node
	byNamespace map[string][]*graph.Node
}

func (g *gatherer) index() *index {
	if g.loaded == nil {
		g.loaded = &index{map[string][]*graph.Node{}, map[*kinds.Type][]*graph.Node{}, map[string][]*graph.Node{}}
		for n := range g.Graph.Loaded() {
			g.loaded.byType[n.Type] = append(g.loaded.byType[n.Type], n)
			g.loaded.byNamespace[n.Namespace] = append(g.loaded.byNamespace[n.Namespace], n)
			if n.Type.GroupKind != kinds.Pod { // They are most of a cluster, and no spec names one.
				g.loaded.byName[n.Name] = append(g.loaded.byName[n.Name], n)
			}
		}
	}
	return g.loaded
}

// nearby returns at most a number of the objects in a namespace that pass keep, in order.
func (g *gatherer) nearby(namespace string, most int, keep func(*graph.Node) bool) (nodes []*graph.Node) {
	for _, n := range g.index().byNamespace[namespace] {
		if n.Stored() && keep(n) {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, graph.Compare)
	return nodes[:min(len(nodes), most)]
}

// resembles reports whether one of two different names could be a slip for the other: they differ in punctuation or
// case, in one word, or in a letter or two.
func resembles(a, b string) bool {
	plain := strings.NewReplacer("-", "", "_", "", ".", "")
	x, y := plain.Replace(strings.ToLower(a)), plain.Replace(strings.ToLower(b))
	if a == b || x == "" || y == "" {
		return false
	}
	if hasWords(a, b) || hasWords(b, a) {
		return true
	}
	length := min(len(x), len(y))
	for x != "" && y != "" && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for x != "" && y != "" && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	differsInNumber := strings.ContainsAny(x+y, "0123456789")
	return x == y || length > 4 && len(x) <= 2 && len(y) <= 2 && !differsInNumber
}

// hasWords reports whether a name is the other with one more word.
func hasWords(name, part string) bool {
	return strings.Contains("-"+name+"-", "-"+part+"-") && strings.Count(name, "-") == strings.Count(part, "-")+1
}
