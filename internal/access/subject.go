// Package access works out which permissions a write with ownerReferences needs, whether a subject
// has them, and how to grant those it lacks. Package rbaccheck is its public face.
package access

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const accountPrefix = "system:serviceaccount:"

// Subject is who writes.
type Subject struct {
	User string
	// Groups are those besides the ones that every such user has.
	Groups []string
}

// ServiceAccount returns the subject of an account.
func ServiceAccount(namespace, name string) Subject {
	return Subject{User: accountPrefix + namespace + ":" + name}
}

// StatefulSetController is who writes the references of a volumeClaimTemplate.
func StatefulSetController() Subject { return ServiceAccount("kube-system", "statefulset-controller") }

// Account returns the subject's ServiceAccount, if it is one.
func (s Subject) Account() (namespace, name string, ok bool) {
	rest, prefixed := strings.CutPrefix(s.User, accountPrefix)
	namespace, name, _ = strings.Cut(rest, ":")
	if !prefixed || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", false
	}
	return namespace, name, true
}

// Validate rejects a name that was meant as a ServiceAccount's, which would be denied everything as a plain user.
func (s Subject) Validate() error {
	meant := strings.HasPrefix(strings.TrimPrefix(strings.ToLower(s.User), "system:"), "serviceaccount")
	if _, _, ok := s.Account(); s.User == "" || meant && strings.ContainsAny(s.User, ":/") && !ok {
		return fmt.Errorf("malformed subject %q: a ServiceAccount is %sNAMESPACE:NAME", s.User, accountPrefix)
	}
	return nil
}

// String names the subject for people.
func (s Subject) String() string {
	if namespace, name, ok := s.Account(); ok {
		return "ServiceAccount " + namespace + ":" + name
	}
	return "user " + s.User
}

// allGroups adds the groups that authentication gives. A SubjectAccessReview adds none.
func (s Subject) allGroups() []string {
	groups := slices.Clone(s.Groups)
	if namespace, _, ok := s.Account(); ok {
		groups = append(groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	if s.User == "system:anonymous" || slices.Contains(groups, "system:unauthenticated") {
		return append(groups, "system:unauthenticated")
	}
	return append(groups, "system:authenticated")
}

func (s Subject) asRBAC() rbacv1.Subject {
	if namespace, name, ok := s.Account(); ok {
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}
	}
	return rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: s.User}
}

// Permission is one question to an authorizer.
type Permission struct {
	Verb, Group, Resource, Subresource string
	Namespace                          string // empty for the cluster scope
	Name                               string // empty for any
}

// Path returns the resource as a rule spells it: "widgets/finalizers".
func (p Permission) Path() string { return strings.TrimSuffix(p.Resource+"/"+p.Subresource, "/") }

// Rule returns the least rule that grants p.
func (p Permission) Rule() rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Verbs: []string{p.Verb}, APIGroups: []string{p.Group}, Resources: []string{p.Path()}}
	if p.Name != "" {
		rule.ResourceNames = []string{p.Name}
	}
	return rule
}

// finalizeEverything is the wildcard finalizers permission: who has it is spared the checks on each owner.
var finalizeEverything = Permission{Verb: "update", Group: "*", Resource: "*", Subresource: "finalizers", Name: "*"}
