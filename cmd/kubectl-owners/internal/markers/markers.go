// Package markers adds kubebuilder's RBAC markers to Go files, where controller-gen reads them. It changes nothing else.
package markers

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
)

// Added is a marker that was written.
type Added struct {
	File, Marker string
}

// Add writes each marker that a finding asks for, once.
func Add(findings []diagnose.Finding) (added []Added, err error) {
	var files []string
	wanted, above := map[string][]string{}, map[string]int{}
	for _, f := range findings {
		for _, r := range f.Remedies {
			isNew := !slices.ContainsFunc(added, func(a Added) bool { return a == Added{r.At.File, r.Code} })
			if !strings.HasPrefix(r.Code, "// "+gosource.RBACMarker) || !strings.HasSuffix(r.At.File, ".go") || strings.ContainsAny(r.Code, "\r\n") || !isNew {
				continue
			}
			if wanted[r.At.File] == nil {
				files, above[r.At.File] = append(files, r.At.File), r.At.Line
			}
			wanted[r.At.File], added = append(wanted[r.At.File], r.Code), append(added, Added{r.At.File, r.Code})
		}
	}
	for _, file := range files {
		if err := addToFile(file, above[file], wanted[file]); err != nil {
			return nil, fmt.Errorf("cannot add markers to %s: %w", file, err)
		}
	}
	return added, nil
}

func addToFile(name string, line int, markers []string) error {
	source, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	changed, err := insert(source, line, markers)
	if err != nil {
		return err
	}
	return os.WriteFile(name, changed, 0) // The file exists, and keeps its mode.
}

// insert puts markers after those above the declaration at a line. If it has none, they get a paragraph of their own.
func insert(source []byte, line int, markers []string) ([]byte, error) {
	files := token.NewFileSet()
	syntax, err := parser.ParseFile(files, "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	lineOf := func(pos token.Pos) int { return files.PositionFor(pos, false).Line }
	i := slices.IndexFunc(syntax.Decls, func(decl ast.Decl) bool { return lineOf(decl.End()) >= line })
	if i < 0 {
		return nil, fmt.Errorf("line %d is in no declaration", line)
	}
	before, previous := lineOf(syntax.Decls[i].Pos()), syntax.Name.End()
	if doc := gosource.DocOf(syntax.Decls[i]); doc != nil {
		before = lineOf(doc.Pos())
	}
	if i > 0 {
		previous = syntax.Decls[i-1].End()
	}
	newline := "\n"
	if bytes.Contains(source, []byte("\r\n")) {
		newline = "\r\n"
	}
	text, gap, end := strings.Join(markers, newline)+newline, newline, before
	for _, group := range syntax.Comments {
		for _, c := range group.List {
			if c.Pos() > previous && lineOf(group.End()) < end && strings.Contains(c.Text, gosource.RBACMarker) {
				before, gap = lineOf(c.Pos())+1, ""
			}
		}
	}
	lines := slices.Collect(bytes.Lines(source))
	return bytes.Join(slices.Insert(lines, before-1, []byte(text+gap)), nil), nil
}
