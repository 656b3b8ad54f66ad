package lint

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds the installs that are meant for each part of the source: by their module, by their images, and
// then by their roles, which grant most of what the right code needs.

const (
	leastShare = 0.4 // of the needs
	nearBest   = 0.7 // of the share that the best install grants
)

// unit is a part of the source that one account is taken to run: a controller, or else the rest of a program or a folder.
type unit struct {
	controller *gosource.Controller
	dir        string
}

func unitOf(at gosource.Site) unit {
	if at.Controller != nil {
		return unit{controller: at.Controller}
	}
	return unit{dir: cmp.Or(at.Main, path.Dir(at.File))}
}

func (c *check) moduleOf(u unit) string {
	if u.controller != nil {
		return c.ModuleOf(path.Join(cmp.Or(u.controller.Main, path.Dir(u.controller.File)), "x"))
	}
	return c.ModuleOf(path.Join(u.dir, "x"))
}

// share returns the part of the needed permissions that an install may grant.
func share(install *project.Install, needs []need) float64 {
	granted, count := map[permission]bool{}, 0
	for _, n := range needs {
		for _, verb := range n.verbs {
			isTelling := n.kind.GroupKnown && n.via != gosource.Election && n.via != gosource.Recorder
			p := permission{kind: n.kind, subresource: n.subresource, verb: verb, evenUnbound: true}
			if _, seen := granted[p]; !seen && isTelling {
				granted[p] = grants(install, p) != project.Denied
				count += btoi(granted[p])
			}
		}
	}
	return float64(count) / float64(max(len(granted), 1))
}

// best returns the installs that fit some needs.
func best(installs []*project.Install, needs []need) (fitting []*project.Install) {
	shares := make([]float64, len(installs))
	for i, install := range installs {
		shares[i] = share(install, needs)
	}
	for i, install := range installs {
		if shares[i] >= max(leastShare, nearBest*slices.Max(shares)) {
			fitting = append(fitting, install)
		}
	}
	for i := 0; fitting == nil && i < len(installs); i++ { // A small program may lack most of its verbs.
		if !slices.ContainsFunc(needs, func(n need) bool { return grants(installs[i], permission{kind: n.kind}) == project.Denied }) && shares[i] > 0 {
			fitting = installs[i : i+1 : i+1]
		}
	}
	return slices.Clone(fitting)
}

var (
	versionSuffix = regexp.MustCompile(`/v\d+$`)
	operatorName  = regexp.MustCompile(`operator|controller|manager`)
)

// isCalledAfter reports whether an install, or an image of it, has the name of a module.
func (c *check) isCalledAfter(install *project.Install, module string) bool {
	name := path.Base(versionSuffix.ReplaceAllString(c.Modules[module], ""))
	return slices.Contains(install.Images, name) || path.Base(install.Name) == name || path.Base(install.Name) == path.Base(module)
}

// runsOperator is false for an install that is seen to run only other programs, as the chart of an operand does.
func (c *check) runsOperator(install *project.Install, module string) bool {
	return len(install.Images) == 0 || c.isCalledAfter(install, module) || operatorName.MatchString(install.Name) ||
		slices.ContainsFunc(install.Images, operatorName.MatchString)
}

// candidatesFor leaves out the installs of the other operators in the tree, and those of operands.
func (c *check) candidatesFor(module string, needs map[string][]need) []*project.Install {
	hasOwn := slices.ContainsFunc(c.Installs, func(install *project.Install) bool { return install.Module == module })
	candidates := slices.DeleteFunc(slices.Clone(c.Installs), func(install *project.Install) bool {
		for other := range needs {
			isOthers := install.Module == other && hasOwn || c.isCalledAfter(install, other)
			if other != module && isOthers && install.Module != module && !c.isCalledAfter(install, module) {
				return true
			}
		}
		return false
	})
	const nearlyAll = 0.9
	operators := slices.DeleteFunc(slices.Clone(candidates), func(install *project.Install) bool {
		return !c.runsOperator(install, module) && share(install, needs[module]) < nearlyAll
	})
	if len(best(operators, needs[module])) > 0 {
		return operators
	}
	return candidates
}

