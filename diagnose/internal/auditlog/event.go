// Package auditlog reads the API server's audit log, and exports of it. It does no other I/O, and knows no rule.
package auditlog

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Event is one request. Its bodies may hold Secret data, so they are never copied into a finding.
type Event struct {
	ID    string `json:"auditID"`
	Stage string `json:"stage"`
	URI   string `json:"requestURI"`
	Verb  string `json:"verb"`
	User  struct {
		Name string `json:"username"`
	} `json:"user"`
	Impersonated struct {
		Name string `json:"username"`
	} `json:"impersonatedUser"`
	Agent  string `json:"userAgent"`
	Object Ref    `json:"objectRef"`
	Status struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Details struct {
			UID types.UID `json:"uid"`
		} `json:"details"`
	} `json:"responseStatus"`
	Request  jsontext.Value `json:"requestObject"`
	Response jsontext.Value `json:"responseObject"`
	Time     time.Time      `json:"requestReceivedTimestamp"`

	File string `json:"-"`
	Line int    `json:"-"`
}

// Ref is what a request is about.
type Ref struct {
	Group       string `json:"apiGroup"`
	Version     string `json:"apiVersion"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Actor is the user whose permissions the request had.
func (e *Event) Actor() string {
	if e.Impersonated.Name != "" {
		return e.Impersonated.Name
	}
	return e.User.Name
}

// Controller returns the name of the controller in kube-controller-manager that sent the request, or "".
func (e *Event) Controller() string {
	// An agent starts with the name of the binary, which may be k3s, and ends with the controller's user.
	isManager := strings.HasPrefix(e.Agent, "kube-controller-manager") || strings.HasSuffix(e.Agent, "/"+e.User.Name)
	if name, ok := strings.CutPrefix(e.User.Name, "system:serviceaccount:kube-system:"); ok && (isManager || name == GarbageCollector) {
		return name
	}
	// Without an account for each controller, only the agent tells.
	if e.User.Name == "system:kube-controller-manager" || strings.HasPrefix(e.Agent, "kube-controller-manager/") || strings.HasSuffix(e.Agent, "/"+GarbageCollector) {
		return e.Agent[strings.LastIndexAny(e.Agent, "/:")+1:]
	}
	return ""
}

// GarbageCollector is the Controller of its requests.
const GarbageCollector = "generic-garbage-collector"

// Query returns a parameter of the request.
func (e *Event) Query(name string) string {
	_, raw, _ := strings.Cut(e.URI, "?")
	if !strings.Contains(raw, name+"=") {
		return ""
	}
	query, _ := url.ParseQuery(raw) // What does parse is kept.
	return query.Get(name)
}

// Succeeded reports whether the request changed or read something.
func (e *Event) Succeeded() bool { return e.Status.Code/100 == 2 && !e.DryRun() }

// DryRun reports whether the request is seen to be one. That of a deletion or an eviction is as a rule
// only in the body, which the Metadata level leaves out.
func (e *Event) DryRun() bool {
	if e.Query("dryRun") != "" {
		return true
	}
	if !strings.HasPrefix(e.Verb, "delete") && e.Object.Subresource != "eviction" || !bytes.Contains(e.Request, []byte(`"dryRun"`)) {
		return false
	}
	var body struct {
		DryRun   []string             `json:"dryRun"`
		Eviction metav1.DeleteOptions `json:"deleteOptions"`
	}
	return json.Unmarshal(e.Request, &body, lenient) == nil && len(body.DryRun)+len(body.Eviction.DryRun) > 0
}

// Body is the part of an object that the rules read.
type Body struct {
	Kind string            `json:"kind"`
	Meta metav1.ObjectMeta `json:"metadata"`
}

// Body returns the object in the response, or else the whole one in the request, or nil if the level records neither.
func (e *Event) Body() *Body {
	for i, raw := range []jsontext.Value{e.Response, e.Request} {
		if len(raw) == 0 || i > 0 && e.Verb != "create" && e.Verb != "update" {
			continue
		}
		if body := readBody(raw); body.Meta.Name+body.Meta.GenerateName != "" && body.Kind != "Eviction" {
			return body
		}
	}
	return nil
}

// readBody stops after the metadata, which as a rule comes before the bulk of an object.
func readBody(raw jsontext.Value) *Body {
	body, decoder := &Body{}, jsontext.NewDecoder(bytes.NewBuffer(raw), lenient)
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' && (body.Kind == "" || body.Meta.Name == "") {
		switch name, _ := decoder.ReadValue(); string(name) { // If it fails, so does the next read.
		case `"kind"`:
			err = json.UnmarshalDecode(decoder, &body.Kind)
		case `"metadata"`:
			err = json.UnmarshalDecode(decoder, &body.Meta)
		default:
			err = decoder.SkipValue()
		}
	}
	return body
}

// Deletion returns the UID that a delete was for and its propagation policy. Either is empty if it was not recorded or not given.
func (e *Event) Deletion(body *Body) (uid types.UID, policy metav1.DeletionPropagation) {
	var options metav1.DeleteOptions
	_ = json.Unmarshal(e.Request, &options, lenient) // There is none at the Metadata level.
	uid, policy = e.Status.Details.UID, metav1.DeletionPropagation(e.Query("propagationPolicy"))
	if options.Preconditions != nil && options.Preconditions.UID != nil {
		uid = *options.Preconditions.UID
	}
	if options.PropagationPolicy != nil {
		policy = *options.PropagationPolicy
	}
	if body != nil {
		if uid = body.Meta.UID; slices.Contains(body.Meta.Finalizers, metav1.FinalizerOrphanDependents) {
			policy = metav1.DeletePropagationOrphan
		}
	}
	return uid, policy
}
