package object

import (
	"iter"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Ingress is a view of an Ingress.
type Ingress struct {
	Spec struct {
		Default backend `json:"defaultBackend"`
		TLS     []struct {
			Secret string `json:"secretName"`
		} `json:"tls"`
		Rules []struct {
			HTTP struct {
				Paths []struct {
					Backend backend `json:"backend"`
				} `json:"paths"`
			} `json:"http"`
		} `json:"rules"`
	} `json:"spec"`
}

type backend struct {
	Service struct {
		Name string `json:"name"`
	} `json:"service"`
}

// Needs yields the names of its Secrets and Services. A name may be empty.
func (i Ingress) Needs() iter.Seq2[schema.GroupKind, string] {
	return func(yield func(schema.GroupKind, string) bool) {
		more := yield(kinds.Service, i.Spec.Default.Service.Name)
		for _, tls := range i.Spec.TLS {
			more = more && yield(kinds.Secret, tls.Secret)
		}
		for _, rule := range i.Spec.Rules {
			for _, path := range rule.HTTP.Paths {
				more = more && yield(kinds.Service, path.Backend.Service.Name)
			}
		}
	}
}
