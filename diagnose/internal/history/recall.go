package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file applies the rules of a watch to what the API server remembers.

// Past is the history of the objects of one name.
type Past struct {
	source.Key
	source.History
	// Err says why it could not be read.
	Err error
}

var errNoVersion = errors.New("the server gives the object no numeric resourceVersion")

// Recall returns the past of a name. now is the object that has it, read in full, or nil. It is safe for concurrent use.
func Recall(ctx context.Context, p *analysis.Pass, key source.Key, now *object.Object) *Past {
	past, asked := &Past{Key: key}, source.Replay{Key: key}
	if now != nil {
		if asked.Until = now.Version; asked.Until == 0 {
			past.Err = errNoVersion
			return past
		}
	}
	past.History, past.Err = p.Read.Replay(ctx, asked)
	return past
}

// Writers returns the field manager of each change, or "" where none shows.
func (past *Past) Writers() []string {
	var t trail
	writers := make([]string, len(past.Changes))
	for i, c := range past.Changes {
		if c.Op == source.Created {
			t = trail{}
		}
		if c.Op != source.Deleted {
			writers[i] = t.writerOf(c.Managers).Name
			t.managers, t.writer = c.Managers, writers[i]
		}
	}
	return writers
}

// Recalled is what came of some pasts.
type Recalled struct {
	// Findings are the loops, the conflicts and the deletions. One that is no fault is info.
	Findings []analysis.Finding
	// Undecided is whether an object is being written now, and has not been for long enough to tell a loop.
	Undecided bool
}

// recall is the state that a monitor needs besides, for changes whose times are only whole seconds, and may be long ago.
type recall struct {
	now time.Time
	// versions are the last ones of each object, and loops its last run that was long enough.
	versions map[types.UID][]*object.Object
	loops    map[types.UID]pastLoop
	// owners are those whose histories were read, by the UID in a reference.
	owners map[types.UID]*Past
	// born is the resourceVersion with which each object was created.
	born map[types.UID]uint64
}

type pastLoop struct {
	run
	versions []*object.Object
}

const (
	// A finding stands for as long as stillOn after its last write, and is a warning until recent.
	stillOn, recent = 3 * time.Minute, 15 * time.Minute
	// A run that goes on is a loop from this many writes, and one that has stopped from that many. Controllers write in bursts.
	writesGoingOn, writesStopped = 10, 30
	// writesAtAnyRate make a loop even if the times, which are whole seconds, show no span.
	writesAtAnyRate = 100
	versionsKept    = 12
)

// Judge follows the changes in the order of their resourceVersions, as a watch would have seen them.
func Judge(ctx context.Context, p *analysis.Pass, pasts []*Past) Recalled {
	r := &recall{
		now: p.Read.Info().Now(), versions: map[types.UID][]*object.Object{}, loops: map[types.UID]pastLoop{},
		owners: recallOwners(ctx, p, pasts), born: map[types.UID]uint64{},
	}
	m := newMonitor(p, func(analysis.Finding) {})
	m.recall = r
	m.covers = func(c source.Change) bool {
		return slices.ContainsFunc(pasts, func(past *Past) bool { return past.Key == source.KeyOf(c.Object) })
	}
	m.named = m.covers
	var at time.Time
	for _, c := range r.inOrder(pasts) {
		if c.At.After(at) {
			at = c.At
		}
		if c.At = at; c.Op == source.Created {
			r.born[c.UID] = c.Version
		}
		m.take(ctx, c)
	}
	m.judgeDeletions(ctx, r.now.Add(time.Hour))
	for _, loop := range r.loops {
		r.judgeLoop(m, loop)
	}
	var got Recalled
	for _, f := range m.conclusions() {
		if f, stands := r.aged(f); stands {
			got.Findings = append(got.Findings, f)
		}
	}
	for _, o := range m.objects {
		got.Undecided = got.Undecided || slices.ContainsFunc(o.runs, func(run run) bool { return run.count > 2 && r.goesOn(run) })
	}
	got.Undecided = got.Undecided && !slices.ContainsFunc(got.Findings, IsUnsettled)
	return got
}

// IsUnsettled reports whether f is a loop or a conflict that goes on.
func IsUnsettled(f analysis.Finding) bool {
	return f.Rule != analysis.ObjectDeleted && f.Severity == ""
}

// inOrder has the deletions of the owners too. Versions of different types compare only if one etcd holds them, as it does as a rule.
func (r *recall) inOrder(pasts []*Past) (all []source.Change) {
	for _, past := range pasts {
		all = append(all, past.Changes...)
	}
	for _, owner := range r.owners {
		if !slices.Contains(pasts, owner) {
			all = append(all, owner.Changes...)
		}
	}
	slices.SortStableFunc(all, func(a, b source.Change) int { return cmp.Compare(a.Version, b.Version) })
	return slices.CompactFunc(all, func(a, b source.Change) bool { return a.Version == b.Version && a.UID == b.UID })
}

