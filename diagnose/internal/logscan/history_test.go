package logscan

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestTheObjectOfAnErrorInEveryFormat(t *testing.T) {
	const zap = `{"level":"error","ts":1767272400,"msg":"Reconciler error","controllerKind":"Widget","namespace":"shop","name":"main","error":"no \"disk\""}`
	for name, log := range map[string]string{
		"zap":         zap,
		"zap console": "2026-01-01T13:00:00Z\tERROR\tReconciler error\t" + `{"controller": "widget", "Widget": {"name":"main","namespace":"shop"}, "error": "no \"disk\""}`,
		"old zap":     "1.7672724e+09\tERROR\tcontroller-runtime.controller\tReconciler error\t" + `{"controller": "widget", "request": "shop/main", "error": "no \"disk\""}`,
		"klog":        `2026-01-01T13:00:00Z E0101 13:00:00.000000 1 controller.go:3] "Reconciler error" err="no \"disk\"" controller="widget" Widget="shop/main"`,
		"old klog":    `2026-01-01T13:00:00Z E0101 13:00:00.000000 1 controller.go:3] error syncing 'shop/main': no "disk"`,
		"logrus":      `time="2026-01-01T14:00:00+01:00" level=error msg="no \"disk\"" name=main namespace=shop`,
		"Java":        `2026-01-01 13:00:00,000 EventProcessor [ERROR] ResourceID{name='main', namespace='shop'}: no "disk"`,
		"Strimzi":     `2026-01-01 13:00:00 ERROR AbstractOperator:1 - Reconciliation #1(timer) Kafka(shop/main): no "disk"`,
		"kopf":        `[2026-01-01 13:00:00,000] kopf.objects [ERROR   ] [shop/main] no "disk"`,
		"kube-rs":     `2026-01-01T13:00:00Z ERROR reconciling object{object.ref=Widget.v1.example.com/main.shop}: no "disk"`,
		"Loki":        `{"labels":{"namespace":"operators"},"line":` + strconv.Quote(zap) + `}`,
		"Fluent Bit":  `{"kubernetes":{"name":"x","namespace":"operators"},"log":` + strconv.Quote(zap) + `}`,
		"indented":    "[\n  {\n    \"jsonPayload\": {\n      " + strings.ReplaceAll(zap[1:len(zap)-1], ",", ",\n      ") + "\n    }\n  }\n]",
		"one line":    `[{"level":"info","name":"other","namespace":"a"},` + zap + `]`,
		"CSV":         `1,"` + strings.ReplaceAll(zap, `"`, `""`) + `"`,
	} {
		s := scan(t, strings.NewReader(log))
		if len(s.Histories) == 0 {
			t.Errorf("%s: no object", name)
			continue
		}
		h := s.Histories[len(s.Histories)-1]
		if f := h.Failure; h.Namespace != "shop" || h.Name != "main" || h.Loose || f.Soft || f.Count != 1 || !strings.HasSuffix(f.Text, `no "disk"`) || f.Time.Unix() != 1767272400 {
			t.Errorf("%s: %v %+v", name, h.Subject, f)
		}
	}
}

// reconciles logs one every so often, which fails where outcomes has an x.
func reconciles(outcomes string, every time.Duration) io.Reader {
	var log bytes.Buffer
	for i, outcome := range outcomes {
		fields := fmt.Sprintf(`"ts":%q,"controllerKind":"Widget","name":"main","reconcileID":"%d"`, time.Unix(1767272400, 0).Add(time.Duration(i)*every).Format(time.RFC3339Nano), i)
		fmt.Fprintf(&log, `{"level":"info","msg":"reconciling",%s}`+"\n"+`{"level":"info","msg":"waiting for 2 Pods",%[1]s}`+"\n", fields)
		if outcome == 'x' {
			fmt.Fprintf(&log, `{"level":"error","error":"failed",%s}`+"\n", fields)
		}
	}
	return &log
}

func TestFailuresAndLoops(t *testing.T) {
	for _, c := range []struct {
		outcomes                string
		every                   time.Duration
		failures, retries, loop int
	}{
		{"xxx", time.Second, 3, 0, 0},
		{"xx..", time.Second, 2, 2, 0},
		{"xx...x", time.Second, 1, 0, 0},
		{strings.Repeat(".", 30), time.Second, 0, 30, 30},
		{strings.Repeat(".", 30), 2 * time.Second, 0, 30, 0},
		{strings.Repeat(".", 30), time.Millisecond, 0, 30, 0},
	} {
		h := scan(t, reconciles(c.outcomes, c.every)).Histories[0]
		if h.Failure.Count != c.failures || h.Failure.Retries != c.retries || h.Loop.Count != c.loop || h.Repeats()[0].Text != "waiting for 2 Pods" {
			t.Errorf("%+v: %+v %+v %+v", c, h.Failure, h.Loop, h.Repeats())
		}
	}
}

func TestStartOfAProcess(t *testing.T) {
	p := scan(t, strings.NewReader(`I0101 13:00:00.000000 1 leaderelection.go:2] attempting to acquire leader lease system/lock.example.com...
{"level":"info","msg":"Starting EventSource","controller":"widget","controllerKind":"Widget","source":"kind source: *v1.Widget"}
{"level":"info","msg":"Starting EventSource","controller":"widget","controllerKind":"Widget","source":"kind source: *unstructured.Unstructured[v1 Secret]"}
{"level":"info","msg":"Starting EventSource","controller":"other","source":"channel source: 0xc0"}
panic: index out of range

goroutine 1 [running]:`)).Process
	if c := p.Controllers; p.Lease != "system/lock.example.com" || !p.Waiting || p.Panic.Text != "panic: index out of range" ||
		len(c) != 2 || fmt.Sprint(c[0].Watches) != "[Widget Secret]" || c[0].Opaque || c[0].Started || !c[1].Opaque {
		t.Errorf("%+v", p)
	}
}

func TestEveryAPIOfADiscoveryError(t *testing.T) {
	const down = ": the server is currently unable to handle the request"
	clues := Parse("unable to retrieve the complete list of server APIs: a.example.com/v1" + down + ", b.example.com/v2" + down)
	if len(clues) != 2 || clues[0].Count != 1 || clues[1].APIVersion != "b.example.com/v2" {
		t.Errorf("%+v", clues)
	}
}
