package gather

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// This file reads when objects were written, by whom, and what their last revision changed.

func (g *gatherer) readWriters(s *evidence.Subject) {
	at := func(kind evidence.Kind, seconds int64) *evidence.Fact {
		return &evidence.Fact{Kind: kind, About: s.Place.Object, Last: time.Unix(seconds, 0).UTC()}
	}
	if s.Created != 0 {
		s.Facts = append(s.Facts, at(evidence.Creation, s.Created))
	}
	if s.Terminating() {
		s.Facts = append(s.Facts, at(evidence.Deletion, s.Deleted))
	}
	for _, w := range s.Writers {
		f := at(evidence.Write, w.Time)
		f.Actor, f.Field = w.Manager, partWritten(s.Type, w)
		if s.Role == evidence.Named && f.Field == "spec" && w.Time > s.Created {
			f.Is = fewFields(s, w.Manager)
		}
		if w.Time != 0 {
			s.Facts = append(s.Facts, f)
		}
	}
	if s.Type.Group == "apps" {
		s.Facts = append(s.Facts, revisionChanges(s.Place.Object, objectsOf(s.Dependents))...)
	}
}

// fewFields returns the fields of the spec that a manager holds, if those are one or two. It may return "".
func fewFields(s *evidence.Subject, manager string) string {
	var held []string
	for _, m := range s.Managers {
		if m.Name == manager {
			held = append(held, slices.DeleteFunc(m.Paths(), func(path string) bool { return !strings.HasPrefix(path, "spec.") })...)
		}
	}
	if len(held) > 2 {
		return ""
	}
	return strings.Join(held, " and ")
}

func partWritten(t *kinds.Type, w object.Writer) string {
	switch {
	case w.Content && (t.GroupKind == kinds.Secret || t.GroupKind == kinds.ConfigMap):
		return "data"
	case w.Content:
		return "spec"
	case w.Status:
		return "status"
	}
	return "metadata"
}

func objectsOf(subjects []*evidence.Subject) (objects []*object.Object) {
	for _, s := range subjects {
		objects = append(objects, s.Object)
	}
	return objects
}

// revision is a ReplicaSet or a ControllerRevision.
type revision struct {
	*object.Object
	number int
}

func revisionsIn(dependents []*object.Object) (all []revision) {
	for _, o := range dependents {
		number := o.Marks()["deployment.kubernetes.io/revision"]
		for f := range o.Fields("revision") {
			number = f.Value
		}
		if n, err := strconv.Atoi(number); err == nil && o.Type.Group == "apps" {
			all = append(all, revision{o, n})
		}
	}
	slices.SortFunc(all, func(a, b revision) int { return b.number - a.number })
	return all
}

// uses returns how often a ReplicaSet has been the current one. The list of those revisions can be too long for a mark.
func (r revision) uses() int {
	for f := range r.Fields("metadata") {
		if f.Name == "deployment.kubernetes.io/revision-history" {
			return strings.Count(f.Value, ",") + 2
		}
	}
	return 1
}

// template returns the values of the Pod template by their paths.
func (r revision) template() map[string]string {
	values := map[string]string{}
	for _, member := range []string{"spec", "data"} {
		for field, value := range redactedFields(r.Object, member) {
			if _, path, inTemplate := strings.Cut(field, "spec.template."); inTemplate && !strings.HasSuffix(path, "pod-template-hash") {
				values["spec.template."+path] = value
			}
		}
	}
	return values
}

// revisionChanges returns how the last two revisions of a workload differ.
func revisionChanges(workload analysis.Object, dependents []*object.Object) (changes []*evidence.Fact) {
	const most = 3
	all := revisionsIn(dependents)
	if len(all) < 2 {
		return nil
	}
	now, before := all[0], all[1]
	began := now.Created
	if now.Created < before.Created { // An older one was taken up again, and scaled up then.
		for _, w := range now.Writers {
			began = max(began, w.Time)
		}
	}
	is, was := now.template(), before.template()
	if list := reordered(was, is); list != "" {
		return []*evidence.Fact{{Kind: evidence.Reordering, About: workload, Field: list, Last: time.Unix(began, 0).UTC()}}
	}
	for _, path := range changedPaths(was, is) {
		if len(changes) < most {
			changes = append(changes, &evidence.Fact{
				Kind: evidence.Revision, About: workload, Field: path, Was: was[path], Is: is[path],
				First: time.Unix(before.Created, 0).UTC(), Last: time.Unix(began, 0).UTC(), Undoes: now.Created < before.Created,
				Count: now.uses(),
			})
		}
	}
	return changes
}

var listIndex = regexp.MustCompile(`\.\d+(\.|$)`)

// reordered returns a list whose items have moved, if that is all that differs between two templates. Otherwise it returns "".
func reordered(was, is map[string]string) string {
	changed := changedPaths(was, is)
	if len(changed) == 0 {
		return ""
	}
	indexes := listIndex.FindAllStringIndex(changed[0], -1)
	if indexes == nil {
		return ""
	}
	list := changed[0][:indexes[len(indexes)-1][0]]
	items := func(values map[string]string) []string {
		byIndex := map[string]string{}
		for _, path := range slices.Sorted(maps.Keys(values)) {
			if rest, inList := strings.CutPrefix(path, list+"."); inList {
				index, field, _ := strings.Cut(rest, ".")
				byIndex[index] += field + "=" + values[path] + "\n"
			}
		}
		return slices.Sorted(maps.Values(byIndex))
	}
	if slices.ContainsFunc(changed, func(path string) bool { return !strings.HasPrefix(path, list+".") }) || !slices.Equal(items(was), items(is)) {
		return ""
	}
	return list
}

// controllerHistory returns when a controller last started, how its last run ended, and its last change of image.
func (g *gatherer) controllerHistory(ctx context.Context, c *workload.Candidate, state *workload.State) (facts []*evidence.Fact) {
	about := analysis.ObjectOf(c.Object)
	for _, pod := range state.Pods[:min(len(state.Pods), 1)] {
		if started := workload.Started(pod); !started.IsZero() {
			facts = append(facts, &evidence.Fact{Kind: evidence.Start, About: about, Last: started.UTC()})
		}
		for _, container := range pod.View.Status.Containers {
			if ended := container.Last.Terminated; ended != nil {
				how := cmp.Or(ended.Reason, "exit code "+strconv.Itoa(int(ended.ExitCode)))
				facts = append(facts, &evidence.Fact{Kind: evidence.Restart, About: about, Last: ended.FinishedAt.UTC(), Count: container.Restarts, Is: how})
			}
		}
	}
	n := g.Graph.Find(c.UID)
	if n == nil {
		return facts
	}
	var sets []*graph.Node
	for _, e := range n.SortedDependents() {
		if e.Dependent.Type.GroupKind == (schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}) {
			sets = append(sets, e.Dependent)
		}
	}
	const most = 4
	slices.SortFunc(sets, func(a, b *graph.Node) int { return cmp.Compare(b.Created, a.Created) })
	if len(sets) < 2 {
		return facts
	}
	for _, change := range revisionChanges(about, g.readOptional(ctx, sets[:min(len(sets), most)])) {
		if strings.HasSuffix(change.Field, ".image") {
			facts = append(facts, change)
		}
	}
	return facts
}
