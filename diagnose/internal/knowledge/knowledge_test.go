package knowledge

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryEntryHasItsExamples(t *testing.T) {
	names, _ := files.ReadDir(".")
	for _, name := range names {
		entries := table(name.Name())()
		isOrdered := slices.Contains([]string{"errors.yaml", "tools.yaml", "triggers.yaml"}, name.Name())
		for _, e := range entries {
			t.Run(name.Name()+"/"+e.ID, func(t *testing.T) {
				if e.Source == "" || len(e.Examples) == 0 || len(e.CounterExamples) == 0 {
					t.Error("it needs a source, an example and a counter-example")
				}
				for _, example := range e.Examples {
					if !e.Match(example) || !e.MatchBytes([]byte(example)) {
						t.Errorf("it does not match %q", example)
					}
					if m, _ := first(entries, example); isOrdered && m.ID != e.ID {
						t.Errorf("%s comes first, and takes %q", m.ID, example)
					}
				}
				for _, example := range e.CounterExamples {
					if e.Match(example) {
						t.Errorf("it matches %q", example)
					}
				}
				for _, r := range e.Remedies {
					if !slices.Contains([]string{"safe", "deletes", "skips-cleanup"}, r.Risk) || strings.Contains(r.Steps, "DELETE") && r.Risk == "safe" {
						t.Errorf("the risk of %q is %q", r.Title, r.Risk)
					}
				}
			})
		}
	}
}

func TestTheCodeNamesEachConvention(t *testing.T) {
	source, err := os.ReadFile("conventions.go")
	if err != nil {
		t.Fatal(err)
	}
	var inCode, inData []string
	for _, m := range regexp.MustCompile(`named\(\w+, "([\w-]+)"\)`).FindAllSubmatch(source, -1) {
		inCode = append(inCode, string(m[1]))
	}
	for _, e := range slices.Concat(statusTable(), logTable(), fieldTable()) {
		inData = append(inData, e.ID)
	}
	if !slices.Equal(inCode, inData) {
		t.Errorf("the code has %v\nthe files have %v", inCode, inData)
	}
}

func TestGroupsAreFilledIn(t *testing.T) {
	m, _ := Error(`pods "a" is forbidden: exceeded quota: team, requested: pods=1`)
	if m.Meaning != "The ResourceQuota team has no room for it" || m.Remedies[0].Steps != "Raise the ResourceQuota team, or ask for less." {
		t.Errorf("%+v", m)
	}
}
