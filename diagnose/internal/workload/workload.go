package workload

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Workload is a Deployment, a StatefulSet, a DaemonSet, or a Pod that has none of these.
type Workload struct {
	analysis.Item[object.Workload]
	account string
}

// Account returns who it runs as.
func (w *Workload) Account() access.Subject { return access.ServiceAccount(w.Namespace, w.account) }

// Located names it as kubectl would be told of it.
func (w *Workload) Located() string { return w.String() + " in namespace " + w.Namespace }

// ownIn returns a test for the containers of a Pod that are no sidecars. A Pod cannot have only those.
func ownIn(pod Pod) func(container string) bool {
	allSidecars := !slices.ContainsFunc(pod.View.Status.Containers, func(c object.ContainerStatus) bool { return !knowledge.Sidecar.Match(c.Name) })
	return func(container string) bool { return allSidecars || !knowledge.Sidecar.Match(container) }
}

// Containers returns those that are no sidecars.
func (w *Workload) Containers() []object.Container {
	all := w.View.Spec.Template.Spec.Containers
	if own := slices.DeleteFunc(slices.Clone(all), func(c object.Container) bool { return knowledge.Sidecar.Match(c.Name) }); len(own) > 0 {
		return own
	}
	return all
}

type listed struct {
	workloads []*Workload
	err       error
}

type workloadsByNamespace map[string]listed

// inNamespace returns the workloads of a namespace, or of all. An error says that there may be more.
func inNamespace(ctx context.Context, p *analysis.Pass, namespace string) ([]*Workload, error) {
	l := analysis.Memo[workloadsByNamespace](p, namespace, func() (l listed) {
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
			t := p.Read.Type(schema.GroupKind{Group: "apps", Kind: kind})
			items, whole, err := analysis.ListAs[object.Workload](ctx, p.Read, analysis.Optional, source.Selection{Type: t, Namespace: namespace})
			if err == nil && !whole {
				err = &source.NotInFilesError{Type: t}
			}
			if kind == "Deployment" || p.Read.Info().Live { // Dumps often leave the others out.
				l.err = cmp.Or(l.err, err)
			} else if len(l.workloads) > 0 {
				l.err = nil
			}
			for _, item := range items {
				l.workloads = append(l.workloads, &Workload{item, cmp.Or(item.View.Spec.Template.Spec.ServiceAccountName, "default")})
			}
		}
		if namespace == "" && p.Read.Info().Live { // All the Pods of a cluster are too many to read whole.
			return l
		}
		pods, _, _ := podsIn(ctx, p, namespace)
		managed := l.workloads
		for _, pod := range pods {
			ofJob := slices.ContainsFunc(pod.Refs, func(ref *object.Ref) bool { return ref.Kind == "Job" })
			if !ofJob && pod.View.Status.Phase != corev1.PodSucceeded && !slices.ContainsFunc(managed, func(w *Workload) bool { return w.runs(pod.Object) }) {
				l.workloads = append(l.workloads, &Workload{analysis.Item[object.Workload]{Object: pod.Object}, cmp.Or(pod.View.Spec.ServiceAccountName, "default")})
			}
		}
		return l
	})
	return l.workloads, l.err
}

// Pod is a Pod with its view.
type Pod = analysis.Item[object.Pod]

func podsIn(ctx context.Context, p *analysis.Pass, namespace string) ([]Pod, bool, error) {
	return analysis.ListAs[object.Pod](ctx, p.Read, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.Pod), Namespace: namespace})
}

func (w *Workload) runs(pod *object.Object) bool {
	return pod.Namespace == w.Namespace && (pod.UID == w.UID && pod.Name == w.Name || slices.ContainsFunc(pod.Refs, func(ref *object.Ref) bool {
		hash, ours := strings.CutPrefix(ref.Name, w.Name+"-")
		return ref.UID == w.UID || ref.Kind == "ReplicaSet" && w.Type.Kind == "Deployment" && ours && !strings.Contains(hash, "-")
	}))
}

var podSuffixes = map[string]*regexp.Regexp{
	"Deployment":  regexp.MustCompile(`^-[bcdf-hj-np-tv-z0-9]{5,10}-[a-z0-9]{5}($|[_-])`),
	"StatefulSet": regexp.MustCompile(`^-\d+($|_)`),
	"DaemonSet":   regexp.MustCompile(`^-[a-z0-9]{5}($|_)`),
	"Pod":         regexp.MustCompile(`^($|_)`),
}

// named returns the name of the Pod of w, past or present, that an identity starts with, or "".
func (w *Workload) named(identity string) string {
	rest, ours := strings.CutPrefix(identity, w.Name)
	if suffix := podSuffixes[w.Type.Kind]; ours && suffix.MatchString(rest) {
		return w.Name + strings.TrimRight(suffix.FindString(rest), "_-")
	}
	return ""
}

func isRunning(pod Pod) bool {
	_, trouble := status.PodTrouble(pod, ownIn(pod))
	return pod.View.Status.Phase == corev1.PodRunning && !pod.Terminating() && trouble == ""
}

// Started returns when the last of a Pod's own containers started.
func Started(pod Pod) (at time.Time) {
	for _, c := range pod.View.Status.Containers {
		if running := c.State.Running; running != nil && ownIn(pod)(c.Name) && running.StartedAt.After(at) {
			at = running.StartedAt.Time
		}
	}
	return at
}

// pods returns those that run first, and then the newest. An error says that there may be more.
func (w *Workload) pods(ctx context.Context, p *analysis.Pass) (own []Pod, err error) {
	all, whole, err := podsIn(ctx, p, w.Namespace)
	for _, pod := range all {
		if w.runs(pod.Object) {
			own = append(own, pod)
		}
	}
	rank := func(pod Pod) string { return fmt.Sprint(!isRunning(pod), pod.Terminating()) }
	slices.SortStableFunc(own, func(a, b Pod) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Created, a.Created)) })
	if err == nil && !whole && own == nil {
		err = &source.NotInFilesError{Type: p.Read.Type(kinds.Pod)}
	}
	return own, err
}
