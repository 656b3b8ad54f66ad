package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// repeat returns a format n times, with a number in place of each #.
func repeat(n int, format, joint string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", strconv.Itoa(i))
	}
	return strings.Join(items, joint)
}

// manifest returns one line of JSON. metadata and body are further members, each after a comma.
func manifest(apiVersion, kind, name, metadata, body string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"uid":"%[2]s-%[3]s"%s}%s}`+"\n", apiVersion, kind, name, metadata, body)
}

func reference(apiVersion, kind, name string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"name":%q,"uid":"%[2]s-%[3]s","blockOwnerDeletion":true}`, apiVersion, kind, name)
}

func owned(references string) string { return `,"ownerReferences":[` + references + `]` }

// BenchmarkGrowth reports what ten times the input costs, in jobs where a careless loop costs a hundred times.
func BenchmarkGrowth(b *testing.B) {
	const (
		rbac, stuck = "rbac.authorization.k8s.io/v1", `,"deletionTimestamp":"2020-01-01T00:00:00Z"`
		bound       = `,"roleRef":{"kind":"ClusterRole","name":"r0"},"subjects":[{"kind":"ServiceAccount","namespace":"a","name":"op"}]`
		rules       = `,"rules":[{"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]}]`
	)
	wiring := filepath.Join(b.TempDir(), "wiring.yaml")
	if err := os.WriteFile(wiring, []byte(`{version: v1alpha1, for: {type: pods, when: "true"}, watches: [{type: cm, maps: object.metadata.name == target.metadata.name}]}`), 0o600); err != nil {
		b.Fatal(err)
	}
	each := func(format string) func(int) string { return func(n int) string { return repeat(n, format, "") } }
	shared := func(apiVersion, above string) func(int) string {
		return func(n int) string {
			return manifest("v1", "ConfigMap", "top", "", "") + repeat(n, manifest("v1", "ConfigMap", "o#", above, ""), "") +
				manifest("v1", "Secret", "d", owned(repeat(n, reference(apiVersion, "ConfigMap", "o#"), ",")), "")
		}
	}
	for _, job := range []struct {
		name, args string
		input      func(n int) string
	}{
		{"kinds", "diagnose", each(manifest("g#.example.com/v1", "K#x", "o", `,"namespace":"default"`, "") + manifest("v1", "Secret", "d#", owned(reference("v1", "K#x", "o")), ""))},
		{"references", "diagnose", shared("v9", "")},
		{"namespaces", "diagnose", each(manifest("v1", "Namespace", "n#", stuck, "") + manifest("v1", "Secret", "s#", stuck+`,"namespace":"n#","finalizers":["a/b"]`, ""))},
		{"bindings", "rbac -A --serviceaccount a:op", each(manifest(rbac, "ClusterRole", "r#", "", rules) + manifest(rbac, "RoleBinding", "b#", `,"namespace":"n#"`, bound) +
			manifest("v1", "ConfigMap", "d#", `,"namespace":"n#"`+owned(reference("v1", "Pod", "p")), ""))},
		{"aggregation", "rbac --serviceaccount a:op --owner cm --dependent cm", each(manifest(rbac, "ClusterRoleBinding", "b", "", bound) +
			manifest(rbac, "ClusterRole", "r#", "", `,"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"to":"r#"}}]}`) + manifest(rbac, "ClusterRole", "p#", `,"labels":{"to":"r#"}`, rules))},
		{"wiring", "diagnose --wiring " + wiring, each(manifest("v1", "Pod", "o#", "", "") + manifest("v1", "ConfigMap", "o#", "", ""))},
		{"owners", "simulate delete cm/top --cascade foreground", shared("v1", owned(reference("v1", "ConfigMap", "top")))},
		{"yaml", "diagnose -o yaml", each(manifest("v1", "Secret", "d#", owned(reference("v1", "Pod", "o#")), ""))},
	} {
		b.Run(job.name, func(b *testing.B) {
			var seconds, allocated [2]float64
			for b.Loop() {
				for i, n := range [...]int{300, 3000} {
					var before, after runtime.MemStats
					in := strings.NewReader(job.input(n))
					runtime.GC()
					runtime.ReadMemStats(&before)
					start, args := time.Now(), strings.Fields("kubectl-owners "+job.args+" --local --assume-complete -f -")
					if Run(b.Context(), args, genericiooptions.IOStreams{In: in, Out: io.Discard, ErrOut: os.Stderr}) == int(exitFailure) {
						b.FailNow()
					}
					seconds[i] += time.Since(start).Seconds()
					runtime.ReadMemStats(&after)
					allocated[i] += float64(after.TotalAlloc - before.TotalAlloc)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds[1]/seconds[0], "x-time")
			b.ReportMetric(allocated[1]/allocated[0], "x-allocated")
		})
	}
}
