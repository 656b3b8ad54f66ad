package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

const (
	shop       = "shop.example.com"
	namespaced = apiextensionsv1.NamespaceScoped
	clusterly  = apiextensionsv1.ClusterScoped
)

type refs = []metav1.OwnerReference

// scene is one owner and one dependent, in a namespace of their own.
type scene struct {
	*lab.Cluster
	t         *testing.T
	ns        string
	owner     *lab.Object
	dependent *lab.Object
}

// shape is one way to write a dependent's references.
type shape struct {
	name  string
	rules string // on the dependent, sorted
	refs  func(s *scene) refs
}

func edited(edits ...func(*metav1.OwnerReference)) func(*scene) refs {
	return func(s *scene) refs { return refs{lab.Ref(s.owner, edits...)} }
}

var (
	ownerGone    = func(r *metav1.OwnerReference) { r.Name, r.UID = "gone", "gone" }
	unresolvable = func(r *metav1.OwnerReference) {
		r.APIVersion, r.Kind, r.UID = "removed.example.com/v1", "Sprocket", "lost"
	}
)

func shapes() []shape {
	return []shape{
		{"valid", "", edited()},
		{"other-served-version", "", edited(lab.APIVersion(shop + "/v1beta1"))},
		{"cluster-scoped-owner", "", func(s *scene) refs {
			s.owner = s.Create(s.t, lab.New(shop+"/v1", "Tenant", "", s.ns))
			return refs{lab.Ref(s.owner)}
		}},
		{"slash-v1", "", func(s *scene) refs {
			s.owner = s.Create(s.t, lab.ConfigMap(s.ns, "owner"))
			return refs{lab.Ref(s.owner, lab.APIVersion("/v1"))}
		}},
		{"lower-case", "owner-kind-misspelled", edited(lab.Kind("widget"))},
		{"missing", "owner-missing", edited(ownerGone)},
		{"uid-mismatch", "owner-recreated", edited(lab.UID("old"))},
		{"wrong-name", "owner-misnamed", edited(lab.Name("other"))},
		{"wrong-served-kind", "owner-misnamed", edited(lab.APIVersion("v1"), lab.Kind("Secret"))},
		{"list-kind", "owner-misnamed", edited(lab.Kind("WidgetList"))},
		{"namespace-in-name", "owner-misnamed", edited(lab.Name("ns/main"))},
		{"trailing-slash", "owner-misnamed", edited(lab.Name("main/"))},
		{"status-in-name", "owner-misnamed", edited(lab.Name("main/status"))},
		{"dot-as-name", "owner-misnamed", edited(lab.Name("."))},
		{"percent-in-name", "owner-misnamed", edited(lab.Name("ma%in"))},
		{"cross-namespace", "owner-cross-namespace", func(s *scene) refs {
			s.owner = s.Create(s.t, lab.New(shop+"/v1", "Widget", "default", s.ns))
			return refs{lab.Ref(s.owner)}
		}},
		{"core-group", "owner-wrong-group", edited(lab.APIVersion("v1"))},
		{"core-slash-v1", "owner-wrong-group", func(s *scene) refs {
			s.owner = s.Create(s.t, lab.ConfigMap(s.ns, "owner"))
			return refs{lab.Ref(s.owner, lab.APIVersion("core/v1"))}
		}},
		{"group-without-version", "owner-wrong-group", edited(lab.APIVersion(shop))},
		{"core-group-not-blocking", "owner-wrong-group", edited(lab.APIVersion("v1"), lab.NotBlocking)},
		{"unserved-version", "owner-version-unserved", edited(lab.APIVersion(shop + "/v1alpha1"))},
		{"plural", "owner-kind-misspelled", edited(lab.Kind("widgets"))},
		{"upper-case", "owner-kind-misspelled", edited(lab.Kind("WIDGET"))},
		{"go-type", "owner-kind-misspelled", edited(lab.Kind("*v1.Widget"))},
		{"uninstalled", "owner-kind-unknown", edited(unresolvable)},
		{"cluster-scoped-dependent", "owner-scope", func(s *scene) refs {
			s.dependent = lab.New(shop+"/v1", "Tenant", "", s.ns)
			return refs{lab.Ref(s.owner)}
		}},
		{"solid-and-dangling", "owner-missing", func(s *scene) refs { return refs{lab.Ref(s.owner), lab.Ref(s.owner, ownerGone)} }},
		{"dangling-and-unresolvable", "owner-kind-unknown owner-missing", func(s *scene) refs {
			return refs{lab.Ref(s.owner, ownerGone), lab.Ref(s.owner, unresolvable)}
		}},
		{"solid-and-unresolvable", "owner-kind-unknown", func(s *scene) refs { return refs{lab.Ref(s.owner), lab.Ref(s.owner, unresolvable)} }},
		{"valid-and-misnamed-twin", "owner-misnamed", func(s *scene) refs { return refs{lab.Ref(s.owner), lab.Ref(s.owner, lab.Name("other"))} }},
		{"self", "owner-cycle", func(s *scene) refs {
			s.owner = s.Create(s.t, s.dependent)
			return refs{lab.Ref(s.owner)}
		}},
		{"cycle-of-two", "owner-cycle", func(s *scene) refs {
			s.SetRefs(s.t, s.owner, lab.Ref(s.Create(s.t, s.dependent)))
			return refs{lab.Ref(s.owner)}
		}},
	}
}

