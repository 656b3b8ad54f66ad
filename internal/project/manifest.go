package project

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Role is a list of rules in a manifest. A word of a rule may hold Templated.
type Role struct {
	File string
	// Line is that of the first rule.
	Line int
	Name string
	// Namespaced marks a Role, which grants nothing on a cluster-scoped kind.
	Namespaced bool
	// Builtin marks one of Kubernetes' own. File is then that of its binding.
	Builtin bool
	// Unbound marks one that no binding names, and that so grants nothing.
	Unbound bool
	Rules   []rbacv1.PolicyRule
	// forUsers marks a role that looks meant for people. It counts only if it is bound.
	forUsers bool
	// inBundle marks one of a ClusterServiceVersion, which OLM binds.
	inBundle bool
	// kind is empty if a template chooses it.
	kind string
}

// CRD is a CustomResourceDefinition in a manifest.
type CRD struct {
	kinds.Type
	File string
	Line int
}

// manifest is what one file holds.
type manifest struct {
	name  string
	roles []*Role
	// bound names the roles that it binds.
	bound []string
	// references are those of its bindings. A kind is empty if a template chooses it.
	references []rbacv1.RoleRef
	// rbac has its documents that are roles or bindings.
	rbac [][]byte
	crds []CRD
	// images are the names of those that it runs, with no registry or tag.
	images []string
	// elects is whether it turns on leader election. aggregates is whether a role takes the rules of others.
	elects, aggregates bool
	// electionIsOff is whether it has a value that turns leader election off.
	electionIsOff bool
	// library is whether it is the Chart.yaml of a chart that only other charts use.
	library bool
	// runs is whether it has a workload.
	runs bool
	// bundle is the name of its ClusterServiceVersion, such as "etcd.v0.9.4".
	bundle string
	// broken are the documents that may hold rules, and were not understood.
	broken []Problem
	// includes are the roles that take rules from another file.
	includes []Problem
}

var (
	ofInterest       = regexp.MustCompile(`verbs"?:|roleRef"?:`)
	jsonManifest     = regexp.MustCompile(`"apiVersion":\s*"(rbac\.authorization|apiextensions)\.k8s\.io/`)
	isLibrary        = regexp.MustCompile(`(?m)^type: *["']?library`)
	isCRD            = regexp.MustCompile(`(?m)^kind: *["']?CustomResourceDefinition`)
	isWorkload       = regexp.MustCompile(`(?m)^kind: *["']?(Deployment|StatefulSet|DaemonSet)\b`)
	userFacing       = regexp.MustCompile(`(?i)(^|[-_:.])(editor|viewer|admin|edit|view|user|reader)s?([-_]?(cluster)?role)?$`)
	imageLine        = regexp.MustCompile(`(?m)^[\s{-]*(?:image|repository|newName): *["']?([\w./:-]+)`)
	electionArgument = regexp.MustCompile(`(?m)[\s"'\[]--?(enable-)?leader-?elect(ion)?(["',\]\s]|$|=(true|` + Templated + `))`)
	electionOff      = regexp.MustCompile(`(?i)leader_?elect\w*:\s*(enabled?:\s*)?false`)
	rulesFollow      = regexp.MustCompile(`(?s)(^|\n) *rules:.*` + included)
)

func parseManifest(name string, data []byte) *manifest {
	m, line := &manifest{name: name}, 0
	m.library = path.Base(name) == "Chart.yaml" && isLibrary.Match(data)
	m.electionIsOff = path.Base(name) == "values.yaml" && electionOff.Match(data)
	if !bytes.Contains(data, []byte("kind")) && !bytes.Contains(data, []byte("verbs")) && !bytes.Contains(data, []byte("image")) {
		return m
	}
	if path.Ext(name) == ".json" { // It has no templates. Most such files are something else, such as a schema.
		if jsonManifest.Match(data) {
			m.parse(data, 0, true)
		}
		return m
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")) { // It was copied from Markdown.
		data = bytes.ReplaceAll(data, []byte("```"), []byte("#"))
	}
	for _, doc := range splitDocuments(withoutTemplates(withoutDepth(data))) {
		head := doc[:min(len(doc), 4000)]
		m.runs = m.runs || isWorkload.Match(head)
		if isCRD.Match(head) {
			m.parse(doc, line, false)
		} else {
			m.readOther(doc, line)
		}
		line += bytes.Count(doc, []byte("\n"))
	}
	return m
}

