package diagnose

import (
	"context"
	"errors"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/lint"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
)

// Lint applies the rules that need no cluster to a source. Of the options, only Ignore is used.
func Lint(ctx context.Context, s *Source, opts Options) (*Report, error) {
	ignore, err := ruleIDs(opts.Ignore)
	if err != nil {
		return nil, err
	}
	pass, results := analysis.NewPass(ctx, nil, analysis.Options{Ignore: ignore})
	if !lint.Run(pass, s.source) {
		pass.Unchecked("", s.source.Path(s.folder), errors.New("it has no controller, no request to a cluster, and no two installs to compare"))
	}
	if s.outside != "" && !s.source.Rendered {
		pass.Facts.Note("%s is outside the module, and was not read. To check it too, run lint at the root of the repository.", s.outside)
	}
	r := &Report{Checked: Checked{Files: s.source.Files}, Controllers: s.controllers()}
	places := map[gosource.Position]bool{}
	for _, ref := range s.source.References {
		if s.source.Covers(ref.File) {
			places[ref.Position] = true
		}
	}
	r.Checked.References = len(places)
	return (&run{Pass: pass, results: results}).finish(ctx, r)
}

func (s *Source) controllers() (all []ControllerStatus) {
	for _, c := range s.source.Controllers {
		if !s.source.Covers(c.File) {
			continue
		}
		status := ControllerStatus{File: s.source.Path(c.File), Line: c.Line, Owns: []Kind{}, Watches: []Kind{}}
		if c.For != nil {
			status.For = Kind(c.For.GroupKind)
		}
		for _, w := range c.Watches {
			list := map[gosource.Method]*[]Kind{gosource.Owns: &status.Owns, gosource.Watches: &status.Watches}[w.Method]
			if list != nil && !slices.Contains(*list, Kind(w.Kind.GroupKind)) {
				*list = append(*list, Kind(w.Kind.GroupKind))
			}
		}
		all = append(all, status)
	}
	return all
}
