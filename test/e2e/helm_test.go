package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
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
			lab.ConfigMap("default", ns+"-elsewhere"), lab.New("rbac.authorization.k8s.io/v1", "ClusterRole", "", ns+"-role"),
			lab.New("apps/v1", "StatefulSet", ns, "db"), lab.New("v1", "Pod", ns, "db-0"), lab.New("v1", "PersistentVolumeClaim", ns, "data-db-0"))
	}
	for _, o := range objects {
		c.Await(t, o, lab.Alive)
	}

	outcomes := c.Report(t, "simulate delete --helm-release web -n shop --fail-on-data-loss").Expect(t, 1).Outcomes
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
