package e2e

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestRequestCounts(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{Audit: true})
	tenant := c.Create(t, lab.New(shop+"/v1", "Tenant", "", "acme"))
	for i := range 20 {
		c.Create(t, lab.ConfigMap("default", fmt.Sprint("c", i), lab.Ref(c.Create(t, lab.New(shop+"/v1", "Widget", "default", fmt.Sprint("w", i), lab.Ref(tenant))))))
	}
	groups, lists, err := c.Typed.Discovery().ServerGroupsAndResources()
	lab.Check(t, err)
	wantDiscovery := 3 // One reads the version.
	for i := 0; !c.AtLeast("1.27") && i < len(groups); i++ {
		wantDiscovery += len(groups[i].Versions)
	}
	// Each command has discovery, one list a type, and these.
	for args, want := range map[string]map[string]int{
		"diagnose -A":           {"list events": 2},
		"diagnose -n default":   {"list events": 2, "get namespaces": 1, "get tenants": 1},
		"tree clusterrole/view": {"get clusterroles": 1},
		// The target's metadata, and then each drawn object whole.
		"tree widget/w0 --show-labels":              {"get widgets": 2, "get tenants": 1, "get configmaps": 1},
		"tree configmap/c0 --show-labels --depth 1": {"get configmaps": 2, "get widgets": 1},
	} {
		want["discovery"] = wantDiscovery
		seen := map[string]bool{}
		for _, list := range lists {
			for _, r := range list.APIResources {
				name := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind).GroupKind().String()
				if !seen[name] && r.Kind != "Event" && slices.Contains(r.Verbs, "watch") && (r.Namespaced || args != "diagnose -n default") {
					seen[name] = true
					want["list "+r.Name]++
				}
			}
		}
		got := map[string]int{}
		for _, r := range c.Requests(t, func() { c.Report(t, args).Expect(t, 0) }) {
			if r.ObjectRef.Resource == "" {
				got["discovery"]++
			} else {
				got[r.Verb+" "+r.ObjectRef.Resource]++
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", args, diff)
		}
	}

	t.Run("pages are small on a server that reads a list from etcd", func(t *testing.T) {
		want := map[bool]string{true: "limit=50000", false: "limit=500"}[c.AtLeast("1.31")]
		for _, r := range c.Requests(t, func() { c.Report(t, "diagnose --resources cm") }) {
			if r.Verb == "list" && !strings.HasSuffix(r.RequestURI, want) {
				t.Errorf("%s, want %s", r.RequestURI, want)
			}
		}
	})

	t.Run("no connection but discovery's", func(t *testing.T) {
		listener := lab.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer func() { _ = listener.Close() }()
		var connections atomic.Int64
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				connections.Add(1)
				if far, err := net.Dial("tcp", strings.TrimPrefix(c.Config.Host, "https://")); err == nil {
					go forward(near, far)
					go forward(far, near)
				}
			}
		}()
		relayed := rest.CopyConfig(c.Config)
		relayed.Host = "https://" + listener.Addr().String()
		lab.WriteKubeconfig(t, c.Dir+"/relayed", relayed)
		if c.Report(t, "diagnose -A --kubeconfig relayed").Expect(t, 0); connections.Load() > 2 {
			t.Errorf("%d connections", connections.Load())
		}
	})
}

func forward(from, to net.Conn) {
	_, _ = io.Copy(to, from) // Either side may hang up.
	_ = to.Close()
}

// reads counts the lists and GETs of one resource.
func reads(requests []lab.Request, resource string) string {
	verbs := map[string]int{}
	for _, r := range requests {
		if r.ObjectRef.Resource == resource {
			verbs[r.Verb]++
		}
	}
	return fmt.Sprintf("list %d, get %d", verbs["list"], verbs["get"])
}

func TestRequestsForBrokenReferences(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{Audit: true})
	widget := func(namespace, name string) *lab.Object { return lab.New(shop+"/v1", "Widget", namespace, name) }

	t.Run("an owner elsewhere costs a GET only if it has a namesake", func(t *testing.T) {
		here, there := c.Namespace(t, "here"), c.Namespace(t, "there")
		for _, name := range []string{"alone", "twin"} {
			c.Create(t, lab.ConfigMap(here, name, lab.Ref(c.Create(t, widget(there, name)))))
		}
		twin := c.Create(t, widget(here, "twin"))
		var sweep lab.Report
		if got := reads(c.Requests(t, func() { sweep = c.Report(t, "diagnose -A") }), "widgets"); got != "list 1, get 1" {
			t.Error(got)
		}
		sweep.Expect(t, 1, "owner-cross-namespace ConfigMap/alone", "owner-cross-namespace ConfigMap/twin")
		lab.Says(t, fmt.Sprint(sweep.Findings[1].Remedies), string(twin.GetUID()))
		// This one has not listed the Widgets of other namespaces when it looks for the owners.
		if diff := cmp.Diff(c.Report(t, "diagnose -n here").Findings, sweep.Findings); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("many objects are read with one list", func(t *testing.T) {
		const many = 800
		ns := c.Namespace(t, "restored")
		top, recreated := c.Create(t, widget(ns, "top")), c.Create(t, widget(ns, "w0"))
		var group errgroup.Group
		group.SetLimit(8)
		for i := range many {
			lost := lab.Ref(recreated, lab.Name(fmt.Sprint("w", i)), lab.UID(types.UID(fmt.Sprint("lost-", i))))
			group.Go(func() error {
				return c.Client.Create(t.Context(), lab.ConfigMap(ns, fmt.Sprint("c", i), lab.Ref(top), lost))
			})
		}
		lab.Check(t, group.Wait())
		want := []string{"owner-recreated ConfigMap/c0"}
		for i := 1; i < many; i++ {
			want = append(want, fmt.Sprint("owner-missing ConfigMap/c", i))
		}
		requests := c.Requests(t, func() { c.Report(t, "diagnose -n restored").Expect(t, 1, want...) })
		// The sweep, the fresh read of the owners, and the search for their UIDs in other namespaces.
		if got := reads(requests, "widgets"); got != "list 3, get 0" {
			t.Error("owners:", got)
		}
		if got := reads(requests, "configmaps"); !strings.HasSuffix(got, "get 0") {
			t.Error("dependents:", got)
		}

		c.Grant(t, "getter", ns, lab.Rule("core", "configmaps", "get list"), lab.Rule(shop, "widgets", "get"))
		c.Report(t, "diagnose -n restored --as getter --resources cm").Expect(t, 1, want...)

		c.Sh(t, "kubectl label configmap c799 -n restored place=last")
		lab.Says(t, c.Run(t, "tree widget/top -n restored --show-labels -o wide").Stdout, "place=last")
	})
}
