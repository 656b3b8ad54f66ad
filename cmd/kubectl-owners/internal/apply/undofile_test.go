package apply

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// An undo file is read and written again when a run adds to it.
func TestCompatUndoFilesOpenWhole(t *testing.T) {
	names, _ := filepath.Glob("../../../../compat/v*/undo/*.json")
	if len(names) == 0 {
		t.Fatal("no release has an undo file")
	}
	for _, name := range names {
		released, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "undo.json")
		if err := os.WriteFile(path, released, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := save(path, clusterID{}, nil); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		again, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(released, again) {
			t.Errorf("%s is written again as:\n%s", name, again)
		}
	}
}
