package diagnose_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

func load(q ownergraph.Query, objects ...runtime.Object) *ownergraph.Graph {
	src, err := ownergraph.FromObjects(objects...)
	if err != nil {
		log.Fatal(err)
	}
	graph, err := ownergraph.Load(context.Background(), src, q)
	if err != nil {
		log.Fatal(err)
	}
	return graph
}

func Example() {
	graph := load(ownergraph.Query{},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "new"}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "password", UID: "1",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "db", UID: "old"}},
		}},
	)
	report, err := diagnose.Run(context.Background(), graph, diagnose.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Printf("%s: %s\nfirst remedy: %s\n", f.Rule, f.Summary, f.Remedies[0].Risk)
	}
	// Output:
	// owner-recreated: the garbage collector will delete Secret/password
	// first remedy: safe
}

func Example_logs() {
	const text = `E0101 sync.go:10] no matches for kind "Deployment" in version "v1"`
	report, err := diagnose.Run(context.Background(), load(ownergraph.Query{NoSweep: true}), diagnose.Options{
		Logs: maps.All(map[string]io.Reader{"operator.log": strings.NewReader(text)}),
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Printf("%s:%d: %s: %s\n", f.File, f.Line, f.Rule, f.Message)
	}
	// Output:
	// operator.log:1: owner-wrong-group: the kind Deployment is in apps/v1, not in v1
}
