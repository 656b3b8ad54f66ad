package object

import "github.com/go-json-experiment/json/jsontext"

// Depth is how much of an object to read.
type Depth uint8

const (
	// Metadata is identity, references, finalizers and timestamps.
	Metadata Depth = iota
	// Summary adds labels, the generation, the finalizers' managers and the fields in summaryShape.
	Summary
	// Whole is everything but managedFields, the last-applied annotation, and the body and
	// annotations of a Secret.
	Whole
)

// shape selects the members of JSON objects, also through arrays. A nil shape keeps a value whole.
type shape map[string]shape

// summaryShape is every field outside metadata that a rule reads. It does not depend on the kind,
// because a typed list may name its kind after its items.
var summaryShape = shape{
	"spec": {
		// Pod
		"serviceAccountName": nil, "nodeName": nil,
		"volumes": {"name": nil, "ephemeral": {}, "persistentVolumeClaim": {"claimName": nil}},
		// StatefulSet
		"volumeClaimTemplates": {"metadata": {"name": nil, "ownerReferences": nil}},
		// Namespace
		"finalizers": nil,
		// CustomResourceDefinition
		"group": nil, "scope": nil, "names": nil, "version": nil,
		"versions":   {"name": nil, "served": nil, "subresources": {"status": {}, "scale": {}}},
		"conversion": {"webhook": {"clientConfig": clientConfigShape}},
		// Service
		"externalName": nil,
		// APIService
		"service": {"namespace": nil, "name": nil},
	},
	"status": {
		"phase":             nil,
		"conditions":        {"type": nil, "status": nil, "reason": nil, "message": nil},
		"containerStatuses": {"state": {"running": nil}},
	},
	// RBAC
	"rules": nil, "aggregationRule": nil, "roleRef": nil, "subjects": nil,
	// Admission webhooks
	"webhooks": {
		"name": nil, "clientConfig": clientConfigShape, "failurePolicy": nil, "rules": nil,
		"namespaceSelector": nil, "objectSelector": nil, "matchConditions": {"name": nil},
	},
	// Endpoints and EndpointSlice
	"subsets": {"addresses": {}}, "endpoints": {"conditions": {"ready": nil}},
	// Event
	"reason": nil, "message": nil, "involvedObject": nil,
}

var clientConfigShape = shape{"service": nil, "url": nil}

// appendPruned appends the next value of in to out, less what s does not select.
func appendPruned(out []byte, in *jsontext.Decoder, s shape) ([]byte, error) {
	opener := in.PeekKind()
	if s == nil || opener != '{' && opener != '[' {
		value, err := in.ReadValue()
		if err != nil {
			return out, err
		}
		return jsontext.AppendFormat(out, value, Lenient)
	}
	if _, err := in.ReadToken(); err != nil {
		return out, err
	}
	out = append(out, byte(opener))
	for first := len(out); in.PeekKind() != '}' && in.PeekKind() != ']'; {
		inner, name := s, ""
		if opener == '{' {
			token, err := in.ReadToken()
			if err != nil {
				return out, err
			}
			var selected bool
			if inner, selected = s[token.String()]; !selected {
				if err := in.SkipValue(); err != nil {
					return out, err
				}
				continue
			}
			name = `"` + token.String() + `":`
		}
		if len(out) > first {
			out = append(out, ',')
		}
		var err error
		if out, err = appendPruned(append(out, name...), in, inner); err != nil {
			return out, err
		}
	}
	closer, err := in.ReadToken()
	return append(out, byte(closer.Kind())), err
}
