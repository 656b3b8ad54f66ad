package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Finding is one fault. Package diagnose documents the fields that a report has too.
type Finding struct {
	Rule     Rule
	Severity Severity // empty for the rule's own
	Place
	Count int
	// Time is when it happened, if it is an event.
	Time  time.Time
	Basis Basis
	// SeenIn names the evidence that is not in a file, such as a condition.
	SeenIn string
	// Summary says what is at stake. The first sentence of Message is the cause: a verdict joins the two.
	Summary, Message                 string
	Collector, Controller, Admission Effect
	Remedies                         []Remedy
	// Because has a sentence for each fact behind it.
	Because []string
	// Waited is whether it is a finding only because a wait has taken too long.
	Waited bool

	// Cause is equal on the findings of a rule that one change would fix. It defaults to Message.
	Cause string
	// AcrossRules is whether findings of other rules can have the same cause.
	AcrossRules bool
	// Role is the manifest of the role that lacks a permission, for a finding in a source.
	Role Location
	// Key, if set, is equal on the findings of a rule that are one fault, reached in several ways.
	Key string
	// Identity tells apart the findings of a rule and an object. It must not change between runs.
	Identity string
	// StableName stands for the object's name in the ID, where the finding names one of many.
	StableName string
	// Edges are the references that a sweep draws for the finding.
	Edges []*graph.Edge
}

// Location is a line of a file.
type Location struct {
	File string
	Line int
}

// AtMost returns f with a severity that is no higher than limit.
func (f Finding) AtMost(limit Severity) Finding {
	if f.Impact() < (Finding{Severity: limit}).Impact() {
		f.Severity = limit
	}
	return f
}

// Settled returns f with its severity filled in.
func (f Finding) Settled() Finding {
	f.Severity = f.severity()
	return f
}

// Worse reports whether f is more severe than other.
func (f Finding) Worse(other Finding) bool { return f.Impact() < other.Impact() }

func (f Finding) severity() Severity { return cmp.Or(f.Severity, Pages()[f.Rule].Severity) }

// Impact is the place of its severity, the highest first.
func (f Finding) Impact() int { return slices.Index([]Severity{Error, Warning, Info}, f.severity()) }

// Severity ranks findings.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Basis says how far a logged message was confirmed.
type Basis string

// The bases.
const (
	Proved   Basis = "proved"
	Inferred Basis = "inferred"
	Logged   Basis = "logged"
	Resolved Basis = "resolved"
)

// Effect is what one component does, as the rest of a sentence that starts with its name.
type Effect struct {
	Text string
	// Usual is whether it does nothing of note.
	Usual bool
}

// Does returns an effect that the reader needs to know.
func Does(text string) Effect { return Effect{Text: text} }

// AsUsual returns an effect that only a wide report shows.
func AsUsual(text string) Effect { return Effect{text, true} }

// Object identifies an object.
type Object = ownergraph.Object

// Place is a finding's object, and where it or the log line was read.
type Place struct {
	Object Object
	File   string
	Line   int
}

// At returns the place of o.
func At(o *object.Object) Place {
	if o.File == "" {
		return Place{Object: ObjectOf(o)}
	}
	return Place{ObjectOf(o), o.File, o.Line}
}

// ObjectOf identifies o.
func ObjectOf(o *object.Object) Object {
	id := Named(o.Type, o.Namespace, o.Name)
	if !o.IsNew() {
		id.UID = o.UID
	}
	return id
}

// Named identifies an object that was not read.
func Named(t *kinds.Type, namespace, name string) Object {
	if !t.Namespaced {
		namespace = ""
	}
	return Object{APIVersion: t.APIVersion(), Kind: t.Kind, Namespace: namespace, Name: name}
}

// Key is equal for all ways to identify one object.
func Key(o Object) string { return o.Kind + "/" + o.Namespace + "/" + o.Name }

// CompareObjects orders objects by namespace, kind, name and apiVersion.
func CompareObjects(a, b Object) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
}
