package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// versions counts the Secrets of a namespace by the apiVersion of their reference, and sums up their resourceVersions.
func versions(t *testing.T, c *lab.Cluster, ns string) (counts map[string]int, stored string) {
	counts = map[string]int{}
	for _, s := range lab.Must(c.Typed.CoreV1().Secrets(ns).List(t.Context(), metav1.ListOptions{}))(t).Items {
		counts[append(s.OwnerReferences, metav1.OwnerReference{})[0].APIVersion]++
		stored += s.ResourceVersion + " "
	}
	return counts, stored
}

func breakReferences(t *testing.T, c *lab.Cluster, ns string, count int) (owner *lab.Object) {
	owner = c.Create(t, lab.ConfigMap(c.Namespace(t, ns), "owner"))
	for i := range count {
		c.Create(t, secret(ns, fmt.Sprint("s", i), lab.Ref(owner, lab.APIVersion("v9"))))
	}
	return owner
}

// answer runs fix on a terminal, and does something while it waits for the answer.
func answer(t *testing.T, c *lab.Cluster, args string, meanwhile func(), reply string) string {
	cmd := c.Command(t, lab.Plugin(t), strings.Fields("fix --color never "+args)...)
	terminal := lab.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 80}))(t)
	var screen []byte
	for piece := make([]byte, 4096); !strings.Contains(string(screen), "[y/N]"); {
		screen = append(screen, piece[:lab.Must(terminal.Read(piece))(t)]...)
	}
	meanwhile()
	lab.Must(terminal.WriteString(reply + "\n"))(t)
	rest, _ := io.ReadAll(terminal) // A terminal ends with an error.
	_, _ = cmd.Wait(), terminal.Close()
	return string(screen) + string(rest)
}

