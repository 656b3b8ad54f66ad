package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func drawn(nodes int, links []link) string {
	var b strings.Builder
	for _, branch := range forest(nodes, links) {
		b.WriteString(strings.TrimRight(fmt.Sprintf("%s%d %s", branch.indent, branch.node, branch.note), " ") + "\n")
	}
	return b.String()
}

func TestForestDrawsEachNodeOnce(t *testing.T) {
	got := drawn(7, []link{{0, 1}, {0, 2}, {1, 3}, {2, 3}, {5, 4}, {5, 6}, {6, 5}})
	want := `0
├─1
│   └─3
└─2
    └─3 shared, see above
5
├─4
└─6
    └─5 cycle
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestForestOfAChainIsLinear(t *testing.T) {
	const length = 10000
	links := make([]link, length-1)
	for i := range links {
		links[i] = link{i, i + 1}
	}
	if got := drawn(length, links); len(got) > 100*length || !strings.HasSuffix(got, "└─9999\n") {
		t.Errorf("%d bytes, ending in %q", len(got), got[len(got)-100:])
	}
}
