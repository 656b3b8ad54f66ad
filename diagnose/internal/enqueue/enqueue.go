// Package enqueue is a model of controller-runtime's EnqueueRequestForOwner in each of its releases.
// It does no I/O. A property test holds it to the real handler.
package enqueue

import (
	"golang.org/x/mod/semver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Release is a semantic version of controller-runtime. The empty one is the newest.
type Release string

// Before reports whether r is older than version.
func (r Release) Before(version string) bool {
	return r != "" && semver.Compare(string(r), version) < 0
}

// KeepsNamespace reports whether every request has the dependent's namespace, whatever the owner's scope.
func (r Release) KeepsNamespace() bool { return r.Before("v0.2.0-alpha.0") }

// Handler is one EnqueueRequestForOwner.
type Handler struct {
	Release Release
	Owner   schema.GroupKind
	// ControllerOnly is OnlyControllerOwner, which Owns sets by default.
	ControllerOnly bool
	// Map is the handler's RESTMapper, asked for Owner at a reference's version.
	Map func(version string) (namespaced, ok bool)
}

// Verdict is what the handler does with one reference.
type Verdict uint8

// The verdicts.
const (
	Sent          Verdict = iota
	NotController         // the handler follows only the controller reference
	OtherKind
	OtherGroup
	Unmapped // its version does not map, or its apiVersion does not parse
	Dropped  // the handler gave up at another reference
)

// Step is the fate of one reference.
type Step struct {
	Verdict Verdict
	Request types.NamespacedName // if Sent
}

// Handle returns a step for each reference of an object in namespace.
func (h Handler) Handle(namespace string, refs []metav1.OwnerReference) []Step {
	steps := make([]Step, len(refs))
	gaveUp, sawController := false, false
	for i, ref := range refs {
		controls := !sawController && ref.Controller != nil && *ref.Controller
		sawController = sawController || controls
		if h.ControllerOnly && !controls {
			steps[i].Verdict = NotController
			continue
		}
		steps[i] = h.step(namespace, ref)
		if gaveUp && steps[i].Verdict == Sent {
			steps[i] = Step{Verdict: Dropped}
		}
		gaveUp = gaveUp || steps[i].Verdict == Unmapped
	}
	if gaveUp && h.Release.Before("v0.9.0-0") { // It returned nil, and so lost the earlier requests too.
		for i := range steps {
			if steps[i].Verdict == Sent {
				steps[i] = Step{Verdict: Dropped}
			}
		}
	}
	return steps
}

func (h Handler) step(namespace string, ref metav1.OwnerReference) Step {
	gv, err := schema.ParseGroupVersion(ref.APIVersion)
	switch {
	case err != nil:
		return Step{Verdict: Unmapped}
	case ref.Kind != h.Owner.Kind:
		return Step{Verdict: OtherKind}
	case gv.Group != h.Owner.Group:
		return Step{Verdict: OtherGroup}
	}
	if !h.Release.KeepsNamespace() {
		namespaced, ok := h.Map(gv.Version)
		if !ok {
			return Step{Verdict: Unmapped}
		}
		if !namespaced {
			namespace = ""
		}
	}
	return Step{Request: types.NamespacedName{Namespace: namespace, Name: ref.Name}}
}
