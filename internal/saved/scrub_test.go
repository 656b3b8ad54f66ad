package saved

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

func TestNoCredentialIsSaved(t *testing.T) {
	const planted = "Zq7madeUpVa1ue9X"
	store := &kinds.Type{GroupKind: schema.GroupKind{Group: "example.com", Kind: "Store"}, Version: "v1"}
	for _, spec := range []string{
		`{"password":"@@"}`, `{"env":[{"name":"DB_PASSWORD","value":"@@"}]}`, `{"args":["--token","@@"]}`, `{"args":["--token=@@"]}`,
		`{"url":"postgres://app:@@@db/x"}`, `{"config":"user: a\npassword: @@\n"}`, `{"password":{"value":"@@"}}`, `{"passwords":["@@"]}`,
		`{"template":{"kind":"Secret","data":{"a":"@@"}}}`, `{"binaryData":{"a":"@@"}}`,
	} {
		spec = strings.ReplaceAll(spec, "@@", planted)
		applied, _ := jsontext.AppendQuote(nil, `{"spec":`+spec+`}`)
		o, err := decode([]byte(`{"metadata":{"name":"a","annotations":{"kubectl.kubernetes.io/last-applied-configuration":`+string(applied)+`}},`+
			`"spec":`+spec+`,"status":{"rootPasswordSecret":"db1"}}`), store, object.Full)
		if err != nil {
			t.Fatal(err)
		}
		raw, err := scrubber{sets.New("db1")}.object(o)
		if err != nil || strings.Contains(string(raw), planted) || !strings.Contains(string(raw), "db1") {
			t.Errorf("%s is saved as %s, %v", spec, raw, err)
		}
	}
}
