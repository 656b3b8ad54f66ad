// Package history holds the rules that need more than one moment: deletions, loops and conflicts. A watch
// and an audit log feed the same rules.
package history

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

const (
	// A run is writes by one writer with no longer pause than this, at about one a second or faster.
	longestPause, slowest = 2 * time.Second, 1250 * time.Millisecond
	// It is a loop once it is this long and has this many writes, or is fast and has that many.
	slowSpan, slowWrites = 5 * time.Second, 6
	fastSpan, fastWrites = 2 * time.Second, 20
	// memory is how long a field's change of hands is remembered, and a quiet object's trail kept.
	memory = 10 * time.Minute
	// atOnce is how soon a controller undoes a write that it objects to.
	atOnce = 5 * time.Second
	// mostKept bounds each list of a trail.
	mostKept = 8
)

// write is one change of an object.
type write struct {
	at time.Time
	// writer is an account if an audit log gives one, and otherwise a field manager, or "" if it is not known.
	writer string
	status bool
	// routine marks a write that is never part of a loop: that of Kubernetes itself, or of a person.
	routine bool
	// managers are as they were after it, or nil if they are not known.
	managers []object.Manager
	// busy is whether Pods came or went nearby, and edited whether a spec nearby was just changed.
	busy, edited bool
	controlled   bool
}

// run is the latest writes of one writer.
type run struct {
	writer      string
	status      bool
	first, last time.Time
	count, busy int
}

func (r run) span() time.Duration { return r.last.Sub(r.first) }

func (r run) isLoop() bool {
	return r.span() <= time.Duration(r.count-1)*slowest && (r.count >= fastWrites && r.span() >= fastSpan || r.count >= slowWrites && r.span() >= slowSpan)
}

// takeover counts the times that one manager's fields were changed by another.
type takeover struct {
	from, by    string
	fields      []string
	first, last time.Time
	count       int
	// removes is whether the fields were removed. That leaves no name, so by is then the controller, as a guess.
	removes bool
	// undone is whether the object's controller did it at once.
	undone bool
}

// trail is the recent writes of one object.
type trail struct {
	last      time.Time
	writer    string
	managers  []object.Manager
	runs      []run
	takeovers []takeover
}

// isKubernetes reports whether a field manager is one of Kubernetes' own components.
func isKubernetes(manager string) bool {
	return slices.Contains([]string{"kube-controller-manager", "kubelet", "kube-scheduler", "kube-apiserver", "cloud-controller-manager", "k3s", "kubelite"}, manager)
}

func find(managers []object.Manager, like object.Manager) object.Manager {
	for _, m := range managers {
		if m.Name == like.Name && m.Status == like.Status && (m.Fields == like.Fields || m.Time == like.Time) {
			return m
		}
	}
	for _, m := range managers {
		if m.Name == like.Name && m.Status == like.Status {
			return m
		}
	}
	return object.Manager{Fields: unique.Make("")}
}

// writerOf tells who made a write from managedFields, whose times are whole seconds.
func (t *trail) writerOf(managers []object.Manager) (writer object.Manager) {
	var newest int64
	for _, m := range managers {
		newest = max(newest, m.Time)
	}
	rank := func(m object.Manager) int {
		switch old := find(t.managers, m); {
		case t.managers != nil && old.Time != m.Time:
			return 4
		case t.managers != nil && old.Fields != m.Fields && len(m.Fields.Value()) > len(old.Fields.Value()):
			return 3
		case m.Time < newest:
			return 0
		case m.Name == t.writer:
			return 2
		}
		return 1
	}
	if len(managers) > 0 {
		writer = slices.MaxFunc(managers, func(a, b object.Manager) int { return rank(a) - rank(b) })
	}
	if len(managers) > 0 && rank(writer) < 3 && slices.ContainsFunc(t.managers, func(old object.Manager) bool { return find(managers, old).Fields != old.Fields }) {
		// Fields were removed, which need not change the writer's own entry.
		i := slices.IndexFunc(managers, func(m object.Manager) bool {
			return m.Time == newest && !isKubernetes(m.Name) && find(t.managers, m).Fields == m.Fields
		})
		if writer = (object.Manager{}); i >= 0 {
			writer = managers[i]
		}
	}
	return writer
}

// add takes the next write. It returns the run that the write is part of, or nil.
func (t *trail) add(w write) *run {
	if w.managers != nil {
		t.noteTakeovers(w)
		t.managers = w.managers
	}
	t.last, t.writer = w.at, cmp.Or(w.writer, t.writer)
	if w.routine || w.edited {
		return nil
	}
	t.runs = slices.DeleteFunc(t.runs, func(r run) bool { return w.at.Sub(r.last).Abs() > longestPause })
	i := slices.IndexFunc(t.runs, func(r run) bool { return r.writer == w.writer && r.status == w.status })
	if i < 0 && len(t.runs) == mostKept {
		return nil
	} else if i < 0 {
		i, t.runs = len(t.runs), append(t.runs, run{writer: w.writer, status: w.status, first: w.at})
	}
	r := &t.runs[i]
	if r.last, r.count = w.at, r.count+1; w.busy {
		r.busy++
	}
	return r
}

