package e2e

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// TestFromTheSymptomAlone plants one fault in each real manager, and gives the plugin only the object's name.
func TestFromTheSymptomAlone(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Lax: true})
	k := c.StartKubelet(t)

	t.Run("healthy and then down", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.awaitReady(o.start())
		r := o.diagnoses("--stuck-after 0s").Expect(t, 0)
		if len(r.Controllers) != 1 || r.Controllers[0].ServiceAccount != o.ns+":operator" || r.Controllers[0].LogBytes == 0 || !strings.HasSuffix(r.Controllers[0].Detail, ", leader") {
			t.Errorf("%+v", r.Controllers)
		}
		lab.Says(t, c.Run(t, "controllers ledgers."+o.group).Stdout, o.ns+"/operator running")
		c.Grant(t, "guest", "", lab.Rule("core "+o.group, "configmaps pods ledgers", "get list"))
		o.diagnoses("--as guest").Expect(t, 0)

		o.stop()
		o.edit()
		lab.Says(t, o.diagnoses("", "controller-down Deployment/operator").Findings[0].Message, "last renewed the Lease")
		lab.Says(t, fmt.Sprint(o.diagnoses("--as guest", "not-reconciled Ledger/main (info)").Unchecked), "the controller of Ledger")

		lab.Check(t, c.Client.Delete(t.Context(), o.pod, client.GracePeriodSeconds(0)))
		c.Delete(t, lab.New("apps/v1", "Deployment", o.ns, "operator"), background)
		lab.Says(t, o.diagnoses("", "controller-missing Ledger/main").Findings[0].Message, "nothing runs as it")
	})

	t.Run("an error that clears", func(t *testing.T) {
		o := newOperator(t, c, k)
		var fixed atomic.Bool
		o.before = func(context.Context, *lab.Object) error {
			return map[bool]error{false: errors.New("the bucket is full")}[fixed.Load()]
		}
		ledger := o.start()
		f := o.diagnoses("", "reconcile-failing Ledger/main").Findings[0]
		lab.Says(t, f.Message+f.SeenIn, "the bucket is full", "the log of Pod/"+lab.PodName)
		lab.Says(t, fmt.Sprint(o.diagnoses("--no-pod-logs", "not-reconciled Ledger/main (info)").Unchecked), "--no-pod-logs")
		lab.Says(t, fmt.Sprint(c.Report(t, "diagnose ledgers."+o.group+" -n "+o.ns).Labels()), "[]") // It is younger than --stuck-after.

		fixed.Store(true)
		o.edit()
		o.awaitReady(ledger)
		c.Report(t, "diagnose ledger."+o.group+"/main -n "+o.ns).Expect(t, 0)
	})

	t.Run("a failing cleanup", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.before = func(_ context.Context, ledger *lab.Object) error {
			return map[bool]error{true: errors.New("the bucket is locked")}[ledger.GetDeletionTimestamp() != nil]
		}
		ledger := o.start()
		c.Sh(t, "kubectl patch ledger."+o.group+"/main -n "+o.ns+` --type=merge -p '{"metadata":{"finalizers":["`+o.group+`/empty"]}}'`)
		c.Delete(t, ledger, background)
		o.diagnoses("", "reconcile-failing Ledger/main")
		lab.Says(t, o.diagnoses("--stuck-after 0s", "deletion-blocked Ledger/main").Findings[0].Message, "the bucket is locked")
	})

	t.Run("a hang", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.before = func(ctx context.Context, ledger *lab.Object) error {
			if ledger.GetGeneration() > 1 {
				<-ctx.Done()
			}
			return nil
		}
		o.awaitReady(o.start())
		o.edit()
		o.diagnoses("--stuck-after 0s", "not-reconciled Ledger/main")
	})

	t.Run("namespaces in a ConfigMap", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.options.Cache.DefaultNamespaces = map[string]cache.Config{"shop": {}}
		c.Create(t, lab.With(lab.ConfigMap(o.ns, "settings"), "data: {WATCH_NAMESPACES: shop, watch: blog}"))
		o.start()
		for _, from := range [][2]string{
			{`"envFrom":[{"configMapRef":{"name":"settings"}}]`, "its WATCH_NAMESPACES is shop"},
			{`"env":[{"name":"WATCH_NAMESPACES","valueFrom":{"configMapKeyRef":{"name":"settings","key":"watch"}}}]`, "its WATCH_NAMESPACES is blog"},
		} {
			c.Sh(t, "kubectl patch deployment/operator -n "+o.ns+` -p '{"spec":{"template":{"spec":{"containers":[{"name":"manager",`+from[0]+`}]}}}}'`)
			lab.Says(t, o.diagnoses("--stuck-after 0s", "not-reconciled Ledger/main").Findings[0].Message, from[1])
		}
	})

	t.Run("no right to the status", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.rules = o.rules[:2]
		ledger := o.start()
		c.Sh(t, o.diagnoses("", "write-forbidden Ledger").Findings[0].Remedies[0].Command)
		o.awaitReady(ledger)
		o.diagnoses("")
	})

	t.Run("no status subresource", func(t *testing.T) {
		o := newOperator(t, c, k, func(crd *apiextensionsv1.CustomResourceDefinition) {
			for i := range crd.Spec.Versions {
				crd.Spec.Versions[i].Subresources = nil
			}
		})
		o.start()
		o.diagnoses("", "status-not-served Ledger/main")
	})

	t.Run("a filtered cache", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: labels.SelectorFromSet(labels.Set{"ours": "true"})}}
		o.start()
		o.diagnoses("", "cache-filtered Ledger/main")
	})

	t.Run("an object that does not decode", func(t *testing.T) {
		o := newOperator(t, c, k)
		gv, scheme := schema.GroupVersion{Group: o.group, Version: "v1"}, runtime.NewScheme()
		lab.Check(t, clientscheme.AddToScheme(scheme))
		scheme.AddKnownTypes(gv, &Ledger{}, &LedgerList{})
		metav1.AddToGroupVersion(scheme, gv)
		o.options.Scheme, o.forType = scheme, &Ledger{}
		c.Create(t, lab.With(o.ledger("odd"), "spec: {size: two}"))
		o.start()
		o.diagnoses("", "informer-stuck Ledger/odd")
	})

	t.Run("no watch", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.owns = nil
		o.start()
		o.diagnoses("", "watch-missing ConfigMap/main (warning)")
	})

	t.Run("no controller reference", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.own = controllerutil.SetOwnerReference
		o.start()
		o.diagnoses("", "owner-not-controller ConfigMap/main (warning)")
	})

	t.Run("a loop", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.stamp = true
		o.start()
		o.diagnoses("", "reconcile-loop Ledger/main")
	})

	t.Run("an empty request and a crashing dependent", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.wire = func(b *builder.Builder) {
			b.Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return make([]reconcile.Request, 1) }))
		}
		ledger := o.start()
		lab.Eventually(t, func() error {
			if got := c.Report(t, "diagnose --logs "+o.log).Labels(); !slices.Equal(got, []string{"request-empty Ledger"}) {
				return fmt.Errorf("%q", got)
			}
			return nil
		})
		pod := c.Create(t, lab.With(lab.New("v1", "Pod", o.ns, "server", lab.Ref(ledger, lab.Controller)), "spec: {containers: [{name: manager, image: example.com/app}]}"))
		c.SetContainer(t, pod, 3, `{"waiting":{"reason":"CrashLoopBackOff"}}`)
		o.diagnoses("--ignore watch-missing", "dependent-unhealthy Pod/server")
	})
}

func TestPodsOfAJobThatIsDeletedWithNoPolicy(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.StartControllers(t, "job")
	job := c.Create(t, lab.With(lab.New("batch/v1", "Job", "default", "migrate"), "spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/app}]}}}"))
	var pod string
	lab.Eventually(t, func() error {
		pod = strings.TrimSpace(c.Sh(t, "kubectl get pods -o name"))
		return map[bool]error{true: errors.New("no Pod")}[pod == ""]
	})
	c.Report(t, "diagnose "+pod).Expect(t, 0)
	lab.Check(t, c.Client.Delete(t.Context(), job))
	c.Await(t, job, lab.Gone)
	c.Report(t, "diagnose "+pod).Expect(t, 0, "orphaned Pod/"+path.Base(pod)+" (warning)")
	c.Report(t, "diagnose "+arg(c.Create(t, lab.ConfigMap("default", "alone")))).Expect(t, 0, "no-owner ConfigMap/alone (info)")
}
