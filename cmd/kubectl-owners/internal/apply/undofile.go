package apply

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const (
	undoVersion = "v1"
	undoKind    = "Undo"
	maxUndoFile = 256 << 20
)

// undoFile is the way back from one or more runs. It holds names and owner references, and nothing else of an object.
type undoFile struct {
	Kind    string `json:"kind"`
	Version string `json:"version"`
	// Cluster is zero in a file of v0.2.0.
	Cluster clusterID `json:"cluster,omitzero"`
	Changes []record  `json:"changes"`
}

// record is one write that may have been made.
type record struct {
	// Type is as kubectl takes it.
	Type      string    `json:"type"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
	// Created marks a role or a binding that did not exist. Otherwise its references went from Before to After.
	Created bool                    `json:"created,omitempty"`
	Before  []metav1.OwnerReference `json:"before,omitempty"`
	After   []metav1.OwnerReference `json:"after,omitempty"`
}

func readUndoFile(path string) (*undoFile, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	if info, err := in.Stat(); err == nil && info.Size() > maxUndoFile {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for an undo file", path, maxUndoFile>>20)
	}
	var file undoFile
	switch err := json.NewDecoder(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxUndoFile)).Decode(&file); {
	case err != nil:
		return nil, fmt.Errorf("%s is not an undo file: %w", path, err)
	case file.Kind != undoKind:
		return nil, fmt.Errorf("%s is not an undo file", path)
	case file.Version != undoVersion:
		return nil, fmt.Errorf("%s has the format %q, and this release reads %s", path, text.Clip(file.Version), undoVersion)
	}
	return &file, nil
}

// checkCluster refuses a file of another cluster. A role that fix creates has the same name in each.
func (file *undoFile) checkCluster(path string, now clusterID) error {
	if file.Cluster == (clusterID{}) || file.Cluster.is(now) {
		return nil
	}
	return fmt.Errorf("%s is the undo file of another cluster, %s. This one is %s", path, file.Cluster, now)
}

// save adds records to a file or, with no path, to a new one in the working folder. The file is whole and on
// disk when it returns, and never half written. Runs that share a path take turns.
func save(path string, cluster clusterID, records []record) (saved string, err error) {
	if path == "" {
		path = fmt.Sprintf("owners-undo-%s-%.8s.json", time.Now().Format("20060102-150405"), strings.ToLower(rand.Text()))
		return path, add(path, cluster, records)
	}
	// The file itself cannot hold the lock, because each run replaces it.
	unlock, err := lockedfile.MutexAt(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	return path, add(path, cluster, records)
}

func add(path string, cluster clusterID, records []record) error {
	file, err := readUndoFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = &undoFile{Kind: undoKind, Version: undoVersion}, nil
	}
	if err != nil {
		return err
	}
	if err := file.checkCluster(path, cluster); err != nil {
		return err
	}
	file.Cluster = cmp.Or(file.Cluster, cluster)
	known := map[string]bool{}
	for _, r := range file.Changes {
		known[text.JSON(r)] = true
	}
	for _, r := range records {
		if !known[text.JSON(r)] {
			file.Changes = append(file.Changes, r)
		}
	}
	content, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	if len(content) >= maxUndoFile {
		return fmt.Errorf("%s would be larger than %d MiB. Fix fewer objects at a time, each run with its own file", path, maxUndoFile>>20)
	}
	return replaceFile(path, append(content, '\n'))
}

func replaceFile(path string, content []byte) error {
	next, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(next.Name()) }() // After the rename there is none.
	_, err = next.Write(content)
	if err := cmp.Or(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	if err := os.Rename(next.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // Not every system can sync a folder.
	}
	return nil
}
