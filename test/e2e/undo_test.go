package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// No garbage collector runs, so that broken references stay as they are.
func TestTheWayBackIsReliable(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	fixed := func(t *testing.T, ns string) int {
		counts, _ := versions(t, c, ns)
		return counts["v1"]
	}
	onPatch := func(t *testing.T, fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)) string {
		return through(t, c, "/secrets/s0", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if r.Method == http.MethodPatch {
				fault(w, r, pass)
			} else {
				pass.ServeHTTP(w, r)
			}
		})
	}

	t.Run("runs share a file", func(t *testing.T) {
		const runs = 6
		breakReferences(t, c, "shared", runs)
		var group sync.WaitGroup
		for i := range runs {
			group.Go(func() { c.Run(t, fmt.Sprintf("fix secret/s%d -n shared --yes --undo-file shared.json", i)) })
		}
		group.Wait()
		if count := fixed(t, "shared"); count != runs {
			t.Fatalf("%d were fixed", count)
		}
		if r := c.Run(t, "fix --undo shared.json --yes"); r.Exit != 0 || fixed(t, "shared") != 0 {
			t.Errorf("not all were taken back: %+v", r)
		}
	})

	t.Run("another cluster refuses the file", func(t *testing.T) {
		breakReferences(t, c, "staging", 1)
		c.Run(t, "fix -n staging --yes --undo-file staging.json")
		r := lab.Start(t, lab.Options{}).Run(t, "fix --yes --undo "+filepath.Join(c.Dir, "staging.json"))
		if lab.Says(t, r.Stderr, "another cluster"); r.Exit != 2 {
			t.Errorf("%+v", r)
		}
	})

	t.Run("a file past the limit is refused", func(t *testing.T) {
		path := c.Write(t, "large.json", "")
		lab.Check(t, os.Truncate(path, 257<<20))
		lab.Says(t, c.Run(t, "fix --yes --undo "+path).Stderr, "256 MiB")
	})

	t.Run("the answer is lost", func(t *testing.T) {
		breakReferences(t, c, "lost", 1)
		r := c.Run(t, "fix -n lost --yes"+onPatch(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			pass.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "staged", http.StatusGatewayTimeout)
		}))
		if lab.Says(t, r.Stdout, "1 applied", "--undo"); r.Exit != 0 || fixed(t, "lost") != 1 {
			t.Errorf("%+v", r)
		}
	})

	t.Run("a write is retried", func(t *testing.T) {
		breakReferences(t, c, "retried", 1)
		var tries atomic.Int32
		r := c.Run(t, "fix -n retried --yes"+onPatch(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if tries.Add(1) == 1 {
				http.Error(w, "staged", http.StatusServiceUnavailable)
			} else {
				pass.ServeHTTP(w, r)
			}
		}))
		if r.Exit != 0 || fixed(t, "retried") != 1 {
			t.Errorf("%+v", r)
		}
	})

	t.Run("no answer comes", func(t *testing.T) {
		breakReferences(t, c, "silent", 1)
		r := c.Run(t, "fix -n silent --yes --request-timeout 2s"+onPatch(t, func(http.ResponseWriter, *http.Request, http.Handler) { <-t.Context().Done() }))
		if lab.Says(t, r.Stdout, "unknown", "--undo"); r.Exit != 1 || strings.Contains(r.Stdout, "Nothing was changed") {
			t.Errorf("%+v", r)
		}
	})
}
