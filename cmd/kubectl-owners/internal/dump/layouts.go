package dump

import (
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// place is what a file's path says of it. The zero value says nothing: objects are read all the
// same, and only a typed list proves an absence, in the namespaces of its items.
type place struct {
	// listed is set if a list in the file is all of its type in namespace, even if it is empty.
	listed    bool
	namespace string
	// resource is that type, for a list that may not name it.
	resource schema.GroupResource
	// kind is for objects and lists that name none.
	kind schema.GroupVersionKind
	// special reads a file that holds no objects.
	special func(*reader, entry, io.Reader) error
}

// layout is one tool's way to arrange a dump.
type layout struct {
	// folders are at the dump's top, and hold further folders.
	folders []string
	paths   []pathRule
}

// pathRule matches the end of a path, less the extension.
type pathRule struct {
	pattern *regexp.Regexp
	place   func(match []string) place
}

func rule(pattern string, place func([]string) place) pathRule {
	return pathRule{regexp.MustCompile(`/` + strings.ReplaceAll(pattern, "*", `([^/]+)`) + `\.(?i:json|ya?ml)$`), place}
}

func special(read func(*reader, entry, io.Reader) error) func([]string) place {
	return func([]string) place { return place{special: read} }
}

var layouts = sync.OnceValue(func() []layout {
	return []layout{savedDiagnosis(), troubleshoot(), velero(), mustGather(), clusterInfo(), kustomize()}
})

// placeOf asks the layouts in turn. It needs only the path, so an archive can be read in any order.
func placeOf(path string) place {
	for _, l := range layouts() {
		for _, r := range l.paths {
			if match := r.pattern.FindStringSubmatch(path); match != nil {
				return r.place(match)
			}
		}
	}
	return place{}
}

func troubleshoot() layout {
	custom := func(name, namespace string) place {
		return place{listed: true, namespace: namespace, resource: schema.ParseGroupResource(name)}
	}
	// Names such as pvcs, ingress and storage-classes are near enough to kubectl's.
	builtin := func(name, namespace string) place {
		name = strings.ReplaceAll(name, "-", "")
		for _, arg := range []string{name, strings.TrimSuffix(name, "s")} {
			if t, err := kinds.Builtin().Parse(arg); err == nil {
				return place{listed: true, namespace: namespace, kind: t.WithVersion(t.Version)}
			}
		}
		return place{}
	}
	return layout{folders: []string{"cluster-resources"}, paths: []pathRule{
		rule(`cluster-resources/resources`, special((*reader).readResourceLists)),
		rule(`cluster-resources/groups`, special((*reader).readGroups)),
		// A namespace's name may end in -errors too, but the collector's own files are at the top.
		rule(`cluster-resources/(?:custom-resources/)?*-errors`, special((*reader).readCollectorErrors)),
		rule(`cluster-resources/custom-resources/*/*`, func(m []string) place { return custom(m[1], m[2]) }),
		rule(`cluster-resources/custom-resources/*`, func(m []string) place { return custom(m[1], "") }),
		rule(`cluster-resources/*/*`, func(m []string) place { return builtin(m[1], m[2]) }),
		rule(`cluster-resources/*`, func(m []string) place { return builtin(m[1], "") }),
	}}
}

// A backup may be filtered by label and leaves out what is being deleted, so it proves no absence.
func velero() layout {
	return layout{folders: []string{"resources"}, paths: []pathRule{
		rule(`resources/*/(?:*/)?(?:cluster|namespaces/*)/*`, func([]string) place { return place{} }),
	}}
}

// mustGather is also the layout of oc adm inspect.
func mustGather() layout {
	list := func(namespace, group, resource string) place {
		if group == "core" {
			group = ""
		}
		return place{listed: true, namespace: namespace, resource: schema.GroupResource{Group: group, Resource: resource}}
	}
	return layout{folders: []string{"namespaces", "cluster-scoped-resources"}, paths: []pathRule{
		rule(`aggregated-discovery-apis?`, special((*reader).readAggregated)),
		rule(`cluster-scoped-resources/*/*`, func(m []string) place { return list("", m[1], m[2]) }),
		rule(`namespaces/*/*/*`, func(m []string) place { return list(m[1], m[2], m[3]) }),
	}}
}

func clusterInfo() layout {
	return layout{paths: []pathRule{
		rule(`*/(?:events|replication-controllers|services|daemonsets|deployments|replicasets|pods)`, func(m []string) place {
			return place{listed: true, namespace: m[1]}
		}),
	}}
}

// placeClusterInfoLists gives the empty lists in the output of kubectl cluster-info dump their
// namespace: that of their neighbours in the fixed run that it prints for each.
func placeClusterInfoLists(lists []list) {
	run := []string{"Event", "ReplicationController", "Service", "DaemonSet", "Deployment", "ReplicaSet", "Pod"}
	for ; len(lists) >= len(run); lists = lists[1:] {
		if !slices.EqualFunc(lists[:len(run)], run, func(l list, kind string) bool { return l.kind.Kind == kind }) {
			continue
		}
		all := map[string]bool{}
		for _, l := range lists[:len(run)] {
			maps.Copy(all, l.namespaces)
		}
		for i := 0; len(all) == 1 && i < len(run); i++ {
			lists[i].namespaces = all
		}
	}
}
