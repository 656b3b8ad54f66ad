package access

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Grant is a role and its binding.
type Grant struct {
	role    rbacv1.Role
	binding rbacv1.RoleBinding
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NewGrant returns the least that gives s the permissions, which differ only in their verb.
// Its name holds a hash of all it says, so an object of that name can only be this same grant.
func NewGrant(s Subject, permissions []Permission) Grant {
	p := permissions[0]
	rule := p.Rule()
	for _, other := range permissions[1:] {
		rule.Verbs = append(rule.Verbs, other.Verb)
	}
	who := s.User[strings.LastIndex(s.User, ":")+1:]
	readable := notInName.ReplaceAllString(strings.ToLower(who+"-"+p.Resource+"-"+cmp.Or(p.Subresource, p.Verb)), "-")
	hash := sha256.Sum256([]byte(text.JSON(s.asRBAC()) + text.JSON(rule) + p.Namespace))
	meta := metav1.ObjectMeta{Namespace: p.Namespace, Name: fmt.Sprintf("%.48s-%.5x", strings.Trim(readable, "-"), hash)}
	kind := "Role"
	if p.Namespace == "" {
		kind = "ClusterRole"
	}
	version := rbacv1.SchemeGroupVersion.String()
	return Grant{
		rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind}, ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}},
		rbacv1.RoleBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind + "Binding"}, ObjectMeta: meta,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacGroup, Kind: kind, Name: meta.Name}, Subjects: []rbacv1.Subject{s.asRBAC()},
		},
	}
}

// String says who gets what, and where.
func (g Grant) String() string {
	rule, who, where := g.role.Rules[0], g.binding.Subjects[0], "in the whole cluster"
	if g.role.Namespace != "" {
		where = "in namespace " + g.role.Namespace
	}
	what := strings.Join(append([]string{strings.TrimSuffix(rule.Resources[0]+"."+rule.APIGroups[0], ".")}, rule.ResourceNames...), " ")
	return fmt.Sprintf("let %s %s %s %s %s, with %s %s", who.Kind, strings.TrimPrefix(who.Namespace+":"+who.Name, ":"),
		text.List(rule.Verbs, len(rule.Verbs)), what, where, g.role.Kind, g.role.Name)
}

// JSON returns the role and the binding, each on one line.
func (g Grant) JSON() []string { return []string{text.JSON(g.role), text.JSON(g.binding)} }

// YAML returns them as a manifest.
func (g Grant) YAML() string {
	var manifest strings.Builder
	for _, document := range g.JSON() {
		data, err := yaml.JSONToYAML([]byte(document))
		// YAML would write a bidi override raw; JSON is YAML too, and escapes it.
		if err != nil || !text.Printable(strings.ReplaceAll(string(data), "\n", "")) {
			data = []byte(document + "\n")
		}
		manifest.WriteString("---\n" + string(data))
	}
	return manifest.String()
}

// Marker returns the kubebuilder marker that grants the rule for every name.
func (g Grant) Marker() string {
	rule := g.role.Rules[0]
	return fmt.Sprintf("// +kubebuilder:rbac:groups=%s,resources=%s,verbs=%s",
		cmp.Or(rule.APIGroups[0], `""`), rule.Resources[0], strings.Join(rule.Verbs, ";"))
}
