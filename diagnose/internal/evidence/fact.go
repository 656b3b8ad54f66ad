package evidence

import (
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// Kind is what sort of thing a fact says.
type Kind uint8

// The kinds. The comments name the fields that each uses, besides the object and the times.
const (
	Error        Kind = iota // Quote: an error that stands, from a log, a status or an Event
	Wait                     // Quote: a status that says only that it is not ready
	Event                    // Quote, Actor, Field (its reason): an Event, whether or not it stands
	Line                     // Quote: a line of a log
	Creation                 // nothing more
	Deletion                 // nothing more: its deletion began
	Write                    // Actor, Field: a field manager's last change. Is names its fields, if it has only a few
	Start                    // nothing more: a Pod's containers started
	Restart                  // Is: how the last run of a container ended
	Revision                 // Field, Was, Is: a change of a template. First is when the revision before it began. Count is how often this one was in use
	Outage                   // Checked: a part of the control plane that it waits for
	Denial                   // Checked: a permission that the controller lacks
	Blockage                 // Checked: a deletion that it waits for
	Recreation               // Count: how many objects have had its name
	Pruning                  // Actor: the Argo CD Application that deleted it
	Scaling                  // Actor, Is: an autoscaler's last decision
	Edit                     // Actor, Field, Was, Is: a change that the API server remembers
	Recollection             // Checked: a loop, a conflict or a deletion that it remembers
	Reordering               // Field: a rollout whose template has only the same items of that list in another order
	Neighbour                // Quote: an error of the same controller about another kind. Is is an object that names what it names
	Referrer                 // Quote: the status of an object that names the subject, and is not done
	Loss                     // Count, Field, Is: the garbage collector deleted it, because its owner Is, which that field names, is in another namespace
	Exclusion                // Count: all the Nodes have the label that keeps load balancers from using them
	Backend                  // Field: the APIService that an autoscaler reads. About is the Service behind it
	Confinement              // Field, Actor, Is: what ties a Pod that is not scheduled to a Node, that Node, and why it takes no Pod
	Takeover                 // Is: a namespace. A cluster-scoped object that was made for the subject now refers to a namesake there
)

// Fact is one observation. Its repeats are one fact.
type Fact struct {
	Kind Kind
	// About is the object that it is about.
	About analysis.Object
	// First and Last are zero if they are not known.
	First, Last time.Time
	Count       int
	// Actor is a field manager, a user or a workload.
	Actor          string
	Field, Was, Is string
	Quote          redact.Text
	From           Origin
	// Warns is whether an Event is a Warning. Undoes is whether a revision is an earlier one again.
	Warns, Undoes bool
	// Breaks is whether the object worked until this edit, and has not since.
	Breaks bool
	// Checked is what came of holding a known message, or a need, against the cluster.
	Checked []analysis.Finding
}

// Origin is where a fact was read.
type Origin struct {
	// Where names a condition, an Event or a Pod's log. File and Line are set instead for a log that the caller gave.
	Where string
	File  string
	Line  int
	// InLog is whether the controller logged it.
	InLog bool
}
