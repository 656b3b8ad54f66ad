package object

import (
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Pod is a view of a Pod.
type Pod struct {
	Spec struct {
		ServiceAccountName string         `json:"serviceAccountName"`
		NodeName           string         `json:"nodeName"`
		Containers         []PodContainer `json:"containers"`
		InitContainers     []PodContainer `json:"initContainers"`
		PullSecrets        []Needed       `json:"imagePullSecrets"`
		Volumes            []struct {
			Name      string    `json:"name"`
			Ephemeral *struct{} `json:"ephemeral"`
			PVC       *struct {
				Name string `json:"claimName"`
			} `json:"persistentVolumeClaim"`
			Secret *struct {
				Name     string `json:"secretName"`
				Optional bool   `json:"optional"`
			} `json:"secret"`
			ConfigMap Needed `json:"configMap"`
			Projected struct {
				Sources []struct {
					Secret    Needed `json:"secret"`
					ConfigMap Needed `json:"configMap"`
				} `json:"sources"`
			} `json:"projected"`
		} `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase   `json:"phase"`
		Reason         string            `json:"reason"`
		Containers     []ContainerStatus `json:"containerStatuses"`
		InitContainers []ContainerStatus `json:"initContainerStatuses"`
	} `json:"status"`
}

// Mounts reports whether one of its volumes is that PVC.
func (p Pod) Mounts(pvc string) bool {
	for _, v := range p.Spec.Volumes {
		if v.PVC != nil && v.PVC.Name == pvc {
			return true
		}
	}
	return false
}

// Needed is a Secret or a ConfigMap that a [Pod] names.
type Needed struct {
	Name     string `json:"name"`
	Optional bool   `json:"optional"`
}

// PodContainer is part of a [Pod].
type PodContainer struct {
	Name string `json:"name"`
	Env  []struct {
		From struct {
			Secret    Needed `json:"secretKeyRef"`
			ConfigMap Needed `json:"configMapKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		Secret    Needed `json:"secretRef"`
		ConfigMap Needed `json:"configMapRef"`
	} `json:"envFrom"`
}

// Needs yields the objects of its namespace without which a Pod that has not finished cannot start. It leaves
// out those that Kubernetes creates again.
func (p Pod) Needs() iter.Seq2[schema.GroupKind, string] {
	return func(yield func(schema.GroupKind, string) bool) {
		more := p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
		need := func(kind schema.GroupKind, n Needed) {
			again := kind == kinds.ConfigMap && n.Name == "kube-root-ca.crt" || kind == kinds.ServiceAccount && n.Name == "default"
			more = more && (n.Name == "" || n.Optional || again || yield(kind, n.Name))
		}
		both := func(secret, configMap Needed) { need(kinds.Secret, secret); need(kinds.ConfigMap, configMap) }
		need(kinds.ServiceAccount, Needed{Name: p.Spec.ServiceAccountName})
		for _, secret := range p.Spec.PullSecrets {
			need(kinds.Secret, secret)
		}
		for _, v := range p.Spec.Volumes {
			if need(kinds.ConfigMap, v.ConfigMap); v.Secret != nil {
				need(kinds.Secret, Needed(*v.Secret))
			} else if v.PVC != nil {
				need(kinds.PVC, Needed{Name: v.PVC.Name})
			}
			for _, s := range v.Projected.Sources {
				both(s.Secret, s.ConfigMap)
			}
		}
		for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
			for _, env := range c.Env {
				both(env.From.Secret, env.From.ConfigMap)
			}
			for _, from := range c.EnvFrom {
				both(from.Secret, from.ConfigMap)
			}
		}
	}
}

// ContainerStatus is part of a [Pod].
type ContainerStatus struct {
	Name     string                `json:"name"`
	Ready    bool                  `json:"ready"`
	Restarts int                   `json:"restartCount"`
	State    corev1.ContainerState `json:"state"`
	Last     corev1.ContainerState `json:"lastState"`
}

// Workload is a view of a Deployment, a StatefulSet or a DaemonSet.
type Workload struct {
	Spec struct {
		Replicas *int `json:"replicas"`
		Template struct {
			Metadata struct {
				Annotations struct {
					Targets string `json:"olm.targetNamespaces"`
				} `json:"annotations"`
			} `json:"metadata"`
			Spec struct {
				ServiceAccountName string      `json:"serviceAccountName"`
				Containers         []Container `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Replicas           int   `json:"replicas"`
		ReadyReplicas      int   `json:"readyReplicas"`
	} `json:"status"`
}

// Container is part of a [Workload].
type Container struct {
	Name    string          `json:"name"`
	Image   string          `json:"image"`
	Command []string        `json:"command"`
	Args    []string        `json:"args"`
	Env     []corev1.EnvVar `json:"env"`
}

// Autoscaler is a view of a HorizontalPodAutoscaler.
type Autoscaler struct {
	Spec struct {
		Target struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"scaleTargetRef"`
	} `json:"spec"`
	Status struct {
		Desired   int       `json:"desiredReplicas"`
		LastScale time.Time `json:"lastScaleTime"`
	} `json:"status"`
}

// Lease is a view of a Lease.
type Lease struct {
	Spec struct {
		Holder  string    `json:"holderIdentity"`
		Seconds int       `json:"leaseDurationSeconds"`
		Renewed time.Time `json:"renewTime"`
	} `json:"spec"`
}
