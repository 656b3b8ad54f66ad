package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// BenchmarkPodLog diagnoses an object whose controller has logged 1 GB.
func BenchmarkPodLog(b *testing.B) {
	c := lab.Start(b, lab.Options{})
	path, _ := save(b, log(1))
	c.StartKubelet(b).Run(b, c.Namespace(b, "a"), path)
	c.CRD(b, "example.com", "Widget", apiextensionsv1.NamespaceScoped)
	c.Grant(b, "system:serviceaccount:a:operator", "", lab.Rule("example.com", "widgets widgets/status", "*"))
	c.Create(b, lab.New("example.com/v1", "Widget", "a", "main"))
	const args = "diagnose widget/main -n a --allow-partial"
	r := c.Report(b, args)
	lab.Says(b, fmt.Sprint(r.Unchecked), "its last 50000 lines")

	meter := build(b, "measure")
	seconds, mib := medians(b, c.Kubeconfig, func() *exec.Cmd {
		return exec.Command(meter, append([]string{lab.Plugin(b)}, strings.Fields(args)...)...)
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, "s")
	b.ReportMetric(mib, "MiB")
	b.ReportMetric(float64(r.Controllers[0].LogBytes)/(1<<20), "MiB-read")
}
