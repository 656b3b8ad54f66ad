package workload

import (
	"context"
	"index/suffixarray"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
)

// This file finds workloads by their names, where no role points to them.

// directory finds the workloads that have a word in a name, in a time that does not follow their number.
type directory struct {
	workloads []*Workload
	names     *suffixarray.Index
	// ends has where the names of each workload end in the index.
	ends []int
	// operators are the first few that look like one, whatever the kind.
	operators []int
}

type directories map[struct{}]*directory

func directoryOf(ctx context.Context, p *analysis.Pass) *directory {
	return analysis.Memo[directories](p, struct{}{}, func() *directory {
		d := &directory{}
		d.workloads, _ = inNamespace(ctx, p, "") // The search by roles has the same error.
		var all []byte
		for i, w := range d.workloads {
			all = append(append(all, w.words()...), '\n')
			if d.ends = append(d.ends, len(all)); w.looksLikeOperator() && len(d.operators) < mostLogs {
				d.operators = append(d.operators, i)
			}
		}
		d.names = suffixarray.New(all)
		return d
	})
}

// with returns the workloads that have one of the words, and those that look like operators.
func (d *directory) with(words []string) (workloads []*Workload) {
	const mostPerWord = 500
	found := slices.Clone(d.operators)
	for _, word := range words {
		for _, at := range d.names.Lookup([]byte(word), mostPerWord) {
			i, _ := slices.BinarySearch(d.ends, at+1)
			found = append(found, i)
		}
	}
	slices.Sort(found)
	for _, i := range slices.Compact(found) {
		workloads = append(workloads, d.workloads[i])
	}
	return workloads
}

// words returns its names and its namespace, with and without their dashes.
func (w *Workload) words() string {
	own := strings.Join(append(w.names(), w.Namespace), " ")
	return own + " " + strings.ReplaceAll(own, "-", "")
}

func (w *Workload) looksLikeOperator() bool {
	return operatorName.MatchString(w.Name) || w.electsLeader()
}

// tellingWords returns the parts of a domain, and those of more, that an operator may be named after.
func tellingWords(domain string, more ...string) []string {
	parts := strings.Split(domain, ".")
	return slices.DeleteFunc(append(parts[:len(parts)-1], more...), func(word string) bool {
		return len(word) <= 3 || slices.Contains([]string{"example", "openshift", "kubernetes", "finalizer", "finalizers"}, word)
	})
}

// fromNames returns the workloads that look like operators. Their logs can confirm them.
func fromNames(ctx context.Context, p *analysis.Pass, h hints, known []*Candidate) (candidates []*Candidate) {
	words := slices.Concat(tellingWords(h.domain), tellingWords(h.typ.Group, strings.ToLower(h.typ.Kind)), []string{h.manager, h.reporter})
	for _, w := range directoryOf(ctx, p).with(slices.DeleteFunc(words, commonName.MatchString)) {
		c := &Candidate{Workload: w, Guess: true}
		if c.weighNames(h); slices.ContainsFunc(known, func(k *Candidate) bool { return k.UID == w.UID }) {
			continue
		}
		if w.looksLikeOperator() || !c.Guess {
			candidates = append(candidates, c)
		}
	}
	return candidates
}
