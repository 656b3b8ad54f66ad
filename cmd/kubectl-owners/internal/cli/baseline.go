package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const maxBaseline = 512 << 20

func readBaseline(path string) (*diagnose.Report, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	defer func() { _ = in.Close() }()
	var saved diagnose.Report
	const peek = 4096
	err = yaml.NewYAMLOrJSONDecoder(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxBaseline), peek).Decode(&saved)
	if err != nil || saved.Version != "v1" || saved.Findings == nil {
		return nil, fmt.Errorf("--baseline: %s is not a whole report of format v1. Save one with -o json", path)
	}
	return &saved, nil
}

// subject is what a finding is about. A report of v0.1.0 has no IDs, so its findings are matched by this.
func subject(f diagnose.Finding) string {
	return fmt.Sprint(f.Rule, " ", schema.FromAPIVersionAndKind(f.Object.APIVersion, f.Object.Kind).GroupKind(), " ", f.Object.Namespace, "/", f.Object.Name)
}

// wording is all that a finding says. It matches one whose file was renamed.
func wording(f diagnose.Finding) string {
	role := ""
	if strings.HasSuffix(f.File, ".go") { // The same fault in another install is another finding.
		role = place.ReplaceAllString(f.SeenIn, "$1")
	}
	return subject(f) + " " + f.Summary + " " + place.ReplaceAllString(f.Message, "") + role
}

var (
	// place is a file of a source, with or without a line.
	place     = regexp.MustCompile(`(\S+\.(?:go|ya?ml|json|tpl))(:\d+)?`)
	quotation = regexp.MustCompile(`“.*?”`)
	// varying is a word of an error that differs from one try to the next: an address, a time or a generated name.
	varying = regexp.MustCompile(`\S*\d\S*|-[a-z]{5}\b`)
)

// isSameFault reports whether two findings with one ID are not about different controllers of a file, or different errors.
func isSameFault(a, b diagnose.Finding) bool {
	if strings.HasSuffix(a.File, ".go") && a.ID != "" {
		return a.Summary == b.Summary
	}
	was, is := quotation.FindString(a.Message), quotation.FindString(b.Message)
	return was == "" || is == "" || varying.ReplaceAllString(was, "") == varying.ReplaceAllString(is, "")
}

// omitUnchecked takes out what was unchecked then too, and returns how much that is. A line may have moved, and a
// file that no longer exists may have been renamed.
func omitUnchecked(r *diagnose.Report, saved []diagnose.Unchecked) int {
	key := func(u diagnose.Unchecked, file string) string {
		return place.ReplaceAllString(u.What, file) + " " + place.ReplaceAllString(u.Reason, "")
	}
	left := map[string]int{}
	for _, u := range saved {
		file := "$1"
		if found := place.FindStringSubmatch(u.What); found != nil && !exists(found[1]) {
			file = "*"
		}
		left[key(u, file)]++
	}
	before := len(r.Unchecked)
	r.Unchecked = slices.DeleteFunc(r.Unchecked, func(u diagnose.Unchecked) bool {
		for _, file := range []string{"$1", "*"} {
			if left[key(u, file)] > 0 {
				left[key(u, file)]--
				return true
			}
		}
		return false
	})
	return before - len(r.Unchecked)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// applyBaseline takes what is known out of a report. A finding that has become more severe, or has another error, is not known.
func applyBaseline(r *diagnose.Report, baseline *diagnose.Report) {
	saved := baseline.Findings
	rank := func(s diagnose.Severity) int {
		return slices.Index([]diagnose.Severity{diagnose.Info, diagnose.Warning, diagnose.Error}, s)
	}
	byKey, matched := map[string][]int{}, make([]bool, len(saved))
	for i, f := range saved {
		for _, key := range []string{f.ID + wording(f), wording(f), cmp.Or(f.ID, subject(f))} {
			byKey[key] = append(byKey[key], i)
		}
	}
	counts := &diagnose.Baseline{Gone: len(saved), Unchecked: omitUnchecked(r, baseline.Unchecked)}
	r.Omit(func(f diagnose.Finding) bool {
		for _, key := range []string{f.ID + wording(f), wording(f), f.ID, subject(f)} {
			for len(byKey[key]) > 0 && matched[byKey[key][0]] {
				byKey[key] = byKey[key][1:]
			}
			if len(byKey[key]) == 0 {
				continue
			}
			i := byKey[key][0]
			known := rank(f.Severity) <= rank(saved[i].Severity) && isSameFault(saved[i], f)
			if matched[i], counts.Gone = true, counts.Gone-1; known {
				counts.Known++
			}
			return known
		}
		return false
	})
	r.Baseline = counts
	r.Notes = append(r.Notes, fmt.Sprintf("Of the baseline, %s still there and left out here, and %d no longer found.",
		text.Count(counts.Known, "finding")+map[bool]string{true: " is", false: " are"}[counts.Known == 1], counts.Gone))
	if counts.Unchecked > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("As in the baseline, %s could not be checked.", text.Count(counts.Unchecked, "thing")))
	}
	if counts.Gone > 0 && len(r.Unchecked)+counts.Unchecked > 0 {
		r.Notes = append(r.Notes, "What is no longer found may be among what was not checked.")
	}
}
