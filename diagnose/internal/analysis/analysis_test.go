package analysis

import (
	"context"
	"errors"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

// failing is a source whose every Get fails.
type failing struct {
	source.Source
	err   error
	reads int
}

func (f *failing) Get(context.Context, source.Key, object.Depth) (*object.Object, error) {
	f.reads++
	return nil, f.err
}

func TestReaderRecordsFailuresAndReadsOnce(t *testing.T) {
	need, broken := Need{OwnerMissing, "the owner"}, errors.New("broken")
	for _, c := range []struct {
		name   string
		err    error
		need   Need
		ignore []Rule
		gap    bool
	}{
		{"a failure", broken, need, nil, true},
		{"absence is an answer", source.ErrAbsent, need, nil, false},
		{"an optional read", broken, Optional, nil, false},
		{"an ignored rule", broken, need, []Rule{OwnerMissing}, false},
	} {
		src := &failing{Source: st.Files(t, true), err: c.err}
		p, results := NewPass(t.Context(), &graph.Graph{Source: src, Catalog: kinds.Builtin()}, Options{Ignore: c.ignore})
		for _, need := range []Need{Optional, c.need} {
			if _, err := p.Read.Get(t.Context(), need, p.Read.Key(kinds.Pod, "a", "b"), object.Metadata); !errors.Is(err, c.err) {
				t.Errorf("%s: %v", c.name, err)
			}
		}
		if src.reads != 1 || (len(results.Gaps()) == 1) != c.gap {
			t.Errorf("%s: %d reads, gaps %v", c.name, src.reads, results.Gaps())
		}
	}
}

func TestOneFaultIsOneFinding(t *testing.T) {
	p, results := NewPass(t.Context(), &graph.Graph{Source: st.Files(t, true), Catalog: kinds.Builtin()}, Options{})
	p.Report(Finding{Rule: OwnerMissing, Severity: Warning, Key: "k", Count: 1}, Finding{Rule: OwnerMissing, Key: "k", Count: 2, Message: "worst"}, Finding{Rule: OwnerCycle})
	if got := results.Findings(); len(got) != 2 || got[0].Message != "worst" || got[0].Count != 3 || got[1].Severity != Warning {
		t.Errorf("%+v", got)
	}
}
