package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// patch is a JSON patch, one encoded operation an item.
type patch []string

func (p patch) String() string { return "[" + strings.Join(p, ",") + "]" }

func operation[T any](op, path string, value T) string {
	return fmt.Sprintf(`{"op":"%s","path":"%s","value":%s}`, op, path, text.JSON(value))
}

func removal(path string, index int) string {
	return fmt.Sprintf(`{"op":"remove","path":"%s/%d"}`, path, index)
}

// guard starts a patch that fails on another object of the same name.
func guard(n *graph.Node) patch { return patch{operation("test", "/metadata/uid", n.UID)} }

// referencePatch tests each list whole: what the collector does after an edit depends on the other
// references too.
func referencePatch(n *graph.Node, edits []edit) patch {
	ops := guard(n)
	tested := map[string]bool{}
	// Last first, so that a removal does not move the references still to be edited.
	for _, e := range slices.SortedFunc(slices.Values(edits), func(a, b edit) int { return b.edge.Index() - a.edge.Index() }) {
		path, refs := "/metadata/ownerReferences", n.Refs
		if t := e.edge.Template(); t != nil {
			path, refs = fmt.Sprintf("/spec/volumeClaimTemplates/%d%s", t.Index, path), t.Refs
		}
		if !tested[path] {
			tested[path] = true
			ops = append(ops, operation("test", path, object.APIRefs(refs)))
		}
		index := slices.Index(siblings(e.edge), e.edge)
		if e.to == nil {
			ops = append(ops, removal(path, index))
			continue
		}
		for _, field := range [][3]string{
			{"apiVersion", e.edge.APIVersion, e.to.APIVersion}, {"kind", e.edge.Kind, e.to.Kind},
			{"name", e.edge.Name, e.to.Name}, {"uid", string(e.edge.UID), string(e.to.UID)},
		} {
			if field[1] != field[2] {
				ops = append(ops, operation("replace", fmt.Sprintf("%s/%d/%s", path, index, field[0]), field[2]))
			}
		}
	}
	return ops
}

// kubectl returns a command line that reaches the caller's cluster. Empty args are left out.
func (p *pass) kubectl(args ...string) string {
	args = slices.DeleteFunc(slices.Concat([]string{"kubectl"}, args, p.opts.KubectlFlags), func(arg string) bool { return arg == "" })
	return text.Command(args...)
}

// named returns kubectl's arguments for n. As TYPE/NAME, a name cannot pass for a flag.
func named(n *graph.Node) []string {
	return append([]string{n.Type.Arg() + "/" + n.Name}, inNamespace(n.Namespace)...)
}

func inNamespace(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return []string{"-n", namespace}
}

func (p *pass) patchCommand(n *graph.Node, ops patch, more ...string) string {
	return p.kubectl(slices.Concat([]string{"patch"}, named(n), more, []string{"--type=json"})...) + " -p " + text.Command(ops.String())
}

// recreateCommand goes through a file, so that the manifest survives if the create is refused.
func (p *pass) recreateCommand(n *graph.Node, ops patch) string {
	file := "./" + strings.ReplaceAll(fmt.Sprintf("%s.%s.json", n.Name, n.Type.Arg()), "/", "_")
	replace := slices.Concat([]string{"replace", "--force", "--cascade=orphan"}, inNamespace(n.Namespace), []string{"-f", file})
	return p.patchCommand(n, ops, "--dry-run=client", "-o", "json") + " > " + text.Command(file) + " && " + p.kubectl(replace...)
}
