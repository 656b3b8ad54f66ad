package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

// controllerSource is one package. Its Reconcile calls each of the steps, which share a helper.
const controllerSource = `// +groupName=gNUMBER.example.com
package cNUMBER

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:object:root=true
type App struct {
	metav1.TypeMeta
	metav1.ObjectMeta
}

type Reconciler struct{ client.Client }

// +kubebuilder:rbac:groups=gNUMBER.example.com,resources=apps,verbs=list;watch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=*

func Add(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&App{}).Owns(&appsv1.Deployment{}).Complete(&Reconciler{mgr.GetClient()})
}

func (r *Reconciler) apply(ctx context.Context, owner, o client.Object) error {
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, o, func() error { return ctrl.SetControllerReference(owner, o, r.Scheme()) })
	return err
}

func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	app := &App{}
	if err := r.Get(ctx, req.NamespacedName, app); err != nil || app.DeletionTimestamp != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.step0(ctx, app)
}
`

const stepSource = `
// stepTHIS makes one Deployment.
func (r *Reconciler) stepTHIS(ctx context.Context, app *App) error {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + "-THIS"}}
	container := corev1.Container{
		Name:  "main",
		Image: fmt.Sprintf("%s:%d", app.Name, THIS),
		Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
	}
	for key, value := range app.Annotations {
		if value == "" {
			continue
		}
		container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: value})
	}
	d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, container)
	if err := r.apply(ctx, app, d); err != nil {
		return fmt.Errorf("step THIS: %w", err)
	}
	return NEXT
}
`

// BenchmarkLint reads 100,000 lines, all of which some controller reaches.
func BenchmarkLint(b *testing.B) {
	const steps, wanted = 40, 100_000
	dir, controllers := b.TempDir(), 0
	for lines := 0; lines < wanted; controllers++ {
		source := strings.ReplaceAll(controllerSource, "NUMBER", fmt.Sprint(controllers))
		for i := range steps {
			next := map[bool]string{true: "nil", false: fmt.Sprintf("r.step%d(ctx, app)", i+1)}[i == steps-1]
			source += strings.NewReplacer("THIS", fmt.Sprint(i), "NEXT", next).Replace(stepSource)
		}
		lines += strings.Count(source, "\n")
		name := filepath.Join(dir, fmt.Sprint("c", controllers), "controller.go")
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(source), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	args := []string{lab.Plugin(b), "lint", dir, "--fail-on", "never"}
	out, _ := exec.Command(args[0], args[1:]...).Output()
	lab.Says(b, string(out), fmt.Sprintf("Found %d errors in %[1]d controllers", controllers))

	meter := build(b, "measure")
	var runs []*exec.Cmd
	_, mib := medians(b, "", func() *exec.Cmd {
		runs = append(runs, exec.Command(meter, args...))
		return runs[len(runs)-1]
	})
	var cpu []float64
	for _, run := range runs {
		cpu = append(cpu, (run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds())
	}
	slices.Sort(cpu)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpu[len(cpu)/2], "CPU-s")
	b.ReportMetric(mib, "MiB")
}