// No garbage collector runs until the end, so that broken references stay as they are.
func TestFix(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	expect := func(t *testing.T, args string, exit int, phrases ...string) {
		t.Helper()
		r := c.Run(t, args)
		if lab.Says(t, r.Stdout+r.Stderr, phrases...); r.Exit != exit {
			t.Errorf("%s: exit %d, want %d: %s%s", args, r.Exit, exit, r.Stdout, r.Stderr)
		}
	}
	has := func(t *testing.T, ns, apiVersion string, want int) {
		t.Helper()
		if counts, _ := versions(t, c, ns); counts[apiVersion] != want {
			t.Errorf("the references are %v, want %d of %q", counts, want, apiVersion)
		}
	}

	t.Run("it writes only when it is told to", func(t *testing.T) {
		breakReferences(t, c, "asked", 2)
		_, before := versions(t, c, "asked")
		expect(t, "diagnose -n asked", 1, "kubectl owners fix --namespace=asked")
		expect(t, "fix -n asked", 2, "Secret/s0", "--yes")
		expect(t, "fix -n asked --dry-run", 0, "Nothing was changed: 2 accepted")
		expect(t, "fix -n asked --yes --undo-file absent/undo.json", 2, "the undo file cannot be written")
		lab.Says(t, answer(t, c, "-n asked", func() {}, ""), "Make 2 changes?", "nothing was changed")
		if _, after := versions(t, c, "asked"); after != before {
			t.Error("it wrote")
		}
		lab.Says(t, answer(t, c, "-n asked", func() {}, "y"), "2 applied", "kubectl owners fix --undo owners-undo-")
		has(t, "asked", "v1", 2)
	})

	t.Run("what changes after the plan is skipped", func(t *testing.T) {
		owner := breakReferences(t, c, "changed", 2)
		lab.Says(t, answer(t, c, "secret/s0 -n changed", func() { c.SetRefs(t, secret("changed", "s0"), lab.Ref(owner, lab.APIVersion("v8"))) }, "y"), "1 skipped", "it has changed")
		lab.Says(t, answer(t, c, "-n changed", func() { c.Delete(t, owner, background) }, "y"), "2 skipped", "its owner has changed")
		has(t, "changed", "v1", 0)
	})

	t.Run("killed halfway", func(t *testing.T) {
		const count = 300
		breakReferences(t, c, "killed", count)
		changes := lab.Must(c.Typed.CoreV1().Secrets("killed").Watch(t.Context(), metav1.ListOptions{}))(t)
		defer changes.Stop()
		cmd := c.Command(t, lab.Plugin(t), strings.Fields("fix -n killed --yes --undo-file killed.json")...)
		lab.Check(t, cmd.Start())
		for event := range changes.ResultChan() {
			if event.Object.(*corev1.Secret).OwnerReferences[0].APIVersion == "v1" {
				break
			}
		}
		_, _ = cmd.Process.Kill(), cmd.Wait() // It may just have ended.
		time.Sleep(500 * time.Millisecond)    // Its last requests are still on their way.
		if saved := string(lab.Must(os.ReadFile(filepath.Join(c.Dir, "killed.json")))(t)); strings.Contains(saved, "bmV2ZXIt") || strings.Count(saved, `"before"`) != count {
			t.Errorf("the undo file is wrong: %.300s", saved)
		}
		expect(t, "fix --undo killed.json --yes", 0, "applied")
		has(t, "killed", "v9", count)
		expect(t, "fix -n killed --yes --undo-file killed.json", 0, "300 applied")
		_, before := versions(t, c, "killed")
		expect(t, "fix -n killed --yes", 0, "There is nothing to fix.")
		if _, after := versions(t, c, "killed"); after != before {
			t.Error("the third run wrote")
		}
	})

	t.Run("a permission needs its rule", func(t *testing.T) {
		ns := c.Namespace(t, "grant")
		c.Create(t, lab.New("v1", "ServiceAccount", ns, "operator"))
		c.Create(t, secret(ns, "a", lab.Ref(c.Create(t, lab.ConfigMap(ns, "owner")))))
		c.Grant(t, "system:serviceaccount:grant:operator", "", lab.Rule("core", "secrets configmaps", "*"))
		const args = "fix secret/a -n grant --serviceaccount grant:operator --yes --undo-file grant.json"
		expect(t, args, 1, "add --rule finalizers-forbidden")
		expect(t, args+" --rule finalizers-forbidden", 0, "1 applied", "let ServiceAccount grant:operator update configmaps/finalizers")
		c.AwaitRBAC(t)
		c.Report(t, "diagnose secret/a -n grant --serviceaccount grant:operator").Expect(t, 0)
		out := c.Run(t, "fix --undo grant.json --yes -o json").Stdout
		lab.CheckSchema(t, out)
		var undone struct{ Fixes []struct{ Result string } }
		if lab.Check(t, json.Unmarshal([]byte(out), &undone)); fmt.Sprint(undone.Fixes) != "[{applied} {applied}]" {
			t.Errorf("the role and its binding: %s", out)
		}
	})

	t.Run("no level of logging prints a response", func(t *testing.T) {
		breakReferences(t, c, "verbose", 1)
		if r := c.Run(t, "fix -n verbose --dry-run -v=10"); !strings.Contains(r.Stderr, "PATCH") || strings.Contains(r.Stderr, "Response Body") {
			t.Error(r.Stderr)
		}
	})

	t.Run("a restored chain keeps its owners", func(t *testing.T) {
		ns := c.Namespace(t, "chain")
		chain := []*lab.Object{c.Create(t, lab.ConfigMap(ns, "top"))}
		for _, name := range []string{"c", "b", "a"} {
			chain = append(chain, c.Create(t, lab.ConfigMap(ns, name, lab.Ref(chain[len(chain)-1], lab.UID("before-the-restore")))))
		}
		lab.Says(t, answer(t, c, "-n chain", func() { c.SetRefs(t, lab.ConfigMap(ns, "c"), lab.Ref(chain[0], lab.UID("changed"))) }, "y"),
			"fix its reference to ConfigMap/b", "--undo will skip 3 objects", "3 skipped", "ConfigMap/c was not fixed")
		expect(t, "fix -n chain --yes --undo-file chain.json", 0, "3 applied")
		for i, o := range chain[1:] {
			if _, now := c.State(t, o); len(now.GetOwnerReferences()) != 1 || now.GetOwnerReferences()[0].UID != chain[i].GetUID() {
				t.Errorf("%s has %v", o.GetName(), now.GetOwnerReferences())
			}
		}
	})

	t.Run("an undo never gets an object deleted", func(t *testing.T) {
		ns := c.Namespace(t, "restored")
		old := c.Create(t, lab.ConfigMap(ns, "owner"))
		dependent := c.Create(t, secret(ns, "a", lab.Ref(old)))
		c.Delete(t, old, background)
		c.Create(t, lab.ConfigMap(ns, "owner"))
		expect(t, "fix secret/a -n restored --yes --undo-file restored.json", 0, "1 applied")
		expect(t, "fix --undo restored.json --yes", 1, "the garbage collector would delete it")
		c.StartControllers(t)
		c.Await(t, dependent, lab.Alive)
		has(t, "killed", "v1", 300)
	})
}
