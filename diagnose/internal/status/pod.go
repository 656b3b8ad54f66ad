package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// PodTrouble says why a Pod does not run, as the rest of a sentence that starts with its name. It is
// empty for one that runs or is still starting. Only containers that pass keep count.
func PodTrouble(pod analysis.Item[object.Pod], keep func(container string) bool) string {
	s := pod.View.Status
	for _, c := range slices.Concat(s.InitContainers, s.Containers) {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.Last.Terminated)
		switch name := text.Clip(c.Name); {
		case c.State.Running != nil || !keep(c.Name) && s.Phase == corev1.PodRunning:
		case waiting != nil && waiting.Reason == "CrashLoopBackOff", c.State.Terminated != nil && ended.ExitCode != 0 && s.Phase != corev1.PodFailed:
			return fmt.Sprintf("crashes. Container %s has restarted %s%s", name, text.Count(c.Restarts, "time"), Ending(ended))
		case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" && waiting.Reason != "":
			return strings.TrimSuffix(fmt.Sprintf("cannot start container %s: %s, %s", name, text.Clip(waiting.Reason), text.Quote(waiting.Message)), ", “”")
		}
	}
	for _, c := range pod.Conditions() {
		if c.Type == string(corev1.PodScheduled) && c.Status == "False" {
			return "cannot be scheduled: " + text.Quote(cmp.Or(c.Message, c.Reason))
		}
	}
	if s.Phase == corev1.PodFailed {
		said := strings.TrimSuffix(strings.TrimSuffix("has failed: "+text.Clip(s.Reason)+", "+text.Quote(s.Message), ", “”"), ": ")
		if i := slices.IndexFunc(s.Containers, func(c object.ContainerStatus) bool {
			return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
		}); i >= 0 {
			said += ". Container " + text.Clip(s.Containers[i].Name) + strings.TrimPrefix(Ending(s.Containers[i].State.Terminated), ", and last")
		}
		return said
	}
	return ""
}

// helpers are well-known sidecars that keep no data.
var helpers = []string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "daprd", "vault-agent", "cloud-sql-proxy", "cloudsql-proxy"}

// Sidecar returns the name of a sidecar that runs although all other containers succeeded before a time, or "".
func Sidecar(pod object.Pod, before time.Time) (name string) {
	done := false
	for _, c := range pod.Status.Containers {
		if ended := c.State.Terminated; ended != nil && ended.ExitCode == 0 && !ended.FinishedAt.After(before) {
			done = true
		} else if name = text.Clip(c.Name); c.State.Running == nil || !slices.Contains(helpers, c.Name) {
			return ""
		}
	}
	return map[bool]string{true: name}[done]
}

// Ending says how a container last ended, to follow other words.
func Ending(ended *corev1.ContainerStateTerminated) string {
	switch {
	case ended == nil:
		return ""
	case ended.Reason == "OOMKilled":
		return ", and last ran out of memory (OOMKilled)"
	}
	said := fmt.Sprintf(", and last ended with exit code %d", ended.ExitCode)
	if ended.Message != "" {
		return said + " and the message " + text.Quote(ended.Message)
	} else if ended.ExitCode == 127 {
		return said + ", which a shell gives for a command that it does not find"
	}
	return said
}
