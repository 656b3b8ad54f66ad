package object

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Workload is a view of a Deployment, a StatefulSet or a DaemonSet.
type Workload struct {
	Spec struct {
		Replicas *int `json:"replicas"`
		Strategy struct {
			Type string `json:"type"`
		} `json:"updateStrategy"`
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
		ObservedGeneration int64  `json:"observedGeneration"`
		Replicas           int    `json:"replicas"`
		ReadyReplicas      int    `json:"readyReplicas"`
		UpdatedReplicas    int    `json:"updatedReplicas"`
		UpdateRevision     string `json:"updateRevision"`
	} `json:"status"`
}

// Container is part of a [Workload].
type Container struct {
	Name    string                 `json:"name"`
	Image   string                 `json:"image"`
	Command []string               `json:"command"`
	Args    []string               `json:"args"`
	Env     []corev1.EnvVar        `json:"env"`
	EnvFrom []corev1.EnvFromSource `json:"envFrom"`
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
