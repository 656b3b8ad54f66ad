// Command etcd is the store behind the tests' API servers. It is a module of its own so that its
// dependencies stay out of the plugin's.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
