package source

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

func TestAbsenceNeedsProof(t *testing.T) {
	for name, c := range map[string]struct {
		dump     Dump
		complete bool
		absent   bool
	}{
		"manifests":                  {Dump{}, false, false},
		"asserted":                   {Dump{}, true, true},
		"asserted, with a lost file": {Dump{Gaps: []Gap{{"a file", "broken"}}}, true, false},
		"listed here":                {Dump{Covered: map[Scope]bool{{Kind: kinds.Pod, Namespace: "shop"}: true}}, false, true},
		"listed everywhere":          {Dump{Covered: map[Scope]bool{{Resource: schema.GroupResource{Resource: "pods"}}: true}}, false, true},
		"listed elsewhere":           {Dump{Covered: map[Scope]bool{{Kind: kinds.Pod, Namespace: "other"}: true}}, false, false},
	} {
		files, err := NewFiles(c.dump, FilesOptions{Complete: c.complete})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := files.Get(t.Context(), Key{Type: files.catalog.Lookup(kinds.Pod), Namespace: "shop", Name: "p"}, object.Metadata); errors.Is(err, ErrAbsent) != c.absent {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// server finds a type by its name, as a real one does.
type server struct{ *Files }

func (s server) Get(ctx context.Context, key Key, depth object.Depth) (*object.Object, error) {
	key.Type = s.catalog.Lookup(key.Type.GroupKind)
	return s.Files.Get(ctx, key, depth)
}

func TestManifestsGetTheServersUIDs(t *testing.T) {
	pod := func(name string, uid types.UID) runtime.Object {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: uid}}
	}
	live, err := FromRuntime([]runtime.Object{pod("exists", "live")})
	manifests, manifestErr := object.FromRuntime([]runtime.Object{pod("exists", "saved"), pod("new", "saved-too")})
	if err != nil || manifestErr != nil {
		t.Fatal(err, manifestErr)
	}
	overlay, err := Apply(t.Context(), server{live}, Dump{Objects: manifests}, "shop")
	if err != nil {
		t.Fatal(err)
	}
	if planned := overlay.Info().Manifests; planned[0].UID != "live" || planned[0].IsNew() || !planned[1].IsNew() {
		t.Errorf("UIDs %s and %s", planned[0].UID, planned[1].UID)
	}
}
