package cluster

import (
	"context"
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/transport"

	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// ask posts the review, and returns its status.allowed.
func (c *Client) ask(ctx context.Context, review source.Review) (bool, error) {
	r := request{path: "/apis/authorization.k8s.io/v1/", accept: runtime.ContentTypeJSON}
	if review.Namespace != "" {
		if err := checkSegment(review.Namespace); err != nil {
			return false, err
		}
		r.path += "namespaces/" + review.Namespace + "/"
	}
	r.path += review.Resource
	if review.As != "" {
		r.header = http.Header{transport.ImpersonateUserHeader: {review.As}, transport.ImpersonateGroupHeader: review.Groups}
	}
	var err error
	if r.review, err = json.Marshal(review.Body); err != nil {
		return false, err
	}
	answer, err := doJSON[struct {
		Status struct {
			Allowed bool `json:"allowed"`
		} `json:"status"`
	}](ctx, c, r)
	return answer.Status.Allowed, err
}
