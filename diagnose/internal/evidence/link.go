package evidence

import "github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"

// Relation is how a subject is tied to another object, other than by ownership.
type Relation uint8

// The relations.
const (
	Names        Relation = iota // a field of its spec names it
	Records                      // a field of its status names it
	Awaits                       // its status lists it, with a state that is not good
	Mentions                     // an error names it
	ReadsAtStart                 // a container reads it once, into its environment
	Mounts                       // a Pod has it as a volume
	Selects                      // a selector of its spec matches it
	SelectedBy                   // a selector of the other is for objects of the subject's kind
	Labels                       // the other has a label with the subject's name
)

// Presence is whether the other end of a link exists. For a selector, it is whether anything matches.
type Presence uint8

// The presences.
const (
	Unseen Presence = iota
	Present
	Absent
	// SeemsAbsent is for a dump that has others of the type there, and does not say that they are all.
	SeemsAbsent
)

// Missing reports whether it is absent, or seems so.
func (p Presence) Missing() bool { return p == Absent || p == SeemsAbsent }

// Link leads from a subject to an object that may not exist.
type Link struct {
	Relation Relation
	// Field is where the name or the selector stands.
	Field string
	// Object is what is named. For Selects it has no name, and may have no kind.
	Object   analysis.Object
	Selector string
	Presence Presence
	// To is set if the object is in the case.
	To *Subject
	// Counterpart is what a working sibling names in the same field, if that is another object. It may be nil.
	Counterpart *Subject
	// Output is whether the controller probably writes the object. Guess is whether the field may hold some other name.
	Output, Guess bool
	// Error is the one that says that the object is not found, or that it already exists. It may be nil.
	Error    *Fact
	NotFound bool
	// Near is the closest thing to a missing object, or nil.
	Near *Miss
	// Elsewhere is a custom resource that a selector matches in another namespace, if it matches none in its own.
	Elsewhere *analysis.Object
	// Gone is the deletion of a missing object, if the API server remembers it.
	Gone *Fact
	// Pruned is set if Argo CD or Flux says that it deleted the missing object.
	Pruned *Fact
	// Port is set if the objects that a selector matches have none of the ports that the spec names.
	Port *LackedPort
}

// LackedPort is the name of a port that leads nowhere.
type LackedPort struct {
	Field, Name string
	// In is one of the objects that should have it, and Has the names of their ports.
	In  analysis.Object
	Has []string
}

// Miss is an object that is nearly the one that a link needs.
type Miss struct {
	Object  analysis.Object
	Differs Deviation
	// Label is the nearest that it has, as KEY=VALUE.
	Label string
}

// Deviation is the one way in which a near miss differs.
type Deviation uint8

// The ways.
const (
	InNamespace Deviation = iota
	InKind
	InGroup
	InName
	InLabel
)
