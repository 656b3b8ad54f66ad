package render

import "strings"

// maxIndent is the depth at which a branch starts again at the margin. Without it, the output
// for a long chain would grow with the square of its length.
const maxIndent = 16

// link joins an owner to a dependent, by index.
type link struct{ owner, dependent int }

// branch is one line of a drawn forest.
type branch struct {
	indent string // the lines that pass by, and this one's fork
	node   int
	link   int    // the link that leads here, or -1 for a root
	note   string // why its dependents are not below it
	leaf   bool
}

// railsAbove returns the vertical lines that lead to a row of a forest, or "" for any other row.
func railsAbove(r row) string {
	for _, fork := range []string{"├─", "└─"} {
		if len(r.cells) > 0 && len(r.cells[0]) > 0 && strings.HasSuffix(r.cells[0][0].text, fork) {
			return strings.TrimSuffix(r.cells[0][0].text, fork) + "│"
		}
	}
	return ""
}

// forest draws each node's dependents once, in the order of links, so output is linear in the graph.
func forest(nodes int, links []link) []branch {
	below, owned := make([][]int, nodes), make([]bool, nodes)
	for i, l := range links {
		below[l.owner], owned[l.dependent] = append(below[l.owner], i), true
	}
	var (
		branches    []branch
		drawn, open = make([]bool, nodes), make([]bool, nodes)
		deferred    []int
		draw        func(node int, passing string, depth int)
	)
	draw = func(node int, passing string, depth int) {
		open[node] = true
		for i, l := range below[node] {
			fork, pass := "├─", "│   "
			if i == len(below[node])-1 {
				fork, pass = "└─", "    "
			}
			next := links[l].dependent
			b := branch{indent: passing + fork, node: next, link: l, leaf: len(below[next]) == 0}
			switch {
			case open[next]:
				b.note = "cycle"
			case drawn[next]:
				b.note = "shared, see above"
			case depth == maxIndent && !b.leaf:
				b.note, deferred = "continued below", append(deferred, next)
			}
			branches, drawn[next] = append(branches, b), true
			if b.note == "" {
				draw(next, passing+pass, depth+1)
			}
		}
		open[node] = false
	}
	root := func(node int) {
		drawn[node], deferred = true, []int{node}
		for note := ""; len(deferred) > 0; note, deferred = "continued", deferred[1:] {
			branches = append(branches, branch{node: deferred[0], link: -1, note: note})
			draw(deferred[0], "", 1)
		}
	}
	for node := range nodes {
		if !owned[node] {
			root(node)
		}
	}
	// What is left hangs from cycles. Going up from it ends in one.
	above := make([]int, nodes)
	for _, l := range links {
		above[l.dependent] = l.owner
	}
	for node := range nodes {
		if drawn[node] {
			continue
		}
		for seen := map[int]bool{}; !seen[node]; node = above[node] {
			seen[node] = true
		}
		root(node)
	}
	return branches
}