// recallOwners reads the pasts of the owners of deleted objects, unless those owners still exist.
func recallOwners(ctx context.Context, p *analysis.Pass, pasts []*Past) map[types.UID]*Past {
	const most = 4
	var keys []source.Key
	uids := map[source.Key][]types.UID{}
	for _, past := range pasts {
		for _, c := range slices.Backward(past.Changes) {
			for i := 0; c.Op == source.Deleted && i < len(c.Refs); i++ {
				mapped := p.Graph.Catalog.Map(c.Refs[i].APIVersion, c.Refs[i].Kind)
				if !mapped.Maps() {
					continue
				}
				key := source.Key{Type: mapped.Types[0], Name: c.Refs[i].Name}
				if key.Type.Namespaced {
					key.Namespace = c.Namespace
				}
				if uids[key] = append(uids[key], c.Refs[i].UID); !slices.Contains(keys, key) && len(keys) < most {
					keys = append(keys, key)
				}
			}
		}
	}
	owners := map[types.UID]*Past{}
	for _, owner := range source.Each(keys, func(key source.Key) *Past {
		if i := slices.IndexFunc(pasts, func(past *Past) bool { return past.Key == key }); i >= 0 {
			return pasts[i]
		}
		now, err := p.Read.Get(ctx, analysis.Optional, key, object.Full)
		isSame := err == nil && !slices.ContainsFunc(uids[key], func(uid types.UID) bool { return uid != now.UID })
		if isSame || err != nil && !errors.Is(err, source.ErrAbsent) {
			return nil
		}
		return Recall(ctx, p, key, now)
	}) {
		for i := 0; owner != nil && i < len(uids[owner.Key]); i++ {
			owners[uids[owner.Key][i]] = owner
		}
	}
	return owners
}

// deletedAfter reports whether the history of an owner has its deletion, after that of the dependent.
func (r *recall) deletedAfter(ref *object.Ref, d removal) bool {
	owner := r.owners[ref.UID]
	return owner != nil && slices.ContainsFunc(owner.Changes, func(c source.Change) bool {
		return c.Op == source.Deleted && c.UID == ref.UID && c.Version > d.Version && (c.Namespace == d.Namespace || c.Namespace == "")
	})
}

// neverHadOwner reports whether the histories of all an object's owners reach back before its creation.
// The caller has found no deletion in them.
func (r *recall) neverHadOwner(d removal) bool {
	return d.isNew && !slices.ContainsFunc(d.Refs, func(ref *object.Ref) bool {
		owner := r.owners[ref.UID]
		return owner == nil || owner.Err != nil || owner.Cut || owner.From > r.born[d.UID]
	})
}

// note takes a write, which is part of a run if that is not nil.
func (r *recall) note(o *object.Object, run *run) {
	versions := append(r.versions[o.UID], o)
	r.versions[o.UID] = versions[max(len(versions)-versionsKept, 0):]
	if run != nil && (run.isLoop() || run.count >= writesAtAnyRate) {
		r.loops[o.UID] = pastLoop{*run, slices.Clone(r.versions[o.UID])}
	}
}

func (r *recall) goesOn(run run) bool { return r.now.Sub(run.last) <= longestPause+time.Second }

// judgeLoop needs a field that keeps changing. Work that goes forward changes one field after another.
func (r *recall) judgeLoop(m *monitor, loop pastLoop) {
	if loop.count < writesGoingOn || loop.count < writesStopped && !r.goesOn(loop.run) {
		return
	}
	var all change
	var before map[string]any
	times := map[string]int{}
	for i, version := range loop.versions {
		u, err := version.Unstructured()
		if err != nil {
			return
		}
		if i > 0 {
			var step change
			step.add(before, u.Object)
			all.add(before, u.Object)
			for _, path := range step.paths {
				times[path]++
			}
		}
		before = u.Object
	}
	all.paths = slices.DeleteFunc(all.paths, func(path string) bool { return times[path] < len(loop.versions)/3 })
	if len(times) > 0 && len(all.paths) == 0 || isProgress(loop.run, all) {
		return
	}
	f := loopFinding(analysis.ObjectOf(loop.versions[0]), loop.run, all, false)
	if !r.goesOn(loop.run) {
		f.Severity, f.Summary = analysis.Warning, f.Object.String()+" was rewritten over and over"
	}
	m.record(f)
}

// aged says how long ago a loop or a conflict was last seen. One that stopped long ago does not stand.
func (r *recall) aged(f analysis.Finding) (_ analysis.Finding, stands bool) {
	f.SeenIn = "the API server's history"
	if f.Rule == analysis.ObjectDeleted {
		f.Time = time.Time{} // A deletion has none.
		return f, true
	}
	age := r.now.Sub(f.Time)
	if age > stillOn {
		f = f.AtMost(analysis.Warning)
	}
	if age > soon {
		f.Message += ". The last time was " + lasted(age) + " ago"
	}
	return f, age <= recent
}
