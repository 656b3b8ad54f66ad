package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// readKustomization lists a kustomization as unchecked if it changes the manifests beside it.
func (r *reader) readKustomization(e entry, in io.Reader) error {
	var saved bytes.Buffer
	keys, err := readSmall[map[string]json.RawMessage](io.TeeReader(in, &saved))
	if keys["spec"] != nil { // Flux has a kind of that name.
		return r.file(file{entry: e}, &saved)
	}
	for key := range keys {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "resources", "bases"}, key) {
			return errors.New("kustomize changes these manifests; run kubectl kustomize on the folder, and give its output to -f -")
		}
	}
	return err
}

func kustomize() layout {
	return layout{paths: []pathRule{rule(`kustomization`, special((*reader).readKustomization))}}
}
