package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file puts facts into words.

// because returns a sentence for each fact behind h. It does not repeat what the message quotes.
func because(c *evidence.Case, h hypothesis) (sentences []string) {
	const most = 5
	var quoted []string
	for _, f := range h.For {
		words := f.Quote.String()
		sentence := sentenceOf(c, f)
		switch {
		case words == "":
		case slices.ContainsFunc(quoted, func(earlier string) bool { return sameError(earlier, words) }):
			continue
		case strings.Contains(h.Message, f.Quote.Quoted()) || len(f.Checked) > 0:
			sentence = ""
			if !f.Last.IsZero() {
				sentence = whenSeen(c, f)
			}
		}
		if words != "" {
			quoted = append(quoted, words)
		}
		if sentence != "" && !slices.Contains(sentences, sentence) && len(sentences) < most {
			sentences = append(sentences, sentence)
		}
	}
	return append(sentences, h.Because...)
}

func placeOf(f *fact) string { return cmp.Or(f.From.Where, "the log") }

func whenSeen(c *evidence.Case, f *fact) string {
	if f.From.InLog {
		return "That was last logged " + c.Ago(f.Last) + "."
	}
	return "That was reported " + c.Ago(f.Last) + "."
}

func sentenceOf(c *evidence.Case, f *fact) string {
	when := ""
	if !f.Last.IsZero() {
		when = " " + c.Ago(f.Last)
	}
	switch f.Kind {
	case evidence.Error, evidence.Wait, evidence.Event, evidence.Line, evidence.Neighbour:
		if f.Count > 1 {
			when = fmt.Sprintf(" (%d times, last%s)", f.Count, cmp.Or(when, " at an unknown time"))
		} else if when != "" {
			when = " (" + when[1:] + ")"
		}
		return text.Sentence(fmt.Sprintf("%s has %s%s", placeOf(f), f.Quote.Quoted(), when))
	case evidence.Write:
		return fmt.Sprintf("%s wrote the %s of %s%s.", text.Clip(f.Actor), f.Field, f.About, when)
	case evidence.Edit:
		if f.Breaks {
			return fmt.Sprintf("%s worked until %s %s,%s.", f.About, writerOf(f), editOf(f), when)
		}
		return fmt.Sprintf("%s %s,%s.", writerOf(f), editOf(f), when)
	case evidence.Recollection:
		return fmt.Sprintf("%s existed, and was deleted: %s.", f.About, text.FirstSentence(f.Checked[0].Message))
	case evidence.Denial, evidence.Blockage, evidence.Outage:
		return ""
	}
	return f.About.String() + " " + happened(f) + when + "."
}

// happened returns what became of a fact's object, as the rest of a sentence that starts with its name.
func happened(f *fact) string {
	switch f.Kind {
	case evidence.Creation:
		return "was created"
	case evidence.Deletion:
		return "began to be deleted"
	case evidence.Write:
		return fmt.Sprintf("had its %s written by %s", text.Clip(cmp.Or(f.Is, f.Field)), text.Clip(f.Actor))
	case evidence.Reordering:
		return "was rolled out with " + templateField(f) + " in another order"
	case evidence.Start:
		return "started"
	case evidence.Restart:
		return "ended with " + text.Clip(f.Is) + ", and restarted"
	case evidence.Revision:
		return "was rolled out with " + changeOf(f)
	case evidence.Edit:
		return "was edited: " + writerOf(f) + " " + editOf(f)
	case evidence.Recreation:
		if f.Count == 2 {
			return "was deleted, and created again"
		}
		return fmt.Sprintf("was recreated (%d times in %s)", f.Count-1, duration.HumanDuration(f.Last.Sub(f.First)))
	case evidence.Pruning:
		return "was pruned by " + f.Actor
	case evidence.Scaling:
		return "was scaled to " + f.Is + " by " + f.Actor
	}
	return "has " + f.Quote.Quoted() + " in " + placeOf(f)
}

func templateField(f *fact) string {
	return text.Clip(strings.TrimPrefix(strings.TrimPrefix(f.Field, "spec.template."), "spec."))
}

func changeOf(f *fact) string {
	field := templateField(f)
	switch {
	case strings.HasSuffix(field, ".image") && f.Is != "" && f.Was != "":
		return fmt.Sprintf("the image %s in place of %s", shortImage(f.Is), shortImage(f.Was))
	case f.Is == "":
		return field + " removed"
	case f.Was == "":
		return field + " set to " + shortValue(f.Is)
	}
	return fmt.Sprintf("%s changed from %s to %s", field, shortValue(f.Was), shortValue(f.Is))
}

// shortImage leaves out the registry, and most of a digest.
func shortImage(image string) string {
	name, digest, pinned := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], "@")
	if pinned {
		name += "@" + text.ClipTo(digest, len("sha256:")+12)
	}
	return text.Clip(name)
}

func shortValue(value string) string {
	return text.ClipTo(strings.Join(strings.Fields(value), " "), 60)
}

// sameError reports whether two messages wrap one error. Each caller puts its own words in front.
func sameError(a, b string) bool {
	end := func(s string) string { return s[max(len(s)-45, 0):] }
	return strings.Contains(a, end(b)) || strings.Contains(b, end(a))
}
