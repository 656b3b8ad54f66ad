package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// watcher is the plugin while it watches.
type watcher struct {
	cmd  *exec.Cmd
	mu   sync.Mutex
	text strings.Builder
	done chan struct{}
}

// startWatch returns when the watches are open.
func startWatch(t *testing.T, c *lab.Cluster, args string) *watcher {
	w := &watcher{cmd: c.Command(t, lab.Plugin(t), strings.Fields("watch "+args)...), done: make(chan struct{})}
	out := bufio.NewReader(lab.Must(w.cmd.StdoutPipe())(t))
	w.cmd.Stderr = w.cmd.Stdout
	lab.Check(t, w.cmd.Start())
	lab.Says(t, lab.Must(out.ReadString('\n'))(t), "Watching")
	go func() {
		defer close(w.done)
		_, _ = io.Copy(w, out) // It ends with the program.
	}()
	return w
}

func (w *watcher) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *watcher) said() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(strings.Fields(w.text.String()), " ")
}

func (w *watcher) await(t *testing.T, phrase string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if !strings.Contains(w.said(), phrase) {
			return fmt.Errorf("no %q in: %s", phrase, w.said())
		}
		return nil
	})
}

// interrupt presses Ctrl-C, and returns all that was printed.
func (w *watcher) interrupt(t *testing.T, exit int) string {
	t.Helper()
	lab.Check(t, w.cmd.Process.Signal(os.Interrupt))
	<-w.done
	if _ = w.cmd.Wait(); w.cmd.ProcessState.ExitCode() != exit {
		t.Errorf("exit %d, want %d: %s", w.cmd.ProcessState.ExitCode(), exit, w.said())
	}
	return w.said()
}

const secretData = "never-print-this"

func secret(namespace, name string, refs ...metav1.OwnerReference) *lab.Object {
	return lab.With(lab.New("v1", "Secret", namespace, name, refs...), "stringData: {key: "+secretData+"}")
}

// account returns the client of a ServiceAccount that may do anything to ConfigMaps and Secrets.
func account(t *testing.T, c *lab.Cluster, namespace, name string) client.Client {
	user := "system:serviceaccount:" + namespace + ":" + name
	c.Grant(t, user, namespace, lab.Rule("core", "configmaps secrets", "*"))
	return client.WithFieldOwner(c.As(t, user), name)
}

