package kinds

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Parse resolves a type as kubectl takes it: a plural, singular, kind or short name, alone or
// followed by .GROUP or .VERSION.GROUP. The most preferred match wins.
func (c *Catalog) Parse(arg string) (*Type, error) {
	name, qualifier, qualified := strings.Cut(strings.ToLower(arg), ".")
	version, group, _ := strings.Cut(qualifier, ".")
	inGroup := []func(*Type) bool{
		func(t *Type) bool {
			return !qualified || t.Group == qualifier || t.Group == group && slices.Contains(t.Versions, version)
		},
		func(t *Type) bool { return qualifier != "" && strings.HasPrefix(t.Group, qualifier) },
	}
	named := []func(*Type) bool{
		func(t *Type) bool { return t.Resource == name || t.Singular == name || strings.EqualFold(t.Kind, name) },
		func(t *Type) bool { return slices.Contains(t.ShortNames, name) },
	}
	for _, groupFits := range inGroup {
		for _, nameFits := range named {
			if i := slices.IndexFunc(c.Types, func(t *Type) bool { return name != "" && groupFits(t) && nameFits(t) }); i >= 0 {
				return c.Types[i], nil
			}
		}
	}
	err := fmt.Errorf("no resource type %q", arg)
	if failed := c.FailedVersions(); len(failed) > 0 {
		err = fmt.Errorf("%w among the APIs that answered; %s did not", err, failed[0])
	}
	return nil, err
}

// ParseList resolves comma-separated types and categories, such as "all,cm".
func (c *Catalog) ParseList(arg string) ([]*Type, error) {
	var types []*Type
	for name := range strings.SplitSeq(arg, ",") {
		t, err := c.Parse(name)
		matches := []*Type{t}
		if err != nil {
			if matches = filter(c.Types, func(t *Type) bool { return slices.Contains(t.Categories, name) }); len(matches) == 0 {
				return nil, err
			}
		}
		types = append(types, matches...)
	}
	return types, nil
}

// Filter narrows types by glob patterns. A pattern that starts with "!" excludes. The zero value
// allows everything.
type Filter struct {
	Resources []string
	Groups    []string // "core" names the group without a name
}

// Narrows reports whether f has any pattern.
func (f Filter) Narrows() bool { return len(f.Resources)+len(f.Groups) > 0 }

// Check rejects a malformed pattern, and one that selects nothing, which would pass for a clean result.
func (f Filter) Check(c *Catalog) error {
	for _, pattern := range slices.Concat(f.Resources, f.Groups) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("pattern %q: %w", pattern, err)
		}
	}
	if !slices.ContainsFunc(c.Types, f.Allows) {
		return fmt.Errorf("no resource type matches %q", strings.Join(slices.Concat(f.Resources, f.Groups), ","))
	}
	return nil
}

// Allows reports whether t passes both lists of patterns.
func (f Filter) Allows(t *Type) bool {
	return !f.Narrows() || f.AllowsGroup(t.Group) &&
		passes(f.Resources, append([]string{t.Resource, t.String(), t.Arg(), strings.ToLower(t.Kind)}, t.ShortNames...)...)
}

// AllowsGroup reports whether any type of the group could pass.
func (f Filter) AllowsGroup(group string) bool {
	if group == "" {
		return passes(f.Groups, "", "core")
	}
	return passes(f.Groups, group)
}

func passes(patterns []string, names ...string) bool {
	included, selective := false, false
	for _, pattern := range patterns {
		glob, excludes := strings.CutPrefix(strings.ToLower(pattern), "!")
		matches := slices.ContainsFunc(names, func(name string) bool {
			ok, _ := path.Match(glob, name) // Check reports malformed patterns.
			return ok
		})
		if excludes && matches {
			return false
		}
		selective = selective || !excludes
		included = included || matches
	}
	return included || !selective
}

// ServiceName returns the name of the APIService that registers gv.
func ServiceName(gv schema.GroupVersion) string { return gv.Version + "." + gv.Group }
