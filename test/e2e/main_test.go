// Package e2e holds the plugin's claims to real etcd, kube-apiserver and kube-controller-manager.
package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

var update = flag.Bool("update", false, "rewrite the files that are generated from a server")

// generatedFrom is the release that the embedded files describe.
const generatedFrom = "1.34"

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// generated compares a file of one item a line with items, or rewrites it.
func generated[T any](t *testing.T, path string, items []T) {
	t.Helper()
	var lines []string
	for _, item := range items {
		lines = append(lines, string(lab.Must(json.Marshal(item))(t)))
	}
	want, path := "[\n"+strings.Join(lines, ",\n")+"\n]\n", filepath.Join(lab.Root(), path)
	if *update {
		lab.Check(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if diff := cmp.Diff(want, string(lab.Must(os.ReadFile(path))(t))); diff != "" {
		t.Errorf("%s is out of date; run make generate (-want +got):\n%s", path, diff)
	}
}

func TestBuiltinKinds(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	_, lists, err := c.Typed.Discovery().WithLegacy().ServerGroupsAndResources()
	lab.Check(t, err)
	for _, list := range lists {
		list.TypeMeta = metav1.TypeMeta{}
		slices.SortFunc(list.APIResources, func(a, b metav1.APIResource) int { return strings.Compare(a.Name, b.Name) })
		for i := range list.APIResources {
			list.APIResources[i].StorageVersionHash = ""
		}
	}
	if strings.HasPrefix(c.Version.String(), generatedFrom) {
		generated(t, "internal/kinds/builtin.json", lists)
	}

	// On any release, the kinds that both know have the same name and scope.
	var embedded []*metav1.APIResourceList
	lab.Check(t, json.Unmarshal(lab.Must(os.ReadFile(filepath.Join(lab.Root(), "internal/kinds/builtin.json")))(t), &embedded))
	known := map[string]metav1.APIResource{}
	for _, list := range embedded {
		for _, r := range list.APIResources {
			known[list.GroupVersion+" "+r.Name] = r
		}
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			if k, ok := known[list.GroupVersion+" "+r.Name]; ok && (k.Kind != r.Kind || k.Namespaced != r.Namespaced) {
				t.Errorf("%s %s is %+v, but embedded as %+v", list.GroupVersion, r.Name, r, k)
			}
		}
	}
}
