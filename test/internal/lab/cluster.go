// Package lab runs real control planes on loopback, and the plugin against them.
package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is etcd and kube-apiserver with RBAC. No controller runs until StartControllers.
type Cluster struct {
	serverEnv   []string
	serverFlags []string
	stopServer  func()

	Dir        string
	Kubeconfig string
	Config     *rest.Config // an administrator's
	Client     client.Client
	Typed      kubernetes.Interface
	Version    *version.Version
	// ControllerQPS limits the requests of controllers started later. Kubernetes' default is 20.
	ControllerQPS int
	// Changing says that objects change between two reads of one run. A saved file has only the later, so it is not compared.
	Changing bool
}

// Options changes a cluster's flags.
type Options struct {
	// Lax leaves OwnerReferencesPermissionEnforcement off.
	Lax bool
	// Audit logs the plugin's requests and their responses to AuditLog.
	Audit bool
	// PodNetwork lets the API server's proxy reach Pods, which are then ports on loopback.
	PodNetwork bool
	// Token is the administrator's. It is random if empty.
	Token string
	// Users get a token each, for Login.
	Users []string
	Flags []string
}

// Root returns the checkout's top folder.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for filepath.Base(dir) != "test" && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return filepath.Dir(dir)
})

var binaries = sync.OnceValues(func() (string, error) { return output(filepath.Join(Root(), "hack", "kube-binaries.sh")) })

