package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: [system:apiserver]}
- {level: Metadata, namespaces: [metadata]}
- {level: RequestResponse}
`

// Request is an entry of the audit log.
type Request struct {
	Verb       string
	RequestURI string
	UserAgent  string
	ObjectRef  struct{ Resource, Name string }
	// ResponseObject is the response as the server sent it, in JSON.
	ResponseObject json.RawMessage
}

// Requests returns what the plugin asks of the server while do runs.
func (c *Cluster) Requests(t testing.TB, do func()) []Request {
	t.Helper()
	before := len(c.auditLog(t))
	do()
	var requests []Request
	for line := range strings.Lines(c.auditLog(t)[before:]) {
		var r Request
		Check(t, json.Unmarshal([]byte(line), &r))
		if strings.HasPrefix(r.UserAgent, "kubectl-owners") {
			requests = append(requests, r)
		}
	}
	return requests
}

// SaveAuditLog writes the log so far to a file, and returns its name. The namespace "metadata" is logged at that level.
func (c *Cluster) SaveAuditLog(t testing.TB) string {
	t.Helper()
	return c.Write(t, fmt.Sprintf("audit-%d.log", markers.Add(1)), c.auditLog(t))
}

// auditLog returns the log up to a marker request. A request is logged after it is answered.
func (c *Cluster) auditLog(t testing.TB) (log string) {
	t.Helper()
	marker := fmt.Sprintf("marker-%d", markers.Add(1))
	time.Sleep(100 * time.Millisecond)
	c.State(t, ConfigMap("default", marker))
	Eventually(t, func() error {
		data, err := os.ReadFile(c.path("audit.log"))
		if log = string(data); err == nil && !strings.Contains(log, marker+`"`) {
			err = fmt.Errorf("no %s in the audit log", marker)
		}
		return err
	})
	return log[:strings.LastIndexByte(log, '\n')+1]
}

var markers atomic.Int64
