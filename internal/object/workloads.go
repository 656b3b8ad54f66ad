package object

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Pod is a view of a Pod.
type Pod struct {
	Spec struct {
		ServiceAccountName string `json:"serviceAccountName"`
		NodeName           string `json:"nodeName"`
		Containers         []struct {
			Name string `json:"name"`
		} `json:"containers"`
		Volumes []struct {
			Name      string    `json:"name"`
			Ephemeral *struct{} `json:"ephemeral"`
			PVC       *struct {
				Name string `json:"claimName"`
			} `json:"persistentVolumeClaim"`
		} `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase   `json:"phase"`
		Reason         string            `json:"reason"`
		Containers     []ContainerStatus `json:"containerStatuses"`
		InitContainers []ContainerStatus `json:"initContainerStatuses"`
	} `json:"status"`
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

// Lease is a view of a Lease.
type Lease struct {
	Spec struct {
		Holder  string    `json:"holderIdentity"`
		Seconds int       `json:"leaseDurationSeconds"`
		Renewed time.Time `json:"renewTime"`
	} `json:"spec"`
}
