package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file says what the API server remembers of a named object that does not exist.

// remembered is zero where there is no history, as in files.
type remembered struct {
	// deletion is set if the history has one.
	deletion *analysis.Finding
	// others are the loops and the conflicts of its last lives.
	others []analysis.Finding
	// byGarbageCollector is whether the deletion of an owner, or a broken reference, explains it.
	byGarbageCollector bool
	// reach is a sentence, with no full stop, on how far back a history with no deletion reaches.
	reach string
}

func remember(ctx context.Context, p *analysis.Pass, absent graph.Absent) (r remembered) {
	key := source.Key{Type: absent.Served, Name: absent.Name}
	if key.Type.Namespaced {
		key.Namespace = p.Graph.Query.Namespace
	}
	if p.Read.Info().Replay == nil {
		return r
	}
	pasts := source.Each([]source.Key{key, {Type: key.Type, Namespace: key.Namespace}}, func(key source.Key) *Past { return Recall(ctx, p, key, nil) })
	own := pasts[0]
	for _, f := range Judge(ctx, p, pasts[:1]).Findings {
		if f.Rule != analysis.ObjectDeleted {
			r.others = append(r.others, f)
			continue
		}
		f.Because = lastLife(p, own)
		r.deletion, r.byGarbageCollector = &f, f.Severity != "" || f.Basis == analysis.Inferred
	}
	switch oldest := pasts[1].Changes; {
	case own.Err != nil:
		r.reach = "The API server's history could not be read (" + source.Reason(own.Err) + ")"
	case len(oldest) > 0:
		r.reach = fmt.Sprintf("The API server's history of %s reaches back at least %s, and does not have it", key.Type, p.Age(oldest[0].At))
	default:
		r.reach = fmt.Sprintf("The API server remembers no change of %s there, which proves nothing", key.Type)
	}
	return r
}

// lastLife returns sentences on what the object was when it was last deleted.
func lastLife(p *analysis.Pass, past *Past) (sentences []string) {
	last := past.Changes[len(past.Changes)-1]
	created := "It was created " + p.Ago(time.Unix(last.Created, 0))
	for i, writer := range past.Writers() {
		if c := past.Changes[i]; c.Op == source.Created && c.UID == last.UID && writer != "" {
			created += " by " + text.Clip(writer)
		}
	}
	if last.Terminating() {
		sentences = append(sentences, created+", and its deletion began "+p.Ago(last.At)+".")
	} else {
		sentences = append(sentences, created+". The history does not say when it was deleted, or by whom.")
	}
	if len(last.Refs) > 0 {
		sentences = append(sentences, "It had a reference to "+ownerNames(last.Refs)+".")
	}
	marks := last.Object.Marks()
	for _, key := range slices.Sorted(maps.Keys(marks)) {
		if tool, known := knowledge.Tool(key, marks[key]); known {
			sentences = append(sentences, fmt.Sprintf("It was managed by %s %s (%s).", tool.Tool, text.Clip(tool.Meaning), key))
		}
	}
	return sentences
}
