package lab

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kubelet stands in for one, which cannot run here. It runs nothing: it reports Pods as running, and
// serves files as their logs through the real API server.
type Kubelet struct {
	cluster *Cluster
	logs    sync.Map // "namespace/pod" to a file's path
}

// StartKubelet registers a node on loopback.
func (c *Cluster) StartKubelet(t testing.TB) *Kubelet {
	t.Helper()
	k, mux := &Kubelet{cluster: c}, http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", k.serve)
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	c.Create(t, With(New("v1", "Node", "", "stand-in"), fmt.Sprintf(
		"status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}", server.Listener.Addr().(*net.TCPAddr).Port)))
	return k
}

// Run creates the Deployment "operator", which runs as the account of that name, with one running Pod
// whose log is a file. It returns the Pod.
func (k *Kubelet) Run(t testing.TB, namespace, log string, args ...string) *Object {
	t.Helper()
	spec := "{nodeName: stand-in, serviceAccountName: operator, containers: [{name: manager, image: example.com/manager, args: [" + strings.Join(args, ", ") + "]}]}"
	c := k.cluster
	c.Create(t, New("v1", "ServiceAccount", namespace, "operator"))
	deployment := c.Create(t, With(New("apps/v1", "Deployment", namespace, "operator"),
		"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: "+spec+"}}"))
	pod := c.Create(t, With(New("v1", "Pod", namespace, PodName, Ref(deployment, Controller)), "spec: "+spec))
	c.SetContainer(t, pod, 0, fmt.Sprintf(`{"running":{"startedAt":%q}}`, time.Now().Add(-time.Minute).Format(time.RFC3339)))
	k.logs.Store(namespace+"/"+PodName, log)
	return pod
}

// PodName is that of each operator's Pod.
const PodName = "operator-6d9f7c-x2k4p"

// SetContainer reports the state of a Pod's one container, as JSON.
func (c *Cluster) SetContainer(t testing.TB, pod *Object, restarts int, state string) {
	t.Helper()
	status := fmt.Sprintf(`{"status":{"phase":"Running","podIP":"192.0.2.1","containerStatuses":[{"name":"manager","image":"a","imageID":"","ready":true,"restartCount":%d,"state":null}]}}`, restarts)
	Check(t, c.Client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(strings.Replace(status, "null", state, 1)))))
}

func (k *Kubelet) serve(w http.ResponseWriter, r *http.Request) {
	path, _ := k.logs.Load(r.PathValue("namespace") + "/" + r.PathValue("pod"))
	file, err := os.Open(fmt.Sprint(path))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer func() { _ = file.Close() }()
	end, _ := file.Seek(0, io.SeekEnd)
	start := int64(0)
	if lines, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		start = startOfTail(file, end, lines)
	}
	if limit, err := strconv.ParseInt(r.FormValue("limitBytes"), 10, 64); err == nil {
		end = min(end, start+limit)
	}
	_, _ = io.Copy(w, io.NewSectionReader(file, start, end-start)) // The reader may hang up.
}

func startOfTail(file *os.File, end int64, lines int) int64 {
	buffer := make([]byte, 64<<10)
	for end > 0 {
		block := buffer[:min(int64(len(buffer)), end)]
		end -= int64(len(block))
		_, _ = file.ReadAt(block, end) // A short read only makes the tail longer.
		for i, c := range slices.Backward(block) {
			if c != '\n' {
				continue
			}
			if lines--; lines < 0 {
				return end + int64(i) + 1
			}
		}
	}
	return 0
}
