package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/rbaccheck"
	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// writeCase is a subject with random roles, and a random write. All its names are its own.
type writeCase struct {
	subject   rbaccheck.Subject
	policy    []runtime.Object
	dependent *lab.Object
	before    refs
	update    bool
}

func randomReference(r *rand.Rand) metav1.OwnerReference {
	typ := oneOf(r, [2]string{shop + "/v1", "Widget"}, [2]string{shop + "/v1", "Widget"}, [2]string{shop + "/v1beta1", "widget"}, [2]string{shop + "/v1", "Tenant"},
		[2]string{shop + "/v1", "Tenant"}, [2]string{"v1", "Namespace"}, [2]string{"apps/v1", "Deployment"},
		oneOf(r, [2]string{"v1", "Widget"}, [2]string{shop + "/v1alpha1", "Widget"}, [2]string{shop + "/v1", "WidgetList"}))
	return metav1.OwnerReference{
		APIVersion: typ[0], Kind: typ[1], Name: oneOf(r, "a", "b"), UID: oneOf[types.UID](r, "1", "2", "3"),
		BlockOwnerDeletion: oneOf(r, new(true), new(true), new(true), new(false), nil),
	}
}

func randomRule(r *rand.Rand) rbacv1.PolicyRule {
	owner := oneOf(r, [2]string{shop, "widgets"}, [2]string{shop, "tenants"}, [2]string{"core", "namespaces"}, [2]string{"apps", "deployments"}, [2]string{"*", "*"})
	return lab.Rule(oneOf(r, owner[0], owner[0], owner[0], "*", "core"),
		oneOf(r, owner[1]+"/finalizers", owner[1]+"/finalizers", "*/finalizers", "*", owner[1], owner[1]+"/*", owner[1]+"/finalize", "configmaps/finalizers"),
		oneOf(r, "update", "update", "*", "patch"), oneOf(r, nil, nil, nil, []string{"a"}, []string{"*"})...)
}

func randomWrite(r *rand.Rand, i int) writeCase {
	name := fmt.Sprint("case-", i)
	w := writeCase{subject: oneOf(r, rbaccheck.ServiceAccount(name, "op"), rbaccheck.ServiceAccount(name, "op"), rbaccheck.Subject{User: name}), update: r.IntN(3) == 0}
	w.dependent = oneOf(r, lab.ConfigMap("team", name), lab.ConfigMap("team", name), lab.New(shop+"/v1", "Tenant", "", name), lab.New("v1", "Namespace", "", name))
	var references refs
	for range 1 + r.IntN(2) {
		references = append(references, randomReference(r))
	}
	w.dependent.SetOwnerReferences(references)
	if w.update {
		w.before = oneOf(r, nil, references[:1], refs{randomReference(r)}, refs{references[len(references)-1], randomReference(r)})
		w.before = slices.CompactFunc(slices.Clone(w.before), func(a, b metav1.OwnerReference) bool { return a.String() == b.String() })
	}
	for j := range 2 + r.IntN(3) {
		rules := []rbacv1.PolicyRule{randomRule(r), randomRule(r)}
		namespace := oneOf(r, "", "", "", "team", "team", "default")
		if j == 0 {
			rules = []rbacv1.PolicyRule{lab.Rule("core "+shop, "configmaps tenants namespaces", oneOf(r, "create patch delete", "create patch delete", "create patch", "get"))}
			namespace = oneOf(r, "", "", "", "", "team")
		}
		meta := metav1.ObjectMeta{Name: fmt.Sprint(name, "-", j)}
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: meta.Name}
		switch {
		case j > 0 && r.IntN(12) == 0: // The role is missing.
		case namespace != "" && r.IntN(2) == 0:
			role.Kind = "Role"
			w.policy = append(w.policy, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: meta.Name, Namespace: namespace}, Rules: rules})
		default:
			w.policy = append(w.policy, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
		}
		subjects := []rbacv1.Subject{{Kind: "User", Name: w.subject.User}}
		if w.subject.User != name {
			subjects[0] = oneOf(r, subjects[0], rbacv1.Subject{Kind: "Group", Name: "system:serviceaccounts:" + name},
				rbacv1.Subject{Kind: "ServiceAccount", Namespace: name, Name: "op"}, rbacv1.Subject{Kind: "ServiceAccount", Namespace: oneOf(r, name, "team"), Name: "op"})
		}
		if meta.Namespace = namespace; namespace == "" {
			w.policy = append(w.policy, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
		} else {
			w.policy = append(w.policy, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
		}
	}
	return w
}

// dryRun returns the real server's refusal, or nil.
func (w writeCase) dryRun(t *testing.T, c *lab.Cluster) (err error) {
	if subject := c.As(t, w.subject.User); w.update {
		old := w.dependent.DeepCopy()
		old.SetOwnerReferences(nil)
		err = subject.Patch(t.Context(), w.dependent.DeepCopy(), client.MergeFrom(old), client.DryRunAll)
		if err != nil && strings.Contains(err.Error(), "cannot patch") { // Either verb will do.
			_, stored := c.State(t, w.dependent)
			stored.SetOwnerReferences(w.dependent.GetOwnerReferences())
			err = subject.Update(t.Context(), stored, client.DryRunAll)
		}
	} else {
		// A grant inside a Namespace makes that Namespace. Storage objects only after admission has agreed.
		err = client.IgnoreAlreadyExists(subject.Create(t.Context(), w.dependent.DeepCopy(), client.DryRunAll))
	}
	if err != nil && !apierrors.IsForbidden(err) {
		t.Fatal(err)
	}
	return err
}

