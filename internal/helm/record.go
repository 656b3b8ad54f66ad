// Package helm reads the record that Helm keeps of a release. A record holds the chart's values and each
// rendered Secret, so nothing of it is kept but the identities of its objects, and no error repeats its content.
package helm

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// The marks that Helm puts on what it installs, and the one that it reads from a manifest.
const (
	ReleaseAnnotation   = "meta.helm.sh/release-name"
	NamespaceAnnotation = "meta.helm.sh/release-namespace"
	PolicyAnnotation    = "helm.sh/resource-policy"
)

// maxRecord bounds a record once it is unpacked. A cluster stores 1 MiB of it, packed.
const maxRecord = 64 << 20

// Record is what "helm uninstall" goes by.
type Record struct {
	Objects []Entry
	// Uninstalled is whether only its history is left.
	Uninstalled bool
	// DeleteHooks counts the hooks that an uninstall runs.
	DeleteHooks int
	// Err says why the record could not be read. The rest is then empty.
	Err error
}

// Entry is an object of the stored manifest.
type Entry struct {
	schema.GroupKind
	// Namespace is empty where the release's applies.
	Namespace, Name string
	// Left is whether the manifest gives it a resource policy. Helm leaves such an object, whatever the value.
	Left bool
}

// Read decodes the value of the key "release". In a Secret, the API has encoded it once more.
func Read(value string, inSecret bool) *Record {
	packed, err := base64.StdEncoding.DecodeString(value)
	if err == nil && inSecret {
		packed, err = base64.StdEncoding.DecodeString(string(packed))
	}
	if err != nil || len(packed) == 0 {
		return &Record{Err: errors.New("its data was removed, or is not a release")}
	}
	record, err := unpack(packed)
	if err != nil {
		return &Record{Err: fmt.Errorf("it is damaged, or larger than %d MiB", maxRecord>>20)}
	}
	return record
}

func unpack(packed []byte) (*Record, error) {
	in, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var release struct {
		Info struct {
			Status string `json:"status"`
		} `json:"info"`
		Manifest string `json:"manifest"`
		Hooks    []struct {
			Events []string `json:"events"`
		} `json:"hooks"`
	}
	if err := json.UnmarshalRead(io.LimitReader(in, maxRecord), &release); err != nil {
		return nil, err
	}
	record := &Record{Uninstalled: release.Info.Status == "uninstalled"}
	for _, hook := range release.Hooks {
		if slices.Contains(hook.Events, "pre-delete") || slices.Contains(hook.Events, "post-delete") {
			record.DeleteHooks++
		}
	}
	record.Objects, err = entries(release.Manifest)
	return record, err
}

type head struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace   string            `json:"namespace"`
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Items []head `json:"items"`
}

func entries(manifest string) (all []Entry, err error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		var h head
		if err := cmp.Or(err, yaml.Unmarshal(document, &h)); err != nil {
			return nil, err
		}
		_, left := h.Metadata.Annotations[PolicyAnnotation] // Helm does not look at the items of a list.
		for _, item := range append(h.Items, h) {
			if item.Metadata.Name != "" && item.Items == nil {
				kind := schema.FromAPIVersionAndKind(item.APIVersion, item.Kind).GroupKind()
				all = append(all, Entry{kind, item.Metadata.Namespace, item.Metadata.Name, left})
			}
		}
	}
}
