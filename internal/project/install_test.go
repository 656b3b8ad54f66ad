package project

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestInstalls(t *testing.T) {
	const (
		role     = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: manager}\nrules:\n"
		pods     = "- {apiGroups: [''], resources: [pods], verbs: [get]}\n"
		chart    = "name: operator\n"
		workload = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: operator}\n"
		addRule  = "patches:\n- target: {kind: ClusterRole}\n  patch: '- {op: add, path: /rules/-, value: {apiGroups: [apps], resources: [a], verbs: [get]}}'\n"
	)
	for _, c := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"the files of a top-level folder are one install", map[string]string{"config/rbac/a.yaml": role + pods, "config/b.yaml": role + pods + pods}, "config: 3 rules"},
		{
			"a chart is an install of its own",
			map[string]string{"deploy/role.yaml": role + pods, "deploy/chart/Chart.yaml": chart, "deploy/chart/templates/role.yaml": role + pods + pods},
			"deploy/chart: 2 rules; deploy: 1 rules",
		},
		{
			"each branch of a template counts",
			map[string]string{"chart/Chart.yaml": chart, "chart/templates/role.yaml": role + "{{- if .Values.a }}\n" + pods + "{{- else }}\n" + pods + "{{- end }}\n"},
			"chart: 2 rules",
		},
		{
			"rules from another template are not known",
			map[string]string{"chart/Chart.yaml": chart, "chart/templates/role.yaml": role + pods + "{{ include \"rules\" . }}\n"},
			"chart: 1 rules, and unread ones",
		},
		{
			"each module has installs of its own",
			map[string]string{"all/a/go.mod": "", "all/a/config/role.yaml": role + pods, "all/b/go.mod": "", "all/b/config/role.yaml": role + pods + pods},
			"all/a/config: 1 rules; all/b/config: 2 rules",
		},
		{
			"a kustomization has what it lists, with its patches",
			map[string]string{
				"config/base/kustomization.yaml": "resources: [role.yaml, run.yaml]", "config/base/role.yaml": role + pods + pods, "config/base/run.yaml": workload,
				"config/base/unlisted.yaml": role + pods, "config/default/kustomization.yaml": "namePrefix: a-\nresources: [../base]",
				"config/more/kustomization.yaml": "resources: [../base]\n" + addRule,
			},
			"config: 2 rules; config/more: 3 rules",
		},
		{
			"a remote base is not fetched",
			map[string]string{
				"config/kustomization.yaml": "resources: [role.yaml, run.yaml, 'https://example.invalid/base']", "config/role.yaml": role + pods, "config/run.yaml": workload,
			},
			"config: 1 rules, and unread ones",
		},
		{"past releases, samples and vendored files are not shipped", map[string]string{"deploy/v1.2/role.yaml": role + pods, "config/samples/role.yaml": role + pods, "vendor/a/role.yaml": role + pods}, ""},
	} {
		fsys := fstest.MapFS{}
		for name, content := range c.files {
			fsys[name] = &fstest.MapFile{Data: []byte(content)}
		}
		p, err := Open(fsys, ".")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, install := range p.Manifests().Installs {
			rules := 0
			for _, r := range install.Roles {
				rules += len(r.Rules)
			}
			got = append(got, fmt.Sprintf("%s: %d rules", install.Name, rules))
			if install.Unread != nil {
				got[len(got)-1] += ", and unread ones"
			}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
