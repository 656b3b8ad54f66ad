package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// through returns a flag that sends the plugin through a proxy, for faults that a real server
// cannot be made to show. fault handles the requests for path; pass forwards one.
func through(t *testing.T, c *lab.Cluster, path string, fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)) string {
	pass := httputil.NewSingleHostReverseProxy(lab.Must(url.Parse(c.Config.Host))(t))
	pass.Transport, pass.ErrorLog = lab.Must(rest.TransportFor(c.Config))(t), log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Del("Accept-Encoding"); strings.HasSuffix(r.URL.Path, path) {
			fault(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	kubeconfig := t.TempDir() + "/kubeconfig"
	lab.WriteKubeconfig(t, kubeconfig, &rest.Config{Host: proxy.URL})
	return " --kubeconfig " + kubeconfig
}

// A proxy for tenants refuses the get of another's cluster-scoped object, and leaves it out of a list.
func TestAHiddenOwnerIsNotMissing(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	owner := c.Create(t, lab.New("rbac.authorization.k8s.io/v1", "ClusterRole", "", "hidden"))
	c.Create(t, lab.ConfigMap("default", "settings", lab.Ref(owner)))
	proxy := through(t, c, "", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/clusterroles"):
			r.URL.RawQuery = "labelSelector=tenant"
		case strings.HasSuffix(r.URL.Path, "/clusterroles/hidden"), strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews"):
			r.Header.Set("Impersonate-User", "tenant")
		}
		pass.ServeHTTP(w, r)
	})
	c.Report(t, "diagnose cm/settings -n default --direction up"+proxy).Expect(t, 3)
}

