package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file reads the logs of a workload's Pods.

const (
	// Of a longer log on a cluster, the start shows the watches, and the last lines what happens now.
	firstBytes, lastLines = 2 << 20, 50_000
	// mostLogs bounds the workloads whose logs one run reads from a cluster.
	mostLogs = 60
)

type logsByWorkload map[source.Key]*Logs

func (w *Workload) podLogs(ctx context.Context, p *analysis.Pass) *Logs {
	ReadLogs(ctx, p, []*Workload{w})
	return analysis.Cache[logsByWorkload](p)[source.KeyOf(w.Object)]
}

// Reread returns the logs of the workload's Pods as they are now.
func (w *Workload) Reread(ctx context.Context, p *analysis.Pass) *Logs {
	delete(analysis.Cache[logsByWorkload](p), source.KeyOf(w.Object))
	return w.podLogs(ctx, p)
}

// container is one whose logs are read, with what came of that.
type container struct {
	source.Log
	status object.ContainerStatus
	// blank is a scanner that has read nothing.
	blank logscan.Scanner
	got   Logs
	into  *Logs
}

// ReadLogs reads those that have not been read yet, all at once. So kubelets that do not answer cost one deadline.
func ReadLogs(ctx context.Context, p *analysis.Pass, workloads []*Workload) {
	cache := analysis.Cache[logsByWorkload](p)
	var containers []*container
	for _, w := range workloads {
		key, logs := source.KeyOf(w.Object), &Logs{}
		switch {
		case cache[key] != nil:
			continue
		case p.NoPodLogs:
			logs.Err = errors.New("--no-pod-logs was given")
		case len(cache) >= mostLogs && p.Read.Info().Live:
			logs.Err = fmt.Errorf("only the logs of %d workloads are read", mostLogs)
		default:
			containers = append(containers, w.containersToRead(ctx, p, logs)...)
		}
		cache[key] = logs
	}
	for _, c := range source.Each(containers, func(c *container) *container { return c.readBoth(ctx, p) }) {
		all := c.into
		all.Current, all.Previous = append(all.Current, c.got.Current...), append(all.Previous, c.got.Previous...)
		all.Err, all.Cut, all.bytes = cmp.Or(all.Err, c.got.Err), cmp.Or(all.Cut, c.got.Cut), all.bytes+c.got.bytes
	}
}

// containersToRead returns those of the leader, or else of the first few Pods.
func (w *Workload) containersToRead(ctx context.Context, p *analysis.Pass, into *Logs) (containers []*container) {
	const mostPods = 3
	pods, err := w.pods(ctx, p)
	into.Err = err
	_, leader, _ := w.lease(ctx, p, pods, w.Namespace)
	if at := slices.IndexFunc(pods, func(pod Pod) bool { return pod.Name == leader && isRunning(pod) }); at >= 0 {
		pods = pods[at : at+1]
	}
	for i, pod := range pods[:min(len(pods), mostPods)] {
		for _, c := range pod.View.Status.Containers {
			if ownIn(pod)(c.Name) && (i == 0 || isRunning(pod)) {
				name := source.Log{Namespace: pod.Namespace, Pod: pod.Name, Container: c.Name}
				containers = append(containers, &container{Log: name, status: c, blank: *newScanner(p), into: into})
			}
		}
	}
	return containers
}

// readBoth reads the current log, and the previous one if the container has restarted.
func (c *container) readBoth(ctx context.Context, p *analysis.Pass) *container {
	waits := c.status.State.Waiting != nil
	if !waits {
		c.got.Current, c.got.Err = c.read(ctx, p, false)
	}
	if c.status.Restarts == 0 && c.status.Last.Terminated == nil {
		return c
	}
	// A kubelet does not always keep the previous one. While a container waits, its current log is that of its last run too.
	if c.got.Previous, _ = c.read(ctx, p, true); c.got.Previous == nil && waits {
		c.got.Previous, c.got.Err = c.read(ctx, p, false)
	}
	return c
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

// read returns one log, or none with an error.
func (c *container) read(ctx context.Context, p *analysis.Pass, previous bool) ([]*Log, error) {
	name, log := c.Log, &Log{Where: "the log of Pod/" + c.Pod}
	if name.Previous = previous; previous {
		log.Where = "the previous log of Pod/" + c.Pod
	}
	var in counter
	scan := func(part source.LogPart) error {
		defer func() { c.got.bytes += in.bytes }()
		return p.Read.Log(ctx, name, part, func(body io.Reader) error {
			log.Scanner, in = new(c.blank), counter{Reader: body}
			return log.Scan("", &in)
		})
	}
	err, info := scan(source.LogPart{FirstBytes: firstBytes}), p.Read.Info()
	if err == nil && info.Live && in.bytes >= firstBytes {
		start := log.Process
		if err = scan(source.LogPart{LastLines: lastLines}); err == nil && log.End.Number >= lastLines {
			log.Controllers, log.Scope, log.Lease = start.Controllers, start.Scope, cmp.Or(log.Lease, start.Lease)
			c.got.Cut = fmt.Errorf("only its first %d MiB and its last %d lines are read. Give all of it with --logs", firstBytes>>20, lastLines)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case log.Unreadable != "":
		return nil, errors.New("the kubelet answers " + text.Quote(log.Unreadable))
	case log.Overflow:
		c.got.Cut = errors.New("it has too many distinct errors or objects")
	}
	if log.Now = log.End.Time; info.Now != nil {
		log.Now = info.Now()
	}
	return []*Log{log}, nil
}
