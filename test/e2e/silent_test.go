package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const now = " --stuck-after 0s"

func specOf(ledger *lab.Object, path ...string) string {
	value, _, _ := unstructured.NestedString(ledger.Object, append([]string{"spec"}, path...)...)
	return value
}

// TestCausesThatLogNoError has a real manager for each mechanism. Its twin has the same operator, and nothing wrong.
func TestCausesThatLogNoError(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Lax: true})
	k := c.StartKubelet(t)

	t.Run("a link that leads nowhere", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.waits = func(ctx context.Context, ledger *lab.Object) bool {
			name := specOf(ledger, "secretRef", "name")
			return name != "" && c.Client.Get(ctx, client.ObjectKey{Namespace: o.ns, Name: name}, &corev1.Secret{}) != nil
		}
		c.Create(t, secret(o.ns, "db-login"))
		o.awaitReady(o.start())
		o.setSpec("main", `{"secretRef":{"name":"db-login"}}`)
		o.finds("main"+now).Expect(t, 0)
		o.setSpec("main", `{"secretRef":{"name":"login"}}`)
		r := o.finds("main"+now, "input-missing Ledger/main")
		lab.Says(t, r.Verdict.Text, "Secret/login, which spec.secretRef.name names, does not exist", "but there is Secret/db-login")
		lab.Says(t, strings.Join(r.Findings[0].Because, " "), "worked until kubectl-patch changed spec.secretRef.name from db-login to login")
	})

	t.Run("a value that is set only once", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.fill = func(settings *corev1.ConfigMap, ledger *lab.Object) {
			if settings.Data["logLevel"] == "" || ledger.GetName() == "twin" {
				settings.Data = map[string]string{"logLevel": specOf(ledger, "logLevel")}
			}
		}
		o.start()
		for _, name := range []string{"once", "twin"} {
			o.awaitReady(c.Create(t, lab.With(o.ledger(name), "spec: {logLevel: info}")))
		}
		o.settle()
		o.setSpec("twin", `{"logLevel":"debug"}`)
		o.setSpec("once", `{"logLevel":"debug"}`)
		r := o.finds("once"+now, "change-not-applied ConfigMap/once (warning)")
		lab.Says(t, r.Verdict.Text, "spec.logLevel is debug, but the ConfigMap has info", "inferred")
		o.finds("twin"+now).Expect(t, 0)
	})

	t.Run("a label that the siblings have", func(t *testing.T) {
		o := newOperator(t, c, k)
		class := o.group + "/class"
		o.wire = func(b *builder.Builder) {
			b.WithEventFilter(predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetLabels()[class] != "" }))
		}
		o.start()
		twin := o.ledger("twin")
		twin.SetLabels(map[string]string{class: "a"})
		o.awaitReady(c.Create(t, twin))
		lab.Says(t, o.finds("main"+now, "not-reconciled Ledger/main").Verdict.Text, "it lacks "+class)
		o.finds("twin"+now).Expect(t, 0)
	})

	t.Run("a dependent that the siblings have", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.owns = nil
		o.awaitReady(o.start())
		o.awaitReady(c.Create(t, lab.With(o.ledger("twin"), "spec: {size: 1}")))
		const ignore = " --ignore watch-missing"
		o.finds("main"+now+ignore).Expect(t, 0)
		c.Delete(t, lab.ConfigMap(o.ns, "main"), background)
		lab.Says(t, o.finds("main"+now+ignore, "dependent-missing Ledger/main (warning)").Verdict.Text, "it owns no ConfigMap/main", "Ledger/twin")
		o.finds("twin"+now+ignore).Expect(t, 0)
	})

	t.Run("a log that stops", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.before = func(ctx context.Context, ledger *lab.Object) error {
			if ctrllog.FromContext(ctx).Info("calling the backend"); ledger.GetGeneration() > 1 {
				<-ctx.Done()
			}
			ctrllog.FromContext(ctx).Info("the backend has answered")
			return nil
		}
		o.awaitReady(o.start())
		o.awaitReady(c.Create(t, o.ledger("twin")))
		o.finds("twin"+now).Expect(t, 0)
		o.edit()
		lab.Says(t, o.finds("main"+now, "reconcile-stuck Ledger/main").Verdict.Text, "its last line is “calling the backend”")
	})

	t.Run("a Secret that is newer than its Pod", func(t *testing.T) {
		o := newOperator(t, c, k)
		ledger := o.start()
		o.awaitReady(ledger)
		c.Create(t, lab.With(secret(o.ns, "login"), "stringData: {a: b}"))
		pod := c.Create(t, lab.With(lab.New("v1", "Pod", o.ns, "server", lab.Ref(ledger, lab.Controller)),
			"spec: {containers: [{name: manager, image: example.com/app, envFrom: [{secretRef: {name: login}}]}]}"))
		startedAt := func(at time.Time) {
			c.SetContainer(t, pod, 0, fmt.Sprintf(`{"running":{"startedAt":%q}}`, at.Format(time.RFC3339)))
		}
		startedAt(time.Now())
		o.finds("main --ignore watch-missing"+now).Expect(t, 0)
		startedAt(time.Now().Add(-time.Hour))
		lab.Says(t, o.finds("main --ignore watch-missing"+now, "input-changed Ledger/main (warning)").Verdict.Text, "Secret/login changed after Pod/server started")
	})

	t.Run("a webhook with no server", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.awaitReady(o.start())
		hook := c.Create(t, lab.With(lab.New("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", o.ns), fmt.Sprintf(`webhooks:
- {name: check.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore, clientConfig: {service: {namespace: %s, name: check}},
   rules: [{apiGroups: [%s], apiVersions: ["*"], resources: [ledgers], operations: [UPDATE]}]}`, o.ns, o.group)))
		o.finds("main"+now).Expect(t, 0)
		c.Sh(t, "kubectl patch "+arg(hook)+` --type=json -p '[{"op":"replace","path":"/webhooks/0/failurePolicy","value":"Fail"}]'`)
		lab.Says(t, o.finds("main"+now, "webhook-down ValidatingWebhookConfiguration/"+o.ns).Verdict.Text, "refuses each update of Ledger/main")
		lab.Eventually(t, func() error { // The server does as predicted.
			if r := lab.Finish(t, c.Command(t, "sh", "-c", "kubectl annotate --overwrite ledger."+o.group+"/main at=$RANDOM$$ -n "+o.ns)); r.Exit == 0 {
				return fmt.Errorf("the update passed: %s", r.Stdout)
			}
			return nil
		})
	})
}
