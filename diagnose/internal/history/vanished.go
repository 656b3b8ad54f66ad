package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Traces is what is left of a named object that does not exist.
type Traces struct {
	// Found is whether anything shows that it existed. A finding has then been reported.
	Found bool
	// Makers are the custom resources whose name starts its name, as that of an owner often does, or whose spec names it.
	Makers []graph.Target
	// Reach is a sentence, with no full stop, on how far back the API server's history goes. It is empty for files.
	Reach string
}

// CatchNext says how to see the next deletion of an object.
func CatchNext(p *analysis.Pass, absent graph.Absent) []string {
	args := []string{"owners", "watch", absent.Type + "/" + absent.Name}
	if namespace := p.Graph.Query.Namespace; absent.Served.Namespaced && namespace != "" {
		args = append(args, "-n", namespace)
	}
	return args
}

// Vanished looks for traces of an object in the API server's history, in the Events, in other objects' references and in controllers' logs.
func Vanished(ctx context.Context, p *analysis.Pass, absent graph.Absent) (traces Traces) {
	t, namespace := absent.Served, p.Graph.Query.Namespace
	f := deletedFinding(analysis.Named(t, namespace, absent.Name), time.Time{})
	f.Count = 0
	if p.Read.Info().Live {
		f.Remedies = []analysis.Remedy{analysis.LookFurther("Catch the next deletion, with the references that the object then has.", CatchNext(p, absent)...)}
	}
	f.Remedies = append(f.Remedies, askAuditLog(f.Object))
	for _, e := range p.Graph.NamespaceEvents {
		if e.Object.Name == absent.Name && e.Object.Kind == t.Kind && t.Namespaced {
			f.Severity, f.Summary, f.SeenIn = analysis.Error, "the garbage collector deleted "+f.Object.String(), "an OwnerRefInvalidNamespace Event"
			f.Message = fmt.Sprintf("its owner %s was in another namespace. An owner reference cannot cross namespaces", e.Owner)
			f.Remedies = []analysis.Remedy{references.UseFinalizer}
			p.Report(f)
			return Traces{Found: true}
		}
	}
	if application := status.Pruner(ctx, p, f.Object, ""); application != nil {
		f.Summary, f.SeenIn = "Argo CD deleted "+f.Object.String(), "the status of "+application.String()
		f.Message, f.Remedies = application.String()+" pruned it in its last sync, because it tracked the object and did not find it in Git", []analysis.Remedy{status.StopPruning}
		p.Report(f)
		return Traces{Found: true}
	}
	past := remember(ctx, p, absent)
	if p.Report(past.others...); past.byGarbageCollector {
		p.Report(*past.deletion)
		return Traces{Found: true}
	}
	traces.Reach = past.reach
	signs := fromEvents(ctx, p, absent)
	if g, err := p.Read.Load(ctx, analysis.Optional, graph.Query{Namespace: namespace, Filter: p.Graph.Query.Filter, Past: true}); err == nil {
		var left []string
		var customs []*graph.Node
		for _, n := range g.Targets {
			if slices.ContainsFunc(n.Refs, func(ref *object.Ref) bool { return ref.Kind == t.Kind && ref.Name == absent.Name }) {
				left = append(left, n.String())
			}
			if n.Type.Custom() && n.Type != t && n.Namespace == namespace {
				customs = append(customs, n)
			}
		}
		traces.Makers = makers(ctx, p, customs, absent)
		if slices.Sort(left); left != nil {
			signs = append(signs, "it is still named as the owner of "+text.List(left, 3))
		}
	}
	if t.Custom() {
		signs = append(signs, fromLog(ctx, p, absent)...)
	}
	explained := len(signs) > 0 && strings.HasPrefix(signs[0], "an Event of")
	if w := cmp.Or(workload.Witnesses(ctx, p, absent)...); w.Trace != nil && w.Deletion.Count > 0 && !explained {
		said := fmt.Sprintf("%s may have deleted it, because it logged %s", w.Located(), text.Quote(w.Deletion.Text))
		if w.Deletion.Count > 2 {
			said += fmt.Sprintf(". Its log has %d such lines", w.Deletion.Count)
		}
		signs, explained = slices.Insert(signs, 0, said), true
	} else if w.Trace != nil && signs == nil {
		signs = append(signs, fmt.Sprintf("the last line about it in the log of %s is %s", w.Located(), text.Quote(w.Last.Text)))
	}
	if d := past.deletion; d != nil {
		f.SeenIn, f.Because, f.Count, f.Object = d.SeenIn, d.Because, d.Count, d.Object
		if explained {
			signs = slices.Insert(signs, 1, d.Message)
		} else {
			signs, explained = slices.Insert(signs, 0, d.Message), true
		}
	} else if past.reach != "" {
		f.Because = []string{past.reach + "."}
	}
	if traces.Found = signs != nil; traces.Found {
		if !explained && absent.Unproved {
			f.Summary, f.Basis = f.Object.String()+" is not in the files", analysis.Inferred
			signs = slices.Insert(signs, 0, "it may have been deleted, or left out of them")
		} else if !explained {
			signs = slices.Insert(signs, 0, "nothing that is left says why")
		}
		for i := 1; i < len(signs); i++ {
			signs[i] = strings.ToUpper(signs[i][:1]) + signs[i][1:]
		}
		f.Message = strings.Join(signs, ". ")
		p.Report(f)
		p.Unchecked(analysis.ObjectDeleted, "who deleted "+f.Object.String(), errors.New("only an audit log records that"))
	}
	return traces
}

