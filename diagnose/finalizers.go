package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const (
	claimProtection = "kubernetes.io/pvc-protection"
	crdCleanup      = "customresourcecleanup.apiextensions.k8s.io"
)

type builtinFinalizer struct {
	remover string
	// prompt is whether a healthy cluster removes it with no further step by anyone.
	prompt bool
}

var builtinFinalizers = sync.OnceValue(func() map[string]builtinFinalizer {
	const manager = "kube-controller-manager's "
	return map[string]builtinFinalizer{
		claimProtection:                                       {manager + "PVC protection controller, once no Pod uses the claim", true},
		"kubernetes.io/pv-protection":                         {manager + "PV protection controller, once no claim is bound to the volume", false},
		"kubernetes.io/pv-controller":                         {manager + "volume controller, once the storage is deleted", false},
		"kubernetes.io/vac-protection":                        {manager + "VolumeAttributesClass protection controller, once no volume uses the class", false},
		"batch.kubernetes.io/job-tracking":                    {manager + "Job controller, once it has counted the Pod", true},
		"networking.k8s.io/service-cidr-finalizer":            {manager + "ServiceCIDR controller, once no address of the range is in use", false},
		"resource.kubernetes.io/delete-protection":            {manager + "ResourceClaim controller, once the claim is deallocated", true},
		"service.kubernetes.io/load-balancer-cleanup":         {"the cloud controller manager, once the load balancer is deleted", true},
		"external-provisioner.volume.kubernetes.io/finalizer": {"the CSI driver's provisioner, once the storage is deleted", false},
	}
})

// ownFinalizers returns n's finalizers other than those that only wait for other objects.
func (p *pass) ownFinalizers(ctx context.Context, n *graph.Node) []string {
	finalizers := slices.Concat(n.Finalizers, p.specFinalizers(ctx, n))
	return slices.DeleteFunc(finalizers, func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents ||
			name == crdCleanup || name == string(corev1.FinalizerKubernetes)
	})
}

// specFinalizers returns a Namespace's second list of finalizers.
func (p *pass) specFinalizers(ctx context.Context, n *graph.Node) []string {
	if n.Type.GroupKind != kinds.Namespace {
		return nil
	}
	o, err := p.Source.Get(ctx, source.KeyOf(n.Object), object.Summary)
	var namespace corev1.Namespace
	if err == nil {
		namespace, err = object.Body[corev1.Namespace](o)
	}
	if err != nil {
		p.unchecked("spec.finalizers of "+n.String(), err)
	}
	var names []string
	for _, name := range namespace.Spec.Finalizers {
		names = append(names, string(name))
	}
	return names
}

// mount is a claim's name in Pods that are on a node, or in those that are not.
type mount struct {
	claim     string
	scheduled bool
}

// claimUsers returns the Pods that keep a protected claim: those on a node that mount it.
func (p *pass) claimUsers(ctx context.Context, claim *graph.Node) ([]*object.Object, error) {
	listing, err := p.list(ctx, kinds.Pod, claim.Namespace, "")
	if p.mounts[claim.Namespace] == nil {
		p.mounts[claim.Namespace] = map[mount][]*object.Object{}
		for _, o := range listing.Objects {
			pod, err := object.Body[corev1.Pod](o)
			if err != nil {
				return nil, err
			}
			for _, volume := range pod.Spec.Volumes {
				name := o.Name + "-" + volume.Name // of an ephemeral volume's claim
				if volume.PersistentVolumeClaim != nil {
					name = volume.PersistentVolumeClaim.ClaimName
				}
				if m := (mount{name, pod.Spec.NodeName != ""}); volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
					p.mounts[claim.Namespace][m] = append(p.mounts[claim.Namespace][m], o)
				}
			}
		}
	}
	return p.mounts[claim.Namespace][mount{claim.Name, true}], cmp.Or(err, p.uncollected(listing, p.Catalog.Lookup(kinds.Pod)))
}

// remover says who should take a finalizer off. detail is the object with its managers, or nil.
func remover(finalizer string, detail *object.Object) string {
	if builtin, ok := builtinFinalizers()[finalizer]; ok {
		return builtin.remover
	}
	if detail != nil && detail.Managers[finalizer] != "" {
		return fmt.Sprintf("the field manager %q, which added it", text.Clip(detail.Managers[finalizer]))
	}
	return "the controller that added it"
}

// removeFinalizer is the last resort. It removes that one finalizer, and fails if it has moved.
func (p *pass) removeFinalizer(ctx context.Context, n *graph.Node, finalizer, skipped string) Remedy {
	r := Remedy{Summary: fmt.Sprintf("As a last resort, remove only the finalizer %s. %s", text.Clip(finalizer), skipped), Risk: SkipsCleanup}
	path, index := "/metadata/finalizers", slices.Index(n.Finalizers, finalizer)
	if index < 0 {
		path, index = "/spec/finalizers", slices.Index(p.specFinalizers(ctx, n), finalizer)
	}
	ops := append(guard(n), operation("test", fmt.Sprintf("%s/%d", path, index), finalizer), removal(path, index))
	switch {
	case !n.Stored() || index < 0:
	case n.HasFinalizer(finalizer):
		r.Command = p.patchCommand(n, ops)
	default: // The server ignores a plain patch of this field.
		r.Command = p.patchCommand(n, ops, "--dry-run=client", "-o", "json") + " | " +
			p.kubectl("replace", "--raw", "/api/v1/namespaces/"+n.Name+"/finalize", "-f", "-")
	}
	return r
}
