package e2e

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestTargets(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	ns := c.Namespace(t, "team")
	tenant := c.Create(t, lab.New(shop+"/v1", "Tenant", "", "acme"))
	widget := c.Create(t, lab.New(shop+"/v1", "Widget", ns, "main", lab.Ref(tenant)))
	good := c.Create(t, lab.ConfigMap(ns, "good", lab.Ref(widget, lab.Controller)))
	bad := lab.ConfigMap(ns, "bad", lab.Ref(widget, lab.APIVersion("v1")))
	bad.SetLabels(map[string]string{"app": "bad"})
	c.Create(t, bad)
	c.Create(t, lab.New("v1", "Secret", "default", "far", lab.Ref(good)))

	const badOne, farOne = "owner-wrong-group ConfigMap/bad", "owner-cross-namespace Secret/far"
	for args, want := range map[string][]string{
		"-n team":                            {badOne},
		"-A":                                 {badOne, farOne},
		"-A --chunk-size 1":                  {badOne, farOne},
		"-A --resources !secrets":            {badOne},
		"-A --api-groups *.example.com":      nil,
		"-A --ignore owner-wrong-group":      {farOne},
		"-n team -l app=bad":                 {badOne},
		"-n team cm -l app=other":            nil,
		"-n team cm bad":                     {badOne},
		"-n team cm,widgets --direction up":  {badOne},
		"-A configmap/bad":                   {badOne},
		"-n team cm/good --direction up":     nil,
		"-n team cm/good":                    {farOne}, // a dependent elsewhere counts; a sibling does not
		"-n team cm/bad --direction down":    nil,
		"-n team widgets.shop.example.com":   {badOne, farOne},
		"-n team Widget.v1.shop.example.com": {badOne, farOne},
		"tenant/acme":                        {badOne, farOne},
	} {
		t.Run(args, func(t *testing.T) { c.Report(t, "diagnose "+args).Expect(t, min(len(want), 1), want...) })
	}
	lab.Says(t, c.Run(t, "diagnose cm/good -n team --direction up").Stdout, "Tenant/acme", "request: /acme (not by Owns)", "request: team/main")

	t.Run("package ownergraph", func(t *testing.T) {
		src := lab.Must(ownergraph.FromConfig(c.Config))(t)
		g := lab.Must(ownergraph.Load(t.Context(), src, ownergraph.Query{Namespace: ns, Targets: []ownergraph.Target{{Type: "cm", Name: "bad"}}, Direction: ownergraph.Up}))(t)
		var got []string
		for r := range g.References() {
			got = append(got, fmt.Sprint(r.Dependent.Name, " ", r.State, " ", r.Owner.Name))
		}
		if want := "bad wrong-group main, main found acme"; strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})

	t.Run("a reader who may see little", func(t *testing.T) {
		c.Create(t, lab.ConfigMap(ns, "dangling", lab.Ref(good, ownerGone)))
		c.Grant(t, "reader", ns, lab.Rule("core", "configmaps", "get list"))
		r := c.Report(t, "diagnose -n team --as reader").Expect(t, 1, badOne, "owner-missing ConfigMap/dangling")
		lab.Says(t, fmt.Sprint(r.Unchecked), "owner Widget/main in namespace team forbidden", "secrets in namespace team forbidden")
		for _, f := range r.Findings {
			if f.Rule == "owner-wrong-group" { // Correcting the group is not safe while the owner cannot be seen.
				lab.Says(t, fmt.Sprint(f.Remedies[0].Summary, f.Remedies[1].Risk), "Remove the reference", "deletes")
			}
		}
		c.Report(t, "diagnose cm/good -n team --as reader").Expect(t, 3)
		c.Report(t, "diagnose cm/good -n team --as reader --allow-partial").Expect(t, 0)
		c.Report(t, "diagnose widget/main -n team --as reader").Expect(t, 3)
	})

	t.Run("a deleted CRD is not remembered", func(t *testing.T) {
		crd := c.CRD(t, "old.example.com", "Gizmo", namespaced)
		gizmo := c.Create(t, lab.New("old.example.com/v1", "Gizmo", ns, "g"))
		c.Create(t, lab.ConfigMap(ns, "left", lab.Ref(gizmo)))
		c.Sh(t, "kubectl get gizmos -n team") // Fills kubectl's cache.
		c.Delete(t, crd, metav1.DeletePropagationBackground)
		lab.Eventually(t, func() error {
			if got := c.Report(t, "diagnose cm/left -n team").Labels(); fmt.Sprint(got) != "[owner-kind-unknown ConfigMap/left]" {
				return fmt.Errorf("got %v", got)
			}
			return nil
		})
	})

	t.Run("bad input", func(t *testing.T) {
		closed := lab.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		lab.Check(t, closed.Close())
		for args, want := range map[string]string{
			"gadget/x":             `no resource type "gadget"`,
			"cm/absent -n team":    `configmaps "absent" not found in namespace "team"`,
			"-n typo":              `namespace "typo" not found`,
			"cm -n typo":           `namespace "typo" not found`,
			"cm/../secrets/far":    `may not contain '/'`,
			"--context other":      `context "other" does not exist`,
			"--kubeconfig nowhere": "nowhere: no such file",
			"--token wrong":        "did not accept the credentials",
			"--resources nothing":  "no resource type matches",
			"--server https://" + closed.Addr().String(): "connection refused",
		} {
			r := c.Run(t, "diagnose "+args)
			if lab.Says(t, r.Stderr, want); r.Exit != 2 || r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 {
				t.Errorf("%s: want exit 2 and one line, got %+v", args, r)
			}
		}
	})
}

