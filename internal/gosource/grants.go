package gosource

import rbacv1 "k8s.io/api/rbac/v1"

// noteGrant takes the literal of a PolicyRule or a RoleRef, as far as its words are known.
func (in *interpreter) noteGrant(v *value) {
	if !in.trace.live || in.trace.probing || !v.typ.is("api/rbac/v1", "PolicyRule") && !v.typ.is("api/rbac/v1", "RoleRef") {
		return
	}
	words := func(field string) (all []string) {
		for _, item := range v.fields[field].elements() {
			if word, ok := (values{item}).text(); ok {
				all = append(all, word)
			}
		}
		return all
	}
	g := Grant{Site: in.site(v.pos), Rule: rbacv1.PolicyRule{APIGroups: words("APIGroups"), Resources: words("Resources"), Verbs: words("Verbs")}}
	if kind, _ := v.fields["Kind"].text(); kind == "ClusterRole" {
		g.ClusterRole, _ = v.fields["Name"].text()
	}
	if g.ClusterRole != "" || g.Rule.Verbs != nil {
		in.program.Grants = append(in.program.Grants, g)
	}
}
