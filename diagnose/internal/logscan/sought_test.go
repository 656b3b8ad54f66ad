package logscan

import (
	"cmp"
	"strings"
	"testing"
)

func TestSought(t *testing.T) {
	for _, test := range []struct {
		name, line string
		found      bool
	}{
		{"db-1", `ERROR cannot reach db-1: timeout`, true},
		{"db-1", `ERROR cannot create Service db-1-headless`, true},
		{"db-1", `ERROR dial db-1.shop.svc: refused`, true},
		{"db-1", `ERROR cannot update shop/db-1-config`, true},
		{"db-1", `level=error msg=failed cluster=db-1`, true},
		{"db-1", `ERROR cannot reach db-10`, false},
		{"db-1", `ERROR cannot reach db-1-copy-0`, false},
		{"db-1", `ERROR cannot reach other/db-1`, false},
		{"db-1", `ERROR cannot list Pods in namespace "db-1"`, false},
		{"db-1", `ERROR no pool for "db-1" in namespace "other"`, false},
		{"db-1", `ERROR cannot get db-1.example.com`, false},
		{"db-1", `level=error msg="db-1 is busy" namespace=shop name=web`, false},
		{"cluster", `ERROR the cluster is down`, false},
		{"cluster", `{"level":"error","logger":"cluster","msg":"failed"}`, false},
		{"cluster", `{"level":"error","msg":"no pool for \"cluster\""}`, true},
		{"cluster", `level=error msg=failed name=cluster`, true},
	} {
		s := &Scanner{Sought: []Sought{{Namespace: "shop", Name: test.name, Longer: map[string]bool{"db-1-copy": true}}}}
		if err := s.Scan("", strings.NewReader(test.line)); err != nil {
			t.Fatal(err)
		}
		found := false
		for _, h := range s.Histories {
			found = found || h.Name == test.name && cmp.Or(h.Namespace, "shop") == "shop" && h.Loose && h.Failure.Count == 1
		}
		if found != test.found {
			t.Errorf("%s in %s: found is %t", test.name, test.line, found)
		}
	}
}

func TestANameInAFieldOfItsOwnIsNotLoose(t *testing.T) {
	for line, want := range map[string]bool{
		`level=error msg=failed namespace=shop datacluster=main`:               true,
		`{"level":"error","msg":"no","namespace":"shop","cluster":"main"}`:     true,
		`{"level":"error","msg":"no", "namespace": "shop", "dc_name": "main"}`: true,
		`level=error msg=failed namespace=other cluster=main`:                  false,
		`level=error msg=failed cluster=main`:                                  false,
		`level=error msg=failed namespace=shop branch=main`:                    false,
		`level=error msg=failed namespace=shop cluster=main.example.com`:       false,
	} {
		s := &Scanner{Sought: []Sought{{Namespace: "shop", Name: "main", Kinds: []string{"datacluster", "dc"}}}}
		if err := s.Scan("", strings.NewReader(line)); err != nil {
			t.Fatal(err)
		}
		if found := s.At("shop", "main"); (len(found) == 1 && !found[0].Loose) != want {
			t.Errorf("%s: got %d histories, want one: %t", line, len(found), want)
		}
	}
}