// firstRefusal returns how the server words the first need that we deny.
func firstRefusal(result *rbaccheck.Result) string {
	for _, need := range result.Needs {
		switch {
		case need.Verdict == rbaccheck.Allowed:
		case need.Rule == nil:
			return "cannot find RESTMapping"
		case need.Rule.Verbs[0] == "delete":
			return "you can't delete"
		case strings.HasSuffix(need.Rule.Resources[0], "/finalizers"):
			return "you can't set finalizers on"
		default:
			return "is forbidden: User"
		}
	}
	return "<nil>"
}

func TestOurAnswerIsAdmissions(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Users: []string{"reviewer"}})
	crds := []runtime.Object{c.CRD(t, shop, "Widget", namespaced), c.CRD(t, shop, "Tenant", clusterly)}
	c.Namespace(t, "team")
	random := rand.New(rand.NewPCG(3, 3))
	cases := make([]writeCase, 520)
	for i := range cases {
		w := randomWrite(random, i)
		for _, o := range w.policy {
			lab.Check(t, c.Client.Create(t.Context(), o.DeepCopyObject().(client.Object)))
		}
		if cases[i] = w; w.update {
			stored := w.dependent.DeepCopy()
			stored.SetOwnerReferences(w.before)
			c.Create(t, stored)
		}
	}
	c.Grant(t, "early", "", lab.Rule("core "+shop, "*", "*"))
	lab.Eventually(t, func() error { // Admission learns of a CRD within 30 seconds.
		return c.As(t, "early").Create(t.Context(), lab.ConfigMap("team", "x", lab.Ref(lab.New(shop+"/v1", "Tenant", "", "t"), lab.UID("t"))), client.DryRunAll)
	})

	live := lab.Must(rbaccheck.FromConfig(c.Config))(t)
	seen := map[string]int{}
	var fixable []writeCase
	for i, w := range cases {
		write := rbaccheck.Write{
			Kind: w.dependent.GroupVersionKind().GroupKind(), Namespace: w.dependent.GetNamespace(), Name: w.dependent.GetName(),
			References: w.dependent.GetOwnerReferences(), Update: w.update, Before: w.before,
		}
		truth := fmt.Sprint(w.dryRun(t, c))
		local := lab.Must(rbaccheck.FromObjects(slices.Concat(crds, w.policy)...))(t)
		for mode, checker := range map[string]*rbaccheck.Checker{"live": live, "local": local} {
			result := lab.Must(checker.Check(t.Context(), w.subject, write))(t)
			ours := firstRefusal(result)
			if !strings.Contains(truth, ours) || (truth == "<nil>") != (result.Verdict == rbaccheck.Allowed) {
				t.Errorf("case %d, %s: we say %s (%s); the server: %s\n%+v", i, mode, result.Verdict, ours, truth, write)
			}
			unmapped := slices.ContainsFunc(result.Needs, func(n rbaccheck.Need) bool { return n.Rule == nil && n.Verdict == rbaccheck.Denied })
			if seen[ours]++; mode == "live" && result.Verdict == rbaccheck.Denied && !unmapped {
				fixable = append(fixable, w)
			}
		}
	}
	if len(seen) != 5 || seen["<nil>"] < len(cases)/4 {
		t.Errorf("the cases do not cover every answer well: %v", seen)
	}

	// Each remedy costs two programs, so only some of the writes are fixed.
	fixable = fixable[:80]
	// A caller who may not read the thousands of roles is spared the search for near misses.
	c.Grant(t, "reviewer", "", lab.Rule("core "+shop, "configmaps tenants namespaces", "get"), lab.Rule("authorization.k8s.io", "subjectaccessreviews", "create"))
	reviewer := *c
	reviewer.Kubeconfig = c.Login(t, "reviewer")
	var commands []string
	for _, w := range fixable {
		c.Write(t, "write.yaml", manifests(t, w.dependent))
		for _, f := range reviewer.Report(t, "rbac -f write.yaml --resources configmaps --as "+w.subject.User).Findings {
			if f.Severity == diagnose.Error {
				commands = append(commands, f.Remedies[0].Command)
			}
		}
	}
	c.Sh(t, "sh -e "+c.Write(t, "grants.sh", strings.Join(commands, "\n")))
	c.AwaitRBAC(t)
	for _, w := range fixable {
		if err := w.dryRun(t, c); err != nil {
			t.Errorf("%s is still refused after the remedies: %v", w.dependent.GetName(), err)
		}
	}
	t.Logf("answers (live and local): %v; %d writes fixed by %d commands", seen, len(fixable), len(commands))
}
