// Package ownerstest fails an operator's envtest suite on a broken owner reference or a missing permission.
//
// envtest has no garbage collector, and its client may do everything, so neither fault shows there by itself.
package ownerstest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// T is the part of a test that is used. A *testing.T and Ginkgo's GinkgoT() have it.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Config returns a copy of config for the operator's manager. Its requests are sent as before. When the test ends, it
// fails for each request that the roles in a folder do not allow, and for each owner reference that was written and
// does not find its owner.
//
// The test's own client should keep the original config.
func Config(t T, config *rest.Config, roles string) *rest.Config {
	t.Helper()
	install, errOfRoles := readRoles(roles)
	source, err := ownergraph.FromConfig(config)
	if err = errors.Join(errOfRoles, err); err != nil {
		t.Errorf("ownerstest: %v", err)
		return config
	}
	c := &checker{install: install, roles: roles, source: source, faults: map[string]bool{}, sound: map[string]bool{}}
	t.Cleanup(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, fault := range slices.Sorted(maps.Keys(c.faults)) {
			t.Errorf("ownerstest: %s", fault)
		}
	})
	watched := rest.CopyConfig(config)
	watched.ContentType, watched.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	watched.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{c, next} })
	return watched
}

func readRoles(dir string) (*project.Install, error) {
	p, err := project.Open(os.DirFS(dir), ".")
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", dir, err)
	}
	all, errOfRoles := project.Rendered(func(yield func(string, io.Reader) bool) {
		for i := 0; i < len(p.Files) && err == nil; i++ {
			var data []byte
			if data, err = p.Read(p.Files[i]); !yield(p.Files[i], bytes.NewReader(data)) {
				return
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", dir, err)
	} else if errOfRoles != nil || len(all.Installs) == 0 {
		return nil, fmt.Errorf("%s has no role", dir)
	}
	return all.Installs[0], nil
}

type checker struct {
	install *project.Install
	roles   string
	source  *ownergraph.Source

	mu     sync.Mutex
	faults map[string]bool
	// sound has the forms of reference that have found their owner once, and so are not looked up again.
	sound map[string]bool
}

func (c *checker) fail(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[fmt.Sprintf(format, args...)] = true
}

func (c *checker) need(p project.Permission, why string) {
	if c.install.Allows(p) == project.Denied && !strings.HasPrefix(p.Resource, "selfsubject") {
		c.fail("no role in %s grants %s on %s in the API group %q. %s", c.roles, p.Verb, p.Resource, p.Group, why)
	}
}

type transport struct {
	*checker
	next http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	asked, isResource := permissionOf(req)
	answer, err := t.next.RoundTrip(req)
	if !isResource || err != nil {
		return answer, err
	}
	t.need(asked, "The operator has sent such a request.")
	if create := asked; asked.Verb == "patch" && answer.StatusCode == http.StatusCreated {
		create.Verb = "create"
		t.need(create, "A server-side apply has created such an object.")
	}
	isStored := answer.StatusCode < http.StatusMultipleChoices && !req.URL.Query().Has("dryRun") && !strings.Contains(asked.Resource, "/")
	if !isStored || !slices.Contains([]string{"create", "update", "patch"}, asked.Verb) {
		return answer, nil
	}
	body, err := io.ReadAll(answer.Body)
	if err = errors.Join(err, answer.Body.Close()); err != nil {
		return nil, err
	}
	answer.Body = io.NopCloser(bytes.NewReader(body))
	var written metav1.PartialObjectMetadata
	if json.Unmarshal(body, &written) == nil && len(written.OwnerReferences) > 0 {
		t.checkReferences(req.Context(), asked, &written, asked.Verb == "create" || answer.StatusCode == http.StatusCreated)
	}
	return answer, nil
}

// checkReferences runs before the write returns, so that the test has not deleted the owner yet.
func (c *checker) checkReferences(ctx context.Context, asked project.Permission, o *metav1.PartialObjectMetadata, isNew bool) {
	form := fmt.Sprint(asked.Group, asked.Resource, isNew)
	for _, ref := range o.OwnerReferences {
		form += fmt.Sprint(" ", ref.APIVersion, ref.Kind, blocks(ref))
	}
	c.mu.Lock()
	isSound := c.sound[form]
	c.mu.Unlock()
	if isSound {
		return
	}
	target := ownergraph.Target{Type: strings.TrimSuffix(asked.Resource+"."+asked.Group, "."), Name: o.Name}
	g, err := ownergraph.Load(ctx, c.source, ownergraph.Query{Targets: []ownergraph.Target{target}, Namespace: o.Namespace, Direction: ownergraph.Up})
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, ownergraph.ErrNotFound) {
			c.fail("the owner references of %s could not be checked: %v", target.Type, err)
		}
		return
	}
	isSound = true
	for ref := range g.References() {
		if ref.Dependent.UID != o.UID {
			continue
		}
		if isSound = isSound && ref.State == ownergraph.Found; ref.State != ownergraph.Found && ref.State != ownergraph.Missing {
			c.fail("the reference of %s to %s/%s (%s) does not find its owner: %s", ref.Dependent, ref.Written.Kind, ref.Written.Name, ref.Written.APIVersion, ref.State)
		}
		if owner := (*graph.Handle)(g).Graph().Catalog.Map(ref.Written.APIVersion, ref.Written.Kind); isNew && blocks(ref.Written) && owner.Maps() {
			t := owner.Types[0]
			c.need(project.Permission{Group: t.Group, Resource: t.Resource + "/finalizers", Verb: "update", ClusterScoped: !t.Namespaced},
				"A cluster such as OpenShift asks for that when a reference sets blockOwnerDeletion.")
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sound[form] = isSound
}

func blocks(ref metav1.OwnerReference) bool {
	return ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
}
