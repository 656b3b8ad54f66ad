package lint

import (
	"maps"
	"path"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Nothing in a repository says which roles are meant for which code. But the right ones grant most of what it needs.
const (
	leastShare = 0.4 // of the needs
	nearBest   = 0.7 // of the share that the best install grants
)

// unit is a part of the source that one account is taken to run: a controller, or else a folder.
type unit struct {
	controller *gosource.Controller
	dir        string
}

func unitOf(n need) unit {
	if n.Controller != nil {
		return unit{controller: n.Controller}
	}
	return unit{dir: path.Dir(n.File)}
}

// share returns the part of the needed permissions that an install may grant.
func share(install *project.Install, needs []need) float64 {
	granted, count := map[permission]bool{}, 0
	for _, n := range needs {
		for _, verb := range n.verbs {
			if _, seen := granted[n.permission(verb)]; !seen && n.kind.GroupKnown {
				granted[n.permission(verb)] = grants(install, n.permission(verb)) != gosource.No
				count += btoi(granted[n.permission(verb)])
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
	return fitting
}

// match returns the installs that run each unit. The markers stand in for roles that are not shipped.
func (c *check) match(units map[unit][]need, all []need, markers *project.Install) map[unit][]*project.Install {
	candidates := c.Installs
	whole := best(candidates, all)
	if len(whole) == 0 && !c.Rendered {
		if whole = best([]*project.Install{markers}, all); len(whole) > 0 {
			candidates = append(slices.Clip(candidates), markers)
		}
	}
	matched := map[unit][]*project.Install{}
	for u, own := range units {
		fitting := best(candidates, own)
		switch {
		case c.Rendered:
			fitting = candidates
		case u.controller == nil:
			fitting = slices.DeleteFunc(fitting, func(install *project.Install) bool { return !slices.Contains(whole, install) })
		default:
			// An install that has the controller's own kind is for it, even if it is not for the rest of the source.
			primary := permission{kind: u.controller.For, verb: "watch"}
			fitting = slices.DeleteFunc(fitting, func(install *project.Install) bool {
				return primary.kind == nil || !primary.kind.Custom() || grants(install, primary) != gosource.Yes || slices.Contains(whole, install) ||
					slices.ContainsFunc(whole, func(other *project.Install) bool { return grants(other, primary) == gosource.Yes })
			})
			// An install for all of the source should run this controller too, unless another one does.
			if len(fitting) == 0 {
				fitting = whole
			}
		}
		matched[u] = fitting
	}
	var left []string
	for _, install := range c.Installs {
		used := slices.ContainsFunc(slices.Collect(maps.Values(matched)), func(fitting []*project.Install) bool { return slices.Contains(fitting, install) })
		if !used && share(install, all) >= leastShare {
			left = append(left, c.Path(install.Name))
		}
	}
	if left != nil {
		c.pass.Facts.Note("The roles in %s lack much of what the source needs, and were taken to be for another program. To check them, give them with -f.", text.List(left, 3))
	}
	return matched
}
