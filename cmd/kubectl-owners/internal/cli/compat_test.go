package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/apply"
	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/tree"
	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

const compatDir = "../../../../compat"

var record = flag.String("record", "", "record the surface as this release")

// released returns the files that match pattern in the folder of any release.
func released(t *testing.T, pattern string) []string {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(compatDir, "v*", pattern))
	if len(names) == 0 {
		t.Fatalf("no release has %s", pattern)
	}
	return names
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// surface returns a line for each thing that a program can rely on. Adding a line breaks nobody.
func surface() []string {
	lines := commandSurface(newRoot(&app{config: genericclioptions.NewConfigFlags(true), inputs: map[*cobra.Command]*inputFlags{}}))
	for _, rule := range diagnose.Rules() {
		lines = append(lines, "rule "+rule.ID)
	}
	lines = append(lines, jsonSurface("report", reflect.TypeFor[diagnose.Report]())...)
	lines = append(lines, jsonSurface("rules[]", reflect.TypeFor[diagnose.Rule]())...)
	lines = append(lines, jsonSurface("fix.fixes[]", reflect.TypeFor[apply.Step]())...)
	return append(lines, jsonSurface("tree", reflect.TypeFor[tree.Tree]())...)
}

func commandSurface(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{"command " + path}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("flag %s --%s %s default=%q", path, f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("flag %s --%s is -%s", path, f.Name, f.Shorthand))
		}
		if c, ok := f.Value.(choice); ok {
			for _, word := range c.allowed {
				lines = append(lines, fmt.Sprintf("flag %s --%s takes %s", path, f.Name, word))
			}
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandSurface(sub)...)
	}
	return lines
}

func jsonSurface(path string, t reflect.Type) []string {
	switch {
	case t.Kind() == reflect.Pointer:
		return jsonSurface(path, t.Elem())
	case t.Kind() == reflect.Slice:
		return jsonSurface(path+"[]", t.Elem())
	case t.Kind() != reflect.Struct || t.PkgPath() == "time":
		return []string{fmt.Sprintf("json %s %s", path, t.Kind())}
	}
	var lines []string
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" {
			continue
		}
		if options == "" {
			lines = append(lines, fmt.Sprintf("json %s.%s is always there", path, name))
		}
		lines = append(lines, jsonSurface(path+"."+name, field.Type)...)
	}
	return lines
}

func TestCompatSurface(t *testing.T) {
	now := surface()
	if *record != "" {
		if err := os.WriteFile(filepath.Join(compatDir, *record, "surface.txt"), []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range released(t, "surface.txt") {
		for line := range strings.Lines(readFile(t, name)) {
			if line = strings.TrimSpace(line); !slices.Contains(now, line) {
				t.Errorf("%s no longer holds: %s", name, line)
			}
		}
	}
}

// Each line of runs.txt is "EXIT ARGUMENTS [=> POINTER=JSON ...]", run in the folder inputs.
func TestCompatRuns(t *testing.T) {
	for _, name := range released(t, "runs.txt") {
		t.Run(filepath.Base(filepath.Dir(name)), func(t *testing.T) {
			runs := readFile(t, name)
			t.Chdir(filepath.Join(filepath.Dir(name), "inputs"))
			t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
			for line := range strings.Lines(runs) {
				command, values, _ := strings.Cut(line, "=>")
				exit, args, _ := strings.Cut(command, " ")
				var out, notices strings.Builder
				code := Run(t.Context(), strings.Fields("kubectl-owners "+args), genericiooptions.IOStreams{Out: &out, ErrOut: &notices})
				if strconv.Itoa(code) != exit {
					t.Errorf("%s: exit %d, want %s:\n%s%s", args, code, exit, &out, &notices)
				}
				got := leaves(out.String())
				for want := range strings.FieldsSeq(values) {
					if pointer, value, _ := strings.Cut(want, "="); got[pointer] != value {
						t.Errorf("%s: %s is %q, want %q", args, pointer, got[pointer], value)
					}
				}
			}
		})
	}
}

// leaves returns the scalars of a JSON document by pointer.
func leaves(document string) map[string]string {
	found := map[string]string{}
	in := jsontext.NewDecoder(strings.NewReader(document))
	for token, err := in.ReadToken(); err == nil; token, err = in.ReadToken() {
		// A member's name has the pointer of its value, which then replaces it.
		if !strings.ContainsRune("{}[]", rune(token.Kind())) {
			found[string(in.StackPointer())] = token.String()
		}
	}
	return found
}

func TestCompatSavedReportsOpenWhole(t *testing.T) {
	for _, name := range released(t, "reports/*.json") {
		saved := readFile(t, name)
		var report diagnose.Report
		if err := json.Unmarshal([]byte(saved), &report, json.RejectUnknownMembers(true)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		again, err := json.Marshal(report)
		if err != nil {
			t.Fatal(err)
		}
		kept := leaves(string(again))
		for pointer, value := range leaves(saved) {
			if kept[pointer] != value {
				t.Errorf("%s: %s was %q, and is read as %q", name, pointer, value, kept[pointer])
			}
		}
	}
}
