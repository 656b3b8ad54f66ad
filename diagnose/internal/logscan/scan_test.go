package logscan

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

func scan(t testing.TB, log io.Reader) *Scanner {
	s := &Scanner{ClusterScoped: func(typ string) bool { return strings.HasPrefix(typ, "Tenant") }}
	if err := s.Scan("log", log); err != nil && !errors.Is(err, ErrNotUnderstood) {
		t.Fatal(err)
	}
	return s
}

const refusal = `secrets "tls" is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: , <nil>`

var messages = map[string]Clue{
	refusal: {Kind: FinalizersRefused, Resource: "secrets", Name: "tls"},
	`jobs.batch is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't delete: no RBAC policy matched, <nil>`:                              {Kind: FinalizersRefused, Resource: "jobs.batch"},
	`secrets "tls" is forbidden: cannot set an ownerRef on a resource you can't delete: , <nil>`:                                                                                    {Kind: DeleteRefused, Resource: "secrets", Name: "tls"},
	`pods "p" is forbidden: cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion v1 Kind Widget: no matches for kind "Widget" in version "v1"`: {Kind: AdmissionUnmapped, Resource: "pods", Name: "p", APIVersion: "v1", TypeKind: "Widget"},
	`unable to get REST mapping for shop.example.com/v1alpha1/Widget.`:                                                                                                              {Kind: CollectorUnmapped, APIVersion: "shop.example.com/v1alpha1", TypeKind: "Widget"},
	`no matches for kind "Widget" in version "shop.example.com/v1"`:                                                                                                                 {Kind: Unmapped, APIVersion: "shop.example.com/v1", TypeKind: "Widget"},
	`no matches for kind "Widget" in versions ["shop.example.com/v1"]`:                                                                                                              {Kind: Unmapped, APIVersion: "shop.example.com/v1", TypeKind: "Widget"},
	`no matches for kind "Widget" in group "shop.example.com"`:                                                                                                                      {Kind: Unmapped, Group: "shop.example.com", TypeKind: "Widget"},
	`unable to retrieve the complete list of server APIs: shop.example.com/v1: the server could not find the requested resource`:                                                    {Kind: Unmapped, APIVersion: "shop.example.com/v1"},
	`unable to retrieve the complete list of server APIs: stats.example.com/v1: stale GroupVersion discovery: stats.example.com/v1`:                                                 {Kind: APIDown, APIVersion: "stats.example.com/v1"},
	`ownerRef [apps/v1/Deployment, namespace: , name: web, uid: 1-2] does not exist in namespace ""`:                                                                                {Kind: InvalidNamespace, APIVersion: "apps/v1", TypeKind: "Deployment", Owner: "web", UID: "1-2"},
	`cross-namespace owner references are disallowed, owner's namespace a, obj's namespace b`:                                                                                       {Kind: CrossNamespace, Detail: "a", Namespace: "b"},
	`metadata.ownerReferences[0].uid: Required value`:                                                                                                                               {Kind: InvalidReference, Detail: "a reference's uid is empty or malformed"},
	`Deployment.apps "web" is invalid: metadata.ownerReferences.uid: Invalid value: ""`:                                                                                             {Kind: InvalidReference, Resource: "Deployment.apps", Name: "web", Detail: "a reference's uid is empty or malformed"},
	`Object a/tls is already owned by another Gadget controller b`:                                                                                                                  {Kind: AlreadyOwned, Namespace: "a", Name: "tls", TypeKind: "Gadget", Owner: "b"},
	`User "system:serviceaccount:a:op" cannot list resource "secrets" in API group "" at the cluster scope`:                                                                         {Kind: WatchRefused, User: "system:serviceaccount:a:op", Resource: "secrets"},
	`User "system:serviceaccount:a:op" cannot watch deployments.apps in the namespace "b"`:                                                                                          {Kind: WatchRefused, User: "system:serviceaccount:a:op", Resource: "deployments.apps", Namespace: "b"},
	`failed calling webhook "check.example.com": Post "https://hook.a.svc:443/validate": connection refused`:                                                                        {Kind: WebhookDown, Name: "check.example.com", Service: "a/hook"},
	`User "system:serviceaccount:a:op" cannot update resource "widgets/status" in API group "example.com" in the namespace "b"`:                                                     {Kind: Refused, User: "system:serviceaccount:a:op", Resource: "widgets/status", Group: "example.com", Namespace: "b", Detail: "update"},
	`an empty namespace may not be set during creation`:                                                                                                                             {Kind: EmptyNamespace},
	`"Unable to sync caches" controller="garbage collector"`:                                                                                                                        {Kind: CollectorHalted},
	`conversion webhook for example.com/v1, Kind=Widget returned 0 objects`:                                                                                                         {Kind: ConversionDown, APIVersion: "example.com/v1", TypeKind: "Widget"},
	`failed to list *v1.Widget: time: invalid duration "1 day"`:                                                                                                                     {Kind: Undecodable, TypeKind: "*v1.Widget"},
	`unable to create new content in namespace a because it is being terminated`:                                                                                                    {Kind: CreateWhileDeleting, Namespace: "a"},
	`error syncing 'team/acme': Tenant.shop.example.com "acme" not found`:                                                                                                           {Kind: NotFound, Resource: "Tenant.shop.example.com", Name: "acme", Namespace: "team"},
}

func inJSON(message string) string {
	data, _ := json.Marshal(map[string]string{"error": message})
	return string(data)
}

