package gosource

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file models the informers that no controller of controller-runtime starts.

func (in *interpreter) addInformer(k *Kind, own Answer, s site) {
	in.addCall(Call{Kind: k, Own: own, Via: Informer, Always: k != nil && in.trace.controller == nil && !in.conditional}, "watch", s.at())
}

func (in *interpreter) noteInformerFunc(made *value, s site) {
	switch pkg := made.pkg; {
	case strings.HasSuffix(made.name, "ListWatchFromClient") && len(s.arg(0)) == 1 && s.arg(0)[0].of != nil:
		group, resource := groupClient.FindStringSubmatch(s.arg(0)[0].of.name), ""
		if resource, _ = s.arg(1).text(); group != nil && resource != "" {
			in.addInformer(in.kindByLabel(group[1], resource), hasOwnAccount(s.arg(0)[0]), s)
		}
	case made.name == "Get" && strings.Contains(pkg, "/injection/") && strings.Contains(pkg, "/informers/"): // Knative's: GROUP/VERSION/KIND.
		pkg = strings.TrimSuffix(pkg, "/filtered")
		plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: path.Base(pkg)})
		if k := in.kindByLabel(path.Base(path.Dir(path.Dir(pkg))), plural.Resource); k != nil {
			in.addInformer(k, Yes, s)
		}
	}
}

func (in *interpreter) noteInformerMethod(v *value, name string, s site) {
	switch {
	case (name == "IndexField" || name == "GetInformer") && hasOwnAccount(v) == Yes:
		for _, k := range in.kindsOf(s.arg(1)) {
			in.addInformer(k, Yes, s)
		}
	case name != "Informer" && name != "Lister" || v.form != result || v.of == nil:
	case v.name == "ForResource":
		for _, k := range in.kindsByResource(site{args: v.args}.arg(0)) {
			in.addInformer(k, hasOwnAccount(v), s)
		}
	case v.of.of != nil && apiVersion.MatchString(strings.ToLower(v.of.name)): // As in factory.Apps().V1().Deployments().
		k := in.kindByLabel(v.of.of.name, v.name)
		if k == nil {
			k = in.foreignKind(v.of.of.name, v.name)
		}
		in.addInformer(k, hasOwnAccount(v), s)
	}
}
