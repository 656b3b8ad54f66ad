package gather

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file follows the name of a port to the Services or the Pods that a selector matches.

func namedPorts(s *evidence.Subject) (ports []object.Field) {
	for f := range s.Fields("spec") {
		isPort := f.Name == "port" || f.Name == "targetPort" || f.Name == "portName"
		if isPort && f.Kind == '"' && len(validation.IsValidPortName(f.Value)) == 0 && !strings.Contains(f.Parent, "Probe") {
			ports = append(ports, f)
		}
	}
	return ports
}

// lackedPort returns nil unless none of the named ports exists. One of several is often optional.
func (g *gatherer) lackedPort(ctx context.Context, s *evidence.Subject, matched []*object.Object) *evidence.LackedPort {
	const most = 10
	wanted := namedPorts(s)
	var keys []source.Key
	for _, kind := range []string{kinds.Service.Kind, kinds.Pod.Kind} {
		for _, o := range slices.SortedFunc(slices.Values(matched), object.Compare) {
			if o.Type.Kind == kind && !o.Type.Custom() {
				keys = append(keys, source.KeyOf(o))
			}
		}
	}
	if wanted == nil || keys == nil || len(keys) > most {
		return nil
	}
	lacked := &evidence.LackedPort{Field: text.Clip(wanted[0].Path()), Name: wanted[0].Value, In: analysis.Named(keys[0].Type, keys[0].Namespace, keys[0].Name)}
	for i, got := range g.Read.GetAll(ctx, keys) {
		if got.Err != nil {
			return nil
		}
		for f := range got.Object.Fields("spec") {
			if f.Name != "name" || !strings.Contains(f.Parent, "/ports/") {
				continue
			}
			if slices.ContainsFunc(wanted, func(port object.Field) bool { return port.Value == f.Value }) {
				return nil
			}
			if i == 0 {
				lacked.Has = append(lacked.Has, text.Clip(f.Value))
			}
		}
	}
	return lacked
}
