package render

import (
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

const (
	// healthyRun is how many sound, like siblings are drawn before the rest are counted.
	healthyRun = 10
	// screen is how many references of a graph are drawn, besides the broken ones and what leads to those.
	screen = 20
)

// stateWords returns a reference's mark in a drawing, and its state for people.
func stateWords(s ownergraph.State) (mark, words span) {
	switch s {
	case ownergraph.Found:
		return faint("─ "), green("ok")
	case ownergraph.Unknown:
		return yellow("? "), yellow("unchecked")
	}
	return red("✗ "), red(map[ownergraph.State]string{
		ownergraph.WrongGroup: "wrong group", ownergraph.VersionUnserved: "unserved version",
		ownergraph.KindMisspelled: "misspelled kind", ownergraph.KindUnknown: "unknown kind",
		ownergraph.Missing: "owner missing", ownergraph.Recreated: "owner recreated", ownergraph.Misnamed: "wrong name",
		ownergraph.CrossNamespace: "other namespace", ownergraph.WrongScope: "wrong scope", ownergraph.Invalid: "invalid",
	}[s])
}

// graph draws the references, each with its state and its request.
func (p *page) graph(targets []diagnose.Object, references []diagnose.Reference) {
	left := 0
	if !p.Wide && rowsFor(references) > screen {
		references, left = nearest(targets, references)
	}
	var objects []diagnose.Object
	index, namespaces := map[diagnose.Object]int{}, map[string]bool{}
	indexOf := func(o diagnose.Object) int {
		if _, ok := index[o]; !ok {
			index[o], objects = len(objects), append(objects, o)
			namespaces[o.Namespace] = true
		}
		return index[o]
	}
	isTarget := map[int]bool{}
	for _, target := range targets {
		isTarget[indexOf(target)] = true
	}
	links := make([]link, len(references))
	for i, r := range references {
		links[i] = link{indexOf(r.Owner), indexOf(r.Dependent)}
	}
	delete(namespaces, "")

	var rows []row
	branches := forest(len(objects), links)
	run := 0
	for i, b := range branches {
		o := objects[b.node]
		name := cell{plain(o.String())}
		if isTarget[b.node] {
			name[0] = bold(o.String())
		}
		if len(namespaces) > 1 && o.Namespace != "" && (b.link < 0 || references[b.link].Owner.Namespace != o.Namespace) {
			name = append(name, faint(" -n "+o.Namespace))
		}
		if b.note != "" {
			name = append(name, faint(" ("+b.note+")"))
		}
		if b.link < 0 {
			rows, run = append(rows, row{cells: []cell{name}}), 0
			continue
		}
		foldable := func(other branch) bool {
			return other.link >= 0 && other.leaf && !isTarget[other.node] && references[other.link].State == ownergraph.Found &&
				links[other.link].owner == links[b.link].owner && objects[other.node].Kind == o.Kind
		}
		if run++; !foldable(b) || !foldable(branches[i-1]) {
			run = 1
		}
		if run > healthyRun && !p.Wide {
			if i+1 < len(branches) && foldable(branches[i+1]) {
				continue
			}
			if run > healthyRun+1 {
				name = cell{faint(fmt.Sprintf("%d more of kind %s", run-healthyRun, o.Kind))}
			}
		}
		r := references[b.link]
		mark, state := stateWords(r.State)
		if r.ClaimTemplate != "" {
			name = append(name, faint(" (its PVCs)"))
		}
		rows = append(rows, row{cells: []cell{append(cell{faint(b.indent), mark}, name...), {state}, requestCell(r)}})
	}
	p.section()
	p.table(rows)
	if left > 0 {
		p.wrap(nil, faint(text.Count(left, "sound reference")+" more: -o wide draws them all."))
	}
	p.wrap(nil, faint("A request is sent only if the owner's controller watches that type."))
}

// rowsFor estimates the rows of a graph, in which a long run of like siblings is counted.
func rowsFor(references []diagnose.Reference) (rows int) {
	type siblings struct {
		owner diagnose.Object
		kind  string
	}
	runs := map[siblings]int{}
	for _, r := range references {
		if runs[siblings{r.Owner, r.Dependent.Kind}]++; runs[siblings{r.Owner, r.Dependent.Kind}] <= healthyRun+1 {
			rows++
		}
	}
	return rows
}

// nearest keeps the broken references, all that is above those and above the targets, and a screen of those nearest below.
func nearest(targets []diagnose.Object, references []diagnose.Reference) (kept []diagnose.Reference, left int) {
	above, below := map[diagnose.Object][]int{}, map[diagnose.Object][]int{}
	keep, rising := map[int]bool{}, slices.Clone(targets)
	for i, r := range references {
		above[r.Dependent], below[r.Owner] = append(above[r.Dependent], i), append(below[r.Owner], i)
		if r.State != ownergraph.Found {
			rising = append(rising, r.Dependent)
		}
	}
	for ; len(rising) > 0; rising = rising[1:] {
		for _, i := range above[rising[0]] {
			if !keep[i] {
				keep[i], rising = true, append(rising, references[i].Owner)
			}
		}
	}
	for falling, seen := slices.Clone(targets), map[int]bool{}; len(falling) > 0; falling = falling[1:] {
		for _, i := range below[falling[0]] {
			if !seen[i] && len(seen) < screen {
				keep[i], seen[i], falling = true, true, append(falling, references[i].Dependent)
			}
		}
	}
	for i, r := range references {
		if keep[i] {
			kept = append(kept, r)
		}
	}
	return kept, len(references) - len(kept)
}

func requestCell(r diagnose.Reference) cell {
	switch {
	case r.Request == nil:
		return cell{faint("request: "), yellow("none")}
	case !r.Controller:
		return cell{faint("request: "), plain(r.Request.String()), faint(" (not by Owns)")}
	}
	return cell{faint("request: "), plain(r.Request.String())}
}
