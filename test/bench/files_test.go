package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// list writes a JSON List of Pods, 5 kB each, and of their ReplicaSets.
func list(objects int) func(io.Writer) {
	return func(w io.Writer) {
		env := strings.Repeat(`{"name":"SETTING","value":"0123456789abcdef0123456789abcdef"},`, 78)
		_, _ = io.WriteString(w, `{"apiVersion":"v1","items":[`)
		for i := range objects {
			head, refs := `"apiVersion":"apps/v1","kind":"ReplicaSet"`, ""
			if i%10 > 0 {
				head, refs = `"apiVersion":"v1","kind":"Pod"`, fmt.Sprintf(`{%s,"name":"o%d","uid":"%036[2]d"}`, head, i-i%10)
			}
			_, _ = fmt.Fprintf(w, `%s{%s,"metadata":{"name":"o%d","namespace":"a","uid":"%036[3]d","ownerReferences":[%s]},"spec":{"env":[%s{}]}}`,
				","[:min(i, 1)], head, i, refs, env)
		}
		_, _ = io.WriteString(w, `],"kind":"List"}`)
	}
}

// log writes 1 GB of a controller's log, with one of admission's refusals in every so many lines.
func log(every int) func(io.Writer) {
	const (
		fields   = `"ts":"2026-01-01T13:00:00Z","controllerKind":"Widget","namespace":"a","name":"main"`
		ordinary = `{"level":"info",` + fields + `,"msg":"reconciled","reconcileID":"7f3c"}` + "\n"
		refusal  = `{"level":"error",` + fields + `,"error":"secrets \"tls\" is forbidden: cannot set blockOwnerDeletion ` +
			`if an ownerReference refers to a resource you can't set finalizers on: , \u003cnil\u003e"}` + "\n"
	)
	unit := strings.Repeat(ordinary, every-1) + refusal
	return func(w io.Writer) {
		for range 1e9 / len(unit) {
			_, _ = io.WriteString(w, unit)
		}
	}
}

func save(b *testing.B, write func(io.Writer)) (path string, size int64) {
	file := lab.Must(os.Create(b.TempDir() + "/input"))(b)
	buffered := bufio.NewWriter(file) // It keeps a write's error for Flush.
	write(buffered)
	lab.Check(b, buffered.Flush())
	size = lab.Must(file.Stat())(b).Size()
	lab.Check(b, file.Close())
	return file.Name(), size
}

func BenchmarkFiles(b *testing.B) {
	meter := build(b, "measure")
	for _, row := range []struct {
		name, flag string
		write      func(io.Writer)
	}{
		{"list/10000", "-f", list(10_000)}, {"list/100000", "-f", list(100_000)},
		{"log/one-error-in-100", "--logs", log(100)}, {"log/only-errors", "--logs", log(1)},
	} {
		b.Run(row.name, func(b *testing.B) {
			path, size := save(b, row.write)
			seconds, mib := medians(b, "", func() *exec.Cmd {
				return exec.Command(meter, lab.Plugin(b), "diagnose", "--local", row.flag, path)
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds, "s")
			b.ReportMetric(mib, "MiB")
			b.ReportMetric(float64(size)/1e6/seconds, "MB/s")
		})
	}
}
