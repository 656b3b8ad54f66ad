package assistant

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

type diagnoseInput struct {
	Target        string `json:"target,omitempty" jsonschema:"The object, as TYPE/NAME, such as certificate/web. It need not exist any more."`
	Namespace     string `json:"namespace,omitempty" jsonschema:"The namespace of the object, or the one to check."`
	AllNamespaces bool   `json:"allNamespaces,omitempty" jsonschema:"With no target and no namespace, check the whole cluster."`
}

func (in diagnoseInput) command() (Command, error) {
	c, err := about(in.Target, in.Namespace, "diagnose")
	if in.AllNamespaces && in.Namespace == "" {
		c.Flags = append(c.Flags, "--all-namespaces")
	}
	return c, err
}

type treeInput struct {
	Target    string `json:"target" jsonschema:"The object, as TYPE/NAME, such as deployment/web."`
	Namespace string `json:"namespace,omitempty" jsonschema:"The namespace of the object."`
}

func (in treeInput) command() (Command, error) { return about(in.Target, in.Namespace, "tree") }

type controllersInput struct {
	Type string `json:"type,omitempty" jsonschema:"One custom type, such as certificates. Leave it out for all."`
}

func (in controllersInput) command() (Command, error) {
	if in.Type != "" && !typeName.MatchString(in.Type) {
		return Command{}, errors.New("type must be a resource type, such as certificates.cert-manager.io")
	}
	return Command{Words: []string{"controllers"}, Targets: strings.Fields(in.Type)}, nil
}

type deleteInput struct {
	Target    string `json:"target" jsonschema:"The object, as TYPE/NAME, such as namespace/shop."`
	Namespace string `json:"namespace,omitempty" jsonschema:"The namespace of the object."`
	Cascade   string `json:"cascade,omitempty" jsonschema:"As in kubectl delete: background (the default), foreground or orphan."`
}

func (in deleteInput) command() (Command, error) {
	c, err := about(in.Target, in.Namespace, "simulate", "delete")
	if in.Cascade == "" || err != nil {
		return c, err
	} else if !slices.Contains([]string{"background", "foreground", "orphan"}, in.Cascade) {
		return c, errors.New("cascade must be background, foreground or orphan")
	}
	c.Flags = append(c.Flags, "--cascade="+in.Cascade)
	return c, nil
}

var (
	typeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.-]*$`)
	// objectName is wider than a DNS name, for such kinds as roles.
	objectName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.:@_=+-]*$`)
)

// about returns a command on a target. The target and the namespace may be empty.
func about(target, namespace string, words ...string) (Command, error) {
	c := Command{Words: words}
	if namespace != "" {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return c, errors.New("namespace must be the name of a namespace")
		}
		c.Flags = []string{"--namespace=" + namespace}
	}
	if target != "" {
		typ, name, _ := strings.Cut(target, "/")
		if !typeName.MatchString(typ) || !objectName.MatchString(name) || len(name) > validation.DNS1123SubdomainMaxLength {
			return c, errors.New("target must be TYPE/NAME, such as certificate/web")
		}
		c.Targets = []string{typ, name}
	}
	return c, nil
}