func output(name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// Tool returns the path of a tool that hack/tool.sh knows.
func Tool(t testing.TB, name string) string {
	t.Helper()
	return Must(output(filepath.Join(Root(), "hack", "tool.sh"), name))(t)
}

// Must fails the test on an error: Must(f())(t).
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return v
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls until condition returns nil, and fails with its last error after 75 seconds.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(75 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		if err := condition(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Start starts a cluster that lasts as long as the test.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := &Cluster{Dir: t.TempDir()}
	c.Kubeconfig = c.path("kubeconfig")
	if _, measured := t.(*testing.B); !measured {
		c.serverEnv = []string{"GOGC=400"} // This trades memory for time. A benchmark needs servers as people run them.
	}
	store, peers, server, token := "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t), cmp.Or(opts.Token, rand.Text())
	key := Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	c.Write(t, "accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	tokens := token + ",admin,admin,system:masters\n"
	for _, user := range opts.Users {
		tokens += fmt.Sprintf("%s-%s,%[2]s,%[2]s\n", token, user)
	}
	c.Write(t, "tokens.csv", tokens)

	c.spawn(t, "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8589934592",
		"--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	_, port, _ := net.SplitHostPort(server)
	flags := []string{
		"--etcd-servers=" + store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16", "--cert-dir=" + c.path("certs"),
		"--authorization-mode=RBAC", "--token-auth-file=" + c.path("tokens.csv"), "--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=https://lab.invalid", "--service-account-key-file=" + c.path("accounts.key"),
		"--service-account-signing-key-file=" + c.path("accounts.key"),
		"--enable-aggregator-routing", // Services resolve to their endpoints, never to an address off this machine.
	}
	if !opts.Lax {
		flags = append(flags, "--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
	}
	if opts.PodNetwork {
		flags = append(flags, "--egress-selector-config-file="+c.startPodNetwork(t))
	}
	if opts.Audit {
		flags = append(flags, "--audit-policy-file="+c.Write(t, "audit.yaml", auditPolicy), "--audit-log-path="+c.path("audit.log"))
	}
	c.serverFlags = slices.Concat(flags, opts.Flags)
	c.stopServer = c.spawn(t, "kube-apiserver", c.serverFlags...)

	c.Config = &rest.Config{Host: "https://" + server, BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{}}
	c.Config.CAFile = c.path("certs/apiserver.crt")
	WriteKubeconfig(t, c.Kubeconfig, c.Config)
	Eventually(t, func() (err error) {
		if c.Typed, err = kubernetes.NewForConfig(c.Config); err == nil {
			err = c.Typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
		}
		if err == nil { // Older servers make it a moment after they are ready.
			err = c.Typed.Discovery().RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(t.Context()).Error()
		}
		if err != nil {
			log, _ := os.ReadFile(c.path("kube-apiserver.log"))
			return fmt.Errorf("the API server is not ready: %w\n%s", err, log[max(0, len(log)-2000):])
		}
		return nil
	})
	c.Client = Must(client.New(c.Config, client.Options{}))(t)
	c.Version = version.MustParseGeneric(Must(c.Typed.Discovery().ServerVersion())(t).GitVersion)
	return c
}

// AtLeast reports whether the server's version is v or later.
func (c *Cluster) AtLeast(v string) bool { return c.Version.AtLeast(version.MustParseGeneric(v)) }

// StartControllers starts kube-controller-manager with the garbage collector and the named
// controllers. It returns once the garbage collector is at work, with a function that stops them.
func (c *Cluster) StartControllers(t testing.TB, more ...string) (stop func()) {
	t.Helper()
	qps := strconv.Itoa(cmp.Or(c.ControllerQPS, 1000))
	flags := []string{
		"--kubeconfig=" + c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=" + qps, "--kube-api-burst=" + qps,
		"--controllers=" + strings.Join(append(more, "garbagecollector"), ","),
		"--service-account-private-key-file=" + c.path("accounts.key"), // Without it the token controller does not start.
	}
	if !c.AtLeast("1.22") {
		flags = append(flags, "--port=0") // It would listen on every interface.
	}
	stop = c.spawn(t, "kube-controller-manager", flags...)
	c.AwaitCollector(t)
	return stop
}

// AwaitCollector returns once the garbage collector has deleted an object made for that purpose.
func (c *Cluster) AwaitCollector(t testing.TB) {
	t.Helper()
	never := ConfigMap("default", "never")
	never.SetUID("never")
	canary := c.Create(t, ConfigMap("default", "canary-"+strings.ToLower(rand.Text()), Ref(never)))
	c.Await(t, canary, Gone)
}

// Login returns the path of a kubeconfig for one of Options.Users.
func (c *Cluster) Login(t testing.TB, user string) string {
	t.Helper()
	config := rest.CopyConfig(c.Config)
	config.BearerToken += "-" + user
	WriteKubeconfig(t, c.path(user), config)
	return c.path(user)
}

// WriteKubeconfig saves config as a kubeconfig with the context "lab".
func WriteKubeconfig(t testing.TB, path string, config *rest.Config) {
	t.Helper()
	Check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: config.BearerToken, Exec: config.ExecProvider, AuthProvider: config.AuthProvider}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, path))
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// Write saves a file in the cluster's folder, and returns its path.
func (c *Cluster) Write(t testing.TB, name, content string) string {
	t.Helper()
	Check(t, os.WriteFile(c.path(name), []byte(content), 0o600))
	return c.path(name)
}

// RestartServer kills the API server and starts it again. down runs in between.
func (c *Cluster) RestartServer(t testing.TB, down func()) {
	t.Helper()
	c.stopServer()
	down()
	c.stopServer = c.spawn(t, "kube-apiserver", c.serverFlags...)
	Eventually(t, func() error { return c.Typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error() })
}

func (c *Cluster) spawn(t testing.TB, name string, args ...string) (stop func()) {
	t.Helper()
	log := Must(os.Create(c.path(name + ".log")))(t)
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, filepath.Join(Must(binaries())(t), name), args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), c.serverEnv...)
	stop = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // It was killed.
		_ = log.Close()
	})
	t.Cleanup(stop)
	Check(t, cmd.Start())
	return stop
}

var usedAddresses sync.Map

// freeAddress never repeats itself, because a server binds its address only later.
func freeAddress(t testing.TB) string {
	for {
		// Below the ephemeral range, so that no outgoing connection takes the port meanwhile.
		address := fmt.Sprintf("127.0.0.1:%d", 20000+mathrand.IntN(12000))
		if _, used := usedAddresses.LoadOrStore(address, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			Check(t, listener.Close())
			return address
		}
	}
}