// readOther takes a document that is no CustomResourceDefinition.
func (m *manifest) readOther(doc []byte, line int) {
	if ofInterest.Match(doc) {
		m.rbac = append(m.rbac, doc)
		m.parse(doc, line, true)
	}
	m.aggregates = m.aggregates || bytes.Contains(doc, []byte("aggregationRule"))
	m.elects = m.elects || bytes.Contains(doc, []byte("elect")) && bytes.Contains(doc, []byte("-leader")) && electionArgument.Match(doc)
	for text := range bytes.Lines(doc) {
		if !bytes.Contains(text, []byte("image:")) && !bytes.Contains(text, []byte("repository:")) && !bytes.Contains(text, []byte("newName:")) {
			continue
		}
		if found := imageLine.FindSubmatch(text); found != nil && !bytes.Contains(found[1], []byte(Templated)) {
			image, _, _ := strings.Cut(path.Base(string(found[1])), ":")
			m.images = append(m.images, image)
		}
	}
}

func splitDocuments(data []byte) (docs [][]byte) {
	for {
		end := bytes.Index(data, []byte("\n---"))
		if end < 0 {
			return append(docs, data)
		}
		docs, data = append(docs, data[:end+1]), data[end+4:]
	}
}

// withoutDepth empties the lines of the schemas of CustomResourceDefinitions, which are nearly all of their bytes.
func withoutDepth(doc []byte) (kept []byte) {
	if !bytes.Contains(doc, []byte("openAPIV3Schema:")) {
		return doc
	}
	skipBelow := -1
	for line := range bytes.Lines(doc) {
		words := bytes.TrimLeft(line, " ")
		indent := len(line) - len(words)
		if skipBelow >= 0 && (indent > skipBelow || len(bytes.TrimSpace(words)) == 0) {
			kept = append(kept, '\n')
			continue
		}
		if skipBelow = -1; bytes.HasPrefix(words, []byte("openAPIV3Schema:")) {
			skipBelow = indent
		}
		kept = append(kept, line...)
	}
	return kept
}

// parse reads one document, which starts after offset lines.
func (m *manifest) parse(doc []byte, offset int, hasRules bool) {
	var root yaml.Node
	before := len(m.roles)
	err := yaml.Unmarshal(doc, &root)
	if start := bytes.Index(doc, []byte("\nrules:")); err != nil && start >= 0 { // A template often breaks only the metadata.
		offset += bytes.Count(doc[:start], []byte("\n"))
		err = yaml.Unmarshal(doc[start:], &root)
	}
	if err != nil && hasRules && bytes.Contains(doc, []byte("verbs")) {
		m.broken = append(m.broken, Problem{m.name, offset + 1, "the manifest does not parse as YAML"})
	}
	m.walk(&root, nil, offset)
	if hasRules && rulesFollow.Match(doc) && (len(m.roles) > before || bytes.Contains(doc, []byte("Role"))) {
		m.includes = append(m.includes, Problem{m.name, offset + 1, "a template gives some of the role's rules"})
	}
}

// child returns the value under a path of keys, or an empty node. Of keys that repeat, as in both
// branches of a template, it takes the first.
func child(n *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		found := &yaml.Node{}
		for i := len(n.Content) - 2; n.Kind == yaml.MappingNode && i >= 0; i -= 2 {
			if n.Content[i].Value == key {
				found = cmp.Or(n.Content[i+1].Alias, n.Content[i+1])
			}
		}
		n = found
	}
	return n
}

