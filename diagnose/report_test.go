package diagnose

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
)

// The files in testdata are reports as users saved them. Add to them, and never change one.
func TestSavedReportsOpenWhole(t *testing.T) {
	names, _ := filepath.Glob("testdata/v*/*.json")
	if len(names) == 0 {
		t.Fatal("no reports")
	}
	for _, name := range names {
		saved, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		var report Report
		if err := json.Unmarshal(saved, &report, json.RejectUnknownMembers(true)); err != nil || report.Version != filepath.Base(filepath.Dir(name)) {
			t.Errorf("%s: version %q: %v", name, report.Version, err)
		}
	}
}
