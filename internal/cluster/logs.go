package cluster

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// readLog asks for the kubelet's timestamps, because many loggers write no year or no time zone.
func (c *Client) readLog(ctx context.Context, log source.Log, part source.LogPart, read func(io.Reader) error) error {
	if err := cmp.Or(checkSegment(log.Namespace), checkSegment(log.Pod)); err != nil {
		return err
	}
	query := url.Values{"container": {log.Container}, "timestamps": {"true"}, "previous": {strconv.FormatBool(log.Previous)}}
	for name, limit := range map[string]int{"limitBytes": part.FirstBytes, "tailLines": part.LastLines} {
		if limit > 0 {
			query.Set(name, strconv.Itoa(limit))
		}
	}
	r := request{path: "/api/v1/namespaces/" + log.Namespace + "/pods/" + log.Pod + "/log", query: query, accept: "application/json, */*", once: true}
	return c.do(ctx, r, func(resp *http.Response) error { return read(resp.Body) })
}
