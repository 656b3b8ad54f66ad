// Package status reads what an object says of itself, in its status and in its Events. No schema says
// which fields mean trouble, so it goes by the API conventions and by the words that operators use.
package status

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Complaint is an error, or a wait, that was reported for an object.
type Complaint struct {
	Text string
	// Where names its place, such as "the Ready condition".
	Where string
	// Time is zero if it is not known.
	Time  time.Time
	Count int
	// Waits is whether it says only that something is not ready yet.
	Waits bool
	// Phase is whether it is only a phase, which some objects stay in by design.
	Phase bool
}

// Status is what an object says.
type Status struct {
	*object.Object
	// Empty is whether it has no status. Ready is whether its main condition or phase is good.
	Empty, Ready bool
	// Readiness is that condition or phase, for people.
	Readiness string
	// Observed is the generation that its controller has seen, or nil.
	Observed *int64
	// Complaints have errors before waits.
	Complaints []Complaint
	// Paused names the mark or the field that asks the controller to leave it alone.
	Paused string
	// Written and Edited are when its status and its spec last changed, as far as is known.
	Written, Edited time.Time
}

// Lags reports whether the controller has not seen the latest spec. The start of a deletion also raises the generation.
func (s *Status) Lags() bool {
	return s.Observed != nil && *s.Observed < s.Generation && !s.Terminating()
}

// Fails reports whether a complaint is an error.
func (s *Status) Fails() bool { return len(s.Complaints) > 0 && !s.Complaints[0].Waits }

// Summary sums it up in a line.
func (s *Status) Summary() string {
	var parts []string
	if s.Observed != nil && !s.Terminating() {
		parts = append(parts, fmt.Sprintf("generation %d, observed %d", s.Generation, *s.Observed))
	}
	if s.Empty {
		parts = append(parts, "no status")
	} else if s.Readiness != "" {
		parts = append(parts, s.Readiness)
	}
	if s.Terminating() {
		parts = append(parts, "terminating")
	}
	return strings.Join(parts, ", ")
}

var (
	mainCondition = regexp.MustCompile(`^(Ready|Available|Succeeded|Healthy|Programmed)$`)
	goodCondition = regexp.MustCompile(`(Ready|Available|Healthy|Valid|Accepted|Programmed|ResolvedRefs|Succeeded|Established)$`)
	syncCondition = regexp.MustCompile(`^(Synced|Reconcile(d|Success\w*|Complete\w*)|ReconciliationSucce\w+|Successful)$`)
	badCondition  = regexp.MustCompile(`(Error|Errored|Fail(ed|ure|ing)|Degraded|Stalled|Invalid|Irreconcilable|NotReady|Unhealthy)$`)
	// intended is the reason of an object that is not ready because its user wants it so.
	intended     = regexp.MustCompile(`(?i)stopped|suspended|paused|completed|scaled|hibernat|disabled|notrequired|notenabled|notraffic|idle`)
	errorWords   = regexp.MustCompile(`(?i)error|fail|invalid|denied|forbidden|refused|not ?found|unable|cannot|could not|couldn't|timed? ?out|exceeded|missing|already|does not exist|unauthorized`)
	errorField   = regexp.MustCompile(`(?i)^(last|sync|reconcile|reconciliation)*(err|error|failure)(s|message|msg|reason)?$`)
	phaseField   = regexp.MustCompile(`^/status(/health|/operationState)? (phase|state|status|\w+(State|Status|Phase))$`)
	badPhase     = regexp.MustCompile(`(?i)^\w*(failed|failure|error|errored|degraded|invalid)$`)
	passingPhase = regexp.MustCompile(`(?i)(in ?progress|pending|notready|(creat|provision|initializ|updat|upgrad|deploy|reconcil|install|start|wait|progress)ing)$`)
	goodPhase    = regexp.MustCompile(`(?i)^(ready|running|active|available|healthy|succeeded|completed?|bound|deployed|provisioned)$`)
	restingPhase = regexp.MustCompile(`(?i)^(stopped|suspended|paused|completed|hibernat\w+|disabled|idle)$`)
	succeeded    = regexp.MustCompile(`(?i)^(ok|success\w*|(reconcil\w+ )?(succe\w+|complete\w*)|successfully reconciled)\.?$`)
	pauseMark    = regexp.MustCompile(`(?i)(^|[/._-])((reconcil\w*[-_.]?)?(paused?|suspend(ed)?)|unmanaged|(pause|skip|stop|disable|ignore)[-_.]?reconcil\w*)$`)
	switchMark   = regexp.MustCompile(`(?i)[/._-](reconcil\w*|managed|managementState)$`)
)

