package gosource

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// This file models what a manager does for an operator: its account, its Lease, its Events and its RESTMapper.

var (
	ownConfig   = setOf("GetConfig GetConfigOrDie InClusterConfig BuildConfigFromFlags")
	otherConfig = setOf("RESTConfigFromKubeConfig NewClientConfigFromBytes NewDefaultClientConfig BuildConfigFromKubeconfigGetter NewNonInteractiveClientConfig")
)

// hasOwnAccount says whether a client, a manager or a config was made from the credentials of the operator's own Pod.
func hasOwnAccount(v *value) Answer {
	const most = 40
	answer, queue := Unknown, values{v}
	for i := 0; i < min(len(queue), most); i++ { //nolint:intrange // queue grows.
		switch v := queue[i]; {
		case v.form == result && otherConfig[v.name], v.fields["Impersonate"] != nil, v.typ.is("/rest", "Config") && v.fields["Host"] != nil:
			return No
		case isManager(v) || v.form == result && v.of == nil && ownConfig[v.name]:
			answer = Yes
		case v.of != nil:
			queue = append(queue, v.of)
		case v.form == result:
			queue = append(queue, site{args: v.args}.arg(0)...)
		}
	}
	return answer
}

// locksLease reports whether the leader's lock is a Lease. Before v0.7, the default was a ConfigMap.
func (in *interpreter) locksLease(options *value) bool {
	for _, lock := range options.fields["LeaderElectionResourceLock"] {
		spelled, _ := values{lock}.text()
		if name := strings.ToLower(spelled + lock.name); strings.HasPrefix(name, "configmaps") || strings.HasPrefix(name, "endpoints") {
			return strings.Contains(name, "leases")
		}
	}
	return in.program.Release == "" || semver.Compare(in.program.Release, "v0.7.0") >= 0
}

func (in *interpreter) elect(pos token.Pos, always bool) {
	in.addCall(Call{Kind: in.builtinKind(kinds.Lease, nil), Own: Yes, Via: Election, Always: always}, "create", pos)
}

var electionFlag = regexp.MustCompile(`(?i)^"(enable-?)?leader-?elect(ion)?"$`)

// isElectionFlag reports whether a call declares a flag for leader election that is on by default.
func isElectionFlag(call *ast.CallExpr) bool {
	name := slices.IndexFunc(call.Args, func(e ast.Expr) bool {
		literal, ok := e.(*ast.BasicLit)
		return ok && strings.HasPrefix(baseName(call.Fun), "Bool") && electionFlag.MatchString(literal.Value)
	})
	return name >= 0 && name+1 < len(call.Args) && baseName(call.Args[name+1]) == "true"
}

// noteEvent models a recorder. The older kind writes to the core group, and the newer to events.k8s.io.
func (in *interpreter) noteEvent(recorder *value, name string, s site) {
	if name != "Event" && name != "Eventf" && name != "AnnotatedEventf" {
		return
	}
	for v := recorder; v != nil; v = v.of {
		pkg := v.pkg
		if v.typ != nil {
			pkg = v.typ.pkg
		}
		event := schema.GroupKind{Kind: "Event"}
		if v.name == "GetEventRecorder" || strings.HasSuffix(pkg, "client-go/tools/events") {
			event.Group = "events.k8s.io"
		} else if v.name != "GetEventRecorderFor" && !strings.HasSuffix(pkg, "client-go/tools/record") {
			continue
		}
		in.addCall(Call{Kind: in.builtinKind(event, nil), Own: Yes, Via: Recorder}, "create", s.at())
		return
	}
}

// newManager notes which RESTMapper a manager gets, and whether it elects a leader.
func (in *interpreter) newManager(s site) {
	in.serving[in.command] = true
	for _, options := range s.arg(len(s.args) - 1) {
		isLimited := options.form != composite || options.fields["Namespace"] != nil || options.fields["Cache"] != nil || options.fields["NewCache"] != nil
		in.limitsCache, in.program.CachesEverywhere = in.limitsCache || isLimited, true
		if on := options.fields["LeaderElection"]; len(on) > 0 && on.truth() != No && in.locksLease(options) {
			in.elect(s.at(), on.truth() == Yes)
		}
		call := ""
		if options.form == composite && options.fields["MapperProvider"] == nil {
			call = "NewManager"
		}
		for _, provider := range options.fields["MapperProvider"] {
			made := values{provider}
			if provider.form == function {
				made = in.invoke(provider.fn, nil).nth(0)
			}
			if len(made) == 1 && made[0].name == "NewDiscoveryRESTMapper" {
				call = made[0].name
			}
		}
		in.callBack(options.fields["NewCache"])
		in.addMapper(call, s)
	}
}

func (in *interpreter) newCache(name string, s site) {
	if options := s.arg(len(s.args) - 1); len(options) == 1 && options[0].form == composite && options[0].fields["Mapper"] == nil {
		in.addMapper(name, s)
	}
}

func (in *interpreter) addMapper(call string, s site) {
	if m := (Mapper{in.position(s.at()), call}); call != "" && in.trace.live && !slices.Contains(in.program.Mappers, m) {
		in.program.Mappers = append(in.program.Mappers, m)
	}
}
