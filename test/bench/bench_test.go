// Package bench measures the plugin beside its peers. `make bench` runs it.
package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

// A pair of short runs is repeated more often, because one collection of the server's heap doubles a run.
const few, many = 5, 31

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

func medians(b *testing.B, kubeconfig string, command func() *exec.Cmd) (seconds, mib float64) {
	times, peaks := make([]float64, few), make([]float64, few)
	for i := range few {
		times[i], peaks[i] = measure(b, command(), kubeconfig)
	}
	return median(times), median(peaks)
}

// BenchmarkCluster reports medians over pairs of runs, after one pair that warms the caches. A
// seeded coin picks who goes first, so that the server's collections cannot fall in step with one side.
func BenchmarkCluster(b *testing.B) {
	c := lab.Start(b, lab.Options{})
	fill(b, c)
	if got := len(c.Report(b, "diagnose -A").Findings); got != apps/50 {
		b.Fatalf("%d findings, want the %d that were planted", got, apps/50)
	}
	meter, discard := build(b, "measure"), build(b, "discard")
	const checker, far = "kubectl-check-ownerreferences --qps -1 --burst 1000", 40 * time.Millisecond
	group, kind := customType(500 % 3)
	named := "diagnose " + kind + "." + group + "/app-500 -n small"
	for _, row := range []struct {
		name         string
		roundTrip    time.Duration
		pairs        int
		ours, theirs string
	}{
		{"sweep/40ms/discard", far, many, "diagnose -A", discard},
		{"sweep/0ms/discard", 0, many, "diagnose -A", discard},
		{"sweep/40ms/released", far, many, "diagnose -A", "kubectl-owners-released diagnose -A"},
		{"named/40ms/released", far, many, named, "kubectl-owners-released " + named},
		{"sweep/40ms/check-ownerreferences", far, few, "diagnose -A", checker},
		{"sweep/0ms/check-ownerreferences", 0, few, "diagnose -A", checker},
		{"tree/760/kubectl-tree", far, many, "tree deployment/app-500 -n small", "kubectl-tree deployment app-500 -n small"},
		{"tree/10000/kubectl-tree", far, few, "tree deployment/app-0 -n large", "kubectl-tree deployment app-0 -n large"},
		{"preview/namespace/sweep-namespace", far, few, "simulate delete namespace/large", lab.Plugin(b) + " diagnose -n large"},
		{"preview/namespace/sweep", far, few, "simulate delete namespace/large", lab.Plugin(b) + " diagnose -A"},
		{"preview/labels/sweep", far, few, "simulate delete -l app -n large", lab.Plugin(b) + " diagnose -A"},
		{"up/kubectl-get", far, many, "diagnose pod/app-500-2-0 -n small --direction up", "kubectl get pod app-500-2-0 -n small"},
	} {
		peer := strings.Fields(row.theirs)
		if _, err := exec.LookPath(peer[0]); err != nil && peer[0] != "kubectl" {
			fmt.Fprintf(os.Stderr, "%s: not measured, because %s is not on the PATH\n", row.name, peer[0])
			continue
		}
		b.Run(row.name, func(b *testing.B) {
			kubeconfig := away(b, c, row.roundTrip)
			commands := [][]string{append([]string{lab.Plugin(b)}, strings.Fields(row.ours)...), peer}
			samples, coin := map[string][]float64{}, rand.New(rand.NewPCG(1, 2))
			for i := range row.pairs + 1 {
				var seconds, mib [2]float64
				for _, side := range coin.Perm(2) {
					seconds[side], mib[side] = measure(b, c.Command(b, meter, commands[side]...), kubeconfig)
				}
				for unit, value := range map[string]float64{"s": seconds[0], "MiB": mib[0], "peer-s": seconds[1], "peer-MiB": mib[1], "x-speed": seconds[1] / seconds[0]} {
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
