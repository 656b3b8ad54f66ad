// Package sourcetest builds sources for tests, from short descriptions of objects.
package sourcetest

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// LongAgo is a timestamp that every deadline has passed.
const LongAgo = `"2020-01-01T00:00:00Z"`

func identify(id string) (apiVersion, kind, name string) {
	kind, name, _ = strings.Cut(id, "/")
	if t, err := kinds.Builtin().Parse(kind); err == nil {
		return t.APIVersion(), kind, name
	}
	return "example.com/v1", kind, name
}

// Object returns "Kind/name" as YAML, with its name as its UID and in namespace default unless
// metadata says otherwise. metadata and body are members in flow style.
func Object(id, metadata string, body ...string) string {
	apiVersion, kind, name := identify(id)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {<<: {name: %s, uid: %[3]s, namespace: default}, %s}, %s}", apiVersion, kind, name, metadata, strings.Join(body, ", "))
}

// Ref returns a reference to "Kind/name", with members that replace or add to its own.
func Ref(id string, members ...string) string {
	apiVersion, kind, name := identify(id)
	return fmt.Sprintf("{<<: {apiVersion: %s, kind: %s, name: %s, uid: %[3]s}, %s}", apiVersion, kind, name, strings.Join(members, ", "))
}

// Owners returns the metadata member for references.
func Owners(refs ...string) string { return "ownerReferences: [" + strings.Join(refs, ", ") + "]" }

// Terminating returns the metadata members of an object whose deletion began long ago.
func Terminating(finalizers ...string) string {
	return "deletionTimestamp: " + LongAgo + ", finalizers: [" + strings.Join(finalizers, ", ") + "]"
}

// Grants returns a ClusterRole with the rules, and its binding to the account default:operator. With
// a namespace, that is a RoleBinding.
func Grants(name, namespace string, rules ...string) []string {
	binding := "RoleBinding/"
	if namespace == "" {
		binding = "ClusterRoleBinding/"
	}
	return []string{
		Object("ClusterRole/"+name, "", "rules: ["+strings.Join(rules, ", ")+"]"),
		Object(binding+name+"-binding", `namespace: "`+namespace+`"`, "roleRef: {kind: ClusterRole, name: "+name+"}",
			"subjects: [{kind: ServiceAccount, namespace: default, name: operator}]"),
	}
}

// Files serves the objects. If complete, no others exist.
func Files(t testing.TB, complete bool, objects ...string) *source.Files {
	t.Helper()
	var all []runtime.Object
	for _, manifest := range objects {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(manifest), &u.Object); err != nil {
			t.Fatalf("%s: %v", manifest, err)
		}
		all = append(all, u)
	}
	decoded, err := object.FromRuntime(all)
	if err != nil {
		t.Fatal(err)
	}
	files, err := source.NewFiles(source.Dump{Objects: decoded}, source.FilesOptions{Complete: complete})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
