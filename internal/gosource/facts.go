// Package gosource reads an operator's Go source into facts: its controllers, their watches, its
// requests to the API server and the owner references that it sets. It knows no rule.
//
// Nothing is built or run. The syntax trees are interpreted over sets of possible values, from each
// main function and then from each Reconcile. A call is followed with its own arguments, so an
// owner stays paired with its dependent through a shared helper. Imported packages are not read:
// the calls that matter are modelled, and any other gives an unknown value.
package gosource

import (
	"cmp"
	"fmt"
	"go/token"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Program is what was read from one source tree.
type Program struct {
	// Files counts the Go files that were read.
	Files int
	// Release is the version of controller-runtime, if known.
	Release     string
	Controllers []*Controller
	References  []Reference
	Calls       []Call
	Finalizers  []Finalizer
	// PatchesFinalizers is whether a string in the source looks like a patch of finalizers.
	PatchesFinalizers bool
	Mappers           []Mapper
	Markers           []Marker
	Grants            []Grant
	// ElectsByDefault is whether a flag for leader election is on unless it is turned off.
	ElectsByDefault bool
	// CachesEverywhere is whether a manager is seen, and nothing that keeps its cache to some namespaces or objects.
	CachesEverywhere bool
	// ReadsContent has the kinds of which more than the metadata is looked at.
	ReadsContent map[*Kind]bool
	// HandedTo has the packages of other modules that are given the manager's client.
	HandedTo []string
	// Modules has the path of each module, by its folder.
	Modules map[string]string
	// Kinds are those that the source declares or uses.
	Kinds []*Kind
	// Gaps are what could not be read or resolved.
	Gaps []Gap
	// Silenced holds the words of each ignore comment, by the line that it applies to.
	Silenced map[Position][]string
}

// Position is a line of a file, whose path is relative to the root of the tree.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Compare orders positions by file and line.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.File, other.File), p.Line-other.Line)
}

// Gap is something that was not understood.
type Gap struct {
	Position
	Reason string
	// Verb is set for a request of unknown kind.
	Verb    string
	command token.Pos
}

// Kind is an API kind. Within a Program, kinds compare by pointer.
type Kind struct {
	kinds.Type
	// GroupKnown and ScopeKnown are false for a kind of a package that is not at hand.
	GroupKnown, ScopeKnown bool
	// GoType is how Go code usually spells it, such as "corev1.Secret".
	GoType string
	// Own is whether the tree declares it.
	Own bool
}

// ClusterScoped reports whether k is known not to be namespaced.
func (k *Kind) ClusterScoped() bool { return k.ScopeKnown && !k.Namespaced }

// Site is where a fact stands, and how it was reached.
type Site struct {
	Position
	// Controller is the one whose Reconcile or map function leads here, or nil.
	Controller *Controller
	// Main is the folder of the main function that leads here, or that sets up the controller. It may be empty.
	Main string
	// Live is whether a main function or a controller leads here.
	Live bool
	// Guessed is whether the way here took a type or a method that no value was seen to have.
	Guessed bool
}

// Controller is one controller.
type Controller struct {
	Position
	// For is nil if it is not known.
	For     *Kind
	Watches []*Watch
	// Main is the folder of the main function that sets it up. It may be empty.
	Main string
	// Open is whether it may have watches that are not in Watches.
	Open bool
	// Traced is whether its Reconcile was found. The fields below are set only then.
	Traced      bool
	ReconcileAt Position
	// GetsByRequest is whether Reconcile reads its object with the request's key as it comes.
	GetsByRequest bool
	// UsesName is whether it reads its object with the request's name.
	UsesName bool
	// SeesDeletion is whether Reconcile or a predicate may look at the object's deletionTimestamp.
	SeesDeletion bool
	// Requeues is whether Reconcile may ask to run again after a time.
	Requeues bool
}

// Method is how a watch is set up, in the words of controller-runtime's builder.
type Method string

// The methods.
const (
	For     Method = "For"
	Owns    Method = "Owns"
	Watches Method = "Watches"
)

// Handler is how a watch turns an event into requests.
type Handler uint8

// The handlers.
const (
	OtherHandler  Handler = iota
	ForObject             // the object itself
	ForController         // its controller reference
	ForEveryOwner         // each of its references
	FromMapFunction
)

// Updates says which updates the predicates of a watch drop because its kind has no generation.
type Updates uint8

