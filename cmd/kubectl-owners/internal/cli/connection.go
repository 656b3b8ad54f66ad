package cli

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.config.ToRESTConfig()
	if err != nil && !clientcmd.IsEmptyConfig(err) && !errors.Is(err, genericclioptions.ErrEmptyConfig) {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if err != nil || a.fellBack(config) {
		files := a.config.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence()
		return nil, fmt.Errorf("no kubeconfig with a current context in %s; give --kubeconfig or --context, or use --local -f FILE", strings.Join(files, ", "))
	}
	config.UserAgent = "kubectl-owners/" + version()
	return config, nil
}

// fellBack reports whether nothing chose a server. client-go then tries localhost:8080, and the
// error would hide the cause.
func (a *app) fellBack(config *rest.Config) bool {
	raw, err := a.config.ToRawKubeConfigLoader().RawConfig()
	if err != nil || config.Host != clientcmd.ClusterDefaults.Server || *a.config.APIServer != "" {
		return false
	}
	for _, cluster := range raw.Clusters {
		if cluster.Server == config.Host {
			return false
		}
	}
	return true
}

// kubectlFlags returns the flags that make a remedy reach the same cluster. Credentials are never printed.
func (a *app) kubectlFlags() []string {
	var flags []string
	for _, flag := range []struct {
		name  string
		value *string
	}{
		{"kubeconfig", a.config.KubeConfig}, {"context", a.config.Context}, {"cluster", a.config.ClusterName},
		{"user", a.config.AuthInfoName}, {"server", a.config.APIServer},
	} {
		if *flag.value != "" {
			flags = append(flags, "--"+flag.name, *flag.value)
		}
	}
	return flags
}
