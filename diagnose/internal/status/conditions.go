package status

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

type condition struct {
	kind, status, reason, message, severity string
	// nested is whether it is about one part, such as a listener or a parent of a route.
	nested   bool
	observed int64
	time     time.Time
}

// conditionsIn returns those at any depth. Some kinds append a condition each time, so the last of a type counts.
func conditionsIn(parts []part) (conditions []condition) {
	seen := map[[2]string]bool{}
	for _, p := range slices.Backward(parts) {
		list, v := path.Dir(p.pointer), p.values
		key := [2]string{list, v["type"]}
		if !strings.HasSuffix(list, "/conditions") || v["type"] == "" || seen[key] {
			continue
		}
		seen[key] = true
		c := condition{
			kind:     v["type"],
			status:   v["status"],
			reason:   v["reason"],
			message:  v["message"],
			severity: v["severity"],
			nested:   list != "/status/conditions",
		}
		switch strings.ToLower(c.status) {
		case "true", "": // Some kinds write a bool, and some list a condition only while it holds.
			c.status = "True"
		case "false":
			c.status = "False"
		}
		c.observed, _ = strconv.ParseInt(v["observedGeneration"], 10, 64)                          // It is optional,
		c.time, _ = time.Parse(time.RFC3339, cmp.Or(v["lastUpdateTime"], v["lastTransitionTime"])) // and so are these.
		conditions = append(conditions, c)
	}
	slices.Reverse(conditions)
	return conditions
}

func (s *Status) readConditions(conditions []condition) {
	var main condition
	for _, c := range conditions {
		s.Written = later(s.Written, c.time)
		if knowledge.PauseCondition.Match(c.kind) {
			if c.status == "True" && s.Paused == "" {
				s.Paused = "its " + text.Clip(c.kind) + " condition"
			}
			continue
		}
		if c.observed > 0 && s.Generation > 0 {
			s.observe(c.observed)
			s.Oldest = min(s.Oldest, c.observed)
		}
		if !c.nested && knowledge.MainCondition.Match(c.kind) && (main.kind == "" || c.kind == "Ready") {
			main = c
		}
	}
	if main.kind != "" {
		s.Ready, s.Readiness = main.status == "True", text.Clip(main.kind+"="+main.status)
		if !s.Ready && main.reason != "" {
			s.Readiness += " (" + text.Clip(main.reason) + ")"
		}
	}
	for _, c := range conditions {
		if complains, waits := c.judge(main); complains {
			s.Complaints = append(s.Complaints, Complaint{
				Text: cmp.Or(c.message, c.reason, c.kind+"="+c.status), Where: "the " + text.Clip(c.kind) + " condition", Time: c.time, Waits: waits,
			})
		}
	}
}

// judge says whether the condition shows trouble, and whether that is only a wait. main may be zero.
func (c condition) judge(main condition) (complains, waits bool) {
	isMain := knowledge.MainCondition.Match(c.kind)
	isIntended := knowledge.IntendedReason.Match(c.reason) || strings.Contains(c.reason, "NotConfigured") && !isMain
	isSoft := c.status == "Unknown" || c.severity == "Info"
	readsAsError := !isSoft && (knowledge.ErrorWords.Match(c.reason+" "+c.message) || knowledge.FailedReason.Match(c.reason))
	// Ready sums up the others. Available does not, and is independent of Degraded.
	summedUp := main.kind == "Ready" && main.status == "True"
	switch {
	case isIntended:
		return false, false
	case knowledge.BadCondition.Match(c.kind):
		isLeftOver := summedUp && c.time.Before(main.time)
		return c.status == "True" && !isLeftOver, !readsAsError && (c.kind == "NotReady" || c.kind == "Degraded")
	case c.status == "True":
		return false, false
	case knowledge.GateCondition.Match(c.kind):
		return true, !readsAsError && (isSoft || c.reason == "" || knowledge.PendingReason.Match(c.reason))
	case summedUp:
		return false, false
	case isMain:
		return main.status != "True" || readsAsError, !readsAsError
	case knowledge.GoodCondition.Match(c.kind) && main.status != "True":
		return readsAsError, false
	}
	return !isSoft && knowledge.FailedReason.Match(c.reason), false
}