func manifests(t *testing.T, objects ...*lab.Object) string {
	var docs []string
	for _, o := range objects {
		docs = append(docs, string(lab.Must(yaml.Marshal(o.Object))(t)))
	}
	return strings.Join(docs, "---\n")
}

func TestManifestsBeforeTheyAreApplied(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.StartControllers(t)
	live := c.Create(t, lab.ConfigMap("default", "live"))
	saved := lab.ConfigMap("", "saved")
	saved.SetUID("uid-in-the-backup")
	lost, kept := lab.New("v1", "Secret", "default", "lost", lab.Ref(saved)), lab.New("v1", "Secret", "default", "kept", lab.Ref(live))
	file := c.Write(t, "backup.yaml", manifests(t, saved, lost, kept))

	f := c.Report(t, "diagnose -f backup.yaml").Expect(t, 1, "owner-recreated Secret/lost").Findings[0]
	if f.File != "backup.yaml" || f.Line != 7 || f.Remedies[0].Command != "" {
		t.Errorf("want a position and no patch for an object that does not exist: %+v", f)
	}
	c.Report(t, "diagnose --local -f backup.yaml").Expect(t, 3)
	c.Sh(t, "kubectl create -f "+file)
	c.Await(t, lost, lab.Gone)
	c.Await(t, kept, lab.Alive)

	// An object that exists keeps its UID, whatever the file says.
	stale := live.DeepCopy()
	stale.SetUID("stale")
	c.Write(t, "again.yaml", manifests(t, stale, kept))
	c.Report(t, "diagnose -f again.yaml").Expect(t, 0)

	t.Run("a CRD that drops a version in use", func(t *testing.T) {
		crd := c.CRD(t, "upgrade.example.com", "Gear", namespaced)
		owner := c.Create(t, lab.New("upgrade.example.com/v1beta1", "Gear", "default", "main"))
		versions, _, err := unstructured.NestedSlice(crd.Object, "spec", "versions")
		lab.Check(t, errors.Join(err, unstructured.SetNestedSlice(crd.Object, versions[:1], "spec", "versions")))
		c.Write(t, "upgrade.yaml", manifests(t, crd, lab.ConfigMap("default", "old", lab.Ref(owner))))
		c.Report(t, "diagnose --direction up -f upgrade.yaml").Expect(t, 1, "owner-version-unserved ConfigMap/old")
	})

	t.Run("reference-invalid agrees with validation", func(t *testing.T) {
		for name, references := range map[string]refs{
			"no-kind":          {lab.Ref(live, lab.Kind(""))},
			"no-name":          {lab.Ref(live, lab.Name(""))},
			"no-uid":           {lab.Ref(live, lab.UID(""))},
			"no-api-version":   {lab.Ref(live, lab.APIVersion(""))},
			"three-parts":      {lab.Ref(live, lab.APIVersion("a/b/c"))},
			"no-version":       {lab.Ref(live, lab.APIVersion("g/"))},
			"slash":            {lab.Ref(live, lab.APIVersion("/"))},
			"odd-but-stored":   {lab.Ref(live, lab.APIVersion("T IO/V 1"))},
			"event":            {lab.Ref(live, lab.Kind("Event"))},
			"event-lower-case": {lab.Ref(live, lab.Kind("event"))},
			"event-new-group":  {lab.Ref(live, lab.Kind("Event"), lab.APIVersion("events.k8s.io/v1"))},
			"two-controllers":  {lab.Ref(live, lab.Controller), lab.Ref(saved, lab.Controller)},
			"same-twice":       {lab.Ref(live, lab.Controller), lab.Ref(live, lab.Controller)},
		} {
			o := lab.ConfigMap("default", name, references...)
			c.Write(t, "one.yaml", manifests(t, o))
			ours := strings.Contains(fmt.Sprint(c.Report(t, "diagnose --direction up -f one.yaml").Labels()), "reference-invalid")
			if err := c.Client.Create(t.Context(), o, client.DryRunAll); ours != (err != nil) {
				t.Errorf("%s: we say invalid: %t; the server: %v", name, ours, err)
			}
		}
	})
}
