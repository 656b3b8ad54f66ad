package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/tree"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Columns are the label columns of a tree.
type Columns struct {
	Labels    []string
	AllLabels bool
}

// Tree prints owners above and dependents below.
func Tree(w io.Writer, clean redact.Clean[tree.Tree], columns Columns, style Style) error {
	t := clean.Value()
	p := newPage(w, style)
	var links []link
	var edges []tree.Edge
	asides := map[int][]string{}
	for _, e := range t.Edges {
		if owner := t.Nodes[e.Owner]; owner.Aside {
			asides[e.Dependent] = append(asides[e.Dependent], strings.TrimSuffix(fmt.Sprintf("%s (%s)", owner.Object, fault(e)), " ()"))
		} else {
			links, edges = append(links, link{e.Owner, e.Dependent}), append(edges, e)
		}
	}
	for _, l := range t.Links {
		links = append(links, link{l.From, l.To})
	}
	header := []string{"NAME", "REF", "READY", "REASON", "AGE"}
	for _, label := range columns.Labels {
		header = append(header, strings.ToUpper(label[strings.LastIndex(label, "/")+1:]))
	}
	if columns.AllLabels {
		header = append(header, "LABELS")
	}
	var rows []row
	for _, b := range forest(len(t.Nodes), links) {
		n := t.Nodes[b.node]
		if n.Aside {
			continue
		}
		name, ref, note := cell{plain(n.Object.String())}, "-", []string{b.note}
		if b.node == 0 {
			name[0] = bold(name[0].text)
		}
		if n.Object.Namespace != "" && n.Object.Namespace != t.Nodes[0].Object.Namespace {
			name = append(name, faint(" -n "+n.Object.Namespace))
		}
		if b.link >= len(edges) {
			name, ref = append(cell{faint(b.indent), cyan("┄ ")}, name...), "link"
			note = append(note, linkWords(t.Links[b.link-len(edges)]))
		} else if b.link >= 0 {
			e := edges[b.link]
			mark, _ := stateWords(cmp.Or(e.State, ownergraph.Found))
			name, ref, note = append(cell{faint(b.indent), mark}, name...), cmp.Or(marks(e), "-"), append(note, fault(e))
		}
		ready := map[string]span{"True": green("True"), "": faint("-")}[n.Ready]
		all := append([]cell{name}, cells(faint(ref), cmp.Or(ready, red(text.Clip(n.Ready))), plain(cmp.Or(text.Clip(n.Reason), "-")), plain(age(n.Created)))...)
		for _, label := range columns.Labels {
			all = append(all, cell{plain(cmp.Or(n.Labels[label], "-"))})
		}
		if columns.AllLabels {
			all = append(all, cell{plain(labels.FormatLabels(n.Labels))})
		}
		if note = append(note, states(n)...); asides[b.node] != nil {
			note = append(note, "also owned by "+text.List(asides[b.node], 2))
		}
		rows = append(rows, row{all, joinNonEmpty(note, "; ")})
	}
	p.table(p.withHeader(rows, append(header, "NOTES")...))
	p.notes(t.Notes)
	p.unchecked(t.Unchecked)
	return p.flush()
}

func linkWords(l tree.Link) string {
	return map[string]string{
		"volume": "its volume", "pvc": "its PVC", "scheduled": "runs on it", "token": "its token", "endpoints": "its Endpoints", "user": "needs it",
		"waiting": "waits for it", "needed": "the Pod needs it", "listed": "in its inventory", "content": "its content",
	}[l.Relation]
}

func joinNonEmpty(parts []string, joint string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), joint)
}

func marks(e tree.Edge) string {
	var words []string
	for i, set := range []bool{e.State == "", e.Controller, e.Blocking, e.ClaimTemplate != ""} {
		if set {
			words = append(words, [...]string{"inside", "ctrl", "block", "pvcs"}[i])
		}
	}
	return strings.Join(words, ",")
}

// fault is empty for a sound edge.
func fault(e tree.Edge) string {
	if e.State == ownergraph.Found || e.State == "" {
		return ""
	}
	_, words := stateWords(e.State)
	return words.text
}

func states(n tree.Node) []string {
	var notes []string
	if !n.Seen {
		notes = append(notes, "not seen")
	}
	if !n.Deleted.IsZero() {
		notes = append(notes, strings.TrimSuffix("terminating "+age(n.Deleted), " -"))
	}
	if len(n.Finalizers) > 0 {
		notes = append(notes, "finalizers: "+text.Clip(strings.Join(n.Finalizers, ", ")))
	}
	if n.Cut > 0 {
		notes = append(notes, fmt.Sprintf("%d more past --depth", n.Cut))
	}
	return notes
}

// age is "-" for a time that is unknown or, as with a grace period, still to come.
func age(t time.Time) string {
	if t.IsZero() || time.Until(t) > time.Second {
		return "-"
	}
	return duration.HumanDuration(time.Since(t))
}
