package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// operated is an operator with a real manager, in a namespace and an API group of its own.
type operated struct {
	*lab.Cluster
	t         *testing.T
	ns, group string
	pod       *lab.Object
	log       string
	stop      context.CancelFunc
	// cached is the manager's client.
	cached client.Client

	// These are set before start, to plant a fault.
	rules   []rbacv1.PolicyRule
	options manager.Options
	forType client.Object
	owns    []client.Object
	wire    func(*builder.Builder)
	own     func(owner, dependent metav1.Object, scheme *runtime.Scheme, opts ...controllerutil.OwnerReferenceOption) error
	// before runs in each reconcile before any write, and its error is that of the reconcile.
	before func(ctx context.Context, ledger *lab.Object) error
	// fill sets the data of the ConfigMap. waits, if it is true, keeps the Ledger from being ready.
	fill  func(settings *corev1.ConfigMap, ledger *lab.Object)
	waits func(ctx context.Context, ledger *lab.Object) bool
	stamp bool
	// suffix follows the name of the Ledger in that of its ConfigMap.
	suffix string
	// metrics is the port of the manager's metrics, which it serves if serves is set.
	metrics string
	serves  bool
}

func (o *operated) ledger(name string) *lab.Object {
	return lab.New(o.group+"/v1", "Ledger", o.ns, name)
}

func newOperator(t *testing.T, c *lab.Cluster, k *lab.Kubelet, edits ...func(*apiextensionsv1.CustomResourceDefinition)) *operated {
	name := strings.ToLower(strings.ReplaceAll(path.Base(t.Name()), "_", "-"))
	o := &operated{Cluster: c, t: t, ns: c.Namespace(t, name), group: name + ".example.com", log: t.TempDir() + "/log"}
	c.CRD(t, o.group, "Ledger", namespaced, edits...)
	o.metrics = lab.FreePort(t)
	o.pod = k.Run(t, o.ns, o.log, `"--metrics-bind-address=:`+o.metrics+`"`)
	o.fill, o.waits = func(*corev1.ConfigMap, *lab.Object) {}, func(context.Context, *lab.Object) bool { return false }
	o.forType, o.owns, o.own = o.ledger(""), []client.Object{&corev1.ConfigMap{}}, controllerutil.SetControllerReference
	o.rules = []rbacv1.PolicyRule{
		lab.Rule(o.group, "ledgers", "*"), lab.Rule("core coordination.k8s.io", "configmaps leases events", "*"), lab.Rule(o.group, "ledgers/status", "*"),
	}
	o.wire, o.before = func(*builder.Builder) {}, func(context.Context, *lab.Object) error { return nil }
	return o
}

// start runs the manager, and creates Ledger/main.
func (o *operated) start() *lab.Object {
	t, user := o.t, "system:serviceaccount:"+o.ns+":operator"
	o.Grant(t, user, "", o.rules...)
	identity := rest.CopyConfig(o.Config)
	identity.Impersonate.UserName, identity.QPS, identity.Burst = user, 20, 20
	logger := zap.New(zap.WriteTo(lab.Must(os.Create(o.log))(t)), zap.UseDevMode(true))
	opts := o.options
	opts.Logger, opts.Metrics, opts.Controller = logger, metrics.Options{BindAddress: "0"}, config.Controller{SkipNameValidation: new(true)}
	if o.serves {
		opts.Metrics.BindAddress = "127.0.0.1:" + o.metrics
	}
	opts.Cache.DefaultWatchErrorHandler = func(_ context.Context, _ *toolscache.Reflector, err error) { logger.Error(err, "Failed to watch") } // As klog would.
	opts.LeaderElection, opts.LeaderElectionID, opts.LeaseDuration, opts.RenewDeadline, opts.RetryPeriod = true, "lock", new(8*time.Second), new(7*time.Second), new(time.Second/2)
	opts.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: o.ns, Name: "lock"}, Client: o.Typed.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: lab.PodName + "_1"},
	}
	mgr := lab.Must(manager.New(identity, opts))(t)
	o.cached = mgr.GetClient()
	b := builder.ControllerManagedBy(mgr).For(o.forType)
	for _, dependent := range o.owns {
		b.Owns(dependent)
	}
	o.wire(b)
	lab.Check(t, b.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, o.reconcile(ctx, mgr, request)
	})))
	ctx, stop := context.WithCancel(t.Context())
	o.stop = stop
	go func() { _ = mgr.Start(ctx) }()                                // A manager that is stopped before its caches sync returns an error.
	return o.Create(t, lab.With(o.ledger("main"), "spec: {size: 1}")) // The server tracks no writers of an object that starts with no field.
}

