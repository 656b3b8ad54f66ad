package collector

import "testing"

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		refs []Standing
		want Action
	}{
		{nil, Keep},
		{[]Standing{Solid, Unseen}, Keep},
		{[]Standing{Dangling}, Delete},
		{[]Standing{Waiting}, Delete},
		{[]Standing{Solid, Dangling}, Strip},
		{[]Standing{Dangling, Unseen}, Undecided},
		{[]Standing{Dangling, Unresolvable}, Retry},
	} {
		if got := Judge(c.refs); got != c.want {
			t.Errorf("%v: got %d, want %d", c.refs, got, c.want)
		}
	}
}

func TestDelete(t *testing.T) {
	blocking := []Ref{{0, Solid, true}}
	for name, c := range map[string]struct {
		snapshot Snapshot
		policy   Policy
		want     []Fate
	}{
		"background":                   {Snapshot{{}, {Refs: blocking}}, Background, []Fate{Deleted, Deleted}},
		"orphan":                       {Snapshot{{}, {Refs: blocking}}, Orphan, []Fate{Deleted, Kept}},
		"a held owner":                 {Snapshot{{Held: true}, {Refs: blocking}}, Background, []Fate{Held, Kept}},
		"a held dependent":             {Snapshot{{}, {Refs: blocking, Held: true}}, Foreground, []Fate{Held, Held}},
		"a second owner":               {Snapshot{{}, {Refs: append([]Ref{{Outside, Solid, false}}, blocking...)}}, Foreground, []Fate{Deleted, Kept}},
		"an unresolvable reference":    {Snapshot{{}, {Refs: []Ref{{0, Unresolvable, true}}}}, Foreground, []Fate{Held, Leaked}},
		"a container with a held item": {Snapshot{{Contents: []int{1, 2}}, {Held: true}, {}}, Background, []Fate{Held, Held, Deleted}},
	} {
		for i, o := range c.snapshot.Delete(1, c.policy) {
			if o.Fate != c.want[i] || o.Other != o.Fate {
				t.Errorf("%s: object %d: %+v, want fate %d", name, i, o, c.want[i])
			}
		}
	}
}
