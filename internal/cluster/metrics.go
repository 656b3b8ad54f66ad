package cluster

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

const (
	metricsDeadline = 3 * time.Second
	mostMetrics     = 16 << 20
)

// controllerSeries are those of controller-runtime and of client-go's queue. None of them names an object.
var controllerSeries = regexp.MustCompile(`^(\w+_)?(workqueue_(depth|longest_running_processor_seconds)|` +
	`controller_runtime_(active_workers|max_concurrent_reconciles|reconcile_total))\{`)

// metrics asks through the API server's proxy, which does not pass the user's credentials on.
func (c *Client) metrics(ctx context.Context, e source.Endpoint) (string, error) {
	if err := cmp.Or(checkSegment(e.Namespace), checkSegment(e.Pod)); err != nil {
		return "", err
	}
	target := fmt.Sprintf("%s:%d", e.Pod, e.Port)
	if e.TLS {
		target = "https:" + target
	}
	ctx, cancel := context.WithTimeoutCause(ctx, metricsDeadline, &DeadlineError{metricsDeadline})
	defer cancel()
	var kept strings.Builder
	r := request{path: "/api/v1/namespaces/" + e.Namespace + "/pods/" + target + "/proxy/metrics", accept: "text/plain, */*", once: true, fromPod: true}
	err := c.do(ctx, r, func(resp *http.Response) error {
		body := &io.LimitedReader{R: resp.Body, N: mostMetrics}
		lines := bufio.NewScanner(body)
		for lines.Scan() {
			if controllerSeries.Match(lines.Bytes()) {
				kept.WriteString(lines.Text() + "\n")
			}
		}
		if body.N == 0 {
			return fmt.Errorf("it is larger than %d MiB", mostMetrics>>20)
		}
		return lines.Err()
	})
	if err != nil {
		return "", err
	}
	return kept.String(), nil
}

// withoutRedirects returns a client for an answer that a Pod writes. client-go would send the user's token to any host that it names.
func withoutRedirects(client *http.Client) *http.Client {
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &direct
}
