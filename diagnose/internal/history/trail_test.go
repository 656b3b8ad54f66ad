package history

import (
	"slices"
	"testing"
	"time"
	"unique"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestWhatCountsAsALoop(t *testing.T) {
	for name, c := range map[string]struct {
		count int
		pause time.Duration
		like  write
		want  bool
	}{
		"once a second":             {6, time.Second, write{}, true},
		"fast":                      {45, 50 * time.Millisecond, write{}, true},
		"a burst":                   {40, 20 * time.Millisecond, write{}, false},
		"a heartbeat":               {100, 2 * time.Second, write{}, false},
		"Kubernetes' own":           {100, time.Second, write{routine: true}, false},
		"while the spec is changed": {100, time.Second, write{edited: true}, false},
	} {
		var o trail
		got := false
		for i := range c.count {
			c.like.at = start.Add(time.Duration(i) * c.pause)
			r := o.add(c.like)
			got = got || r != nil && r.isLoop()
		}
		if got != c.want {
			t.Errorf("%s: a loop: %t", name, got)
		}
	}
}

func TestWhatCountsAsAConflict(t *testing.T) {
	const replicas, conditions, other = `{"f:spec":{"f:replicas":{}}}`, `{"f:status":{"f:conditions":{}}}`, `{"f:spec":{"f:paused":{}}}`
	for name, c := range map[string]struct {
		fields  string
		writers []string
		pause   time.Duration
		want    bool
	}{
		"minutes apart":              {replicas, []string{"a", "b", "a", "b", "a"}, 3 * time.Minute, true},
		"handed over, and back":      {replicas, []string{"a", "b", "a"}, time.Second, false},
		"hours apart":                {replicas, []string{"a", "b", "a", "b", "a"}, time.Hour, false},
		"two that keep conditions":   {conditions, []string{"a", "b", "a", "b", "a"}, time.Minute, false},
		"two parts of Kubernetes":    {replicas, slices.Repeat([]string{"kubelet", "kube-scheduler"}, 5), time.Second, false},
		"an autoscaler and a policy": {replicas, slices.Repeat([]string{"kube-controller-manager", "policy"}, 3), time.Minute, true},
	} {
		var o trail
		for i, writer := range c.writers {
			at := start.Add(time.Duration(i) * c.pause)
			o.add(write{at: at, managers: []object.Manager{{Name: "creator", Fields: unique.Make(other)}, {Name: writer, Time: at.Unix(), Fields: unique.Make(c.fields)}}})
		}
		if _, got := o.conflict(); got != c.want {
			t.Errorf("%s: a conflict: %t", name, got)
		}
	}
}

func TestARolloutIsProgress(t *testing.T) {
	for want, counts := range map[bool][]int64{true: {1, 2, 5}, false: {1, 2, 1}} {
		var c change
		for i := range len(counts) - 1 {
			c.add(map[string]any{"status": map[string]any{"readyReplicas": counts[i]}}, map[string]any{"status": map[string]any{"readyReplicas": counts[i+1]}})
		}
		if got := isProgress(run{status: true}, c); got != want || !slices.Equal(c.paths, []string{"status.readyReplicas"}) {
			t.Errorf("%v: progress: %t, in %v", counts, got, c.paths)
		}
	}
}
