package ownergraph

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Source is where objects come from. It is safe for concurrent use.
type Source struct{ open func() source.Source }

// FromConfig reads from a cluster, with fresh discovery for each [Load]. It ignores the config's
// rate limit. config.Timeout, by default 20 seconds, bounds each read with its retries; a list gets
// it anew for every 50,000 objects.
func FromConfig(config *rest.Config) (*Source, error) {
	client, err := cluster.New(config)
	if err != nil {
		return nil, err
	}
	return &Source{func() source.Source { return client.Fresh() }}, nil
}

// FromObjects reads from copies of the objects, or of lists of them, which are taken to be all that exist. The kinds
// are Kubernetes' built-in ones, those of the CRDs among the objects, and the objects' own.
// An object that is not of a built-in Go type must have its apiVersion and kind set.
func FromObjects(objects ...runtime.Object) (*Source, error) {
	files, err := source.FromRuntime(objects)
	if err != nil {
		return nil, err
	}
	return &Source{func() source.Source { return files }}, nil
}
