package lab

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// reportSchema is the published one, closed to the fields that it does not describe.
var reportSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	published, err := os.ReadFile(filepath.Join(Root(), "docs", "report.schema.json"))
	if err != nil {
		return nil, err
	}
	closed, err := jsonschema.UnmarshalJSON(strings.NewReader(strings.ReplaceAll(string(published), `"properties":`, `"additionalProperties": false, "properties":`)))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("report", closed); err != nil {
		return nil, err
	}
	return compiler.Compile("report")
})

// CheckSchema holds the plugin's JSON to its schema.
func CheckSchema(t testing.TB, report string) {
	t.Helper()
	Check(t, Must(reportSchema())(t).Validate(Must(jsonschema.UnmarshalJSON(strings.NewReader(report)))(t)))
}
