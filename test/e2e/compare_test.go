package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const webTemplate = "selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}, annotations: {%s}}, spec: {containers: [{name: a, image: a, env: [%s]}]}}"

// TestCausesThatAComparisonShows has a real manager, or Kubernetes' own controllers, and a twin with nothing wrong.
func TestCausesThatAComparisonShows(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Lax: true})
	k := c.StartKubelet(t)
	c.StartControllers(t, "deployment", "replicaset")
	const quiet = now + " --ignore watch-missing"

	t.Run("the field that says why", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.waits = func(ctx context.Context, ledger *lab.Object) bool {
			for range 3 {
				ctrllog.FromContext(ctx).Info("postponing the step", "reason", "the quorum is too small")
			}
			return specOf(ledger, "mode") == "Strict"
		}
		o.awaitReady(o.start())
		o.awaitReady(c.Create(t, lab.With(o.ledger("twin"), "spec: {size: 2}")))
		o.setSpec("main", `{"mode":"Strict"}`)
		because := strings.Join(o.finds("main"+now, "reconcile-failing Ledger/main").Findings[0].Because, " ")
		lab.Says(t, because, "postponing the step (reason: the quorum is too small)", "Unlike Ledger/twin, which shows no trouble, Ledger/main has spec.mode=Strict")
		o.finds("twin"+now).Expect(t, 0)
	})

	t.Run("an input that the cache leaves out", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.rules = append(o.rules, lab.Rule("core", "secrets", "get list watch"))
		o.options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{"shard": "a"})}}
		o.before = func(ctx context.Context, ledger *lab.Object) error {
			if name := specOf(ledger, "secretRef", "name"); name != "" {
				return o.cached.Get(ctx, client.ObjectKey{Namespace: o.ns, Name: name}, &corev1.Secret{})
			}
			return nil
		}
		seen := secret(o.ns, "seen")
		seen.SetLabels(map[string]string{"shard": "a"})
		c.Create(t, seen)
		c.Create(t, secret(o.ns, "unseen"))
		o.awaitReady(o.start())
		o.awaitReady(c.Create(t, lab.With(o.ledger("twin"), "spec: {secretRef: {name: seen}}")))
		o.setSpec("main", `{"secretRef":{"name":"unseen"}}`)
		lab.Says(t, o.finds("main"+now, "cache-filtered Ledger/main").Verdict.Text, "does not see Secret/unseen", "lacks the label shard=a")
		o.finds("twin"+now).Expect(t, 0)
	})

	t.Run("an input that the controller overwrites", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.suffix = "-config"
		o.awaitReady(o.start())
		c.Create(t, lab.ConfigMap(o.ns, "my-logging"))
		o.awaitReady(c.Create(t, lab.With(o.ledger("twin"), "spec: {logging: my-logging}")))
		o.setSpec("main", `{"logging":"main-config"}`)
		o.finds("main"+now).Expect(t, 0) // The field may name the generated one on purpose.
		c.Sh(t, "kubectl create configmap main-config --dry-run=client -o yaml | kubectl apply -f - -n "+o.ns)
		lab.Says(t, o.finds("main"+now, "writers-conflict Ledger/main (warning)").Verdict.Text, "spec.logging names ConfigMap/main-config")
		o.finds("twin"+now).Expect(t, 0)
	})

	t.Run("a variable that stays empty", func(t *testing.T) {
		o := newOperator(t, c, k)
		ledger := o.start()
		o.awaitReady(ledger)
		web := c.Create(t, lab.With(lab.New("apps/v1", "Deployment", o.ns, "web", lab.Ref(ledger, lab.Controller)),
			"spec: {replicas: 0, "+fmt.Sprintf(webTemplate, "", `{name: SERVICE_CATALOG, value: ""}`)+"}"))
		o.settle()
		o.setSpec("main", `{"serviceCatalog":"people"}`)
		lab.Says(t, o.finds("main"+quiet, "change-not-applied Deployment/web (warning)").Verdict.Text, "has nothing in variable SERVICE_CATALOG")
		c.Sh(t, "kubectl set env "+arg(web)+" SERVICE_CATALOG=people")
		o.finds("main"+quiet).Expect(t, 0)
	})

	t.Run("a workload that is paused", func(t *testing.T) {
		o := newOperator(t, c, k)
		o.waits = func(_ context.Context, ledger *lab.Object) bool { return ledger.GetGeneration() > 1 }
		ledger := o.start()
		o.awaitReady(ledger)
		c.Create(t, lab.With(lab.New("apps/v1", "Deployment", o.ns, "web", lab.Ref(ledger, lab.Controller)),
			"spec: {paused: true, replicas: 0, "+fmt.Sprintf(webTemplate, "", "")+"}"))
		o.finds("main"+quiet).Expect(t, 0)
		o.edit()
		lab.Says(t, o.finds("main"+quiet, "dependent-unhealthy Deployment/web").Verdict.Text, "probably waits for Deployment/web", "spec.paused=true")
		if sets := c.Sh(t, "kubectl get replicasets -l app=web -o name -n "+o.ns); sets != "" {
			t.Errorf("it was rolled out: %s", sets)
		}
	})

	t.Run("a template that keeps turning back", func(t *testing.T) {
		o := newOperator(t, c, k)
		ledger := o.start()
		o.awaitReady(ledger)
		web := c.Create(t, lab.With(lab.New("apps/v1", "Deployment", o.ns, "web", lab.Ref(ledger, lab.Controller)),
			"spec: {replicas: 0, "+fmt.Sprintf(webTemplate, "plugin: v1", "")+"}"))
		rollOut := func(revision int) {
			patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"plugin":"v%d"}}}}}`, revision%2)
			lab.Check(t, c.Client.Patch(t.Context(), web, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("manager")))
			lab.Eventually(t, func() error {
				var stored appsv1.Deployment
				lab.Check(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(web), &stored))
				if is := stored.Annotations["deployment.kubernetes.io/revision"]; is != fmt.Sprint(revision) {
					return fmt.Errorf("the revision is %s", is)
				}
				return nil
			})
		}
		for revision := 1; revision <= 20; revision++ {
			if rollOut(revision); revision == 3 {
				o.finds("main"+quiet).Expect(t, 0)
			}
		}
		r := o.finds("main"+quiet, "reconcile-loop Deployment/web (warning)")
		lab.Says(t, r.Findings[0].Message, "20 revisions", "switches between two templates")
	})

	t.Run("a selector for another namespace", func(t *testing.T) {
		o := newOperator(t, c, k, func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties = map[string]apiextensionsv1.JSONSchemaProps{"spec": {
				Type: "object", XPreserveUnknownFields: new(true), Properties: map[string]apiextensionsv1.JSONSchemaProps{"allowCrossNamespace": {Type: "boolean"}},
			}}
		})
		o.waits = func(_ context.Context, ledger *lab.Object) bool { return ledger.GetGeneration() == 2 }
		c.CRD(t, o.group, "Vault", namespaced)
		vault := lab.New(o.group+"/v1", "Vault", c.Namespace(t, "vaults"), "central")
		vault.SetLabels(map[string]string{"use": "all"})
		c.Create(t, vault)
		o.awaitReady(o.start())
		o.setSpec("main", `{"vaultSelector":{"matchLabels":{"use":"all"}}}`)
		lab.Says(t, o.finds("main"+now, "input-missing Ledger/main").Verdict.Text, "matches Vault/central in namespace vaults, and spec.allowCrossNamespace is not set")
		o.setSpec("main", `{"allowCrossNamespace":true}`)
		o.finds("main"+now).Expect(t, 0)
	})

	t.Run("an injector that was not up", func(t *testing.T) {
		ns := c.Namespace(t, "injected")
		c.Create(t, lab.With(lab.New("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "", "tracer"), `webhooks:
- {name: pods.tracer.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore, timeoutSeconds: 1,
   clientConfig: {service: {namespace: injected, name: tracer}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: injected}},
   rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}`))
		time.Sleep(time.Second) // The API server learns of a webhook by a watch.
		web := c.Create(t, lab.With(lab.New("apps/v1", "Deployment", ns, "web"), "spec: {"+fmt.Sprintf(webTemplate, `tracer.example.com/inject: "true"`, "")+"}"))
		expect := func(isInjected bool) {
			lab.Eventually(t, func() error {
				r := c.Report(t, "diagnose "+arg(web)+now)
				if found := strings.Contains(fmt.Sprint(r.Findings), "has failurePolicy Ignore"); found == isInjected {
					return fmt.Errorf("got %+v", r.Findings)
				}
				return nil
			})
		}
		expect(false)
		c.Sh(t, "kubectl annotate pods --all --overwrite tracer.example.com/inject=false -n "+ns)
		expect(true)
	})
}