// The answers, from least to most.
const (
	NoneDropped    Updates = iota
	ContentDropped         // only changes of metadata pass
	AllDropped
)

// Watch is one source of events.
type Watch struct {
	Position
	Method  Method
	Kind    *Kind
	Handler Handler
	Updates Updates
	// Always is whether a main function sets it up with no condition on the way.
	Always bool
	// Filtered is whether it has predicates of its own, besides the controller's.
	Filtered bool
	// Passes applies the predicates to an event of type "create", "update" or "delete". known is false
	// if the answer depends on more than the object. It is nil if there are no predicates.
	Passes func(event string, o *unstructured.Unstructured) (passes, known bool)
	// ByGeneration is whether one of the predicates is the library's GenerationChangedPredicate.
	ByGeneration bool
	// Requests are the literals that a map function returns.
	Requests []Request
	// SkipsFilter is whether the map function picks objects without the test that For applies to
	// them, and Reconcile does not repeat that test either.
	SkipsFilter bool
}

func (w *Watch) String() string { return string(w.Method) + "(" + w.Kind.Kind + ")" }

// Request is a reconcile request that a map function builds.
type Request struct {
	Position
	HasName, HasNamespace bool
	// FromObject is whether the namespace is that of the watched object.
	FromObject bool
}

// Answer is a truth that may be unknown.
type Answer uint8

// The answers.
const (
	Unknown Answer = iota
	No
	Yes
)

// Reference is an owner reference that is set.
type Reference struct {
	Site
	// Owner and Dependent are nil if they are not known.
	Owner, Dependent *Kind
	Controls, Blocks Answer
	// Helper is the function of controllerutil that sets it, if one does.
	Helper string
	// Built is where its fields are spelled out, if no helper sets it.
	Built Position
	// APIVersion and Kind are set where the source spells them out.
	APIVersion, Kind string
	// Missing names the required fields that are never set. Emptied names those that are copied from
	// an object in which a typed client leaves them empty.
	Missing, Emptied []string
	// Existing is whether the dependent may be one that was read from the cluster, and is then updated.
	Existing bool
	// Attached is whether it was seen to be put on an object, of whatever kind.
	Attached bool
	// HasNamespace is whether the source gives the dependent a namespace.
	HasNamespace bool
	// Guarded is whether a test of the dependent's scope or kind may keep it from being set.
	Guarded bool
	// Generated is whether the dependent has a generateName.
	Generated bool
}

// Call is a request to the API server.
type Call struct {
	Site
	// Verb is as RBAC has it.
	Verb        string
	Kind        *Kind
	Subresource string
	// Cached is whether it is a read through the manager's cache, which lists and watches the kind.
	Cached bool
	// MayBypassCache is whether the manager has a client of the source's own making.
	MayBypassCache bool
	// Own says whether the client has the operator's own account.
	Own Answer
	Via Via
	// Always is whether an informer or an election is started with no condition on the way.
	Always  bool
	command token.Pos
}

// Via is what sends a request.
type Via uint8

// The senders. Each but the first stands for several verbs.
const (
	Client Via = iota
	Apply
	Informer
	Recorder
	Election
)

// Grant is what the source puts into a role or a binding of its own making: a rule, or the name of a ClusterRole.
type Grant struct {
	Site
	Rule        rbacv1.PolicyRule
	ClusterRole string
}

// Finalizer is a change of an object's finalizers.
type Finalizer struct {
	Site
	// Kind is nil, and Name is empty, if not known.
	Kind    *Kind
	Name    string
	Removes bool
	// Unsaved is where Reconcile returns without an update of the object after a removal, if it does.
	Unsaved Position
	// Early is whether an addition is saved before Reconcile has looked at the deletionTimestamp.
	Early bool
}

// Mapper is a place that decides which RESTMapper is used.
type Mapper struct {
	Position
	// Call is "NewManager", "BuilderWithOptions" or "New" if that function gets no mapper, or
	// "NewDiscoveryRESTMapper" if the manager is given a static one.
	Call string
}

// Marker is a kubebuilder RBAC marker.
type Marker struct {
	Position
	Groups, Resources, Verbs []string
	// Namespace is set for one that makes a Role.
	Namespace string
	// Ignored is whether it touches a declaration, or stands inside one. controller-gen does not read it there.
	Ignored bool
}
