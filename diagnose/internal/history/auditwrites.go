package history

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/auditlog"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// mostWritten bounds the objects whose writes are followed in an audit log at one time.
const mostWritten = 20_000

// writes finds the loops and the conflicts in an audit log.
type writes struct {
	trails       map[name]*written
	cycles       map[name]*cycle
	busy, edited map[string]time.Time // by namespace
	suspects     map[name]*suspect
	comparing    int
	// isFull is whether a finding was dropped at a limit.
	isFull bool
}

type unsettled map[struct{}]bool

// Unsettled reports whether an audit log has shown a loop or a conflict.
func Unsettled(p *analysis.Pass) bool { return analysis.Cache[unsettled](p)[struct{}{}] }

// written is an object that was written lately.
type written struct {
	trail
	// accounts has the user behind each field manager.
	accounts map[string]string
	// body is its last version, while a run is being compared.
	body     map[string]any
	compared int
	fields   change
}

// suspect is what is kept of an object that had a loop or a conflict.
type suspect struct {
	// runs has the longest loop of each writer.
	runs   []run
	fields change
	// finding is set for what needs no more judging.
	finding analysis.Finding
	file    string
	line    int
}

func newWrites() writes {
	return writes{trails: map[name]*written{}, cycles: map[name]*cycle{}, busy: map[string]time.Time{}, edited: map[string]time.Time{}, suspects: map[name]*suspect{}}
}

// isRoutine reports whether a request is from Kubernetes itself, or from a person's tool.
func isRoutine(e *auditlog.Event) bool {
	user := e.User.Name
	return strings.HasPrefix(user, "system:") && !strings.HasPrefix(user, "system:serviceaccount:") && user != "system:admin" || e.Controller() != "" || object.IsApplier(managerOf(e))
}

// managerOf returns the field manager of a write, which by default is the name of its program.
func managerOf(e *auditlog.Event) string {
	program, _, _ := strings.Cut(e.Agent, "/")
	return cmp.Or(e.Query("fieldManager"), program)
}

func (w *writes) cycle(n name) *cycle {
	if len(w.cycles) >= mostWritten {
		clear(w.cycles)
	}
	if w.cycles[n] == nil {
		w.cycles[n] = &cycle{}
	}
	return w.cycles[n]
}

// repeats reports whether an object is being written over and over, so that its references are known already.
func (w *writes) repeats(n name) bool {
	return w.trails[n] != nil && slices.ContainsFunc(w.trails[n].runs, func(r run) bool { return r.count > 2 })
}

func (w *writes) suspect(n name, file string, line int) *suspect {
	if w.suspects[n] == nil {
		s := &suspect{file: file, line: line}
		if len(w.suspects) >= mostFindings {
			w.isFull = true
			return s
		}
		w.suspects[n] = s
	}
	return w.suspects[n]
}

func (w *writes) noteLoop(n name, f analysis.Finding, file string, line int) {
	if s := w.suspect(n, file, line); !s.finding.Worse(f) || s.finding.Rule == "" {
		s.finding = f
	}
}

