package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/emicklei/dot"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/tree"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// label returns a node's lines, each escaped for the terminal and then for the format.
func label(n tree.Node, escape func(string) string) []string {
	lines := []string{n.Object.String()}
	if n.Object.Namespace != "" {
		lines = append(lines, "-n "+n.Object.Namespace)
	}
	if n.Ready != "" {
		lines = append(lines, text.Clip(strings.TrimSpace("ready: "+n.Ready+" "+n.Reason)))
	}
	lines = append(lines, states(n)...)
	for i, line := range lines {
		lines[i] = escape(text.Safe(line))
	}
	return lines
}

func edgeLabel(e tree.Edge) string { return joinNonEmpty([]string{fault(e), marks(e)}, "; ") }

// gapNote keeps a diagram from passing for complete.
func gapNote(t *tree.Tree) string {
	return fmt.Sprintf("Incomplete: %s could not be checked", text.Count(len(t.Unchecked), "item"))
}

// DOT prints the tree for Graphviz. Names appear only in labels.
func DOT(w io.Writer, clean redact.Clean[tree.Tree]) error {
	t := clean.Value()
	g := dot.NewGraph(dot.Directed)
	g.Attr("rankdir", "LR")
	if len(t.Unchecked) > 0 {
		g.Label(gapNote(t))
	}
	// The library quotes; Graphviz also reads HTML entities inside quotes.
	escape := func(s string) string { return strings.ReplaceAll(s, "&", "&amp;") }
	nodes := make([]dot.Node, len(t.Nodes))
	for i, n := range t.Nodes {
		nodes[i] = g.Node(fmt.Sprintf("%09d", i)).Label(strings.Join(label(n, escape), "\n")).Box()
		switch {
		case !n.Seen:
			nodes[i].Attr("style", "dashed")
		case !n.Deleted.IsZero():
			nodes[i].Attr("style", "filled").Attr("fillcolor", "lightyellow")
		}
		if i == 0 {
			nodes[i].Attr("penwidth", "3")
		}
	}
	for _, e := range t.Edges {
		edge := g.Edge(nodes[e.Owner], nodes[e.Dependent]).Label(edgeLabel(e))
		if fault(e) != "" {
			edge.Dashed().Attr("color", "red").Attr("fontcolor", "red")
		}
	}
	for _, l := range t.Links {
		g.Edge(nodes[l.From], nodes[l.To]).Label(linkWords(l)).Dotted().Attr("color", "blue").Attr("arrowhead", "none")
	}
	_, err := io.WriteString(w, g.String())
	return err
}

// Mermaid prints the tree as a flowchart. Names appear only in labels.
func Mermaid(w io.Writer, clean redact.Clean[tree.Tree]) error {
	t := clean.Value()
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	for i, n := range t.Nodes {
		fmt.Fprintf(&b, "  n%d[\"%s\"]\n", i, strings.Join(label(n, mermaidText), "<br>"))
	}
	for _, e := range t.Edges {
		arrow := "-->"
		if fault(e) != "" {
			arrow = "-.->"
		}
		if words := edgeLabel(e); words != "" {
			arrow += `|"` + mermaidText(words) + `"|`
		}
		fmt.Fprintf(&b, "  n%d %s n%d\n", e.Owner, arrow, e.Dependent)
	}
	for _, l := range t.Links {
		fmt.Fprintf(&b, "  n%d -.-|\"%s\"| n%d\n", l.From, linkWords(l), l.To)
	}
	if len(t.Nodes) > 0 {
		b.WriteString("  style n0 stroke-width:3px\n")
	}
	if len(t.Unchecked) > 0 {
		fmt.Fprintf(&b, "  gaps[\"%s\"]\n", mermaidText(gapNote(t)))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// mermaidText writes all punctuation that could mean something as entity codes: Mermaid reads HTML,
// Markdown, icons and directives even inside quotes.
func mermaidText(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" /.,-", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
