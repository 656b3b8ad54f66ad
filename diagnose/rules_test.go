package diagnose

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md")

func TestEveryRuleIsExplained(t *testing.T) {
	code, err := os.ReadFile("internal/analysis/rules.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared, explained []string
	for _, m := range regexp.MustCompile(`(?m)^\t\w+ +Rule = "([a-z-]+)"$`).FindAllSubmatch(code, -1) {
		declared = append(declared, string(m[1]))
	}
	for _, r := range Rules() {
		explained = append(explained, r.ID)
		if !slices.Contains([]Severity{Error, Warning, Info}, r.Severity) || !strings.HasSuffix(r.Summary, ".") || r.Doc == "" {
			t.Errorf("%s needs a severity, a sentence and an explanation: %+v", r.ID, r)
		}
	}
	slices.Sort(declared)
	slices.Sort(explained)
	if diff := cmp.Diff(declared, explained); diff != "" {
		t.Errorf("rules.go and rules.md differ (-declared +explained):\n%s", diff)
	}
}

func TestRulesPage(t *testing.T) {
	page := "<!-- Generated from diagnose/internal/analysis/rules.md by `make generate`. -->\n# Rules\n\n" +
		"`kubectl owners rules [ID]` prints the same text, and `--ignore ID` leaves a rule out.\n" +
		"A reference gets the one rule that names its cause.\n\n| Rule | Severity | When |\n|---|---|---|\n"
	for _, r := range Rules() {
		page += fmt.Sprintf("| [`%s`](#%[1]s) | %s | %s |\n", r.ID, r.Severity, r.Summary)
	}
	for _, r := range Rules() {
		page += fmt.Sprintf("\n## %s\n\n%s\n\n%s\n", r.ID, r.Summary, r.Doc)
	}
	const path = "../docs/rules.md"
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != page {
		t.Errorf("%s is out of date; run make generate (%v)", path, err)
	}
}