func TestFaultsOnTheWire(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	for i := range 5 {
		owner := c.Create(t, lab.New("v1", "Secret", "default", fmt.Sprint("owner-", i)))
		c.Create(t, lab.ConfigMap("default", fmt.Sprint("sound-", i), lab.Ref(owner)))
		if i == 4 {
			c.Create(t, lab.ConfigMap("default", "broken", lab.Ref(owner, lab.Kind("secrets"))))
		}
	}
	const finding = "owner-kind-misspelled ConfigMap/broken"
	refuse := func(code int) func(http.ResponseWriter, *http.Request, http.Handler) {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			if code == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "1")
			}
			http.Error(w, "staged", code)
		}
	}
	cutShort := func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		whole := httptest.NewRecorder()
		pass.ServeHTTP(whole, r)
		for _, name := range []string{"Content-Type", "Content-Encoding"} {
			w.Header()[name] = whole.Header()[name]
		}
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	}
	for name, fault := range map[string]func(http.ResponseWriter, *http.Request, http.Handler){
		"429": refuse(http.StatusTooManyRequests), "503": refuse(http.StatusServiceUnavailable), "410": refuse(http.StatusGone),
		"an answer that ends early": cutShort,
		"a connection that is cut": func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			cutShort(w, r, pass)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		},
	} {
		// The fault strikes the list's later pages: twice, and then for good.
		for _, strikes := range []int64{2, 1000} {
			t.Run(fmt.Sprint(name, " ", strikes), func(t *testing.T) {
				var tries atomic.Int64
				proxied := through(t, c, "/secrets", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
					if r.URL.Query().Has("continue") && tries.Add(1) <= strikes {
						fault(w, r, pass)
					} else {
						pass.ServeHTTP(w, r)
					}
				})
				r := c.Report(t, "diagnose --chunk-size 3"+proxied).Expect(t, 1, finding)
				if gap := strings.Contains(fmt.Sprint(r.Unchecked), "secrets in namespace default"); gap != (strikes > 2) || tries.Load() > 4 {
					t.Errorf("%d tries; unchecked: %v", tries.Load(), r.Unchecked)
				}
			})
		}
	}

	t.Run("a zipped list, whole and cut short", func(t *testing.T) {
		// The server zips only answers of more than 128 KiB.
		large := lab.ConfigMap(c.Namespace(t, "large"), "large", lab.Ref(c.Create(t, lab.New("v1", "Secret", "large", "owner")), lab.Kind("secrets")))
		large.SetAnnotations(map[string]string{"padding": strings.Repeat("x", 200<<10)})
		c.Create(t, large)
		defer func() { lab.Check(t, c.Client.Delete(t.Context(), large)) }()
		zipped := func(answer func(http.ResponseWriter, *http.Request, http.Handler)) string {
			return through(t, c, "/configmaps", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				r.Header.Set("Accept-Encoding", "gzip")
				if answer(w, r, pass); w.Header().Get("Content-Encoding") != "gzip" {
					t.Error("the server did not zip the list")
				}
			})
		}
		whole := zipped(func(w http.ResponseWriter, r *http.Request, pass http.Handler) { pass.ServeHTTP(w, r) })
		c.Report(t, "diagnose -n large"+whole).Expect(t, 1, "owner-kind-misspelled ConfigMap/large")
		lab.Says(t, fmt.Sprint(c.Report(t, "diagnose -n large"+zipped(cutShort)).Expect(t, 3).Unchecked), "configmaps in namespace large", "unexpected EOF")
	})

	t.Run("a server that sends only JSON", func(t *testing.T) {
		proxied := through(t, c, "", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			r.Header.Set("Accept", "application/json")
			pass.ServeHTTP(w, r)
		})
		if r := c.Report(t, "diagnose -A --chunk-size 2"+proxied).Expect(t, 1, finding); len(r.Unchecked) > 0 {
			t.Error(r.Unchecked)
		}
	})

	t.Run("a CRD deleted in mid-run", func(t *testing.T) {
		crd := c.CRD(t, "brief.example.com", "Moth", namespaced)
		c.Create(t, lab.ConfigMap("kube-public", "dependent", lab.Ref(c.Create(t, lab.New("brief.example.com/v1", "Moth", "kube-public", "m")))))
		proxied := through(t, c, "/kube-public/moths", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			_ = c.Client.Delete(r.Context(), crd)
			for answer := httptest.NewRecorder(); answer.Code != http.StatusNotFound && r.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
				answer = httptest.NewRecorder()
				pass.ServeHTTP(answer, r)
			}
			pass.ServeHTTP(w, r)
		})
		lab.Says(t, fmt.Sprint(c.Report(t, "diagnose -n kube-public"+proxied).Expect(t, 3).Unchecked), "no longer serves this type")
	})

	t.Run("an uninstall between a list and discovery", func(t *testing.T) {
		crd, ns := c.CRD(t, "gone.example.com", "Mayfly", namespaced), c.Namespace(t, "uninstall")
		dependent := c.Create(t, lab.ConfigMap(ns, "dependent", lab.Ref(c.Create(t, lab.New("gone.example.com/v1", "Mayfly", ns, "m")))))
		uninstalled := make(chan struct{})
		proxied := through(t, c, "", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if r.URL.Path == "/apis" {
				<-uninstalled
			}
			if pass.ServeHTTP(w, r); strings.HasSuffix(r.URL.Path, "/configmaps") {
				defer close(uninstalled)
				_, _ = c.Client.Delete(r.Context(), dependent), c.Client.Delete(r.Context(), crd)
				for served := true; served && r.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
					groups, err := c.Typed.Discovery().ServerGroups()
					served = err != nil || strings.Contains(fmt.Sprint(groups), "gone.example.com")
				}
			}
		})
		c.Report(t, "diagnose -n uninstall"+proxied).Expect(t, 0)
	})

	t.Run("an install between discovery and a list", func(t *testing.T) {
		ns := c.Namespace(t, "install")
		c.Create(t, lab.ConfigMap(ns, "stray", lab.Ref(c.Create(t, lab.ConfigMap(ns, "owner")), lab.APIVersion("old.example.com/v1"))))
		discovered, installed := make(chan struct{}), make(chan struct{})
		markDiscovered := sync.OnceFunc(func() { close(discovered) })
		proxied := through(t, c, "", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/configmaps") {
				<-installed
			}
			if pass.ServeHTTP(w, r); r.URL.Path == "/apis" {
				markDiscovered()
			}
		})
		var installer sync.WaitGroup
		defer installer.Wait()
		installer.Go(func() {
			defer close(installed)
			<-discovered
			t.Run("install", func(t *testing.T) {
				c.CRD(t, "new.example.com", "Egg", namespaced)
				c.Create(t, lab.ConfigMap(ns, "dependent", lab.Ref(c.Create(t, lab.New("new.example.com/v1", "Egg", ns, "e")))))
			})
		})
		r := c.Report(t, "diagnose -n install"+proxied).Expect(t, 1, "owner-wrong-group ConfigMap/stray")
		lab.Says(t, fmt.Sprint(r.Unchecked), "owner Egg/e in namespace install its API changed during this run")
	})

	t.Run("the deadline of a list of many pages", func(t *testing.T) {
		slow := func(endless bool) string {
			var pages atomic.Int64
			return through(t, c, "/secrets", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				if time.Sleep(time.Second); !endless {
					pass.ServeHTTP(w, r)
					return
				}
				_, _ = fmt.Fprintf(w, `{"kind":"SecretList","metadata":{"continue":"%d"},"items":[]}`, pages.Add(1))
			})
		}
		const args = "diagnose --resources cm,secrets --chunk-size 1 --request-timeout 4s"
		if r := c.Report(t, args+slow(false)).Expect(t, 1, finding); len(r.Unchecked) > 0 {
			t.Errorf("five full pages: %v", r.Unchecked)
		}
		lab.Says(t, fmt.Sprint(c.Report(t, args+slow(true)).Expect(t, 1, finding).Unchecked), "secrets in namespace default no answer within 4s")
	})

	t.Run("a proxy that drops the continue token", func(t *testing.T) {
		proxied := through(t, c, "/secrets", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			_ = c.Client.Create(r.Context(), lab.New("v1", "ServiceAccount", "kube-system", strings.ToLower(rand.Text()))) // The next token differs.
			r.URL.RawQuery = "limit=1"
			pass.ServeHTTP(w, r)
		})
		lab.Says(t, fmt.Sprint(c.Report(t, "diagnose --chunk-size 1"+proxied).Expect(t, 1, finding).Unchecked), "repeats a page")
	})

	t.Run("a second discovery that fails", func(t *testing.T) {
		var asked atomic.Bool
		proxied := through(t, c, "/apis", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if asked.Swap(true) {
				refuse(http.StatusServiceUnavailable)(w, r, pass)
			} else {
				pass.ServeHTTP(w, r)
			}
		})
		lab.Says(t, fmt.Sprint(c.Report(t, "diagnose"+proxied).Expect(t, 1, finding).Unchecked), "has been installed since", "503")
	})

	t.Run("discovery crowded out by our own lists", func(t *testing.T) {
		// The first list of Pods holds the only seat for as long as the plugin waits for it.
		var first atomic.Bool
		freed := make(chan struct{})
		proxied := through(t, c, "", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/pods") && first.CompareAndSwap(false, true) {
				<-r.Context().Done()
				close(freed)
				return
			}
			select {
			case <-freed:
				pass.ServeHTTP(w, r)
			default:
				http.Error(w, "staged", http.StatusTooManyRequests)
			}
		})
		if r := c.Report(t, "diagnose"+proxied).Expect(t, 1, finding); len(r.Unchecked) > 0 {
			t.Error(r.Unchecked)
		}
	})

	hanging := func(t *testing.T) (flag string, reached chan struct{}) {
		reached = make(chan struct{})
		arrive := sync.OnceFunc(func() { close(reached) })
		return through(t, c, "/secrets", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { arrive(); <-r.Context().Done() }), reached
	}
	endedBy := func(state *os.ProcessState) syscall.Signal { return state.Sys().(syscall.WaitStatus).Signal() }

	t.Run("Ctrl-C", func(t *testing.T) {
		proxied, reached := hanging(t)
		var output bytes.Buffer
		cmd := c.Command(t, lab.Plugin(t), strings.Fields("diagnose"+proxied)...)
		cmd.Stdout, cmd.Stderr = &output, &output
		lab.Check(t, cmd.Start())
		<-reached
		lab.Check(t, cmd.Process.Signal(os.Interrupt))
		if _ = cmd.Wait(); endedBy(cmd.ProcessState) != syscall.SIGINT || output.Len() > 0 {
			t.Errorf("%v: %s", cmd.ProcessState, &output)
		}
	})

	t.Run("a closed pipe", func(t *testing.T) {
		read, write, err := os.Pipe()
		lab.Check(t, err)
		lab.Check(t, read.Close())
		var stderr bytes.Buffer
		cmd := c.Command(t, lab.Plugin(t), "diagnose")
		cmd.Stdout, cmd.Stderr = write, &stderr
		if _ = cmd.Run(); endedBy(cmd.ProcessState) != syscall.SIGPIPE || stderr.Len() > 0 {
			t.Errorf("%v: %s", cmd.ProcessState, &stderr)
		}
	})

	t.Run("progress and colour on a terminal", func(t *testing.T) {
		for noColor, wantColor := range map[string]bool{"": true, "1": false} {
			proxied, _ := hanging(t)
			cmd := c.Command(t, lab.Plugin(t), strings.Fields("diagnose --request-timeout 3s"+proxied)...)
			cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR="+noColor)
			screen := lab.OnTerminal(t, cmd)()
			if lab.Says(t, screen, "listing types", "no answer within 3s"); strings.Contains(screen, "\x1b[31m") != wantColor {
				t.Errorf("NO_COLOR=%s: %q", noColor, screen)
			}
		}
	})

	t.Run("a spinner while input is slow", func(t *testing.T) {
		for flag, want := range map[string]string{"-f": "reading files", "--logs": "diagnosing"} {
			cmd := c.Command(t, "sh", "-c", `sleep 3 | "$0" diagnose --local "$1" /dev/stdin`, lab.Plugin(t), flag)
			lab.Says(t, lab.OnTerminal(t, cmd)(), want)
		}
	})
}

