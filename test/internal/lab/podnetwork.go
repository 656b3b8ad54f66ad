package lab

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// startPodNetwork stands in for a cluster's network, because the API server does not proxy to a loopback address. The
// server sends each connection to a Pod or a Node here, and it goes to the same port on loopback. It returns the
// path of the server's configuration.
func (c *Cluster) startPodNetwork(t testing.TB) string {
	t.Helper()
	dir := Must(os.MkdirTemp("", "pods"))(t) // The path of a socket must be short.
	socket := filepath.Join(dir, "socket")
	listener := Must(net.Listen("unix", socket))(t)
	t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	go func() { _ = http.Serve(listener, http.HandlerFunc(tunnel)) }()
	return c.Write(t, "egress.yaml", `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: "`+socket+`"}}}}]`)
}

func tunnel(w http.ResponseWriter, r *http.Request) {
	_, port, _ := net.SplitHostPort(r.URL.Host)
	to, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = to.Close() }()
	from, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = from.Close() }()
	_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n") // Either side may hang up at any time.
	go func() { _, _ = io.Copy(to, from); _ = to.Close() }()
	_, _ = io.Copy(from, to)
}

// FreePort returns a port on loopback that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	_, port, _ := net.SplitHostPort(freeAddress(t))
	return port
}
