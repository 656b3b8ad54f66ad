package object

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Pod is a view of a Pod.
type Pod struct {
	Spec   PodSpec `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase   `json:"phase"`
		Reason         string            `json:"reason"`
		Message        string            `json:"message"`
		Containers     []ContainerStatus `json:"containerStatuses"`
		InitContainers []ContainerStatus `json:"initContainerStatuses"`
	} `json:"status"`
}

// PodSpec is part of a [Pod].
type PodSpec struct {
	ServiceAccountName string         `json:"serviceAccountName"`
	NodeName           string         `json:"nodeName"`
	HostNetwork        bool           `json:"hostNetwork"`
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
}

// Needed is a Secret or a ConfigMap that a [Pod] names.
type Needed struct {
	Name     string `json:"name"`
	Optional bool   `json:"optional"`
}

// PodContainer is part of a [Pod].
type PodContainer struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	Args    []string `json:"args"`
	Ports   []struct {
		Name   string `json:"name"`
		Number int    `json:"containerPort"`
	} `json:"ports"`
	Env []struct {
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

// ReadAtStart yields the objects that its containers read into their environment, which they do only once.
func (p Pod) ReadAtStart() iter.Seq2[schema.GroupKind, string] {
	return Pod{Spec: PodSpec{Containers: p.Spec.Containers}}.Needs()
}

// ContainerStatus is part of a [Pod].
type ContainerStatus struct {
	Name     string                `json:"name"`
	Ready    bool                  `json:"ready"`
	Restarts int                   `json:"restartCount"`
	State    corev1.ContainerState `json:"state"`
	Last     corev1.ContainerState `json:"lastState"`
}

// Template is a view of a workload or a CronJob, for the Pods that it creates.
type Template struct {
	Spec struct {
		Pod podTemplate `json:"template"`
		Job struct {
			Spec struct {
				Pod podTemplate `json:"template"`
			} `json:"spec"`
		} `json:"jobTemplate"`
	} `json:"spec"`
}

type podTemplate struct {
	Spec PodSpec `json:"spec"`
}

// Needs is that of its next Pod.
func (t Template) Needs() iter.Seq2[schema.GroupKind, string] {
	if job := t.Spec.Job.Spec.Pod.Spec; job.Containers != nil {
		return Pod{Spec: job}.Needs()
	}
	return Pod{Spec: t.Spec.Pod.Spec}.Needs()
}
