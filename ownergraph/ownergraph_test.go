package ownergraph_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

func TestTargetsInAList(t *testing.T) {
	src, err := ownergraph.FromObjects(&corev1.SecretList{Items: []corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Name: "listed"}}}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"listed": nil, "other": ownergraph.ErrNotFound} {
		if _, err := ownergraph.Load(t.Context(), src, ownergraph.Query{Targets: []ownergraph.Target{{Type: "secret", Name: name}}}); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
}
