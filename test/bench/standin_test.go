package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// standIn serves more objects than a test machine's etcd could hold, in the proportions of the real
// cluster's apps, and with names and UIDs of realistic length.
func standIn(b *testing.B, objects int) *httptest.Server {
	type kind struct {
		name, owner string
		perApp      int
	}
	kinds := map[string]kind{
		"deployments": {"Deployment", "", 1}, "replicasets": {"ReplicaSet", "Deployment", 3}, "pods": {"Pod", "ReplicaSet", 10},
		"things": {"Thing", "", 1}, "configmaps": {"ConfigMap", "Thing", 3}, "secrets": {"Secret", "Thing", 2},
	}
	identity := func(kind string, app, i int) (string, types.UID) {
		return fmt.Sprintf("application-%06d-7d9f8c-%d", app, i), types.UID(fmt.Sprintf("%-12s%012d%012d", kind, app, i))
	}
	page := func(k kind, from, limit int) []byte {
		var list metav1.PartialObjectMetadataList
		total := objects / 20 * k.perApp
		for n := from; n < min(from+limit, total); n++ {
			app, meta := n/k.perApp, metav1.ObjectMeta{CreationTimestamp: metav1.Now()}
			meta.Name, meta.UID = identity(k.name, app, n%k.perApp)
			meta.Namespace = fmt.Sprint("team-", app/100)
			if name, uid := identity(k.owner, app, 0); k.owner != "" {
				meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: k.owner, Name: name, UID: uid, Controller: new(true)}}
			}
			list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: meta})
		}
		if from+limit < total {
			list.Continue = strconv.Itoa(from + limit)
		}
		return append([]byte("k8s\x00"), lab.Must((&runtime.Unknown{Raw: lab.Must(list.Marshal())(b)}).Marshal())(b)...)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api":
			_, _ = fmt.Fprint(w, `{"versions":["v1"]}`)
		case "/version":
			_, _ = fmt.Fprint(w, `{"gitVersion":"v1.34.0"}`)
		case "/apis":
			_, _ = fmt.Fprint(w, `{}`)
		case "/api/v1":
			_, _ = fmt.Fprint(w, `{"groupVersion":"v1","resources":[`)
			for resource, k := range kinds {
				_, _ = fmt.Fprintf(w, `{"name":%q,"kind":%q,"namespaced":true,"verbs":["list","watch","delete"]},`, resource, k.name)
			}
			_, _ = fmt.Fprint(w, `{"name":"pods/status"}]}`)
		default:
			from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
			limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
			w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
			_, _ = w.Write(page(kinds[path.Base(r.URL.Path)], from, limit))
		}
	}))
	b.Cleanup(server.Close)
	return server
}

func BenchmarkStandIn(b *testing.B) {
	const small, large = 50_000, 500_000
	meter, kubeconfig := build(b, "measure"), b.TempDir()+"/kubeconfig"
	peak := map[int]float64{}
	for _, objects := range []int{small, large} {
		lab.WriteKubeconfig(b, kubeconfig, &rest.Config{Host: standIn(b, objects).URL})
		seconds, mib := medians(b, kubeconfig, func() *exec.Cmd { return exec.Command(meter, lab.Plugin(b), "diagnose", "-A") })
		peak[objects] = mib
		b.ReportMetric(seconds, fmt.Sprint("s@", objects))
		b.ReportMetric(peak[objects], fmt.Sprint("MiB@", objects))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((peak[large]-peak[small])*(1<<20)/(large-small), "bytes/further-object")
}
