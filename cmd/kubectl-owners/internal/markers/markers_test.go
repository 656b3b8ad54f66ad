package markers

import (
	"strings"
	"testing"
)

func TestInsert(t *testing.T) {
	const old, added = "// +kubebuilder:rbac:old\n", "// +kubebuilder:rbac:added"
	for name, c := range map[string]struct{ before, after string }{
		"after the markers that are there": {old + "\n// F is.\nfunc F() {}\n", old + added + "\n\n// F is.\nfunc F() {}\n"},
		"above the documentation":          {"// F is.\nfunc F() {}\n", added + "\n\n// F is.\nfunc F() {}\n"},
		"apart from one that is ignored":   {old + "func F() {}\n", added + "\n\n" + old + "func F() {}\n"},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			file := func(body string) string { return strings.ReplaceAll("\ufeffpackage a\n\n"+body, "\n", newline) }
			got, err := insert([]byte(file(c.before)), strings.Count(file(c.before), "\n"), []string{added})
			if err != nil || string(got) != file(c.after) {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
}
