package lab

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

var plugin = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), "bin", "kubectl-owners")
	_, err := output("go", "build", "-C", Root(), "-o", path, "./cmd/kubectl-owners")
	return path, err
})

// Plugin returns the path of the plugin, built from this checkout.
func Plugin(t testing.TB) string {
	t.Helper()
	return Must(plugin())(t)
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Command returns a program that reaches this cluster, with its kubectl on the PATH.
func (c *Cluster) Command(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = c.Dir
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "HOME="+c.Dir,
		"PATH="+Must(binaries())(t)+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

// Finish runs cmd to its end.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// OnTerminal starts cmd on a terminal of 80 columns. screen waits for its end, and returns what it wrote.
func OnTerminal(t testing.TB, cmd *exec.Cmd) (screen func() string) {
	t.Helper()
	terminal := Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 80}))(t)
	return func() string {
		written, _ := io.ReadAll(terminal) // A terminal ends with an error.
		_, _ = cmd.Wait(), terminal.Close()
		return string(written)
	}
}

// Run runs the plugin with arguments separated by spaces.
func (c *Cluster) Run(t testing.TB, args string) Result {
	t.Helper()
	return Finish(t, c.Command(t, Plugin(t), strings.Fields(args)...))
}

// Sh runs a script that must succeed, and returns its output.
func (c *Cluster) Sh(t testing.TB, script string) string {
	t.Helper()
	r := Finish(t, c.Command(t, "sh", "-c", script))
	if r.Exit != 0 {
		t.Fatalf("%s\nexit %d: %s", script, r.Exit, r.Stderr)
	}
	return r.Stdout
}

// Report is the plugin's JSON and its exit code.
type Report struct {
	diagnose.Report
	Exit int
}

// Report runs the plugin with -o json. A diagnosis of the cluster alone is also saved, and must be the same when it is read back.
func (c *Cluster) Report(t testing.TB, args string) Report {
	t.Helper()
	if _, measured := t.(*testing.B); measured || c.Changing || !strings.HasPrefix(args, "diagnose") || readsFiles.MatchString(args) {
		return c.report(t, args, "")
	}
	file := c.path(rand.Text() + ".tar.gz")
	live, saved := c.report(t, args+" --save "+file, "Saved to"), c.report(t, args+" --local -f "+file, "This is the cluster as it was")
	ignored := cmp.Options{cmpopts.IgnoreFields(diagnose.Report{}, "Notes"), cmpopts.IgnoreFields(diagnose.ControllerStatus{}, "LogBytes")}
	if slices.ContainsFunc(live.Findings, func(f diagnose.Finding) bool { return f.Rule == "reconcile-loop" }) {
		// The object is written between two reads of one run, and the file has only the later.
		ignored = append(ignored, cmpopts.IgnoreFields(diagnose.Report{}, "Timeline"))
	}
	if diff := cmp.Diff(live, saved, ignored); diff != "" {
		t.Errorf("%s: the saved file gives another report (-live +saved):\n%s", args, diff)
	}
	return live
}

var readsFiles = regexp.MustCompile(` (-f|--local|--logs|--audit-log|--save)\b`)

// report allows only the expected notice on standard error.
func (c *Cluster) report(t testing.TB, args, notice string) Report {
	t.Helper()
	r := c.Run(t, args+" -o json")
	report := Report{Exit: r.Exit}
	if err := json.Unmarshal([]byte(r.Stdout), &report.Report); err != nil || !strings.HasPrefix(r.Stderr, notice) || notice == "" && r.Stderr != "" {
		t.Fatalf("%s: exit %d, %v: %s", args, r.Exit, err, r.Stderr)
	}
	CheckSchema(t, r.Stdout)
	return report
}

// Labels returns each finding as "rule Kind/name", with " (warning)" and the like after all but errors.
func (r Report) Labels() []string {
	var labels []string
	for _, f := range r.Findings {
		label := strings.TrimSpace(f.Rule + " " + f.Object.String())
		if f.Severity != diagnose.Error {
			label += fmt.Sprintf(" (%s)", f.Severity)
		}
		labels = append(labels, label)
	}
	return labels
}

// Expect checks the exit code and all findings, and stops the test if they differ.
func (r Report) Expect(t testing.TB, exit int, labels ...string) Report {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(labels)), slices.Sorted(slices.Values(r.Labels()))); diff != "" || r.Exit != exit {
		t.Fatalf("exit %d, want %d; findings (-want +got):\n%s\n%+v\nunchecked: %v", r.Exit, exit, diff, r.Findings, r.Unchecked)
	}
	return r
}

// Says checks that text holds each phrase, however it was wrapped.
func Says(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}
