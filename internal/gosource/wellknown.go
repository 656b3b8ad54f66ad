package gosource

import (
	"path"
	"slices"
	"strings"
)

// wellKnown describes API packages that many operators import, for when their source is not at hand.
var wellKnown = []struct {
	// in is a part of the import path. In group, "*" is the folder above the version.
	in, group string
	// clusterScoped names those kinds. "*" is all, and "?" says that the scopes are not listed here.
	clusterScoped string
}{
	{"/prometheus-operator/pkg/apis/monitoring/", "monitoring.coreos.com", ""},
	{"cert-manager/pkg/apis/certmanager/", "cert-manager.io", "ClusterIssuer"},
	{"sigs.k8s.io/gateway-api/apis/", "gateway.networking.k8s.io", "GatewayClass"},
	{"/apis/volumesnapshot/", "snapshot.storage.k8s.io", "VolumeSnapshotClass VolumeSnapshotContent"},
	{"vertical-pod-autoscaler/pkg/apis/", "autoscaling.k8s.io", ""},
	{"operator-framework/api/pkg/operators/", "operators.coreos.com", "Operator OLMConfig"},
	{"istio.io/client-go/pkg/apis/", "*.istio.io", ""},
	{"tektoncd/pipeline/pkg/apis/pipeline/", "tekton.dev", "ClusterTask"},
	{"knative.dev/serving/pkg/apis/serving/", "serving.knative.dev", ""},
	{"openshift/api/route/", "route.openshift.io", ""},
	{"openshift/api/config/", "config.openshift.io", "*"},
	{"openshift/api/console/", "console.openshift.io", "*"},
	{"openshift/api/security/", "security.openshift.io", "SecurityContextConstraints RangeAllocation"},
	{"openshift/api/apps/", "apps.openshift.io", ""},
	{"openshift/api/build/", "build.openshift.io", ""},
	{"openshift/api/image/", "image.openshift.io", "Image ImageSignature"},
	{"openshift/api/operator/", "operator.openshift.io", "?"},
}

func (k *Kind) applyWellKnown(pkg string) {
	for _, known := range wellKnown {
		if strings.Contains(pkg, known.in) {
			k.Group, k.GroupKnown = strings.Replace(known.group, "*", path.Base(path.Dir(pkg)), 1), true
			k.ScopeKnown = known.clusterScoped != "?"
			k.Namespaced = known.clusterScoped != "*" && !slices.Contains(strings.Fields(known.clusterScoped), k.Kind)
		}
	}
}
