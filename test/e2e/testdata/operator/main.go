// Command operator is a binary whose build info names controller-runtime.
package main

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() { fmt.Println(reconcile.Request{}) }
