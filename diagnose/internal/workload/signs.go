package workload

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

func (c *Candidate) weighRoles(p *analysis.Pass, t *kinds.Type) {
	r := c.Roles
	switch {
	case p.Subject != nil:
		c.sign(8, true, "it runs as the account that you named")
	case r.Status == access.ByName:
		c.sign(8, true, "its role names "+t.Resource+"/status")
	case r.Status == access.WholeGroup:
		c.sign(6, true, "its role covers the API group")
	case r.Finalizers == access.ByName:
		c.sign(4, true, "its role names "+t.Resource+"/finalizers")
	case r.Watch > access.Everything && r.Update > access.Everything:
		c.sign(3, !t.HasStatus(), "its role names "+t.Resource)
	case r.Watch > access.Everything:
		c.sign(1, false, "it may watch "+t.Resource)
	}
}

var (
	operatorName = regexp.MustCompile(`operator|controller|manager|provider`)
	helperName   = regexp.MustCompile(`webhook|admission|injector|exporter|metrics|dashboard|console|\bui\b|gateway-proxy`)
	// commonName is a field manager or an Event's source that many programs have.
	commonName = regexp.MustCompile(`(?i)^(manager|controller|controller-manager|operator|main|app|server|unknown|Go-http-client|OpenAPI-Generator)?$`)
)

// weighNames reports whether a name links the workload to the kind.
func (c *Candidate) weighNames(h hints) (linked bool) {
	names := c.names()
	is := func(name string) bool {
		return !commonName.MatchString(name) && slices.ContainsFunc(names, func(own string) bool { return own == name || len(name) > 8 && strings.Contains(own, name) })
	}
	if is(h.manager) {
		c.sign(5, true, "it writes the object as "+text.Clip(h.manager))
		linked = true
	}
	if is(h.reporter) {
		c.sign(3, true, "it sends the object's Events")
		linked = true
	}
	own := strings.Join(append(names, c.Namespace), " ")
	own += " " + strings.ReplaceAll(own, "-", "")
	fits := func(domain string, more ...string) bool {
		parts := strings.Split(domain, ".")
		return slices.ContainsFunc(append(parts[:len(parts)-1], more...), func(word string) bool {
			return len(word) > 3 && !slices.Contains([]string{"example", "openshift", "kubernetes", "finalizer", "finalizers"}, word) && strings.Contains(own, word)
		})
	}
	if fits(h.domain) {
		c.sign(8, true, "its name fits the finalizer")
		linked = true
	} else if h.typ.Custom() && fits(h.typ.Group, strings.ToLower(h.typ.Kind)) {
		c.sign(2, false, "its name fits")
		linked = linked || operatorName.MatchString(c.Name)
	}
	if helperName.MatchString(c.Name) {
		c.score -= 3
	}
	if operatorName.MatchString(c.Name) || c.electsLeader() {
		c.score++
	}
	if c.Excludes(h.namespace) != "" {
		c.score -= 4
	}
	return linked
}

// names returns what the workload may be known by: its name, and those of its programs and images.
func (w *Workload) names() []string {
	names := []string{w.Name}
	for _, c := range w.containers() {
		image, _, _ := strings.Cut(path.Base(c.Image), ":")
		names = append(names, c.Name, strings.TrimSuffix(image, "@sha256"), path.Base(cmp.Or(c.Command...)))
	}
	return names
}

// SameProgram reports whether two workloads are one, or run images of the same name.
func (w *Workload) SameProgram(other *Workload) bool {
	image := func(w *Workload) (name string) {
		if containers := w.containers(); len(containers) > 0 {
			name, _, _ = strings.Cut(path.Base(containers[0].Image), ":")
		}
		return strings.TrimSuffix(name, "@sha256")
	}
	return w.UID == other.UID || image(w) == image(other) && len(image(w)) > 1
}

// IsCalled reports whether a name is part of one that the workload may be known by.
func (w *Workload) IsCalled(name string) bool {
	stem := strings.TrimSuffix(name, "-operator")
	return strings.Contains(strings.Join(append(w.names(), w.Namespace), " "), stem)
}

var leaderFlag = regexp.MustCompile(`^--?(enable-)?leader-elect(ion)?(=true)?$`)

func (w *Workload) electsLeader() bool {
	return slices.ContainsFunc(w.containers(), func(c object.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), leaderFlag.MatchString)
	})
}

var (
	namespacesVariable = regexp.MustCompile(`^(\w+_)?WATCH(ED)?_NAMESPACES?$|^STRIMZI_NAMESPACE$`)
	namespacesFlag     = regexp.MustCompile(`(?:^| )(--?(?:watch(?:ed)?-namespaces?|namespaces))[= ]([a-z0-9][a-z0-9,-]*)(?: |$)`)
	namespaceList      = regexp.MustCompile(`^[a-z0-9, -]+$`)
)

// Excludes says why the candidate does not watch a namespace, or returns "".
func (c *Candidate) Excludes(namespace string) string {
	if namespace == "" {
		return ""
	}
	if in := c.Roles.Namespaces; c.limit(namespace) == "" && len(in) > 0 && !slices.Contains(in, namespace) {
		return "its roles apply only in " + text.List(in, 3)
	}
	return c.limit(namespace)
}

var (
	selectorSetting = regexp.MustCompile(`(?i)(label[-_]?selector|resource[-_]labels|(watch|cr|object|resource)[-_]selector)$`)
	otherSelector   = regexp.MustCompile(`(?i)namespace|node|pod|secret|config-?map|service`)
)

// Deselects returns a setting that looks like a label selector for the objects to reconcile, and leaves o out. Otherwise it returns "".
func (w *Workload) Deselects(o *object.Object) string {
	own, err := o.Labels()
	for _, container := range w.containers() {
		settings := slices.Concat(container.Command, container.Args)
		for _, env := range container.Env {
			settings = append(settings, env.Name+"="+env.Value)
		}
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			if selector, invalid := labels.Parse(value); cmp.Or(err, invalid) == nil && selectorSetting.MatchString(name) && !otherSelector.MatchString(name) && !selector.Matches(labels.Set(own)) {
				return text.Clip(setting)
			}
		}
	}
	return ""
}

// WatchesAll reports whether no setting was seen that limits it to some namespaces.
func (w *Workload) WatchesAll() bool { return w.limit("-") == "" }

// limit returns the setting that leaves a namespace out, or "".
func (w *Workload) limit(namespace string) string {
	outside := func(list string) bool {
		return namespaceList.MatchString(list) && !slices.Contains(strings.Split(strings.ReplaceAll(list, " ", ""), ","), namespace)
	}
	for _, container := range w.containers() {
		for _, env := range container.Env {
			if from := env.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
				env.Value = w.Namespace
			} else if from != nil && from.FieldRef != nil && strings.Contains(from.FieldRef.FieldPath, "olm.targetNamespaces") {
				env.Value = w.View.Spec.Template.Metadata.Annotations.Targets
			}
			if namespacesVariable.MatchString(env.Name) && outside(env.Value) {
				return fmt.Sprintf("its %s is %s", text.Clip(env.Name), text.Clip(env.Value))
			}
		}
		flags := namespacesFlag.FindAllStringSubmatch(strings.Join(slices.Concat(container.Command, container.Args), " "), -1)
		if len(flags) == 1 && outside(flags[0][2]) {
			return fmt.Sprintf("it runs with %s=%s", flags[0][1], text.Clip(flags[0][2]))
		}
	}
	return ""
}