// keepWriting sets data.level ten times a second, until the returned function is called.
func keepWriting(t *testing.T, as client.Client, o *lab.Object, value func() string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err := as.Patch(ctx, o.DeepCopy(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"level":%q}}`, value()))); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	return func() { cancel(); writer.Wait() }
}

// fromAudit diagnoses with the cluster and without it, which must agree.
func fromAudit(t *testing.T, c *lab.Cluster, args string, exit int, label string) diagnose.Finding {
	t.Helper()
	args += " --ignore no-owner --audit-log " + c.SaveAuditLog(t)
	c.Report(t, "diagnose "+args).Expect(t, exit, label)
	r := c.Report(t, "diagnose --local "+args).Expect(t, exit, label)
	if all := string(lab.Must(json.Marshal(r))(t)); strings.Contains(all, secretData) || strings.Contains(all, "bmV2ZXIt") {
		t.Errorf("the report has Secret data: %s", all)
	}
	return r.Findings[0]
}

func TestHistory(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Audit: true})
	c.StartControllers(t)

	t.Run("a restore with an old UID", func(t *testing.T) {
		ns := c.Namespace(t, "restore")
		old := c.Create(t, lab.ConfigMap(ns, "release"))
		c.Delete(t, old, metav1.DeletePropagationBackground)
		c.Create(t, lab.ConfigMap(ns, "release"))
		w := startWatch(t, c, "secret/tls -n "+ns)
		c.Create(t, secret(ns, "tls", lab.Ref(old)))
		w.await(t, "The garbage collector deleted Secret/tls")
		lab.Says(t, w.interrupt(t, 1), "recreated with a new UID", "did not exist when the watch began")
		lab.Says(t, fromAudit(t, c, "secret/tls -n "+ns, 1, "object-deleted Secret/tls").Message, "recreated with a new UID")
	})

	t.Run("an ordinary cascade, with a successor of the owner", func(t *testing.T) {
		for _, ns := range []string{c.Namespace(t, "cascade"), c.Namespace(t, "metadata")} {
			owner := c.Create(t, lab.ConfigMap(ns, "shop"))
			dependent := c.Create(t, secret(ns, "shop-login", lab.Ref(owner)))
			all, secrets := startWatch(t, c, "-n "+ns), startWatch(t, c, "secrets -n "+ns)
			time.Sleep(time.Second) // Creation times are whole seconds.
			lab.Check(t, account(t, c, ns, "pruner").Delete(t.Context(), owner))
			c.Create(t, lab.ConfigMap(ns, "shop"))
			c.Await(t, dependent, lab.Gone)
			lab.Says(t, all.interrupt(t, 0), "No problems found")
			lab.Says(t, secrets.interrupt(t, 0), "No problems found")
			f := fromAudit(t, c, "secret/shop-login -n "+ns, map[string]int{"metadata": 3}[ns], "object-deleted Secret/shop-login (info)")
			lab.Says(t, f.Message, ns+":pruner", "ConfigMap/shop", map[string]string{"metadata": "probably", "cascade": "its owner"}[ns])
		}
	})

	t.Run("an orphaning", func(t *testing.T) {
		ns := c.Namespace(t, "orphan")
		owner := c.Create(t, lab.ConfigMap(ns, "job"))
		c.Create(t, secret(ns, "login", lab.Ref(owner)))
		c.Delete(t, owner, metav1.DeletePropagationOrphan)
		c.Await(t, owner, lab.Gone)
		lab.Says(t, fromAudit(t, c, "secret/login -n "+ns, 0, "orphaned Secret/login (warning)").Message, "ConfigMap/job", "Orphan policy")
	})

	t.Run("a loop", func(t *testing.T) {
		ns := c.Namespace(t, "loop")
		o := c.Create(t, lab.With(lab.ConfigMap(ns, "a"), "data: {level: info}"))
		if !c.AtLeast("1.22") { // A manager's time may not advance while its set of fields stays the same, so it must start later.
			time.Sleep(time.Second)
		}
		stop := keepWriting(t, account(t, c, ns, "stamper"), o, func() string { return time.Now().String() })
		w := startWatch(t, c, "-n "+ns)
		w.await(t, `"stamper" wrote it`)
		if c.AtLeast("1.22") { // Only that time shows when a past write was.
			looked := c.Report(t, "diagnose cm/a --ignore no-owner -n "+ns).Expect(t, 1, "reconcile-loop ConfigMap/a")
			lab.Says(t, looked.Findings[0].Message+looked.Findings[0].SeenIn, "changed data.level", "the API server's history")
		}
		stop()
		lab.Says(t, w.interrupt(t, 1), "changed data.level")
		lab.Says(t, fromAudit(t, c, "cm/a -n "+ns, 1, "reconcile-loop ConfigMap/a").Message, "loop:stamper", "data.level")
	})

	t.Run("a conflict over a Secret", func(t *testing.T) {
		ns := c.Namespace(t, "conflict")
		o := c.Create(t, secret(ns, "a"))
		stopOne := keepWriting(t, account(t, c, ns, "one"), o, func() string { return "b25l" })
		stopOther := keepWriting(t, account(t, c, ns, "other"), o, func() string { return "dHdv" })
		var stream lab.Result
		requests := c.Requests(t, func() { stream = c.Run(t, "watch secrets --for 2s -o jsonl -n "+ns) })
		stopOne()
		stopOther()
		var first diagnose.Finding
		lab.Check(t, json.Unmarshal([]byte(strings.Split(stream.Stdout, "\n")[0]), &first))
		lab.Says(t, first.Rule+" "+first.Message, `writers-conflict the field managers "one" and "other" changed data.level in turn`)
		for _, r := range requests {
			if r.ObjectRef.Resource == "secrets" && r.Verb == "get" || stream.Exit != 1 {
				t.Errorf("exit %d after %s %s", stream.Exit, r.Verb, r.RequestURI)
			}
		}
		lab.Says(t, fromAudit(t, c, "secret/a -n "+ns, 1, "writers-conflict Secret/a").Message, "conflict:one", "conflict:other", "data.level")
	})

	t.Run("a write that the controller undoes", func(t *testing.T) {
		ns := c.Namespace(t, "undone")
		controller := account(t, c, ns, "controller")
		o := lab.With(lab.ConfigMap(ns, "a", lab.Ref(c.Create(t, lab.ConfigMap(ns, "owner")), lab.Controller, lab.NotBlocking)), "data: {level: info}")
		lab.Check(t, controller.Create(t.Context(), o))
		w := startWatch(t, c, "cm/owner -n "+ns)
		c.Sh(t, `kubectl patch cm a -p '{"data":{"extra":"x"}}' -n `+ns)
		o.SetResourceVersion("")
		o.SetManagedFields(nil)
		lab.Check(t, controller.Update(t.Context(), o))
		w.await(t, "A change to ConfigMap/a was undone at once")
		lab.Says(t, w.interrupt(t, 0), "data.extra")
	})

	t.Run("a refused write", func(t *testing.T) {
		ns := c.Namespace(t, "refused")
		owner := c.Create(t, lab.New("v1", "ServiceAccount", ns, "owner"))
		if account(t, c, ns, "operator").Create(t.Context(), secret(ns, "a", lab.Ref(owner))) == nil {
			t.Fatal("admission allowed the blocking reference")
		}
		if !c.AtLeast("1.22") { // 1.21 records no message with a refusal.
			lab.Says(t, fromAudit(t, c, "secret/a -n "+ns, 1, "write-forbidden Secret/a").Message, "The log does not record why")
			return
		}
		lab.Says(t, fromAudit(t, c, "secret/a -n "+ns, 1, "finalizers-forbidden Secret/a").Message, "refused:operator may not update serviceaccounts/finalizers")
	})

	t.Run("a stale UID of a cluster-scoped owner", func(t *testing.T) {
		ns := c.Namespace(t, "stale")
		owner := c.Create(t, lab.New("rbac.authorization.k8s.io/v1", "ClusterRole", "", "tenant"))
		w := startWatch(t, c, "-n "+ns)
		c.Create(t, secret(ns, "tls", lab.Ref(owner, lab.UID("old"))))
		w.await(t, "The garbage collector deleted Secret/tls")
		lab.Says(t, w.interrupt(t, 1), "ClusterRole/tenant", "recreated with a new UID")
	})

	t.Run("a lost label is no deletion", func(t *testing.T) {
		ns := c.Namespace(t, "label")
		c.Create(t, lab.ConfigMap(ns, "a"))
		w := startWatch(t, c, "cm -l app=web -n "+ns)
		for range 6 {
			c.Sh(t, "kubectl label cm a app=web -n "+ns+" && kubectl label cm a app- -n "+ns)
		}
		lab.Says(t, w.interrupt(t, 0), "No problems found")
	})

	t.Run("a type that is installed meanwhile", func(t *testing.T) {
		ns := c.Namespace(t, "installed")
		w := startWatch(t, c, "-n "+ns)
		c.CRD(t, "late.example.com", "Gadget", namespaced)
		gadget := c.Create(t, lab.New("late.example.com/v1", "Gadget", ns, "a"))
		lab.Eventually(t, func() error {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"at":"%d"}}}`, time.Now().UnixNano())
			lab.Check(t, c.Client.Patch(t.Context(), gadget, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("stamper")))
			if !strings.Contains(w.said(), "Gadget/a is rewritten without end") {
				return fmt.Errorf("it sees nothing: %s", w.said())
			}
			return nil
		})
		lab.Says(t, w.interrupt(t, 1), "The watch took in gadgets.late.example.com")
	})

	t.Run("a name that never existed", func(t *testing.T) {
		ns := c.Namespace(t, "quiet")
		lab.Says(t, c.Run(t, "diagnose cm/b -n "+ns).Stderr, "not found", "kubectl owners watch configmap/b -n quiet")
		lab.Says(t, c.Run(t, "watch -n typo").Stderr, `namespace "typo" not found`)
	})

	t.Run("a restart of the API server", func(t *testing.T) {
		ns := c.Namespace(t, "restart")
		w := startWatch(t, c, "cm/a --resources configmaps -n "+ns)
		c.Create(t, secret(ns, "moves-the-version"))
		c.RestartServer(t, func() { time.Sleep(2 * time.Second) })
		lab.Eventually(t, func() error {
			c.Delete(t, c.Create(t, lab.ConfigMap(ns, "a")), metav1.DeletePropagationBackground)
			if time.Sleep(time.Second); !strings.Contains(w.said(), "ConfigMap/a was deleted") {
				return fmt.Errorf("it sees nothing: %s", w.said())
			}
			return nil
		})
		lab.Says(t, w.interrupt(t, 3), "Not checked:", "changes to configmaps", "the watch was interrupted")
	})
}
