package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// recorder is a queue that only remembers.
type recorder struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	keys []string
}

func (r *recorder) Add(request reconcile.Request) { r.keys = append(r.keys, request.String()) }

// realRequests returns, sorted, what controller-runtime's own handler sends for a new dependent.
func realRequests(t *testing.T, mapper meta.RESTMapper, owner schema.GroupVersionKind, dependent *lab.Object, controllerOnly bool) []string {
	var options []handler.OwnerOption
	if controllerOnly {
		options = append(options, handler.OnlyControllerOwner())
	}
	var queue recorder
	ownerType := lab.New(owner.GroupVersion().String(), owner.Kind, "", "")
	handler.EnqueueRequestForOwner(runtime.NewScheme(), mapper, ownerType, options...).Create(t.Context(), event.CreateEvent{Object: dependent}, &queue)
	slices.Sort(queue.keys)
	return queue.keys
}

func loadOne(t testing.TB, src *ownergraph.Source, o *lab.Object, direction ownergraph.Direction) *ownergraph.Graph {
	q := ownergraph.Query{Namespace: o.GetNamespace(), Direction: direction, Targets: []ownergraph.Target{{Type: o.GetKind(), Name: o.GetName()}}}
	return lab.Must(ownergraph.Load(t.Context(), src, q))(t)
}

func keys(requests []diagnose.Request) []string {
	var all []string
	for _, r := range requests {
		all = append(all, r.String())
	}
	slices.Sort(all)
	return all
}

func randomDependent(r *rand.Rand, name string) *lab.Object {
	var references refs
	for range r.IntN(5) {
		references = append(references, metav1.OwnerReference{
			APIVersion: oneOf(r, shop+"/v1", shop+"/v1", shop+"/v1", shop+"/v1beta1", shop+"/v1alpha1", shop+"/", "v1", "/v1", "apps/v1", "a/b/c", ""),
			Kind:       oneOf(r, "Widget", "Widget", "Tenant", "Tenant", "widget", "Namespace", "Deployment"),
			Name:       oneOf(r, "a", "b", "c"), UID: oneOf[types.UID](r, "1", "2"), Controller: oneOf(r, nil, new(false), new(true)),
		})
	}
	return oneOf(r, lab.ConfigMap("team", name, references...), lab.New("v1", "PersistentVolume", "", name, references...))
}

func TestOurRequestsAreTheRealHandlers(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	crds := []runtime.Object{c.CRD(t, shop, "Widget", namespaced), c.CRD(t, shop, "Tenant", clusterly)}
	mapper := restmapper.NewDiscoveryRESTMapper(lab.Must(restmapper.GetAPIGroupResources(c.Typed.Discovery()))(t))
	random, sent := rand.New(rand.NewPCG(4, 4)), 0
	for range 100 {
		objects := slices.Clone(crds)
		for i := range 50 {
			objects = append(objects, randomDependent(random, fmt.Sprint("o", i)))
		}
		src := lab.Must(ownergraph.FromObjects(objects...))(t)
		for _, o := range objects[len(crds):] {
			dependent, every := o.(*lab.Object), random.IntN(3) > 0
			owner := oneOf(random, schema.FromAPIVersionAndKind(shop+"/v1", "Widget"), schema.FromAPIVersionAndKind(shop+"/v1", "Tenant"), schema.FromAPIVersionAndKind("v1", "Namespace"))
			trigger := diagnose.Trigger{Event: diagnose.Create, OwnerType: owner.Kind, MatchEveryOwner: every}
			report := lab.Must(diagnose.SimulateReconcile(t.Context(), loadOne(t, src, dependent, ownergraph.Up), trigger, diagnose.Options{}))(t)
			theirs := realRequests(t, mapper, owner, dependent, !every)
			if sent += len(theirs); !slices.Equal(keys(report.Requests), theirs) {
				t.Fatalf("for %+v on %v: we send %q, the real handler %q", trigger, dependent.Object, keys(report.Requests), theirs)
			}
		}
	}
	if sent < 500 {
		t.Errorf("only %d requests were compared", sent)
	}
}
