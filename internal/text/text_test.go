package text

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestSafe(t *testing.T) {
	for in, want := range map[string]string{
		`plain "é" \ 名`: `plain "é" \ 名`,
		"a\x1b[2J\n":    `a\x1b[2J\n`,
		"\u202e\u009b":  `\u202e\u009b`,
		"\xff":          `\xff`,
	} {
		if got := Safe(in); got != want {
			t.Errorf("Safe(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestCommandPassesEveryByteThroughSh(t *testing.T) {
	pieces := []string{"'", `"`, "$(echo x)", "`echo x`", `\`, "%s", "\n", "\x1b", "\u202e", "\xff", " ", "-", "!", "*", ";", "a", "7"}
	random := rand.New(rand.NewPCG(1, 1))
	args := make([]string, 500)
	for i := range args {
		for range random.IntN(6) {
			args[i] += pieces[random.IntN(len(pieces))]
		}
	}
	command := Command(append([]string{"printf", `%s\0`}, args...)...)
	if !Printable(strings.ReplaceAll(command, "\n", "")) {
		t.Errorf("the command holds raw control characters: %q", command)
	}
	out, err := exec.Command("sh", "-c", command).Output()
	if err != nil {
		t.Fatal(err)
	}
	if want := strings.Join(args, "\x00") + "\x00"; string(out) != want {
		t.Errorf("sh passed on %q, want %q", out, want)
	}
}

func TestQuoteHidesCredentials(t *testing.T) {
	for _, message := range []string{
		`patch {"data":{"key":"hunter2"}} failed`, `bad Secret{Data:map[key:hunter2]}`, `{\"stringData\":{\"a\":\"hunter2\"}}`,
		"dial postgres://app:hunter2@db/orders", "GET /?token=hunter2&a=b", `{"password": "hunter2"}`, "Authorization: Bearer hunter2",
	} {
		if got := Quote(message); strings.Contains(got, "hunter2") || !strings.Contains(got, "***") {
			t.Error(got)
		}
	}
	if got := Quote("secrets \"token\"\n not found"); got != `“secrets "token" not found”` {
		t.Error(got)
	}
}
