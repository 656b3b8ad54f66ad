// Package action holds a change to a cluster as data. Rules make one, a report prints it as a kubectl
// command, and the command fix runs it.
package action

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Action is a change to a cluster, as data. The printed command is rendered from it.
type Action struct {
	Verb   Verb
	Target Target
	Patch  []Operation
	// Preconditions are what the remedy's rating relies on. The command tests them all before it changes anything.
	Preconditions []Precondition
	Grants        []access.Grant
	Args          []string
	// Rescues is whether the garbage collector deletes Target as it is, so that the patch is never undone.
	Rescues bool
	// Instead, if set, keeps the ownership that this action gives up. It is safe once the references of After are fixed.
	Instead *Action
	After   Target
}

// Handle underlies diagnose.Change. A type defined from it has no visible field or method, yet this
// module's packages can convert it back.
type Handle struct{ action *Action }

// Handle wraps a.
func (a *Action) Handle() *Handle { return &Handle{a} }

// Action unwraps h, which may be nil.
func (h *Handle) Action() *Action {
	if h == nil {
		return nil
	}
	return h.action
}

// Verb is what an Action does.
type Verb string

// The verbs.
const (
	Patch    Verb = "patch"
	Recreate Verb = "recreate" // delete Target, orphaning its dependents, and create it with Patch applied
	Finalize Verb = "finalize" // apply Patch through a Namespace's finalize subresource
	Delete   Verb = "delete"
	Restart  Verb = "restart"
	Scale    Verb = "scale"   // to one replica, if it still has none
	Grant    Verb = "grant"   // create Grants
	Inspect  Verb = "inspect" // run kubectl with Args, which only reads
)

// Target is an object as kubectl names it.
type Target struct{ Type, Namespace, Name string }

// TargetOf names o.
func TargetOf(o *object.Object) Target { return Target{o.Type.Arg(), o.Namespace, o.Name} }

// Args returns kubectl's arguments for t. As TYPE/NAME, a name cannot pass for a flag.
func (t Target) Args() []string { return append([]string{t.Type + "/" + t.Name}, t.inNamespace()...) }

func (t Target) inNamespace() []string {
	if t.Namespace == "" {
		return nil
	}
	return []string{"-n", t.Namespace}
}

// Operation is one step of a JSON patch. Value is JSON, and is empty for a removal.
type Operation struct{ Op, Path, Value string }

func (o Operation) String() string {
	if o.Value == "" {
		return fmt.Sprintf(`{"op":"%s","path":"%s"}`, o.Op, o.Path)
	}
	return fmt.Sprintf(`{"op":"%s","path":"%s","value":%s}`, o.Op, o.Path, o.Value)
}

// Precondition says that a field of an object has a value, which is JSON. null means that it is not set.
type Precondition struct {
	Object      Target
	Path, Value string
}

// Holds returns the precondition that a field of o has a value.
func Holds[T any](o *object.Object, path string, value T) Precondition {
	return Precondition{TargetOf(o), path, text.JSON(value)}
}

// SameObject returns the precondition that o has not been replaced by another of its name.
func SameObject(o *object.Object) Precondition { return Holds(o, "/metadata/uid", o.UID) }

// NotTerminating returns the precondition that the deletion of o has not begun.
func NotTerminating(o *object.Object) Precondition {
	return Precondition{TargetOf(o), "/metadata/deletionTimestamp", "null"}
}

// NoFinalizers returns the precondition that a deletion of o would start no cleanup.
func NoFinalizers(o *object.Object) Precondition {
	return Precondition{TargetOf(o), "/metadata/finalizers", "null"}
}

// Command returns a line for POSIX sh. flags make each kubectl in it reach the caller's cluster.
func (a *Action) Command(flags []string) string {
	return strings.Join(append(a.guards(flags), a.change(flags)), " && ")
}

func kubectlWith(flags []string, args ...[]string) string {
	return text.Command(slices.Concat([]string{"kubectl"}, slices.Concat(args...), flags)...)
}

// guards returns a command for each object whose preconditions the change itself cannot test, such as an owner.
// A patch that is tried on the client only reads the object, and fails with the name of the field that differs.
func (a *Action) guards(flags []string) (commands []string) {
	tests := map[Target][]Operation{} // Grouped once, because an object can have thousands of owners.
	for _, p := range a.Preconditions {
		tests[p.Object] = append(tests[p.Object], Operation{"test", p.Path, p.Value})
	}
	done := map[Target]bool{a.Target: len(a.Patch) > 0}
	for _, p := range a.Preconditions {
		if done[p.Object] {
			continue
		}
		done[p.Object] = true
		try := kubectlWith(flags, []string{"patch"}, p.Object.Args(), []string{"--dry-run=client", "--type=json"})
		commands = append(commands, try+" -p "+text.Command(jsonPatch(tests[p.Object]))+" >/dev/null")
	}
	return commands
}

func (a *Action) change(flags []string) string {
	kubectl := func(args ...[]string) string { return kubectlWith(flags, args...) }
	patch := func(more ...string) string {
		return kubectl([]string{"patch"}, a.Target.Args(), more, []string{"--type=json"}) + " -p " + text.Command(a.JSONPatch())
	}
	switch a.Verb {
	case Patch:
		return patch()
	case Recreate: // Through a file, so that the manifest survives if the create is refused.
		file := "./" + strings.ReplaceAll(a.Target.Name+"."+a.Target.Type+".json", "/", "_")
		return patch("--dry-run=client", "-o", "json") + " > " + text.Command(file) + " && " +
			kubectl([]string{"replace", "--force", "--cascade=orphan"}, a.Target.inNamespace(), []string{"-f", file})
	case Finalize:
		return patch("--dry-run=client", "-o", "json") + " | " +
			kubectl([]string{"replace", "--raw", "/api/v1/namespaces/" + a.Target.Name + "/finalize", "-f", "-"})
	case Delete:
		return kubectl([]string{"delete"}, a.Target.Args())
	case Scale:
		return kubectl([]string{"scale"}, a.Target.Args(), []string{"--current-replicas=0", "--replicas=1"})
	case Restart:
		return kubectl([]string{"rollout", "restart"}, a.Target.Args())
	case Grant: // auth reconcile only ever adds rules and subjects.
		printf := []string{"printf", `%s\n`}
		for _, grant := range a.Grants {
			printf = append(printf, grant.JSON()...)
		}
		return text.Command(printf...) + " | " + kubectl([]string{"auth", "reconcile", "-f", "-"})
	}
	return kubectl(a.Args)
}

// JSONPatch returns the patch, after tests of the target's preconditions.
func (a *Action) JSONPatch() string { return jsonPatch(append(a.tests(a.Target), a.Patch...)) }

func (a *Action) tests(of Target) (tests []Operation) {
	for _, p := range a.Preconditions {
		if p.Object == of {
			tests = append(tests, Operation{"test", p.Path, p.Value})
		}
	}
	return tests
}

func jsonPatch(operations []Operation) string {
	steps := make([]string, len(operations))
	for i, operation := range operations {
		steps[i] = operation.String()
	}
	return "[" + strings.Join(steps, ",") + "]"
}

// Manifest returns what the action creates, as YAML.
func (a *Action) Manifest() string {
	var manifest strings.Builder
	for _, grant := range a.Grants {
		manifest.WriteString(grant.YAML())
	}
	return manifest.String()
}
