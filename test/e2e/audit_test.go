package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestNoWritesAndNoSecretData(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{Audit: true})
	const password = "never-print-me"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	widget := c.Create(t, lab.New(shop+"/v1", "Widget", "default", "main"))
	secret := c.Create(t, lab.With(lab.New("v1", "Secret", "default", "db", lab.Ref(widget, lab.Controller)), "data: {password: "+encoded+"}"))
	c.Create(t, lab.ConfigMap("default", "user", lab.Ref(secret)))
	c.Create(t, lab.ConfigMap("default", "stale", lab.Ref(secret, lab.UID("old"))))
	c.Create(t, lab.ConfigMap("default", "climber", lab.Ref(widget, lab.Name("../../../../../../api/v1/namespaces/default/secrets/db"))))
	c.Write(t, "secret.yaml", manifests(t, secret))

	c.Write(t, "wiring.yaml", "{version: v1alpha1, for: {type: widgets}, owns: [{type: secrets, when: has(object.data)}]}")

	// The log would show the data, had it been sent.
	control := c.Requests(t, func() {
		config := *c.Config
		config.UserAgent = "kubectl-owners-control"
		lab.Check(t, lab.Must(client.New(&config, client.Options{}))(t).Get(t.Context(), client.ObjectKeyFromObject(secret), secret.DeepCopy()))
	})
	lab.Says(t, string(control[len(control)-1].ResponseObject), encoded)

	secretReads := 0
	for _, r := range c.Requests(t, func() {
		for _, args := range readOnlyCommands {
			for _, format := range []string{"text", "json"} {
				result := c.Run(t, args+" -o "+format)
				if output := result.Stdout + result.Stderr; result.Exit == 2 || strings.Contains(output, password) || strings.Contains(output, encoded) {
					t.Errorf("%s: %+v", args, result)
				}
			}
		}
	}) {
		if review := r.Verb == "create" && strings.HasPrefix(r.RequestURI, "/apis/authorization.k8s.io/"); r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" && !review {
			t.Errorf("a write: %s %s", r.Verb, r.RequestURI)
		}
		if strings.Contains(string(r.ResponseObject), encoded) {
			t.Errorf("Secret data was sent for %s", r.RequestURI)
		}
		if r.ObjectRef.Resource == "secrets" {
			secretReads++
		}
	}
	if secretReads == 0 {
		t.Error("no Secret was read, so nothing was shown")
	}

	t.Run("a sound walk upward lists no owners", func(t *testing.T) {
		requests := c.Requests(t, func() { c.Report(t, "diagnose cm/user --direction up").Expect(t, 0) })
		var gets []string
		for _, r := range requests {
			// It also looks for the named object's Events, webhooks and history.
			if r.ObjectRef.Resource != "" && r.Verb != "watch" && r.ObjectRef.Resource != "events" && !strings.HasSuffix(r.ObjectRef.Resource, "webhookconfigurations") {
				gets = append(gets, r.Verb+" "+r.ObjectRef.Name)
			}
		}
		if got := strings.Join(gets, ", "); got != "get user, get db, get main, get user" {
			t.Errorf("requests: %s", got)
		}
	})
}

var readOnlyCommands = []string{
	"diagnose -A",
	"diagnose secret/db",
	"diagnose cm/stale --direction up",
	"diagnose -f secret.yaml",
	"diagnose -A --serviceaccount default:operator",
	"diagnose -A --orphans",
	"watch -A --for 1s",
	"controllers",
	"tree secret/db --links",
	"simulate delete ns/default",
	"rbac --as someone",
	"tree widget/main --show-labels",
	"simulate delete widget/main",
	"simulate reconcile secret/db --wiring wiring.yaml",
	"rbac secret/db --adopt --as someone",
	"rbac -f secret.yaml --serviceaccount default:operator",
}

func TestVerbosity(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	const data = "do-not-print-this"
	c.Sh(t, "kubectl create secret generic key --from-literal=a="+data+" --dry-run=client -o yaml | kubectl apply -f -")
	if r := c.Run(t, "diagnose secret/key"); r.Stderr != "" {
		t.Errorf("without -v: %s", r.Stderr)
	}
	for _, args := range []string{"diagnose secret/key -v=6", "diagnose -A -v 8", "tree secret/key --show-labels -v=10"} {
		r := c.Run(t, args)
		lab.Says(t, r.Stderr, "GET", "/secrets")
		for _, secret := range []string{data, base64.RawStdEncoding.EncodeToString([]byte(data)), c.Config.BearerToken} {
			if strings.Contains(r.Stdout+r.Stderr, secret) {
				t.Errorf("%s prints %s", args, secret)
			}
		}
	}
}
