// Package hack tests the development scripts.
package hack

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// fetch runs kube-binaries.sh on a machine with no micromamba, with etcd and kubectl as assets and
// the rest on a local stand-in for the release server.
func fetch(t *testing.T, checksum func(content string) string) (dir, stderr string, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, sum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256")
		switch content := "downloaded " + name; {
		case !strings.HasPrefix(r.URL.Path, "/v1.2.3/bin/"):
			http.NotFound(w, r)
		case sum:
			_, _ = fmt.Fprint(w, checksum(content))
		default:
			_, _ = fmt.Fprint(w, content)
		}
	}))
	defer server.Close()

	tools, assets := t.TempDir(), t.TempDir()
	for _, name := range strings.Fields("bash go curl openssl cksum cut dirname mkdir ln chmod mv rm") {
		found, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(found, filepath.Join(tools, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"etcd", "kubectl"} {
		if err := os.WriteFile(filepath.Join(assets, name), []byte("asset "+name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	var errOut strings.Builder
	cmd := exec.Command("./kube-binaries.sh")
	cmd.Stderr = &errOut
	cmd.Env = append(os.Environ(), "PATH="+tools, "XDG_CACHE_HOME="+t.TempDir(), "no_proxy=127.0.0.1",
		"KUBE_VERSION=1.2.3", "KUBEBUILDER_ASSETS="+assets, "KUBE_DOWNLOAD_URL="+server.URL)
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), errOut.String(), err
}

func TestAssetsFirstThenDownloads(t *testing.T) {
	dir, stderr, err := fetch(t, func(content string) string { return fmt.Sprintf("%x\n", sha256.Sum256([]byte(content))) })
	if err != nil {
		t.Fatal(err, stderr)
	}
	for name, origin := range map[string]string{"etcd": "asset", "kubectl": "asset", "kube-apiserver": "downloaded", "kube-controller-manager": "downloaded"} {
		_, notExecutable := exec.LookPath(filepath.Join(dir, name))
		if got, _ := os.ReadFile(filepath.Join(dir, name)); notExecutable != nil || string(got) != origin+" "+name {
			t.Errorf("%s holds %q (%v)", name, got, notExecutable)
		}
	}
}

func TestWrongChecksumIsRefused(t *testing.T) {
	if _, stderr, err := fetch(t, func(string) string { return "0000" }); err == nil || !strings.Contains(stderr, "does not match its checksum") {
		t.Errorf("got %v: %s", err, stderr)
	}
}
