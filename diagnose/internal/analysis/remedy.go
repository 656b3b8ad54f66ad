package analysis

import "github.com/kubectl-owners/kubectl-owners/internal/action"

// Risk is what a remedy can cost.
type Risk string

// The risks.
const (
	Safe         Risk = "safe"
	Deletes      Risk = "deletes"
	SkipsCleanup Risk = "skips-cleanup"
)

// Remedy is one way to fix a finding.
type Remedy struct {
	// Title is a few words for a table, and Summary is sentences.
	Title, Summary string
	Risk           Risk
	// Action is nil where a person must act.
	Action *action.Action
	// Code is Go to add to the controller.
	Code string
	// At is where Code belongs, if that is known.
	At Location
}

// Advice returns a safe remedy that a person carries out.
func Advice(title, summary string) Remedy { return Remedy{Title: title, Summary: summary, Risk: Safe} }

// CodeChange returns a safe remedy in the controller's source. code may be empty.
func CodeChange(summary, code string) Remedy {
	return Remedy{Title: "change the code", Summary: summary, Code: code, Risk: Safe}
}

// StopTheLoop is the remedy for a controller that triggers itself.
var StopTheLoop = CodeChange("Write only when something has changed. Put no time or random value into a status or a dependent, "+
	"and compare only the fields that you set, because the API server adds defaults.", "")

// LookFurther returns a kubectl command that only reads.
func LookFurther(summary string, args ...string) Remedy {
	return Remedy{Title: "look further", Summary: summary, Risk: Safe, Action: &action.Action{Verb: action.Inspect, Args: args}}
}
