package diagnose_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// An operator's own test can pass its real predicate and map function. *unstructured.Unstructured
// is a client.Object, so a controller-runtime predicate needs only a one-line adapter.
func ExampleSimulateReconcile() {
	graph := load(ownergraph.Query{Namespace: "shop", Targets: []ownergraph.Target{{Type: "configmap", Name: "settings"}}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings", UID: "1"}},
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "ours", UID: "2", Labels: map[string]string{"class": "edge"}}},
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "theirs", UID: "3"}},
	)
	isEdge := func(e diagnose.Event) (bool, error) { return e.Object.GetLabels()["class"] == "edge", nil }
	everyService := func(_ context.Context, _ *unstructured.Unstructured, services []*unstructured.Unstructured) (keys []types.NamespacedName, _ error) {
		for _, s := range services {
			keys = append(keys, types.NamespacedName{Namespace: s.GetNamespace(), Name: s.GetName()})
		}
		return keys, nil
	}
	report, err := diagnose.SimulateReconcile(context.Background(), graph, diagnose.Trigger{}, diagnose.Options{
		Controller: diagnose.Controller{
			For:     diagnose.Watch{Type: "services", Predicate: isEdge},
			Watches: []diagnose.Watch{{Type: "configmaps", Map: everyService}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Requests)
	fmt.Println(report.Findings[0].Summary)
	// Output:
	// [shop/ours shop/theirs]
	// Service/theirs is reconciled, although the For predicate excludes it
}

func ExampleSimulateDelete() {
	graph := load(ownergraph.Query{Namespace: "shop", Targets: []ownergraph.Target{{Type: "configmap", Name: "db"}}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "1"}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "password", UID: "2", Finalizers: []string{"example.com/revoke"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "db", UID: "1", BlockOwnerDeletion: new(true)}},
		}},
	)
	report, err := diagnose.SimulateDelete(context.Background(), graph, metav1.DeletePropagationForeground, diagnose.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, o := range report.Outcomes {
		fmt.Printf("%s is %s: %s\n", o.Object, o.Outcome, o.Reason)
	}
	// Output:
	// ConfigMap/db is held: waits for Secret/password
	// Secret/password is held: waits for the finalizer example.com/revoke
}
