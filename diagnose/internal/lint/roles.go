package lint

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// permission is a verb on a kind. The verb "" stands for any.
type permission struct {
	kind        *gosource.Kind
	subresource string
	verb        string
}

func (p permission) resource() string {
	return strings.TrimSuffix(p.kind.Resource+"/"+p.subresource, "/")
}

// grants says whether the roles of an install give a permission. A rule for some names or one
// namespace counts, since the source does not tell which ones are used.
func grants(install *project.Install, p permission) gosource.Answer {
	answer := gosource.No
	for _, role := range install.Roles {
		if role.Namespaced && p.kind.ClusterScoped() && p.kind.Kind != "Namespace" {
			continue
		}
		for _, rule := range role.Rules {
			switch all := []gosource.Answer{names(rule.APIGroups, p.kind.Group), covers(rule.Resources, p), names(rule.Verbs, p.verb)}; {
			case p.verb == "" && !slices.Contains(all[:2], gosource.No):
				return gosource.Yes
			case slices.Contains(all, gosource.No):
			case slices.Contains(all, gosource.Unknown):
				answer = gosource.Unknown
			default:
				return gosource.Yes
			}
		}
	}
	return answer
}

func names(words []string, wanted string) gosource.Answer {
	switch {
	case slices.Contains(words, wanted) || slices.Contains(words, rbacv1.ResourceAll):
		return gosource.Yes
	case slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, project.Templated) }):
		return gosource.Unknown
	}
	return gosource.No
}

func covers(resources []string, p permission) gosource.Answer {
	if p.subresource != "" && slices.Contains(resources, "*/"+p.subresource) {
		return gosource.Yes
	}
	return names(resources, p.resource())
}

// markerInstall returns the role that controller-gen would make.
func markerInstall(markers []gosource.Marker) *project.Install {
	install := &project.Install{Name: "the RBAC markers"}
	for _, m := range markers {
		install.Roles = append(install.Roles, &project.Role{
			File: m.File, Line: m.Line, Namespaced: m.Namespaced,
			Rules: []rbacv1.PolicyRule{{APIGroups: m.Groups, Resources: m.Resources, Verbs: m.Verbs}},
		})
	}
	return install
}

// roleFor returns the role in which a permission belongs: the largest that names its kind, or else the largest.
func roleFor(install *project.Install, p permission) *project.Role {
	var fitting []*project.Role
	for _, role := range install.Roles {
		if role.Namespaced && p.kind.ClusterScoped() {
			continue
		}
		if grants(&project.Install{Roles: []*project.Role{role}}, permission{kind: p.kind}) == gosource.Yes {
			return role
		}
		fitting = append(fitting, role)
	}
	return append(fitting, install.Roles...)[0]
}
