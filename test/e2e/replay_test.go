package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// TestWhatTheServerRemembers diagnoses what happened while nothing watched, with no audit log.
func TestWhatTheServerRemembers(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.CRD(t, shop, "Widget", namespaced)
	account := func(name string) *lab.Object { return c.Create(t, lab.New("v1", "ServiceAccount", "wrapped", name)) }
	c.Namespace(t, "wrapped")
	c.Delete(t, account("early"), background)
	kept, began := account("kept"), time.Now()
	c.StartControllers(t)
	set := func(o *lab.Object, manager, patch string) {
		lab.Check(t, c.Client.Patch(t.Context(), o, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(manager)))
	}

	t.Run("a Secret with an old UID", func(t *testing.T) {
		const planted = "Zq7madeUpVa1ue9X"
		ns := c.Namespace(t, "collected")
		tls := secret(ns, "tls", lab.Ref(c.Create(t, lab.ConfigMap(ns, "issuer")), lab.UID("old")))
		tls.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": `{"stringData":{"a":"` + planted + `"}}`})
		tls.SetLabels(map[string]string{"velero.io/restore-name": "nightly"})
		c.Await(t, c.Create(t, tls), lab.Gone)
		c.Grant(t, "tenant", ns, lab.Rule("core", "secrets configmaps", "get list watch"))
		f := c.Report(t, "diagnose secret/tls --as tenant -n "+ns).Expect(t, 1, "object-deleted Secret/tls").Findings[0]
		lab.Says(t, f.Message+f.Basis+strings.Join(f.Because, " "), "ConfigMap/issuer was recreated with a new UID", "inferred", "Velero restore nightly")

		c.Run(t, "diagnose secret/tls --save saved.tar.gz -n "+ns)
		if content := c.Sh(t, "tar xzOf saved.tar.gz"); strings.Contains(content, planted) || !strings.Contains(content, "nightly") {
			t.Errorf("the saved file has the Secret's data, or lacks its history")
		}
		if mode := lab.Must(os.Stat(c.Dir + "/saved.tar.gz"))(t).Mode(); mode != 0o600 {
			t.Errorf("the saved file has the mode %s", mode)
		}
		lab.Says(t, c.Run(t, "diagnose --local -f saved.tar.gz").Stdout, "The garbage collector deleted Secret/tls")
	})

	t.Run("an owner's deletion, before and after", func(t *testing.T) {
		ns := c.Namespace(t, "cascade")
		owner := c.Create(t, lab.ConfigMap(ns, "owner"))
		early, late := c.Create(t, secret(ns, "early", lab.Ref(owner))), c.Create(t, secret(ns, "late", lab.Ref(owner)))
		c.Delete(t, early, background)
		c.Delete(t, owner, background)
		c.Await(t, late, lab.Gone)
		c.Create(t, lab.ConfigMap(ns, "owner"))
		lab.Says(
			t,
			c.Report(t, "diagnose secret/late -n "+ns).Expect(t, 0, "object-deleted Secret/late (info)").Verdict.Text,
			"its owner ConfigMap/owner was deleted",
		)
		lab.Says(t, c.Report(t, "diagnose secret/early -n "+ns).Expect(t, 3, "object-deleted Secret/early (info)").Verdict.Text, "still existed then")
	})

	t.Run("a Secret that was collected and generated anew", func(t *testing.T) {
		ns := c.Namespace(t, "anew")
		widget := c.Create(t, lab.New(shop+"/v1", "Widget", ns, "main"))
		c.Await(t, c.Create(t, secret(ns, "login", lab.Ref(widget, lab.Controller, lab.UID("old")))), lab.Gone)
		c.Create(t, secret(ns, "login", lab.Ref(widget, lab.Controller)))
		r := c.Report(t, "diagnose widget/main -n "+ns).Expect(t, 0, "object-deleted Secret/login (warning)")
		lab.Says(t, r.Findings[0].Message, "may hold other data")
	})

	t.Run("a change that was put back", func(t *testing.T) {
		ns := c.Namespace(t, "back")
		o := c.Create(t, lab.With(lab.ConfigMap(ns, "a"), "data: {mode: slow}"))
		set(o, "kubectl-edit", `{"data":{"mode":"fast"}}`)
		c.Report(t, "diagnose cm/a --ignore no-owner -n "+ns).Expect(t, 0)
		set(o, "enforcer", `{"data":{"mode":"slow"}}`)
		r := c.Report(t, "diagnose cm/a --ignore no-owner -n "+ns).Expect(t, 0, "writers-conflict ConfigMap/a (warning)")
		lab.Says(t, r.Verdict.Text+" "+r.Histories[0].Summary, "kubectl-edit changed data.mode, and enforcer put it back", "to its creation")
	})

	t.Run("an object that keeps being recreated", func(t *testing.T) {
		ns := c.Namespace(t, "cycle")
		for range 6 {
			c.Delete(t, c.Create(t, lab.ConfigMap(ns, "a")), background)
		}
		c.Create(t, lab.ConfigMap(ns, "a"))
		lab.Says(t, c.Report(t, "diagnose cm/a --ignore no-owner -n "+ns).Expect(t, 1, "reconcile-loop ConfigMap/a").Verdict.Text, "deleted it 6 times")
	})

	t.Run("a buffer that has wrapped, and a restart", func(t *testing.T) {
		const ns = "wrapped"
		c.Report(t, "diagnose sa/early -n "+ns).Expect(t, 3, "object-deleted ServiceAccount/early (info)")
		time.Sleep(time.Until(began.Add(bufferGrowsFor))) // Until then the buffer would grow, and not wrap.
		busy := account("busy")
		for i := range 110 {
			set(busy, "kubectl-annotate", fmt.Sprintf(`{"metadata":{"annotations":{"at":"%d"}}}`, i))
		}
		if r := c.Run(t, "diagnose sa/early -n "+ns); r.Exit != 2 {
			t.Errorf("exit %d: %s", r.Exit, r.Stdout)
		} else {
			lab.Says(t, r.Stderr, "history of serviceaccounts reaches back at least", "does not have it")
		}
		lab.Says(t, c.Report(t, "diagnose --ignore no-owner "+arg(kept)).Expect(t, 0).Histories[0].Summary, "shows nothing")

		c.Delete(t, kept, background)
		c.RestartServer(t, func() {})
		lab.Says(t, c.Run(t, "diagnose sa/kept -n "+ns).Stderr, "which proves nothing")
	})
}

// bufferGrowsFor is the age that the oldest change must have for a full watch cache to drop it.
const bufferGrowsFor = 76 * time.Second
