package e2e

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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
