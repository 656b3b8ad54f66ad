package workload

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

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
	own := c.words()
	fits := func(domain string, more ...string) bool {
		return slices.ContainsFunc(tellingWords(domain, more...), func(word string) bool { return strings.Contains(own, word) })
	}
	if fits(h.domain) {
		c.sign(8, true, "its name fits the finalizer")
		linked = true
	} else if h.typ.Custom() && fits(h.typ.Group, strings.ToLower(h.typ.Kind)) {
		c.sign(2, false, "its name fits")
		linked = linked || operatorName.MatchString(c.Name) || slices.Contains(strings.Split(h.typ.Group, "."), c.Name)
	}
	if helperName.MatchString(c.Name) {
		c.score -= 3
	}
	if c.looksLikeOperator() {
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
	for _, c := range w.Containers() {
		image, _, _ := strings.Cut(path.Base(c.Image), ":")
		names = append(names, c.Name, strings.TrimSuffix(image, "@sha256"), path.Base(cmp.Or(c.Command...)))
	}
	return names
}

// SameProgram reports whether two workloads are one, or run images of the same name.
func (w *Workload) SameProgram(other *Workload) bool {
	image := func(w *Workload) (name string) {
		if containers := w.Containers(); len(containers) > 0 {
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
	return slices.ContainsFunc(w.Containers(), func(c object.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), leaderFlag.MatchString)
	})
}
