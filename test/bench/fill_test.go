package bench

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// The cluster holds apps of 20 objects each. The namespace "large" has 500 of them, "small" has 38,
// and the rest are spread over 48 more.
const (
	apps, largeApps, smallApps = 2500, 500, 38
	customKinds                = 100
)

func namespaceOf(app int) string {
	switch {
	case app < largeApps:
		return "large"
	case app < largeApps+smallApps:
		return "small"
	}
	return fmt.Sprint("team-", app%48)
}

func customType(i int) (group, kind string) {
	return fmt.Sprintf("g%d.example.com", i/5), fmt.Sprint("Thing", i)
}

const podSpec = `{containers: [{name: app, image: example.com/app:1, ports: [{name: http, containerPort: 8080}],
  env: [{name: REGION, value: north}, {name: LOG_LEVEL, value: info}, {name: DATABASE, value: db.internal}, {name: CACHE, value: cache.internal}],
  resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}, volumeMounts: [{name: config, mountPath: /etc/app}],
  readinessProbe: {httpGet: {path: /ready, port: 8080}}, livenessProbe: {httpGet: {path: /live, port: 8080}}},
  {name: proxy, image: example.com/proxy:1, args: [--port=15001], resources: {requests: {cpu: 10m, memory: 32Mi}}}],
  volumes: [{name: config, configMap: {name: config}}]}`

func fill(b *testing.B, c *lab.Cluster) {
	for i := range customKinds {
		group, kind := customType(i)
		c.CRD(b, group, kind, apiextensionsv1.NamespaceScoped)
	}
	made := map[string]bool{}
	var group errgroup.Group
	group.SetLimit(16)
	for app := range apps {
		if ns := namespaceOf(app); !made[ns] {
			made[c.Namespace(b, ns)] = true
		}
		group.Go(func() error { return fillApp(b, c, app) })
	}
	lab.Check(b, group.Wait())
}

// fillApp stores a Deployment, three ReplicaSets and ten Pods, and a custom resource that owns three
// ConfigMaps and two Secrets. One app in fifty has a cross-namespace reference.
func fillApp(b *testing.B, c *lab.Cluster, app int) (err error) {
	name := fmt.Sprint("app-", app)
	create := func(apiVersion, kind, suffix, fields string, owners ...metav1.OwnerReference) metav1.OwnerReference {
		o := lab.With(lab.New(apiVersion, kind, namespaceOf(app), name+suffix, owners...), fields)
		o.SetLabels(map[string]string{"app": name, "app.kubernetes.io/version": "1.0.0", "app.kubernetes.io/managed-by": "Helm"})
		o.SetAnnotations(map[string]string{"checksum/config": fmt.Sprintf("%064d", app)})
		if suffix == "-config-0" && app%50 == 49 {
			o.SetNamespace("default")
		}
		if kind == "Pod" {
			_ = unstructured.SetNestedField(o.Object, "node-1", "spec", "nodeName") // The spec is a map.
		}
		if err == nil {
			err = c.Client.Create(b.Context(), o)
		}
		return lab.Ref(o, lab.Controller)
	}
	workload := fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}}, spec: %s}}", name, podSpec)
	deployment := create("apps/v1", "Deployment", "", workload)
	var set metav1.OwnerReference
	for i := range 3 {
		set = create("apps/v1", "ReplicaSet", fmt.Sprint("-", i), workload, deployment)
	}
	for i := range 10 {
		create("v1", "Pod", fmt.Sprint("-2-", i), "spec: "+podSpec, set)
	}
	group, kind := customType(app % 3)
	thing := create(group+"/v1", kind, "", "spec: "+podSpec)
	for i := range 3 {
		create("v1", "ConfigMap", fmt.Sprint("-config-", i), "data: {config: "+strings.Repeat("setting ", 200)+"}", thing)
	}
	for i := range 2 {
		create("v1", "Secret", fmt.Sprint("-secret-", i), "data: {key: "+strings.Repeat("c2Vj", 800)+"}", thing)
	}
	return err
}

// away returns a kubeconfig that reaches the cluster with that much more round-trip time.
func away(b *testing.B, c *lab.Cluster, roundTrip time.Duration) string {
	listener := lab.Must(net.Listen("tcp", "127.0.0.1:0"))(b)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(roundTrip) // TCP's handshake.
				if far, err := net.Dial("tcp", strings.TrimPrefix(c.Config.Host, "https://")); err == nil {
					go relay(near, far, roundTrip/2)
					relay(far, near, roundTrip/2)
				}
				_ = near.Close()
			}()
		}
	}()
	config, path := rest.CopyConfig(c.Config), b.TempDir()+"/kubeconfig"
	config.Host = "https://" + listener.Addr().String()
	lab.WriteKubeconfig(b, path, config)
	return path
}

// relay delays each piece from its arrival, so that it adds latency and leaves bandwidth alone.
func relay(from io.Reader, to io.WriteCloser, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 4096)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if pieces <- (piece{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // The reader ends too once a side has closed.
	}
	_ = to.Close()
}
