package e2e

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestDumpsGiveTheLiveFindings(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	for _, sh := range shapes() {
		sh.stage(t, c, "")
	}
	// kubectl cluster-info dump takes only a few types.
	const workload = "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: example.com/c}]}}}"
	deployment := c.Create(t, lab.With(lab.New("apps/v1", "Deployment", c.Namespace(t, "apps"), "web"), workload))
	set := c.Create(t, lab.With(lab.New("apps/v1", "ReplicaSet", "apps", "web-1", lab.Ref(deployment, lab.APIVersion("v1"))), workload))
	pod := func(namespace, name string, references refs) {
		c.Create(t, lab.With(lab.New("v1", "Pod", namespace, name, references...), "spec: {containers: [{name: c, image: example.com/c}]}"))
	}
	pod("apps", "sound", refs{lab.Ref(set)})
	pod("apps", "stale", refs{lab.Ref(set, lab.UID("old"))})
	pod(c.Namespace(t, "no-sets"), "orphan", refs{lab.Ref(set, ownerGone)})
	pod("no-sets", "stray", refs{lab.Ref(set)})
	const namespaces = "--namespaces apps,no-sets"

	live := c.Report(t, "diagnose -A").Findings
	same := func(args string, want []diagnose.Finding) {
		t.Helper()
		got := c.Report(t, "diagnose --local "+args)
		if diff := cmp.Diff(want, got.Findings, cmpopts.IgnoreFields(diagnose.Finding{}, "File", "Line", "Rank")); diff != "" || len(got.Unchecked) > 0 || len(want) < 4 {
			t.Errorf("%s: unchecked %v; findings (-live +dump):\n%s", args, got.Unchecked, diff)
		}
	}
	for _, format := range []string{"json", "yaml"} {
		c.Sh(t, "kubectl get crd,cm,secret,widgets,tenants,deploy,rs,po -A -o "+format+" > get."+format)
		same("--assume-complete -f get."+format, live)

		dumped := slices.DeleteFunc(slices.Clone(live), func(f diagnose.Finding) bool { return f.Object.Kind != "Pod" && f.Object.Kind != "ReplicaSet" })
		dump := "kubectl cluster-info dump " + namespaces + " -o " + format
		c.Sh(t, dump+" > printed && "+dump+" --output-directory saved-"+format+" && tar czf saved.tar.gz saved-"+format)
		for _, args := range []string{"-f printed", "-R -f saved-" + format, "-f saved.tar.gz"} {
			same(args, dumped)
		}
	}
}
