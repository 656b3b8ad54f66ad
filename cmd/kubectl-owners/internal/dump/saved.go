package dump

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/saved"
)

// readSaved takes the file that diagnose --save writes, in its archive or unpacked.
func (r *reader) readSaved(_ entry, in io.Reader) (err error) {
	if r.dump.Saved, err = io.ReadAll(io.LimitReader(asUTF8(in), saved.MaxSize+1)); len(r.dump.Saved) > saved.MaxSize {
		r.dump.Saved = nil
		return fmt.Errorf("it is larger than the limit of %d MiB", saved.MaxSize>>20)
	} else if err != nil {
		r.dump.Saved = nil
		return err
	}
	r.found++
	return nil
}

func savedDiagnosis() layout {
	return layout{paths: []pathRule{rule(strings.TrimSuffix(saved.Member, ".json"), special((*reader).readSaved))}}
}
