package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// No garbage collector runs, so that a command that went through would be seen.
func TestDefaultsDoNoHarm(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})

	for name, change := range map[string]func(t *testing.T, owner *lab.Object){
		"deleted": func(t *testing.T, owner *lab.Object) { c.Delete(t, owner, background) },
		"recreated": func(t *testing.T, owner *lab.Object) {
			c.Delete(t, owner, background)
			c.Create(t, lab.ConfigMap(owner.GetNamespace(), owner.GetName()))
		},
		"terminating": func(t *testing.T, owner *lab.Object) { c.Delete(t, owner, foreground) },
	} {
		t.Run("a safe command refuses once the owner is "+name, func(t *testing.T) {
			owner := breakReferences(t, c, name, 1)
			remedy := c.Report(t, "diagnose -n "+name).Findings[0].Remedies[0]
			change(t, owner)
			r := lab.Finish(t, c.Command(t, "sh", "-c", remedy.Command))
			if counts, _ := versions(t, c, name); remedy.Risk != "safe" || r.Exit == 0 || counts["v9"] != 1 {
				t.Errorf("%+v\n%+v\n%v", remedy, r, counts)
			}
		})
	}

	t.Run("fix does not rely on a file that it does not apply", func(t *testing.T) {
		ns := c.Namespace(t, "files")
		keeper := c.Create(t, lab.ConfigMap(ns, "keeper"))
		owner := c.Create(t, lab.ConfigMap(ns, "owner", lab.Ref(keeper, lab.Name("missing"), lab.UID("missing"))))
		c.Create(t, secret(ns, "data", lab.Ref(owner, lab.APIVersion("v9"))))
		corrected := lab.Must(lab.ConfigMap(ns, "owner", lab.Ref(keeper)).MarshalJSON())(t)
		c.Run(t, "fix --yes -n files -f "+c.Write(t, "corrected.json", string(corrected)))
		if _, now := c.State(t, owner); len(now.GetOwnerReferences()) > 0 {
			if counts, _ := versions(t, c, ns); counts["v1"] > 0 {
				t.Error("the Secret now depends on an owner that the garbage collector deletes")
			}
		}
		if counts, _ := versions(t, c, ns); counts["v9"]+counts["v1"] != 1 {
			t.Errorf("the references are %v", counts)
		}
	})

	t.Run("an Event grants nothing", func(t *testing.T) {
		c.CRD(t, "example.com", "Ledger", apiextensionsv1.NamespaceScoped)
		ns, home := c.Namespace(t, "tenant"), c.Namespace(t, "ledgers")
		c.StartKubelet(t).Run(t, home, c.Write(t, "operator.log", "started\n"))
		c.Grant(t, "system:serviceaccount:ledgers:operator", "", lab.Rule("example.com", "ledgers ledgers/status", "*"))
		for i, account := range []string{"tenant:default", "ledgers:operator"} {
			name := fmt.Sprint("main", i)
			c.Create(t, lab.New("example.com/v1", "Ledger", ns, name))
			refusal := `secrets is forbidden: User "system:serviceaccount:` + account + `" cannot list resource "secrets" in API group "" at the cluster scope`
			c.Create(t, lab.With(lab.New("v1", "Event", ns, name), fmt.Sprintf(
				"{type: Warning, reason: Failed, count: 9, lastTimestamp: %q, message: %q, involvedObject: {kind: Ledger, namespace: tenant, name: %s}}",
				time.Now().Format(time.RFC3339), refusal, name)))
			r := c.Run(t, "diagnose ledger/"+name+" -n tenant -o wide")
			if lab.Says(t, r.Stdout, "may not list"); strings.Contains(r.Stdout, "auth reconcile") || strings.Contains(r.Stdout, "kubebuilder") {
				t.Errorf("it offers a grant:\n%s", r.Stdout)
			}
			c.Run(t, "fix ledger/"+name+" -n tenant --yes --rule watch-forbidden")
			if c.Sh(t, "kubectl auth can-i list secrets -A --as system:serviceaccount:"+account+" || true") != "no\n" {
				t.Errorf("%s may list Secrets", account)
			}
		}
	})
}
