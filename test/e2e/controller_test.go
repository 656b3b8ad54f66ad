package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// running is a real controller that logs to a file.
type running struct {
	log      string
	mu       sync.Mutex
	requests []string
}

func widgetType() *lab.Object { return lab.New(shop+"/v1", "Widget", "", "") }

// runController starts a manager as user, or as the administrator. wire returns its Reconcile.
func runController(t *testing.T, c *lab.Cluster, user string, opts manager.Options, wire func(manager.Manager, *builder.Builder) func(context.Context, reconcile.Request) error) *running {
	r := &running{log: t.TempDir() + "/controller.log"}
	file := lab.Must(os.Create(r.log))(t)
	opts.Logger, opts.Metrics, opts.Controller = zap.New(zap.WriteTo(file)), metrics.Options{BindAddress: "0"}, config.Controller{SkipNameValidation: new(true)}
	identity := rest.CopyConfig(c.Config)
	identity.Impersonate.UserName = user
	mgr := lab.Must(manager.New(identity, opts))(t)
	b := builder.ControllerManagedBy(mgr)
	work := wire(mgr, b)
	lab.Check(t, b.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		r.mu.Lock()
		r.requests = append(r.requests, request.String())
		r.mu.Unlock()
		return reconcile.Result{}, work(ctx, request)
	})))
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { lab.Check(t, <-stopped) })
	return r
}

func (r *running) awaitLog(t *testing.T, words string) {
	lab.Eventually(t, func() error {
		if log, _ := os.ReadFile(r.log); !strings.Contains(string(log), words) {
			return fmt.Errorf("no %q in:\n%s", words, log)
		}
		return nil
	})
}

// take waits for a request, and returns and forgets all so far.
func (r *running) take(t *testing.T, last string) (requests []string) {
	lab.Eventually(t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !slices.Contains(r.requests, last) {
			return fmt.Errorf("no request %s among %q", last, r.requests)
		}
		return nil
	})
	time.Sleep(300 * time.Millisecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = slices.Compact(slices.Sorted(slices.Values(r.requests))), nil
	return requests
}

func idle(context.Context, reconcile.Request) error { return nil }

