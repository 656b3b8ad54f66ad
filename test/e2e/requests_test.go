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
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	wantDiscovery := 2
	for i := 0; !c.AtLeast("1.27") && i < len(groups); i++ {
		wantDiscovery += len(groups[i].Versions)
	}
	// Each command has discovery, one list a type, and these.
	for args, want := range map[string]map[string]int{
		"diagnose -A":           {"list events": 1},
		"diagnose -n default":   {"list events": 1, "get namespaces": 1, "get tenants": 1},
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
