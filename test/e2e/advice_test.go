package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// The advice on common errors goes by the API server's words, so each is provoked here.
func TestAdviceFitsWhatKubernetesDoes(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})

	t.Run("errors", func(t *testing.T) {
		ctx, ns := t.Context(), c.Namespace(t, "errors")
		create := func(o *lab.Object, edit func(*lab.Object)) error {
			edit(o)
			return c.Client.Create(ctx, o)
		}
		apply := func(manager, kind, fields string) error {
			o := lab.With(lab.New("v1", kind, ns, "applied"), fields)
			return c.Client.Patch(ctx, o, client.RawPatch(types.ApplyPatchType, lab.Must(json.Marshal(o))(t)), client.FieldOwner(manager))
		}
		nodePort := func(name string) *lab.Object {
			return lab.With(lab.New("v1", "Service", ns, name), "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}")
		}
		lab.Check(t, apply("first", "ConfigMap", "data: {a: b}"))
		c.Create(t, nodePort("first"))
		c.Create(t, lab.New(shop+"/v1", "Widget", ns, "main"))
		c.Delete(t, c.Create(t, lab.Held(lab.ConfigMap(ns, "old"), "example.com/keep")), background)
		crd := c.CRD(t, "stored.example.com", "Gadget", namespaced)
		quota := c.Create(t, lab.With(lab.New("v1", "ResourceQuota", ns, "none"), `spec: {hard: {secrets: "0"}}`))
		lab.Check(t, c.Client.Status().Update(ctx, lab.With(quota, `status: {hard: {secrets: "0"}, used: {secrets: "0"}}`)))
		const otherVersion = `{"spec":{"versions":[{"name":"v9","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`

		for want, err := range map[string]error{
			"Use server-side apply":          create(lab.ConfigMap(ns, "a"), func(o *lab.Object) { o.SetAnnotations(map[string]string{"a": strings.Repeat("a", 300<<10)}) }),
			"longer than 63 characters":      create(lab.ConfigMap(ns, "a"), func(o *lab.Object) { o.SetLabels(map[string]string{"a": strings.Repeat("a", 64)}) }),
			"from one that it has read":      create(lab.ConfigMap(ns, "a"), func(o *lab.Object) { o.SetResourceVersion("1") }),
			"larger than Kubernetes stores":  c.Client.Create(ctx, lab.With(lab.ConfigMap(ns, "a"), "data: {a: "+strings.Repeat("a", 1100<<10)+"}")),
			"an object that it has not read": c.Client.Update(ctx, lab.New(shop+"/v1", "Widget", ns, "main")),
			"The field manager first":        apply("second", "ConfigMap", "data: {a: c}"),
			"does not fit the schema":        apply("second", "ConfigMap", "colour: red"),
			"Another Service has":            c.Client.Create(ctx, nodePort("second")),
			"is still terminating":           c.Client.Create(ctx, lab.ConfigMap(ns, "old")),
			"ResourceQuota none has no room": c.Client.Create(ctx, secret(ns, "a")),
			"in which objects are stored":    c.Client.Patch(ctx, crd, client.RawPatch(types.MergePatchType, []byte(otherVersion))),
		} {
			line := lab.Must(json.Marshal(map[string]string{"level": "error", "msg": "Reconciler error", "controllerKind": "Widget", "namespace": ns, "name": "main", "error": fmt.Sprint(err)}))(t)
			lab.Says(t, c.Run(t, "diagnose --local --logs "+c.Write(t, "error.log", string(line))).Stdout, want)
		}
	})

	t.Run("Normal Events", func(t *testing.T) {
		ns := c.Namespace(t, "events")
		stop := c.StartControllers(t, "persistentvolume-binder")
		defer stop()
		says := func(target, want string) {
			t.Helper()
			lab.Eventually(t, func() error {
				if findings := fmt.Sprint(c.Report(t, "diagnose --stuck-after 0s -n events "+target).Findings); !strings.Contains(findings, want) {
					return fmt.Errorf("no %q in %s", want, findings)
				}
				return nil
			})
		}
		const size = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
		c.Create(t, lab.With(lab.New("storage.k8s.io/v1", "StorageClass", "", "fast"), "provisioner: disk.example.com"))
		c.Create(t, lab.With(lab.New("v1", "PersistentVolumeClaim", ns, "classless"), "spec: {"+size+"}"))
		c.Create(t, lab.With(lab.New("v1", "PersistentVolumeClaim", ns, "unserved"), "spec: {storageClassName: fast, "+size+"}"))
		says("pvc/classless", "has no StorageClass")
		says("pvc/unserved", "the provisioner disk.example.com is installed")
	})

	t.Run("a StatefulSet whose template was corrected", func(t *testing.T) {
		ns := c.Namespace(t, "rollback")
		stop := c.StartControllers(t, "statefulset")
		defer stop()
		c.Create(t, lab.With(lab.New("apps/v1", "StatefulSet", ns, "db"), `spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: manager, image: example.com/typo}]}}}`))
		await := func(command, want string) {
			t.Helper()
			lab.Eventually(t, func() error {
				if got := c.Sh(t, command); !strings.Contains(got, want) {
					return fmt.Errorf("no %q in %s", want, got)
				}
				return nil
			})
		}
		const images = "kubectl get pods -n rollback -o jsonpath={.items[*].spec.containers[*].image}"
		await(images, "typo")
		c.SetContainer(t, lab.New("v1", "Pod", ns, "db-0"), 0, `{"waiting":{"reason":"ImagePullBackOff"}}`)
		c.Sh(t, "kubectl set image statefulset/db manager=example.com/app -n rollback")
		await("kubectl get statefulset/db -n rollback -o jsonpath={.status.observedGeneration}", "2")
		f := c.Report(t, "diagnose statefulset/db -n rollback").Expect(t, 0, "dependent-unhealthy Pod/db-0 (warning)").Findings[0]
		lab.Says(t, f.Message+c.Sh(t, images), "has a newer template", "typo")
		c.Sh(t, f.Remedies[1].Command)
		await(images, "example.com/app")
	})

	t.Run("a Deployment that is scaled up and down", func(t *testing.T) {
		ns := c.Namespace(t, "flapping")
		stop := c.StartControllers(t, "deployment")
		defer stop()
		web := c.Create(t, lab.With(lab.New("apps/v1", "Deployment", ns, "web"), `spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app}]}}}`))
		for turn := range 22 {
			lab.Check(t, c.Client.Patch(t.Context(), web, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, turn%2))))
			lab.Eventually(t, func() error {
				_, now := c.State(t, web)
				if observed, _, _ := unstructured.NestedInt64(now.Object, "status", "observedGeneration"); observed != now.GetGeneration() {
					return fmt.Errorf("it has observed %d", observed)
				}
				return nil
			})
		}
		lab.Eventually(t, func() error {
			if findings := fmt.Sprint(c.Report(t, "diagnose deploy/web -n flapping").Findings); !strings.Contains(findings, "it was scaled down") {
				return errors.New(findings)
			}
			return nil
		})
	})

	t.Run("an autoscaler and another writer", func(t *testing.T) {
		ns := c.Namespace(t, "scaled")
		web := c.Create(t, lab.With(lab.New("apps/v1", "Deployment", ns, "web"), `spec: {replicas: 1, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app}]}}}`))
		autoscaler := c.Create(t, lab.With(lab.New("autoscaling/v1", "HorizontalPodAutoscaler", ns, "web"),
			"spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"))
		stop := c.StartControllers(t, "horizontalpodautoscaling")
		lab.Eventually(t, func() error {
			_, now := c.State(t, autoscaler)
			if at, _, _ := unstructured.NestedString(now.Object, "status", "lastScaleTime"); at == "" {
				return fmt.Errorf("it has not scaled: %v", now.Object["status"])
			}
			return nil
		})
		stop()
		c.Report(t, "diagnose deploy/web -n scaled").Expect(t, 0)
		lab.Check(t, c.Client.Patch(t.Context(), web, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":1}}`)), client.FieldOwner("operator")))
		lab.Says(t, c.Report(t, "diagnose deploy/web -n scaled").Expect(t, 1, "writers-conflict Deployment/web").Findings[0].Message, "scaled it to 2", "operator")
	})
}