func TestRealControllers(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	c.Create(t, lab.New("v1", "ServiceAccount", c.Namespace(t, "team"), "operator"))

	t.Run("a request with the wrong key", func(t *testing.T) {
		tenant := c.Create(t, lab.New(shop+"/v1", "Tenant", "", "kafka"))
		c.Create(t, lab.ConfigMap("team", "dispatcher", lab.Ref(tenant, lab.Controller)))
		r := runController(t, c, "", manager.Options{}, func(mgr manager.Manager, b *builder.Builder) func(context.Context, reconcile.Request) error {
			b.For(tenant.DeepCopy()).Watches(lab.ConfigMap("", ""), handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) (requests []reconcile.Request) {
				for _, ref := range o.GetOwnerReferences() {
					requests = append(requests, reconcile.Request{NamespacedName: types.NamespacedName{Namespace: o.GetNamespace(), Name: ref.Name}})
				}
				return requests
			}))
			store := lab.Must(mgr.GetCache().GetInformer(t.Context(), tenant.DeepCopy()))(t).(toolscache.SharedIndexInformer).GetStore()
			return func(_ context.Context, request reconcile.Request) error { // It reads by key, as a lister does.
				if _, found, _ := store.GetByKey(strings.TrimPrefix(request.String(), "/")); !found {
					return apierrors.NewNotFound(schema.GroupResource{Group: shop, Resource: "Tenant"}, request.Name)
				}
				return nil
			}
		})
		r.awaitLog(t, "not found")
		f := c.Report(t, "diagnose --logs "+r.log).Expect(t, 1, "request-wrong-namespace Tenant/kafka").Findings[0]
		lab.Says(t, f.Message+" "+f.Basis, "team/kafka", "its key is /kafka", "proved")
		old := c.Report(t, "simulate reconcile cm/dispatcher -n team --controller-runtime v0.1.12").Expect(t, 1, "request-wrong-namespace ConfigMap/dispatcher")
		if got := r.take(t, "team/kafka"); !slices.Contains(got, old.Requests[0].String()) {
			t.Errorf("we predict %v; the controller got %q", old.Requests, got)
		}
	})

	t.Run("a predicate that is bypassed", func(t *testing.T) {
		ns := c.Namespace(t, "gateway")
		for name, plane := range map[string]string{"ours": "cloud", "theirs": "local"} {
			c.Create(t, lab.With(lab.New(shop+"/v1", "Widget", ns, name), "spec: {group: mixed, plane: "+plane+"}"))
		}
		spec := func(o client.Object, field string) string {
			value, _, _ := unstructured.NestedString(o.(*lab.Object).Object, "spec", field)
			return value
		}
		cloud := predicate.NewPredicateFuncs(func(o client.Object) bool { return spec(o, "plane") == "cloud" })
		members := func(ctx context.Context, group client.Object) (requests []reconcile.Request) {
			widgets := &unstructured.UnstructuredList{}
			widgets.SetGroupVersionKind(widgetType().GroupVersionKind())
			if err := c.Client.List(ctx, widgets, client.InNamespace(group.GetNamespace())); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
			for _, w := range widgets.Items {
				if spec(&w, "group") == group.GetName() {
					requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&w)})
				}
			}
			return requests
		}
		r := runController(t, c, "", manager.Options{}, func(_ manager.Manager, b *builder.Builder) func(context.Context, reconcile.Request) error {
			b.For(widgetType(), builder.WithPredicates(cloud)).Watches(lab.ConfigMap("", ""), handler.EnqueueRequestsFromMapFunc(members))
			return idle
		})
		if got := r.take(t, "gateway/ours"); len(got) != 1 {
			t.Fatalf("For let through %q", got)
		}
		group := c.Create(t, lab.ConfigMap(ns, "mixed"))
		truth := r.take(t, "gateway/theirs")

		c.Write(t, "wiring.yaml", `{version: v1alpha1, for: {type: widgets, when: "object.spec.plane == 'cloud'"}, watches: [{type: cm, maps: object.metadata.name == target.spec.group}]}`)
		fromFile := c.Report(t, "simulate reconcile --event create --wiring wiring.yaml "+arg(group)).Expect(t, 1, "predicate-bypassed Widget/theirs")
		lab.Says(t, fromFile.Findings[0].Remedies[0].Summary, "A predicate on the watch is not enough")
		c.Report(t, "diagnose --wiring wiring.yaml -n gateway").Expect(t, 1, "predicate-bypassed Widget/theirs")

		fromGo := lab.Must(diagnose.SimulateReconcile(t.Context(), loadOne(t, lab.Must(ownergraph.FromConfig(c.Config))(t), group, ownergraph.Up), diagnose.Trigger{}, diagnose.Options{
			Controller: diagnose.Controller{
				For: diagnose.Watch{Type: "widgets", Predicate: func(e diagnose.Event) (bool, error) { return cloud.Create(event.CreateEvent{Object: e.Object}), nil }},
				Watches: []diagnose.Watch{{Type: "cm", Map: func(ctx context.Context, o *lab.Object, _ []*lab.Object) (keys []types.NamespacedName, _ error) {
					for _, request := range members(ctx, o) {
						keys = append(keys, request.NamespacedName)
					}
					return keys, nil
				}}},
			},
		}))(t)
		if !slices.Equal(keys(fromFile.Requests), truth) || !slices.Equal(keys(fromGo.Requests), truth) || len(fromGo.Findings) != 1 {
			t.Errorf("the controller got %q; the wiring gives %v, and Go %+v", truth, fromFile.Requests, fromGo)
		}
	})

	t.Run("a stale mapper", func(t *testing.T) {
		pod := c.Create(t, lab.With(lab.New("v1", "Pod", "team", "operator-0"), "spec: {serviceAccountName: operator, containers: [{name: main, image: example.com/op}]}"))
		started := func(at time.Time) {
			status := fmt.Sprintf(`{"status":{"containerStatuses":[{"name":"main","image":"op","imageID":"","ready":true,"restartCount":0,"state":{"running":{"startedAt":%q}}}]}}`, at.Format(time.RFC3339))
			lab.Check(t, c.Client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(status))))
		}
		started(time.Now().Add(-2 * time.Second))
		static := restmapper.NewDiscoveryRESTMapper(lab.Must(restmapper.GetAPIGroupResources(c.Typed.Discovery()))(t))
		c.CRD(t, "late.example.com", "Tier", clusterly)
		tier := c.Create(t, lab.New("late.example.com/v1", "Tier", "", "gold"))
		c.Create(t, lab.ConfigMap("team", "rules", lab.Ref(tier, lab.Controller)))
		opts := manager.Options{MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return static, nil }}
		r := runController(t, c, "", opts, func(mgr manager.Manager, b *builder.Builder) func(context.Context, reconcile.Request) error {
			b.For(widgetType())
			return func(ctx context.Context, _ reconcile.Request) error {
				return mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(tier), tier.DeepCopy())
			}
		})
		c.Create(t, lab.New(shop+"/v1", "Widget", "default", "trigger"))
		r.awaitLog(t, "no matches for kind")
		const finding, as = "mapper-stale CustomResourceDefinition/tiers.late.example.com", " --serviceaccount team:operator"
		lab.Says(t, c.Report(t, "diagnose --logs "+r.log+as).Expect(t, 1, finding).Findings[0].Message, "Pod/operator-0")
		c.Report(t, "simulate reconcile cm/rules -n team --mapper static"+as).Expect(t, 1, finding, "watch-forbidden ConfigMap/rules (warning)")
		c.Report(t, "simulate reconcile cm/rules -n team --mapper static").Expect(t, 3)
		started(time.Now().Add(2 * time.Second))
		c.Report(t, "diagnose --logs "+r.log+as).Expect(t, 0, finding+" (info)")
	})

	t.Run("no finalizers rule", func(t *testing.T) {
		c.Grant(t, operator, "", lab.Rule("core "+shop, "secrets widgets", "get list watch create"))
		widget := c.Create(t, lab.New(shop+"/v1", "Widget", "team", "main"))
		secret := lab.New("v1", "Secret", "team", "made")
		r := runController(t, c, operator, manager.Options{}, func(mgr manager.Manager, b *builder.Builder) func(context.Context, reconcile.Request) error {
			b.For(widgetType(), builder.WithPredicates(predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetNamespace() == "team" })))
			return func(ctx context.Context, _ reconcile.Request) error {
				made := secret.DeepCopy()
				if err := controllerutil.SetControllerReference(widget, made, mgr.GetScheme()); err != nil {
					return err
				}
				return client.IgnoreAlreadyExists(mgr.GetClient().Create(ctx, made))
			}
		})
		poke := func() {
			c.Sh(t, fmt.Sprint("kubectl label --overwrite widget/main -n team poke=", time.Now().UnixNano()))
		}
		lab.Eventually(t, func() error { // Admission learns of a CRD within 30 seconds, and until then has another error.
			poke()
			if log, _ := os.ReadFile(r.log); !strings.Contains(string(log), "can't set finalizers on") {
				return fmt.Errorf("the log is:\n%s", log)
			}
			return nil
		})
		c.Sh(t, "grep finalizers "+r.log+" > refused.log")
		const ask = "diagnose --logs refused.log --serviceaccount team:operator"
		f := c.Report(t, ask).Expect(t, 1, "finalizers-forbidden Secret/made").Findings[0]
		lab.Says(t, f.Message+" "+f.Basis, "widgets/finalizers", "inferred")
		c.Sh(t, f.Remedies[0].Command)
		c.AwaitRBAC(t)
		poke()
		c.Await(t, secret, lab.Alive)
		c.Report(t, ask).Expect(t, 0, "finalizers-forbidden Secret/made (info)")
	})

	t.Run("which types have a generation", func(t *testing.T) {
		for _, o := range []*lab.Object{
			lab.ConfigMap("default", "g"), lab.New("v1", "Secret", "default", "g"), lab.New("rbac.authorization.k8s.io/v1", "Role", "default", "g"),
			lab.With(lab.New("v1", "Service", "default", "g"), "spec: {clusterIP: None}"), lab.New(shop+"/v1", "Widget", "default", "g"),
			lab.With(lab.New("apps/v1", "StatefulSet", "default", "g"), strings.Split(statefulSetSpec, "  volumeClaimTemplates")[0]),
		} {
			c.Write(t, "bare.yaml", manifests(t, o))
			c.Write(t, "wiring.yaml", "{version: v1alpha1, for: {type: "+o.GetKind()+", generationChanged: true}}")
			has := c.Create(t, o).GetGeneration() > 0
			for _, mode := range []string{" ", " --local -f bare.yaml "} {
				if r := c.Report(t, "simulate reconcile --wiring wiring.yaml"+mode+arg(o)); has != (len(r.Requests) == 1) {
					t.Errorf("%s%s: it has a generation: %t; requests: %v", o.GetKind(), mode, has, r.Requests)
				}
			}
		}
	})

	t.Run("the release is read from a go.mod or a binary", func(t *testing.T) {
		c.Write(t, "go.mod", "module op\nrequire sigs.k8s.io/controller-runtime v0.20.0\nreplace sigs.k8s.io/controller-runtime => sigs.k8s.io/controller-runtime v0.1.8\n")
		const ask = "simulate reconcile cm/dispatcher -n team --controller-runtime "
		c.Report(t, ask+"go.mod").Expect(t, 1, "request-wrong-namespace ConfigMap/dispatcher")
		if r := lab.Finish(t, exec.Command("go", "build", "-o", c.Dir+"/operator", "./testdata/operator")); r.Exit != 0 {
			t.Fatal(r.Stderr)
		}
		c.Report(t, ask+"operator").Expect(t, 0)
		lab.Says(t, c.Run(t, ask+lab.Plugin(t)).Stderr, "does not depend on sigs.k8s.io/controller-runtime")
	})
}
