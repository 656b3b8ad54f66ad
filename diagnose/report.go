package diagnose

import (
	"time"

	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Report is a result. Its JSON form is the command's `-o json`; later releases only add to it.
// Credentials are removed from its strings. They may hold anything else that a cluster, a file or a log does:
// escape them for display.
type Report struct {
	// Version is "v1".
	Version string `json:"version"`
	// Verdict names the root cause. [Run] gives one also if it has found none.
	Verdict Verdict `json:"verdict,omitzero"`
	Checked Checked `json:"checked"`
	// Findings are sorted: errors first, then by rule and object.
	Findings []Finding `json:"findings"`
	// Unchecked is what could not be looked at. A report is clean only if this is empty too.
	Unchecked []Unchecked `json:"unchecked"`
	// Notes are sentences that qualify the result, and do not make it less clean.
	Notes []string `json:"notes,omitempty"`
	// Baseline is set if the findings of a saved report were left out.
	Baseline *Baseline `json:"baseline,omitempty"`
	// Targets are the objects that were named.
	Targets []Object `json:"targets,omitempty"`
	// Terminating are the named objects whose deletion has begun, and is not stuck or is younger than Options.StuckAfter.
	Terminating []Object `json:"terminating,omitempty"`
	// Statuses are what the named custom resources say of themselves.
	Statuses []Status `json:"statuses,omitempty"`
	// Stages are those of the reconcile of each named object, in their order.
	Stages []Stage `json:"stages,omitempty"`
	// Timeline has the last things that happened to the named objects and around them, the oldest first.
	Timeline []Moment `json:"timeline,omitempty"`
	// Histories say how far back the API server remembers the named objects.
	Histories []History `json:"histories,omitempty"`
	// Time is the present by which ages were judged: the server's, or when the files were saved. It is set for named objects, if it is known.
	Time time.Time `json:"time,omitzero"`
	// Managers are the tools and the writers that have a hand in the named objects, besides their controllers.
	Managers []Manager `json:"managers,omitempty"`
	// Controllers are those that were looked for. A kind with several likely ones has an entry for each.
	Controllers []ControllerStatus `json:"controllers,omitempty"`
	// References is the graph of the named objects. A sweep lists only references with a finding.
	References []Reference `json:"references,omitempty"`
	// Permissions are the checks that [RBAC] made.
	Permissions []Permission `json:"permissions,omitempty"`
	// Requests and Steps are the result of [SimulateReconcile].
	Requests []Request `json:"requests,omitzero"`
	Steps    []Step    `json:"steps,omitzero"`
	// Outcomes are the result of [SimulateDelete]: the targets first, then each object below it.
	Outcomes []Outcome `json:"outcomes,omitzero"`
	// Finalizers are those of operators that the deletion would run. They may delete things outside the cluster.
	Finalizers []string `json:"finalizers,omitempty"`
	// UnattendedFinalizers are those of them that no workload in the cluster could run. A controller that runs
	// elsewhere may still do so, and delete more than Outcomes shows.
	UnattendedFinalizers []string `json:"unattendedFinalizers,omitempty"`
	// Enforcement is whether the cluster runs OwnerReferencesPermissionEnforcement: "on", "off" or
	// "unknown". It is empty if no permission was checked.
	Enforcement string `json:"enforcement,omitempty"`
}

// Verdict is the answer in one sentence.
type Verdict struct {
	Text string `json:"text"`
	// ID is that of the finding that is the root cause, or empty.
	ID string `json:"id,omitempty"`
}

// Stage is a step that a reconcile passes through.
type Stage struct {
	Object Object `json:"object"`
	// Name is "controller", "watch", "reconcile", "inputs", "writes", "dependents" or "status".
	Name   string      `json:"name"`
	Result StageResult `json:"result"`
	// Detail is what was seen, for people.
	Detail string `json:"detail,omitempty"`
	// Findings has the IDs of those that show it to fail.
	Findings []string `json:"findings,omitempty"`
}

// StageResult is what is known of a stage.
type StageResult string

// The results.
const (
	Works   StageResult = "ok" // it was seen to work
	Fails   StageResult = "fails"
	NotSeen StageResult = "not-seen"
	Stale   StageResult = "stale" // the status says that all is well, and other evidence does not
)

// Moment is an entry of the timeline.
type Moment struct {
	Time   time.Time `json:"time"`
	Object Object    `json:"object"`
	// What is the rest of a sentence that starts with the object's name.
	What string `json:"what"`
}

// History is how much of an object's past the API server has. What it does not have may still have happened.
type History struct {
	Object Object `json:"object"`
	// Since is the time of its first change in that history, or zero.
	Since time.Time `json:"since,omitzero"`
	// Summary is the rest of a sentence that starts with "The API server's history".
	Summary string `json:"summary"`
}

// Manager is a tool or a writer that has a hand in an object.
type Manager struct {
	Object  Object `json:"object"`
	Summary string `json:"summary"`
}

// Baseline counts the findings of a saved report: those that are still there, and those that were not found again.
type Baseline struct {
	Known int `json:"known"`
	Gone  int `json:"gone"`
	// Unchecked counts what was unchecked then, and still is.
	Unchecked int `json:"unchecked,omitempty"`
}

// Status sums up an object's status.
type Status struct {
	Object  Object `json:"object"`
	Summary string `json:"summary"`
}

// Kind is an API group and a kind.
type Kind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

// ControllerStatus is the controller of a kind.
type ControllerStatus struct {
	For Kind `json:"for"`
	// Workload is a Deployment, a StatefulSet, a DaemonSet or a Pod, and ServiceAccount is its "namespace:name".
	Workload       Object `json:"workload,omitzero"`
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// State is "running", "down", "missing" or "unknown". Detail says more, for people.
	State  string `json:"state,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Basis says by which signs it was found.
	Basis string `json:"basis,omitempty"`
	// File and Line say where its source builds it. Owns then has the kinds that it follows by their owner references.
	File string `json:"file,omitempty" redact:"-"`
	Line int    `json:"line,omitempty"`
	Owns []Kind `json:"owns,omitzero"`
	// Watches are its other watches in the source, or else all that it logged at its start.
	Watches []Kind `json:"watches,omitzero"`
	// LogBytes is how much of its Pods' logs was read.
	LogBytes int64 `json:"logBytes,omitempty"`
}

// Checked counts what was looked at.
type Checked struct {
	Objects     int `json:"objects"`
	References  int `json:"references"`
	Logs        int `json:"logs,omitempty"`
	AuditEvents int `json:"auditEvents,omitempty"`
	// Types, Changes and Seconds say what [WatchChanges] saw, and for how long.
	Types   int `json:"types,omitempty"`
	Changes int `json:"changes,omitempty"`
	Seconds int `json:"seconds,omitempty"`
	// Files counts the Go files that [Lint] read.
	Files int `json:"files,omitempty"`
}

// Object identifies an object.
type Object = ownergraph.Object

// Severity ranks findings.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Finding is one fault.
type Finding struct {
	// ID is the same for the same fault in every run, and differs between the findings of a report.
	ID string `json:"id,omitempty"`
	// Rule is the ID of one of [Rules].
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Object   Object   `json:"object"`
	// File and Line say where the object or the log line was read, if from a file.
	File string `json:"file,omitempty" redact:"-"`
	Line int    `json:"line,omitempty"`
	// Count is how often a log has the message. Basis then says how far it was confirmed: "proved" by
	// the objects, "inferred" in part, only "logged", or "resolved" if the fault no longer holds.
	Count int    `json:"count,omitempty"`
	Basis string `json:"basis,omitempty"`
	// Time is when it last happened, if a watch or an audit log shows that.
	Time time.Time `json:"time,omitzero"`
	// SeenIn names the evidence that is not in a file: a condition, an Event or a Pod's log.
	// For a permission that [Lint] misses, it names the role.
	SeenIn string `json:"seenIn,omitempty"`
	// Role is the manifest of that role.
	Role Location `json:"role,omitzero"`
	// Summary says in a few words what is at stake, and Message gives the cause in its first sentence.
	Summary string `json:"summary"`
	Message string `json:"message"`
	// Because has a sentence for each fact behind it.
	Because []string `json:"because,omitempty"`
	// Rank is its place among the causes: the root cause has 1. Follows is the ID of the finding that explains it, if one does.
	Rank         int          `json:"rank,omitempty"`
	Follows      string       `json:"follows,omitempty"`
	Consequences Consequences `json:"consequences,omitzero"`
	// Usual names the consequences that are nothing of note: "collector", "controller" or "admission".
	Usual []string `json:"usual,omitempty"`
	// Remedies come safest first.
	Remedies []Remedy `json:"remedies"`
	// Cause is equal on findings of one report that have the same cause. Its form may change.
	Cause string `json:"cause"`
}

// Location is a line of a file.
type Location struct {
	File string `json:"file" redact:"-"`
	Line int    `json:"line,omitempty"`
}

// Consequences is what each component does about a fault. An empty one is not concerned.
type Consequences struct {
	Collector  string `json:"collector,omitempty"`
	Controller string `json:"controller,omitempty"`
	Admission  string `json:"admission,omitempty"`
}

// Risk is what applying a remedy can cost.
type Risk string

// The risks.
const (
	Safe         Risk = "safe"
	Deletes      Risk = "deletes"       // an object is, or may be, deleted as a result
	SkipsCleanup Risk = "skips-cleanup" // a finalizer's work is never done
)

// Remedy is one way to fix a finding.
type Remedy struct {
	Summary string `json:"summary"`
	// Title is Summary in a few words.
	Title string `json:"title,omitempty"`
	// Command runs as it is in POSIX sh. It is empty where the change is to code or to a file.
	Command string `json:"command,omitempty" redact:"-"`
	Risk    Risk   `json:"risk"`
	// Manifest is what Command creates, as YAML.
	Manifest string `json:"manifest,omitempty" redact:"-"`
	// Code is Go to add to the controller, or a rule to add to a role's manifest.
	Code string `json:"code,omitempty" redact:"-"`
	// At is the role or the declaration that Code belongs to, if that is known.
	At Location `json:"at,omitzero"`
	// Change is what Command does, in the form that `kubectl owners fix` runs. A saved report does not have it.
	Change *Change `json:"-"`
}

// Change is a remedy's change to a cluster. It has nothing for a caller to read.
type Change action.Handle

// Equal lets go-cmp compare reports. It is always true, because [Remedy.Command] says all that a Change does.
func (*Change) Equal(*Change) bool { return true }

// Permission is one check of a subject.
type Permission struct {
	Subject string `json:"subject"`
	// Check is "write", "delete", "short-cut", "mapping", "finalizers" or "watch".
	Check string `json:"check"`
	Why   string `json:"why"`
	// Result is "allowed", "denied", "unchecked" or, for the wildcard finalizers permission ("short-cut"), "not-held".
	Result string `json:"result"`
	// APIVersion and Kind are those of the reference in a mapping check, which has none of the fields below.
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`

	Verb     string `json:"verb"`
	Group    string `json:"group"`
	Resource string `json:"resource"`
	// Namespace is empty for the cluster scope, and Name for any name.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Unchecked is something in scope that could not be looked at.
type Unchecked = ownergraph.Unchecked

// Reference is one edge of the graph.
type Reference struct {
	// Owner holds the reference's UID. If no such object was seen, it is as the reference has it.
	Owner         Object           `json:"owner"`
	Dependent     Object           `json:"dependent"`
	State         ownergraph.State `json:"state"`
	Controller    bool             `json:"controller"`
	Blocking      bool             `json:"blocking"`
	ClaimTemplate string           `json:"claimTemplate,omitempty"`
	// Request is what EnqueueRequestForOwner sends for the owner's kind, or nil. Owns sends it only
	// for a controller reference.
	Request *Request `json:"request"`
}

// Outcome is what a deletion does to one object.
type Outcome struct {
	Object Object `json:"object"`
	// Outcome is "deleted", "held" (it stays terminating), "kept", or "leaked" (it stays only because a
	// reference cannot be resolved).
	Outcome string `json:"outcome"`
	// Racy is whether the garbage collector's timing can give another outcome.
	Racy   bool   `json:"racy"`
	Reason string `json:"reason"`
	// LosesData marks a Secret, or a volume, PVC or snapshot whose data is not retained, that is deleted: now, later or possibly.
	LosesData bool `json:"losesData"`
	// Size is that of a volume or a PVC. Volume names the PersistentVolume that a PVC is bound to.
	Size   string `json:"size,omitempty"`
	Volume string `json:"volume,omitempty"`
	// Refused is whether the API server refuses to delete a target. Hangs is whether it is held until a person acts.
	// Breaks is whether it stays, and needs something that is deleted.
	Refused bool `json:"refused,omitempty"`
	Hangs   bool `json:"hangs,omitempty"`
	Breaks  bool `json:"breaks,omitempty"`
}

// Step is one stage on an event's way.
type Step struct {
	// Controller is the kind that the controller reconciles, and Source its watch, such as "Owns(Secret)".
	Controller string `json:"controller"`
	Source     string `json:"source"`
	// Stage is "watch", "predicate", "handler", "mapper", "request" or "get".
	Stage string `json:"stage"`
	// Result is "passed", "stopped" or "unchecked".
	Result string `json:"result"`
	Detail string `json:"detail"`
}

// Request is a reconcile request, and the kind whose controller gets it.
type Request struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns the key as controllers log it: "namespace/name", or "/name".
func (r Request) String() string { return r.Namespace + "/" + text.Clip(r.Name) }