func shopCluster(t *testing.T, opts lab.Options) *lab.Cluster {
	c := lab.Start(t, opts)
	c.CRD(t, shop, "Widget", namespaced)
	c.CRD(t, shop, "Tenant", clusterly)
	return c
}

func (sh shape) stage(t *testing.T, c *lab.Cluster, suffix string) *scene {
	s := &scene{Cluster: c, t: t, ns: c.Namespace(t, sh.name+suffix)}
	s.owner, s.dependent = c.Create(t, lab.New(shop+"/v1", "Widget", s.ns, "main")), lab.ConfigMap(s.ns, "dependent")
	if references := sh.refs(s); s.dependent.GetUID() != "" {
		c.SetRefs(t, s.dependent, references...)
	} else {
		s.dependent.SetOwnerReferences(references)
		c.Create(t, s.dependent)
	}
	return s
}

func arg(o *lab.Object) string {
	if o.GetNamespace() == "" {
		return o.GetKind() + "/" + o.GetName()
	}
	return fmt.Sprintf("%s/%s -n %s", o.GetKind(), o.GetName(), o.GetNamespace())
}

func (s *scene) diagnose() lab.Report {
	return s.Report(s.t, "diagnose --direction up "+arg(s.dependent))
}

// predicted reads from the findings what the garbage collector will do, and how many references it leaves.
func predicted(r lab.Report) (life lab.Life, references int, unresolvable bool) {
	life = lab.Alive
	for _, ref := range r.References {
		if ref.Dependent == r.Targets[0] {
			references++
		}
	}
	for _, f := range r.Findings {
		switch does := f.Consequences.Collector; {
		case does == "finds no owner, so it deletes the object":
			life = lab.Gone
		case strings.HasPrefix(does, "removes this reference and the correct one"):
			references -= 2
		case strings.HasPrefix(does, "removes"):
			references--
		case strings.Contains(does, "cannot resolve"):
			unresolvable = true
		}
	}
	return life, references, unresolvable
}

// settle waits until check passes, and has passed still after the garbage collector has done other work.
func settle(t *testing.T, c *lab.Cluster, check func() error) {
	t.Helper()
	lab.Eventually(t, check)
	c.AwaitCollector(t)
	time.Sleep(2 * time.Second)
	lab.Check(t, check())
}

