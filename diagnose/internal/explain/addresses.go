package explain

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file explains a Service or an Ingress that has no address.

func addressTrouble(c *evidence.Case, s *subject) trouble {
	service, _ := object.Body[object.Service](s.Object) // One that does not decode shows no trouble.
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 || s.Created == 0 || !c.Outlasted(s.Edited) {
		return trouble{}
	}
	words := "has no address, because no controller has set up its load balancer"
	if service.Spec.Class != "" {
		words += " of class " + text.Clip(service.Spec.Class)
	}
	if len(slices.Collect(s.Of(evidence.Exclusion))) > 0 {
		words = "has no address, and every Node has the label " + corev1.LabelNodeExcludeBalancers
		return trouble{words: words, sort: "address", remedy: analysis.Advice("check that label",
			"Remove that label from the Nodes that should take traffic. If that does not help, check that a load balancer controller takes this Service.")}
	}
	return trouble{words: words, sort: "address", remedy: analysis.Advice("check its controller",
		"Check that a load balancer controller is installed, that it takes this Service, and that it has a free address and eligible Nodes.")}
}

// ingressTrouble needs a sign that an address matters: many ingress controllers serve traffic, and never write one.
func ingressTrouble(c *evidence.Case, s *subject) trouble {
	hasAddress := func(ingress *subject) bool {
		view, _ := object.Body[object.Service](ingress.Object) // One that does not decode has none.
		return len(view.Status.LoadBalancer.Ingress) > 0
	}
	classOf := func(ingress *subject) string {
		return cmp.Or(ingress.Value("spec.ingressClassName"), ingress.Marks()["kubernetes.io/ingress.class"])
	}
	if s.Type.GroupKind != kinds.Ingress || hasAddress(s) || s.Created == 0 || !c.Outlasted(s.Edited) {
		return trouble{}
	}
	words := "has no address in status.loadBalancer"
	if i := slices.IndexFunc(s.Siblings, func(other *subject) bool { return hasAddress(other) && classOf(other) == classOf(s) }); i >= 0 {
		words += fmt.Sprintf(", although %s of the same class has one", nameBeside(s.Siblings[i], s))
	} else if !isAwaited(c, s) {
		return trouble{}
	}
	return trouble{words: words, sort: "address", isMild: true, remedy: analysis.Advice("check its controller",
		"Check that the controller of its class accepts it, and is set to publish an address.")}
}
