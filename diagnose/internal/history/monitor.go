package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

const (
	// mostFollowed bounds each table of a monitor. Past it, the objects that were quiet longest are forgotten.
	mostFollowed = 100_000
	// mostFindings bounds a report.
	mostFindings = 1000
	// mostSampled is how many objects are read whole at one time, to see which fields change.
	mostSampled = 8
)

// monitor applies the rules to the changes of a watch. One goroutine calls it.
type monitor struct {
	pass *analysis.Pass
	// covers reports whether an object is one to report on, and named whether the user named it.
	covers, named func(source.Change) bool
	// watched are the types whose deletions are seen.
	watched map[*kinds.Type]bool
	emit    func(analysis.Finding)
	// recall is set if the changes are those that the API server remembers.
	recall *recall

	started       time.Time
	changes       int
	objects       map[types.UID]*followed
	gone          map[types.UID]time.Time
	cycles        map[source.Key]*cycle
	busy, edited  map[string]time.Time // by namespace
	namespaceGone map[string]time.Time
	unread        map[string]bool // the kinds of owner that could not be read
	deletions     []removal
	sampled       chan sample
	sampling      int
	workers       sync.WaitGroup

	findings map[findingKey]analysis.Finding
	dropped  int
}

type findingKey struct {
	rule analysis.Rule
	key  string
}

// followed is an object that changed during the watch.
type followed struct {
	// isUntimed is whether its last write advanced the time of no field manager, as on Kubernetes 1.21.
	isUntimed bool
	trail
	born time.Time // if its creation was seen
	// fields are what its loop changes. sampled is when they were asked for.
	fields   *change
	sampled  time.Time
	reported bool
	// marks and marked are the labels and annotations of a Secret in a run, and those that changed.
	marks  map[string]string
	marked change
}

func (o *followed) compareMarks(marks map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(marks)) {
		if o.marks != nil && o.marks[path] != marks[path] {
			o.marked.note(path, 0)
		}
	}
	o.marks = marks
}

// sample is the answer to a look at a looping object.
type sample struct {
	object *object.Object
	run    run
	fields change
}

func newMonitor(p *analysis.Pass, emit func(analysis.Finding)) *monitor {
	return &monitor{
		pass: p, emit: emit, watched: map[*kinds.Type]bool{}, started: time.Now(),
		objects: map[types.UID]*followed{}, gone: map[types.UID]time.Time{}, cycles: map[source.Key]*cycle{}, busy: map[string]time.Time{}, edited: map[string]time.Time{},
		namespaceGone: map[string]time.Time{}, unread: map[string]bool{},
		sampled: make(chan sample, mostSampled), findings: map[findingKey]analysis.Finding{},
	}
}

// IsChatty reports whether objects of a type are written all the time by design.
func IsChatty(group, resource string) bool {
	return resource == "leases" && group == kinds.Lease.Group || resource == "events" || group == "" && (resource == "nodes" || resource == "endpoints") || resource == "endpointslices"
}

func (m *monitor) take(ctx context.Context, c source.Change) {
	m.changes++
	if c.Type.GroupKind == kinds.Pod && c.Op != source.Written {
		m.busy[c.Namespace] = c.At
	}
	if c.Type.GroupKind == kinds.Namespace && c.Terminating() && m.namespaceGone[c.Name].IsZero() {
		m.namespaceGone[c.Name] = c.At
	}
	o := m.objects[c.UID]
	switch {
	case c.Op == source.Deleted:
		m.gone[c.UID] = c.At
		delete(m.objects, c.UID)
		if m.covers(c) {
			m.deleted(c, o)
		}
		return
	case c.Terminating():
		if m.gone[c.UID].IsZero() { // In a foreground deletion, the dependents go first.
			m.gone[c.UID] = c.At
		}
		return
	case c.IsLock || IsChatty(c.Type.Group, c.Type.Resource):
		return
	case o == nil:
		o = &followed{}
		m.objects[c.UID] = o
	}
	writer := o.writerOf(c.Managers)
	const slowest = 2 // seconds from a write to its event
	o.isUntimed = len(c.Managers) > 1 && c.At.Unix()-writer.Time > slowest
	w := write{
		at: c.At, writer: writer.Name, status: writer.Status, managers: c.Managers, controlled: slices.ContainsFunc(c.Refs, (*object.Ref).Controls),
		routine: c.Op == source.Created || isKubernetes(writer.Name) || object.IsApplier(writer.Name), busy: c.At.Sub(m.busy[c.Namespace]) < atOnce,
	}
	if c.Op == source.Created {
		o.born = c.At
	} else if o.isEdit(w, c.Type.Custom()) {
		m.edited[c.Namespace] = c.At
	}
	w.edited = c.At.Sub(m.edited[c.Namespace]) < longestPause
	r := o.add(w)
	if r != nil && r.count > 2 && c.Type.GroupKind == kinds.Secret {
		o.compareMarks(c.Marks)
	}
	if m.covers(c) {
		m.judge(ctx, c.Object, o, r)
	}
}

