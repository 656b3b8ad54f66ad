package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// clusterID tells clusters apart.
type clusterID struct {
	// UID is that of the Namespace kube-system, which cannot be deleted. It is empty if the user may not read that.
	UID types.UID `json:"uid,omitempty"`
	// Server is the address in the kubeconfig. It counts only without a UID: a cluster can have many addresses,
	// and a tunnel gives many clusters the same.
	Server string `json:"server"`
}

func (w *Writer) identify(ctx context.Context) clusterID {
	id := clusterID{Server: w.server}
	if system, err := w.get(ctx, action.Target{Type: "namespaces", Name: metav1.NamespaceSystem}); err == nil {
		id.UID = system.UID
	}
	return id
}

func (id clusterID) is(other clusterID) bool {
	if id.UID != "" && other.UID != "" {
		return id.UID == other.UID
	}
	return id.Server == other.Server
}

func (id clusterID) String() string {
	if id.UID == "" {
		return text.Clip(id.Server)
	}
	return text.Clip(id.Server) + " (kube-system has the UID " + text.Clip(string(id.UID)) + ")"
}
