package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// graphOf returns ConfigMaps o0 to o(n-1), each with blocking references to its owners.
func graphOf(n int, owners func(i int) []int) string {
	var b strings.Builder
	for i := range n {
		var refs []string
		for _, owner := range owners(i) {
			refs = append(refs, fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","name":"o%d","uid":"u%[1]d","blockOwnerDeletion":true}`, owner))
		}
		fmt.Fprintf(&b, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"o%d","uid":"u%[1]d","ownerReferences":[%s]}}`+"\n", i, strings.Join(refs, ","))
	}
	return b.String()
}

const latticeWidth = 10

var shapes = []struct {
	name   string
	size   int
	owners func(i int) []int
}{
	{"chain", 10000, func(i int) []int { return []int{i - 1}[:min(i, 1)] }},
	{"fan", 50000, func(i int) []int { return []int{0}[:min(i, 1)] }},
	// Each object is owned by the whole layer above, so paths multiply tenfold a layer.
	{"lattice", 5000, func(i int) (owners []int) {
		for owner := (i-1)/latticeWidth*latticeWidth - latticeWidth + 1; i > 0 && len(owners) < latticeWidth; owner++ {
			if owners = append(owners, max(owner, 0)); owner <= 0 {
				break
			}
		}
		return owners
	}},
}

var wholeGraphCommands = []string{"diagnose", "tree", "simulate delete --cascade foreground"}

type byteCount int

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

func outputSize(t testing.TB, command, input string) int {
	var size byteCount
	args := strings.Fields("kubectl-owners " + command + " cm/o0 --local -f - -o wide")
	if code := Run(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &size, ErrOut: io.Discard}); code != 0 {
		t.Fatalf("exit %d", code)
	}
	return int(size)
}

func TestOutputIsLinearInTheGraph(t *testing.T) {
	for _, shape := range shapes {
		for _, command := range wholeGraphCommands {
			small, large := outputSize(t, command, graphOf(200, shape.owners)), outputSize(t, command, graphOf(600, shape.owners))
			if large < 2*small || large > 4*small {
				t.Errorf("%s on a %s: %d bytes, and %d for three times the objects", command, shape.name, small, large)
			}
		}
	}
}

func BenchmarkShapes(b *testing.B) {
	for _, shape := range shapes {
		for _, command := range wholeGraphCommands {
			for _, n := range []int{shape.size / 10, shape.size} {
				b.Run(fmt.Sprintf("%s/%s/%d", shape.name, strings.Fields(command)[0], n), func(b *testing.B) {
					input, size := graphOf(n, shape.owners), 0
					for b.Loop() {
						size = outputSize(b, command, input)
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/object")
					b.ReportMetric(float64(size)/float64(n), "bytes-out/object")
				})
			}
		}
	}
}

// findings returns the report on input, which must have an error.
func findings(t *testing.T, input, format string) string {
	var out strings.Builder
	args := strings.Fields("kubectl-owners diagnose --local --assume-complete -f - -o " + format)
	if code := Run(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: io.Discard}); code != 1 {
		t.Fatalf("exit %d", code)
	}
	return out.String()
}

func TestFindingsOfOneCauseAreAFewRows(t *testing.T) {
	const n = 10000
	input := graphOf(n, func(i int) []int { return []int{n + i} })
	if text := findings(t, input, "text"); strings.Count(text, "\n") > 30 || !strings.Contains(text, "+9999") {
		t.Errorf("the text is not folded:\n%.3000s", text)
	}
	if got := strings.Count(findings(t, input, "json"), `"rule": "owner-missing"`); got != n {
		t.Errorf("the JSON has %d findings", got)
	}
}

func TestReportIsLinearInOneObjectsReferences(t *testing.T) {
	size := func(references int) int {
		input := graphOf(1, func(int) (owners []int) {
			for owner := range references {
				owners = append(owners, owner+1)
			}
			return owners
		})
		report := findings(t, input, "json")
		if got := strings.Count(report, `"rule": "owner-missing"`); got != references {
			t.Errorf("%d findings for %d references", got, references)
		}
		if text := findings(t, input, "text"); strings.Count(text, "\n") > 30 {
			t.Errorf("the text is not folded:\n%.3000s", text)
		}
		return len(report)
	}
	if small, large := size(200), size(600); large > 4*small {
		t.Errorf("%d bytes, and %d for three times the references", small, large)
	}
}
