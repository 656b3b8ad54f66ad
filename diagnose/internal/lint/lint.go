// Package lint holds the rules on an operator's source and the roles that it ships.
//
// A finding is an error only if it follows from facts that were all seen. One that rests on a guessed
// type, or on code that no main function reaches, is at most a warning.
package lint

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// Source is an operator.
type Source struct {
	*gosource.Program
	Installs []*project.Install
	// Rendered is whether the user gave the one install.
	Rendered bool
	// Covers reports whether a file is among those to report on.
	Covers func(file string) bool
	// Path returns a file's name as the user knows it.
	Path func(file string) string
}

// check is one run of the rules.
type check struct {
	Source
	pass    *analysis.Pass
	release enqueue.Release
}

// Run applies the rules. Of the pass, only Report, Unchecked and Facts are used.
func Run(pass *analysis.Pass, source Source) {
	c := &check{source, pass, enqueue.Release(source.Release)}
	for _, gap := range c.Gaps {
		c.unchecked("", gap.Position, "", gap.Reason)
	}
	c.references()
	c.finalizers()
	c.mappers()
	for _, controller := range c.Controllers {
		c.watches(controller)
		c.dependents(controller)
	}
	c.permissions()
}

// where spells a position for the user.
func (c *check) where(at gosource.Position) string {
	at.File = c.Path(at.File)
	return at.String()
}

// silenced reports whether a comment at one of the positions turns a rule off.
func (c *check) silenced(rule analysis.Rule, positions ...gosource.Position) bool {
	return slices.ContainsFunc(positions, func(at gosource.Position) bool { return slices.Contains(c.Silenced[at], string(rule)) })
}

// report adds a finding about a kind, which may be nil. Findings of a rule, a kind and a place are one.
func (c *check) report(at gosource.Site, kind *gosource.Kind, f analysis.Finding) {
	if !c.Covers(at.File) || c.silenced(f.Rule, at.Position) {
		return
	}
	f.File, f.Line, f.Summary = c.Path(at.File), at.Line, strings.ToUpper(f.Summary[:1])+f.Summary[1:]
	if kind != nil {
		if f.Object.Kind = kind.Kind; kind.GroupKnown {
			f.Object.APIVersion = kind.APIVersion()
		}
	}
	if at.Guessed || !at.Live {
		f = f.AtMost(analysis.Warning)
	}
	f.Key = fmt.Sprint(at.Position, f.Object, f.SeenIn, f.Summary)
	f.Identity = fmt.Sprint(at.File, " ", f.Identity) // Lines move.
	c.pass.Report(f)
}

func (c *check) unchecked(rule analysis.Rule, at gosource.Position, what, reason string) {
	if c.Covers(at.File) && !c.silenced(rule, at) && !c.silenced("unchecked", at) {
		c.pass.Unchecked(rule, strings.TrimSpace(c.where(at)+" "+what), errors.New(reason))
	}
}

// sure is the site of a fact that involves no guess.
func sure(at gosource.Position) gosource.Site { return gosource.Site{Position: at, Live: true} }

// alike reports whether two kinds may be one, which two import paths can give.
func alike(a, b *gosource.Kind) bool {
	return a != nil && b != nil && a.Kind == b.Kind && (a.Group == b.Group || !a.GroupKnown || !b.GroupKnown)
}

// a puts the article before a kind.
func a(k *gosource.Kind) string {
	if soundsVowel.MatchString(k.Kind) {
		return "an " + k.Kind
	}
	return "a " + k.Kind
}

var soundsVowel = regexp.MustCompile(`^([AEIO]|U[np]|[FHLMNRSX][A-Z])`)

func change(code, format string, args ...any) []analysis.Remedy {
	return []analysis.Remedy{analysis.CodeChange(fmt.Sprintf(format, args...), code)}
}
