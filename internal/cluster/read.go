package cluster

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// restarts is how often a list begins again after its continue token has expired.
const restarts = 2

var errTypeGone = errors.New("the server no longer serves this type")

// Info implements source.Source.
func (c *Client) Info() source.Info {
	return source.Info{
		Live: true, Now: c.now, Asked: c.asked, Rediscover: c.discover, Review: c.ask, Version: c.serverVersion,
		ReadLog: c.readLog, Watch: c.watch, Replay: c.replay, Metrics: c.metrics,
	}
}

// accept asks for no more than depth needs. as is PartialObjectMetadata or its list.
func accept(t *kinds.Type, depth object.Depth, as string) string {
	partial := ";as=" + as + ";g=meta.k8s.io;v=v1"
	proto, partialJSON := runtime.ContentTypeProtobuf+partial, runtime.ContentTypeJSON+partial
	switch {
	case t.GroupKind == kinds.Secret && depth == object.Metadata:
		return proto + "," + partialJSON // Never plain JSON, which would hold the data.
	case t.GroupKind == kinds.Secret && depth != object.WithRelease:
		return partialJSON
	case depth == object.Metadata && t.GroupKind != kinds.StatefulSet: // Its spec can hold references.
		return proto + "," + partialJSON + "," + runtime.ContentTypeJSON
	}
	return runtime.ContentTypeJSON
}

// checkSegment refuses names that would change a path: they come from references, which anyone can write.
func checkSegment(name string) error {
	if problems := content.IsPathSegmentName(name); len(problems) > 0 {
		return fmt.Errorf("the name %q %s", name, problems[0])
	}
	return nil
}

func objectPath(key source.Key) (string, error) {
	if err := cmp.Or(checkSegment(key.Namespace), checkSegment(key.Name)); err != nil {
		return "", err
	}
	path := versionPath(schema.GroupVersion{Group: key.Type.Group, Version: cmp.Or(key.Version, key.Type.Version)})
	if key.Type.Namespaced && key.Namespace != "" {
		path += "/namespaces/" + key.Namespace
	}
	if path += "/" + key.Type.Resource; key.Name != "" {
		path += "/" + key.Name
	}
	return path, nil
}

// read is do, except that a type that has missed one deadline is not waited for again.
func (c *Client) read(ctx context.Context, key source.Key, r request, read func(*http.Response) error) error {
	resource := key.Type.GroupResource().WithVersion(cmp.Or(key.Version, key.Type.Version))
	if _, silent := c.silent.Load(resource); silent {
		return &DeadlineError{c.deadline}
	}
	err := c.do(ctx, r, read)
	if _, missed := errors.AsType[*DeadlineError](err); missed {
		c.silent.Store(resource, true)
	}
	return err
}

// Get implements source.Source.
func (c *Client) Get(ctx context.Context, key source.Key, depth object.Depth) (*object.Object, error) {
	path, err := objectPath(key)
	if err != nil {
		return nil, err
	}
	if key.Name == "" || key.Type.Namespaced && key.Namespace == "" {
		return nil, fmt.Errorf("reading one of %s needs a name and a namespace", key.Type)
	}
	var o *object.Object
	err = c.read(ctx, key, request{path: path, accept: accept(key.Type, depth, "PartialObjectMetadata")}, func(resp *http.Response) (err error) {
		if isProto(resp) {
			o, err = object.ReadProto(bufio.NewReader(resp.Body), key.Type)
			return err
		}
		decoder := object.Decoder{Depth: depth}
		doc, err := decoder.Decode(jsontext.NewDecoder(resp.Body, object.Lenient))
		if err == nil {
			o, err = decoder.Finish(doc, key.Type)
		}
		return err
	})
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code == http.StatusNotFound {
		// A 404 that names no object is about the path: the CRD has gone, or a proxy answered.
		if details := status.ErrStatus.Details; details == nil || details.Name == "" {
			return nil, errTypeGone
		}
		return nil, source.ErrAbsent
	}
	if apierrors.IsForbidden(err) {
		return c.getByList(ctx, key, depth, err)
	}
	return o, err
}

