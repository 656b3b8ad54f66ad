package wiring

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func read(t *testing.T, content string) (*File, error) {
	path := filepath.Join(t.TempDir(), "w.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestMistakes(t *testing.T) {
	const head = "version: v1alpha1\nfor: {type: a}\n"
	for content, want := range map[string]string{
		"":                                      "is empty",
		"version: v1alpha1":                     `:1: the key "for" is missing`,
		head + "for: {type: b}":                 `:3: the key "for" is repeated`,
		head + "owns: {type: b}":                ":3: expected a list",
		head + "watches: [{type: b}]":           `:3: the key "maps" is missing`,
		head + "owns: [{type: b, when: '1+1'}]": "not true or false",
		head + "---\n" + head:                   "second document",
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestMapFunctions(t *testing.T) {
	named := func(name, theme string) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		u.SetName(name)
		if theme != "" {
			u.SetLabels(map[string]string{"theme": theme})
		}
		return u
	}
	targets := []*unstructured.Unstructured{named("a", "dark"), named("b", "light"), named("c", "dark"), named("d", "")}
	for expression, want := range map[string]string{
		"object.metadata.name == target.metadata.labels.theme":                                "[/a /c] true",
		"has(target.metadata.labels) && target.metadata.labels.theme == object.metadata.name": "[/a /c] false",
		"has(target.metadata.labels) && target.metadata.labels.theme != object.metadata.name": "[/b] false",
	} {
		f, err := read(t, "{version: v1alpha1, for: {type: a}, watches: [{type: b, maps: '"+expression+"'}]}")
		if err != nil {
			t.Fatal(err)
		}
		if keys, err := f.Controller.Watches[0].Map(t.Context(), named("dark", ""), targets); fmt.Sprint(keys, err != nil) != want {
			t.Errorf("%s: got %v, %v; want %s", expression, keys, err, want)
		}
	}
}
