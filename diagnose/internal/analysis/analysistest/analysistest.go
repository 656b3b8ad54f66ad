// Package analysistest runs analyzers on a few objects.
package analysistest

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

// Case is objects, which are all that exist, and the findings that they give.
type Case struct {
	Name    string
	Objects []string
	// Target is "TYPE/NAME". With none, the pass is a sweep.
	Target  string
	Options analysis.Options
	Log     string
	// Want is every finding, as "RULE Kind/name" with the severity after it unless that is error, joined by "; ".
	Want string
	// Says are in the findings' messages or remedies. Each remedy's summary follows its risk, as in "(safe) Remove".
	Says []string
}

// Run runs each case as a subtest.
func Run(t *testing.T, analyzer *analysis.Analyzer, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			var q graph.Query
			if typ, name, named := strings.Cut(c.Target, "/"); named {
				q.Targets = []graph.Target{{Type: typ, Name: name}}
			}
			g, err := graph.Load(t.Context(), sourcetest.Files(t, true, c.Objects...), q)
			if err != nil {
				t.Fatal(err)
			}
			if c.Log != "" {
				c.Options.Logs = maps.All(map[string]io.Reader{"log": strings.NewReader(c.Log)})
			}
			pass, results := analysis.NewPass(t.Context(), g, c.Options)
			if err := pass.Run(t.Context(), analyzer); err != nil {
				t.Fatal(err)
			}
			var labels, said []string
			for _, f := range results.Findings() {
				labels = append(labels, strings.TrimSuffix(fmt.Sprintf("%s %s %s", f.Rule, f.Object, f.Severity), " error"))
				said = append(said, f.Summary, f.Message)
				for _, r := range f.Remedies {
					said = append(said, fmt.Sprintf("(%s) %s", r.Risk, r.Summary))
				}
				if !slices.Contains(analyzer.Rules, f.Rule) {
					t.Errorf("%s does not declare %s", analyzer.Name, f.Rule)
				}
			}
			all := strings.Join(said, "\n")
			if got := strings.Join(labels, "; "); got != c.Want || len(results.Gaps()) > 0 {
				t.Errorf("got %q, want %q; unchecked: %v\n%s", got, c.Want, results.Gaps(), all)
			}
			for _, phrase := range c.Says {
				if !strings.Contains(all, phrase) {
					t.Errorf("no %q in:\n%s", phrase, all)
				}
			}
		})
	}
}
