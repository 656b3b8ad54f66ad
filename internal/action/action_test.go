package action

import "testing"

func TestCommands(t *testing.T) {
	secret, owner := Target{"secret", "shop", "a b"}, Target{"configmap", "shop", "owner"}
	for want, action := range map[string]Action{
		"kubectl delete 'secret/a b' -n shop --context c":          {Verb: Delete, Target: secret},
		"kubectl rollout restart 'secret/a b' -n shop --context c": {Verb: Restart, Target: secret},
		"kubectl get pods --context c":                             {Verb: Inspect, Args: []string{"get", "pods"}},
		`kubectl patch configmap/owner -n shop --dry-run=client --type=json --context c -p '[{"op":"test","path":"/y","value":2}]' >/dev/null && ` +
			`kubectl patch 'secret/a b' -n shop --type=json --context c -p '[{"op":"test","path":"/x","value":1},{"op":"remove","path":"/x"}]'`: {
			Verb: Patch, Target: secret, Patch: []Operation{{Op: "remove", Path: "/x"}}, Preconditions: []Precondition{{secret, "/x", "1"}, {owner, "/y", "2"}},
		},
	} {
		if got := action.Command([]string{"--context", "c"}); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
