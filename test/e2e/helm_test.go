package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// The same release is installed in two namespaces, and one is uninstalled.
func TestAPreviewOfAReleaseIsWhatHelmDoes(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.StartControllers(t, "statefulset")
	helm, chart := lab.Tool(t, "helm"), lab.Must(filepath.Abs("testdata/chart"))(t)
	objects := []*lab.Object{lab.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "carts.example.com")}
	for _, ns := range []string{"shop", "twin"} {
		c.Sh(t, fmt.Sprintf("%q install web %q -n %s", helm, chart, c.Namespace(t, ns)))
		objects = append(objects,
			lab.New("example.com/v1", "Cart", ns, "cart"), secret(ns, "password"), secret(ns, "kept"), lab.ConfigMap(ns, "hook"),
			secret(ns, "other-policy"), secret(ns, "unmarked"), secret(ns, "in-a-list"),
			lab.ConfigMap("default", ns+"-elsewhere"), lab.New("rbac.authorization.k8s.io/v1", "ClusterRole", "", ns+"-role"),
			lab.New("apps/v1", "StatefulSet", ns, "db"), lab.New("v1", "Pod", ns, "db-0"), lab.New("v1", "PersistentVolumeClaim", ns, "data-db-0"))
	}
	for _, o := range objects {
		c.Await(t, o, lab.Alive)
	}

	// Helm goes by its stored manifest, so none of these edits changes what it does.
	c.Sh(t, "kubectl -n shop annotate secret password helm.sh/resource-policy=keep && kubectl -n shop annotate secret kept helm.sh/resource-policy- && "+
		"kubectl -n shop label secret unmarked app.kubernetes.io/managed-by-")
	report := c.Report(t, "simulate delete --helm-release web -n shop --fail-on-data-loss").Expect(t, 1)
	if len(report.Unchecked) > 0 || strings.Contains(fmt.Sprint(report.Report), "made-up") {
		t.Errorf("it has gaps, or content of the release: %+v", report.Report)
	}
	c.Grant(t, "reader", "", lab.Rule("core apps example.com", "configmaps statefulsets carts", "get list"))
	lab.Says(t, c.Run(t, "simulate delete --helm-release web -n shop --as reader").Stdout, "Not checked", "Helm's record of the release")

	outcomes := report.Outcomes
	for _, o := range objects {
		is := diagnose.Object{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
		if !slices.ContainsFunc(outcomes, func(known diagnose.Outcome) bool {
			return known.Object.String() == is.String() && known.Object.Namespace == is.Namespace
		}) {
			outcomes = append(outcomes, diagnose.Outcome{Outcome: "kept", Object: is})
		}
	}
	c.Sh(t, fmt.Sprintf("%q uninstall web -n shop", helm))
	settle(t, c, func() error { return compareOutcomes(t, c, outcomes) })
}
