package apply

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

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
	Kind    string   `json:"kind"`
	Version string   `json:"version"`
	Changes []record `json:"changes"`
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

// save adds records to a file. The file is whole and on disk when it returns, and never half written.
func save(path string, records []record) error {
	file, err := readUndoFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = &undoFile{Kind: undoKind, Version: undoVersion}, nil
	}
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, r := range file.Changes {
		known[text.JSON(r)] = true
	}
	for _, r := range records {
		if !known[text.JSON(r)] {
			file.Changes = append(file.Changes, r)
		}
	}
	next, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(next.Name()) }() // After the rename there is none.
	encoder := json.NewEncoder(next)
	encoder.SetIndent("", "  ")
	if err := cmp.Or(encoder.Encode(file), next.Sync(), next.Close()); err != nil {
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