// Read takes an object that was read at least in brief.
func Read(o *object.Object) *Status {
	s := &Status{Object: o, Empty: true, Edited: time.Unix(o.Created, 0)}
	for _, w := range o.Writers {
		if at := time.Unix(w.Time, 0); w.Status && w.Time != 0 {
			s.Written = later(s.Written, at)
		} else if w.Content {
			s.Edited = later(s.Edited, at)
		}
	}
	var parents []string
	groups := map[string]map[string]string{}
	for f := range o.Fields("status") {
		if groups[f.Parent] == nil {
			groups[f.Parent], parents = map[string]string{}, append(parents, f.Parent)
		}
		groups[f.Parent][f.Name], s.Empty = f.Value, false
	}
	var conditions []condition
	for _, parent := range parents {
		if g := groups[parent]; strings.HasSuffix(path.Dir(parent), "/conditions") && g["type"] != "" {
			if holds := strings.ToLower(g["status"]); holds == "true" || holds == "false" { // Some kinds write a bool.
				g["status"] = text.Sentence(holds)[:len(holds)]
			}
			// Some kinds append a condition each time, so the last of a type counts.
			conditions = slices.DeleteFunc(conditions, func(c condition) bool { return c.list == path.Dir(parent) && c.fields["type"] == g["type"] })
			conditions = append(conditions, condition{path.Dir(parent), g})
		}
	}
	s.readConditions(conditions)
	if observed, err := strconv.ParseInt(groups["/status"]["observedGeneration"], 10, 64); err == nil && o.Generation > 0 {
		s.Observed = new(max(observed, *cmp.Or(s.Observed, &observed)))
	}
	for _, parent := range parents {
		if !strings.Contains(parent, "/conditions") && !strings.Contains(strings.ToLower(parent), "history") && strings.Count(parent, "/") <= 3 {
			s.readFields(parent, groups[parent])
		}
	}
	top := groups["/status"]
	if (top["ready"] == "false" || top["isReady"] == "false") && s.Readiness == "" {
		s.Complaints = append(s.Complaints, Complaint{Text: "ready: false", Where: "its status", Time: s.Written, Waits: true, Phase: true})
	}
	if restingPhase.MatchString(cmp.Or(top["phase"], top["state"])) {
		s.Complaints = slices.DeleteFunc(s.Complaints, func(c Complaint) bool { return c.Waits })
	}
	slices.SortStableFunc(s.Complaints, func(a, b Complaint) int {
		return strings.Compare(strconv.FormatBool(a.Waits), strconv.FormatBool(b.Waits))
	})
	s.Paused = pausedBy(o)
	return s
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

type condition struct {
	list   string
	fields map[string]string
}

func (c condition) time() time.Time {
	t, _ := time.Parse(time.RFC3339, cmp.Or(c.fields["lastUpdateTime"], c.fields["lastTransitionTime"])) // It is optional.
	return t
}

func (s *Status) readConditions(conditions []condition) {
	var readySince time.Time
	for _, c := range conditions {
		f := c.fields
		if observed, err := strconv.ParseInt(f["observedGeneration"], 10, 64); err == nil && observed > 0 && s.Generation > 0 {
			s.Observed = new(max(observed, *cmp.Or(s.Observed, &observed)))
		}
		if s.Written = later(s.Written, c.time()); c.list == "/status/conditions" && mainCondition.MatchString(f["type"]) && (s.Readiness == "" || f["type"] == "Ready") {
			s.Ready, s.Readiness, readySince = f["status"] == "True", text.Clip(f["type"]+"="+f["status"]), c.time()
			if !s.Ready && f["reason"] != "" {
				s.Readiness += " (" + text.Clip(f["reason"]) + ")"
			}
		}
	}
	for _, c := range conditions {
		kind, holds, reason := c.fields["type"], c.fields["status"] == "True", c.fields["reason"]
		if _, has := c.fields["status"]; !has { // Some kinds list a condition only while it holds.
			holds = true
		}
		complaint := Complaint{Text: cmp.Or(c.fields["message"], reason), Where: "the " + text.Clip(kind) + " condition", Time: c.time()}
		complaint.Waits = !errorWords.MatchString(reason+" "+complaint.Text) || c.fields["status"] == "Unknown" || c.fields["severity"] == "Info"
		switch {
		case (intended.MatchString(reason) || strings.Contains(reason, "NotConfigured") && !mainCondition.MatchString(kind)) && !errorWords.MatchString(reason):
			continue
		case badCondition.MatchString(kind):
			if !holds || s.Ready && !c.time().After(readySince) { // It was left from before.
				continue
			}
			complaint.Waits = complaint.Waits && (kind == "NotReady" || kind == "Degraded")
		case holds, !syncCondition.MatchString(kind) && (s.Ready || !goodCondition.MatchString(kind)):
			continue
		case complaint.Waits && !mainCondition.MatchString(kind) && !syncCondition.MatchString(kind):
			continue
		}
		complaint.Text = cmp.Or(complaint.Text, kind+"="+c.fields["status"])
		s.Complaints = append(s.Complaints, complaint)
	}
}

// readFields looks at the members of one part of the status.
func (s *Status) readFields(parent string, fields map[string]string) {
	complain := func(name, message string) {
		s.Complaints = append(s.Complaints, Complaint{Text: message, Where: text.Clip(object.Field{Parent: parent, Name: name}.Path()), Time: s.Written})
	}
	ready := s.Ready
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name]; {
		case ready:
		case phaseField.MatchString(parent + " " + name):
			switch {
			case parent == "/status" && readsAsError(value):
				complain(name, value)
			case badPhase.MatchString(value):
				complain(name, cmp.Or(fields["message"], fields["errorMessage"], fields["error"], fields["statusMessage"], fields["reason"], s.anyError(), value))
			case passingPhase.MatchString(value) && parent == "/status" && !succeeded.MatchString(fields["message"]):
				s.Complaints = append(s.Complaints, Complaint{Text: value, Where: text.Clip("status." + name), Time: s.Written, Waits: true, Phase: true})
			}
			if s.Readiness == "" && parent == "/status" && value != "" {
				s.Ready, s.Readiness = goodPhase.MatchString(value), text.Clip(name+" "+value)
			}
		case !strings.ContainsFunc(value, unicode.IsLetter) || slices.Contains([]string{"false", "true", "none", "null", "<nil>"}, strings.ToLower(value)):
		case errorField.MatchString(name), errorField.MatchString(path.Base(parent)) && (name == "message" || name == "0"):
			complain(name, value)
		case parent == "/status" && (name == "message" || name == "reason") && readsAsError(value):
			complain(name, value)
		}
	}
}

