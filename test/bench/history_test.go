package bench

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const changesPerSecond, watchedObjects = 2000, 50_000

// change returns one frame of a watch. Nine in ten are writes, and the rest replace an object by one with a new UID.
func change(b *testing.B, n int) []byte {
	i, now := n*7919%watchedObjects, metav1.Now()
	fields := func(name string) *metav1.FieldsV1 {
		return metav1.NewFieldsV1(`{"f:data":{` + strings.Repeat(`"f:a-setting-with-a-long-name":{},`, 20) + `"f:` + name + `":{}}}`)
	}
	o := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: fmt.Sprint("team-", i/100), Name: fmt.Sprint("application-", i), UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: fmt.Sprint(n + 2),
		ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "helm", Time: &now, FieldsV1: fields("a")}, {Manager: "operator", Time: &now, FieldsV1: fields(fmt.Sprint(i / 10))}},
	}}
	op := "MODIFIED"
	if n%20 < 2 {
		op, o.UID = []string{"ADDED", "DELETED"}[n%2], types.UID(fmt.Sprintf("new-%032d", n/2))
	}
	typed := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, Raw: lab.Must(o.Marshal())(b)}
	frame := lab.Must((&metav1.WatchEvent{Type: op, Object: runtime.RawExtension{Raw: append([]byte("k8s\x00"), lab.Must(typed.Marshal())(b)...)}}).Marshal())(b)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}

// churning is a stand-in, because a real server on the same machine cannot take so many writes.
func churning(b *testing.B) (kubeconfig string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := map[string]string{
			"/api": `{"versions":["v1"]}`, "/apis": `{}`, "/api/v1/configmaps": `{"metadata":{"resourceVersion":"1"}}`,
			"/api/v1": `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true,"verbs":["list","watch","delete"]}]}`,
		}
		if r.URL.Query().Get("watch") == "" {
			_, _ = io.WriteString(w, answer[r.URL.Path])
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		for n, start := 0, time.Now(); r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			for ; float64(n) < time.Since(start).Seconds()*changesPerSecond; n++ {
				_, _ = w.Write(change(b, n))
			}
			w.(http.Flusher).Flush()
		}
	}))
	b.Cleanup(server.Close)
	kubeconfig = b.TempDir() + "/kubeconfig"
	lab.WriteKubeconfig(b, kubeconfig, &rest.Config{Host: server.URL})
	return kubeconfig
}

// BenchmarkWatch shows by its rows whether memory grows with time.
func BenchmarkWatch(b *testing.B) {
	meter, kubeconfig := build(b, "measure"), churning(b)
	b.Run("rate", func(b *testing.B) {
		var r diagnose.Report
		out := lab.Must(exec.Command(lab.Plugin(b), "watch", "-A", "--for", "30s", "-o", "json", "--kubeconfig", kubeconfig).Output())(b)
		lab.Check(b, json.Unmarshal(out, &r))
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(r.Checked.Changes)/float64(r.Checked.Seconds), "changes/s")
	})
	for _, span := range []string{"1m", "3m"} {
		b.Run(span, func(b *testing.B) {
			_, mib := measure(b, exec.Command(meter, lab.Plugin(b), "watch", "-A", "--for", span), kubeconfig)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(mib, "MiB")
		})
	}
}

// auditLog writes 1 GB. Of 20 requests, 10 are reads, 5 renew a Lease, 3 are other writes, one creates and one deletes.
// Writes have their bodies.
func auditLog(w io.Writer) {
	const format = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"RequestResponse","auditID":"%036d","stage":"ResponseComplete","requestURI":"/api/v1/namespaces/team/things",` +
		`"verb":"%s","user":{"username":"system:serviceaccount:team:operator","groups":["system:serviceaccounts","system:authenticated"]},"sourceIPs":["10.0.0.1"],` +
		`"userAgent":"manager/v0.0.0 (linux/amd64) kubernetes/$Format","objectRef":{"resource":"%s","namespace":"team-%d","name":"%s","apiVersion":"v1"},` +
		`"responseStatus":{"metadata":{},"code":200}%s,"requestReceivedTimestamp":"%s","stageTimestamp":"%[7]s",` +
		`"annotations":{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":"RBAC: allowed by ClusterRoleBinding operator"}}` + "\n"
	data, start := strings.Repeat(`"setting":"0123456789abcdef0123456789abcdef",`, 25), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for n, size := 0, 0; size < 1e9; n++ {
		verb, resource, name, bodies := "get", "configmaps", fmt.Sprint("application-", n/20%watchedObjects), ""
		switch step := n % 20; {
		case step >= 10 && step < 15:
			verb, resource = "update", "leases"
		case step >= 15:
			verb = []string{"create", "update", "patch", "update", "delete"}[step-15]
		}
		if verb != "get" {
			body := fmt.Sprintf(`{"kind":"ConfigMap","metadata":{"name":"%s","uid":"%036d"},"data":{%s"last":""}}`, name, n/20, data)
			bodies = `,"requestObject":` + body + `,"responseObject":` + body
		}
		written, _ := fmt.Fprintf(w, format, n, verb, resource, n/20%100, name, bodies, start.Add(time.Duration(n)*time.Millisecond).Format(metav1.RFC3339Micro))
		size += written
	}
}

func BenchmarkAuditLog(b *testing.B) {
	meter := build(b, "measure")
	path, size := save(b, auditLog)
	for name, target := range map[string]string{"one-object": "configmap/application-7 -n team-7", "everything": "-A"} {
		b.Run(name, func(b *testing.B) {
			seconds, mib := medians(b, "", func() *exec.Cmd {
				return exec.Command(meter, append([]string{lab.Plugin(b), "diagnose", "--local", "--audit-log", path}, strings.Fields(target)...)...)
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(size)/1e6/seconds, "MB/s")
			b.ReportMetric(mib, "MiB")
		})
	}
}
