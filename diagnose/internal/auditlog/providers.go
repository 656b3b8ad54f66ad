package auditlog

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/export"
)

// This file reads the audit logs that a provider has only in a form of its own.

// provider is such a form. sign is a member that only it has.
type provider struct {
	sign string
	read func(record []byte, e *Event) error
}

var providers = []provider{{`"protoPayload"`, fromCloudLogging}, {`"AuditId"`, fromAKSAudit}}

// rpcCodes are the HTTP codes behind those that Cloud Logging records.
var rpcCodes = map[int]int{
	0: http.StatusOK, 3: http.StatusUnprocessableEntity, 5: http.StatusNotFound, 6: http.StatusConflict, 7: http.StatusForbidden, 10: http.StatusConflict,
}

// fromCloudLogging reads an entry of GKE. It has no query, and so no field manager and no selector.
func fromCloudLogging(record []byte, e *Event) error {
	var entry struct {
		ID      string `json:"insertId"`
		Time    string `json:"timestamp"`
		Payload struct {
			Service  string `json:"serviceName"`
			Method   string `json:"methodName"`
			Resource string `json:"resourceName"`
			Who      struct {
				Email string `json:"principalEmail"`
			} `json:"authenticationInfo"`
			Caller struct {
				Agent string `json:"callerSuppliedUserAgent"`
			} `json:"requestMetadata"`
			Status struct {
				Code    int    `json:"code"`
				Message string `json:"message"`
			} `json:"status"`
			Request  jsontext.Value `json:"request"`
			Response jsontext.Value `json:"response"`
		} `json:"protoPayload"`
	}
	if err := json.Unmarshal(record, &entry, lenient); err != nil {
		return err
	}
	p := entry.Payload
	*e = Event{ID: cmp.Or(entry.ID, "-"), Time: export.ParseTime(entry.Time), Agent: p.Caller.Agent, Request: p.Request, Response: p.Response}
	e.User.Name, e.Verb = p.Who.Email, p.Method[strings.LastIndexByte(p.Method, '.')+1:]
	e.Status.Code, e.Status.Message = cmp.Or(rpcCodes[p.Status.Code], http.StatusInternalServerError), p.Status.Message
	if cmp.Or(p.Service, "k8s.io") == "k8s.io" { // The same log has the requests to Google's own APIs.
		e.Object = refAt(p.Resource)
	}
	return nil
}

// refAt takes a path such as core/v1/namespaces/shop/secrets/tls.
func refAt(path string) (ref Ref) {
	steps := strings.Split(path, "/")
	if len(steps) < 3 {
		return ref
	}
	if ref.Group, ref.Version, steps = steps[0], steps[1], steps[2:]; ref.Group == "core" {
		ref.Group = ""
	}
	if len(steps) > 2 && steps[0] == "namespaces" && steps[2] != "status" && steps[2] != "finalize" {
		ref.Namespace, steps = steps[1], steps[2:]
	}
	steps = append(steps, "", "")
	ref.Resource, ref.Name, ref.Subresource = steps[0], steps[1], steps[2]
	return ref
}

// fromAKSAudit reads a row of the tables AKSAudit and AKSAuditAdmin. A nested object is there as it is, or as a string.
func fromAKSAudit(record []byte, e *Event) error {
	var row map[string]jsontext.Value
	if err := json.Unmarshal(record, &row, lenient); err != nil {
		return err
	}
	text := func(column string) string { return string(export.Text(row[column])) }
	nested := func(column string) jsontext.Value {
		if value := jsontext.Value(export.Text(row[column])); value.Kind() == '{' || value.Kind() == '[' {
			return value
		}
		return nil // Azure writes a notice in place of a body that is too large.
	}
	*e = Event{
		ID: text("AuditId"), Stage: text("Stage"), URI: text("RequestUri"), Verb: text("Verb"), Agent: text("UserAgent"),
		Time: export.ParseTime(cmp.Or(text("RequestReceivedTime"), text("TimeGenerated"))), Request: nested("RequestObject"), Response: nested("ResponseObject"),
	}
	if nested("ObjectRef") == nil { // The request is for no resource.
		return nil
	}
	return cmp.Or(json.Unmarshal(nested("ObjectRef"), &e.Object, lenient), json.Unmarshal(nested("User"), &e.User, lenient),
		json.Unmarshal(nested("ResponseStatus"), &e.Status, lenient))
}
