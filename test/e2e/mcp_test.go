package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kubectl-owners/kubectl-owners/test/internal/lab"
)

func TestAssistantGetsTheAnswersOfTheCommands(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	ns := c.Namespace(t, "shop")
	c.CRD(t, "example.com", "Widget", namespaced)
	widget := c.Create(t, lab.With(lab.New("example.com/v1", "Widget", ns, "main"),
		`status: {conditions: [{type: Ready, status: "False", message: "cannot reach postgres://app:Zq7madeUpVa1ue9X@db"}]}`))
	c.Create(t, lab.ConfigMap(ns, "settings", lab.Ref(widget, lab.APIVersion("v1"))))

	server := exec.CommandContext(t.Context(), lab.Plugin(t), "mcp", "--kubeconfig", c.Kubeconfig)
	session := lab.Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil))(t)
	defer func() { lab.Check(t, session.Close()) }()
	for _, tool := range lab.Must(session.ListTools(t.Context(), nil))(t).Tools {
		if !tool.Annotations.ReadOnlyHint {
			t.Errorf("%s may write", tool.Name)
		}
	}
	call := func(tool string, arguments map[string]string) (text string, failed bool) {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			return err.Error(), true
		}
		return result.Content[0].(*mcp.TextContent).Text, result.IsError
	}

	for _, bad := range []map[string]string{{"target": "--save=out.tar.gz"}, {"target": "nothing/main"}, {"file": "a"}} {
		if text, failed := call("diagnose", bad); !failed {
			t.Errorf("%v is no error: %s", bad, text)
		}
	}
	object := map[string]string{"target": "widget/main", "namespace": ns}
	for tool, asked := range map[string]struct {
		arguments map[string]string
		command   string
	}{
		"diagnose":       {object, "diagnose widget/main -n shop"},
		"owner_graph":    {object, "tree widget/main -n shop"},
		"preview_delete": {object, "simulate delete widget/main -n shop"},
		"controllers":    {map[string]string{}, "controllers"},
	} {
		firstLine, _, _ := strings.Cut(c.Run(t, asked.command).Stdout, "\n")
		text, failed := call(tool, asked.arguments)
		if failed || firstLine == "" || !strings.HasPrefix(text, "<untrusted>\n"+firstLine) || strings.Contains(text, "madeUp") {
			t.Errorf("%s does not start with %q, or has a secret:\n%s", tool, firstLine, text)
		}
	}
}
