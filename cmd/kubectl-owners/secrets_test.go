package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// leaks are ways in which programs put a credential, written @@, into an error.
var leaks = []string{
	"postgres://app:@@@db:5432/x", "redis://:@@@cache:6379", "app:@@@tcp(db:3306)/x", "https://store.example.com/a?X-Amz-Signature=@@&b=1",
	"host=db password=@@ sslmode=off", "password: @@", `{"token":"@@"}`, "{User:app Password:@@}", "{'api_key': '@@'}",
	"CREATE USER app IDENTIFIED BY '@@'", "run --password @@ --verbose", "AWS_SECRET_ACCESS_KEY=@@", "Authorization: Basic @@", "Bearer @@",
	"-----BEGIN PRIVATE KEY-----\nMIIE@@\n-----END PRIVATE KEY-----", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.@@", `{"name":"DB_PASSWORD","value":"@@"}`,
}

// plantedObjects has a place for a message, written %[1]s, wherever the plugin reads one.
const plantedObjects = `
{apiVersion: example.com/v1, kind: Store, metadata: {name: main, namespace: default, uid: s, generation: 1, creationTimestamp: "2020-01-01T00:00:00Z",
  labels: {api-token: %[2]s}, annotations: {note: %[1]s}},
 spec: {url: %[1]s}, status: {phase: %[1]s, conditions: [{type: Ready, status: "False", reason: %[1]s, message: %[1]s}]}}
---
{apiVersion: example.com/v1, kind: Store, metadata: {name: plain, namespace: default, uid: s2, creationTimestamp: "2020-01-01T00:00:00Z"}, status: {phase: %[1]s}}
---
{apiVersion: v1, kind: Event, metadata: {name: e, namespace: default, uid: e}, type: Warning, reason: Failed, count: 9, message: %[1]s,
 involvedObject: {kind: Store, namespace: default, name: main, uid: s}}
---
{apiVersion: v1, kind: Pod, metadata: {name: main-0, namespace: default, uid: p,
  ownerReferences: [{apiVersion: example.com/v1, kind: Store, name: main, uid: s, controller: true}]},
 spec: {containers: [{name: a, args: [%[1]s], env: [{name: DB_PASSWORD, value: %[2]s}]}]},
 status: {phase: Running, containerStatuses: [{name: a, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff, message: %[1]s}},
  lastState: {terminated: {exitCode: 1, message: %[1]s}}}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: default, uid: k, deletionTimestamp: "2020-01-01T00:00:00Z", finalizers: [example.com/a],
  annotations: {note: %[2]s}, ownerReferences: [{apiVersion: example.com/v1, kind: Store, name: main, uid: s}]}, stringData: {key: %[2]s}}
`

func TestNoCommandPrintsAPlantedSecret(t *testing.T) {
	const seed, letters = 1, "abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	random := rand.New(rand.NewPCG(seed, 0))
	dir := t.TempDir()
	objects, log := filepath.Join(dir, "objects.yaml"), filepath.Join(dir, "operator.log")
	files := " --local --assume-complete -f testdata/operator -f " + objects
	for _, leak := range leaks {
		secret := "Zq7"
		for range 13 + random.IntN(20) {
			secret += string(letters[random.IntN(len(letters))])
		}
		// Padding moves the secret across the places where a message is shortened.
		padding := strings.Repeat("and so ", random.IntN(40))
		message, _ := json.Marshal("failed to connect " + padding + "with " + strings.ReplaceAll(leak, "@@", secret) + " in the end")
		var lines strings.Builder
		for second := range 3 {
			fmt.Fprintf(&lines, `{"level":"error","ts":"2020-01-02T00:00:0%dZ","msg":"Reconciler error","controllerKind":"Store",`+
				`"namespace":"default","name":"main","error":%s}`+"\n", second, message)
			fmt.Fprintf(&lines, `{"level":"error","ts":"2020-01-02T00:00:0%dZ","msg":%s}`+"\n", second, message)
		}
		for path, content := range map[string]string{objects: fmt.Sprintf(plantedObjects, message, secret), log: lines.String()} {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for command, formats := range map[string]string{
			"diagnose store/main store/plain" + files:     "text wide json yaml sarif",
			"diagnose store/main --logs " + log + files:   "text json",
			"diagnose" + files:                            "text sarif",
			"diagnose --local --logs " + log:              "text json sarif",
			"tree store/main --show-labels" + files:       "text wide json yaml dot mermaid",
			"simulate delete store/main" + files:          "text json",
			"simulate reconcile pod/main-0" + files:       "text json",
			"controllers" + files:                         "wide json",
			"rbac --serviceaccount default:other" + files: "text json",
		} {
			for format := range strings.FieldsSeq(formats) {
				output, code := run(t, command+" -o "+format)
				if code == 2 || strings.Contains(strings.Join(strings.Fields(output), ""), secret[:10]) {
					t.Fatalf("%q: %s -o %s exits %d:\n%s", leak, command, format, code, output)
				}
				if strings.HasPrefix(command, "diagnose") && !strings.Contains(strings.Join(strings.Fields(output), " "), "failed to connect") {
					t.Fatalf("%q: %s -o %s has lost the error:\n%s", leak, command, format, output)
				}
			}
		}
	}
}
