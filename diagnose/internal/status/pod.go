package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// PodState is a sort of trouble. It is empty for a Pod that runs, or is still starting.
type PodState string

// The states.
const (
	Crashes       PodState = "crashes"
	CannotStart   PodState = "cannot start"
	Unschedulable PodState = "cannot be scheduled"
	Failed        PodState = "has failed"
)

// PodTrouble says why a Pod does not run, as the rest of a sentence that starts with its name. Only containers that pass keep count.
func PodTrouble(pod analysis.Item[object.Pod], keep func(container string) bool) (string, PodState) {
	s := pod.View.Status
	for _, c := range slices.Concat(s.InitContainers, s.Containers) {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.Last.Terminated)
		switch name := text.Clip(c.Name); {
		case c.State.Running != nil || !keep(c.Name) && s.Phase == corev1.PodRunning:
		case waiting != nil && waiting.Reason == "CrashLoopBackOff", c.State.Terminated != nil && ended.ExitCode != 0 && s.Phase != corev1.PodFailed:
			return fmt.Sprintf("crashes in container %s, which has restarted %s%s", name, text.Count(c.Restarts, "time"), Ending(ended)), Crashes
		case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" && waiting.Reason != "":
			return strings.TrimSuffix(fmt.Sprintf("cannot start container %s: %s, %s", name, text.Clip(waiting.Reason), text.Quote(waiting.Message)), ", “”"), CannotStart
		}
	}
	for _, c := range pod.Conditions() {
		if c.Type == string(corev1.PodScheduled) && c.Status == "False" {
			return "cannot be scheduled: " + text.Quote(cmp.Or(c.Message, c.Reason)), Unschedulable
		}
	}
	if s.Phase != corev1.PodFailed {
		return "", ""
	}
	said := strings.TrimSuffix(strings.TrimSuffix("has failed: "+text.Clip(s.Reason)+", "+text.Quote(s.Message), ", “”"), ": ")
	for _, c := range s.Containers {
		if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return said + ", and container " + text.Clip(c.Name) + strings.TrimPrefix(Ending(ended), ", and last"), Failed
		}
	}
	return said, Failed
}

// Sidecar returns the name of a sidecar that runs although all other containers have succeeded, and when they had. It may return "".
func Sidecar(pod object.Pod) (name string, since time.Time) {
	done := false
	for _, c := range pod.Status.Containers {
		if ended := c.State.Terminated; ended != nil && ended.ExitCode == 0 {
			done, since = true, later(since, ended.FinishedAt.Time)
		} else if name = text.Clip(c.Name); c.State.Running == nil || !knowledge.Sidecar.Match(c.Name) {
			return "", since
		}
	}
	if !done {
		return "", since
	}
	return name, since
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
