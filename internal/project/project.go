// Package project lists the files of an operator's repository, and reads the roles and the
// CustomResourceDefinitions that it ships.
package project

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits. A larger file is named and left out; a larger tree is refused.
const (
	MaxFileSize = 32 << 20
	MaxFiles    = 200_000
)

// Project is a source tree.
type Project struct {
	FS fs.FS
	// Files are its Go files, go.mod files and manifests, sorted.
	Files []string
	// Unread holds the folders that could not be listed.
	Unread []Problem
}

// Problem is a file or a folder that was not understood.
type Problem struct {
	File   string
	Line   int
	Reason string
}

// Open lists fsys, without vendored code and tests, unless those are on the way to the folder wanted.
func Open(fsys fs.FS, wanted string) (*Project, error) {
	p, seen := &Project{FS: fsys}, 0
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case err != nil && name == ".":
			return err
		case err != nil:
			p.Unread = append(p.Unread, Problem{File: name, Reason: "the folder cannot be read: " + cause(err).Error()})
		case seen > MaxFiles:
			return fmt.Errorf("it has more than %d files. Name the folder of one operator", MaxFiles)
		case entry.IsDir() && name != "." && isForeign(name) && !strings.HasPrefix(wanted+"/", name+"/"):
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && (path.Ext(name) == ".go" || entry.Name() == "go.mod" || isManifest(name)):
			p.Files = append(p.Files, name)
		}
		return nil
	})
	slices.Sort(p.Files)
	return p, cause(err)
}

func (p *Project) has(name string) bool {
	_, found := slices.BinarySearch(p.Files, name)
	return found
}

// above returns the nearest folder above a file that has another file, such as go.mod. It returns "" if there is none.
func (p *Project) above(name, wanted string) string {
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		if p.has(path.Join(dir, wanted)) {
			return dir
		} else if dir == "." {
			return ""
		}
	}
}

// ModuleOf returns the folder of the Go module that a file is in, or "".
func (p *Project) ModuleOf(name string) string { return p.above(name, "go.mod") }

// isForeign reports whether a folder holds code that the operator does not run, or that is not its own.
func isForeign(dir string) bool {
	base := path.Base(dir)
	// An API group or a controller can be named "test".
	isTest := (base == "test" || base == "tests") && !slices.Contains([]string{"api", "apis", "controller", "controllers"}, path.Base(path.Dir(dir)))
	return base[0] == '.' || base[0] == '_' || isTest ||
		slices.Contains([]string{"vendor", "testdata", "node_modules", "third_party", "e2e", "e2e-tests", "envtest", "testutil", "testutils", "testing", "mocks"}, base)
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".tpl", ".json"}, path.Ext(name))
}

// cause drops the path from an error, for a message that names the file already.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Read returns a file as UTF-8.
func (p *Project) Read(name string) ([]byte, error) {
	switch info, err := fs.Stat(p.FS, name); {
	case err != nil:
		return nil, cause(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	}
	file, err := p.FS.Open(name)
	if err != nil {
		return nil, cause(err)
	}
	defer func() { _ = file.Close() }()
	return readText(file)
}

func readText(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxFileSize>>20)
	}
	return data, cause(err)
}
