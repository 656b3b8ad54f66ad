package evidence

import (
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
)

// Stage is a step that a reconcile passes through.
type Stage uint8

// The stages, in their order.
const (
	NoStage Stage = iota
	AtController
	AtWatch
	AtReconcile
	AtInputs
	AtWrites
	AtDependents
	AtStatus
)

func (s Stage) String() string {
	return [...]string{"", "controller", "watch", "reconcile", "inputs", "writes", "dependents", "status"}[s]
}

// Depth is how far a hypothesis goes toward something that a person can change.
type Depth uint8

// The depths, the best first.
const (
	Cause   Depth = iota // it names what to change
	Failure              // it quotes an error whose cause it does not know
	Symptom              // it says only that the object waits. It is dropped once something explains it
	Aside                // it is a fault that does not explain the symptom
)

// Hypothesis is a possible finding, with what package rank needs to compare it.
type Hypothesis struct {
	analysis.Finding
	Stage Stage
	Depth Depth
	// Subject is the object whose trouble it is. The finding's own object may be another, such as the controller.
	Subject *Subject
	// For are the facts that it rests on, and Explains the errors that it accounts for.
	For, Explains []*Fact
	// Replaces is whether it says all that those errors do, so that they need no finding of their own.
	Replaces bool
	// Began is when the fault began, or zero.
	Began time.Time
}
