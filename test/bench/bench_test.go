// Package bench measures the plugin beside its peers. `make bench` runs it.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const pairs = 5

func build(b *testing.B, name string) string {
	path := filepath.Join(b.TempDir(), name)
	if r := lab.Finish(b, exec.Command("go", "build", "-o", path, "./"+name)); r.Exit != 0 {
		b.Fatal(r.Stderr)
	}
	return path
}

// measure runs cmd, which is the measure program with a command as its arguments.
func measure(b *testing.B, cmd *exec.Cmd, kubeconfig string) (seconds, mib float64) {
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+kubeconfig)
	r := lab.Finish(b, cmd)
	if _, err := fmt.Sscan(r.Stdout, &seconds, &mib); err != nil {
		b.Fatal(r.Stderr)
	}
	return seconds, mib
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkCluster reports medians of runs taken in turns, after one pair that warms the caches.
func BenchmarkCluster(b *testing.B) {
	c := lab.Start(b, lab.Options{})
	fill(b, c)
	if got := len(c.Report(b, "diagnose -A").Findings); got != apps/50 {
		b.Fatalf("%d findings, want the %d that were planted", got, apps/50)
	}
	meter, discard := build(b, "measure"), build(b, "discard")
	const checker, far = "kubectl-check-ownerreferences --qps -1 --burst 1000", 40 * time.Millisecond
	for _, row := range []struct {
		name         string
		roundTrip    time.Duration
		ours, theirs string
	}{
		{"sweep/40ms/discard", far, "diagnose -A", discard},
		{"sweep/0ms/discard", 0, "diagnose -A", discard},
		{"sweep/40ms/check-ownerreferences", far, "diagnose -A", checker},
		{"sweep/0ms/check-ownerreferences", 0, "diagnose -A", checker},
		{"tree/760/kubectl-tree", far, "tree deployment/app-500 -n small", "kubectl-tree deployment app-500 -n small"},
		{"tree/10000/kubectl-tree", far, "tree deployment/app-0 -n large", "kubectl-tree deployment app-0 -n large"},
		{"up/kubectl-get", far, "diagnose pod/app-500-2-0 -n small --direction up", "kubectl get pod app-500-2-0 -n small"},
	} {
		peer := strings.Fields(row.theirs)
		if _, err := exec.LookPath(peer[0]); err != nil && peer[0] != "kubectl" {
			fmt.Fprintf(os.Stderr, "%s: not measured, because %s is not on the PATH\n", row.name, peer[0])
			continue
		}
		b.Run(row.name, func(b *testing.B) {
			kubeconfig := away(b, c, row.roundTrip)
			samples := map[string][]float64{}
			for i := range pairs + 1 {
				seconds, mib := measure(b, c.Command(b, meter, append([]string{lab.Plugin(b)}, strings.Fields(row.ours)...)...), kubeconfig)
				peerSeconds, peerMiB := measure(b, c.Command(b, meter, peer...), kubeconfig)
				for unit, value := range map[string]float64{"s": seconds, "MiB": mib, "peer-s": peerSeconds, "peer-MiB": peerMiB, "x-speed": peerSeconds / seconds} {
					if i > 0 {
						samples[unit] = append(samples[unit], value)
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range samples {
				b.ReportMetric(median(values), unit)
			}
		})
	}
}