func (o *operated) reconcile(ctx context.Context, mgr manager.Manager, request reconcile.Request) error {
	c, ledger := mgr.GetClient(), o.ledger("")
	if err := c.Get(ctx, request.NamespacedName, ledger); err != nil {
		return client.IgnoreNotFound(err)
	}
	ctrllog.FromContext(ctx).Info("reconciling")
	if err := o.before(ctx, ledger); err != nil {
		return err
	}
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: o.ns, Name: ledger.GetName() + o.suffix}}
	if _, err := controllerutil.CreateOrUpdate(ctx, c, settings, func() error {
		o.fill(settings, ledger)
		return o.own(ledger, settings, mgr.GetScheme())
	}); err != nil {
		return err
	}
	stamp := map[bool]int64{true: time.Now().UnixNano()}[o.stamp]
	ready := map[bool]string{false: `status: "True"`, true: `status: "False", reason: Waiting`}[o.waits(ctx, ledger)]
	lab.With(ledger, fmt.Sprintf(`status: {stamp: "%d", observedGeneration: %d, conditions: [{type: Ready, %s}]}`, stamp, ledger.GetGeneration(), ready))
	return c.Status().Update(ctx, ledger)
}

// diagnoses waits until the one command gives exactly these findings, and returns its report.
func (o *operated) diagnoses(args string, want ...string) lab.Report {
	o.t.Helper()
	return o.finds("main --resources cm,pods,ledgers."+o.group+" "+args, want...)
}

// finds is diagnoses for any Ledger, with every type. args starts with its name.
func (o *operated) finds(args string, want ...string) (r lab.Report) {
	o.t.Helper()
	lab.Eventually(o.t, func() error {
		if r = o.Report(o.t, "diagnose -n "+o.ns+" ledger."+o.group+"/"+args); !slices.Equal(r.Labels(), want) {
			log, _ := os.ReadFile(o.log)
			return fmt.Errorf("got %+v, want %q; the log ends:\n%s", r.Findings, want, log[max(len(log)-1500, 0):])
		}
		return nil
	})
	return r
}

func (o *operated) awaitReady(ledger *lab.Object) {
	lab.Eventually(o.t, func() error {
		if _, now := o.State(o.t, ledger); now.Object["status"] == nil {
			return errors.New("it has no status")
		}
		return nil
	})
}

func (o *operated) edit() { o.setSpec("main", `{"size":2}`) }

func (o *operated) setSpec(name, spec string) {
	o.Sh(o.t, "kubectl patch ledger."+o.group+"/"+name+" -n "+o.ns+` --type=merge -p '{"spec":`+spec+`}'`)
}

// Ledger is the Go type of a kind whose schema accepts more than it does.
type Ledger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size int `json:"size"`
	} `json:"spec"`
}

type LedgerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Ledger `json:"items"`
}

func (l *Ledger) DeepCopyObject() runtime.Object     { return new(*l) }
func (l *LedgerList) DeepCopyObject() runtime.Object { return new(*l) }

// settle lets the second of the last reconcile pass. The times of writes, and of this log, are whole seconds.
func (o *operated) settle() { time.Sleep(1500 * time.Millisecond) }
