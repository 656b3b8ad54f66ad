package workload

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

func TestOnlyAMarkedPortIsAsked(t *testing.T) {
	for container, want := range map[string]int{
		`{"args":["--metrics-bind-address=:8080"]}`:                                            8080,
		`{"args":["--metrics-addr","0.0.0.0:9090"]}`:                                           9090,
		`{"ports":[{"name":"http-prom","containerPort":8080}]}`:                                8080,
		`{"ports":[{"name":"http","containerPort":8080}]}`:                                     0,
		`{"args":["--metrics-bind-address=127.0.0.1:8080"]}`:                                   0,
		`{"args":["--metrics-bind-address=0"],"ports":[{"name":"metrics","containerPort":1}]}`: 0,
	} {
		pod := Pod{Object: &object.Object{Extra: &object.Extra{}}}
		if err := json.Unmarshal([]byte(`{"spec":{"containers":[`+container+`]}}`), &pod.View); err != nil {
			t.Fatal(err)
		}
		if e, ok := metricsEndpoint(pod); ok != (want > 0) || ok && e.Port != want {
			t.Errorf("%s: port %d, %t; want %d", container, e.Port, ok, want)
		}
	}
}

func TestQueueOfOneKind(t *testing.T) {
	const series = `workqueue_depth{controller="store",name="store",priority=""} 2
workqueue_depth{controller="store",name="store",priority="-100"} 3
workqueue_depth{controller="storeclass",name="storeclass"} 40
workqueue_longest_running_processor_seconds{name="store"} 308
controller_runtime_active_workers{controller="store"} 2
controller_runtime_max_concurrent_reconciles{controller="store"} 2
controller_runtime_reconcile_total{controller="store",result="success"} 7
`
	if got, err := queueIn(series, "Store", ""); err != nil || got != (Queue{Depth: 5, Reconciles: 7, Active: 2, Workers: 2, Longest: 308 * time.Second}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := queueIn(series, "Shelf", ""); err == nil {
		t.Errorf("another kind has the queue %+v", got)
	}
}
