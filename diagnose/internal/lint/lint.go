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
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Source is an operator.
type Source struct {
	*gosource.Program
	Installs []*project.Install
	// CRDs are those that it ships.
	CRDs []project.CRD
	// ModuleOf returns the folder of a file's module.
	ModuleOf func(file string) string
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
	pass     *analysis.Pass
	release  enqueue.Release
	markers  map[string]*project.Install // by module
	reported map[reported]bool
}

// Run applies the rules. Of the pass, only Report, Unchecked and Facts are used. It reports whether there was anything to check.
func Run(pass *analysis.Pass, source Source) (checked bool) {
	c := &check{source, pass, enqueue.Release(source.Release), map[string]*project.Install{}, map[reported]bool{}}
	c.references()
	c.finalizers()
	c.mappers()
	for _, controller := range c.Controllers {
		c.watches(controller)
		c.dependents(controller)
		c.inputs(controller)
	}
	c.statuses()
	matched := c.permissions()
	c.escalations(matched)
	installs := used(matched)
	c.gaps(installs)
	c.ignoredMarkers(installs)
	c.staleRoles(installs)
	if len(matched) == 0 {
		installs = slices.DeleteFunc(slices.Clone(c.Installs), func(install *project.Install) bool { return !c.runsOperator(install, install.Module) })
	}
	compared := c.compare(installs)
	switch sends := slices.ContainsFunc(c.Calls, func(call gosource.Call) bool { return call.Live && c.Covers(call.File) }); {
	case slices.ContainsFunc(c.Controllers, func(controller *gosource.Controller) bool { return c.Covers(controller.File) }):
	case len(c.Controllers) > 0:
		return sends || slices.ContainsFunc(installs, func(install *project.Install) bool { return len(install.Roles) > 0 && c.Covers(install.Roles[0].File) })
	case sends:
		pass.Facts.Note("No controller of controller-runtime or Knative was found. Requests and owner references were checked, but not event handlers.")
	case compared:
		pass.Facts.Note("No Go code that uses a cluster was found. The installs were only compared with one another.")
	default:
		return false
	}
	return true
}

// gaps lists what was not understood. A request of any kind is safe with a role that has its verb on everything.
func (c *check) gaps(installs []*project.Install) {
	for _, gap := range c.Gaps {
		isAllowed := gap.Verb != "" && len(installs) > 0 && !slices.ContainsFunc(installs, func(install *project.Install) bool {
			return install.Allows(project.Permission{Group: "*", Resource: "*", Verb: gap.Verb}) != project.Allowed
		})
		if !isAllowed {
			c.unchecked("", gap.Position, "", gap.Reason)
		}
	}
	if len(c.HandedTo) > 0 {
		c.pass.Facts.Note("The operator's client is handed to %s. The requests of other modules are not checked.", text.List(c.HandedTo, 2))
	}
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
	isCovered := c.Covers(at.File) || slices.ContainsFunc(c.Installs, func(install *project.Install) bool {
		return slices.ContainsFunc(install.Roles, func(role *project.Role) bool { return c.Covers(role.File) && c.Path(role.File) == f.Role.File })
	})
	if !isCovered || c.silenced(f.Rule, at.Position) {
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
	f.Key = fmt.Sprint(at.Position, f.Object, f.SeenIn, f.Summary, f.Identity)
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
