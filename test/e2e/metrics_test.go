package e2e

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// TestMetrics reads those of real managers through the API server's proxy. They share one registry, so each has its own name.
func TestMetrics(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Lax: true, PodNetwork: true})
	k := c.StartKubelet(t)
	dropsUpdates := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}

	t.Run("a hung worker", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.serves, o.wire = true, func(b *builder.Builder) { b.Named("hung") }
		o.before = func(ctx context.Context, ledger *lab.Object) error {
			if ledger.GetName() == "other" {
				<-ctx.Done()
			}
			return nil
		}
		o.awaitReady(o.start())
		o.finds("main"+now).Expect(t, 0)
		c.Create(t, o.ledger("other"))
		o.edit()
		f := o.finds("main"+now, "reconcile-stuck Ledger/main").Findings[0]
		lab.Says(t, f.Message+f.SeenIn+strings.Join(f.Because, " "), "no worker is free", "the controller's metrics", "1 of 1 worker busy")
	})

	t.Run("a filtered change", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.serves, o.wire = true, func(b *builder.Builder) { b.Named("filtered").WithEventFilter(dropsUpdates) }
		o.awaitReady(o.start())
		o.settle()
		o.edit()
		f := o.finds("main"+now, "not-reconciled Ledger/main").Findings[0]
		lab.Says(t, strings.Join(f.Because, " ")+f.Remedies[0].Title, "is idle, so the change gave it no request", "check its filters")
	})

	t.Run("a redirect", func(t *testing.T) {
		var followed, credentials atomic.Bool
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
		defer elsewhere.Close()
		o := newOperator(t, c, k)
		pod := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			credentials.Store(r.Header.Get("Authorization") != "")
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		}))
		lab.Check(t, pod.Listener.Close())
		pod.Listener = lab.Must(net.Listen("tcp", "127.0.0.1:"+o.metrics))(t)
		pod.Start()
		defer pod.Close()
		o.wire = func(b *builder.Builder) { b.WithEventFilter(dropsUpdates) }
		o.awaitReady(o.start())
		o.edit()
		r := o.finds("main"+now, "not-reconciled Ledger/main").Expect(t, 1, "not-reconciled Ledger/main")
		if lab.Says(t, strings.Join(r.Findings[0].Because, " "), "Its metrics could not be read: 302"); followed.Load() || credentials.Load() {
			t.Errorf("the redirect was followed: %t; the Pod got credentials: %t", followed.Load(), credentials.Load())
		}
	})
}
