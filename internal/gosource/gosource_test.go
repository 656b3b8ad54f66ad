package gosource

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// prelude stands before each source in testdata. Line numbers start after it.
const prelude = `package main; import (appsv1 "k8s.io/api/apps/v1"; corev1 "k8s.io/api/core/v1"; rbacv1 "k8s.io/api/rbac/v1"; ` +
	`metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"; "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"; "k8s.io/apimachinery/pkg/runtime/schema"; ` +
	`"k8s.io/client-go/kubernetes"; "k8s.io/client-go/rest"; ctrl "sigs.k8s.io/controller-runtime"; "sigs.k8s.io/controller-runtime/pkg/client"; ` +
	`"sigs.k8s.io/controller-runtime/pkg/controller"; "sigs.k8s.io/controller-runtime/pkg/handler"; "sigs.k8s.io/controller-runtime/pkg/source"; "example.org/lib"); `

func read(t *testing.T, source string) *Program {
	t.Helper()
	p, err := project.Open(fstest.MapFS{"main.go": {Data: []byte(prelude + source)}}, ".")
	if err != nil {
		t.Fatal(err)
	}
	return Read(p, Hints{})
}

func name(k *Kind) string {
	if k == nil {
		return "?"
	}
	return k.Kind
}

// facts lists what was read, one fact to a line.
func facts(p *Program) (lines []string) {
	mark := func(word string, holds bool) string { return map[bool]string{true: " " + word}[holds] }
	for _, c := range p.Controllers {
		lines = append(lines, fmt.Sprint("controller ", c.Watches, mark("open", c.Open)))
	}
	for _, r := range p.References {
		lines = append(lines, fmt.Sprint("reference ", name(r.Owner), " to ", name(r.Dependent),
			mark("blocks", r.Blocks == Yes), mark("guarded", r.Guarded), mark("guessed", r.Guessed), mark("emptied", r.Emptied != nil)))
	}
	for _, c := range p.Calls {
		lines = append(lines, fmt.Sprint(c.Verb, " ", name(c.Kind), mark(c.Subresource, c.Subresource != ""), mark("cached", c.Cached)))
	}
	for _, gap := range p.Gaps {
		lines = append(lines, fmt.Sprintf("line %d: %s", gap.Line, gap.Reason))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// samples returns the files of testdata. Each has a source, a line "WANT", and its facts.
func samples(t *testing.T) []txtar.File {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "forms.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func TestForms(t *testing.T) {
	for _, file := range samples(t) {
		t.Run(file.Name, func(t *testing.T) {
			source, want, _ := strings.Cut(string(file.Data), "WANT\n")
			if diff := cmp.Diff(strings.Split(strings.TrimSpace(want), "\n"), facts(read(t, source))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// Source that parses need not compile. Reading it must still end, and give the same facts each time.
func TestSourceThatDoesNotCompile(t *testing.T) {
	random, word := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`[A-Za-z]\w*`)
	for _, file := range samples(t) {
		source, _, _ := strings.Cut(string(file.Data), "WANT\n")
		words := append(word.FindAllString(source, -1), "nil", "_")
		for range 150 {
			mixed := word.ReplaceAllStringFunc(source, func(old string) string {
				if random.IntN(25) == 0 {
					return words[random.IntN(len(words))]
				}
				return old
			})
			if diff := cmp.Diff(facts(read(t, mixed)), facts(read(t, mixed))); diff != "" {
				t.Fatalf("two readings differ:\n%s\n%s", diff, mixed)
			}
		}
	}
}
