package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/kubectl/pkg/kuberc"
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
	if config.ExecProvider != nil {
		config.ExecProvider.PluginPolicy, err = a.pluginPolicy()
	}
	return config, err
}

// pluginPolicy returns which credential plugins the user's kuberc allows. kubectl does not pass
// that on to its plugins, and client-go allows all by default.
func (a *app) pluginPolicy() (policy clientcmdapi.PluginPolicy, err error) {
	if strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false") {
		return policy, nil
	}
	preferences, err := kuberc.DefaultGetPreferences(a.kuberc, a.ErrOut)
	if preferences == nil {
		return policy, err
	}
	policy.PolicyType = clientcmdapi.PolicyType(preferences.CredentialPluginPolicy)
	if preferences.CredentialPluginAllowlist != nil {
		policy.Allowlist = []clientcmdapi.AllowlistEntry{}
	}
	for _, entry := range preferences.CredentialPluginAllowlist {
		policy.Allowlist = append(policy.Allowlist, clientcmdapi.AllowlistEntry(entry))
	}
	return policy, exec.ValidatePluginPolicy(policy)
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
		value := *flag.value
		if address, err := url.Parse(value); err == nil && flag.name == "server" && address.Host != "" {
			address.User, address.RawQuery = nil, ""
			value = address.String()
		}
		if value != "" {
			flags = append(flags, "--"+flag.name, value)
		}
	}
	return flags
}
