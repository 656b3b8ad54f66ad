package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// savedDiscovery is the server's discovery, in whichever form the dump has it.
type savedDiscovery struct {
	lists      []*metav1.APIResourceList
	groups     []metav1.APIGroup
	aggregated []apidiscoveryv2.APIGroupDiscovery
}

// readSmall decodes a whole file of JSON or YAML.
func readSmall[T any](in io.Reader) (v T, err error) {
	data, err := io.ReadAll(io.LimitReader(asUTF8(in), maxValue+1))
	if err == nil && len(data) > maxValue {
		err = errTooLarge
	}
	if err == nil {
		err = yaml.Unmarshal(data, &v)
	}
	return v, err
}

func (r *reader) readResourceLists(_ entry, in io.Reader) error {
	lists, err := readSmall[[]metav1.APIResourceList](in)
	for i := 0; err == nil && i < len(lists); i++ {
		r.discovery.lists = append(r.discovery.lists, &lists[i])
	}
	return err
}

func (r *reader) readGroups(_ entry, in io.Reader) error {
	groups, err := readSmall[[]metav1.APIGroup](in)
	r.discovery.groups = append(r.discovery.groups, groups...)
	return err
}

func (r *reader) readAggregated(_ entry, in io.Reader) error {
	list, err := readSmall[apidiscoveryv2.APIGroupDiscoveryList](in)
	r.discovery.aggregated = append(r.discovery.aggregated, list.Items...)
	return err
}

// readCollectorErrors passes on what the tool that made the dump could not read.
func (r *reader) readCollectorErrors(e entry, in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(asUTF8(in), 1<<10))
	if words := strings.Join(strings.Fields(string(data)), " "); !slices.Contains([]string{"", "null", "[]", "{}"}, words) {
		r.dump.Gaps = append(r.dump.Gaps, source.Gap{What: "what " + e.name + " names", Reason: "it could not be collected: " + text.Clip(words)})
	}
	return err
}

// result returns nil if the dump has no discovery.
func (s savedDiscovery) result() *kinds.Discovery {
	d := cluster.Aggregated(s.aggregated)
	// A bundle's lists are in no order. A server prefers the core group, then its other own, then stable versions.
	rank := func(l *metav1.APIResourceList) string {
		group, _ := path.Split(l.GroupVersion)
		return fmt.Sprint(group != "", !kinds.Builtin().HasGroup(strings.TrimSuffix(group, "/")), group)
	}
	slices.SortStableFunc(s.lists, func(a, b *metav1.APIResourceList) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), version.CompareKubeAwareVersionStrings(path.Base(b.GroupVersion), path.Base(a.GroupVersion)))
	})
	d.Lists = append(d.Lists, s.lists...)
	has := func(match func(groupVersion string) bool) bool {
		return slices.ContainsFunc(d.Lists, func(l *metav1.APIResourceList) bool { return match(l.GroupVersion) })
	}
	if !has(func(gv string) bool { return gv != "v1" }) { // The core group alone would deny all others.
		return nil
	}
	if !has(func(gv string) bool { return gv == "v1" }) {
		d.Lists = append(d.Lists, kinds.Builtin().Lists[0])
	}
	for _, group := range s.groups {
		if len(group.Versions) == 0 { // Which of its versions failed is not recorded.
			group.Versions = []metav1.GroupVersionForDiscovery{{GroupVersion: group.Name + "/v1", Version: "v1"}}
		}
		for _, v := range group.Versions {
			if !has(func(gv string) bool { return gv == v.GroupVersion }) {
				d.Failed[schema.GroupVersion{Group: group.Name, Version: v.Version}] = errors.New("it did not answer discovery when the dump was made")
			}
		}
	}
	return &d
}
