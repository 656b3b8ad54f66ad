package logscan

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
)

// maxControllers bounds the controllers of one Scanner, and the watches of each.
const maxControllers = 500

// Process is what a log says of the program as a whole.
type Process struct {
	// Controllers are those whose start is in the log.
	Controllers []*Controller
	// Lease is the one that it tried to acquire, as "namespace/name". Waiting is whether it has not got its lock.
	Lease   string
	Waiting bool
	// StoodDown is the line with which it stopped all work in favour of a peer, if it has not gone on since.
	StoodDown Line
	// Unreadable is what the kubelet sent in place of the log.
	Unreadable string
	// LockOwner is the Pod that it found to hold a leader-for-life lock.
	LockOwner string
	// Panic is its last panic, and Error its last error that names no object.
	Panic, Error Line
	// Panicked is the object in whose reconcile it last panicked, if the log says.
	Panicked Subject
	// Dropped is the last field that the API server did not store, because the schema lacks it.
	Dropped Dropped
	// Unknown is the last of the errors that gave no Clue and name no object, and counts them all.
	Unknown Line
	// Persistent is the last error in which no name was seen at all, and counts its repeats.
	Persistent Failure
	// Scope has the lines of its start that say which namespaces it watches.
	Scope []Scope
	// End has the number and the time of the last line.
	End Line

	inStack bool // the frame that panicked is still to come
	repeats [64]struct {
		Failure
		hash uint64
	}
}

// Scope is a line about namespaces. They may be in its fields, but only its Words may be quoted.
type Scope struct{ Words, Whole string }

// Dropped is the API server's warning about an unknown field. Kind is that of the controller that wrote it, if the log says.
type Dropped struct {
	Line
	Field, Kind string
}

// Controller is what controller-runtime logs as it starts one.
type Controller struct {
	Line
	Name, Group, Kind string
	// Watches are the kinds of its sources. Opaque is whether it has a source that names none.
	Watches []string
	Opaque  bool
	// Started is whether its caches synced, so that its workers began.
	Started bool
}

var (
	sourceKind = regexp.MustCompile(`^kind source: (?:\*\w+\.(\w+)(?:\[\S+ (\w+)\])?|.*Kind=(\w+))$`)
	// ownFrame is a function in a stack trace. The packages of libraries only pass a panic on.
	ownFrame  = regexp.MustCompile(`^([\w.-]+\.\w+/\S*/\S+)\((?:0x|\{|\.\.\.|\))`)
	library   = regexp.MustCompile(`^(sigs\.k8s\.io/controller-runtime|k8s\.io/)`)
	unknown   = regexp.MustCompile(`^(?:Warning: )?unknown field \\*"([\w.\[\]-]+)`)
	scope     = regexp.MustCompile(`(?i)\bwatch\w*\b.{0,40}namespace|namespaces?.{0,20}\bwatch|watch_?namespace|single.namespace`)
	leaseName = regexp.MustCompile(`[a-z0-9-]+/[a-z0-9.-]*[a-z0-9]`)
)

// LastWords returns why the program ended, as far as its log shows. An error long before the end is not why.
func (p *Process) LastWords() Line {
	const near = 60
	if p.Panic.Text == "" && p.End.Number-p.Error.Number < near {
		return p.Error
	}
	return p.Panic
}

// note takes in any line.
func (p *Process) note(e *entry, at Line) {
	if bytes.HasPrefix(e.message, []byte("Observed a panic")) {
		p.Panicked = e.subject()
	} else if bytes.HasPrefix(bytes.TrimPrefix(e.message, []byte("Warning: ")), []byte("unknown field ")) {
		// An embedded ObjectMeta always gives this warning for its creationTimestamp.
		if m := unknown.FindSubmatch(e.message); m != nil && !bytes.HasSuffix(m[1], []byte("creationTimestamp")) {
			at.Text, at.Count = e.said(), p.Dropped.Count+1
			p.Dropped = Dropped{at, string(m[1]), string(e.kind)}
		}
	}
}

// add takes in a line about no object.
func (p *Process) add(e *entry, at Line) {
	says := func(start string) bool {
		return len(e.message) >= len(start) && bytes.EqualFold(e.message[:len(start)], []byte(start))
	}
	switch {
	case says("panic: ") || says("fatal error: "):
		if !bytes.HasPrefix(e.message, []byte("panic: ")) || at.Number > p.Panic.Number+1 || p.Panic.Text == "" {
			at.Text, at.Count = e.said(), 1
			p.Panic, p.inStack = at, true
		}
	case p.inStack && at.Number < p.Panic.Number+100 && ownFrame.Match(e.text) && !library.Match(e.text):
		function := ownFrame.FindSubmatch(e.text)[1]
		p.Panic.Text, p.inStack = p.Panic.Text+" in "+string(function[bytes.LastIndexByte(function, '/')+1:]), false
	case says("Starting EventSource"):
		c, m := p.controller(e, at), sourceKind.FindSubmatch(e.source)
		if m == nil {
			c.Opaque = true
		} else if kind := cmp.Or(string(m[3]), string(m[2]), string(m[1])); kind == "Unstructured" || kind == "PartialObjectMetadata" {
			c.Opaque = true
		} else if !slices.Contains(c.Watches, kind) && len(c.Watches) < maxControllers {
			c.Watches = append(c.Watches, kind)
		}
	case says("Starting workers"):
		p.controller(e, at).Started, p.Waiting = true, false
	case says("attempting to acquire leader lease"):
		p.Lease, p.Waiting = cmp.Or(string(leaseName.Find(e.lock)), string(leaseName.Find(e.message))), true
	case knowledge.StandsDown.MatchBytes(e.message):
		at.Text = e.said()
		p.StoodDown = at
	case p.StoodDown.Text != "" && bytes.Contains(e.message, []byte("Resuming operations")):
		p.StoodDown = Line{}
	case says("Not the leader"):
		p.Waiting = true
	case says("successfully acquired lease") || says("Became the leader"):
		p.Waiting = false
	case says("Found existing lock"):
		p.LockOwner = string(e.lock)
	case at.Number < 200 && len(p.Scope) < 200 && e.level <= info && scope.Match(e.message):
		p.Scope = append(p.Scope, Scope{e.words(), string(e.text[:min(len(e.text), reach)])})
	}
}

// persist counts an error. One that needs the slot of another starts the count anew.
func (p *Process) persist(e *entry, at Line) {
	hash := hashWords(e.message)*31 + hashWords(e.err)
	f := &p.repeats[hash%uint64(len(p.repeats))]
	if f.hash != hash {
		f.Failure, f.hash = Failure{}, hash
	}
	if at.Count = f.Count + 1; f.Count > 0 {
		f.Pause = max(at.Time.Sub(f.Time), f.Pause/2)
	}
	f.Line = at
	p.Persistent = f.Failure
}

func (p *Process) controller(e *entry, at Line) *Controller {
	for _, c := range p.Controllers {
		if c.Name == string(e.controller) && c.Kind == string(e.kind) && c.Group == string(e.group) {
			return c
		}
	}
	c := &Controller{Line: at, Name: string(e.controller), Group: string(e.group), Kind: string(e.kind)}
	if len(p.Controllers) < maxControllers {
		p.Controllers = append(p.Controllers, c)
	}
	return c
}
