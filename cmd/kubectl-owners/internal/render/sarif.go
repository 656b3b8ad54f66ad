package render

import (
	"cmp"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// The part of SARIF 2.1.0 that is written.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Help  sarifText `json:"help"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	sarifResult struct {
		Rule         string            `json:"ruleId,omitempty"`
		Level        string            `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations,omitempty"`
		Related      []sarifLocation   `json:"relatedLocations,omitempty"`
		Fingerprints map[string]string `json:"partialFingerprints,omitempty"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		Physical sarifFile      `json:"physicalLocation,omitzero"`
		Logical  []sarifLogical `json:"logicalLocations,omitempty"`
		Message  sarifText      `json:"message,omitzero"`
	}
	sarifFile struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			Line int `json:"startLine"`
		} `json:"region,omitzero"`
	}
	sarifLogical struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	}
)

// plainText keeps what SARIF takes for a placeholder or a link from being one.
var plainText = strings.NewReplacer("{", "{{", "}", "}}", `\`, `\\`, "[", `\[`, "]", `\]`)

func sarifMessage(lines ...string) sarifText {
	for i, line := range lines {
		lines[i] = plainText.Replace(text.Safe(strings.ReplaceAll(line, "\t", "    ")))
	}
	return sarifText{strings.Join(lines, "\n")}
}

// SARIF prints a report for code scanning. What was not checked becomes notifications.
func SARIF(w io.Writer, clean Report, version string) error {
	r := clean.Value()
	run := sarifRun{Invocations: []sarifInvocation{{Successful: true}}, Results: []sarifResult{}}
	run.Tool.Driver.Name, run.Tool.Driver.Version, run.Tool.Driver.Rules = "kubectl-owners", version, []sarifRule{}
	for _, rule := range diagnose.Rules() {
		if slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return f.Rule == rule.ID }) {
			run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{rule.ID, sarifMessage(rule.Summary), sarifMessage(strings.Split(rule.Doc, "\n")...)})
		}
	}
	for _, f := range r.Findings {
		run.Results = append(run.Results, sarifOf(f))
	}
	for _, u := range r.Unchecked {
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, sarifResult{Level: "warning", Message: sarifMessage("Not checked: " + u.What + ": " + u.Reason)})
	}
	for _, note := range r.Notes {
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, sarifResult{Level: "note", Message: sarifMessage(note)})
	}
	return encodeJSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func sarifOf(f diagnose.Finding) sarifResult {
	lines := []string{text.Sentence(f.Summary + ": " + f.Message)}
	lines = append(lines, f.Because...)
	if f.SeenIn != "" {
		lines = append(lines, "Seen in: "+f.SeenIn)
	}
	if len(f.Remedies) > 0 {
		lines = append(lines, "Fix ("+string(f.Remedies[0].Risk)+"): "+f.Remedies[0].Summary)
		lines = slices.AppendSeq(lines, strings.FieldsFuncSeq(f.Remedies[0].Code, func(r rune) bool { return r == '\n' }))
	}
	var place sarifLocation
	if f.Object.String() != "" {
		place.Logical = []sarifLogical{{strings.TrimPrefix(f.Object.Namespace+"/"+f.Object.String(), "/"), "resource"}}
	}
	// GitHub refuses a whole report if one result has no file. So an object of a cluster gets a path of its own.
	ofObject := path.Join("cluster", f.Object.Namespace, f.Object.Kind, f.Object.Name)
	place.Physical = fileAt(diagnose.Location{File: cmp.Or(f.File, ofObject), Line: f.Line})
	var related []sarifLocation
	if f.Role.File != "" && f.Role.File != f.File {
		related = []sarifLocation{{Physical: fileAt(f.Role), Message: sarifMessage("The role that lacks the permission")}}
	}
	return sarifResult{
		Rule: f.Rule, Level: strings.Replace(string(f.Severity), "info", "note", 1), Message: sarifMessage(lines...),
		Locations: []sarifLocation{place}, Related: related, Fingerprints: map[string]string{"findingId/v1": f.ID},
	}
}

func fileAt(at diagnose.Location) (file sarifFile) {
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(at.File))}
	if filepath.IsAbs(at.File) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	file.Artifact.URI, file.Region.Line = uri.String(), at.Line
	return file
}
