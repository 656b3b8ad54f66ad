package gosource

import (
	"bytes"
	"cmp"
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// IgnoreComment starts a comment that silences findings on its own line or, if it stands alone, on the next line of code.
const IgnoreComment = "owners:ignore"

// RBACMarker starts a comment from which controller-gen makes a rule.
const RBACMarker = "+kubebuilder:rbac:"

// belongsToDeclaration reports whether comments stand inside a function, or right above a declaration with no empty line between.
func belongsToDeclaration(syntax *ast.File, group *ast.CommentGroup) bool {
	return slices.ContainsFunc(syntax.Decls, func(decl ast.Decl) bool {
		_, isFunction := decl.(*ast.FuncDecl)
		return DocOf(decl) == group || isFunction && decl.Pos() < group.Pos() && group.Pos() < decl.End()
	})
}

// DocOf returns nil for a declaration with no comment above it.
func DocOf(decl ast.Decl) *ast.CommentGroup {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		return decl.Doc
	case *ast.GenDecl:
		return decl.Doc
	}
	return nil
}

func commentText(c *ast.Comment) string { return strings.TrimSpace(strings.TrimPrefix(c.Text, "//")) }

func (t *tree) readComments(syntax *ast.File, data []byte) {
	for _, group := range syntax.Comments {
		for _, c := range group.List {
			words := commentText(c)
			if args, ok := strings.CutPrefix(words, RBACMarker); ok {
				m := rbacMarker(t.position(c.Pos()), args)
				m.Ignored = belongsToDeclaration(syntax, group)
				t.program.Markers = append(t.program.Markers, m)
			}
			if rest, ok := strings.CutPrefix(words, IgnoreComment+" "); ok {
				at, before := t.position(c.Pos()), data[:t.fset.Position(c.Pos()).Offset]
				if len(bytes.TrimSpace(before[bytes.LastIndexByte(before, '\n')+1:])) == 0 {
					at.Line = t.position(group.End()).Line + 1
				}
				t.program.Silenced[at] = append(t.program.Silenced[at], strings.Split(strings.Fields(rest)[0], ",")...)
			}
		}
	}
}

var markerArgument = regexp.MustCompile(`(\w+)\s*=\s*(\{[^}]*\}|(?:;\s*|[^,\s]\s*;\s*|[^,\s])*)`)

// markerArguments parses "a=x;y,b={x,y}".
func markerArguments(args string) map[string][]string {
	parsed := map[string][]string{}
	for _, m := range markerArgument.FindAllStringSubmatch(args, -1) {
		for item := range strings.SplitSeq(strings.ReplaceAll(strings.Trim(m[2], "{}"), ",", ";"), ";") {
			parsed[m[1]] = append(parsed[m[1]], strings.Trim(item, "\"` "))
		}
	}
	return parsed
}

func rbacMarker(at Position, args string) Marker {
	parsed := markerArguments(args)
	m := Marker{Position: at, Groups: parsed["groups"], Resources: parsed["resources"], Verbs: parsed["verbs"], Namespace: cmp.Or(parsed["namespace"]...)}
	for i, group := range m.Groups {
		if group == "core" {
			m.Groups[i] = ""
		}
	}
	return m
}

func groupName(syntax *ast.File) string {
	for _, group := range syntax.Comments {
		for _, c := range group.List {
			if name, ok := strings.CutPrefix(commentText(c), "+groupName="); ok {
				return strings.Trim(name, `"`)
			}
		}
	}
	return ""
}

// markersBetween returns the markers that say how a type is served, one to a line.
func markersBetween(syntax *ast.File, from, to token.Pos) (markers string) {
	for _, group := range syntax.Comments {
		if group.Pos() > to {
			break
		}
		for i := 0; group.Pos() > from && i < len(group.List); i++ {
			if words := commentText(group.List[i]); strings.HasPrefix(words, "+kubebuilder:resource") || strings.HasPrefix(words, "+kubebuilder:object") ||
				strings.HasPrefix(words, "+genclient") {
				markers += words + "\n"
			}
		}
	}
	return markers
}
