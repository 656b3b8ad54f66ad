package kinds

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestParse(t *testing.T) {
	for arg, want := range map[string]string{
		"po": "pods", "Pod": "pods", "pods.": "pods", "pods.v1.": "pods", "deploy": "deployments.apps",
		"Deployment.v1.apps": "deployments.apps", "events": "events", "ev.events.k8s.io": "events.events.k8s.io",
		"sc.storage": "storageclasses.storage.k8s.io", "pods.apps": "", "deployments.v9.apps": "", "": "",
	} {
		got := ""
		if typ, err := Builtin().Parse(arg); err == nil {
			got = typ.String()
		}
		if got != want {
			t.Errorf("Parse(%q) = %q, want %q", arg, got, want)
		}
	}
}

func TestMap(t *testing.T) {
	d := Builtin().Discovery
	d.Complete, d.Failed = true, map[schema.GroupVersion]error{{Group: "stats.example.com", Version: "v1"}: errors.New("down")}
	complete := New(d)
	for _, tc := range []struct {
		apiVersion, kind  string
		complete, partial Fit
	}{
		{"apps/v1", "Deployment", Exact, Exact},
		{"/v1", "Pod", Exact, Exact},
		{"apps/v1", "deployment", LowerCase, LowerCase},
		{"apps/v1", "DeploymentList", ListKind, ListKind},
		{"apps/v1beta2", "Deployment", WrongVersion, WrongVersion},
		{"v1", "Deployment", WrongGroup, WrongGroup},
		{"apps", "Deployment", WrongGroup, WrongGroup},
		{"extensions/v1beta1", "Deployment", WrongGroup, WrongGroup},
		{"serving.example.com/v1", "Service", WrongGroup, Undecided},
		{"apps/v1", "deployments", Misspelled, Misspelled},
		{"apps/v1", "*v1.Deployment", Misspelled, Misspelled},
		{"apps/v1", "Deployment.apps", Misspelled, Misspelled},
		{"networking.k8s.io/v1", "Ingresses", Misspelled, Misspelled},
		{"v1", "Gizmo", NoSuchKind, NoSuchKind},
		{"example.com/v1", "Gizmo", NoSuchKind, Undecided},
		{"stats.example.com/v1", "Meter", Unreachable, Undecided},
	} {
		if got, partial := complete.Map(tc.apiVersion, tc.kind).Fit, Builtin().Map(tc.apiVersion, tc.kind).Fit; got != tc.complete || partial != tc.partial {
			t.Errorf("%+v: got %d and %d", tc, got, partial)
		}
	}
}

func TestFilter(t *testing.T) {
	pods, deployments := Builtin().Lookup(Pod), Builtin().Lookup(schema.GroupKind{Group: "apps", Kind: "Deployment"})
	for _, tc := range []struct {
		filter            Filter
		pods, deployments bool
	}{
		{Filter{}, true, true},
		{Filter{Resources: []string{"po"}}, true, false},
		{Filter{Resources: []string{"!pods"}}, false, true},
		{Filter{Resources: []string{"*", "!*.apps"}}, true, false},
		{Filter{Groups: []string{"core"}}, true, false},
		{Filter{Groups: []string{"!core"}, Resources: []string{"deploy*"}}, false, true},
	} {
		if tc.filter.Allows(pods) != tc.pods || tc.filter.Allows(deployments) != tc.deployments {
			t.Errorf("wrong for %+v", tc)
		}
	}
}
