package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// soon is the time in which the garbage collector deletes a new object whose owners it cannot find.
const soon = 10 * time.Second

// looked returns the objects with their references resolved as they are now, in the same order. It is nil if that failed.
func looked(ctx context.Context, p *analysis.Pass, objects []*object.Object) (*analysis.Pass, []*graph.Node) {
	need := analysis.Need{Rule: analysis.ObjectDeleted, What: "the owners of deleted objects"}
	g, err := p.Read.Load(ctx, need, graph.Query{Objects: objects, Past: true, Direction: graph.Up})
	if err != nil {
		return nil, nil
	}
	nodes := make([]*graph.Node, len(objects))
	for i, o := range objects {
		nodes[i] = g.Find(o.UID)
	}
	return p.On(g), nodes
}

// isDoomed reports whether the garbage collector deletes an object with these references.
func isDoomed(n *graph.Node) bool {
	return len(n.Refs) > 0 && !slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Lookup != graph.Dangling })
}

// survivor returns a reference of a doomed object whose owner existed. since is when the reference was
// last written, in Unix seconds: an owner of the same name that is newer than that is only a successor.
func survivor(n *graph.Node, since int64) *graph.Edge {
	for i, e := range n.References() {
		if e.Owner != nil || e.Namesake != nil && e.Namesake.Created <= since {
			return &n.Owners[i]
		}
	}
	return nil
}

var restoreWithoutUID = analysis.Advice("create it again", "Create the object again with the owner's current UID in its reference, or with no reference. "+
	"Correct the backup or the manifest that has the old UID, or it is deleted again.")

func recreate(e *graph.Edge) []analysis.Remedy {
	switch e.State {
	case graph.CrossNamespace:
		return []analysis.Remedy{references.UseFinalizer}
	case graph.Recreated:
		return []analysis.Remedy{restoreWithoutUID}
	}
	return []analysis.Remedy{analysis.CodeChange("Take the reference's kind, name and UID from one object, as controllerutil.SetControllerReference does. Then create the object again.", "")}
}

func deletedFinding(o analysis.Object, at time.Time) analysis.Finding {
	return analysis.Finding{Rule: analysis.ObjectDeleted, Place: analysis.Place{Object: o}, Key: analysis.Key(o), Time: at, Count: 1, Summary: o.String() + " was deleted"}
}

// lostFinding is for an object that was deleted while the owner in e existed.
func lostFinding(p *analysis.Pass, f analysis.Finding, e *graph.Edge, byCollector bool) analysis.Finding {
	f.Severity, f.Message, f.Remedies = analysis.Error, references.Cause(p, e), recreate(e)
	f.Cause, f.Collector = fmt.Sprint(e.State, e.Kind, f.Object.Kind), analysis.Does("deletes an object whose owners it cannot find")
	if byCollector {
		f.Summary = "the garbage collector deleted " + f.Object.String()
	}
	return f
}

func ownerNames(refs []*object.Ref) string { return text.Names(refs, 3) }

// askAuditLog is the remedy for a deletion whose author is not known.
func askAuditLog(o analysis.Object) analysis.Remedy {
	target := strings.ToLower(o.Kind) + "/" + o.Name
	if o.Namespace != "" {
		target += " -n " + o.Namespace
	}
	return analysis.Advice("read the audit log", "Only the API server's audit log says who deleted it. With that file, run: kubectl owners diagnose "+text.ClipTo(target, 400)+" --audit-log FILE")
}
