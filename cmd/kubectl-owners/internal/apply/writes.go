package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// check reads each object that has preconditions, and tests them.
func (w *Writer) check(ctx context.Context, preconditions []action.Precondition, what string) error {
	read := map[action.Target][]byte{}
	for _, p := range preconditions {
		if read[p.Object] == nil {
			o, err := w.getOnce(ctx, p.Object)
			if apierrors.IsNotFound(err) {
				return fmt.Errorf("%s %w: it no longer exists", what, errChanged)
			} else if err != nil {
				return err
			}
			tested := metav1.ObjectMeta{UID: o.UID, DeletionTimestamp: o.DeletionTimestamp, OwnerReferences: o.OwnerReferences}
			read[p.Object] = []byte(text.JSON(metav1.PartialObjectMetadata{ObjectMeta: tested}))
		}
		test, err := jsonpatch.DecodePatch([]byte("[" + action.Operation{Op: "test", Path: p.Path, Value: p.Value}.String() + "]"))
		if err != nil {
			return err
		}
		if _, err := test.Apply(read[p.Object]); err != nil {
			return fmt.Errorf("%s %w", what, errChanged)
		}
	}
	return nil
}

func sameReferences(a, b []metav1.OwnerReference) bool {
	return len(a)+len(b) == 0 || reflect.DeepEqual(a, b)
}

// patch reads the owners again, and then sends a patch that tests the object itself. It leaves the references wanted.
func (w *Writer) patch(ctx context.Context, s *Step, wanted []metav1.OwnerReference) error {
	a := s.action
	objects, err := w.objects(a.Target.Type, a.Target.Namespace)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(slices.Clone(a.Preconditions), func(p action.Precondition) bool { return p.Object != a.Target })
	ofOwners := slices.DeleteFunc(slices.Clone(a.Preconditions), func(p action.Precondition) bool { return p.Object == a.Target })
	err = w.write(ctx, s, write{
		check: func(ctx context.Context) error { return w.check(ctx, ofOwners, "its owner") },
		send: func(ctx context.Context) error {
			options := metav1.PatchOptions{DryRun: w.dryRun(), FieldManager: fieldManager}
			_, err := objects.Patch(ctx, a.Target.Name, types.JSONPatchType, []byte(a.JSONPatch()), options)
			return err
		},
		isStored: func(ctx context.Context) (bool, error) {
			now, err := w.get(ctx, a.Target)
			return err == nil && now.UID == s.records[0].UID && sameReferences(now.OwnerReferences, wanted), err
		},
	})
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // The server does not say that a test failed.
		changed := w.request(ctx, func(ctx context.Context) error { return w.check(ctx, own, "it") })
		if errors.Is(changed, errChanged) {
			return changed
		}
	}
	return err
}

// grant creates a role and then its binding.
func (w *Writer) grant(ctx context.Context, s *Step) error {
	for _, u := range s.creates {
		objects := w.whole.Resource(resourceOf(u)).Namespace(u.GetNamespace())
		isStored := func(ctx context.Context) (same bool, err error) {
			err = w.request(ctx, func(ctx context.Context) error {
				now, err := objects.Get(ctx, u.GetName(), metav1.GetOptions{})
				same = err == nil && grantsTheSame(now, u)
				return ignoreNotFound(err)
			})
			return same, err
		}
		err := w.write(ctx, s, write{isStored: isStored, send: func(ctx context.Context) error {
			_, err := objects.Create(ctx, u, metav1.CreateOptions{DryRun: w.dryRun(), FieldManager: fieldManager})
			return err
		}})
		switch {
		case apierrors.IsAlreadyExists(err): // Anyone can work out its name, so the name proves nothing.
			if same, err := isStored(ctx); err != nil {
				return err
			} else if !same {
				return fmt.Errorf("the %s %s exists, and grants something else", u.GetKind(), u.GetName())
			}
		case w.DryRun && apierrors.IsNotFound(err): // The binding finds no role.
		case err != nil:
			return err
		}
	}
	return nil
}

func grantsTheSame(a, b *unstructured.Unstructured) bool {
	return !slices.ContainsFunc([]string{"rules", "aggregationRule", "roleRef", "subjects"}, func(field string) bool {
		return !reflect.DeepEqual(a.Object[field], b.Object[field])
	})
}

// delete takes back a role or a binding.
func (w *Writer) delete(ctx context.Context, s *Step) error {
	r, uid := s.records[0], s.Object.UID
	objects, err := w.objects(r.Type, r.Namespace)
	if err != nil {
		return err
	}
	return w.write(ctx, s, write{
		send: func(ctx context.Context) error {
			return objects.Delete(ctx, r.Name, metav1.DeleteOptions{DryRun: w.dryRun(), Preconditions: &metav1.Preconditions{UID: &uid}})
		},
		isStored: func(ctx context.Context) (bool, error) {
			now, err := w.get(ctx, action.Target{Type: r.Type, Namespace: r.Namespace, Name: r.Name})
			return err != nil || now.UID != uid, ignoreNotFound(err)
		},
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
