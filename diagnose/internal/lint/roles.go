package lint

import (
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// permission is a verb on a kind. The verb "" stands for any.
type permission struct {
	kind        *gosource.Kind
	subresource string
	verb        string
	// anywhere is whether it is needed outside the operator's own namespace too.
	anywhere bool
	// everywhere is whether it is needed in all namespaces at once.
	everywhere           bool
	unnamed, evenUnbound bool
}

func (p permission) resource() string {
	return strings.TrimSuffix(p.kind.Resource+"/"+p.subresource, "/")
}

func (p permission) spelled() project.Permission {
	return project.Permission{
		Group: p.kind.Group, Resource: p.resource(), Verb: p.verb, Anywhere: p.anywhere, Unnamed: p.unnamed, EvenUnbound: p.evenUnbound,
		ClusterScoped: p.everywhere || p.kind.ClusterScoped() && p.kind.Kind != "Namespace",
	}
}

// isMeantFor reports whether a role of an install, bound or not, watches the custom kind of a controller.
func isMeantFor(install *project.Install, controller *gosource.Controller) bool {
	k := controller.For
	return k != nil && k.Custom() && grants(install, permission{kind: k, verb: "watch", evenUnbound: true}) == project.Allowed
}

// unboundRole returns the operator's main role, or that for its Lease, if it has a permission and nothing binds it. It may return nil.
func unboundRole(install *project.Install, p project.Permission) *project.Role {
	for i, role := range install.Roles {
		if role.Unbound && (i == 0 || p.Resource == "leases") && role.Allows(p) == project.Allowed {
			return role
		}
	}
	return nil
}

// grants says whether the roles of an install give a permission. For a kind whose group is not known, any custom group will do.
func grants(install *project.Install, p permission) project.Verdict {
	wanted := p.spelled()
	if p.kind.GroupKnown {
		return install.Allows(wanted)
	}
	for _, role := range install.Roles {
		for _, rule := range role.Rules {
			for _, wanted.Group = range rule.APIGroups {
				isNamed := wanted.Group == "*" || !kinds.Builtin().HasGroup(wanted.Group) && strings.Contains(strings.Join(rule.Resources, " "), p.kind.Resource)
				if isNamed && install.Allows(wanted) == project.Allowed {
					return project.Allowed
				}
			}
		}
	}
	return project.Denied
}

// roleFor returns the role in which a permission belongs: the largest that names its resource, or else the largest.
func roleFor(install *project.Install, p project.Permission) *project.Role {
	var fitting []*project.Role
	resource, _, _ := strings.Cut(p.Resource, "/")
	for _, role := range install.Roles {
		if role.Builtin || role.Unbound || role.Namespaced && (p.ClusterScoped || p.Anywhere && !install.Roles[0].Namespaced) {
			continue
		}
		if role.Allows(project.Permission{Group: p.Group, Resource: resource}) == project.Allowed {
			return role
		}
		fitting = append(fitting, role)
	}
	return append(fitting, install.Roles...)[0]
}
