// Package ownergraph reads the owner graph of a cluster or of plain objects, and says of each
// ownerReference whether it finds its owner and, if not, why.
//
// Owners are looked up by name, as the garbage collector does, and by UID, which shows what a
// broken reference meant. What could not be read is reported as [Unknown] or [Unchecked], never
// as missing. Nothing is written, and of a Secret only the metadata is requested.
package ownergraph

import (
	"context"
	"fmt"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Direction is which way to walk from the targets. The zero value walks both ways.
type Direction string

// The directions.
const (
	Both Direction = ""
	Up   Direction = "up"   // owners and their owners
	Down Direction = "down" // dependents and theirs
)

// Target chooses objects.
type Target struct {
	// Type is as kubectl takes it: "pods", "deploy", "widgets.example.com".
	Type string
	// Name is empty for every object of the type.
	Name string
}

// Query says what to load. The zero value sweeps every object.
type Query struct {
	// Targets and Selector choose where the walk starts. With neither, every object in Namespace is a target.
	Targets  []Target
	Selector labels.Selector
	// Namespace is where targets are; empty means everywhere. It never limits where owners are sought.
	Namespace string
	Direction Direction
	// NoSweep makes a query without Targets and Selector load nothing but what is served. That is
	// enough to diagnose logs, or a write that has not happened.
	NoSweep bool
	// AllowAbsent lets a named target not exist, so that a diagnosis can say what became of it.
	AllowAbsent bool
}

// Graph is the targets of a [Query] with their owners and dependents. It does not change, and is
// safe for concurrent use. Only [Load] makes a usable one.
type Graph graph.Handle

// ErrNotFound is wrapped by the error of [Load] for a named target or a namespace that does not exist.
var ErrNotFound = source.ErrAbsent

// Load reads a graph. It fails if the source cannot be used at all, a named target or type does not
// exist, or ctx ends. Anything else that it cannot read is listed by [Graph.Unchecked].
func Load(ctx context.Context, src *Source, q Query) (*Graph, error) {
	direction, ok := map[Direction]graph.Direction{Both: graph.Both, Up: graph.Up, Down: graph.Down}[q.Direction]
	if !ok {
		return nil, fmt.Errorf("unknown direction %q", q.Direction)
	}
	query := graph.Query{Namespace: q.Namespace, Selector: q.Selector, Direction: direction, NoSweep: q.NoSweep, AllowAbsent: q.AllowAbsent}
	for _, t := range q.Targets {
		query.Targets = append(query.Targets, graph.Target(t))
	}
	g, err := graph.Load(ctx, src.open(), query)
	if err != nil {
		return nil, err
	}
	return (*Graph)(g.Handle()), nil
}

// Object identifies an object. Fields that are not known are empty, as is Namespace at the cluster scope.
type Object struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid,omitempty"`
}

// String returns "Kind/name", or the part that is known.
func (o Object) String() string {
	if o.Kind == "" || o.Name == "" {
		return text.Clip(o.Kind + o.Name)
	}
	return text.Clip(o.Kind) + "/" + text.Clip(o.Name)
}

// State says what looking for a reference's owner established. Later releases may add states.
type State string

// A reference with several faults has the first that the garbage collector would meet.
const (
	Unknown         State = "unknown"          // the owner could not be read; never evidence of absence
	Found           State = "found"            // kind, name and UID all match
	WrongGroup      State = "wrong-group"      // the group has no such kind, and another has
	VersionUnserved State = "version-unserved" // the group has the kind at other versions only
	KindMisspelled  State = "kind-misspelled"  // a plural, the wrong case, a Go type name
	KindUnknown     State = "kind-unknown"     // no group has the kind
	Missing         State = "missing"          // confirmed absent
	Recreated       State = "recreated"        // same name, another UID
	Misnamed        State = "misnamed"         // the UID exists under another name or kind
	CrossNamespace  State = "cross-namespace"  // the UID exists in another namespace
	WrongScope      State = "wrong-scope"      // a cluster-scoped dependent names a namespaced kind
	Invalid         State = "invalid"          // the API server would refuse the reference
)

// Reference is one edge of a [Graph].
type Reference struct {
	Dependent Object
	// Written is the reference as the dependent holds it.
	Written metav1.OwnerReference
	// ClaimTemplate names the StatefulSet's volumeClaimTemplate that holds the reference, if one does.
	ClaimTemplate string
	State         State
	// Owner holds the reference's UID, whatever it is called. It is nil if no such object was seen.
	Owner *Object
}

// References yields the references of the objects that the query took in.
func (g *Graph) References() iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		for e := range (*graph.Handle)(g).Graph().Edges() {
			r := Reference{Dependent: objectOf(e.Dependent), Written: e.API(), State: State(e.State)}
			if e.Owner != nil {
				r.Owner = new(objectOf(e.Owner))
			}
			if t := e.Template(); t != nil {
				r.ClaimTemplate = t.Name
			}
			if !yield(r) {
				return
			}
		}
	}
}

// Unchecked is something that the query needed and could not read.
type Unchecked struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
}

// Unchecked returns what could not be read. A graph without faults is clean only if this is empty.
func (g *Graph) Unchecked() []Unchecked {
	var all []Unchecked
	for _, gap := range (*graph.Handle)(g).Graph().Gaps {
		all = append(all, Unchecked(gap))
	}
	return all
}

func objectOf(n *graph.Node) Object {
	return Object{APIVersion: n.Type.APIVersion(), Kind: n.Type.Kind, Namespace: n.Namespace, Name: n.Name, UID: n.UID}
}