// match returns the installs that run each unit.
func (c *check) match(all []need) map[unit][]*project.Install {
	byUnit, byModule := map[unit][]need{}, map[string][]need{}
	for _, n := range all {
		byUnit[unitOf(n.Site)] = append(byUnit[unitOf(n.Site)], n)
	}
	for u, own := range byUnit {
		byModule[c.moduleOf(u)] = append(byModule[c.moduleOf(u)], own...)
	}
	matched := map[unit][]*project.Install{}
	for module, needs := range byModule {
		candidates := c.candidatesFor(module, byModule)
		whole := best(candidates, needs)
		for _, install := range candidates { // However much it lacks, one that has a controller's kind and runs the operator is meant for it.
			hasKind := slices.ContainsFunc(needs, func(n need) bool { return n.Controller != nil && isMeantFor(install, n.Controller) })
			isSeenToRun := len(install.Images) > 0 && !install.Variant || share(install, needs) >= leastShare
			isSubproject := slices.ContainsFunc(c.Controllers, func(other *gosource.Controller) bool { return strings.HasPrefix(other.File, install.Name+"/") })
			if hasKind && isSeenToRun && !isSubproject && c.runsOperator(install, module) && !slices.Contains(whole, install) {
				whole = append(whole, install)
			}
		}
		if len(whole) == 0 { // The markers stand in for roles that are not shipped.
			whole = best([]*project.Install{c.markersOf(module)}, needs)
			candidates = append(candidates, whole...)
		}
		for u, own := range byUnit {
			if c.Rendered {
				matched[u] = c.Installs
			} else if c.moduleOf(u) == module {
				matched[u] = fit(u, best(candidates, own), whole)
			}
		}
	}
	c.matchManagers(matched)
	var left []string
	for _, install := range c.Installs {
		switch {
		case slices.Contains(used(matched), install):
		case len(install.Unread) > 0 && len(all) > 0 && len(install.Images) > 0 && c.runsOperator(install, install.Module):
			c.unchecked("", gosource.Position{File: install.Name}, "(permissions)", c.whyUnread(install))
		case share(install, all) >= leastShare:
			left = append(left, c.Path(install.Name))
		}
	}
	if left != nil {
		c.pass.Facts.Note("The roles in %s were taken to be for another program. To check them, give them with -f.", text.List(left, 3))
	}
	return matched
}

// fit chooses among the installs that fit a unit, and those that fit all of its module.
func fit(u unit, fitting, whole []*project.Install) []*project.Install {
	if u.controller == nil {
		return slices.DeleteFunc(fitting, func(install *project.Install) bool { return !slices.Contains(whole, install) || install.Variant })
	}
	// An install that has the controller's own kind is for it, even if it is not for the rest of the source.
	isMeant := func(install *project.Install) bool { return isMeantFor(install, u.controller) }
	fitting = slices.DeleteFunc(fitting, func(install *project.Install) bool { return !isMeant(install) || slices.ContainsFunc(whole, isMeant) })
	// An install for all of the source should run this controller too, unless another one does.
	if len(fitting) == 0 {
		return whole
	}
	return fitting
}

// matchManagers gives the start-up code of a program the installs that all its controllers have.
func (c *check) matchManagers(matched map[unit][]*project.Install) {
	common := map[string][]*project.Install{}
	for _, controller := range c.Controllers {
		own := matched[unit{controller: controller}]
		if before, seen := common[controller.Main]; seen && len(own) > 0 {
			common[controller.Main] = slices.DeleteFunc(before, func(install *project.Install) bool { return !slices.Contains(own, install) })
		} else if len(own) > 0 {
			common[controller.Main] = slices.Clone(own)
		}
	}
	for main, installs := range common {
		if main != "" && len(installs) > 0 {
			matched[unit{dir: main}] = installs
		}
	}
}

// used returns each install that runs some unit, in the order of their names.
func used(matched map[unit][]*project.Install) []*project.Install {
	set := map[*project.Install]bool{}
	for _, installs := range matched {
		for _, install := range installs {
			set[install] = true
		}
	}
	return slices.SortedFunc(maps.Keys(set), func(a, b *project.Install) int { return strings.Compare(a.Name+a.Module, b.Name+b.Module) })
}
