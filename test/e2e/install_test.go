package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// inCheckout runs a script with the developer's own home and caches.
func inCheckout(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	r := lab.Finish(t, cmd)
	if r.Exit != 0 {
		t.Fatalf("%s\n%s%s", script, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// The words that commit as nobody in particular.
const commitAll = "git init -q . && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test"

func TestInstall(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	owner := c.Create(t, lab.ConfigMap("default", "owner"))
	c.Create(t, lab.New("v1", "Secret", "default", "dependent", lab.Ref(owner, lab.Kind("configmaps"))))
	c.Create(t, lab.New("v1", "ServiceAccount", "default", "operator"))

	// A fresh clone with no tags, of the files as they are now.
	clone, dist := t.TempDir(), t.TempDir()
	inCheckout(t, lab.Root(), "git ls-files -co --exclude-standard | while read -r f; do [ ! -e \"$f\" ] || echo \"$f\"; done | tar -cf - -T - | tar -xf - -C "+clone)
	inCheckout(t, clone, commitAll)
	platform := runtime.GOOS + "_" + runtime.GOARCH
	inCheckout(t, clone, "VERSION=0.3.0 hack/dist.sh "+dist+" "+platform)
	manifest := string(lab.Must(os.ReadFile(dist + "/krew/owners.yaml"))(t))
	lab.Says(t, inCheckout(t, dist, "tar -tzf *.tar.gz"), "LICENSE")

	t.Run("from an index", func(t *testing.T) {
		server := httptest.NewServer(http.FileServer(http.Dir(dist)))
		defer server.Close()
		index := t.TempDir()
		lab.Check(t, os.Mkdir(index+"/plugins", 0o755))
		local := strings.ReplaceAll(manifest, "https://github.com/kubectl-owners/kubectl-owners/releases/download/v0.3.0", server.URL)
		lab.Check(t, os.WriteFile(index+"/plugins/owners.yaml", []byte(local), 0o644))
		inCheckout(t, index, commitAll)

		env := fmt.Sprintf("export KREW_ROOT=%s/krew KREW_NO_UPGRADE_CHECK=1 PATH=%[1]s/krew/bin:$PATH; ", c.Dir)
		c.Sh(t, env+fmt.Sprintf("%s index add default %s && %[1]s install owners", lab.Tool(t, "krew"), index))
		lab.Says(t, c.Sh(t, env+"kubectl owners version"), "kubectl-owners v0.3.0 ")
		lab.Says(t, c.Sh(t, env+"kubectl owners diagnose secret/dependent; [ $? = 1 ]"), "owner-kind-misspelled")
		lab.Says(t, c.Sh(t, env+"kubectl owners rbac cm/owner --as system:serviceaccount:default:operator; [ $? = 1 ]"), "configmaps/finalizers")

		c.Sh(t, env+regexp.MustCompile(`ln -s .*`).FindString(manifest))
		complete := "kubectl __complete owners "
		if !c.AtLeast("1.26") { // That kubectl does not yet pass completion on to a plugin.
			complete = "kubectl_complete-owners "
		}
		for line, want := range map[string]string{
			"dia": "diagnose", "simulate de": "delete", "diagnose --stuck": "--stuck-after", "diagnose -o j": "json",
			"diagnose deploy": "deployments.apps", "tree cm/ow": "cm/owner", "diagnose secrets ''": "dependent",
			"diagnose -n kube-p": "kube-public", "diagnose --context ''": "lab", "rules owner-sc": "owner-scope",
			"diagnose --ignore mapper": "mapper-stale", "rbac --owner cm/o": "cm/owner",
			"diagnose cm,secr": "cm,secrets", "diagnose --api-groups bat": "batch", "diagnose --stuck-after ''": ":4", "diagnose -f ''": ":0",
			"rbac --serviceaccount ''": "default:operator", "rbac --as system:": "system:serviceaccount:default:operator",
		} {
			if got := strings.Fields(c.Sh(t, env+complete+line)); got[0] != want {
				t.Errorf("%s completes to %q, want %s", line, got, want)
			}
		}
	})

	t.Run("make krew-install gives the same bytes, and can be run again", func(t *testing.T) {
		root := t.TempDir()
		inCheckout(t, clone, "touch LICENSE && export KREW_ROOT="+root+" && make krew-install && make krew-install")
		lab.Says(t, inCheckout(t, root, "bin/kubectl-owners version"), "kubectl-owners v0.3.0 ")
		checksum := regexp.MustCompile(`sha256: (\w{64})`).FindStringSubmatch(manifest)[1]
		lab.Says(t, string(lab.Must(os.ReadFile(root+"/receipts/owners.yaml"))(t)), checksum)
	})

	t.Run("go install", func(t *testing.T) {
		install := "GOBIN=" + dist + " go install -buildvcs=true ./cmd/kubectl-owners && " + dist + "/kubectl-owners version"
		lab.Says(t, inCheckout(t, clone, install), "kubectl-owners v0.0.0-", strings.TrimSpace(inCheckout(t, clone, "git rev-parse --short=12 HEAD")))
		lab.Says(t, inCheckout(t, clone, "git tag v0.3.0 && "+install), "kubectl-owners v0.3.0 ")
	})

	t.Run("the committed manifest is valid", func(t *testing.T) {
		inCheckout(t, t.TempDir(), fmt.Sprintf("cp %s/krew-manifest.yaml owners.yaml && %s -manifest owners.yaml -skip-install", lab.Root(), lab.Tool(t, "validate-krew-manifest")))
	})
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	// The server takes this for a static token. The OIDC provider takes it for an ID token that has not expired.
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)) + ".c2ln"
	c := lab.Start(t, lab.Options{Token: token})
	plugin := c.Write(t, "login", fmt.Sprintf("#!/bin/sh\ntouch %s/ran\necho '%s'\n", c.Dir,
		`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+token+`"}}`))
	lab.Check(t, os.Chmod(plugin, 0o700))
	server := rest.Config{Host: c.Config.Host, TLSClientConfig: c.Config.TLSClientConfig}
	oidc, external := server, server
	oidc.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{"id-token": token, "client-id": "c", "idp-issuer-url": c.Config.Host}}
	external.ExecProvider = &clientcmdapi.ExecConfig{Command: plugin, APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: "Never"}
	lab.WriteKubeconfig(t, c.Dir+"/oidc", &oidc)
	lab.WriteKubeconfig(t, c.Dir+"/exec", &external)
	c.Report(t, "diagnose --kubeconfig oidc").Expect(t, 0)

	lab.Check(t, os.MkdirAll(c.Dir+"/.kube", 0o700))
	for policy, allowed := range map[string]bool{
		"": true, "credentialPluginPolicy: DenyAll": false, "credentialPluginPolicy: Typo": false,
		"credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: " + plugin + "}]": true,
		"credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: sh}]":             false,
	} {
		c.Write(t, ".kube/kuberc", "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"+policy)
		r := c.Run(t, "diagnose --kubeconfig exec")
		if ran := os.Remove(c.Dir+"/ran") == nil; ran != allowed || (r.Exit == 0) != allowed {
			t.Errorf("%q: the plugin ran: %t; %+v", policy, ran, r)
		}
	}

	// A login that the user cancels is tried by discovery's two requests, and by no list.
	c.Write(t, ".kube/kuberc", "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n")
	c.Write(t, "login", "#!/bin/sh\necho cancelled >&2\nexit 1\n")
	if r := c.Run(t, "diagnose -A --kubeconfig exec"); r.Exit != 2 || strings.Count(r.Stderr, "cancelled") != 2 {
		t.Errorf("%+v", r)
	}
}

func TestCronJobExample(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	widget := c.Create(t, lab.New(shop+"/v1", "Widget", "default", "main"))
	c.Create(t, lab.New("v1", "Secret", "default", "stale", lab.Ref(widget, ownerGone)))
	c.Create(t, lab.ConfigMap("default", "sound", lab.Ref(widget, lab.APIVersion(shop+"/v1beta1")))) // Its owner is read again, at that version.
	c.Sh(t, "kubectl apply -f "+filepath.Join(lab.Root(), "docs/cronjob.yaml"))
	c.AwaitRBAC(t)
	account := rest.CopyConfig(c.Config)
	account.BearerToken = lab.Must(c.Typed.CoreV1().ServiceAccounts("owners").CreateToken(t.Context(), "sweep", &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))(t).Status.Token
	lab.WriteKubeconfig(t, c.Dir+"/account", account)
	sweep := c.Sh(t, "kubectl get cronjob sweep -n owners -o 'jsonpath={..containers[0].args[*]}'") + " --kubeconfig account"
	if r := c.Report(t, sweep).Expect(t, 1, "owner-missing Secret/stale"); len(r.Unchecked) > 0 {
		t.Error(r.Unchecked)
	}
	for _, door := range []string{"pods --subresource=exec", "nodes --subresource=proxy"} {
		if answer := c.Sh(t, "kubectl auth can-i get -A --kubeconfig account "+door+" || true"); !strings.HasPrefix(answer, "no") {
			t.Errorf("may the account get %s? %s", door, answer)
		}
	}
	// Its one rule cannot be spared.
	c.Sh(t, `kubectl patch clusterrole owners-sweep --type=json -p '[{"op":"remove","path":"/rules/0"}]'`)
	c.AwaitRBAC(t)
	c.Report(t, sweep).Expect(t, 3)
	lab.CheckSchema(t, c.Run(t, "tree secret/stale --show-labels -o json").Stdout)
}
