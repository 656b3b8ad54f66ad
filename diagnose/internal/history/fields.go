package history

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// change is the fields that differ between versions of an object. It holds no value.
type change struct {
	paths []string
	// progress is whether a count of replicas or of work went one way only.
	progress bool

	directions map[string]int // of each count: 1, -1, or 0 once it has gone both ways
}

var (
	countsWork = regexp.MustCompile(`(?i)^status\..*(replicas|ready|available|updated|progress|percent|succeeded|active|failed|complete|running|pending|nodes|members|instances|size|bytes)\w*$`)
	// bookkeeping changes with each write.
	bookkeeping = []string{"metadata.resourceVersion", "metadata.generation", "metadata.managedFields", "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration"}
)

// add compares two versions, as decoded JSON.
func (c *change) add(old, now map[string]any) {
	if c.directions == nil {
		c.directions = map[string]int{}
	}
	c.compare("", old, now)
	c.progress = slices.ContainsFunc(slices.Collect(maps.Values(c.directions)), func(direction int) bool { return direction != 0 })
}

func (c *change) compare(path string, old, now any) {
	if slices.Contains(bookkeeping, path) || reflect.DeepEqual(old, now) {
		return
	}
	oldMap, wasMap := old.(map[string]any)
	nowMap, isMap := now.(map[string]any)
	oldList, _ := old.([]any)
	nowList, isList := now.([]any)
	switch {
	case (wasMap || old == nil) && (isMap || now == nil):
		keys := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(nowMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			c.compare(strings.TrimPrefix(path+"."+key, "."), oldMap[key], nowMap[key])
		}
	case isList && len(oldList) == len(nowList):
		for i := range nowList {
			c.compare(fmt.Sprintf("%s[%d]", path, i), oldList[i], nowList[i])
		}
	default:
		c.note(path, number(now)-number(old))
	}
}

func number(v any) float64 {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case float64:
		return v
	}
	return 0
}

func (c *change) note(path string, step float64) {
	const most = 50
	if !slices.Contains(c.paths, path) && len(c.paths) < most {
		c.paths = append(c.paths, path)
	}
	if step != 0 && countsWork.MatchString(path) {
		direction := map[bool]int{true: 1, false: -1}[step > 0]
		if before, seen := c.directions[path]; seen && before != direction {
			direction = 0
		}
		c.directions[path] = direction
	}
}
