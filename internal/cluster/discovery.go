package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// acceptDiscovery also takes v2beta1, which has v2's form and is all that 1.27 to 1.29 serve.
const acceptDiscovery = discovery.AcceptV2 + "," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + discovery.AcceptV1

// root is the answer of /api or /apis, in the aggregated or the older form.
type root struct {
	Items    []apidiscoveryv2.APIGroupDiscovery `json:"items"`
	Groups   []metav1.APIGroup                  `json:"groups"`
	Versions []string                           `json:"versions"`
	err      error
}

// Catalog implements source.Source. It asks the server once and never reads kubectl's disk cache,
// which can hold a deleted CRD for hours.
func (c *Client) Catalog(ctx context.Context) (*kinds.Catalog, error) {
	c.catalogMu.Lock()
	defer c.catalogMu.Unlock()
	var err error
	if c.catalog == nil {
		c.catalog, err = c.discover(ctx)
	}
	return c.catalog, err
}

func (c *Client) discover(ctx context.Context) (*kinds.Catalog, error) {
	paths := []string{"/api", "/apis"}
	var sent atomic.Int64
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) {
		if sent.Add(1) == int64(len(paths)) {
			c.markAsked()
		}
	}})
	roots := source.Each(paths, func(path string) root {
		r, err := doJSON[root](traced, c, request{path: path, accept: acceptDiscovery})
		r.err = err
		return r
	})
	var aggregated []apidiscoveryv2.APIGroupDiscovery
	var versions []schema.GroupVersion
	for _, r := range roots {
		if r.err != nil {
			return nil, c.connectionError(r.err)
		}
		aggregated = append(aggregated, r.Items...)
		for _, v := range r.Versions {
			versions = append(versions, schema.GroupVersion{Version: v})
		}
		for _, group := range r.Groups {
			for _, v := range group.Versions {
				versions = append(versions, schema.GroupVersion{Group: group.Name, Version: v.Version})
			}
		}
	}
	if len(aggregated)+len(versions) == 0 {
		return nil, c.connectionError(errors.New("it lists no Kubernetes API"))
	}
	c.markAsked() // An importer's transport may not trace.
	d := Aggregated(aggregated)
	c.discoverEach(ctx, versions, &d)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The core group comes first even if only one of the roots was aggregated.
	if i := slices.IndexFunc(d.Lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == "v1" }); i > 0 {
		d.Lists = slices.Concat(d.Lists[i:i+1], d.Lists[:i], d.Lists[i+1:])
	}
	return kinds.New(d), nil
}

func (c *Client) connectionError(err error) error {
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the server at %s did not accept the credentials: %w", c.base.Host, err)
	}
	return fmt.Errorf("cannot use the server at %s: %w", c.base.Host, err)
}

// Aggregated converts aggregated discovery, and keeps the versions that it marks stale.
func Aggregated(items []apidiscoveryv2.APIGroupDiscovery) kinds.Discovery {
	groups, resources, failed := discovery.SplitGroupsAndResources(apidiscoveryv2.APIGroupDiscoveryList{Items: items})
	d := kinds.Discovery{Complete: true, Failed: map[schema.GroupVersion]error{}}
	for gv := range failed {
		d.Failed[gv] = kinds.ErrNoDiscovery
	}
	for _, group := range groups.Groups {
		for _, v := range group.Versions {
			if list := resources[schema.GroupVersion{Group: group.Name, Version: v.Version}]; list != nil {
				d.Lists = append(d.Lists, list)
			}
		}
	}
	return d
}

// discoverEach asks for each version separately, as servers before 1.27 require.
func (c *Client) discoverEach(ctx context.Context, versions []schema.GroupVersion, d *kinds.Discovery) {
	type answer struct {
		list metav1.APIResourceList
		err  error
	}
	answers := source.Each(versions, func(gv schema.GroupVersion) (a answer) {
		a.list, a.err = doJSON[metav1.APIResourceList](ctx, c, request{path: versionPath(gv), accept: runtime.ContentTypeJSON})
		return a
	})
	for i, a := range answers {
		switch {
		case a.err == nil:
			d.Lists = append(d.Lists, &a.list)
		case !hasCode(a.err, http.StatusNotFound): // 404: its last CRD has just been deleted.
			d.Failed[versions[i]] = a.err
		}
	}
}

func hasCode(err error, code int32) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code == code
}

func versionPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}