func TestSickAPIs(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	c.Create(t, lab.ConfigMap("default", "broken", lab.Ref(c.Create(t, lab.ConfigMap("default", "owner")), lab.Kind("configmaps"))))
	c.Namespace(t, "users")

	silent := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(silent.Close)
	closed := lab.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	lab.Check(t, closed.Close())
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: silent.Certificate().Raw})
	for kind, address := range map[string]string{"Mute": silent.URL, "Refuser": "https://" + closed.Addr().String()} {
		// Objects are stored as v1beta1, so reading the preferred v1 needs the webhook.
		c.CRD(t, "hook.example.com", kind, namespaced, func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Spec.Versions[0].Storage, crd.Spec.Versions[1].Storage = false, true
			crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: &address, CABundle: authority},
			}}
		})
		owner := c.Create(t, lab.New("hook.example.com/v1beta1", kind, "users", "main"))
		c.Create(t, lab.ConfigMap("users", strings.ToLower(kind), lab.Ref(owner, lab.APIVersion("hook.example.com/v1"))))
	}
	c.Create(t, deadAPIService())
	lab.Eventually(t, func() error {
		if gaps := fmt.Sprint(c.Report(t, "diagnose --resources cm").Unchecked); !strings.Contains(gaps, "stats.example.com/v1") {
			return fmt.Errorf("unchecked: %s", gaps)
		}
		return nil
	})

	r := c.Report(t, "diagnose -A --request-timeout 5s").Expect(t, 1, "owner-kind-misspelled ConfigMap/broken",
		"api-unavailable CustomResourceDefinition/mutes.hook.example.com", "api-unavailable CustomResourceDefinition/refusers.hook.example.com")
	lab.Says(t, fmt.Sprint(r.Unchecked), "the types of stats.example.com/v1", "mutes.hook.example.com in all namespaces no answer within 5s",
		"refusers.hook.example.com in all namespaces")
	lab.Says(t, c.Run(t, "tree cm/owner --request-timeout 5s").Stdout, "ConfigMap/broken", "Not checked")
}
