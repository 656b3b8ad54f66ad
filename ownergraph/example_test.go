package ownergraph_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

func Example() {
	// ownergraph.FromConfig reads a cluster instead.
	src, err := ownergraph.FromObjects(
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings", UID: "2",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Deployment", Name: "web", UID: "1"}},
		}},
	)
	if err != nil {
		log.Fatal(err)
	}
	graph, err := ownergraph.Load(context.Background(), src, ownergraph.Query{Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	for ref := range graph.References() {
		fmt.Println(ref.Dependent.Name, ref.State, "- the UID is in", ref.Owner.APIVersion)
	}
	fmt.Println(len(graph.Unchecked()), "unchecked")
	// Output:
	// settings wrong-group - the UID is in apps/v1
	// 0 unchecked
}
