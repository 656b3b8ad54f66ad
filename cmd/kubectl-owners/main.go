// Command kubectl-owners is a kubectl plugin that says why ownership or reconciliation is failing,
// and how to fix it without losing data.
package main

import (
	"context"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/klog/v2"

	"github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/cli"
)

// Only watch catches a signal. The other commands have nothing to clean up, so the defaults are
// right: Ctrl-C and a closed pipe end it at once, in silence, with the signal's status.
func main() {
	klog.SetLogger(logr.Discard()) // Without -v, each failure is reported once, in our words.
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(cli.Run(context.Background(), os.Args, streams))
}