var wrappings = map[string]func(string) string{
	"klog":   func(m string) string { return "E0101 13:00:00.000000       1 sync.go:10] " + m },
	"logrus": func(m string) string { return `level=error msg=` + strconv.Quote(m) },
	"zap":    inJSON,
	"CSV":    func(m string) string { return `2026-01-01,"` + strings.ReplaceAll(inJSON(m), `"`, `""`) + `"` },
	"grep":   func(m string) string { return m[:3] + "\x1b[01;31m\x1b[K" + m[3:9] + "\x1b[m\x1b[K" + m[9:] },
	"CRI parts": func(m string) string {
		const stamp = "2026-01-01T13:00:00.000000000Z stderr "
		return stamp + "P " + m[:len(m)-4] + "\n" + stamp + "F " + m[len(m)-4:] + "\n"
	},
	"Docker parts": func(m string) string {
		part := func(text string) string {
			return `{"log":` + strconv.Quote(text) + `,"stream":"stderr","time":"2026-01-01T13:00:00Z"}` + "\n"
		}
		return part(m[:len(m)-4]) + part(m[len(m)-4:]+"\n")
	},
	"JSON in JSON": func(m string) string { return inJSON(inJSON(inJSON(m))) },
	"Python": func(m string) string {
		return "HTTP response body: b'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(inJSON(m)) + `\n'`
	},
	"Java": func(m string) string {
		return "ApiException: " + strings.NewReplacer(`'`, `\u0027`, `=`, `\u003d`).Replace(inJSON(m))
	},
	"HTML":         func(m string) string { return strings.ReplaceAll(html.EscapeString(m), "&#39;", "'") },
	"curly quotes": func(m string) string { return strings.NewReplacer(` "`, " “", `"`, "”", "'", "’").Replace(m) },
	"colour":       func(m string) string { return "\x1b[31mERRO\x1b[0m " + strings.Replace(m, " ", " \x1b[1m", 1) },
	"UTF-16": func(m string) string {
		s, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(m + "\r\n")
		return s
	},
}

var ignoreContext = cmpopts.IgnoreFields(Clue{}, "File", "Line", "Count", "Reconciled", "Text", "Last", "Dynamic", "Controller", "Secondhand")

func TestEveryMessageInEveryWrapping(t *testing.T) {
	for message, want := range messages {
		for name, wrap := range wrappings {
			if diff := cmp.Diff([]*Clue{&want}, scan(t, strings.NewReader(wrap(message))).Clues, ignoreContext); diff != "" {
				t.Errorf("%s: %s\n%s", name, wrap(message), diff)
			}
		}
	}
}

func TestWrappedAtEveryColumn(t *testing.T) {
	const unmapped = `no matches for kind "Widget" in version "shop.example.com/v1"`
	for _, message := range []string{refusal, unmapped} {
		for at := range len(message) {
			clues, want := scan(t, strings.NewReader(message[:at]+"\r\n    "+message[at:])).Clues, messages[message]
			if len(clues) != 1 || clues[0].Kind != want.Kind || clues[0].APIVersion != want.APIVersion || clues[0].TypeKind != want.TypeKind {
				t.Errorf("wrapped after %q: %+v", message[:at], clues)
			}
		}
	}
}

func TestOrdinaryErrors(t *testing.T) {
	for _, line := range []string{
		`Operation cannot be fulfilled on configmaps "owner": the object has been modified`,
		`{"request":"team/web","error":"Deployment.apps \"web\" not found"}`,
		`{"request":"/acme","error":"Tenant.shop.example.com \"acme\" not found"}`,
		`GET https://host/apis/shop.example.com/v1/tenants/acme: Tenant.shop.example.com "acme" not found`,
		`pods is forbidden: User "alice" cannot list resource "pods" in API group "" in the namespace "a"`,
		`pods "p" is forbidden: exceeded quota`,
		`admission webhook "check.example.com" denied the request`,
		`no matches for selector app=web`,
		`cannot set owner: file is already owned by root`,
	} {
		if clues := scan(t, strings.NewReader(line)).Clues; len(clues) > 0 {
			t.Errorf("%s: %+v", line, clues[0])
		}
	}
}

func TestRepeatsAcrossChunksJunkAndLongLines(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	junk := make([]byte, 3<<20)
	_, _ = random.Read(junk)
	line := `{"controllerKind":"Widget","namespace":"a","name":"main",` + inJSON(refusal)[1:] + "\n"
	log := "first\n" + strings.ReplaceAll(string(junk), "\n", "") + "\n" + strings.Repeat(line, 30000)
	clues := scan(t, iotest.HalfReader(strings.NewReader(log))).Clues
	if len(clues) != 1 || clues[0].Count != 30000 || clues[0].Line != 3 || fmt.Sprint(clues[0].Reconciled) != "{ Widget a main}" {
		t.Errorf("%+v", clues[0])
	}
}

func TestCluesAreBounded(t *testing.T) {
	var log strings.Builder
	for i := range 2 * MaxClues {
		fmt.Fprintf(&log, "no matches for kind \"K%d\" in version \"v1\"\n", i)
	}
	if s := scan(t, strings.NewReader(log.String()+refusal)); len(s.Clues) != MaxClues+1 || !s.Overflow {
		t.Errorf("%d clues, overflow %t", len(s.Clues), s.Overflow)
	}
}

// FuzzScan holds that nothing before a message hides it, or moves its line.
func FuzzScan(f *testing.F) {
	for message := range messages {
		f.Add([]byte(inJSON(message)))
	}
	f.Fuzz(func(t *testing.T, before []byte) {
		log := "start\n" + string(before) + "\n;\n;\n;\n;\n;\n; unable to sync caches for garbage collector"
		for _, clue := range scan(t, strings.NewReader(log)).Clues {
			if clue.Kind == CollectorHalted && (clue.Count > 1 || clue.Line == strings.Count(log, "\n")+1) {
				return
			}
		}
		t.Error("the last line was missed")
	})
}