func readsAsError(sentence string) bool {
	return strings.Contains(sentence, " ") && errorWords.MatchString(sentence) && !strings.HasPrefix(strings.ToLower(sentence), "no ")
}

// anyError returns the first message at any depth of the status, for a phase that says only "Failed".
func (s *Status) anyError() string {
	for f := range s.Fields("status") {
		if (f.Name == "message" || errorField.MatchString(f.Name)) && f.Kind == '"' && f.Value != "" && !strings.Contains(f.Parent, "/conditions/") {
			return f.Value
		}
	}
	return ""
}

func pausedBy(o *object.Object) string {
	marks := o.Marks()
	for _, key := range slices.Sorted(maps.Keys(marks)) {
		off := slices.Contains([]string{"false", "disabled", "skip", "unmanaged"}, strings.ToLower(marks[key]))
		if pauseMark.MatchString(key) && !off || switchMark.MatchString(key) && off {
			return text.Clip(strings.TrimSuffix(key+"="+marks[key], "="))
		}
	}
	for f := range o.Fields("spec") {
		top := f.Parent == "/spec" || strings.Contains(strings.ToLower(f.Name), "reconcil") // Deeper down, paused may be a Deployment's.
		if top && (f.Kind == 't' && pauseMark.MatchString(f.Name) || f.Name == "managementState" && f.Value == "Unmanaged") {
			return text.Clip(f.Path() + "=" + f.Value)
		}
	}
	return ""
}
