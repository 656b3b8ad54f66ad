package workload

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file reads the settings that choose which objects a controller reconciles.

var (
	namespacesVariable = regexp.MustCompile(`^(\w+_)?(WATCH(ED|ING)?_?NAMESPACES?|NAMESPACES?_TO_WATCH)$|^STRIMZI_NAMESPACE$`)
	namespacesFlag     = regexp.MustCompile(`(?:^| )(--?(?:watch(?:ed)?-namespaces?|namespaces))[= ]([a-z0-9][a-z0-9,-]*)(?: |$)`)
	// ownNamespaceOnly matches a switch that keeps a controller in its own namespace.
	ownNamespaceOnly = regexp.MustCompile(`^--?((watch-)?all-namespaces|cluster-(wide|scoped?))=false$|^--?(watch-(current|own)-namespace|namespaced)(=true)?$`)
	namespaceList    = regexp.MustCompile(`^[a-z0-9, -]+$`)
)

// Excludes says why the candidate does not watch a namespace, or returns "".
func (c *Candidate) Excludes(namespace string) string {
	if namespace == "" {
		return ""
	}
	settings := c.Settings()
	isAdded := slices.ContainsFunc(settings, func(setting string) bool { return slices.Contains(nameWord.FindAllString(setting, -1), namespace) })
	if i := slices.IndexFunc(settings, ownNamespaceOnly.MatchString); i >= 0 && namespace != c.Namespace && !isAdded {
		return "it runs with " + settings[i]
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

// Settings returns the arguments of its containers, and their variables as NAME=VALUE. They may hold credentials.
func (w *Workload) Settings() (settings []string) {
	for _, container := range w.Containers() {
		words := slices.Concat(container.Command, container.Args)
		for i, word := range words {
			if isBareFlag := strings.HasPrefix(word, "-") && !strings.Contains(word, "="); isBareFlag && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				word += "=" + words[i+1]
			}
			settings = append(settings, word)
		}
		for _, env := range container.Env {
			settings = append(settings, env.Name+"="+env.Value)
		}
	}
	return settings
}

// Deselects returns a setting that looks like a label selector for the objects to reconcile, and leaves o out. Otherwise it returns "".
// key is the label that does not match, and forbids is whether o has that label.
func (w *Workload) Deselects(o *object.Object) (setting, key string, forbids bool) {
	own, err := o.Labels()
	if err != nil {
		return "", "", false
	}
	for _, setting := range w.Settings() {
		name, value, _ := strings.Cut(setting, "=")
		if !selectorSetting.MatchString(name) || otherSelector.MatchString(name) {
			continue
		}
		terms, _ := labels.ParseToRequirements(value) // A value that is no selector has none.
		for _, term := range terms {
			if !term.Matches(labels.Set(own)) {
				return text.Clip(setting), text.Clip(term.Key()), labels.Set(own).Has(term.Key())
			}
		}
	}
	return "", "", false
}

// WatchesAll reports whether no setting was seen that limits it to some namespaces.
func (w *Workload) WatchesAll() bool { return w.limit("-") == "" }

// limit returns the setting that leaves a namespace out, or "".
func (w *Workload) limit(namespace string) string {
	outside := func(list string) bool {
		return namespaceList.MatchString(list) && !slices.Contains(strings.Split(strings.ReplaceAll(list, " ", ""), ","), namespace)
	}
	for _, container := range w.Containers() {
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

// readSettings fills in the variables of that sort that come from a ConfigMap. One that cannot be read stays unknown.
func (w *Workload) readSettings(ctx context.Context, p *analysis.Pass) {
	chooses := func(name string) bool {
		return namespacesVariable.MatchString(name) || selectorSetting.MatchString(name)
	}
	data := func(name string) []object.Field {
		o, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.ConfigMap, w.Namespace, name), object.Full)
		if err != nil {
			return nil
		}
		return slices.Collect(o.Fields("data"))
	}
	for i := range w.View.Spec.Template.Spec.Containers {
		c := &w.View.Spec.Template.Spec.Containers[i]
		for j, env := range c.Env {
			if from := env.ValueFrom; from != nil && from.ConfigMapKeyRef != nil && chooses(env.Name) {
				for _, f := range data(from.ConfigMapKeyRef.Name) {
					if f.Name == from.ConfigMapKeyRef.Key {
						c.Env[j].Value = f.Value
					}
				}
			}
		}
		for _, from := range slices.Backward(c.EnvFrom) { // env wins over envFrom, and a later source over an earlier one.
			if from.ConfigMapRef == nil {
				continue
			}
			for _, f := range data(from.ConfigMapRef.Name) {
				if name := from.Prefix + f.Name; chooses(name) && !slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == name }) {
					c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: f.Value})
				}
			}
		}
	}
}
