package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/cli"
)

var (
	transcript = regexp.MustCompile("(?s)```console\n\\$ kubectl owners ([^\n]*)\n.*?```")
	// An age is the only thing in the output that changes from day to day.
	age = regexp.MustCompile(`terminating\s+for\s+\w+`)
	// A mention of a command, in prose or in an example.
	mention = regexp.MustCompile("(?:kubectl owners|cmd/kubectl-owners) ((?:diagnose|controllers|lint|watch|fix|rbac|tree|simulate|rules|mcp)[^`|#\n\\\\]*)")
	link    = regexp.MustCompile(`\]\(([^)#:]+)(?:#[^)]*)?\)`)
)

func run(t *testing.T, args string) (output string, code int) {
	var out strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &out}
	code = cli.Run(t.Context(), strings.Fields("kubectl-owners "+args), streams)
	return out.String(), code
}

func manual(t *testing.T) map[string]string {
	t.Chdir("../..")
	paths, _ := filepath.Glob("docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "contrib/skills/kubectl-owners/SKILL.md") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(page)
	}
	return pages
}

func TestTranscriptsInTheDocs(t *testing.T) {
	for path, page := range manual(t) {
		fresh := transcript.ReplaceAllStringFunc(page, func(block string) string {
			args := transcript.FindStringSubmatch(block)[1]
			command, most, isCut := strings.Cut(args, " | head -")
			output, code := run(t, command)
			if lines, err := strconv.Atoi(most); isCut && err == nil {
				output = strings.Join(strings.SplitAfter(output, "\n")[:lines], "")
			}
			if code == 2 {
				t.Errorf("%s: %s: %s", path, args, output)
			}
			return "```console\n$ kubectl owners " + args + "\n" + output + "```"
		})
		words := func(s string) []string { return strings.Fields(age.ReplaceAllString(s, "")) }
		if *update {
			if err := os.WriteFile(path, []byte(fresh), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(words(page), words(fresh)); diff != "" {
			t.Errorf("%s is out of date; run make generate:\n%s", path, diff)
		}
	}
}

// Commands that need a cluster must at least parse.
func TestCommandsAndLinksInTheDocsAndHelp(t *testing.T) {
	pages := manual(t)
	for _, command := range []string{"", "diagnose", "controllers", "lint", "watch", "fix", "rbac", "tree", "simulate", "simulate reconcile", "simulate delete", "rules", "mcp", "version"} {
		help, _ := run(t, command+" --help")
		_, pages["help "+command], _ = strings.Cut(help, "\nExamples:\n")
		checkWording(t.Errorf, help)
		if !strings.Contains(pages["help "+command], "kubectl owners "+command) || strings.Contains(help, "--tls-server-name") {
			t.Errorf("the help of %q needs an example, and no connection flags:\n%s", command, help)
		}
	}
	for path, page := range pages {
		if word := privateWords.FindString(page); word != "" {
			t.Errorf("%s says %q", path, word)
		}
		for _, m := range mention.FindAllStringSubmatch(page, -1) {
			if output, code := run(t, m[1]+" --help"); code != 0 {
				t.Errorf("%s: %s: %s", path, m[1], output)
			}
		}
		for _, m := range link.FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), m[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