func (t *trail) noteTakeovers(w write) {
	t.takeovers = slices.DeleteFunc(t.takeovers, func(o takeover) bool { return w.at.Sub(o.last) > memory })
	controller := ""
	if i := slices.IndexFunc(w.managers, func(m object.Manager) bool { return w.controlled && m.Holds("ownerReferences") }); i >= 0 {
		controller = w.managers[i].Name
	}
	for _, old := range t.managers {
		now := find(w.managers, old)
		if now.Fields == old.Fields || now.Name != "" && now.Time != old.Time || len(w.managers) == 1 && now.Name != "" { // It kept its fields, or it wrote itself.
			continue
		}
		lost := old.Paths()
		if now.Name != "" {
			kept := now.Paths()
			lost = slices.DeleteFunc(lost, func(path string) bool { return holds(kept, path) })
		}
		lost = slices.DeleteFunc(lost, func(path string) bool {
			return strings.HasPrefix(path, "metadata.finalizers") || strings.HasSuffix(path, "last-applied-configuration")
		})
		by, taken := takerOf(w.managers, old, lost)
		// A removal may be the manager's own, in the same second as its last write.
		if len(taken) == 0 || by == "" && (old.Status || old.Name == controller || controller == "") || isKubernetes(old.Name) && isKubernetes(cmp.Or(by, controller)) {
			continue
		}
		isSpec := !old.Status && slices.ContainsFunc(taken, func(path string) bool { return !strings.HasPrefix(path, "metadata.") })
		t.took(takeover{
			from: old.Name, by: by, fields: taken, first: w.at, last: w.at, count: 1,
			undone: controller != "" && cmp.Or(by, controller) == controller && !isKubernetes(old.Name) && isSpec && w.at.Sub(t.last) < atOnce && t.wroteLast(old),
		}, controller)
	}
}

// wroteLast reports whether no manager but Kubernetes has written since m did.
func (t *trail) wroteLast(m object.Manager) bool {
	return !slices.ContainsFunc(t.managers, func(other object.Manager) bool { return other.Time > m.Time && !isKubernetes(other.Name) }) &&
		!slices.ContainsFunc(t.managers, func(other object.Manager) bool { return other.Time > m.Time+int64(atOnce.Seconds()) })
}

func holds(sorted []string, path string) bool {
	_, found := slices.BinarySearch(sorted, path)
	return found
}

// takerOf returns the manager that now has some of the lost fields, and those. If none has, they were all removed.
func takerOf(managers []object.Manager, loser object.Manager, lost []string) (by string, taken []string) {
	for i := 0; len(lost) > 0 && i < len(managers); i++ {
		paths := managers[i].Paths()
		if taken = slices.DeleteFunc(slices.Clone(lost), func(path string) bool { return !holds(paths, path) }); len(taken) > 0 {
			if managers[i].Name == loser.Name { // It has only changed from Update to Apply, or to another API version.
				return "", nil
			}
			return managers[i].Name, taken
		}
	}
	return "", lost
}

func (t *trail) took(o takeover, controller string) {
	if o.by == "" {
		o.by, o.removes = controller, true
	}
	for i, old := range t.takeovers {
		if shared := common(old.fields, o.fields); old.from == o.from && old.by == o.by && shared != nil {
			t.takeovers[i].fields, t.takeovers[i].last, t.takeovers[i].count = shared, o.last, old.count+1
			t.takeovers[i].undone = old.undone || o.undone
			return
		}
	}
	if len(t.takeovers) < mostKept {
		t.takeovers = append(t.takeovers, o)
	}
}

func common(a, b []string) (both []string) {
	for _, path := range a {
		if holds(b, path) {
			both = append(both, path)
		}
	}
	return both
}

// conflict returns two managers' fight over the same fields, or else one write that was undone. Its count is 0 if there is neither.
func (t *trail) conflict() (found takeover, isFight bool) {
	const removals = 3
	for _, o := range t.takeovers {
		if o.removes && o.count >= removals && !object.IsApplier(o.from) || o.removes && o.count >= 2*removals {
			return o, true
		}
		for _, back := range t.takeovers {
			shared := common(o.fields, back.fields)
			if back.from != o.by || back.by != o.from || shared == nil || min(o.count, back.count) < 2 {
				continue
			}
			o.fields, o.count, o.last = shared, o.count+back.count, slices.MaxFunc([]time.Time{o.last, back.last}, time.Time.Compare)
			// Two controllers may each keep their own entry in a list of the status, and so take the list in turn.
			if !strings.HasPrefix(shared[0], "status.") || (run{first: o.first, last: o.last, count: o.count}).isLoop() {
				return o, true
			}
		}
		if o.undone {
			found = o
		}
	}
	return found, false
}

// isEdit reports whether a write changes what an operator is asked to do.
func (t *trail) isEdit(w write, custom bool) bool {
	writesStatus := slices.ContainsFunc(w.managers, func(m object.Manager) bool { return m.Name == w.writer && m.Holds("status") }) ||
		slices.ContainsFunc(t.runs, func(r run) bool { return r.writer == w.writer && r.status })
	hasStatusWriter := slices.ContainsFunc(w.managers, func(m object.Manager) bool { return m.Status }) || slices.ContainsFunc(t.runs, func(r run) bool { return r.status })
	return custom && !w.status && !w.controlled && w.writer != "" && !writesStatus && (hasStatusWriter || w.routine)
}
