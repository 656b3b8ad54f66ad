package ownerstest

import (
	"net/http"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// permissionOf returns what RBAC is asked for a request. isResource is false for one such as discovery.
func permissionOf(req *http.Request) (p project.Permission, isResource bool) {
	steps := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	switch {
	case len(steps) > 2 && steps[0] == "api":
		steps = steps[2:]
	case len(steps) > 3 && steps[0] == "apis":
		p.Group, steps = steps[1], steps[3:]
	default:
		return p, false
	}
	isOfNamespace := len(steps) > 1 && steps[0] == "namespaces"
	if p.ClusterScoped = !isOfNamespace; isOfNamespace && len(steps) > 2 && steps[2] != "status" && steps[2] != "finalize" {
		steps = steps[2:]
	}
	if p.Resource = steps[0]; len(steps) > 2 {
		p.Resource += "/" + steps[2]
	}
	switch isCollection := len(steps) == 1; {
	case req.URL.Query().Get("watch") == "true":
		p.Verb = "watch"
	case isCollection && req.Method == http.MethodGet:
		p.Verb = "list"
	case isCollection && req.Method == http.MethodDelete: //nolint:forbidigo // It only looks at the operator's request.
		p.Verb = "deletecollection"
	default:
		p.Verb = map[string]string{"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[req.Method]
	}
	return p, p.Verb != ""
}
