package cli

import (
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/apply"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// offer returns the commands with which fix does what a report says.
func (f *diagnoseFlags) offer(a *app, args []string, report *diagnose.Report) render.Offer {
	fix := func(words ...string) string {
		return text.Command(slices.Concat([]string{"kubectl", "owners", "fix"}, words, a.kubectlFlags())...)
	}
	offer := render.Offer{One: func(finding diagnose.Finding) string {
		switch step := apply.StepFor(finding); {
		case step.Result != apply.Planned:
		case step.IsGrant() && f.fixSeesTheSame():
			return fix(slices.Concat(args, f.scope(), []string{"--rule=" + finding.Rule})...)
		case !step.IsGrant() && strings.HasPrefix(finding.Rule, "owner-"):
			return fix(append(step.Target().Args(), "--direction=up")...)
		}
		return ""
	}}
	if f.fixSeesTheSame() && f.output.baseline == "" && (f.output.format == "text" || f.output.format == "wide") {
		offer.Count = apply.Count(apply.Plan(report, nil), apply.Planned)
		offer.All = fix(slices.Concat(args, f.scope())...)
	}
	return offer
}

// fixSeesTheSame reports whether fix can read again all that this run has read.
func (f *diagnoseFlags) fixSeesTheSame() bool {
	return len(f.input.files) == 0 && !slices.Contains(slices.Concat(f.logs, f.auditLogs), "-")
}

// scope returns the given flags that decide what is found.
func (f *diagnoseFlags) scope() (words []string) {
	for _, name := range append(slices.DeleteFunc(slices.Clone(questionFlags), func(name string) bool { return name == "orphans" }), "logs", "audit-log") {
		for _, value := range given(f.input.flags.Lookup(name)) {
			words = append(words, "--"+name+"="+value)
		}
	}
	return words
}
