package dump

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

func readStream(in io.Reader) (source.Dump, error) {
	return Read([]string{"-"}, Options{Stdin: in, Depth: object.Summary})
}

// inventory is what a dump holds, covers and lacks, a line each.
func inventory(d source.Dump) string {
	lines := map[string]bool{}
	for _, o := range d.Objects {
		lines[fmt.Sprintf("object %s %s/%s, %d references", o.Type.GroupKind, o.Namespace, o.Name, len(o.Refs))] = true
	}
	for s := range d.Covered {
		if name := s.Kind.String() + s.Resource.String(); name != "" {
			lines[fmt.Sprintf("whole %s in %q", name, s.Namespace)] = true
		}
	}
	for _, gap := range d.Gaps {
		lines["gap "+filepath.Base(gap.What)] = true
	}
	if d.Discovery != nil {
		for _, list := range d.Discovery.Lists {
			lines["serves "+list.GroupVersion] = true
		}
		for gv := range d.Discovery.Failed {
			lines["down "+gv.String()] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(lines)), "\n") + "\n"
}

func tarGz(t testing.TB, files []txtar.File) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.Name, Size: int64(len(f.Data))}); err != nil {
			t.Fatal(err)
		}
		_, _ = archive.Write(f.Data)
	}
	if archive.Close() != nil || zipper.Close() != nil {
		t.Fatal("cannot write the archive")
	}
	return packed.Bytes()
}

func utf16(s string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
	return encoded
}

// TestLayouts reads each fixture, whose comment is its inventory, as a folder and as an archive,
// clean and as Windows would save it.
func TestLayouts(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txtar")
	if len(names) == 0 {
		t.Fatal("no fixtures")
	}
	for _, name := range names {
		for variant, save := range map[string]func(string) string{
			"clean":  func(s string) string { return s },
			"BOM":    func(s string) string { return "\ufeff" + s },
			"UTF-16": func(s string) string { return utf16(strings.ReplaceAll(s, "\n", "\r\n")) },
		} {
			fixture, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			for i, f := range fixture.Files {
				fixture.Files[i].Data = []byte(save(string(f.Data)))
			}
			folder := t.TempDir()
			if err := txtar.Write(fixture, folder); err != nil {
				t.Fatal(err)
			}
			slices.Reverse(fixture.Files)
			for _, path := range []string{folder, "-"} {
				d, err := Read([]string{path}, Options{Recursive: true, Stdin: bytes.NewReader(tarGz(t, fixture.Files))})
				if got := inventory(d); err != nil || got != string(fixture.Comment) {
					t.Errorf("%s, %s, from %s: %v\n%s", name, variant, path, err, got)
				}
			}
		}
	}
}

const item = "- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: o%d\n  data:\n    text: |\n      - not an item\n      ---\n"

func TestLongYAMLListsAreReadInBatches(t *testing.T) {
	const n = 3 * batchSize / len(item)
	for head, tail := range map[string]string{"apiVersion: v1\nitems:\n": "kind: List\n", "# an array\n\n": ""} {
		text := []byte(head)
		for i := range n {
			text = fmt.Appendf(text, item, i)
		}
		d, err := readStream(strings.NewReader(string(text) + tail))
		if err != nil || len(d.Objects) != n || d.Objects[n-1].Line != 3+8*(n-1) {
			t.Fatalf("%d objects of %d, error %v", len(d.Objects), n, err)
		}
	}
}

type repeating byte

func (r repeating) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

