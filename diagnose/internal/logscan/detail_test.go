package logscan

import (
	"fmt"
	"strings"
	"testing"
)

func TestARepeatedMessageHasTheFieldThatSaysWhy(t *testing.T) {
	for fields, want := range map[string]string{
		`"reason":"the image differs"`:                               " (reason: the image differs)",
		`"message":"Waiting for a Pod"`:                              " (message: Waiting for a Pod)",
		`"failed_checks":{"is_green":["db-0"]}`:                      " (failed_checks: is_green)",
		`"patch":"{\"data\":{\"key\":\"c2VjcmV0\"}}"`:                " (patch: data.key)",
		`"patch":{"env":[{"name":"A","value":"b"}],"x":null,"y":1}`:  " (patch: env.value, x, and more)",
		`"reason":"DB_PASSWORD differs: want a, have b"`:             "",
		`"diff":"-key: c2VjcmV0"`:                                    "",
		`"failed":false,"failedAttempts":3,"reason":"","pod":"db-0"`: "",
	} {
		line := `{"level":"info","msg":"Syncing the Pods","namespace":"shop","name":"main",` + fields + "}\n"
		repeats := scan(t, strings.NewReader(strings.Repeat(line, 3))).At("shop", "main")[0].Repeats()
		if len(repeats) != 1 || repeats[0].Detail != want {
			t.Errorf("%s: got %+v, want %q", fields, repeats, want)
		}
	}
}

func TestANotableMessageOutlivesALongReconcile(t *testing.T) {
	var log strings.Builder
	for range 3 {
		log.WriteString(`level=info msg="the image does not match" namespace=shop name=main` + "\n")
		for step := 'a'; step <= 'z'; step++ {
			fmt.Fprintf(&log, `level=info msg="step %c" namespace=shop name=main`+"\n", step)
		}
	}
	repeats := scan(t, strings.NewReader(log.String())).At("shop", "main")[0].Repeats()
	if len(repeats) != 1 || repeats[0].Text != "the image does not match" || !repeats[0].Notable {
		t.Errorf("got %+v", repeats)
	}
}
