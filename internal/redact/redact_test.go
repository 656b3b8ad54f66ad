package redact_test

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-owners/kubectl-owners/internal/redact"
)

var marked = regexp.MustCompile(`(?s)«(.*?)»`)

// examples returns the lines of the table, with their marks.
func examples(t testing.TB) (lines []string) {
	t.Helper()
	table, err := os.ReadFile("testdata/examples.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(string(table), "\n") {
		if line != "" && line[0] != '#' {
			lines = append(lines, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return lines
}

func TestExamples(t *testing.T) {
	for _, example := range examples(t) {
		message, want := marked.ReplaceAllString(example, "$1"), marked.ReplaceAllString(example, redact.Mask)
		if got := redact.String(message); got != want {
			t.Errorf("\n got %q\nwant %q", got, want)
		}
		if again := redact.String(want); again != want {
			t.Errorf("a second pass changes %q to %q", want, again)
		}
	}
}

// A message is often quoted inside another, and that again in a log.
func TestExamplesInsideOtherMessages(t *testing.T) {
	for _, example := range examples(t) {
		message := marked.ReplaceAllString(example, "$1")
		for depth := range 2 {
			message = "call failed: " + strconv.Quote(message)
			got := redact.String(message)
			for _, m := range marked.FindAllStringSubmatch(example, -1) {
				if strings.Count(got, m[1]) > strings.Count(marked.ReplaceAllString(example, ""), m[1]) {
					t.Errorf("at depth %d, %q is left in %s", depth+1, m[1], got)
				}
			}
		}
	}
}

func TestALongMessageIsRedactedBeforeItIsShortened(t *testing.T) {
	message := strings.Repeat("a ", 200) + "password=" + strings.Repeat("Z", 300) + " refused"
	if got := redact.Message(message).Quoted(); strings.Contains(got, "Z") || !strings.HasSuffix(got, "refused”") {
		t.Error(got)
	}
}

func TestAllReachesEveryString(t *testing.T) {
	type inner struct {
		Said    string
		Command string `redact:"-"`
	}
	type outer struct {
		List   []inner
		Next   *inner
		Labels map[string]string
	}
	const said, clean = "password=madeup", "password=***"
	got := outer{[]inner{{said, said}}, &inner{Said: said}, map[string]string{"db-password": "madeup", "app": "web"}}
	want := outer{[]inner{{clean, said}}, &inner{Said: clean}, map[string]string{"db-password": "***", "app": "web"}}
	if diff := cmp.Diff(&want, redact.All(&got).Value()); diff != "" {
		t.Error(diff)
	}
}

func FuzzString(f *testing.F) {
	for _, example := range examples(f) {
		f.Add(marked.ReplaceAllString(example, "$1"))
	}
	f.Fuzz(func(t *testing.T, message string) {
		if got := redact.String(message); got != message && !strings.Contains(got, redact.Mask) {
			t.Errorf("%q became %q with no mask", message, got)
		}
	})
}

func BenchmarkString(b *testing.B) {
	for name, piece := range map[string]string{
		"prose": "its owner Deployment/web does not exist. ", "names": `password:[secret="a token data: `, "urls": "a://b:c",
	} {
		b.Run(name, func(b *testing.B) {
			message := strings.Repeat(piece, 1<<20/len(piece))
			b.SetBytes(int64(len(message)))
			for b.Loop() {
				redact.String(message)
			}
		})
	}
}
