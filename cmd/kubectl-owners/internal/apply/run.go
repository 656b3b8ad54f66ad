package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// atOnce is how many steps are under way together.
const atOnce = 16

const fieldManager = "kubectl-owners"

// These make a step be skipped.
var (
	errChanged = errors.New("has changed since it was read")
	errUnsafe  = errors.New("its owner may be deleted")
)

// Writer writes to one cluster. It asks for the metadata of objects only.
type Writer struct {
	// DryRun has the server check each write, and store none.
	DryRun bool
	// Progress, if set, is told how many steps have ended. Calls may overlap.
	Progress func(done, total int)

	catalog *kinds.Catalog
	meta    metadata.Interface
	whole   dynamic.Interface
	server  string
	// deadline bounds each request with its retries. silent is set once one has missed it.
	deadline time.Duration
	silent   atomic.Bool
}

// NewWriter makes no request.
func NewWriter(config *rest.Config, catalog *kinds.Catalog) (w *Writer, err error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.WarningHandler = -1, fieldManager, rest.NoWarnings{}
	w = &Writer{catalog: catalog, server: redact.String(config.Host), deadline: cmp.Or(config.Timeout, cluster.DefaultDeadline)}
	config.Timeout = 0
	if w.meta, err = metadata.NewForConfig(config); err == nil {
		w.whole, err = dynamic.NewForConfig(config)
	}
	return w, err
}

func (w *Writer) dryRun() []string {
	if w.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func (w *Writer) objects(typ, namespace string) (metadata.ResourceInterface, error) {
	t, err := w.catalog.Parse(typ)
	if err != nil {
		return nil, err
	}
	return w.meta.Resource(t.GroupResource().WithVersion(t.Version)).Namespace(namespace), nil
}

func (w *Writer) get(ctx context.Context, t action.Target) (o *metav1.PartialObjectMetadata, err error) {
	err = w.request(ctx, func(ctx context.Context) (err error) {
		o, err = w.getOnce(ctx, t)
		return err
	})
	return o, err
}

func (w *Writer) getOnce(ctx context.Context, t action.Target) (*metav1.PartialObjectMetadata, error) {
	objects, err := w.objects(t.Type, t.Namespace)
	if err != nil {
		return nil, err
	}
	return objects.Get(ctx, t.Name, metav1.GetOptions{})
}

func resourceOf(u *unstructured.Unstructured) schema.GroupVersionResource {
	return rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(u.GetKind()) + "s")
}

// Run makes the planned steps, and sets their results. The way back from all of them is in undoPath before the
// first write. With no undoPath, it creates a file in the working folder. It returns the path, if it saved anything.
func (w *Writer) Run(ctx context.Context, steps []*Step, undoPath string) (saved string, err error) {
	var records []record
	for _, s := range steps {
		for _, u := range s.creates {
			r := record{Type: resourceOf(u).GroupResource().String(), Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Created: true}
			if _, err := w.get(ctx, action.Target{Type: r.Type, Namespace: r.Namespace, Name: r.Name}); apierrors.IsNotFound(err) {
				s.records = append(s.records, r)
			} else if err != nil {
				s.Result, s.Detail, s.records = Failed, err.Error(), nil
			}
		}
		if s.Result == Planned {
			records = append(records, s.records...)
		}
	}
	if !w.DryRun && len(records) > 0 {
		if saved, err = save(undoPath, w.identify(ctx), records); err != nil {
			return "", fmt.Errorf("nothing was changed, because the undo file cannot be written: %w", err)
		}
	}
	w.each(steps, func(s *Step) error {
		if s.IsGrant() {
			return w.grant(ctx, s)
		}
		if s.after != nil && s.after.Result != Applied && s.after.Result != Accepted {
			return fmt.Errorf("%w: %s was not fixed. Run fix again", errUnsafe, s.after.Object)
		}
		return w.patch(ctx, s, s.records[0].After)
	})
	return saved, nil
}

// each runs the planned steps, each after the one that it waits for, and turns each error into a result.
func (w *Writer) each(steps []*Step, do func(*Step) error) {
	var done atomic.Int64
	total := Count(steps, Planned)
	for Count(steps, Planned) > 0 {
		var group errgroup.Group
		group.SetLimit(atOnce)
		for _, s := range slices.DeleteFunc(slices.Clone(steps), func(s *Step) bool { return s.Result != Planned || s.after != nil && s.after.Result == Planned }) {
			group.Go(func() error {
				if w.silent.Load() { // Each further step would wait as long.
					w.end(s, errNotSent)
				} else {
					w.end(s, do(s))
				}
				if w.Progress != nil {
					w.Progress(int(done.Add(1)), total)
				}
				return nil
			})
		}
		_ = group.Wait() // No function returns an error.
	}
}

func (w *Writer) end(s *Step, err error) {
	switch {
	case errors.Is(err, errUnknown):
		s.Result, s.Detail = Unknown, text.ClipTo(err.Error(), 400)
	case errors.Is(err, errChanged) || errors.Is(err, errUnsafe):
		s.Result, s.Detail = Skipped, err.Error()
	case err != nil && strings.Contains(err.Error(), "on a resource you can't delete"):
		s.Result, s.Detail = Failed, "this cluster lets you change the references of an object only if you may delete it"
	case err != nil && strings.Contains(err.Error(), "you can't set finalizers on"):
		s.Result, s.Detail = Failed, "this cluster lets you set blockOwnerDeletion only if you may update the owner's finalizers"
	case err != nil:
		s.Result, s.Detail = Failed, text.ClipTo(err.Error(), 400)
	case w.DryRun:
		s.Result = Accepted
	default:
		s.Result = Applied
	}
}
