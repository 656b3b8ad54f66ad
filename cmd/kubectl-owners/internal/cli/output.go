package cli

import (
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/render"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

// outputFlags say how to print a result, and which exit code it gets.
type outputFlags struct {
	format       string
	color        string
	noHeaders    bool
	failOn       string
	allowPartial bool
	baseline     string
	known        *diagnose.Report
}

func (f *outputFlags) add(cmd *cobra.Command, moreFormats ...string) {
	addChoice(cmd, &f.format, "output", "o", "Output format", append([]string{"text", "wide", "json", "yaml"}, moreFormats...)...)
	f.addStyle(cmd)
}

// addForCI adds the flags of a command whose findings can gate a pipeline.
func (f *outputFlags) addForCI(cmd *cobra.Command) {
	f.add(cmd, "sarif")
	f.addFailOn(cmd)
	cmd.Flags().StringVar(&f.baseline, "baseline", "", "A saved report, whose findings and unchecked items are left out")
	_ = cmd.MarkFlagFilename("baseline") // The flag exists.
}

// prepare reads the baseline, so that a wrong one fails before the work is done.
func (f *outputFlags) prepare() (err error) {
	if f.baseline != "" {
		f.known, err = readBaseline(f.baseline)
	}
	return err
}

// hideKnown applies the baseline, if there is one.
func (f *outputFlags) hideKnown(r *diagnose.Report) {
	if f.baseline != "" {
		applyBaseline(r, f.known)
	}
}

func (f *outputFlags) addStyle(cmd *cobra.Command) {
	addChoice(cmd, &f.color, "color", "", "When to use colour", "auto", "always", "never")
	cmd.Flags().BoolVar(&f.noHeaders, "no-headers", false, "Print no header rows")
	cmd.Flags().BoolVar(&f.allowPartial, "allow-partial", false, "Exit 0, not 3, when something could not be checked")
}

func (f *outputFlags) addFailOn(cmd *cobra.Command) {
	addChoice(cmd, &f.failOn, "fail-on", "", "Least severity that exits 1", "error", "warning", "never")
}

// terminalWidth returns 0 unless w is a terminal.
func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return max(width, 1)
		}
	}
	return 0
}

func (f *outputFlags) style(out io.Writer) render.Style {
	width := terminalWidth(out)
	auto := width > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return render.Style{Width: width, Wide: f.format == "wide", NoHeaders: f.noHeaders, Color: f.color == "always" || f.color == "auto" && auto}
}

// print writes the report, with text as its form for people, and returns the exit code as an error.
func (f *outputFlags) print(a *app, report *diagnose.Report, text render.Printer) error {
	out := a.Out
	report.Notes = append(report.Notes, a.notes...)
	clean := redact.All(report)
	var err error
	switch f.format {
	case "json":
		err = render.JSON(out, clean)
	case "sarif":
		err = render.SARIF(out, clean, version())
	case "rbac":
		err = render.Grants(out, clean)
	case "yaml":
		err = render.YAML(out, clean)
	default:
		err = text(out, clean, f.style(out))
	}
	if err != nil {
		return err
	}
	return f.exit(report)
}

func (f *outputFlags) exit(report *diagnose.Report) error {
	failing := map[string][]diagnose.Severity{"error": {diagnose.Error}, "warning": {diagnose.Error, diagnose.Warning}}[f.failOn]
	switch {
	case slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool { return slices.Contains(failing, f.Severity) }):
		return exitFindings
	case len(report.Unchecked) > 0 && !f.allowPartial:
		return exitUnchecked
	}
	return nil
}
