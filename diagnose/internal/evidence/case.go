// Package evidence is what is known when a diagnosis begins: the objects that matter, how they are linked, and the
// facts about each. Package gather makes a [Case], and nothing changes it afterwards.
package evidence

import (
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// Case is all the evidence of one run.
type Case struct {
	analysis.Clock
	// Live is whether it was read from a cluster.
	Live bool
	// Subjects start with the targets.
	Subjects []*Subject
	// Watched is whether the API server's history or an audit log has already shown a loop or a conflict, with its writes.
	Watched bool
}

// Controller is what is known of the program that reconciles a subject.
type Controller struct {
	// Workload is zero if none was found. Guess is whether only weak signs point to it.
	Workload analysis.Object
	Guess    bool
	// Others are the workloads that are as likely to be the controller.
	Others []string
	// State is a few words, such as "1/1 running, leader". Runs is whether its Pods were seen to run.
	State string
	Runs  bool
	// Down is set if it cannot work, and Missing if no workload could be the controller.
	Down, Missing *analysis.Finding
	Restart       analysis.Remedy
	// Started is when its process began, or zero.
	Started time.Time
	// Settings are the arguments and the variables of its containers.
	Settings []string
	// WritesStatus is whether its role names the status of the subject's kind.
	WritesStatus bool

	// Excludes is the setting or the role by which it does not watch the subject's namespace, and SeemsToExclude a line of its log.
	Excludes, SeemsToExclude string
	// Selector is a setting that leaves the subject out by its labels.
	Selector *Selector

	// HasLog is whether a current log was read, and LogEnds the time of its last line.
	HasLog  bool
	LogEnds time.Time
	// Start is what it logged as it started the controllers of this kind, or nil. NamesKinds is whether its lines name kinds,
	// as those of controller-runtime do.
	Start      *logscan.Controller
	NamesKinds bool
	// WatchesKnown is whether a wiring file or its source gives its watches, so that other rules check them.
	WatchesKnown bool
	// Release is that of controller-runtime, if the caller gave it.
	Release enqueue.Release
	// Blockers are the errors in its log that stop all its work.
	Blockers []*Fact
	// StoodDown, Stray and Dropped may be nil. Stray is its last error that names no object. Dropped is a field that the API server did not store.
	StoodDown, Stray, Dropped *Fact
	// History has its restarts and its rollouts.
	History []*Fact
	// Copies are the installations that work on the subject, if there are several.
	Copies []string
	// Rival is a write about the subject that another likely controller, its Actor, keeps logging. It may be nil.
	Rival *Fact
	// Queue is nil unless its metrics were read. QueueUnread says why that failed, if it was tried.
	Queue       *Queue
	QueueUnread string
}

// Queue is what the controller of a kind is doing now. It has the fields of workload.Queue.
type Queue struct {
	Depth, Reconciles int
	Active, Workers   int
	Longest           time.Duration
}

// Past is how much of an object's history the API server still has.
type Past struct {
	Changes int
	// Since is the time of the first. FromCreation is whether that one created an object of the name.
	Since        time.Time
	FromCreation bool
	// Unread says why it could not be read.
	Unread string
}

// Found reports whether c is known, at least as a guess. c may be nil.
func (c *Controller) Found() bool { return c != nil && c.Workload.Name != "" }

// String names the workload with its namespace.
func (c *Controller) String() string {
	return c.Workload.String() + " in namespace " + c.Workload.Namespace
}

// Selector is a controller's label selector, with the first of its terms that a subject fails.
type Selector struct {
	Setting, Key string
	// Forbids is whether the term is about a label that the subject has, and must lose or change.
	Forbids bool
}

// Log is what the controller's log says of one subject. Each fact may be nil.
type Log struct {
	// Latest is the last line. Unfinished is whether no other reconcile has ended with such a line.
	Latest     *Fact
	Unfinished bool
	// Period is the time between reconciles, if they follow a timer. Pause is that between the last two errors.
	Period, Pause time.Duration
	// Repeated is a message that keeps coming, and Awaited one that says that the controller waits.
	Repeated, Awaited *Fact
	// IsNotable is whether Repeated says why the controller acts, or why it does not.
	IsNotable bool
	// Replacing is a repeated message that says that the controller replaces Pods.
	Replacing *Fact
	Skipped   *Fact
	BackedOff *Fact
	// Loop is a run of fast reconciles, and Writes a run of lines about a write. Both still go on.
	Loop, Writes *Fact
}

// Definition is the CRD of a subject.
type Definition struct {
	Object           analysis.Object
	Created, Changed time.Time
	// ChangedBy is the field manager of that change.
	ChangedBy string
	object.Served
}

// Mutator is a mutating webhook for the creation of Pods.
type Mutator struct {
	Name          string
	Configuration analysis.Object
	// Selects is whether its selectors may match the subject. Optional is whether a Pod is admitted if it fails.
	Selects, Optional bool
}

// Webhook is an admission webhook that an update of the subject must pass.
type Webhook struct {
	Name          string
	Configuration analysis.Object
	Mutating      bool
	// Namespace is that of its Service, if it has one.
	Namespace string
	// Up is whether its Service has a ready endpoint. Down is set if it has none, and the webhook fails closed.
	Up   bool
	Down *analysis.Finding
}