// fixedKind returns the kind of a role or of a reference to one. It is empty if that depends on a template.
func fixedKind(n *yaml.Node) (kind string) {
	for i := 0; i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value != "kind" {
			continue
		} else if kind != "" || !slices.Contains([]string{"Role", "ClusterRole"}, n.Content[i+1].Value) {
			return ""
		}
		kind = n.Content[i+1].Value
	}
	return kind
}

// words returns a list of strings. What is not a list came from a template.
func words(n *yaml.Node) (list []string) {
	for _, item := range n.Content {
		list = append(list, item.Value)
	}
	if n.Kind == yaml.ScalarNode {
		return []string{Templated}
	}
	return list
}

// walk finds rules at any depth: in a List, a ClusterServiceVersion, a patch or a chart's values.
func (m *manifest) walk(n *yaml.Node, role *Role, offset int) {
	name := child(n, "metadata", "name").Value
	switch kind := child(n, "kind").Value; {
	case kind == kinds.CRD.Kind:
		m.addCRD(child(n, "spec"), offset+n.Line)
		return
	case strings.HasSuffix(kind, "Binding") || child(n, "roleRef").Kind != 0:
		if child(n, "subjects").Kind != 0 {
			reference := rbacv1.RoleRef{Kind: fixedKind(child(n, "roleRef")), Name: child(n, "roleRef", "name").Value}
			m.bound, m.references = append(m.bound, reference.Name), append(m.references, reference)
		}
		return
	case kind == "ClusterServiceVersion":
		m.bundle = name
		m.walk(child(n, "spec", "install", "spec", "clusterPermissions"), &Role{Name: name, inBundle: true}, offset)
		// For an operator that watches all namespaces, OLM makes ClusterRoles of these too.
		mayBeNamespaced := slices.ContainsFunc(child(n, "spec", "installModes").Content, func(mode *yaml.Node) bool {
			return child(mode, "supported").Value == "true" && child(mode, "type").Value != "AllNamespaces"
		})
		m.walk(child(n, "spec", "install", "spec", "permissions"), &Role{Name: name, Namespaced: mayBeNamespaced, inBundle: true}, offset)
		return
	case kind == "Role" || kind == "ClusterRole" || strings.Contains(kind, Templated) && child(n, "rules").Kind != 0:
		role = &Role{Name: name, Namespaced: kind == "Role", kind: fixedKind(n), forUsers: userFacing.MatchString(name) ||
			slices.ContainsFunc(child(n, "metadata", "labels").Content, func(key *yaml.Node) bool {
				return strings.HasPrefix(key.Value, "rbac.authorization.k8s.io/aggregate-to-")
			})}
	case child(n, "verbs").Kind != 0 && child(n, "resources").Kind != 0:
		if role = cmp.Or(role, &Role{}); role.Rules == nil {
			role.File, role.Line, m.roles = m.name, offset+n.Line, append(m.roles, role)
		}
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			APIGroups: words(child(n, "apiGroups")), Resources: words(child(n, "resources")),
			Verbs: words(child(n, "verbs")), ResourceNames: words(child(n, "resourceNames")),
		})
		return
	case n.Kind == yaml.SequenceNode && role == nil:
		role = &Role{}
	case child(n, "apiVersion").Kind != 0 && kind != "" && !strings.HasSuffix(kind, "List") && kind != "Template" && !strings.Contains(kind, Templated):
		return
	}
	for _, inner := range n.Content {
		m.walk(inner, role, offset)
	}
}

func (m *manifest) addCRD(spec *yaml.Node, line int) {
	t := kinds.Type{
		GroupKind: schema.GroupKind{Group: child(spec, "group").Value, Kind: child(spec, "names", "kind").Value},
		Resource:  child(spec, "names", "plural").Value, Namespaced: child(spec, "scope").Value != "Cluster",
	}
	if slices.ContainsFunc(append(child(spec, "versions").Content, spec), func(n *yaml.Node) bool { return child(n, "subresources", "status").Kind != 0 }) {
		t.Subresources = []string{"status"}
	}
	if t.Kind != "" && t.Resource != "" && !strings.Contains(t.Group+child(spec, "scope").Value, Templated) {
		m.crds = append(m.crds, CRD{t, m.name, line})
	}
}