func (a *audit) noteWrite(e *auditlog.Event, n name, body *auditlog.Body) {
	sub := e.Object.Subresource
	if n.Resource == "pods" && (e.Verb == "create" || e.Verb == "delete") && sub == "" {
		a.busy[n.namespace] = e.Time
	}
	isLock := body != nil && body.Meta.Annotations["control-plane.alpha.kubernetes.io/leader"] != ""
	if e.Verb != "update" && e.Verb != "patch" || sub != "" && sub != "status" && sub != "scale" || IsChatty(n.Group, n.Resource) || isLock || !a.inNamespace(n) {
		return
	}
	w := write{at: e.Time, writer: shared(e.Actor()), status: sub == "status", routine: isRoutine(e), busy: e.Time.Sub(a.busy[n.namespace]).Abs() < atOnce}
	if w.routine && (body == nil || w.status) && !object.IsApplier(managerOf(e)) {
		return
	}
	o := a.written(n, e.Time)
	if body != nil && len(e.Response) > 0 && len(body.Meta.ManagedFields) > 0 {
		var whole *object.Object
		whole, w.managers = object.FromMeta(&body.Meta)
		if w.controlled = slices.ContainsFunc(whole.Refs, (*object.Ref).Controls); len(o.accounts) < mostKept {
			o.accounts[shared(managerOf(e))] = w.writer
		}
	}
	edit := w
	if w.managers != nil {
		edit.writer = managerOf(e)
	}
	if o.isEdit(edit, !kinds.Builtin().HasGroup(n.Group)) {
		a.edited[n.namespace] = e.Time
	}
	w.edited = e.Time.Sub(a.edited[n.namespace]).Abs() < longestPause
	r := o.add(w)
	if !a.covers(n) {
		return
	}
	if found, isFight := o.conflict(); found.count > 0 {
		a.noteLoop(n, conflictFinding(a.object(n), found, isFight, o.accounts), e.File, e.Line)
	}
	if r == nil {
		return
	}
	if r.count > 2 && (n.Resource != "secrets" || n.Group != "") {
		a.compare(o, e)
	}
	if r.isLoop() && !isProgress(*r, o.fields) {
		s := a.suspect(n, e.File, e.Line)
		if i := slices.IndexFunc(s.runs, func(old run) bool { return old.writer == r.writer && old.status == r.status }); i < 0 && len(s.runs) < mostKept {
			s.runs = append(s.runs, *r)
		} else if i >= 0 && r.count >= s.runs[i].count {
			s.runs[i] = *r
		}
		s.fields = o.fields
	}
}

func (w *writes) written(n name, now time.Time) *written {
	if w.trails[n] == nil {
		for age := memory; len(w.trails) >= mostWritten; age /= 2 {
			maps.DeleteFunc(w.trails, func(_ name, o *written) bool {
				old := now.Sub(o.last).Abs() >= age || len(w.trails) > mostWritten*3/4 && len(o.takeovers) == 0 && now.Sub(o.last).Abs() > longestPause
				if old && o.body != nil {
					w.comparing--
				}
				return old
			})
		}
		w.trails[n] = &written{accounts: map[string]string{}}
	}
	return w.trails[n]
}

// compare finds the fields that a run changes, from a few of its bodies.
func (w *writes) compare(o *written, e *auditlog.Event) {
	const enough, mostAtOnce, largest = 6, 50, 256 << 10
	raw := e.Response
	if len(raw) == 0 && bytes.HasPrefix(e.Request, []byte("{")) { // An update has the whole object, and a merge patch what it changes.
		raw = e.Request
	}
	var now map[string]any
	if o.compared >= enough || len(raw) == 0 || len(raw) > largest || o.body == nil && w.comparing >= mostAtOnce || json.Unmarshal(raw, &now) != nil {
		return
	}
	if o.body != nil {
		o.fields.add(o.body, now)
		w.comparing--
	}
	if o.body, o.compared = nil, o.compared+1; o.compared < enough {
		o.body = now
		w.comparing++
	}
}

func (a *audit) reportWrites() {
	for n, s := range a.suspects {
		f, o := s.finding, a.object(n)
		slices.SortFunc(s.runs, func(x, y run) int { return cmp.Or(y.count-x.count, strings.Compare(x.writer, y.writer)) })
		rival := slices.IndexFunc(s.runs, func(r run) bool {
			first := s.runs[0]
			return r.writer != first.writer && r.status == first.status && r.first.Before(first.last) && first.first.Before(r.last)
		})
		switch {
		case f.Rule != "" && (f.Severity == "" || len(s.runs) == 0):
		case rival > 0:
			f = rivalsFinding(o, s.runs[0], s.runs[rival], s.fields, true)
		default:
			if f = loopFinding(o, s.runs[0], s.fields, true); len(s.fields.paths) == 0 {
				f.Message += ". The log does not show which fields changed"
			}
		}
		f.File, f.Line, f.Message = s.file, s.line, f.Message+". The last write was at "+clock(f.Time)
		if t := a.asked(n); t != nil {
			t.explained = t.explained || !t.absent || !a.Read.Info().Live
		}
		analysis.Cache[unsettled](a.Pass)[struct{}{}] = Unsettled(a.Pass) || f.Severity == ""
		a.Report(f)
	}
}
