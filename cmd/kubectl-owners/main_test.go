package main

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

var update = flag.Bool("update", false, "rewrite the expected output in scripts and docs")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kubectl-owners": main})
}

// TestScripts runs testdata/*.txtar. None of them has a cluster.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// TestCatalogue holds that every rule has a page, and a script in which it fires.
func TestCatalogue(t *testing.T) {
	for _, rule := range diagnose.Rules() {
		script, err := os.ReadFile("testdata/rules/" + rule.ID + ".txtar")
		if err != nil || !regexp.MustCompile(`(?m)^reports \d '[^']*\b`+rule.ID+`[ ';]`).Match(script) {
			t.Errorf("no script shows %s: %v", rule.ID, err)
		}
		page, code := run(t, "rules "+rule.ID)
		if checkWording(t.Errorf, page); code != 0 {
			t.Errorf("%s has no page: %s", rule.ID, page)
		}
	}
	runScripts(t, "testdata/rules")
}

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		ContinueOnError: true,
		Dir:             dir,
		UpdateScripts:   *update,
		Setup: func(env *testscript.Env) error {
			root, err := filepath.Abs("../..")
			env.Setenv("ROOT", root)
			env.Setenv("DATA", filepath.Join(root, "cmd/kubectl-owners/testdata"))
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "reports": reports, "says": says, "operator": operator, "replace": replace},
	})
}

// operator is the script command that writes the files of a correct operator, over any earlier copy.
func operator(ts *testscript.TestScript, _ bool, _ []string) {
	archive, err := txtar.ParseFile(filepath.Join(ts.Getenv("DATA"), "operator", "source.txtar"))
	ts.Check(err)
	for _, file := range archive.Files {
		name := ts.MkAbs(file.Name)
		ts.Check(errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, file.Data, 0o644)))
	}
}

// replace is "replace FILE OLD NEW". OLD must be there, and \n in NEW is a new line.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	content := ts.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		ts.Fatalf("%s does not have %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(content, args[1], strings.ReplaceAll(args[2], `\n`, "\n"))), 0o644))
}

// exits is the script command "exits CODE ARG...": the plugin must end with that code, and its text must read plainly.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("kubectl-owners", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
	if !slices.Contains(args, "-o") && !slices.Contains(args, "--color") {
		checkWording(ts.Fatalf, ts.ReadFile("stdout"))
	}
}

// reports is "reports CODE 'RULE Kind/name; RULE Kind/name (warning)' ARG...", which lists every
// finding. It leaves the text form on standard output.
func reports(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, false, slices.Concat(args[:1], args[2:], []string{"-o", "json"}))
	var report diagnose.Report
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &report))
	var labels []string
	for _, f := range report.Findings {
		labels = append(labels, strings.TrimSuffix(strings.TrimSpace(f.Rule+" "+f.Object.String())+" ("+string(f.Severity)+")", " (error)"))
	}
	if got := strings.Join(labels, "; "); got != args[1] {
		ts.Fatalf("the findings are %q, want %q", got, args[1])
	}
	exits(ts, false, slices.Concat(args[:1], args[2:]))
}

// says is "says PHRASE...": standard output has each phrase, however it was wrapped.
func says(ts *testscript.TestScript, negated bool, phrases []string) {
	output := strings.Join(strings.Fields(ts.ReadFile("stdout")), " ")
	for _, phrase := range phrases {
		if strings.Contains(output, phrase) == negated {
			ts.Fatalf("has %q: %t", phrase, negated)
		}
	}
}

var (
	// privateWords are those that the Kubernetes documentation does not use for these things.
	privateWords = regexp.MustCompile(`(?i)\b(mend(s|ed)?|made\s+again|frozen|freezes?|wakes?|woken|dead|short\s+cut|the\s+collector|is\s+gone|claims?)\b`)
	// bindingEvent is how a quoted Event of Kubernetes starts. It has one of those words.
	bindingEvent = regexp.MustCompile(`“no\s+persistent\s+volumes\s+available\s+for\s+this\s+claim`)
	// commandLine matches what must paste as one line.
	commandLine = regexp.MustCompile(`^ {12,}(kubectl |printf |// \+kubebuilder)|^  kubectl owners fix`)
)

func checkWording(fail func(string, ...any), output string) {
	for line := range strings.SplitSeq(output, "\n") {
		if utf8.RuneCountInString(line) > 80 && !commandLine.MatchString(line) {
			fail("wider than 80 columns: %s", line)
		}
	}
	if word := privateWords.FindString(bindingEvent.ReplaceAllString(output, "")); word != "" {
		fail("it says %q:\n%s", word, output)
	}
}
