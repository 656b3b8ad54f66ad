package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestNoFalseFindingsUnderChurn(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.Changing = true
	c.StartControllers(t)
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	var families atomic.Int64
	for worker := range 3 {
		workers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				// Owners reuse their names, so that stale UIDs are seen as well as missing owners.
				top := lab.New("v1", "Secret", "default", fmt.Sprint("top-", worker))
				if c.Client.Create(ctx, top) != nil {
					continue
				}
				middle := lab.ConfigMap("default", fmt.Sprint("middle-", worker, "-", i), lab.Ref(top))
				if c.Client.Create(ctx, middle) == nil && c.Client.Create(ctx, lab.New("v1", "ServiceAccount", "default", middle.GetName(), lab.Ref(middle))) == nil {
					families.Add(1)
				}
				time.Sleep(20 * time.Millisecond)
				_ = c.Client.Delete(ctx, top, client.PropagationPolicy(background))
			}
		})
	}
	defer workers.Wait()
	defer stop()
	for range 20 {
		c.Report(t, "diagnose -A --fail-on warning").Expect(t, 0)
	}
	if families.Load() < 20 {
		t.Errorf("only %d families came and went", families.Load())
	}
}

// At its default rate, the garbage collector needs a minute for these dependents: longer than a sweep waits.
func TestCascadeThatOutlastsTheSweep(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.Changing = true
	owner := c.Create(t, lab.ConfigMap("default", "owner"))
	for i := range 1200 {
		c.Create(t, lab.ConfigMap("default", fmt.Sprint("waiting-", i), lab.Ref(owner)))
	}
	c.ControllerQPS = 20
	stopControllers := c.StartControllers(t)
	other := c.Create(t, lab.ConfigMap("default", "other"))
	c.Create(t, lab.ConfigMap("default", "unresolvable", lab.Ref(owner), lab.Ref(other, lab.Kind("configmaps"))))
	c.Delete(t, owner, background)

	screen := lab.OnTerminal(t, c.Command(t, lab.Plugin(t), "diagnose"))
	r := c.Report(t, "diagnose").Expect(t, 1, "owner-missing ConfigMap/unresolvable", "owner-kind-misspelled ConfigMap/unresolvable")
	lab.Says(t, fmt.Sprint(r.Unchecked), "owner ConfigMap/owner", "the garbage collector is still deleting")
	lab.Says(t, screen(), "confirming")

	lab.Says(t, fmt.Sprint(r.Unchecked), "to keep one, diagnose it by name")
	stopControllers() // So that the one we name is still there.
	left := lab.Must(c.Typed.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{}))(t).Items
	name := left[len(left)-1].Name
	c.Report(t, "diagnose --direction up configmap/"+name).Expect(t, 1, "owner-missing ConfigMap/"+name)
}