func TestRefusals(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	archive := tarGz(t, []txtar.File{{Name: "a.yaml", Data: fmt.Appendf(nil, item, 1)}})
	var header bytes.Buffer
	_ = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "zeros", Size: 1 << 33})
	zip := func(data []byte) []byte {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, _ = zipper.Write(data)
		_ = zipper.Close()
		return packed.Bytes()
	}
	bomb := slices.Concat(zip(header.Bytes()), bytes.Repeat(zip(make([]byte, 16<<20)), 512))
	for want, in := range map[string]io.Reader{
		"stdin:1: YAML aliases expand past the limit": strings.NewReader("a: &a {<<: *a}"),
		"YAML aliases expand past the limit":          strings.NewReader(laughs),
		"nested deeper than the limit":                strings.NewReader("a: &a [*a]"),
		"exceeded max depth of 10000":                 strings.NewReader("a: " + strings.Repeat("[", 20000)),
		"exceeded max depth":                          strings.NewReader(strings.Repeat(`{"items":[`, 20000)),
		"stdin:1: one object is larger than":          io.MultiReader(strings.NewReader(`{"a":"`), repeating('x')),
		"stdin:2: one object is larger than":          io.MultiReader(strings.NewReader("a:\n"), repeating('x')),
		"stdin, at zeros: it expands past the limit":  bytes.NewReader(bomb),
		"the archive is cut short":                    bytes.NewReader(archive[:len(archive)-9]),
		"stdin:1: a list with no kind":                strings.NewReader("apiVersion: v1\nitems:\n" + fmt.Sprintf(item, 1)),
		"stdin:2: malformed JSON":                     strings.NewReader("{\"a\":\n1,\n]}"),
		"cut short inside a Pod's log":                strings.NewReader("{\"kind\":\"List\",\"items\":[]}\n==== START logs for container c of pod a/p ====\nhello"),
		"template that was not rendered":              strings.NewReader("name: {{ .Values.name }}"),
	} {
		if _, err := readStream(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRead holds that any input gives either an error or objects that can be served.
func FuzzRead(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range names {
		fixture, _ := txtar.ParseFile(name)
		f.Add(tarGz(f, fixture.Files))
		for _, file := range fixture.Files {
			f.Add(file.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := readStream(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, o := range d.Objects {
			if o.Name == "" || o.Type.Kind == "" || o.Line < 1 {
				t.Errorf("an object with no name, kind or line: %+v", o)
			}
		}
		_, _ = source.NewFiles(d, source.FilesOptions{}) // It must not panic.
	})
}

func gzipped(data string) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write([]byte(data))
	_ = zipper.Close()
	return packed.Bytes()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		asYAML = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\n"
		asJSON = "{\n  \"apiVersion\": \"v1\", \"kind\": \"Secret\", \"metadata\": {\"name\": \"key\"}\n}\n"
		key    = "object Secret /key, 0 references\n"
	)
	archive := func(name string, data []byte) string {
		return string(tarGz(t, []txtar.File{{Name: "a.yaml", Data: []byte(asYAML)}, {Name: name, Data: data}}))
	}
	for name, c := range map[string]struct{ in, want string }{
		"a warning":             {"Warning: v1 Endpoints is deprecated\n" + asJSON, key},
		"a klog warning":        {"W0101 10:00:00.000000 1 gcp.go:1] deprecated: see the docs\n" + asYAML, key},
		"a prompt":              {"me@host:~$ kubectl get secret -o yaml\n" + asYAML + "$ \n", key},
		"a fence":               {"```json\n" + asJSON + "```\n", key},
		"a refusal":             {asYAML + "Error from server (Forbidden): widgets is forbidden\n", "gap what is missing from stdin\n" + key},
		"only a refusal":        {"error: You must be logged in\n", "You must be logged in"},
		"gzip":                  {string(gzipped(asYAML)), key},
		"gzip in an archive":    {archive("b.yaml.gz", gzipped(strings.Replace(asYAML, "key", "more", 1))), key + "object Secret /more, 0 references\n"},
		"two archives":          {archive("inner.tgz", []byte(archive("b", nil))), "gap inner.tgz\n" + key},
		"kustomize":             {archive("kustomization.yaml", []byte("patches: [{path: a.yaml}]")), "gap kustomization.yaml\n" + key},
		"a plain list of files": {archive("kustomization.yaml", []byte("resources: [a.yaml]")), key},
		"xz":                    {"\xfd7zXZ\x00", "compressed with xz"},
		"carriage returns":      {strings.ReplaceAll(asYAML+"---\n"+asYAML, "\n", "\r"), "neither LF nor CRLF"},
		"watch events":          {`{"type":"ADDED","object":` + asJSON + "}", "this is a watch event"},
		"chosen namespaces":     {archive("cluster-resources/namespaces.json", []byte(`[{"metadata":{"name":"a","uid":"a"}}]`)), "object Namespace /a, 0 references\n" + key},
	} {
		if d, err := readStream(strings.NewReader(c.in)); err != nil && !strings.Contains(err.Error(), c.want) || err == nil && inventory(d) != c.want {
			t.Errorf("%s: %v\n%s", name, err, inventory(d))
		}
	}
}

func TestDiscoveryOfABundle(t *testing.T) {
	d, err := readStream(bytes.NewReader(tarGz(t, []txtar.File{
		{Name: "a.yaml", Data: fmt.Appendf(nil, item, 1)},
		{Name: "cluster-resources/groups.json", Data: []byte(`[{"name":"down.example.com","versions":null}]`)},
		{Name: "cluster-resources/resources.json", Data: []byte(`[{"groupVersion":"a.example.com/v1beta1"},{"groupVersion":"a.example.com/v1"},{"groupVersion":"apps/v1"},{"groupVersion":"v1"}]`)},
	})))
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, list := range d.Discovery.Lists {
		order = append(order, list.GroupVersion)
	}
	if got := strings.Join(order, " "); got != "v1 apps/v1 a.example.com/v1 a.example.com/v1beta1" || len(d.Discovery.Failed) != 1 {
		t.Errorf("%s; failed: %v", got, d.Discovery.Failed)
	}
}

func TestLogsInAnArchive(t *testing.T) {
	archive := tarGz(t, []txtar.File{
		{Name: "op.log-20260101.gz", Data: gzipped("rotated")}, {Name: "saved.txt", Data: []byte("saved")}, {Name: "old.xz", Data: []byte("\xfd7zXZ\x00")},
		{Name: "pods.json", Data: []byte(`{"kind": "PodList"}`)}, {Name: "a.yaml", Data: []byte("a: b")}, {Name: "core", Data: []byte("\x7fELF\x00")},
	})
	var got []string
	for name, log := range Logs([]string{"-"}, bytes.NewReader(archive)) {
		text, err := io.ReadAll(log)
		got = append(got, fmt.Sprint(name, "=", string(text), " ", errors.Is(err, source.ErrPart)))
	}
	if want := "stdin/op.log-20260101.gz=rotated false, stdin/saved.txt=saved false, stdin/old.xz= true"; strings.Join(got, ", ") != want {
		t.Error(got)
	}
}