// judge looks at an object after a write, which is part of r if that is not nil.
func (m *monitor) judge(ctx context.Context, now *object.Object, o *followed, r *run) {
	// Over the long time that a history can span, two of a person's tools may also take turns.
	if found, isFight := o.conflict(); found.count > 0 && (m.recall == nil || !status.IsPerson(found.from) || !status.IsPerson(found.by)) {
		if m.record(conflictFinding(analysis.ObjectOf(now), found, isFight, nil)); isFight {
			return
		}
	}
	switch {
	case m.recall != nil:
		m.recall.note(now, r)
	case r == nil || !r.isLoop():
	case o.fields != nil && o.reported:
		m.record(o.hedged(loopFinding(analysis.ObjectOf(now), *r, *o.fields, false)))
	case m.sampling < mostSampled && time.Since(o.sampled) > soon:
		m.sampling, o.sampled = m.sampling+1, time.Now()
		asked := sample{object: now, run: *r}
		m.workers.Go(func() {
			asked.fields = m.compareVersions(ctx, now)
			m.sampled <- asked
		})
	}
}

// compareVersions reads an object whole a few times. It is all that a watch reads beyond metadata, and never for a Secret.
func (m *monitor) compareVersions(ctx context.Context, o *object.Object) (fields change) {
	const pause, enough, most = 150 * time.Millisecond, 3, 10
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*pause*most)
	defer cancel()
	if o.Type.GroupKind == kinds.Secret {
		time.Sleep(slowest) // It shows whether the run goes on.
		return fields
	}
	var before map[string]any
	for reads, differences := 0, 0; reads < most && differences < enough; reads++ {
		whole, err := m.pass.Read.Again(ctx, source.KeyOf(o), object.Full)
		if err != nil {
			break
		}
		u, err := whole.Unstructured()
		if err != nil {
			break
		}
		var step change
		if step.add(before, u.Object); before != nil && len(step.paths) > 0 {
			fields.add(before, u.Object)
			differences++
		}
		before = u.Object
		time.Sleep(pause)
	}
	return fields
}

// conclude takes a sample. A run that has ended since it was asked for was no loop.
func (m *monitor) conclude(s sample, watching bool) {
	m.sampling--
	o := m.objects[s.object.UID]
	if o == nil {
		return
	}
	i := slices.IndexFunc(o.runs, func(r run) bool { return r.first.Equal(s.run.first) })
	if _, isFight := o.conflict(); i < 0 || isFight || isProgress(o.runs[i], s.fields) {
		return
	}
	if goesOn := o.runs[i].count > s.run.count || s.fields.paths != nil; !goesOn && (watching || s.object.Type.GroupKind != kinds.Secret) {
		return
	}
	s.fields.paths = append(s.fields.paths, o.marked.paths...)
	o.fields, o.reported = &s.fields, true
	m.record(o.hedged(loopFinding(analysis.ObjectOf(s.object), o.runs[i], s.fields, false)))
}

func (o *followed) hedged(f analysis.Finding) analysis.Finding {
	if o.isUntimed {
		f.Basis, f.Message = analysis.Inferred, f.Message+". The writer is a guess: it is the last one whose time the server has recorded"
	}
	return f
}

// record keeps the latest form of a finding, and tells of it when it is new or has become worse.
func (m *monitor) record(f analysis.Finding) {
	if slices.Contains(m.pass.Ignore, f.Rule) {
		return
	}
	key := findingKey{f.Rule, f.Key}
	old, seen := m.findings[key]
	switch {
	case !seen && len(m.findings) >= mostFindings:
		m.dropped++
		return
	case seen && old.Worse(f):
		f, f.Count = old, old.Count+f.Count
		m.findings[key] = f
		return
	}
	f.Count += old.Count
	if m.findings[key] = f; !seen || f.Worse(old) {
		m.emit(f)
	}
}

// forget keeps the tables from growing with time.
func (m *monitor) forget(now time.Time) {
	for age := memory; age == memory || max(len(m.objects), len(m.gone), len(m.cycles)) > mostFollowed; age /= 2 {
		maps.DeleteFunc(m.objects, func(_ types.UID, o *followed) bool {
			return now.Sub(o.last) > age
		})
		maps.DeleteFunc(m.gone, func(_ types.UID, at time.Time) bool { return now.Sub(at) > age })
		maps.DeleteFunc(m.cycles, func(_ source.Key, c *cycle) bool { return now.Sub(c.last) > min(age, cycleSpan) })
	}
	for _, byNamespace := range []map[string]time.Time{m.busy, m.edited, m.namespaceGone} {
		maps.DeleteFunc(byNamespace, func(_ string, at time.Time) bool { return now.Sub(at) > memory })
	}
}

// finish judges what is still open, and reports.
func (m *monitor) finish(ctx context.Context) {
	m.judgeDeletions(ctx, time.Now().Add(time.Hour))
	for m.sampling > 0 {
		m.conclude(<-m.sampled, false)
	}
	m.workers.Wait()
	m.pass.Report(m.conclusions()...)
	if m.dropped > 0 {
		m.pass.Unchecked("", "later findings", fmt.Errorf("only the first %d are kept. Watch fewer objects", mostFindings))
	}
}

func (m *monitor) conclusions() (findings []analysis.Finding) {
	for _, key := range slices.SortedFunc(maps.Keys(m.findings), func(a, b findingKey) int { return cmp.Compare(a.key, b.key) }) {
		f := m.findings[key]
		// A loop is only the symptom of a conflict or a deletion of the same object.
		explained := func(rule analysis.Rule) bool {
			cause, ok := m.findings[findingKey{rule, analysis.Key(f.Object)}]
			return ok && !f.Worse(cause)
		}
		if f.Rule != analysis.ReconcileLoop || !explained(analysis.WritersConflict) && !explained(analysis.ObjectDeleted) {
			findings = append(findings, f)
		}
	}
	return findings
}