// makers reads specs only if no name fits.
func makers(ctx context.Context, p *analysis.Pass, customs []*graph.Node, absent graph.Absent) (targets []graph.Target) {
	const most, mostRead = 3, 100
	fit := slices.DeleteFunc(slices.Clone(customs), func(n *graph.Node) bool { return !strings.HasPrefix(absent.Name+"-", n.Name+"-") })
	if len(fit) == 0 {
		fit = source.Each(customs[:min(len(customs), mostRead)], func(n *graph.Node) *graph.Node {
			if o, err := p.Read.Get(ctx, analysis.Optional, source.KeyOf(n.Object), object.Summary); err == nil {
				for f := range o.Fields("spec") {
					if f.Value == absent.Name && strings.Contains(strings.ToLower(f.Path()), strings.ToLower(absent.Served.Kind)) {
						return n
					}
				}
			}
			return nil
		})
	}
	for _, n := range fit {
		if n != nil && len(targets) < most {
			targets = append(targets, graph.Target{Type: n.Type.Arg(), Name: n.Name})
		}
	}
	return targets
}

var deleting = regexp.MustCompile(`(?i)delet|prun|evict|remov|preempt`)

// fromEvents quotes the latest Event of the object, and the latest of another that says it was deleted.
func fromEvents(ctx context.Context, p *analysis.Pass, absent graph.Absent) (signs []string) {
	selection := source.Selection{Type: p.Read.Type(kinds.Event), Namespace: cmp.Or(p.Graph.Query.Namespace, metav1.NamespaceDefault)}
	if !absent.Served.Namespaced {
		selection.Namespace = metav1.NamespaceDefault
	}
	events, _, _ := analysis.ListAs[object.Event](ctx, p.Read, analysis.Optional, selection) // They only add to "not found".
	last := func(e analysis.Item[object.Event]) time.Time { return time.Unix(max(e.Created, e.View.Last.Unix()), 0) }
	slices.SortStableFunc(events, func(a, b analysis.Item[object.Event]) int { return last(b).Compare(last(a)) })
	names := regexp.MustCompile(`(^|[\s/"':])` + regexp.QuoteMeta(absent.Name) + `($|[\s"',;]|\.( |$))`)
	for _, own := range []bool{false, true} {
		i := slices.IndexFunc(events, func(e analysis.Item[object.Event]) bool {
			v := e.View
			if isOwn := v.InvolvedObject.Kind == absent.Served.Kind && v.InvolvedObject.Name == absent.Name; own || isOwn {
				return own && isOwn
			}
			return v.Type == "Normal" && deleting.MatchString(v.Reason+v.Message) && names.MatchString(v.Message) && strings.Contains(strings.ToLower(v.Message), strings.ToLower(absent.Served.Kind))
		})
		if i < 0 {
			continue
		}
		v, of := events[i].View, "its last Event"
		if !own {
			of = "an Event of " + text.Clip(v.InvolvedObject.Kind) + "/" + text.Clip(v.InvolvedObject.Name)
		}
		signs = append(signs, fmt.Sprintf("%s, from %s at %s, says %s", of, text.Clip(cmp.Or(v.Reporter, v.Source.Component, "a controller")), clock(last(events[i])), text.Quote(v.Message)))
	}
	return signs
}

func fromLog(ctx context.Context, p *analysis.Pass, absent graph.Absent) []string {
	controller := workload.OfKind(ctx, p, absent.Served, p.Graph.Query.Namespace).Best(ctx, p)
	if controller == nil {
		return nil
	}
	former := &object.Object{Type: absent.Served, Namespace: p.Graph.Query.Namespace, Name: absent.Name}
	if !absent.Served.Namespaced {
		former.Namespace = ""
	}
	for _, log := range controller.Logs(ctx, p).All() {
		for _, h := range log.About(ctx, p, former) {
			if !h.Loose && h.Last.Year() > 2000 {
				return []string{fmt.Sprintf("the log of %s last names it at %s", controller.Located(), clock(h.Last))}
			}
		}
	}
	return nil
}
