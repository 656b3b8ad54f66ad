package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// BenchmarkFix corrects 1,000 references, each to an owner of its own, 40 ms away.
func BenchmarkFix(b *testing.B) {
	const references = 1000
	c := lab.Start(b, lab.Options{})
	ns := c.Namespace(b, "restored")
	for i := range references {
		owner := c.Create(b, lab.ConfigMap(ns, fmt.Sprint("owner-", i)))
		c.Create(b, lab.New("v1", "Secret", ns, fmt.Sprint("dependent-", i), lab.Ref(owner, lab.APIVersion("v9"))))
	}
	command := append([]string{lab.Plugin(b)}, strings.Fields("fix -n restored --yes")...)
	seconds, mib := measure(b, c.Command(b, build(b, "measure"), command...), away(b, c, 40*time.Millisecond))
	c.Report(b, "diagnose -n restored").Expect(b, 0)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, "s")
	b.ReportMetric(mib, "MiB")
}
