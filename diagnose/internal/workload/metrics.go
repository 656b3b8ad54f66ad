package workload

import (
	"cmp"
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file reads the queue and the workers of a controller from its metrics.

// Queue is what one controller of a process is doing now.
type Queue struct {
	// Depth counts the requests that wait, and Reconciles all that have ended since the start.
	Depth, Reconciles int
	// Active of its Workers are busy. Workers is 0 if the metrics do not say.
	Active, Workers int
	// Longest is the time that the oldest unfinished reconcile has taken.
	Longest time.Duration
}

var (
	// ErrNoMetrics says that there was nothing to ask.
	ErrNoMetrics = errors.New("no port is marked as serving metrics")
	errNoQueue   = errors.New("they have no queue for this kind")

	metricsPort = regexp.MustCompile(`metrics|prom`)
	metricsFlag = regexp.MustCompile(`(?:^| )--?metrics-(?:bind-|listen-)?(?:address|addr|port)[= ](\S+)`)
	secureFlag  = regexp.MustCompile(`(?:^| )--?metrics-secure(?:=true)?(?: |$)`)
)

// metricsEndpoint returns a port that a flag, its name or an annotation marks. A GET of any other could run anything.
func metricsEndpoint(pod Pod) (e source.Endpoint, ok bool) {
	const usualTLS = 8443
	e = source.Endpoint{Namespace: pod.Namespace, Pod: pod.Name}
	for _, c := range pod.View.Spec.Containers {
		line := strings.Join(slices.Concat(c.Command, c.Args), " ")
		if m := metricsFlag.FindStringSubmatch(line); m != nil {
			host, port, err := net.SplitHostPort(m[1])
			if err != nil {
				port = m[1]
			}
			e.Port, _ = strconv.Atoi(port) // Any other value turns the metrics off, as 0 does.
			e.TLS = secureFlag.MatchString(line) || e.Port == usualTLS
			return e, e.Port > 0 && host != "localhost" && !net.ParseIP(host).IsLoopback()
		}
		for _, port := range c.Ports {
			if e.Port == 0 && metricsPort.MatchString(port.Name) {
				e.Port, e.TLS = port.Number, strings.Contains(port.Name, "https") || port.Number == usualTLS
			}
		}
	}
	if marks := pod.Marks(); e.Port == 0 && cmp.Or(marks["prometheus.io/path"], "/metrics") == "/metrics" {
		e.Port, _ = strconv.Atoi(marks["prometheus.io/port"]) // It is 0 without the annotation.
	}
	return e, e.Port > 0
}

// Queue asks the leader for that of a kind. name is what the log calls its controller, or "".
func (w *Workload) Queue(ctx context.Context, p *analysis.Pass, kind, name string) (Queue, error) {
	pods := slices.DeleteFunc(slices.Clone(w.State(ctx, p).Pods), func(pod Pod) bool { return !isRunning(pod) })
	if len(pods) == 0 || p.Read.Info().Metrics == nil {
		return Queue{}, ErrNoMetrics
	}
	_, leader, _ := w.lease(ctx, p, pods, w.Namespace) // Without a Lease, any Pod works.
	endpoint, ok := metricsEndpoint(pods[max(slices.IndexFunc(pods, func(pod Pod) bool { return pod.Name == leader }), 0)])
	if !ok {
		return Queue{}, ErrNoMetrics
	}
	series, err := p.Read.Metrics(ctx, endpoint)
	if err != nil {
		return Queue{}, err
	}
	return queueIn(series, kind, name)
}

func queueIn(series, kind, name string) (q Queue, err error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(series))
	if err != nil {
		return q, errors.New("they are not in the text format of Prometheus")
	}
	err = errNoQueue
	for family, metrics := range families {
		for _, m := range metrics.GetMetric() {
			if !slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return namesController(l, kind, name) }) {
				continue
			}
			switch value := m.GetUntyped().GetValue(); {
			case strings.HasSuffix(family, "_depth"):
				q.Depth, err = q.Depth+int(value), nil
			case strings.HasSuffix(family, "_processor_seconds"):
				q.Longest, err = max(q.Longest, time.Duration(value*float64(time.Second))), nil
			case strings.HasSuffix(family, "_active_workers"):
				q.Active, err = q.Active+int(value), nil
			case strings.HasSuffix(family, "_concurrent_reconciles"):
				q.Workers += int(value)
			case strings.HasSuffix(family, "_reconcile_total"):
				q.Reconciles += int(value)
			}
		}
	}
	return q, err
}

// namesController takes the usual names: the kind in lower case, alone, after a group or a path, or before "controller".
func namesController(label *dto.LabelPair, kind, name string) bool {
	if label.GetName() != "name" && label.GetName() != "controller" {
		return false
	}
	value := strings.TrimRight(strings.TrimSuffix(strings.ToLower(label.GetValue()), "controller"), "-_")
	words := strings.FieldsFunc(value, func(r rune) bool { return r == '/' || r == '.' || r == '-' })
	if name != "" {
		return label.GetValue() == name
	}
	return slices.Contains(words, strings.ToLower(kind))
}
