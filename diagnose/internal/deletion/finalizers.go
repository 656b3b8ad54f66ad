package deletion

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const (
	pvcProtection = "kubernetes.io/pvc-protection"
	pvProtection  = "kubernetes.io/pv-protection"
	crdCleanup    = "customresourcecleanup.apiextensions.k8s.io"
)

type builtinFinalizer struct {
	remover, when string
	// prompt is whether a healthy cluster removes it with no further step by anyone.
	prompt bool
}

const controllerManager = "kube-controller-manager"

var builtinFinalizers = map[string]builtinFinalizer{
	pvcProtection:                                         {controllerManager, "no Pod uses the PVC", true},
	pvProtection:                                          {controllerManager, "no PVC is bound to the volume", false},
	"kubernetes.io/pv-controller":                         {controllerManager, "the storage is deleted", false},
	"kubernetes.io/vac-protection":                        {controllerManager, "no volume uses the class", false},
	"batch.kubernetes.io/job-tracking":                    {controllerManager, "its Job controller has counted the Pod", true},
	"networking.k8s.io/service-cidr-finalizer":            {controllerManager, "no address of the range is in use", false},
	"resource.kubernetes.io/delete-protection":            {controllerManager, "the ResourceClaim is deallocated", true},
	"service.kubernetes.io/load-balancer-cleanup":         {"The cloud controller manager", "the load balancer is deleted", true},
	"external-provisioner.volume.kubernetes.io/finalizer": {"The CSI driver's provisioner", "the storage is deleted", false},
}

// IsOperators reports whether a finalizer is none of Kubernetes' own.
func IsOperators(finalizer string) bool {
	_, builtin := builtinFinalizers[finalizer]
	return !builtin && !waitsForOthers(finalizer)
}

// isRoutine reports whether a finalizer is a CSI sidecar's. It is removed once the volume or the snapshot is not in use,
// and deletes nothing else.
func isRoutine(finalizer string) bool {
	domain, _, _ := strings.Cut(finalizer, "/")
	return domain == "external-attacher" || strings.HasSuffix(domain, "snapshot.storage.kubernetes.io") || domain == "provisioner.storage.kubernetes.io"
}

func waitsForOthers(name string) bool {
	return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == crdCleanup || name == string(corev1.FinalizerKubernetes)
}

// ownFinalizers returns n's finalizers other than those that only wait for other objects.
func ownFinalizers(ctx context.Context, p *analysis.Pass, n *graph.Node) []string {
	return slices.DeleteFunc(slices.Concat(n.Finalizers, specFinalizers(ctx, p, n)), waitsForOthers)
}

// specFinalizers returns a Namespace's second list of finalizers.
func specFinalizers(ctx context.Context, p *analysis.Pass, n *graph.Node) []string {
	if n.Type.GroupKind != kinds.Namespace {
		return nil
	}
	namespace, _ := analysis.GetAs[object.Namespace](ctx, p.Read, need("spec.finalizers of "+n.String()), source.KeyOf(n.Object))
	return namespace.View.Spec.Finalizers
}

func need(what string) analysis.Need {
	return analysis.Need{Rule: analysis.DeletionBlocked, What: what}
}

// whoRemoves says who should take a finalizer off. detail is the object with its managers, or nil.
func whoRemoves(finalizer string, detail *object.Object) string {
	if builtin, ok := builtinFinalizers[finalizer]; ok {
		return builtin.remover + " removes it when " + builtin.when + "."
	}
	if detail != nil && object.IsApplier(detail.ManagerOf(finalizer)) {
		return fmt.Sprintf("It came from a manifest that %q applied, so only a controller that knows this finalizer removes it.", text.Clip(detail.ManagerOf(finalizer)))
	}
	if detail != nil && detail.ManagerOf(finalizer) != "" {
		return fmt.Sprintf("The field manager %q added it, and should remove it.", text.Clip(detail.ManagerOf(finalizer)))
	}
	return "The controller that added it should remove it."
}

// losses are what follows the removal of a finalizer that protects something.
var losses = map[string]string{
	metav1.FinalizerOrphanDependents: "The garbage collector then DELETES the dependents that were to be kept.",
	pvcProtection:                    "The PVC is then DELETED, even if a Pod uses it, and its volume may be too.",
	pvProtection:                     "The volume is then DELETED from the cluster, and its PVC is lost.",
}

// removeFinalizer is the last resort. It removes that one finalizer, and fails if it has moved.
func removeFinalizer(ctx context.Context, p *analysis.Pass, n *graph.Node, finalizer, skipped string) analysis.Remedy {
	r := analysis.Remedy{
		Title: "remove the finalizer", Risk: analysis.SkipsCleanup,
		Summary: fmt.Sprintf("As a last resort, remove the finalizer %s. %s", text.Clip(finalizer), skipped),
	}
	if loss := losses[finalizer]; loss != "" {
		r.Risk, r.Summary = analysis.Deletes, fmt.Sprintf("As a last resort, remove the finalizer %s. %s", finalizer, loss)
	}
	verb, list, index := action.Patch, "/metadata/finalizers", slices.Index(n.Finalizers, finalizer)
	if index < 0 { // The server ignores a plain patch of this field.
		verb, list, index = action.Finalize, "/spec/finalizers", slices.Index(specFinalizers(ctx, p, n), finalizer)
	}
	if path := fmt.Sprintf("%s/%d", list, index); n.Stored() && index >= 0 {
		r.Action = &action.Action{
			Verb: verb, Target: action.TargetOf(n.Object), Patch: []action.Operation{{Op: "remove", Path: path}},
			Preconditions: []action.Precondition{action.SameObject(n.Object), action.Holds(n.Object, path, finalizer)},
		}
	}
	return r
}