// getByList serves a caller who may list but not get. A sweep's account can thus do without get on
// every resource, which would also allow pods/exec and nodes/proxy. If it fails, the refusal stands.
func (c *Client) getByList(ctx context.Context, key source.Key, depth object.Depth, refusal error) (*object.Object, error) {
	versioned := *key.Type
	versioned.Version = cmp.Or(key.Version, versioned.Version)
	listing, err := c.List(ctx, source.Selection{Type: &versioned, Namespace: key.Namespace, Name: key.Name, Depth: depth})
	if err != nil {
		return nil, refusal
	}
	for _, o := range listing.Objects {
		if o.Name == key.Name {
			o.Type = key.Type
			return o, nil
		}
	}
	if !key.Type.Namespaced && !c.seesAll(ctx, key.Type) {
		return nil, refusal
	}
	return nil, source.ErrAbsent
}

// seesAll reports whether a list of a cluster-scoped type leaves nothing out. OpenShift lists only the caller's own projects.
// A proxy for tenants does the same for other types, and then answers a list that RBAC itself would refuse.
func (c *Client) seesAll(ctx context.Context, t *kinds.Type) bool {
	if t.Group == "project.openshift.io" {
		return false
	}
	list := &authorizationv1.ResourceAttributes{Verb: "list", Group: t.Group, Resource: t.Resource}
	allowed, err := c.ask(ctx, source.Review{
		Resource: "selfsubjectaccessreviews", Body: &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: list}},
	})
	return allowed && err == nil
}

// List implements source.Source.
func (c *Client) List(ctx context.Context, s source.Selection) (source.Listing, error) {
	for restart := 0; ; restart++ {
		objects, err := c.pages(ctx, s)
		switch {
		case hasCode(err, http.StatusGone) && restart < restarts:
		case hasCode(err, http.StatusNotFound):
			return source.Listing{}, errTypeGone
		default:
			return source.Listing{Objects: objects, Whole: err == nil}, err
		}
	}
}

func (c *Client) pages(ctx context.Context, s source.Selection) ([]*object.Object, error) {
	key := source.Key{Type: s.Type, Namespace: s.Namespace}
	path, err := objectPath(key)
	if err != nil {
		return nil, err
	}
	query, size := url.Values{}, c.chunkSize(ctx)
	if size > 0 {
		query.Set("limit", strconv.Itoa(size))
	}
	if s.Labels != nil {
		query.Set("labelSelector", s.Labels.String())
	}
	if s.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", s.Name).String())
	} else if s.Fields != "" {
		query.Set("fieldSelector", s.Fields)
	}
	r := request{path: path, query: query, accept: accept(s.Type, s.Depth, "PartialObjectMetadataList"), spent: new(time.Duration)}
	var objects []*object.Object
	for {
		var page []*object.Object
		var next string
		if err := c.read(ctx, key, r, func(resp *http.Response) (err error) {
			page, next, err = readList(resp, s)
			return err
		}); err != nil {
			return nil, err
		}
		if next != "" && next == query.Get("continue") || len(objects) > 0 && len(page) > 0 && source.KeyOf(page[0]) == source.KeyOf(objects[0]) {
			return nil, errors.New("the server repeats a page of the list")
		}
		if objects = append(objects, page...); next == "" {
			return objects, nil
		}
		query.Set("continue", next)
		if size > 0 && len(page) >= size { // Only a full page earns a new deadline.
			*r.spent = 0
		}
	}
}

func readList(resp *http.Response, s source.Selection) (items []*object.Object, next string, err error) {
	if isProto(resp) {
		return object.ReadProtoList(bufio.NewReaderSize(resp.Body, 16<<10), s.Type)
	}
	decoder := object.Decoder{Depth: s.Depth}
	list, err := decoder.Decode(jsontext.NewDecoder(resp.Body, object.Lenient))
	if err != nil {
		return nil, "", err
	}
	if !list.IsList {
		return nil, "", errors.New("it is not a list")
	}
	for _, doc := range list.Items {
		o, err := decoder.Finish(doc, s.Type)
		if err != nil {
			return nil, "", err
		}
		items = append(items, o)
	}
	return items, list.Continue, nil
}
