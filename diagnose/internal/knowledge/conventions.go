package knowledge

import (
	"slices"
	"sync"
)

// Convention is an entry that the code asks for by name. The entry's source says what it stands for.
type Convention struct {
	entry func() *Entry
}

func named(entries func() []*Entry, id string) Convention {
	return Convention{sync.OnceValue(func() *Entry {
		return entries()[slices.IndexFunc(entries(), func(e *Entry) bool { return e.ID == id })]
	})}
}

// Match reports whether text follows the convention.
func (c Convention) Match(text string) bool { return c.entry().Match(text) }

// MatchBytes is Match for part of a log.
func (c Convention) MatchBytes(text []byte) bool { return c.entry().MatchBytes(text) }

var (
	statusTable = table("status.yaml")
	logTable    = table("logs.yaml")
	fieldTable  = table("fields.yaml")
)

// The conventions of a status, in status.yaml.
var (
	MainCondition  = named(statusTable, "main-condition")
	GateCondition  = named(statusTable, "gate-condition")
	GoodCondition  = named(statusTable, "good-condition")
	BadCondition   = named(statusTable, "bad-condition")
	PauseCondition = named(statusTable, "pause-condition")
	IntendedReason = named(statusTable, "intended-reason")
	PendingReason  = named(statusTable, "pending-reason")
	FailedReason   = named(statusTable, "failed-reason")
	ErrorWords     = named(statusTable, "error-words")
	ErrorField     = named(statusTable, "error-field")
	PhaseField     = named(statusTable, "phase-field")
	BadPhase       = named(statusTable, "bad-phase")
	PassingPhase   = named(statusTable, "passing-phase")
	GoodPhase      = named(statusTable, "good-phase")
	FinalPhase     = named(statusTable, "final-phase")
	RestingPhase   = named(statusTable, "resting-phase")
	SuccessMessage = named(statusTable, "success-message")
	PauseMark      = named(statusTable, "pause-mark")
	Absence        = named(statusTable, "absence")
	AboutPods      = named(statusTable, "about-pods")
)

// The phrases of a log, in logs.yaml.
var (
	Complaint        = named(logTable, "complaint")
	Success          = named(logTable, "success")
	NoChange         = named(logTable, "no-change")
	Notable          = named(logTable, "notable")
	GivesReason      = named(logTable, "gives-reason")
	Replacing        = named(logTable, "replacing")
	QuotesCredential = named(logTable, "quotes-credential")
	Routine          = named(logTable, "routine")
	Work             = named(logTable, "work")
	Skipping         = named(logTable, "skipping")
	Writing          = named(logTable, "writing")
	Waiting          = named(logTable, "waiting")
	BackingOff       = named(logTable, "backing-off")
	GaveUp           = named(logTable, "gave-up")
	TerminalError    = named(logTable, "terminal-error")
	InvalidWrite     = named(logTable, "invalid-write")
	StandsDown       = named(logTable, "stands-down")
	KubeletError     = named(logTable, "kubelet-error")
	UnservedWrite    = named(logTable, "unserved-write")
	RefusedUpdate    = named(logTable, "refused-update")
)

// The names of fields, marks and programs, in fields.yaml.
var (
	OutputField     = named(fieldTable, "output-field")
	SourceField     = named(fieldTable, "source-field")
	PodField        = named(fieldTable, "pod-field")
	VersionField    = named(fieldTable, "version-field")
	NamespaceSwitch = named(fieldTable, "namespace-switch")
	ClassField      = named(fieldTable, "class-field")
	ClassMark       = named(fieldTable, "class-mark")
	RecordMark      = named(fieldTable, "record-mark")
	InjectionMark   = named(fieldTable, "injection-mark")
	SharedDomain    = named(fieldTable, "shared-domain")
	ByHandField     = named(fieldTable, "by-hand-field")
	Sidecar         = named(fieldTable, "sidecar")
	Reloader        = named(fieldTable, "reloader")
	OtherFramework  = named(fieldTable, "other-framework")
	RevertingWriter = named(fieldTable, "reverting-writer")
)