// TestShapes predicts with the garbage collector off, starts it, and compares. Each shape is staged three
// times: left alone, and with its owner deleted under each cascading policy.
func TestShapes(t *testing.T) {
	t.Parallel()
	c := shopCluster(t, lab.Options{})
	policies := []metav1.DeletionPropagation{"", metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}
	type trial struct {
		*scene
		policy  metav1.DeletionPropagation
		report  lab.Report
		preview lab.Report
	}
	var trials []trial
	for _, sh := range shapes() {
		for _, policy := range policies {
			s := sh.stage(t, c, strings.TrimSuffix("-"+strings.ToLower(string(policy)), "-"))
			report := s.diagnose()
			var rules []string
			for _, f := range report.Findings {
				if f.Rule != "controller-missing" { // No operator runs here.
					rules = append(rules, f.Rule)
				}
			}
			if slices.Sort(rules); strings.Join(rules, " ") != sh.rules || len(report.Unchecked) > 0 {
				t.Errorf("%s: found %q, want %q; unchecked: %v", s.ns, rules, sh.rules, report.Unchecked)
			}
			tr := trial{scene: s, policy: policy, report: report}
			if policy != "" {
				tr.preview = c.Report(t, "simulate delete --cascade "+strings.ToLower(string(policy))+" "+arg(s.owner))
			}
			trials = append(trials, tr)
		}
	}

	t.Run("admission", func(t *testing.T) {
		c.Grant(t, "operator", "", lab.Rule("core "+shop, "*", "*"))
		operator := c.As(t, "operator")
		for _, tr := range trials {
			if tr.policy != "" {
				continue
			}
			refused := slices.ContainsFunc(tr.report.Findings, func(f diagnose.Finding) bool { return strings.HasPrefix(f.Consequences.Admission, "refuses") })
			lab.Eventually(t, func() error { // Admission learns of a CRD within 30 seconds.
				twin := lab.New(tr.dependent.GetAPIVersion(), tr.dependent.GetKind(), tr.dependent.GetNamespace(), "twin", tr.dependent.GetOwnerReferences()...)
				if err := operator.Create(t.Context(), twin, client.DryRunAll); refused != (err != nil) || refused && !strings.Contains(err.Error(), "cannot find RESTMapping") {
					return fmt.Errorf("%s: predicted refusal: %t; admission: %w", tr.ns, refused, err)
				}
				return nil
			})
		}
	})

	t.Run("controller", func(t *testing.T) {
		for _, tr := range trials {
			var ours []string
			for _, ref := range tr.report.References {
				if ref.Dependent == tr.report.Targets[0] && ref.Request != nil && ref.Request.Kind == tr.owner.GetKind() {
					ours = append(ours, ref.Request.String())
				}
			}
			slices.Sort(ours)
			if theirs := realRequests(t, c.Client.RESTMapper(), tr.owner.GroupVersionKind(), tr.dependent, false); !slices.Equal(ours, theirs) {
				t.Errorf("%s: predicted %q, the real handler sends %q", tr.ns, ours, theirs)
			}
		}
	})

	c.StartControllers(t)
	settle(t, c, func() error {
		for _, tr := range trials {
			want, references, _ := predicted(tr.report)
			if got, now := c.State(t, tr.dependent); got != want || now != nil && len(now.GetOwnerReferences()) != references {
				return fmt.Errorf("%s: predicted %s with %d references; it is %s: %v", tr.ns, want, references, got, now)
			}
		}
		return nil
	})

	for _, tr := range trials {
		if tr.policy != "" {
			c.Delete(t, tr.owner, tr.policy)
		}
	}
	settle(t, c, func() error {
		for _, tr := range trials {
			if tr.policy == "" {
				continue
			}
			before, references, unresolvable := predicted(tr.report)
			wantOwner, wantDependent := lab.Gone, lab.Gone
			if before == lab.Alive && (unresolvable || references == 0) {
				wantDependent = lab.Alive
			}
			if tr.policy == metav1.DeletePropagationForeground && slices.ContainsFunc(tr.report.Findings, func(f diagnose.Finding) bool {
				return strings.HasSuffix(f.Consequences.Collector, "never finishes")
			}) {
				wantOwner = lab.Terminating
			}
			if tr.owner == tr.dependent {
				wantDependent = wantOwner
			}
			if err := compareOutcomes(t, c, tr.preview.Outcomes); err != nil {
				return err
			}
			owner, _ := c.State(t, tr.owner)
			if dependent, _ := c.State(t, tr.dependent); owner != wantOwner || dependent != wantDependent {
				return fmt.Errorf("%s: predicted owner %s and dependent %s; they are %s and %s", tr.ns, wantOwner, wantDependent, owner, dependent)
			}
		}
		return nil
	})

	t.Run("events about objects that are gone", func(t *testing.T) {
		// The Event needs the garbage collector to know the owner when it meets the dependent.
		owner := c.Create(t, lab.ConfigMap("default", "source"))
		c.AwaitCollector(t)
		c.Await(t, c.Create(t, lab.ConfigMap(c.Namespace(t, "copies"), "copy", lab.Ref(owner))), lab.Gone)
		lab.Eventually(t, func() error {
			if len(c.Report(t, "diagnose -n copies").Findings) == 0 {
				return fmt.Errorf("no finding")
			}
			return nil
		})
		r := c.Report(t, "diagnose -n copies").Expect(t, 0, "owner-cross-namespace ConfigMap/copy (warning)")
		lab.Says(t, r.Findings[0].Message, "ConfigMap/source")
		gone := c.Report(t, "diagnose cm/copy -n copies").Expect(t, 1, "object-deleted ConfigMap/copy")
		lab.Says(t, gone.Findings[0].Message, "its owner ConfigMap/source was in another namespace")
	})
}

// TestLateEdit covers the one shape whose outcome depends on when the garbage collector started.
func TestLateEdit(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	stop := c.StartControllers(t)
	owner := c.Create(t, lab.ConfigMap("default", "owner"))
	c.AwaitCollector(t)
	dependent := c.Create(t, lab.ConfigMap("default", "dependent", lab.Ref(owner)))
	event := c.Create(t, lab.With(lab.New("v1", "Event", "default", "note", lab.Ref(owner, ownerGone)), "involvedObject: {namespace: default}"))
	c.AwaitCollector(t)
	c.SetRefs(t, dependent, lab.Ref(owner, lab.Name("other")))
	c.AwaitCollector(t)
	r := c.Report(t, "diagnose "+arg(dependent)).Expect(t, 1, "owner-misnamed ConfigMap/dependent")
	lab.Says(t, r.Findings[0].Consequences.Collector, "deletes the object")
	eventEnds := lab.Gone // The garbage collector of 1.21 still sees Events, through their second group.
	if c.AtLeast("1.22") {
		eventEnds = lab.Alive
		r = c.Report(t, "diagnose "+arg(event)).Expect(t, 1, "owner-missing Event/note")
		lab.Says(t, r.Findings[0].Consequences.Collector, "ignores")
	}

	stop()
	c.StartControllers(t)
	c.Await(t, dependent, lab.Gone)
	c.Await(t, event, eventEnds)
}
